"""The isolation forest (Liu, Ting and Zhou 2008), as Pelletier (2024) defines it."""

from functools import cache
from typing import NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import Floats
from .compiled import Native, entry
from .isolation_trees import Grove, fit, new_grove
from .isolation_walks import added_heights, block_room, mean_heights, tree_heights
from .sums import average_height

# Node numbers are 32 bits wide, and there are two for each point in each tree.
_MOST_POINTS = 2**31 - 1


class IsolationForest:
    """Scores points by how few random cuts isolate them. It does not depend on the scale of a dimension.

    Each tree is grown on `sample_size` rows, fully unless `height_limit` is set. A plain height is constant outside
    the sample's range, so a spike scores like the largest value seen: to alert, use `heights_if_added`.

    X is (n, dimensions), or (n,) for one dimension. After `fit` it may also be one point of shape (dimensions,).
    """

    def __init__(
        self, trees: int = 100, sample_size: int = 256, seed: int = 0, height_limit: int | None = None
    ) -> None:
        self.trees = checks.whole("trees", trees)
        self.sample_size = checks.whole("sample_size", sample_size, 1, _MOST_POINTS // self.trees)
        self.seed = checks.seed_bits(seed)
        self.height_limit = None if height_limit is None else checks.whole("height_limit", height_limit)
        self._fitted: tuple[Grove, float] | None = None

    def fit(self, X: ArrayLike) -> Self:
        X = checks.finite("X", checks.rows(X, None))
        size = min(self.sample_size, len(X))
        grove = new_grove(self.trees, size, X.shape[1])
        fit(grove, X, self.seed, min(self.height_limit or size, size))
        self._fitted = grove, average_height(size)
        return self

    def score(self, X: ArrayLike) -> Floats:
        """2 ** (-h / c(n)), from 0 to 1 and higher for anomalies. h counts repeats, and n is the subsample's size."""
        grove, usual = self._fitted or _unfitted()
        if usual == 0:  # a sample of one point says nothing either way
            return np.full(len(self.heights(X)), 0.5)
        return _means(grove, checks.rows(X, grove.points.shape[1]), 1, -1 / usual)

    def heights(self, X: ArrayLike, repeats: bool = False) -> Floats:
        """Mean heights. Equal points count once (Remark 1), or with `repeats` add c(their number)."""
        grove, _ = self._fitted or _unfitted()
        return _means(grove, checks.rows(X, grove.points.shape[1]), int(bool(repeats)), 0.0)

    def tree_heights(self, X: ArrayLike, repeats: bool = False) -> Floats:
        """The height in each tree, with shape (n, trees)."""
        grove, X = self._read(X)
        heights = np.empty((len(X), len(grove.depths)))
        tree_heights(grove, X, int(bool(repeats)), heights)
        return heights

    def heights_if_added(self, X: ArrayLike, repeats: bool = False) -> Floats:
        """The mean height of each row in trees grown with it, which keeps falling outside the sample's range."""
        grove, X = self._read(X)
        heights = np.empty(len(X))
        added_heights(grove, X, bool(repeats), heights)
        return heights

    def _read(self, X: ArrayLike) -> tuple[Grove, Floats]:
        grove, _ = self._fitted or _unfitted()
        return grove, checks.finite("X", checks.rows(X, grove.points.shape[1]))


def _unfitted() -> NoReturn:
    raise ValueError("the forest has no trees yet; call fit(X) first")


@cache
def _walk() -> Native:
    return entry(mean_heights, new_grove(1, 1, 1), np.empty((0, 0)), 0, 0.0, block_room(np.empty((1, 1))), np.empty(0))


def _means(grove: Grove, X: Floats, repeats: int, scale: float) -> Floats:
    if len(X) > grove.nodes.size and X.shape[1] == 1:
        # The forest is a step function with fewer steps than X has rows: walk each step once and look the rows up.
        ordinals = np.unique(grove.cuts[np.arange(grove.cuts.shape[1]) < grove.sizes[:, None]])
        cuts = np.minimum(np.where(ordinals >> 63, ordinals ^ (1 << 63), ~ordinals).view(np.float64), checks.LIMIT)
        steps = np.searchsorted(cuts, checks.finite("X", X)[:, 0])
        return _means(grove, cuts[:, None], repeats, scale)[steps]
    means = np.empty(len(X))
    if not _walk()(grove, X, repeats, scale, block_room(X), means):
        checks.reject("X", X)
    return means
