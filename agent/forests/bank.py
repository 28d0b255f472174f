"""A bank: many random cut forests of one shape in a few flat arrays, and the kernels that work on one of them.

    bank = new_bank(forests, dimensions, trees, sample_size)      from Python; then from Python or any njit function:
    reset(bank, f, seed)                    empty forest f and key its random numbers
    score(bank, f, point) -> CoDisp         the model stays as it is
    attribute(bank, f, point, shares)       the same, split by dimension into `shares`
    update(bank, f, point, time)
    forget(bank, f, start, end) -> count    unlearn start <= time <= end
    packing.pack(bank) -> plain arrays; packing.unpack(arrays) -> a bank that continues bit for bit

`point` is a 1-D float array of at least `dimensions` values. Nothing is checked; values are clipped to `limit`, and
NaN counts as 0. One thread at a time may use a forest. A float32 bank resolves 7 digits, so give it centred
values; a float64 bank takes any. Cuts follow scale, so dimensions should be comparable.

Layout. Every array has the forest as its first axis. With N = trees * sample_size, a forest has N inner nodes and
N + 1 points, which its trees share. A *link* below N is an inner node; link N + p is the leaf at point p.

    heads     one record of settings and counters. All random numbers are functions of `key` and `seen`
    trees     per tree: root link, size, first free node
    nodes     cut, axis, left and right links, and the number of points to the left
    rows      rows 2i and 2i + 1 are the corners of node i's box, row 2N + p is point p, and the last row is the
              query. Padded with zeros to a multiple of LANES
    serials   per point: the value of `seen` when it came
    times     per point: its time, or its first and last time in a bank with `spans`
    holders   per point: how many trees hold it. For a free point, the next free one
    ranks     per tree: its sample as a heap, with the highest rank (the next to leave) first
    members   the point that each rank belongs to
    paths     scratch

Invariants. A point goes left if point[axis] <= cut. Both sides of a node hold points. A box is the smallest that
holds the node's points. Equal points share a leaf, which links to one of the tree's own members. Free nodes are
chained through `left`. No result depends on which node or point number was used for what.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .compiled import Native, kernel, mix, step, uniform
from .cut_scores import codisp, trace
from .cut_trees import delete, insert, query_row
from .lanes import LANES, prefetch

# Sums of a box's sides must stay finite.
LIMITS = {np.dtype(np.float32): 1e30, np.dtype(np.float64): 1e300}
# A point's weight falls by e in this many samples' worth of updates, unless `decay` says otherwise.
MEMORY = 10
_LINE = 64
# Processors fetch cache lines in pairs.
_ALIGNMENT = 2 * _LINE
# Beyond this many items, fetching a whole tree costs more than the few levels that are walked.
_MOST_FETCHED = 256

_HEAD = np.dtype(
    [("key", "u8"), ("seen", "i8"), ("decay", "f8"), ("limit", "f8"), ("dimensions", "i4"), ("free", "i4")]
)
_TREE = np.dtype([("root", "u4"), ("size", "u4"), ("free", "u4")])


class Bank(NamedTuple):
    heads: NDArray[Native]
    trees: NDArray[Native]
    nodes: NDArray[Native]
    rows: NDArray[Native]
    serials: NDArray[Native]
    times: NDArray[Native]
    holders: NDArray[Native]
    ranks: NDArray[Native]
    members: NDArray[Native]
    paths: NDArray[Native]


def new_bank(
    forests: int,
    dimensions: int,
    trees: int,
    sample_size: int,
    decay: float | None = None,
    precision: DTypeLike = np.float32,
    spans: bool = False,
) -> Bank:
    """Empty forests, each with key 0 until it is `reset`. Compiles nothing."""
    real, inner = np.dtype(precision), trees * sample_size
    link = np.uint16 if max(2 * inner, dimensions) < 2**16 else np.uint32
    node = np.dtype([("cut", real), ("left", link), ("right", link), ("axis", link), ("left_mass", link)], align=True)
    bank = Bank(
        heads=np.zeros(forests, _HEAD),
        trees=np.zeros((forests, trees), _TREE),
        nodes=_aligned((forests, inner), node),
        rows=_aligned((forests, 3 * inner + 2, -(-dimensions // LANES) * LANES), real),
        serials=np.zeros((forests, inner + 1), np.int64),
        times=np.zeros((forests, inner + 1, 1 + spans)),
        holders=np.zeros((forests, inner + 1), link),
        ranks=np.zeros((forests, trees, sample_size)),
        members=np.zeros((forests, trees, sample_size), link),
        paths=np.zeros((forests, sample_size), link),
    )
    bank.heads["decay"] = 1 / (MEMORY * sample_size) if decay is None else decay
    bank.heads["limit"] = LIMITS[real]
    bank.heads["dimensions"] = dimensions
    bank.trees["free"] = np.arange(trees) * sample_size
    bank.nodes["left"] = np.arange(1, inner + 1)
    bank.holders[:] = np.arange(1, inner + 2)
    return bank


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Native]) -> NDArray[Native]:
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def resized(bank: Bank, forests: int) -> Bank:
    """A copy with the first `forests` forests of a bank of at least one, and empty ones after them."""
    head, (_, trees, sample_size) = bank.heads[0], bank.ranks.shape
    spans = bank.times.shape[2] == 2
    other = new_bank(forests, int(head["dimensions"]), trees, sample_size, head["decay"], bank.rows.dtype, spans)
    for old, new in zip(bank, other, strict=True):
        new[: len(old)] = old[:forests]
    return other


@kernel
def reset(bank: Bank, forest: int, seed: Native) -> None:
    """Empty a forest, and key its random numbers with any 64-bit integer."""
    head = bank.heads[forest]
    head["key"], head["seen"], head["free"] = mix(seed, 0), 0, 0
    for tree in range(bank.trees.shape[1]):
        bank.trees[forest, tree]["size"] = 0
        bank.trees[forest, tree]["free"] = tree * bank.ranks.shape[2]
    for node in range(bank.nodes.shape[1]):
        bank.nodes[forest, node]["left"] = node + 1
    for point in range(bank.holders.shape[1]):
        bank.holders[forest, point] = point + 1


@kernel
def score(bank: Bank, forest: int, point: NDArray[Native]) -> float:
    """The CoDisp that the point would have if it were inserted: from 0 to `sample_size`, and 0 in an empty forest."""
    set_query(bank, forest, point)
    return codisp(bank, forest)


@kernel
def attribute(bank: Bank, forest: int, point: NDArray[Native], shares: NDArray[Native]) -> float:
    """Return `score`, and write each dimension's share of it to `shares`."""
    set_query(bank, forest, point)
    trees, total = bank.trees.shape[1], 0.0
    for axis in range(len(shares)):
        shares[axis] = 0.0
    for tree in range(trees):
        total += trace(bank, forest, tree, 1, shares)[0]
    for axis in range(len(shares)):
        shares[axis] /= trees
    return total / trees


