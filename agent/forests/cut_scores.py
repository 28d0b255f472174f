"""Scores of the query in a random cut forest. bank.py states the layout.

Inserting a point would separate it from a node with probability gap / (gap + sides). So its expected score over all
the ways that it could be inserted is a sum along one path, and the tree is not touched.
"""

import numpy as np

from .compiled import Native, step
from .cut_trees import corners, descend, measure, overhang, query_row
from .lanes import choose, most, prefetch, scratch

# Trees that descend together, and room on the stack for their paths: 64 levels each on average.
_GROUP = 32
_TRAIL = 64 * _GROUP
_CLIMBS = _GROUP + 1
# A stop on a path. A root is `above` itself. `best` is the largest ratio above it of a sibling's
# size to the size of the side with the point.
_STOP = np.dtype([("best", "f8"), ("link", "u4"), ("mass", "u4"), ("above", "u4")], align=True)
_CLIMB = np.dtype([("value", "f8"), ("stop", "u4")], align=True)
_TINY = float(np.finfo(np.float64).smallest_subnormal)


@step
def _separation(gap: float, sides: float) -> float:
    return gap / most(gap + sides, _TINY)


@step
def codisp(bank: Native, forest: int) -> float:
    """The mean CoDisp.

    Boxes are nested, so only the lowest on a path can leave the point outside. Descend by the cuts alone, then climb
    until a box holds the point. Trees take turns a level at a time, without a branch, and hide each other's waits.
    """
    trail, climbs = scratch(_STOP, _TRAIL), scratch(_CLIMB, _CLIMBS)
    trees, total = bank.trees.shape[1], 0.0
    for first in range(0, trees, _GROUP):
        last = min(first + _GROUP, trees)
        leaves = _descend_together(bank, forest, first, last, trail, climbs)
        if leaves >= 0:
            total += _climb_together(bank, forest, leaves, trail, climbs)
        else:
            for tree in range(first, last):
                total += trace(bank, forest, tree, 1, bank.ranks[forest, tree, :0])[0]
    return total / trees


@step
def _descend_together(bank: Native, forest: int, first: int, last: int, trail: Native, climbs: Native) -> int:
    """Queue every stop on the trees' paths in `trail`, and their leaves in `climbs`. -1 if the paths are too long."""
    nodes, point = bank.nodes[forest], bank.rows[forest, query_row(bank)]
    inner, done, queued, leaves = len(nodes), 0, 0, 0
    for tree in range(first, last):
        state, stop = bank.trees[forest, tree], trail[queued]
        stop["link"], stop["mass"], stop["above"], stop["best"] = state["root"], state["size"], queued, 0.0
        queued += state["size"] > 0
    while done < queued:
        if queued > _TRAIL - _GROUP:
            return -1
        start, done = done, queued
        for index in range(start, done):
            stop, below = trail[np.uint64(index)], trail[np.uint64(queued)]
            link, mass, best = stop["link"] + 0, stop["mass"] + 0, stop["best"]
            child, child_mass = descend(nodes[np.uint32(choose(link < inner, link, 0))], mass, point)
            below["link"], below["mass"], below["above"] = child, child_mass, index
            prefetch(nodes, child)
            below["best"] = most((mass - child_mass) / (child_mass + 1), best)
            climbs[np.uint64(leaves)]["stop"] = index
            queued += link < inner
            leaves += link >= inner
    return leaves


@step
def _climb_together(bank: Native, forest: int, active: int, trail: Native, climbs: Native) -> float:
    """The sum of the trees' CoDisp. A climb's value is what to expect if the point is inserted below its stop."""
    rows, inner, query, total = bank.rows[forest], bank.nodes.shape[1], query_row(bank), 0.0
    for index in range(active):
        climbs[index]["value"] = trail[climbs[index]["stop"]]["best"]  # as a further copy of the leaf's point
        total += climbs[index]["value"]
    while active:
        kept = 0
        for index in range(active):
            place, value = climbs[index]["stop"], climbs[index]["value"]
            stop, above = trail[place], trail[place]["above"]
            low, high = corners(inner, stop["link"] + 0)
            gap, sides = measure(rows, low, high, query)
            change = _separation(gap, sides) * (most(stop["best"], float(stop["mass"])) - value)
            total += change
            prefetch(rows, 2 * trail[above]["link"] * rows.shape[1])
            prefetch(rows, (2 * trail[above]["link"] + 1) * rows.shape[1])
            climb = climbs[np.uint64(kept)]
            climb["stop"], climb["value"] = above, value + change
            kept += (gap > 0) & (above != place)
        active = kept
    return total


@step
def trace(bank: Native, forest: int, tree: int, added: int, shares: Native) -> tuple[float, float, float]:
    """CoDisp, displacement and depth in one tree: of one more point if `added` is 1, of a member if it is 0.

    CoDisp is also added to `shares`, unless that is empty, on the axis of the cut that sets it.
    """
    state, nodes, rows = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest]
    inner, query = len(nodes), query_row(bank)
    link, mass = state["root"] + 0, state["size"] + 0
    chance, best, best_axis, sibling, level = 1.0, 0.0, 0, 0, 0
    collusive = displacement = depth = 0.0
    while mass:
        low, high = corners(inner, link)
        gap, sides = measure(rows, low, high, query)
        parted = chance * _separation(gap, sides)
        chance -= parted
        collusive += parted * max(best, float(mass))
        displacement += parted * mass
        depth += parted * (level + 1)
        if len(shares) and best > mass:
            shares[best_axis] += parted * best
        elif len(shares) and gap > 0:
            for axis in range(bank.heads[forest]["dimensions"]):
                shares[axis] += parted * mass * (overhang(rows, low, high, query, axis) / gap)
        if link >= inner:
            break
        node = nodes[link]
        link, child_mass = descend(node, mass, rows[query])
        sibling, mass, level = mass - child_mass, child_mass, level + 1
        if sibling / (mass + added) > best:
            best, best_axis = sibling / (mass + added), node["axis"] + 0
    if len(shares):
        shares[best_axis] += chance * best
    return collusive + chance * best, displacement + chance * sibling, depth + chance * level


@step
def holds(bank: Native, forest: int, tree: int) -> bool:
    """Whether a tree has a point equal to the query."""
    state, nodes, rows = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest]
    if state["size"] == 0:
        return False
    link, query = state["root"] + 0, query_row(bank)
    while link < len(nodes):
        link, _ = descend(nodes[link], 0, rows[query])
    low, high = corners(len(nodes), link)
    return measure(rows, low, high, query)[0] == 0
