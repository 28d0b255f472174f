"""Random cut forests, isolation forests and their exact heights. Arrays in, arrays out.

Nothing is compiled until it is first used. Code compiled with numba can call the unchecked kernels in `bank`,
`isolation_trees` and `sums` directly.
"""

from .bounds import admissible_tau, cluster_bound, scatter_bound
from .exact import (
    average_height,
    exact_heights,
    exact_variances,
    grid_heights,
    height_distribution,
    heights_if_added,
    trees_needed,
    weighted_heights,
)
from .isolation import IsolationForest
from .random_cut import RandomCutForest, RandomCutForests

__all__ = [
    "IsolationForest",
    "RandomCutForest",
    "RandomCutForests",
    "admissible_tau",
    "average_height",
    "cluster_bound",
    "exact_heights",
    "exact_variances",
    "grid_heights",
    "height_distribution",
    "heights_if_added",
    "scatter_bound",
    "trees_needed",
    "weighted_heights",
]