@kernel
def update(bank: Bank, forest: int, point: NDArray[Native], time: float) -> None:
    """Offer the point to every tree's sample. `time` serves only `forget`: decay counts updates."""
    set_query(bank, forest, point)
    learn(bank, forest, time, time)


@kernel
def forget(bank: Bank, forest: int, start: float, end: float) -> int:
    """Unlearn the points whose time touches [start, end], and return how many the forest held.

    Each tree is left distributed as if built from the rest of its sample. Later points fill the room.
    """
    times, forgotten = bank.times[forest], 0
    for tree in range(bank.trees.shape[1]):
        state, ranks, members = bank.trees[forest, tree], bank.ranks[forest, tree], bank.members[forest, tree]
        for slot in range(state["size"] - 1, -1, -1):
            point = members[slot]
            if times[point, 0] <= end and times[point, -1] >= start:
                forgotten += _evict(bank, forest, tree, point)
                ranks[slot], members[slot] = ranks[state["size"]], members[state["size"]]
        for slot in range(state["size"]):
            sift_up(ranks, members, slot, ranks[slot], members[slot])
    return forgotten


@step
def set_query(bank: Bank, forest: int, point: NDArray[Native]) -> None:
    head, query = bank.heads[forest], bank.rows[forest, query_row(bank)]
    limit = head["limit"]
    for axis in range(head["dimensions"]):
        value = point[axis] + 0.0  # no negative zero: equal points must be equal bit for bit
        if not -limit <= value <= limit:
            value = limit if value > 0 else -limit if value < 0 else 0.0
        query[axis] = value


