"""An isolation forest in flat arrays, and its kernels. Callable from Python and from njit functions; unchecked.

    grove = new_grove(trees, sample_size, dimensions)      from Python; then from either:
    fit(grove, X, seed, height_limit)                      X is (n, dimensions), with n >= 1, and finite
    height(grove, point), height_if_added(grove, point)    means over the trees; equal points add c(their number)

A grove can be fitted again and again. Layout, with the tree as first axis:

    nodes     axis and left child; the right child follows the left. Node 0 is the root. A leaf is its own left
              child, with an infinite cut, so a walk can go on for any number of levels without a test
    cuts      per node: its cut as `ordinal`, since integers load and compare faster
    cells     per node: its depth, its points as the range start:end of `order`, and their range on the cut's axis
    heights   per node, for leaves: [0] with equal points counted once (Remark 1), [1] with c(their number) added.
              A leaf at the height limit adds c(size) in both
    order     the tree's subsample, as rows of `points`
    points    X if there is room for it, and otherwise each tree's subsample in turn
    depths    the tree's greatest depth
    sizes     the tree's number of nodes
    picks     scratch for drawing a subsample

A point goes left if point[axis] <= cut, and both sides of a node hold points.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiled import Native, kernel, mix, partition, step, uniform
from .lanes import choose
from .sums import c

_NODE = np.dtype([("axis", "u4"), ("left", "u4")])
_CELL = np.dtype([("low", "f8"), ("high", "f8"), ("start", "u4"), ("end", "u4"), ("depth", "u4")], align=True)


class Grove(NamedTuple):
    nodes: NDArray[Native]
    cuts: NDArray[Native]
    cells: NDArray[Native]
    heights: NDArray[Native]
    order: NDArray[Native]
    points: NDArray[Native]
    depths: NDArray[Native]
    sizes: NDArray[Native]
    picks: NDArray[Native]


def new_grove(trees: int, sample_size: int, dimensions: int) -> Grove:
    """Room for a forest. Call `fit` before anything else."""
    nodes = 2 * sample_size - 1
    return Grove(
        nodes=np.empty((trees, nodes), _NODE),
        cuts=np.empty((trees, nodes), np.uint64),
        cells=np.empty((trees, nodes), _CELL),
        heights=np.empty((2, trees, nodes)),
        order=np.empty((trees, sample_size), np.uint32),
        points=np.empty((trees * sample_size, dimensions)),
        depths=np.zeros(trees, np.int64),
        sizes=np.zeros(trees, np.int64),
        picks=np.empty(1 << (4 * sample_size - 1).bit_length(), np.int64),
    )


@kernel
def fit(grove: Grove, X: NDArray[Native], seed: Native, height_limit: int) -> None:
    """Grow each tree on its own subsample. A limit of `sample_size` or more grows the trees fully."""
    size = min(len(X), grove.order.shape[1])
    if len(X) <= len(grove.points):
        for row in range(len(X)):
            _keep(grove, row, X, row)
    for tree in range(len(grove.depths)):
        key = mix(mix(seed, 0), tree)
        _subsample(grove, tree, X, size, mix(key, 0))
        _grow(grove, tree, size, height_limit, mix(key, 1))


@step
def _subsample(grove: Grove, tree: int, X: Native, size: int, key: Native) -> None:
    """Floyd's sampling without replacement, with `picks` as a hash set: its cost does not grow with X."""
    picks, mask = grove.picks, len(grove.picks) - 1
    for slot in range(len(picks)):
        picks[slot] = -1
    for index in range(size):
        last = len(X) - size + index
        row = int(uniform(key, index) * (last + 1))
        slot = row & mask
        while picks[slot] >= 0:
            if picks[slot] == row:
                row, slot = last, last & mask
            else:
                slot = (slot + 1) & mask
        picks[slot] = row
        if len(X) <= len(grove.points):
            grove.order[tree, index] = row
        else:
            grove.order[tree, index] = tree * size + index
            _keep(grove, tree * size + index, X, row)


@step
def _keep(grove: Grove, place: int, X: Native, row: int) -> None:
    kept, point = grove.points[place], X[row]
    for axis in range(len(kept)):
        kept[axis] = point[axis]


