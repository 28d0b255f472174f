"""Times the whole agent through the interfaces that users call, on one core, with the peer in the same run.

    python benchmarks/agent.py fleet [--series 10000]    throughput, memory, sizes, restarts, retraining
    python benchmarks/agent.py backtest | idle | commands | growth | year

Each part prints rows of a Markdown table. Run it on a quiet machine.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import yaml
from sqlalchemy import func, select

from woodward.agent.config import load_config
from woodward.agent.logs import configure_logging
from woodward.store import Store, schema

HERE = Path(__file__).parent
WOODWARD = str(Path(sys.executable).with_name("woodward"))
# Two weeks at five minutes, by when a series is fully warm.
WARM_STEPS = 4200
# Enough polls to include one save of the state and one compaction.
TIMED_POLLS = 256
PEER_MODELS = 2000

sys.path.insert(0, str(HERE / "plugins"))

from fleet import START, values_at  # noqa: E402  # found through the line above


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run(*words, cwd=None):
    """Seconds, and the peak resident megabytes."""
    started = time.perf_counter()
    # `time` is small; a child of this process would start with this process's own peak.
    command = ["/usr/bin/time", "-f", "%M", WOODWARD, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1000


def write_csv(path, rows, series=1, first=0, interval=60):
    steps = np.arange(first, first + rows)
    random = np.random.default_rng(first)
    values = 100 + 30 * np.sin(2 * np.pi * steps * interval / 86400)[:, None] + random.normal(0, 3, (rows, series))
    times = np.datetime_as_string((1_500_000_000 + steps * interval).astype("datetime64[s]"))
    with path.open("w") as file:
        file.write(",".join(["time", *(f"s{n}" for n in range(series))]) + "\n")
        file.writelines(f"{t},{','.join(map(repr, v))}\n" for t, v in zip(times, values.round(3).tolist(), strict=True))
    return values


class Site:
    """A folder with a config for one monitor."""

    def __init__(self, folder, source, **options):
        self.folder, self.path = folder, folder / "config.yaml"
        folder.mkdir(exist_ok=True)
        self.write(source, **options)

    def write(self, source, **options):
        config = {
            "store": "sqlite:///w.db",
            "plugin_dirs": [str(HERE.absolute() / "plugins")],
            "notifiers": {"file": {"type": "file", "path": "alerts.jsonl"}},
            "monitors": {"m": {"source": source, **options}},
        }
        self.path.write_text(yaml.safe_dump(config))

    def until(self, steps):
        (self.folder / "until").write_text(str(steps))

    def store(self):
        return Store("sqlite:///w.db", self.folder)

    def monitor(self, store, clock=time.time):
        from woodward.agent.daemon.sharing import shards_of
        from woodward.agent.monitor import Monitor

        config = load_config(self.path)
        store.database.take_sole_use()
        ((name, shard),) = shards_of(store, config, 0).items()
        return Monitor(store, config, shard, store.leases.acquire(name), clock)

    def start(self, store):
        """The daemon, once it has polled, and how long that took."""
        started, before = time.time(), status(store).get("polled_at")
        daemon = psutil.Popen([WOODWARD, "run", "-c", self.path, "--log-level", "warning"])
        while status(store).get("polled_at") == before:
            assert daemon.poll() is None
            time.sleep(0.1)
        return daemon, time.time() - started


def status(store):
    return next((shard["status"] or {} for shard in store.shards.all()), {})


def stop(daemon, number=signal.SIGTERM):
    daemon.send_signal(number)
    daemon.wait()


def peer_models():
    """Returns a function that gives 2,000 warm krcf forests a point each, and says how long a point took."""
    from forests import krcf_steps, warm_krcf

    first = warm_krcf(values_at(np.arange(5000), 1, 300), 8)
    forests, steps = [first.clone() for _ in range(PEER_MODELS)], iter(range(5000, 10**9))

    def step():
        points = (values_at(np.array([next(steps)]), 1, 300) + np.random.normal(0, 0.01, (PEER_MODELS, 1))).tolist()
        started = time.perf_counter()
        krcf_steps(forests, points)
        return (time.perf_counter() - started) / PEER_MODELS

    return step


def fleet(folder, series):
    source = {"type": "fleet", "series": series}
    site = Site(folder / "fleet", source | {"until": "until"})
    site.until(WARM_STEPS)
    run("run", "--once", "-c", site.path)
    peer = peer_models()
    with site.store() as store:
        assert status(store)["warm"] == series
        for name, options in ("`Batch`", {}), ("a `Reading` each", {"one_by_one": True}):
            site.write(source | options)
            now = [time.time()]
            monitor, ours, theirs = site.monitor(store, lambda now=now: now[0]), [], []
            monitor.poll()
            for poll in range(TIMED_POLLS):
                now[0], started = now[0] + 15, time.perf_counter()
                monitor.poll()
                ours.append(time.perf_counter() - started)
                theirs += [peer()] if poll % 16 == 0 else []
            monitor.close()
            each = sum(ours) / TIMED_POLLS / series
            times = f"{each * 1e6:.1f} µs a reading; krcf {median(theirs) * 1e6:.0f} µs: {median(theirs) / each:.1f}x"
            row(f"Whole agent, {series:,} series, {name}", times)
        row("A poll; the one that also saves and compacts", f"{median(ours):.2f} s; {max(ours):.1f} s")
        del peer, monitor
        store.database.end_sole_use()
        chunks = select(func.sum(func.length(schema.history.c.data)).label("bytes"), func.sum(schema.history.c.count))
        size, count = store.database.rows(chunks.where(schema.history.c.block >= 0))[0].values()
        row("History, compacted (random 64-bit values)", f"{size / count:.1f} bytes a reading")
        row("Snapshot", f"{store.snapshots.of([1])[0]['bytes'] / series / 1000:.1f} kB a series")
        restarts_and_memory(site, store, source, series)
        retraining(site, store, source)


def restarts_and_memory(site, store, source, series):
    site.write(source, every="0.5s")
    daemon, seconds = site.start(store)
    row("Restart after a clean stop", f"polling in {seconds:.1f} s")
    saved, peak = store.snapshots.of([1])[0]["id"], 0
    while store.snapshots.of([1])[0]["id"] == saved:
        peak = max(peak, daemon.memory_info().rss)
        time.sleep(0.2)
    before = status(store)["readings"]
    while status(store)["readings"] < before + (TIMED_POLLS - 8) * series:
        peak = max(peak, daemon.memory_info().rss)
        time.sleep(0.2)
    stop(daemon, signal.SIGKILL)
    row("Memory, the whole process at its peak", f"{peak / 1e6:,.0f} MB: {peak / series / 1000:.0f} kB a series")
    daemon, seconds = site.start(store)
    row("Restart after a crash, just before a save was due", f"polling in {seconds:.1f} s")
    stop(daemon)


def retraining(site, store, source):
    site.write(source, every="15s")
    daemon, _ = site.start(store)
    version, started, polls = status(store)["version"], time.time(), set()
    store.shards.queue(1, {"op": "retrain", "match": {}, "reason": "retrain"}, started)
    while store.shards.queued([1]) or time.time() - max(polls) > 1 or len(polls) < 3:
        polls.add(status(store)["polled_at"])
        time.sleep(0.5)
    assert status(store)["version"] > version
    stop(daemon)
    gap = np.diff(sorted(polls)).max()
    row(
        "`retrain` of every series, polled every 15 s",
        f"{time.time() - started:.0f} s; polls at most {gap:.1f} s apart",
    )


def backtest(folder):
    from forests import krcf_steps, warm_krcf

    values = write_csv(folder / "million.csv", 1_000_000)
    forests, points = [warm_krcf(values[:5000], 8)] * (len(values) - 5000), values[5000:].tolist()
    ours = median(run("backtest", folder / "million.csv")[0] for _ in range(3))
    started = time.perf_counter()
    krcf_steps(forests, points)
    theirs = (time.perf_counter() - started) * len(values) / len(points)
    row("`backtest` of a million rows, start-up included", f"{ours:.1f} s; krcf {theirs:.0f} s: {theirs / ours:.1f}x")


def example(folder):
    shutil.copy(HERE.parent / "config.example.yaml", folder / "config.yaml")
    run("sample", "drops/sample.csv", cwd=folder)
    run("run", "--once", cwd=folder)


def idle(folder, seconds=180):
    example(folder)
    daemon = psutil.Popen([WOODWARD, "run", "--log-level", "error"], cwd=folder)
    time.sleep(20)
    daemon.cpu_percent()
    time.sleep(seconds)
    row(
        "The example config, running", f"{daemon.cpu_percent():.1f}% of a core, {daemon.memory_info().rss / 1e6:.0f} MB"
    )
    stop(daemon)


def commands(folder):
    example(folder)
    for words in ["--help"], ["check"], ["status"], ["incidents"], ["run", "--once"], ["backtest", "drops/sample.csv"]:
        row(f"`{' '.join(words)}`", f"{median(run(*words, cwd=folder)[0] for _ in range(7)):.2f} s")


def growth(folder):
    """Each job at one size and at ten times that. Both include start-up, so a second tenfold step is shown too."""

    def rows(here, size):
        write_csv(here / "a.csv", 30_000 * size)
        return run("backtest", here / "a.csv")

    def series(here, size):
        site = Site(here, {"type": "fleet", "series": 100 * size, "until": "until"})
        site.until(300)
        return run("run", "--once", "-c", site.path)

    def files(here, size):
        (here / "drops").mkdir()
        for number in range(100 * size):
            write_csv(here / "drops" / f"{number}.csv", 24, first=24 * number)
        return run("run", "--once", "-c", Site(here, {"type": "csv", "path": "drops/*.csv"}).path)

    def incidents(here, size):
        site = Site(here, {"type": "fleet", "series": 100 * size, "until": "until"}, above=0)
        site.until(3)
        costs = run("run", "--once", "-c", site.path), run("incidents", "-c", site.path)
        assert len(json.loads((here / "alerts.jsonl").read_text())["incidents"]) == 100 * size
        return sum(seconds for seconds, _ in costs), max(memory for _, memory in costs)

    def history(here, size):
        site = Site(here, {"type": "fleet", "series": 10, "interval": 10, "until": "until"})
        site.until(2000 * size)
        run("run", "--once", "-c", site.path)
        return run("retrain", "-c", site.path)

    jobs = {"30,000 rows": rows, "100 series": series, "100 files": files, "100 incidents": incidents}
    for name, job in (jobs | {"20,000 readings of history": history}).items():
        costs = [job(Path(tempfile.mkdtemp(dir=folder)), size) for size in (1, 10, 100)]
        row(name, *(f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in costs))


def year(folder):
    """100 series at five minutes, polled every two hours of a simulated clock."""
    from woodward.agent.alerting.delivery import Courier

    site, now = Site(folder, {"type": "fleet", "series": 100, "until": "until"}), [START]
    with site.store() as store:
        monitor = site.monitor(store, lambda: now[0])
        config = monitor.ledger.config
        courier = Courier(store, config, "file", store.leases.acquire("notifier/file"), lambda: now[0])
        for day in range(1, 366):
            for steps in range(288 * (day - 1) + 24, 288 * day + 1, 24):
                site.until(steps)
                now[0] = START + 300 * steps
                monitor.poll()
                courier.deliver()
            store.expire(now[0] - config.file.retention.incidents)
            if day in (30, 60, 90, 180, 270, 365):
                size = sum(path.stat().st_size for path in folder.glob("w.db*"))
                memory = psutil.Process().memory_info().rss
                row(day, f"{memory / 1e6:.0f} MB", f"{size / 1e6:.0f} MB", len(store.incidents.find()))


def main():
    parts = {"backtest": backtest, "idle": idle, "commands": commands, "growth": growth, "year": year}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["fleet", *parts])
    parser.add_argument("--series", type=int, default=10_000)
    options = parser.parse_args()
    configure_logging("error")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_csv(folder / "compile.csv", 500)
        run("backtest", folder / "compile.csv")
        parts.get(options.part, lambda folder: fleet(folder, options.series))(folder)


if __name__ == "__main__":
    main()
