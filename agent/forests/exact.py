"""Heights in the forest of infinitely many trees, in one dimension and on grids (Pelletier 2024).

They hold for the isolation forest and the random cut forest alike, which are the same in one dimension. Equal values
count once (Remark 1). Results "at the sample's points" come in ascending order of the sample, repeats included.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from . import checks, sums
from .checks import Floats
from .compiled import Native
from .sweeps import add_bernoullis, gap_sums


def average_height(n: int) -> float:
    """c(n) = 2 H(n - 1) - 2 (n - 1) / n on exact harmonic numbers: the mean height of n evenly spaced points."""
    return sums.average_height(checks.whole("n", n, 0, 2**63 - 1))


def _distinct(sample: ArrayLike) -> tuple[Floats, Native]:
    return np.unique(checks.line("sample", sample), return_counts=True)


def _repeat_heights(counts: Native) -> Floats:
    sizes, where = np.unique(counts, return_inverse=True)
    return np.array([average_height(size) for size in sizes.tolist()])[where]


def exact_heights(sample: ArrayLike, at: ArrayLike | None = None, repeats: bool = False) -> Floats:
    """Expected heights at the sample's sorted points (Theorem 5), or at `at` (Proposition 6).

    They are linear between points and constant outside the range. With `repeats`, m equal values gain c(m).
    """
    values, counts = _distinct(sample)
    extra = _repeat_heights(counts) if repeats else np.zeros(len(values))
    if at is None:
        return np.repeat(gap_sums(values, values) + extra, counts)
    at = np.clip(checks.line("at", at), values[0], values[-1])
    left = np.searchsorted(values, at, side="right") - 1
    right = np.minimum(left + 1, len(values) - 1)
    needed = np.union1d(left, right)
    extra[needed] += gap_sums(values, values[needed])
    share = (at - values[left]) / np.where(right > left, values[right] - values[left], 1)
    return (1 - share) * extra[left] + share * extra[right]


def exact_variances(sample: ArrayLike) -> Floats:
    """The variance of one tree's height at each of the sample's sorted points (Theorem 5)."""
    values, counts = _distinct(sample)
    return np.repeat(np.maximum(gap_sums(values, values) - gap_sums(values, values, power=2), 0), counts)


def height_distribution(sample: ArrayLike, value: float) -> Floats:
    """P(height = k) for k = 0, 1, ... of one value among the sample and itself (Theorem 5).

    The array ends where the probabilities fall below 1e-30.
    """
    values, _ = _distinct(sample)
    x = checks.between("value", value, -checks.LIMIT, checks.LIMIT, closed=True)
    sides = [np.append(values[values < x], x), np.append(values[values > x][::-1], x)]
    chances = np.concatenate([np.diff(side) / (x - side[:-1]) for side in sides])
    distribution = np.zeros(len(chances) + 1)
    return distribution[: add_bernoullis(chances, distribution)].copy()


def heights_if_added(sample: ArrayLike, at: ArrayLike, repeats: bool = False) -> Floats:
    """The expected height of each value of `at` if it alone joined the sample. It falls towards 1 with distance."""
    values, counts = _distinct(sample)
    points, where = np.unique(checks.line("at", at), return_inverse=True)
    heights = gap_sums(values, points)
    if repeats:
        nearest = np.minimum(np.searchsorted(values, points), len(values) - 1)
        heights += _repeat_heights(np.where(values[nearest] == points, counts[nearest] + 1, 1))
    return heights[where]


def grid_heights(axes: Sequence[ArrayLike], at: ArrayLike | None = None) -> Floats:
    """Expected heights when the sample is every combination of the axes' values: they add (Proposition 6).

    The result has an axis for each of `axes`, sorted; or a value for each row of `at`. Spacing may be uneven.
    """
    if len(axes) == 0:
        raise ValueError("axes is empty; give the values of at least one axis")
    if at is None:
        return np.asarray(sum(np.meshgrid(*map(exact_heights, axes), indexing="ij", sparse=True)))
    columns = checks.rows(at, len(axes)).T
    return np.sum([exact_heights(axis, column) for axis, column in zip(axes, columns, strict=True)], axis=0)


def weighted_heights(sample: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """Expected path lengths at the sorted points if a cut in gap j counts `weights[j]` (equation 24).

    The gaps are those between the sorted distinct values. By default each weighs the inverse of its width, which gives
    the sum of 1 / distance to the other values: the Hilbert density estimate (equation 25).
    """
    values, counts = _distinct(sample)
    gaps = np.diff(values)
    if weights is None:
        return np.repeat(gap_sums(values, values, np.ones(len(gaps))), counts)
    weights = checks.finite("weights", checks.numbers("weights", weights))
    if weights.shape != gaps.shape or (weights <= 0).any():
        raise ValueError(f"weights must be {len(gaps)} positive numbers; give one for each gap between distinct values")
    return np.repeat(gap_sums(values, values, weights * gaps), counts)


def trees_needed(sample: ArrayLike, precision: float, confidence: float = 0.95) -> int:
    """Trees for a point's mean height to be within `precision` of the exact one, with this confidence.

    It is the normal approximation at the sample's point of greatest variance, and holds for each point singly.
    """
    precision = checks.between("precision", precision, 1e-100, np.inf)
    z = -NormalDist().inv_cdf((1 - checks.between("confidence", confidence, 0, 1)) / 2)
    return max(1, math.ceil(exact_variances(sample).max() * (z / precision) ** 2))
