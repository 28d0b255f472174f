"""Many rows through an isolation forest. isolation_trees.py states the layout."""

from .checks import LIMIT
from .compiled import Native, kernel, scratch, step, within
from .isolation_trees import Grove, added_height, child, leaf

# Walks that advance together. Their rows and one tree fit the first-level cache.
_BLOCK = 256


@kernel
def mean_heights(nodes: Native, heights: Native, depths: Native, X: Native, means: Native) -> bool:
    """Fill `means`, or return False if X is invalid.

    One walk waits on every load. So many advance a level at a time, without a branch: the rows of a block through one
    tree or, if rows are few, one row through a block of trees. Both add the trees in the same order.
    """
    if not within(X, LIMIT):
        return False
    places = scratch(_BLOCK)
    for start in range(0, len(X), _BLOCK):
        rows, totals = X[start : start + _BLOCK], means[start : start + _BLOCK]
        for row in range(len(rows)):
            totals[row] = 0.0
        if len(rows) < 8:
            for row in range(len(rows)):
                for first in range(0, len(depths), _BLOCK):
                    last = first + _BLOCK
                    totals[row] = _across_trees(
                        nodes[first:last], heights[first:last], depths[first:last], rows[row], totals[row], places
                    )
        else:
            for tree in range(len(depths)):
                _across_rows(nodes[tree], heights[tree], depths[tree], rows, totals, places)
        for row in range(len(rows)):
            totals[row] /= len(depths)
    return True


@step
def _across_rows(nodes: Native, heights: Native, depth: int, rows: Native, totals: Native, places: Native) -> None:
    for row in range(len(rows)):
        places[row] = child(nodes[0], rows[row])
    for _ in range(depth // 2):
        for row in range(len(rows)):
            places[row] = child(nodes[child(nodes[places[row]], rows[row])], rows[row])
    for row in range(len(rows)):
        totals[row] += heights[places[row]]


@step
def _across_trees(nodes: Native, heights: Native, depths: Native, point: Native, total: float, places: Native) -> float:
    for tree in range(len(depths)):
        places[tree] = 0
    moved = True
    while moved:
        moved = False
        for tree in range(len(depths)):
            place = places[tree]
            places[tree] = child(nodes[tree, place], point)
            moved |= places[tree] != place
    for tree in range(len(depths)):
        total += heights[tree, places[tree]]
    return total


@kernel
def tree_heights(grove: Grove, X: Native, repeats: int, heights: Native) -> None:
    for tree in range(len(grove.depths)):
        for row in range(len(X)):
            heights[row, tree] = grove.heights[repeats, tree, leaf(grove, tree, X[row])]


@kernel
def added_heights(grove: Grove, X: Native, repeats: bool, means: Native) -> None:
    for row in range(len(X)):
        total = 0.0
        for tree in range(len(grove.depths)):
            total += added_height(grove, tree, X[row], repeats)
        means[row] = total / len(grove.depths)
