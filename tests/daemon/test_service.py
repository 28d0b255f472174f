"""A real daemon: signals, the notify socket, and parts that fail."""

import os
import signal
import socket
import subprocess
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.postgres import free_port
from support.project import WOODWARD, Project, noise, terminate, wait_for, with_outages

from woodward.agent.daemon import workers
from woodward.agent.daemon.agent import Agent
from woodward.plugins.testing import Server

pytestmark = pytest.mark.usefixtures("kernels")


def tape(name):
    return {
        "source": {"type": "tape", "path": f"{name}.tape"},
        "every": "0.2s",
        "absent_after": "never",
        "min_change": 6,
    }


def readings(project):
    return {row["monitor"]: row["readings"] for row in project.rows("status")}


class Systemd:
    """The other end of the notify socket."""

    def __init__(self):
        self.socket, self.heard = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), []
        name = f"woodward-test-{os.getpid()}"
        self.socket.bind(f"\0{name}")
        self.socket.settimeout(60)
        self.env = os.environ | {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "1000000"}

    def expect(self, text):
        while text not in (message := self.socket.recv(4096).decode()):
            self.heard.append(message)
        return message


def test_readiness_watchdog_reload_and_stop(project):
    project.write(monitors={"m": tape("m"), "n": tape("n")})
    project.feed(noise(400))
    project.feed(noise(10), "n")
    systemd = Systemd()
    daemon = project.spawn(env=systemd.env)

    def reload():
        daemon.send_signal(signal.SIGHUP)
        assert "\nMONOTONIC_USEC=" in systemd.expect("RELOADING=1")
        systemd.expect("READY=1")

    systemd.expect("READY=1")
    systemd.expect("STATUS=Watching 2 series in 2 monitors")
    systemd.expect("WATCHDOG=1")
    wait_for(lambda: readings(project) == {"m": 400, "n": 10})

    project.write(monitors={"m": tape("m")})
    reload()
    systemd.expect("in 1 monitor")
    project.feed(noise(10), "n")
    project.path.write_text(project.path.read_text().replace("every", "evry"))
    reload()
    systemd.expect("the last reload was rejected")
    assert 'evry: unknown option; did you mean \\"every' in daemon.log()

    project.feed(with_outages(5, 0))
    assert wait_for(project.alerts)[0]["incidents"][0]["sample_size"] >= 350
    project.write(monitors={"m": tape("m"), "n": tape("n")})
    assert readings(project) == {"m": 405, "n": 10}
    reload()
    wait_for(lambda: readings(project)["n"] == 20)
    assert daemon.log().count("gave up") == 1

    project.write(notifiers={"new": {"type": "file", "path": "new.jsonl"}})
    reload()
    wait_for(lambda: any('"ops" was deleted' in alert["text"] for alert in project.alerts("new.jsonl")))

    terminate(daemon)
    systemd.expect("STOPPING=1")
    assert project.rows("status")[0]["agents"] == []


def test_commands_metrics_and_a_second_agent(project):
    port = free_port()
    with Server() as switch:
        project.write(
            monitors={"m": tape("m") | {"every": "1h"}}, web={"listen": f"127.0.0.1:{port}"}, heartbeat_url=switch.url
        )
        project.feed(with_outages(400, 370))
        daemon = project.spawn()
        (alert,) = wait_for(project.alerts)
        wait_for(lambda: switch.requests)
    assert alert["url"] == f"http://127.0.0.1:{port}/incidents/{alert['incidents'][0]['id']}"
    assert "another Woodward agent is already running" in project.once(fails=True)
    assert "stop it first" in project.cli("db", "copy", f"sqlite:///{project.folder}/copy.db", fails=True)
    project.cli("db", "backup", project.folder / "backup.db")

    page = httpx.get(f"http://127.0.0.1:{port}/metrics").text
    metrics = {
        sample.name: sample.value for family in text_string_to_metric_families(page) for sample in family.samples
    }
    assert [metrics[f"woodward_{name}"] for name in ("readings_total", "open_incidents", "monitor_up")] == [400, 1, 1]
    assert [httpx.get(f"http://127.0.0.1:{port}/{name}").status_code for name in ("healthz", "readyz")] == [200, 200]

    assert "accepted" in project.cli("accept", alert["incidents"][0]["id"])
    assert wait_for(lambda: project.alerts()[1:])[0]["status"] == "resolved"
    terminate(daemon)
    project.write(store="sqlite:///backup.db")
    assert (readings(project), len(project.rows("incidents", "--open"))) == ({"m": 400}, 1)


