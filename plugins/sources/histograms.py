"""Quantiles of what histograms have observed between two polls."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import islice
from math import inf, isfinite, nan

# The cursor is written at every poll, and a histogram takes about 150 bytes of it.
MOST_SAVED = 10_000

Counts = dict[str, list[float]]
"""The buckets' counts, under a checksum of the histogram's name, labels and bounds."""


class Histograms:
    """One poll's histograms, set against those of the poll before."""

    def __init__(self, earlier: Counts) -> None:
        self._earlier = earlier
        self.counts: Counts = {}

    def quantiles(self, key: str, buckets: Mapping[float, float], wanted: Sequence[float]) -> list[float]:
        """NaN for a histogram that is new, broken or idle. `buckets` are counts by upper bound."""
        bounds = sorted(buckets)
        totals = [buckets[bound] for bound in bounds]
        if inf not in buckets or not isfinite(sum(totals)):
            return [nan] * len(wanted)
        name = blake2b(repr((key, bounds)).encode(), digest_size=8).hexdigest()
        self.counts[name] = totals
        counts = [now - before for now, before in zip(totals, self._earlier.get(name, totals), strict=True)]
        if min(counts) < 0:  # a reset: all that it holds now is new
            counts = totals
        return [_quantile(quantile, bounds, counts) for quantile in wanted]

    def cursor(self) -> Counts | None:
        return dict(islice(self.counts.items(), MOST_SAVED)) or None


def _quantile(quantile: float, bounds: Sequence[float], counts: Sequence[float]) -> float:
    """As Prometheus's histogram_quantile: linear within a bucket, and NaN if nothing was observed."""
    if len(bounds) < 2 or not counts[-1]:
        return nan
    rank = quantile * counts[-1]
    bucket = bisect_left(counts, rank)
    if bucket >= len(bounds) - 1:
        return bounds[-2]
    if bucket == 0 and bounds[0] <= 0:
        return bounds[0]
    low, below = (bounds[bucket - 1], counts[bucket - 1]) if bucket else (0.0, 0.0)
    return low + (bounds[bucket] - low) * (rank - below) / (counts[bucket] - below)
