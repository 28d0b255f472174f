"""Made-up series for the benchmark of the web pages."""

import numpy as np

from woodward.plugins import Batch, Checkpoint, Source, series_key


class Outages(Source):
    """Twenty metrics of each host, every five minutes. One host in ten has an outage, some of them going on."""

    series: int
    bulk: int
    start: float

    def poll(self, cursor):
        keys = [series_key(f"metric_{i % 20}", {"host": f"host-{i // 20}"}) for i in range(self.series)]
        host = np.arange(self.series) // 20
        begins = np.where(host % 10 == 0, self.bulk - 100 + host * 7 % 330, 1e9)
        for row in range(cursor or 0, max(self.bulk, (cursor or 0) + 1)):
            values = np.random.default_rng(row).normal(100, 1, self.series).round(2)
            yield Batch(keys, values + 40 * ((row >= begins) & (row < begins + 40)), self.start + 300 * row)
            yield Checkpoint(row + 1)
