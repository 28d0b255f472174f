"""Height tables: the sample of one view, thinned to a few knots, and the exact isolation forest over it.

A knot is a value with the number of readings near it. The closest neighbours merge, with distance measured relative
to the distance from the centre, so tails and gaps stay sharp while the sample grows to any size.
"""

from ..forests.compiled import part
from ..forests.sums import bernoulli_sums, c, neighbours
from .layout import KNOTS, VIEWS, Record

LEAST_DEPTH = 0.02  # keeps scores finite


@part
def _reach(table: Record, x: float) -> float:
    return abs(x - table.centre) + table.spread


@part
def _locate(table: Record, x: float, blur: float) -> tuple[int, bool]:
    """The knot that x belongs to and True, or else the place where it would be inserted."""
    index = neighbours(table.values[: table.size], x)[0]
    nearest = index
    if index == table.size or (index > 0 and x - table.values[index - 1] < table.values[index] - x):
        nearest -= 1
    if nearest >= 0 and abs(x - table.values[nearest]) <= blur + table.grain * _reach(table, x):
        return nearest, True
    return index, False


@part
def depth(table: Record, x: float, blur: float) -> float:
    """The height that x would have if it were added (Pelletier 2024, Theorem 5), less 1. Its own knot adds c(n)."""
    index, joins = _locate(table, x, blur)
    at = table.values[index] + 0.0 if joins else x
    alone = bernoulli_sums(table.values[: table.size], at, index, index + joins)
    if not joins:
        return alone - 1 + LEAST_DEPTH
    # A table of one knot has no cuts. Its own value must not look isolated for that.
    return max(alone - 1, 0.0) + c(table.counts[index] + 1.0)


@part
def _move(table: Record, source: int, target: int) -> None:
    table.values[target], table.counts[target] = table.values[source], table.counts[source]
    table.born[target], table.seen[target] = table.born[source], table.seen[source]


@part
def add(table: Record, x: float, blur: float, stamp: int) -> None:
    index, joins = _locate(table, x, blur)
    table.total += 1
    if joins:
        table.counts[index] += 1
        table.seen[index] = max(table.seen[index], stamp)
        return
    for later in range(table.size, index, -1):
        _move(table, later - 1, later)
    table.values[index], table.counts[index], table.born[index], table.seen[index] = x, 1, stamp, stamp
    table.size += 1
    if table.size == KNOTS:
        _merge_closest(table)


@part
def _merge_closest(table: Record) -> None:
    values, left, least = table.values, 0, 1e30
    for index in range(KNOTS - 1):
        distance = (values[index + 1] - values[index]) / _reach(table, 0.5 * (values[index] + values[index + 1]))
        if distance < least:
            left, least = index, distance
    right = left + 1
    # The extremes stay where they are. Elsewhere the heavier knot does, so that a common value stays exact.
    if right == KNOTS - 1 or (left > 0 and table.counts[right] > table.counts[left]):
        values[left] = values[right]
    table.counts[left] += table.counts[right]
    table.born[left] = min(table.born[left], table.born[right])
    table.seen[left] = max(table.seen[left], table.seen[right])
    for index in range(right, KNOTS - 1):
        _move(table, index + 1, index)
    table.size -= 1
    table.grain = least


@part
def outermost(table: Record, side: int, rank: int) -> int:
    """The index of the knot that is `rank` from the low (side 0) or the high end (side 1)."""
    return table.size - 1 - rank if side else rank


@part
def quantile(table: Record, side: int, share: float) -> float:
    """The value with this share of the sample beyond it."""
    rest, index = share * table.total, 0
    for rank in range(table.size):
        index = outermost(table, side, rank)
        rest -= table.counts[index]
        if rest < 0:
            break
    return table.values[index] + 0.0


@part
def beyond(table: Record, side: int, x: float) -> float:
    """The number of readings at x or further out."""
    count = 0.0
    for rank in range(table.size):
        index = outermost(table, side, rank)
        if (table.values[index] - x) * (2 * side - 1) < 0:
            break
        count += table.counts[index]
    return count


@part
def prune(table: Record) -> None:
    """Remove the knots whose count has been set to zero."""
    kept, table.total = 0, 0
    for index in range(table.size):
        if table.counts[index] > 0:
            table.total += table.counts[index]
            _move(table, index, kept)
            kept += 1
    table.grain *= kept / max(table.size, 1)
    table.size = kept


@part
def unlearn(table: Record, first: int, last: int) -> None:
    """Remove the knots that have been seen only from stamp `first` to stamp `last`."""
    for index in range(table.size):
        if table.born[index] >= first and table.seen[index] <= last:
            table.counts[index] = 0
    prune(table)


@part
def clear(table: Record) -> None:
    table.size, table.total, table.grain, table.hold = 0, 0, 0, 0


@part
def copy_all(source: Record, target: Record) -> None:
    for view in range(VIEWS):
        target[view] = source[view]


@part
def ranked(values: Record, size: int, rank: int) -> float:
    """The value of this rank among the first few. For so few, counting beats sorting."""
    low, high = -1e38, 1e38
    for index in range(size):
        value = values[index]
        if low < value < high:
            below = equal = 0
            for other in range(size):
                below += values[other] < value
                equal += values[other] == value
            if rank < below:
                high = value
            elif rank >= below + equal:
                low = value
            else:
                return value + 0.0
    return 0.0
