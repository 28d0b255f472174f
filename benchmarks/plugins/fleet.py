"""Made-up series for the benchmarks: a daily season and noise, at many levels."""

import time
from pathlib import Path

import numpy as np

from woodward.plugins import Batch, Checkpoint, Reading, Source, series_key

START = 1_767_225_600.0


def values_at(steps, series, interval):
    """A row for each step and a column for each series; the same whenever it is asked for."""
    level = 10.0 ** (np.arange(series) % 7)
    season = np.sin(2 * np.pi * (steps[:, None] * interval / 86400 + np.arange(series) / 17))
    noise = np.array([np.random.default_rng(step).normal(size=series) for step in steps])
    return level * (1 + 0.3 * season + 0.03 * noise)


class Fleet(Source):
    """Yields every step up to the number in the file `until`, or without one a step a poll."""

    series: int
    interval: float = 300
    start: float = START
    until: Path | None = None
    one_by_one: bool = False
    """Yield a `Reading` for each value, as the simplest plugin would, in place of a `Batch`."""

    finite = True
    continuous = False

    def __init__(self):
        self.labels = [{"host": f"host-{n // 50}", "metric": str(n % 50)} for n in range(self.series)]
        self.keys = [series_key("load", labels) for labels in self.labels]

    def poll(self, cursor):
        done = cursor or 0
        until = int(self.until.read_text()) if self.until else done + 1
        for first in range(done, until, page := max(min(128, 2_000_000 // self.series), 1)):
            steps = np.arange(first, min(first + page, until))
            values, times = values_at(steps, self.series, self.interval), self.start + steps * self.interval
            if self.one_by_one:
                for at, row in zip(times.tolist(), values.tolist(), strict=True):
                    yield from (Reading("load", v, at, labels) for v, labels in zip(row, self.labels, strict=True))
            else:
                index = np.tile(np.arange(self.series), len(steps))
                yield Batch(self.keys, values.ravel(), times.repeat(self.series), index=index)
            yield Checkpoint(int(steps[-1]) + 1)


class Scrape(Fleet):
    """Reads the present, and notes each time in the file `reads`."""

    reads: Path

    finite = False
    continuous = True

    def poll(self, cursor):
        step = np.array([round((time.time() - self.start) / self.interval)])
        with self.reads.open("a") as file:
            print(id(self), time.time(), file=file)
        yield Batch(self.keys, values_at(step, self.series, self.interval)[0], time.time())