@step
def tree_key(head: Native, serial: Native, tree: Native) -> Native:
    """The random stream for one point in one tree. Its first number gives the rank, the others the cuts."""
    return mix(mix(head["key"], serial), tree)


@step
def rank(head: Native, serial: Native, draw: float) -> float:
    """Keeping the lowest ranks samples without replacement, with weights exp(decay * serial)."""
    return math.log(-math.log(1.0 - draw)) - head["decay"] * serial


@step
def _log_or_less(x: float) -> float:
    """A float's bits, read as an integer, follow its logarithm from below to within 0.06."""
    return (np.float64(x).view(np.int64) * 2.0**-52 - 1023.001) * math.log(2)


@step
def learn(bank: Bank, forest: int, first_time: float, last_time: float) -> None:
    """Offer the query to every tree."""
    head, rows, capacity = bank.heads[forest], bank.rows[forest], bank.ranks.shape[2]
    serial, point = head["seen"], head["free"]
    head["seen"] += 1
    head["free"] = bank.holders[forest, point]
    bank.holders[forest, point] = 1  # held by this function until it ends
    bank.serials[forest, point] = serial
    bank.times[forest, point, 0], bank.times[forest, point, -1] = first_time, last_time
    for axis in range(rows.shape[1]):
        rows[2 * bank.nodes.shape[1] + point, axis] = rows[query_row(bank), axis]
    for tree in range(bank.trees.shape[1]):
        prefetch(bank.ranks[forest], tree * capacity)
    for tree in range(bank.trees.shape[1]):
        state, ranks, members = bank.trees[forest, tree], bank.ranks[forest, tree], bank.members[forest, tree]
        key = tree_key(head, serial, tree)
        draw = uniform(key, 0)
        if state["size"] == capacity and _log_or_less(draw) - head["decay"] * serial > ranks[0]:
            continue  # nine in ten end here, without the two logarithms
        own = rank(head, serial, draw)
        if state["size"] < capacity:
            sift_up(ranks, members, state["size"], own, point)
        elif own < ranks[0]:
            _fetch(bank.nodes[forest, tree * capacity : (tree + 1) * capacity])
            _fetch(ranks)
            _fetch(members)
            _evict(bank, forest, tree, members[0])
            _sift_down(ranks, members, own, point)
        else:
            continue
        insert(bank, forest, tree, point, key)
        bank.holders[forest, point] += 1
    _release(bank, forest, point)


@step
def _fetch(array: Native) -> None:
    """Ask for an array's cache lines at once. In a bank too big for the cache, a walk would wait for each in turn."""
    for index in range(0, min(len(array), _MOST_FETCHED), _LINE // array.itemsize):
        prefetch(array, index)


@step
def _evict(bank: Bank, forest: int, tree: int, point: Native) -> bool:
    delete(bank, forest, tree, point)
    return _release(bank, forest, point)


@step
def _release(bank: Bank, forest: int, point: Native) -> bool:
    """Let go of a point, and say whether that freed it."""
    bank.holders[forest, point] -= 1
    if bank.holders[forest, point]:
        return False
    bank.holders[forest, point] = bank.heads[forest]["free"]
    bank.heads[forest]["free"] = point
    return True


@step
def sift_up(ranks: Native, members: Native, slot: Native, own: float, point: Native) -> None:
    slot = np.int64(slot)
    while slot > 0 and ranks[(slot - 1) >> 1] < own:
        parent = (slot - 1) >> 1
        ranks[slot], members[slot] = ranks[parent], members[parent]
        slot = parent
    ranks[slot], members[slot] = own, point


@step
def _sift_down(ranks: Native, members: Native, own: float, point: Native) -> None:
    slot, child = 0, 1
    while child < len(ranks):
        child += ranks[child + (child + 1 < len(ranks))] > ranks[child]
        if ranks[child] <= own:
            break
        ranks[slot], members[slot] = ranks[child], members[child]
        slot, child = child, 2 * child + 1
    ranks[slot], members[slot] = own, point
