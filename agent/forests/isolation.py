"""The isolation forest (Liu, Ting and Zhou 2008), as Pelletier (2024) defines it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import Floats
from .isolation_trees import Grove, fit, new_grove
from .isolation_walks import added_heights, mean_heights, tree_heights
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
        grove, usual, X = self._read(X)
        heights = _mean_heights(grove, X, True)
        if usual == 0:  # one point says nothing either way
            return np.full(len(X), 0.5)
        return np.exp2(heights * (-1 / usual))

    def heights(self, X: ArrayLike, repeats: bool = False) -> Floats:
        """Mean heights. Equal points count once (Remark 1), or with `repeats` add c(their number)."""
        grove, _, X = self._read(X)
        return _mean_heights(grove, X, bool(repeats))

    def tree_heights(self, X: ArrayLike, repeats: bool = False) -> Floats:
        """The height in each tree, with shape (n, trees)."""
        grove, _, X = self._read(X)
        heights = np.empty((len(X), len(grove.depths)))
        tree_heights(grove, checks.finite("X", X), int(bool(repeats)), heights)
        return heights

    def heights_if_added(self, X: ArrayLike, repeats: bool = False) -> Floats:
        """The mean height of each row in trees grown with it, which keeps falling outside the sample's range."""
        grove, _, X = self._read(X)
        heights = np.empty(len(X))
        added_heights(grove, checks.finite("X", X), bool(repeats), heights)
        return heights

    def _read(self, X: ArrayLike) -> tuple[Grove, float, Floats]:
        if self._fitted is None:
            raise ValueError("the forest has no trees yet; call fit(X) first")
        grove, usual = self._fitted
        return grove, usual, checks.rows(X, grove.points.shape[1])


def _mean_heights(grove: Grove, X: Floats, repeats: bool) -> Floats:
    if X.shape[1] == 1 and len(X) > grove.nodes.size:
        # The forest is a step function with fewer steps than X has rows: walk each step once and look the rows up.
        cuts = np.unique(np.minimum(grove.nodes["cut"][np.arange(grove.nodes.shape[1]) < grove.sizes[:, None]], 1e300))
        return _mean_heights(grove, cuts[:, None].copy(), repeats)[np.searchsorted(cuts, checks.finite("X", X)[:, 0])]
    heights = np.empty(len(X))
    if not mean_heights(grove.nodes, grove.heights[int(repeats)], grove.depths, X, heights):
        checks.reject("X", X)
    return heights
