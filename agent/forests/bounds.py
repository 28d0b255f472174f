"""Thresholds and contamination bounds from the limits in section 6 of Pelletier (2024).

A point is flagged when its height is below tau * log(n), where n is the size of a tree's sample. The limits are
approached like 1 / log(n), so at practical sizes they are a guide: check them on the model itself.
"""

import math

from . import checks


def admissible_tau(n: int, dimensions: int = 1, height_limit: int | None = None) -> tuple[float, float]:
    """The open range of tau that separates the inside of the data's support from the rest, as n grows.

    Heights over log(n) tend to 2 inside and to at most 2 - 1/d elsewhere (Corollary 9; Theorem 10, for grids).
    Depths stop at a height limit, which caps the range. Raises ValueError if that leaves nothing.
    """
    n, dimensions = checks.whole("n", n, 2), checks.whole("dimensions", dimensions)
    low, high = 2 - 1 / dimensions, 2.0
    if height_limit is not None:
        high = min(high, checks.whole("height_limit", height_limit) / math.log(n))
    if high <= low:
        raise ValueError(
            f"height_limit {height_limit} leaves no tau above {low:.3g} for {n} points in {dimensions} dimensions; "
            f"raise it to {math.floor(low * math.log(n)) + 1} or grow the trees fully"
        )
    return low, high


def cluster_bound(n: int, tau: float) -> float:
    """The most points that one cluster of anomalies may have in the sample and still be flagged: n ** (tau / 2)."""
    return checks.whole("n", n) ** (checks.between("tau", tau, 0, 2) / 2)


def scatter_bound(n: int, tau: float) -> float:
    """Scattered anomalies in the sample are harmless below this number, n ** nu with max(3 nu, 1 + nu) = tau.

    The term 1 + nu concerns only the edge of the support, which a tau of 1 or less never flags. There 3 nu = tau.
    """
    tau = checks.between("tau", tau, 0, 2)
    return checks.whole("n", n) ** (min(tau / 3, tau - 1) if tau > 1 else tau / 3)
