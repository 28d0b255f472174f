"""One monitor with many warm series: throughput, memory, sizes, restarts and retraining."""

import signal
import time
from pathlib import Path
from statistics import median

import numpy as np
from plugins.fleet import values_at
from sqlalchemy import func, select

from woodward.store import schema

from .rig import Site, row, run, status, stop

INTERVAL = 300
# Two weeks at that interval, by when all but a few series are fully warm.
WARM_STEPS = 4200
# Enough polls to include one save of the state and one compaction.
TIMED_POLLS = 256
# The crash comes this many polls after a save, which is just short of the next.
CRASH_POLLS = 248
PEER_MODELS = 2000


def peer_models():
    """Returns a function that gives 2,000 warm krcf forests a point each, and says how long a point took."""
    from forests import krcf_steps, warm_krcf

    first = warm_krcf(values_at(np.arange(5000), 1, INTERVAL), 8)
    forests, steps = [first.clone() for _ in range(PEER_MODELS)], iter(range(5000, 10**9))

    def step():
        points = (
            values_at(np.array([next(steps)]), 1, INTERVAL) + np.random.normal(0, 0.01, (PEER_MODELS, 1))
        ).tolist()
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
        assert status(store)["warm"] > 0.95 * series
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
    """Polls follow one another without a pause, so that no time goes on waiting for them."""

    def newest():
        return store.snapshots.of([1])[0]

    def unsaved():
        return round((status(store)["clock"] - newest()["data_time"]) / INTERVAL)

    def wait_until(condition):
        while not condition():
            assert daemon.poll() is None
            time.sleep(0.05)

    site.write(source, every="0.01s")
    daemon, seconds = site.start(store)
    row("Restart after a clean stop", f"polling in {seconds:.1f} s")
    # New model versions are saves too, and might keep coming sooner than that.
    at_most = status(store)["readings"] + 3 * CRASH_POLLS * series
    wait_until(lambda: unsaved() >= CRASH_POLLS or status(store)["readings"] > at_most)
    peak = peak_memory(daemon)
    stop(daemon, signal.SIGKILL)
    behind, saved = unsaved(), newest()["id"]
    daemon, seconds = site.start(store)
    row(f"Restart after a crash, {behind} polls after a save", f"polling in {seconds:.1f} s")
    wait_until(lambda: newest()["id"] != saved and unsaved() > 1)  # by then it has compacted too
    peak = max(peak, peak_memory(daemon))
    stop(daemon)
    row("Memory, the whole process at its peak", f"{peak / 1e6:,.0f} MB: {peak / series / 1000:.0f} kB a series")


def peak_memory(process):
    """The kernel's own high-water mark, which misses no moment."""
    return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def retraining(site, store, source):
    site.write(source, every="15s")
    daemon, _ = site.start(store)
    version, started, polls = status(store)["version"], time.time(), set()
    used = sum(daemon.cpu_times()[:2])
    store.shards.queue(store.shards.get(1), {"op": "retrain"}, started)
    while store.shards.queued([1]) or time.time() - max(polls) > 1 or len(polls) < 3:
        polls.add(status(store)["polled_at"])
        time.sleep(0.5)
    assert status(store)["version"] > version
    used = sum(daemon.cpu_times()[:2]) - used
    stop(daemon)
    gap = np.diff(sorted(polls)).max()
    row(
        "`retrain` of every series, polled every 15 s",
        f"{time.time() - started:.0f} s, {used:.0f} s of CPU; polls at most {gap:.1f} s apart",
    )
