"""Does harm to real agents, and checks that nothing is lost or counted twice.

    python benchmarks/faults.py kills [--kills 200] [--store sqlite|postgresql]
    python benchmarks/faults.py chaos [--steps 200] [--seed 0] [--store sqlite|postgresql]
    python benchmarks/faults.py failover | outage [--seconds 180] | full-disk | clock

PostgreSQL is a throwaway server on loopback. `full-disk` mounts a tmpfs, so it needs root; `clock` needs libfaketime.
The test suite runs the short ones, and `kills` and `chaos` with fewer steps.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres
from support.project import START, STEP, Project, noise, terminate, wait_for, with_outages

from woodward.agent.daemon.compiling import ensure_compiled
from woodward.agent.logs import configure_logging
from woodward.agent.series.past import Past
from woodward.agent.shard import saving
from woodward.agent.text import iso

PAGE = 40
TAPE = {"source": {"type": "tape", "path": "m.tape"}, "every": "0.05s", "absent_after": "never", "retrain_every": "1d"}
GAUGE = {"source": {"type": "gauge", "path": "gauge"}, "every": "0.2s", "absent_after": "never"}


def data(pages, series=3):
    count = pages * PAGE
    return {f"s{n}": with_outages(count, *range(300 + 90 * n, count, 700), seed=n) for n in range(series)}


def feed(project, columns, page):
    project.feed({name: values[page * PAGE : (page + 1) * PAGE] for name, values in columns.items()})


def readings(project, monitor="m"):
    return project.rows("status", "-m", monitor)[0]["readings"]


def outcome(project):
    """Readings, incidents and every model's bytes. What counts as history depends on where the first poll ends."""
    states = [monitor.journal.state for monitor in project.monitors() if monitor.name == "m"]
    models = [data for state in states for name, data in saving.dump(state, False) if name.startswith("detector/")]
    assert models
    return readings(project), [row | {"suppressed": None} for row in project.rows("incidents", "-m", "m")], models


def undisturbed(folder, columns, **options):
    (folder / "undisturbed").mkdir()
    with Project(folder / "undisturbed") as project:
        project.configure(**TAPE | options)
        project.feed(columns)
        project.poll()
        return outcome(project)


def check_alerts(project):
    """All but history was told of, every group ended as its incidents did, and a repeat is the same alert."""
    alerts, incidents = project.alerts(), project.rows("incidents")
    by_id = {alert["id"]: alert for alert in alerts}
    assert all(by_id[alert["id"]] == alert for alert in alerts)
    openings = Counter(i["id"] for a in by_id.values() if a["kind"] in ("opened", "digest") for i in a["incidents"])
    assert max(openings.values()) == 1, "an incident was announced under two ids"
    last_heard = {incident["id"]: incident["resolved_at"] for alert in alerts for incident in alert["incidents"]}
    news = [incident for incident in incidents if "first started" not in incident["suppressed"].get("ops", "")]
    assert last_heard.keys() == {incident["id"] for incident in news}
    still_firing = [alert for alert in {a["group_key"]: a for a in alerts}.values() if alert["status"] == "firing"]
    open_ids = {incident["id"] for incident in incidents if not incident["resolved_at"]}
    assert all(open_ids & {incident["id"] for incident in alert["incidents"]} for alert in still_firing)
    return f"{len(incidents)} incidents, {len(by_id)} alerts, {len(alerts) - len(by_id)} repeated"


def kills(folder, store, count):
    """Data keeps arriving, so that most kills land in a poll, a save or a delivery; one in five lands in start-up."""
    chance, pages_per_life = random.Random(0), 8
    columns = data(count * pages_per_life)
    with Project(folder, store) as project:
        project.configure(**TAPE, flap_hold="never")
        for life in range(count):
            before, agent = readings(project), project.spawn()
            pages = list(range(life * pages_per_life, (life + 1) * pages_per_life))
            feed(project, columns, pages.pop(0))
            if life % 5 == 4:
                time.sleep(chance.uniform(0.3, 1.5))
            else:
                wait_for(lambda before=before: readings(project) > before)
                for _ in range(chance.randrange(1, len(pages))):
                    time.sleep(chance.uniform(0, 0.3))
                    feed(project, columns, pages.pop(0))
                time.sleep(chance.uniform(0, 0.08))
            assert agent.poll() is None, agent.log()
            agent.kill()
            agent.wait()
            for page in pages:
                feed(project, columns, page)
        project.once()
        assert outcome(project) == undisturbed(folder, columns)
        return f"{count} kills: {readings(project):,} readings, {check_alerts(project)}; the same as undisturbed"


