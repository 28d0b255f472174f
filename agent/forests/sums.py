"""Theorem 5 of Pelletier (2024) for one point, and c(n). Callable from Python and from njit functions; unchecked."""

import math

import numpy as np
from numpy.typing import NDArray

from .compiled import Native, kernel, step, summing

# From here on, the series for a harmonic number is exact to the last bit of a float64.
_SERIES_FROM = 64
_SMALL = np.array([math.fsum(2 / k for k in range(2, n + 1)) for n in range(_SERIES_FROM)])
_SMALL[3] = 5 / 3


@kernel
def average_height(n: Native) -> float:
    """c(n) = 2 H(n) - 2: the mean height of n evenly spaced points, and 0 for fewer than two."""
    return c(n)


@step
def c(n: Native) -> float:
    if n < _SERIES_FROM:
        return _SMALL[max(int(n), 0)]
    x = 1.0 / n
    return 2 * (math.log(n) + np.euler_gamma - 1) + x - x * x * (1 / 6 - x * x * (1 / 60 - x * x / 126))


@kernel
def height_if_added(values: NDArray[Native], x: float, counts: NDArray[Native] | None = None) -> float:
    """The expected height of x among ascending `values` and itself. It falls towards 1 with distance. O(n).

    Values may repeat, and `counts` may say how often each occurs. An x that joins m equal values shares their leaf
    and gains c(m + 1), as in an isolation forest, so that a common value stands higher than a rare one.
    """
    below, above = neighbours(values, x)
    equal = float(above - below)
    if counts is not None:
        equal = 0.0
        for index in range(below, above):
            equal += counts[index]
    return bernoulli_sums(values, x, below, above) + c(equal + 1)


@step
def neighbours(values: Native, x: float) -> tuple[int, int]:
    """The numbers of values below x, and not above it."""
    below, end = 0, len(values)
    while below < end:
        middle = (below + end) >> 1
        if values[middle] < x:
            below = middle + 1
        else:
            end = middle
    while end < len(values) and values[end] == x:
        end += 1
    return below, end


@step
def bernoulli_sums(values: Native, x: float, below: int, above: int) -> float:
    """Each gap holds a cut above x with probability its width over the distance from x to its far end."""
    height = 0.0
    if below > 0:
        height += 1 + _gap_shares(values[: below - 1], values[1:below], x)
    if above < len(values):
        height += 1 + _gap_shares(values[above + 1 :], values[above:-1], x)
    return height


@summing
def _gap_shares(far: Native, near: Native, x: float) -> float:
    total = 0.0
    for index in range(len(far)):
        total += (np.float64(near[index]) - far[index]) / (np.float64(x) - far[index])
    return total
