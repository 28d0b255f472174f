"""Many rows through an isolation forest. isolation_trees.py states the layout."""

import numpy as np

from .checks import LIMIT
from .compiled import Native, kernel, step, within
from .isolation_trees import Grove, child, leaf, mean_added_height, ordinal
from .lanes import scratch

# Walks that advance together. Their rows and one tree fit the first-level cache.
_BLOCK = 256
_BLOCK_VALUES = 3072
_FEW = 8
_PLACE = np.dtype(np.uint32)


def block_room(X: Native) -> Native:
    count, dimensions = X.shape
    return np.empty((min(count, _BLOCK, _FEW + _BLOCK_VALUES // dimensions) if count > 1 else 1, dimensions), np.uint64)


@kernel
def mean_heights(grove: Grove, X: Native, repeats: int, scale: float, keys: Native, means: Native) -> bool:
    """Fill `means` with the heights h or, if `scale` is not 0, with 2 ** (scale * h). False if X is invalid.

    `keys` is room for a block of rows, as `block_room` makes it.
    One walk waits on every load. So many advance together, without a branch: the rows of a block through
    one tree or, if rows are few, one row through a block of trees. Both add the trees in the same order.
    """
    if not within(X, LIMIT):
        return False
    places, trees = scratch(_PLACE, _BLOCK), len(grove.depths)
    for start in range(0, len(X), len(keys)):
        block, totals = X[start : start + len(keys)], means[start : start + len(keys)]
        rows = keys[: len(block)]
        for row in range(len(rows)):
            totals[row] = 0.0
            for axis in range(rows.shape[1]):
                rows[row, axis] = ordinal(block[row, axis])
        if len(rows) < _FEW:
            for row in range(len(rows)):
                for first in range(0, trees, _BLOCK):
                    last = min(first + _BLOCK, trees)
                    _across_trees(grove.nodes[first:last], grove.cuts[first:last], rows[row], places)
                    total = totals[row]
                    for tree in range(first, last):
                        total += grove.heights[repeats, np.uint64(tree), places[np.uint64(tree - first)]]
                    totals[row] = total
        else:
            for tree in range(trees):
                _across_rows(grove.nodes[tree], grove.cuts[tree], grove.depths[tree], rows, places)
                for row in range(len(rows)):
                    totals[row] += grove.heights[repeats, tree, places[row]]
        for row in range(len(rows)):
            totals[row] = np.exp2(totals[row] / trees * scale) if scale else totals[row] / trees
    return True


@step
def _four_down(nodes: Native, cuts: Native, place: Native, row: Native) -> Native:
    for _ in range(4):
        place = child(nodes[place], cuts[place], row[nodes[place]["axis"]])
    return place


@step
def _across_rows(nodes: Native, cuts: Native, depth: int, rows: Native, places: Native) -> None:
    for row in range(len(rows)):
        places[row] = _four_down(nodes, cuts, np.uint32(0), rows[row])
    if depth > 4:
        for row in range(len(rows)):
            places[row] = _four_down(nodes, cuts, places[row], rows[row])
    waiting, count = scratch(_PLACE, _BLOCK), len(rows) if depth > 8 else 0
    for row in range(count):
        waiting[row] = row
    while count:
        kept = 0
        for row in waiting[:count]:
            place = _four_down(nodes, cuts, places[row], rows[row])
            places[row], waiting[np.uint64(kept)] = place, row
            kept += nodes[place]["left"] != place
        count = kept


@step
def _across_trees(nodes: Native, cuts: Native, row: Native, places: Native) -> None:
    waiting, count = scratch(_PLACE, _BLOCK), len(nodes)
    for tree in range(count):
        places[tree], waiting[tree] = _four_down(nodes[tree], cuts[tree], np.uint32(0), row), tree
    while count:
        kept = 0
        for tree in waiting[:count]:
            place = _four_down(nodes[tree], cuts[tree], places[tree], row)
            places[tree], waiting[np.uint64(kept)] = place, tree
            kept += nodes[tree, place]["left"] != place
        count = kept


@kernel
def tree_heights(grove: Grove, X: Native, repeats: int, heights: Native) -> None:
    for tree in range(len(grove.depths)):
        for row in range(len(X)):
            heights[row, tree] = grove.heights[repeats, tree, leaf(grove, tree, X[row])]


@kernel
def added_heights(grove: Grove, X: Native, repeats: bool, means: Native) -> None:
    for row in range(len(X)):
        means[row] = mean_added_height(grove, X[row], repeats)