def chaos(folder, store, steps, seed=0):
    """Kills, stops, reloads, changes of `shards` and the operator's commands in a seeded order, while data arrives.

    Limit incidents must be those of an undisturbed run. Anomalies depend on the models, which the commands change,
    so of those each outage must be exactly one incident, in the same hour.
    """
    chance, warm_pages = random.Random(seed), 7
    columns, options = data(warm_pages + 2 * steps, series=6), {"above": 130, "min_change": 15, "flap_hold": "never"}
    with Project(folder, store) as project:
        project.configure(**TAPE | options, shards=2)
        for page in range(warm_pages):
            feed(project, columns, page)
        agent = start(project)
        wait_for(lambda: readings(project) == project.fed * len(columns))

        def restart(ending):
            nonlocal agent
            ending(agent)
            agent.wait()
            project.configure(shards=chance.randint(1, 4))
            agent = start(project)

        def reload(**change):
            project.configure(**change)
            agent.send_signal(signal.SIGHUP)

        def on_incident(command):
            """Only those of s0 are accepted, since its outages then stop being incidents."""
            if rows := [row for row in project.rows("incidents", "--match", "s0") if row["kind"] == "anomaly"]:
                project.cli(command, chance.choice(rows)["id"])

        harms = [
            lambda: restart(subprocess.Popen.kill),
            lambda: restart(terminate),
            lambda: reload(shards=chance.randint(1, 4)),
            lambda: reload(shards=chance.randint(1, 4), false_alarms=chance.choice(["1/day", "1/month"])),
            lambda: project.cli("retrain"),
            lambda: project.cli("forget", "--from", iso(START + 50 * STEP), "--to", iso(START + 60 * STEP)),
            lambda: on_incident("accept"),
            lambda: on_incident("ack"),
        ]
        order = [harm for _ in range(0, steps, len(harms)) for harm in chance.sample(harms, len(harms))]
        for harm in order[:steps]:
            for _ in range(2):
                feed(project, columns, project.fed // PAGE)
                time.sleep(chance.uniform(0, 0.15))
            harmed = agent
            harm()
            assert agent.poll() is None and "Traceback" not in harmed.log(), harmed.log()
        terminate(agent)
        project.once()
        assert "Traceback" not in agent.log(), agent.log()
        check_readings(project, columns)
        check_incidents(project.rows("incidents"), undisturbed(folder, columns, **options)[1])
        return f"{steps} steps: {readings(project):,} readings, {check_alerts(project)}; none lost or doubled"


def start(project):
    agent = project.spawn()
    wait_for(lambda: "started" in agent.log())
    return agent


def check_readings(project, columns):
    assert readings(project) == sum(map(len, columns.values()))
    stored = Past(project.store, project.store.shards.all()[0]).read(list(columns), {}, -np.inf, np.inf)
    assert stored.values.tolist() == np.concatenate(list(columns.values())).tolist()


def check_incidents(found, expected):
    def of_kind(rows, kind, *fields):
        chosen = (row for row in rows if row["kind"] == kind and (kind, row["series"]) != ("anomaly", "s0"))
        return sorted([row[field] for field in ("series", "opened_at", *fields)] for row in chosen)

    assert of_kind(found, "limit", "id", "resolved_at") == of_kind(expected, "limit", "id", "resolved_at") != []
    anomalies = [[(key, opened[:13]) for key, opened in of_kind(rows, "anomaly")] for rows in (found, expected)]
    assert anomalies[0] == anomalies[1] != [], anomalies


def failover(folder, server):
    """Of three agents, one is killed and one is frozen past its lease and then resumed."""
    columns, page = data(400, series=12), 0
    with Project(folder, server.fresh_database()) as project:
        project.configure(**TAPE | {"shards": 6, "every": "0.2s"}, flap_hold="never")

        def holders():
            nonlocal page
            feed(project, columns, page)
            page += 1
            time.sleep(0.5)
            live = [lease for lease in project.store.leases.live() if lease["name"].startswith("shard/")]
            return Counter(int(lease["holder"].split(":")[-2]) for lease in live)

        killed, frozen, survivor = agents = [project.spawn() for _ in range(3)]
        wait_for(lambda: holders() == {agent.pid: 2 for agent in agents})
        killed.kill()  # not waited for, so that it looks alive and its leases must run out
        frozen.send_signal(signal.SIGSTOP)
        stopped = time.monotonic()
        wait_for(lambda: holders() == {survivor.pid: 6})
        fed = project.fed * len(columns)
        wait_for(lambda: readings(project) == fed)
        moved = time.monotonic() - stopped
        frozen.send_signal(signal.SIGCONT)
        wait_for(lambda: holders() == {frozen.pid: 3, survivor.pid: 3})
        for agent in (frozen, survivor):
            terminate(agent)
        project.once()
        assert outcome(project) == undisturbed(folder, {k: v[: project.fed] for k, v in columns.items()}, shards=6)
        return f"work moved and had caught up in {moved:.0f} s; {check_alerts(project)}"


def survives(project, harm, heal, seconds):
    """One agent, never restarted, with a resumable source and a live one."""
    columns = data(30)
    project.write(monitors={"m": TAPE | {"min_change": 6, "flap_hold": "never"}, "live": GAUGE})
    agent = project.spawn()
    feed(project, columns, 0)
    wait_for(lambda: readings(project) and readings(project, "live"))
    project.crash()
    harm()
    for page in range(1, 30):
        feed(project, columns, page)
        time.sleep(seconds / 30)
    assert "level=error" in agent.log(), "the harm was not felt"
    heal()
    wait_for(lambda: readings(project) == 30 * PAGE * len(columns))
    terminate(agent)
    taken, read = readings(project, "live"), (project.folder / "gauge").stat().st_size
    assert taken == read, (taken, read)
    project.write(monitors={"m": project.settings["monitors"]["m"]})
    project.once()
    with tempfile.TemporaryDirectory() as other:
        assert outcome(project) == undisturbed(Path(other), columns)
    return f"all {taken} live readings and every resumable one kept; {check_alerts(project)}"


def outage(folder, server, seconds):
    with Project(folder, server.fresh_database()) as project:
        return survives(project, lambda: server.stop("immediate"), server.start, seconds)


def full_disk(folder, seconds):
    def fill():
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler"], capture_output=True, check=False)

    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    try:
        with Project(folder, f"sqlite:///{disk}/woodward.db") as project:
            return survives(project, fill, (disk / "filler").unlink, seconds)
    finally:
        subprocess.run(["umount", disk], check=True)


def clock(folder):
    """The wall clock steps a day forward, two days back, and to the truth again. Polls and alerts must go on."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    offset = folder / "offset"
    offset.write_text("+0")
    faked = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # with it, a thread that waits for the GIL spins
    }
    with Project(folder) as project:
        project.write(monitors={"m": TAPE | {"min_change": 6, "flap_hold": "never"}, "live": GAUGE})
        agent = project.spawn(env=os.environ | faked)
        project.feed(noise(600))
        wait_for(lambda: readings(project) == project.fed and readings(project, "live"))
        for steps, step in enumerate(("+0", "+1d", "-1d", "+0")):
            offset.write_text(step)
            wait_for(lambda steps=steps: agent.log().count("the clock has stepped") == steps, 20)
            live, alerts = readings(project, "live"), len(project.alerts())
            project.feed(with_outages(333, 100, seed=project.fed))
            wait_for(lambda live=live: readings(project, "live") > live + 5, 20)
            wait_for(lambda alerts=alerts: len(project.alerts()) > alerts, 20)
        terminate(agent)
        taken, read = readings(project, "live"), (folder / "gauge").stat().st_size
        assert (readings(project), agent.log().count("the clock has stepped")) == (project.fed, 3)
        return f"{taken} of {read} live readings kept; {check_alerts(project)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("harm", choices=["kills", "chaos", "failover", "outage", "full-disk", "clock"])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--store", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--seconds", type=float, default=180)
    options = parser.parse_args()
    configure_logging("warning")
    ensure_compiled()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        needs_server = options.store == "postgresql" or options.harm in ("failover", "outage")
        server = stack.enter_context(Postgres()) if needs_server else None
        store = server.fresh_database() if server else "sqlite:///w.db"
        harms = {
            "kills": lambda: kills(folder, store, options.kills),
            "chaos": lambda: chaos(folder, store, options.steps, options.seed),
            "failover": lambda: failover(folder, server),
            "outage": lambda: outage(folder, server, options.seconds),
            "full-disk": lambda: full_disk(folder, options.seconds),
            "clock": lambda: clock(folder),
        }
        print(harms[options.harm]())


if __name__ == "__main__":
    main()
