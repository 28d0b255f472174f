"""One agent with a hundred thousand live series, at the real clock, through saves and a retraining."""

import time
from collections import defaultdict

import numpy as np
import psutil

from .fleet import peak_memory
from .rig import WOODWARD, Site, row, run, stop

INTERVAL = 15
HISTORY = 64  # readings a series, which the retraining goes over
CALM_POLLS = 2


def large(folder, series, url, shards):
    source = {"type": "fleet", "series": series, "interval": INTERVAL, "start": time.time() - HISTORY * INTERVAL}
    options = {"shards": shards, "max_series": series, "every": INTERVAL}
    site = Site(folder / "large", source | {"until": "until"}, url, **options)
    site.until(HISTORY)
    seconds, megabytes = run("run", "--once", "-c", site.path)
    row(f"A first backfill of {series:,} x {HISTORY} readings", f"{seconds:.0f} s, {megabytes:,.0f} MB")
    site.write(source | {"type": "scrape", "reads": "reads"}, **options)
    daemon, commits = psutil.Popen([WOODWARD, "run", "-c", site.path, "--log-level", "warning"]), defaultdict(set)
    with site.store() as store:

        def follow(is_done):
            """Returns the seconds that it took, and the daemon's share of a core."""
            started, _ = time.time(), daemon.cpu_percent()
            while not is_done():
                assert daemon.poll() is None
                for shard in store.shards.all():
                    commits[shard["id"]].add(shard["status"]["polled_at"])
                time.sleep(0.5)
            return time.time() - started, daemon.cpu_percent()

        def polls():
            return min(map(len, commits.values()), default=0)

        row("Every shard polling again after a clean stop", f"{follow(lambda: polls() > 1)[0]:.0f} s")
        follow(lambda: polls() > 2)
        began, versions = time.time(), [shard["version"] for shard in store.shards.all()]
        row("Polling", f"{follow(lambda: polls() > 2 + CALM_POLLS)[1]:.0f}% of a core")
        for shard in store.shards.all():
            store.shards.queue(shard, {"op": "retrain"}, time.time())
        row("`retrain`, which saves every shard", f"{follow(lambda: not store.shards.queued(list(commits)))[0]:.0f} s")
        enough = max(map(len, commits.values())) + 2
        follow(lambda: polls() >= enough)
        assert all(shard["version"] > old for shard, old in zip(store.shards.all(), versions, strict=True))
        peak = peak_memory(daemon)
        stop(daemon)
        taken = sum(shard["status"]["readings"] for shard in store.shards.all()) - HISTORY * series
    reads = defaultdict(list)
    for source, at in map(str.split, (site.folder / "reads").read_text().splitlines()):
        reads[source].append(float(at))
    row("Readings judged, of those read", f"{taken:,} of about {sum(map(len, reads.values())) * series // shards:,}")
    for name, times in ("reads of the source", reads), ("commits of a poll", commits):
        gap = max(np.diff(sorted(at for at in own if at > began)).max() for own in times.values())
        row(f"The longest time between two {name}", f"{gap:.1f} s")
    row("Memory at its peak", f"{peak / 1e6:,.0f} MB")
