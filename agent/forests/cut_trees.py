"""Insert and delete in one random cut tree. bank.py states the layout.

Both leave the tree distributed as one built afresh (Guha et al. 2016, Lemmas 4 and 6).
"""

import numpy as np

from .compiled import Native, step, uniform
from .lanes import LANES, choose, least, load, minus, most, plus, store, totals

# A cut is one of at least 2^24 evenly spaced places in its range. Its other bits are zero, and cost nothing to save.
_CUT_PLACES = 2.0**24
_EXPONENT_BITS = 0x7FF << 52


@step
def query_row(bank: Native) -> int:
    return bank.rows.shape[1] - 1


@step
def corners(inner: int, link: Native) -> tuple[int, int]:
    """The rows of a link's lower and upper corner. For a leaf, both are its point."""
    low = link + choose(link < inner, link, inner)
    return low, low + (link < inner)


@step
def measure(rows: Native, low: int, high: int, row: int) -> tuple[float, float]:
    """The L1 distance from a row to a box, and the sum of the box's sides."""
    width = rows.shape[1]
    gaps, sides = _measure_lanes(rows, low * width, high * width, row * width)
    lane = LANES
    while lane < width:
        gap, side = _measure_lanes(rows, low * width + lane, high * width + lane, row * width + lane)
        gaps, sides = plus(gaps, gap), plus(sides, side)
        lane += LANES
    return totals(gaps, sides)


@step
def _measure_lanes(rows: Native, low: int, high: int, at: int) -> tuple[Native, Native]:
    lower, upper, point = load(rows, low), load(rows, high), load(rows, at)
    return minus(most(point, lower), least(point, upper)), minus(upper, lower)


@step
def enclose(rows: Native, inner: int, node: Native, a: Native, b: Native) -> None:
    """Make a node's box the smallest that holds links a and b."""
    width = rows.shape[1]
    a_low, a_high = corners(inner, a)
    b_low, b_high = corners(inner, b)
    lane = 0
    while lane < width:
        lower = least(load(rows, a_low * width + lane), load(rows, b_low * width + lane))
        upper = most(load(rows, a_high * width + lane), load(rows, b_high * width + lane))
        store(rows, 2 * node * width + lane, lower)
        store(rows, (2 * node + 1) * width + lane, upper)
        lane += LANES


@step
def descend(node: Native, mass: int, point: Native) -> tuple[int, int]:
    """The link on the point's side of a node of `mass` points, and the number of points there."""
    left = point[node["axis"]] <= node["cut"]
    return choose(left, node["left"], node["right"]), choose(left, node["left_mass"], mass - node["left_mass"])


@step
def outlying_axis(rows: Native, low: int, high: int, row: int, distance: float) -> int:
    """Lay a row's gaps to a box end to end, and return the axis of the one at `distance`."""
    chosen = 0
    for axis in range(rows.shape[1]):
        beyond = overhang(rows, low, high, row, axis)
        chosen = choose((beyond > 0) & (distance >= 0), axis, chosen)
        distance -= beyond
    return chosen


@step
def overhang(rows: Native, low: int, high: int, row: int, axis: int) -> float:
    return max(rows[row, axis], rows[low, axis]) - min(rows[row, axis], rows[high, axis])


@step
def place_cut(node: Native, axis: int, low: float, high: float, draw: float) -> None:
    """Cut uniformly in [low, high), whatever the rounding."""
    cut = low + draw * (high - low)
    unit = np.int64(np.float64(high - low).view(np.int64) & _EXPONENT_BITS).view(np.float64) / _CUT_PLACES
    node["axis"], node["cut"] = axis, np.floor(cut / unit) * unit if unit > 0 else cut
    if not low <= node["cut"] < high:
        node["cut"] = low


@step
def _relink(state: Native, nodes: Native, parent: int, old: int, new: Native) -> None:
    if parent < 0:
        state["root"] = new
    else:
        node = nodes[parent]
        node["left"] = choose(node["left"] == old, new, node["left"])
        node["right"] = choose(node["right"] == old, new, node["right"])


@step
def insert(bank: Native, forest: int, tree: int, point: Native, key: Native) -> None:
    """Draw a cut over each box widened by the point, and follow the tree's own cuts until one separates them."""
    state, nodes, rows = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest]
    inner = len(nodes)
    leaf, row = inner + point, 2 * inner + point
    link, mass, parent, draws = state["root"] + 0, state["size"] + 0, -1, 2
    state["size"] += 1
    if mass == 0:
        state["root"] = leaf
        return
    while True:
        low, high = corners(inner, link)
        gap, sides = measure(rows, low, high, row)
        if link >= inner:
            if gap == 0:
                return
            break
        draws += 1
        if gap > 0:
            if uniform(key, draws) * (gap + sides) < gap:
                break
            enclose(rows, inner, link, link, leaf)
        node, parent = nodes[link], link
        link, mass = descend(node, mass, rows[row])
        node["left_mass"] += link == node["left"]

    axis = outlying_axis(rows, low, high, row, uniform(key, 1) * gap)
    fresh = state["free"] + 0
    node, value = nodes[fresh], rows[row, axis]
    state["free"] = node["left"]
    left = value < rows[low, axis]
    start, end = choose(left, value, rows[high, axis]), choose(left, rows[low, axis], value)
    place_cut(node, axis, start, end, uniform(key, 2))
    node["left"], node["right"] = choose(left, leaf, link), choose(left, link, leaf)
    node["left_mass"] = choose(left, 1, mass)
    enclose(rows, inner, fresh, link, leaf)
    _relink(state, nodes, parent, link, fresh)


@step
def delete(bank: Native, forest: int, tree: int, point: Native) -> None:
    """Remove a member's leaf and put its sibling in the parent's place. The caller takes it off the heap after."""
    state, nodes, rows, path = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest], bank.paths[forest]
    inner = len(nodes)
    row = 2 * inner + point
    link, mass, parent, depth = state["root"] + 0, state["size"] + 0, -1, 0
    state["size"] -= 1
    while link < inner:
        node, parent, path[depth] = nodes[link], link, link
        depth += 1
        link, mass = descend(node, mass, rows[row])
        node["left_mass"] -= link == node["left"]
    if mass > 1:
        if link == inner + point:  # the leaf must not outlive the point it links to
            for other in bank.members[forest, tree]:
                if other != point and measure(rows, row, row, 2 * inner + other)[0] == 0:
                    _relink(state, nodes, parent, link, inner + other)
                    break
    elif depth > 0:
        node = nodes[parent]
        sibling = node["left"] + node["right"] - link
        _relink(state, nodes, path[depth - 2] + 0 if depth > 1 else -1, parent, sibling)
        node["left"], state["free"] = state["free"], parent
        for level in range(depth - 2, -1, -1):
            node = nodes[path[level]]
            enclose(rows, inner, path[level] + 0, node["left"] + 0, node["right"] + 0)
            if measure(rows, 2 * path[level], 2 * path[level] + 1, row)[0] == 0:
                break  # the box has not shrunk, so neither have those above
