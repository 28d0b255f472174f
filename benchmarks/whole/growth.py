"""Whether ten times the job costs at most twelve times the time and memory.

A job takes a folder and its size, checks that all its work was done, and returns the costs of the commands that count.
"""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

from .rig import Site, row, run, status, write_csv

ROWS_PER_FILE = 24
# Enough for first training, a save and a compaction.
READINGS_PER_SERIES = 300
FEW_SERIES = 10
CSV = {"type": "csv", "path": "drops/*.csv", "settle": 0}


def catch_up(site, readings):
    cost = run("run", "--once", "-c", site.path)
    with site.store() as store:
        assert status(store)["readings"] == readings
    return cost


def told(site):
    alerts = map(json.loads, (site.folder / "alerts.jsonl").read_text().splitlines())
    return len({incident["id"] for alert in alerts for incident in alert["incidents"]})


def fleet_site(here, series, steps, interval=300, **options):
    site = Site(here, {"type": "fleet", "series": series, "interval": interval, "until": "until"}, **options)
    site.until(steps)
    return site


def series(here, size):
    """The first run, a restart with one more reading of each, and a list of them all."""
    site = fleet_site(here, size, READINGS_PER_SERIES)
    first = catch_up(site, size * READINGS_PER_SERIES)
    site.until(READINGS_PER_SERIES + 1)
    return first, catch_up(site, size * (READINGS_PER_SERIES + 1)), run("status", "--series", "-c", site.path)


def rows(here, size):
    write_csv(here / "a.csv", size)
    return [run("backtest", here / "a.csv")]


def files(here, size):
    """Reading them all, and a restart that finds nothing new."""
    (here / "drops").mkdir()
    for number in range(size):
        write_csv(here / "drops" / f"{number}.csv", ROWS_PER_FILE, first=ROWS_PER_FILE * number)
    return [catch_up(Site(here, CSV), size * ROWS_PER_FILE) for _ in range(2)]


def incidents_at_once(here, size):
    site = fleet_site(here, size, 3, above=0)
    costs = catch_up(site, 3 * size), run("incidents", "-c", site.path)
    assert told(site) == size
    return costs


def incidents_in_turn(here, size):
    """One series passes its limit again and again."""
    (here / "drops").mkdir()
    lines = (f"{1_500_000_000 + 600 * step},{int(step % 4 == 0)}\n" for step in range(4 * size))
    (here / "drops" / "a.csv").write_text("time,value\n" + "".join(lines))
    site = Site(here, CSV, above=0.5, detect=False)
    costs = catch_up(site, 4 * size), run("incidents", "-c", site.path), run("status", "-c", site.path)
    with site.store() as store:  # a first start sends nothing that is over
        assert store.incidents.count() == size
    return costs


def history(here, size):
    """Taking it in, a restart on top of it, and retraining from all of it."""
    steps = size // FEW_SERIES
    site = fleet_site(here, FEW_SERIES, steps, interval=10)
    first = catch_up(site, steps * FEW_SERIES)
    site.until(steps + 1)
    return first, catch_up(site, (steps + 1) * FEW_SERIES), run("retrain", "-c", site.path)


JOBS = {
    "series": (series, 100),
    "rows": (rows, 30_000),
    "files": (files, 100),
    "incidents at once": (incidents_at_once, 100),
    "incidents in turn": (incidents_in_turn, 300),
    "readings of history": (history, 20_000),
}


def growth(folder, scale):
    """Start-up is most of a small job, and would hide how it grows; so each is run at ten and a hundred times too."""
    row("Job", "As it is", "x 10", "x 100", "Worst tenfold step, in time; in memory")
    for name, (job, usual) in JOBS.items():
        size, totals = max(round(usual * scale), 1), []
        for factor in (1, 10, 100):
            with tempfile.TemporaryDirectory(dir=folder) as here:
                seconds, memory = zip(*job(Path(here), size * factor), strict=True)
            totals.append((sum(seconds), max(memory)))
        steps = [max(after / before for before, after in pairwise(column)) for column in zip(*totals, strict=True)]
        costs = (f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in totals)
        row(f"{size:,} {name}", *costs, "; ".join(f"{step:.1f}x" for step in steps))
