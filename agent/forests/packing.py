"""A bank as a few plain arrays, and back.

Only what cannot be worked out again is kept: each forest's live points in order of arrival, each tree's members, and
its cuts in preorder. Sending the members down the cuts gives the links, masses and boxes; the key gives the ranks.
Equal forests pack to equal arrays, however they came about.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .archive import reading
from .bank import Bank, new_bank, rank, sift_up, tree_key
from .compiled import Native, kernel, partition, step, uniform
from .cut_trees import corners, enclose, measure, outlying_axis, place_cut

FORMAT = 1


def pack(bank: Bank) -> dict[str, NDArray[Native]]:
    """Numeric arrays from which `unpack` makes a bank that continues bit for bit. Needs at least one forest."""
    _, trees, capacity = bank.ranks.shape
    inner, dimensions = trees * capacity, int(bank.heads["dimensions"][0])
    sizes = bank.trees["size"]
    held = np.arange(capacity) < sizes[:, :, None]
    owners, points = np.nonzero(held)[0], bank.members[held]
    live = np.zeros(bank.serials.shape, bool)
    live[owners, points] = True
    counts = live.sum(axis=1)
    order = np.argsort(np.where(live, bank.serials, np.iinfo(np.int64).max), axis=1)
    numbers = np.empty(order.shape, bank.members.dtype)
    np.put_along_axis(numbers, order, np.arange(inner + 1), axis=1)
    members = np.full(held.shape, inner, bank.members.dtype)
    members[held] = numbers[owners, points]
    members.sort(axis=2)
    first = np.arange(inner + 1) < counts[:, None]
    owners, points = np.nonzero(first)[0], order[first]
    cuts, axes = np.empty(sizes.sum(), bank.rows.dtype), np.empty(sizes.sum(), np.uint32)
    written = _write_cuts(bank, cuts, axes)
    return {
        "shape": np.array([FORMAT, dimensions, trees, capacity], np.int64),
        "keys": bank.heads["key"].copy(),
        "seen": bank.heads["seen"].copy(),
        "decays": bank.heads["decay"].copy(),
        "counts": counts,
        "points": bank.rows[owners, 2 * inner + points, :dimensions],
        "serials": _narrow(bank.serials[owners, points]),
        "times": bank.times[owners, points],
        "sizes": _narrow(sizes),
        "members": _narrow(members[held]),
        "cuts": cuts[:written],
        "axes": _narrow(axes[:written]),
    }


def _narrow(whole: NDArray[Native]) -> NDArray[Native]:
    return whole.astype(np.min_scalar_type(whole.max(initial=0)))


def unpack(arrays: Mapping[str, NDArray[Native]]) -> Bank:
    """The bank that `pack` was given. Raises ValueError if the arrays do not describe one."""
    with reading():
        return _unpack(arrays, False)


def regrown(bank: Bank) -> Bank:
    """A bank with the same samples, and every tree built afresh from its root."""
    return _unpack(pack(bank), True)


def _unpack(arrays: Mapping[str, NDArray[Native]], draw: bool) -> Bank:
    version, dimensions, trees, capacity = arrays["shape"].tolist()
    points, times, counts = arrays["points"], arrays["times"], arrays["counts"].astype(np.int64)
    sizes, members = arrays["sizes"].astype(np.int64), arrays["members"].astype(np.int64)
    _require(version == FORMAT, f"format {version}, not {FORMAT}")
    _require(min(dimensions, trees, capacity) > 0 and sizes.shape == (len(counts), trees), "wrong shape")
    _require(points.shape == (counts.sum(), dimensions) and members.shape == (sizes.sum(),), "wrong lengths")
    bank = new_bank(len(counts), dimensions, trees, capacity, 0.0, points.dtype, times.shape[1] == 2)
    _require((np.abs(points) <= 2 * bank.heads["limit"][0]).all(), "a point is out of range")
    bank.heads["key"], bank.heads["seen"], bank.heads["decay"] = arrays["keys"], arrays["seen"], arrays["decays"]
    bank.heads["free"], bank.trees["size"] = counts, sizes

    inner = trees * capacity
    live, held = np.arange(inner + 1) < counts[:, None], np.arange(capacity) < sizes[:, :, None]
    _require(held.sum() == len(members) and 0 <= sizes.min() <= sizes.max() <= capacity, "a tree is too large")
    bank.rows[:, 2 * inner : -1, :dimensions][live] = points
    bank.serials[live], bank.times[live], bank.members[held] = arrays["serials"], times, members
    _require((np.diff(bank.members.astype(np.int64)) > 0)[held[:, :, 1:]].all(), "a member is repeated")
    owners = np.nonzero(held)[0]
    _require(((members >= 0) & (members < counts[owners])).all(), "a member is not a point")
    holders = np.bincount(owners * (inner + 1) + members, minlength=live.size).reshape(live.shape)
    _require(np.array_equal(holders > 0, live), "a point is in no tree")
    bank.holders[live] = holders[live]

    cuts, axes = arrays["cuts"].astype(points.dtype), arrays["axes"].astype(np.uint32)
    _require(cuts.ndim == 1 and cuts.shape == axes.shape and (axes < dimensions).all(), "an axis is out of range")
    used = _assemble(bank, cuts, axes, draw, np.empty((capacity, 3), np.int64))
    _require(used == len(cuts), "the cuts do not fit the points")
    return bank


def _require(condition: Native, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


@kernel
def _write_cuts(bank: Bank, cuts: NDArray[Native], axes: NDArray[Native]) -> int:
    inner, written = bank.nodes.shape[1], 0
    for forest in range(len(bank.heads)):
        stack = bank.paths[forest]
        for state in bank.trees[forest]:
            stack[0], waiting = state["root"], int(state["size"] > 0)
            while waiting:
                waiting -= 1
                if stack[waiting] < inner:
                    node = bank.nodes[forest, stack[waiting]]
                    cuts[written], axes[written] = node["cut"], node["axis"]
                    written += 1
                    stack[waiting], stack[waiting + 1] = node["right"], node["left"]
                    waiting += 2
    return written


@kernel
def _assemble(bank: Bank, cuts: Native, axes: Native, draw: bool, stack: Native) -> int:
    """Make a new bank's trees from their members, with the given cuts or, if `draw`, with random ones.

    Returns the number of cuts used, or -1 if they do not fit.
    """
    used = 0
    for forest in range(len(bank.heads)):
        for tree in range(bank.trees.shape[1]):
            used = _assemble_tree(bank, forest, tree, cuts, axes, used, draw, stack)
            if used < 0:
                return used
            head, ranks, members = bank.heads[forest], bank.ranks[forest, tree], bank.members[forest, tree]
            for slot in range(bank.trees[forest, tree]["size"]):
                serial = bank.serials[forest, members[slot]]
                sift_up(
                    ranks, members, slot, rank(head, serial, uniform(tree_key(head, serial, tree), 0)), members[slot]
                )
    return used


@step
def _assemble_tree(
    bank: Bank, forest: int, tree: int, cuts: Native, axes: Native, used: int, draw: bool, stack: Native
) -> int:
    """Split ranges of the members in preorder. The stack holds each waiting range's start, end and parent."""
    state, nodes, rows = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest]
    inner, key = len(nodes), tree_key(bank.heads[forest], -1, tree)
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, state["size"], -1
    waiting = int(state["size"] > 0)
    while waiting:
        waiting -= 1
        start, end, parent = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
        members, fresh = bank.members[forest, tree, start:end], state["free"] + 0
        link = inner + members[0]
        for member in members[1:]:
            enclose(rows, inner, fresh, link, inner + member)
            link = fresh
        low, high = corners(inner, link)
        sides = measure(rows, low, high, low)[1]
        link = fresh if sides > 0 else inner + members[0]
        if parent < 0:
            state["root"] = link
        elif nodes[parent]["left"] == parent:
            nodes[parent]["left"] = link
        else:
            nodes[parent]["right"] = link
        if sides == 0:
            continue
        node = nodes[fresh]
        state["free"], node["left"] = node["left"], fresh  # a node is its own left child until that is made
        if draw:
            axis = outlying_axis(rows, low, low, high, uniform(key, 2 * used) * sides)
            place_cut(node, axis, rows[low, axis] + 0.0, rows[high, axis] + 0.0, uniform(key, 2 * used + 1))
        elif used < len(cuts) and rows[low, axes[used]] <= cuts[used] < rows[high, axes[used]]:
            node["cut"], node["axis"] = cuts[used], axes[used]
        else:
            return -1
        used += 1
        node["left_mass"] = partition(rows[2 * inner :], members, node["axis"], node["cut"])
        middle = start + node["left_mass"]
        stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = middle, end, fresh
        stack[waiting + 1, 0], stack[waiting + 1, 1], stack[waiting + 1, 2] = start, middle, fresh
        waiting += 2
    return used