def test_plugins_that_raise_hang_or_cannot_be_imported_harm_only_themselves(project):
    (project.folder / "plugins" / "typo.py").write_text("import nowhere\n")
    (project.folder / "raises.trouble").write_text("it broke")
    (project.folder / "hangs.trouble").write_text("hang")
    hangs = tape("hangs") | {"source": {"type": "tape", "path": "hangs.tape", "timeout": "0.5s"}}
    project.write(
        monitors={"m": tape("m"), "raises": tape("raises"), "hangs": hangs, "typo": {"source": {"type": "typo"}}}
    )
    project.feed(noise(50), "raises")
    project.feed(with_outages(400, 395))
    assert "typo.py:1: cannot be imported: ModuleNotFoundError" in project.cli("check", fails=True)
    log = project.once(fails=True)
    assert "Traceback" not in log
    assert "tape source: OSError: it broke" in log
    assert "did not finish within 0.5s" in log
    assert [alert["monitor"] for alert in project.alerts()] == ["m"]
    (project.folder / "raises.trouble").unlink()
    project.once(fails=True)
    assert readings(project) == {"hangs": 0, "m": 400, "raises": 50, "typo": 0}


def test_the_watchdog_stops_when_a_poll_makes_no_progress(project, monkeypatch):
    project.write(monitors={"m": tape("m") | {"source": {"type": "tape", "path": "m.tape", "timeout": "0.1s"}}})
    project.store.database.take_sole_use()
    agent = Agent(project.store, project.config)
    agent.start()
    try:
        wait_for(lambda: agent.unready() is None)
        monkeypatch.setattr(workers, "STUCK_SECONDS", 0.2)
        with project.store.database.write():  # every commit now waits, as on a disk that has hung
            assert "is stuck" in wait_for(agent.unhealthy)
        wait_for(lambda: agent.unhealthy() is None)
    finally:
        agent.stop()


def test_a_live_source_is_buffered_while_sqlite_is_locked(project, monkeypatch):
    monkeypatch.setattr("woodward.store.database.LOCK_SECONDS", 0.01)
    monkeypatch.setattr("woodward.agent.monitor.MOST_BUFFERED", 5)
    project.configure(source={"type": "gauge", "path": "gauge"})
    project.poll()
    project.poll_while_locked(8, every=15)
    project.now += 15
    assert "3 readings did not fit in memory" in project.poll()[0]["text"]
    assert readings(project) == {"m": (project.folder / "gauge").stat().st_size - 3}


def test_live_sources_keep_their_pace_while_the_write_lock_is_held(on_each_store):
    project, gauges = on_each_store, [f"g{number}" for number in range(3)]
    project.write(monitors={g: {"source": {"type": "gauge", "path": g}, "every": "0.05s"} for g in gauges})
    daemon = project.spawn()
    wait_for(lambda: all(readings(project).values()))

    def polls():
        return {name: (project.folder / name).stat().st_size for name in gauges}

    with project.store.database.write() as connection:
        if not project.store.database.is_sqlite:
            connection.exec_driver_sql("LOCK TABLE leases, shards IN EXCLUSIVE MODE")
        before = polls()
        # A poll that waited for the lock would take 5 s, so these would take minutes.
        wait_for(lambda: all(count > before[name] + 40 for name, count in polls().items()))
    terminate(daemon)
    assert readings(project) == polls()


def test_an_agent_follows_the_number_of_shards_that_another_has_set(tmp_path, postgres, short_leases):
    with Project(tmp_path, postgres.fresh_database()) as project:
        project.write(monitors={"m": tape("m") | {"above": 90, "shards": 3}})
        project.feed({f"s{n}": [95] for n in range(10)})
        daemons = [project.spawn()]
        wait_for(lambda: readings(project) == {"m": 10})
        project.configure(shards=2)
        daemons.append(project.spawn())
        wait_for(lambda: "gave up" in daemons[0].log() and "started" in daemons[1].log())
        project.feed({f"s{n}": [96] for n in range(10)})
        wait_for(lambda: readings(project)["m"] >= 20)
        for daemon in daemons:
            terminate(daemon)
        assert (readings(project), len(project.rows("incidents", "--open"))) == ({"m": 20}, 10)


def test_a_stop_does_not_wait_long_for_a_hung_plugin(project):
    project.write(monitors={"m": tape("m") | {"source": {"type": "tape", "path": "m.tape", "timeout": "1h"}}})
    (project.folder / "m.trouble").write_text("hang")
    (project.folder / "plugins/hurry.py").write_text("from woodward.agent.daemon import agent; agent.STOP_SECONDS = 1")
    daemon = project.spawn()
    wait_for(lambda: "started" in daemon.log())
    time.sleep(0.5)
    terminate(daemon)


def test_the_example_config_watches_this_machine_and_alerts_on_the_sample(tmp_path, request):
    config = tmp_path / "config.yaml"
    config.write_text((request.config.rootpath / "config.example.yaml").read_text())
    for words in (["check"], ["run", "--once"], ["sample", "drops/sample.csv"], ["run", "--once"]):
        done = subprocess.run([*WOODWARD, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert "drops: orders is" in done.stderr
    assert '"status":"firing"' in (tmp_path / "alerts.jsonl").read_text()