@step
def _range(points: Native, members: Native, axis: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for member in members:
        value = points[member, axis]
        low, high = choose(value < low, value, low), choose(value > high, value, high)
    return low, high


@step
def _varies(points: Native, members: Native, axis: int) -> bool:
    index = 1
    while index < len(members) and points[members[index], axis] == points[members[0], axis]:
        index += 1
    return index < len(members)


@step
def _varying_axis(points: Native, members: Native, key: Native) -> int:
    """An axis drawn uniformly among those on which the points differ (Remark 1), or -1."""
    chosen, found = -1, 0
    for axis in range(points.shape[1]):
        if _varies(points, members, axis):
            found += 1
            chosen = choose(uniform(key, axis) * found < 1, axis, chosen)
    return chosen


@step
def _grow(grove: Grove, tree: int, size: int, height_limit: int, key: Native) -> None:
    nodes, cells, points = grove.nodes[tree], grove.cells[tree], grove.points
    cells[0]["start"], cells[0]["end"], cells[0]["depth"] = 0, size, 0
    index, count = 0, 1
    while index < count:
        node, cell = nodes[index], cells[index]
        start, end, depth = cell["start"] + 0, cell["end"] + 0, cell["depth"] + 0
        members = grove.order[tree, start:end]
        axis, low, high = -1, 0.0, 0.0
        if end - start > 1:
            axis = int(uniform(key, 3 * index) * points.shape[1])
            low, high = _range(points, members, axis)
            if low == high:
                axis = _varying_axis(points, members, mix(key, 3 * index + 1))
                low, high = _range(points, members, axis)
        if axis < 0 or depth >= height_limit:
            grove.cuts[tree, index], node["axis"], node["left"] = ordinal(np.inf), 0, index
            rest = c(end - start)
            grove.heights[0, tree, index] = depth + choose(axis < 0, 0.0, rest)
            grove.heights[1, tree, index] = depth + rest
            grove.depths[tree] = depth
        else:
            cut = low + uniform(key, 3 * index + 2) * (high - low)
            cut = choose(cut < high, cut, low)
            grove.cuts[tree, index], node["axis"], node["left"] = ordinal(cut), axis, count
            cell["low"], cell["high"] = low, high
            middle = start + partition(points, members, axis, cut)
            left, right = cells[count], cells[count + 1]
            left["start"], left["end"], left["depth"] = start, middle, depth + 1
            right["start"], right["end"], right["depth"] = middle, end, depth + 1
            count += 2
        index += 1
    grove.sizes[tree] = count


@step
def ordinal(value: float) -> Native:
    """An unsigned integer that sorts as the float does."""
    bits = np.float64(value + 0.0).view(np.int64)
    return np.uint64(bits ^ (bits >> 63)) ^ (np.uint64(bits >= 0) << np.uint64(63))


@step
def child(node: Native, cut: Native, key: Native) -> Native:
    """Where a point goes next. `key` is the `ordinal` of its value on the node's axis."""
    return np.uint32(node["left"] + (key > cut))


@step
def leaf(grove: Grove, tree: int, point: Native) -> Native:
    index = np.uint32(0)
    for _ in range(grove.depths[tree]):
        node = grove.nodes[tree, index]
        index = child(node, grove.cuts[tree, index], ordinal(point[node["axis"]]))
    return index


@kernel
def height(grove: Grove, point: NDArray[Native]) -> float:
    """The mean height of the leaf that the point falls in. Constant outside the sample's range."""
    total = 0.0
    for tree in range(len(grove.depths)):
        total += grove.heights[1, tree, leaf(grove, tree, point)]
    return total / len(grove.depths)


@kernel
def height_if_added(grove: Grove, point: NDArray[Native]) -> float:
    """The mean height that the point would have in trees grown with it. It keeps falling outside the sample's range."""
    return mean_added_height(grove, point, True)


@step
def mean_added_height(grove: Grove, point: Native, repeats: bool) -> float:
    total = 0.0
    for tree in range(len(grove.depths)):
        total += _added_height(grove, tree, point, repeats)
    return total / len(grove.depths)


@step
def _added_height(grove: Grove, tree: int, point: Native, repeats: bool) -> float:
    """Sum the chances of reaching each level, given the cuts that were drawn without the point.

    With it, a cut would have been drawn over the range widened to the point, or on an axis where only the point
    differs. Either may isolate it; otherwise the cut is distributed as the tree's own.
    """
    points, index, chance, total = grove.points, np.uint32(0), 1.0, 0.0
    while True:
        node, cell = grove.nodes[tree, index], grove.cells[tree, index]
        members = grove.order[tree, cell["start"] : cell["end"]]
        varying = apart = 0
        for axis in range(points.shape[1]):
            if _varies(points, members, axis):
                varying += 1
            else:
                apart += point[axis] != points[members[0], axis]
        if node["left"] == index:
            if varying == 0 and apart:
                return total + chance
            return total + chance * c(len(members) + 1) * (repeats or varying > 0)
        total += chance
        value, low, high = point[node["axis"]], cell["low"], cell["high"]
        chance *= varying / (varying + apart) * ((high - low) / (max(high, value) - min(low, value)))
        index = child(node, grove.cuts[tree, index], ordinal(value))
