"""The table of patterns: finds the one that a message matches, or those that a new pattern should generalise.

Rows are in the order of learning, and row 0 stands for no pattern. Only patterns of one shape are compared: as many
tokens, and the same words of trouble in the same places.

Beside its tokens' codes a row has prints: a byte of its shape, and one of each of its first tokens, 0 where it is open.
Rows differ wherever their prints do. Prints are stored by blocks of rows, so that vector instructions can rule out a
whole block, and codes are compared for few rows.
"""

from typing import NamedTuple

import numpy as np

from ....forests.compiled import Native, mix, step
from ....forests.lanes import scratch
from .tokens import LONGEST_PATTERN, MANY, NEVER, OPEN, TROUBLE, TWO, WORD, evidence_needed

# As many places as fit in one integer.
MOST_DIFFERENCES, _PLACE_BITS, _PLACE_MASK = 9, 7, 127
MOST_COMPARED = 40
_NEAREST_ROOM = MOST_COMPARED + 1
BLOCK, _PRINTED = 64, 24
_OTHER_SHAPE = MOST_DIFFERENCES + 1


class Table(NamedTuple):
    shapes: Native
    """Odd if the pattern tells of trouble."""
    codes: Native
    prints: Native
    """By block, place and row. The shape's has the last place."""
    heirs: Native
    """The row that generalises this one, or 0 for the last pattern of a template."""

    @classmethod
    def empty(cls, blocks: int) -> "Table":
        shapes, heirs = np.zeros((2, blocks * BLOCK), np.int64)
        codes = np.empty((blocks * BLOCK, LONGEST_PATTERN), np.int64)
        return cls(shapes, codes, np.zeros((blocks, _PRINTED + 1, BLOCK), np.uint8), heirs)


@step
def describe(table: Table, row: int, codes: Native, count: int) -> None:
    """Fill a row. A message is compared from the first free one, and is learned by being left there."""
    shape, trouble, prints = mix(0, count), 0, table.prints[row // BLOCK, :, row % BLOCK]
    for place in range(count):
        code = table.codes[row, place] = codes[place]
        if place < _PRINTED:
            prints[place] = 0 if code == OPEN else code >> 32 | 1
        if code & TROUBLE:
            shape, trouble = mix(mix(shape, place), code), 1
    table.shapes[row], table.heirs[row], prints[_PRINTED] = np.int64(shape) << 1 | trouble, 0, shape


@step
def oldest_match(table: Table, new: int, count: int) -> int:
    bounds = scratch(np.uint8, BLOCK)
    for first in range(0, new, BLOCK):
        if _may_hold(table, first, new, count, 0, bounds):
            for row in range(max(first, 1), min(first + BLOCK, new)):
                if not bounds[row - first] and not _differences(table, row, new, count):
                    return row
    return 0


@step
def _may_hold(table: Table, first: int, new: int, count: int, allowed: int, bounds: Native) -> bool:
    """Put a lower bound on `_differences` for each row of the block from `first` in `bounds`. Is any `allowed`?"""
    theirs, mine = table.prints[first // BLOCK], table.prints[new // BLOCK, :, new % BLOCK]
    own = mine[_PRINTED]
    for lane in range(BLOCK):
        bounds[lane] = _OTHER_SHAPE * (theirs[_PRINTED, lane] != own)
    for place in range(min(count, _PRINTED)):
        own = mine[place]
        for lane in range(BLOCK):
            bounds[lane] += (theirs[place, lane] != own) & (theirs[place, lane] != 0)
    near = False
    for lane in range(table.prints.shape[2]):  # with `BLOCK`, the loop is unrolled before it can be vectorised
        near |= bounds[lane] <= np.uint8(allowed)
    return near


@step
def _differences(table: Table, row: int, new: int, count: int) -> int:
    if table.shapes[row] != table.shapes[new]:
        return _OTHER_SHAPE
    differences = 0
    for place in range(count):
        differences += (table.codes[row, place] != table.codes[new, place]) & (table.codes[row, place] != OPEN)
    return differences


@step
def generalise(table: Table, new: int, codes: Native, count: int) -> int:
    """Open `codes` wherever they differ from the templates that say the same with other values, if there is evidence
    enough. Returns how many such templates there are; `new` is now their heir."""
    rows, doubts = scratch(np.int64, _NEAREST_ROOM), scratch(np.int64, MOST_COMPARED)
    for last in range(_nearest(table, new, count, rows)):
        needed, doubts[last] = _doubt(codes, table.codes[rows[last]], count)
        # The message and the rows so far have `last + 2` spellings at most.
        if needed > last + 2 or (needed > TWO and _spellings(table, rows, doubts, last) < needed):
            continue
        alike = 0
        for other in range(last if needed == TWO else 0, last + 1):
            if doubts[other] == doubts[last]:
                table.heirs[rows[other]], alike = new, alike + 1
                for place in range(count):
                    if codes[place] != table.codes[rows[other], place]:
                        codes[place] = OPEN
        return alike
    return 0


@step
def _nearest(table: Table, new: int, count: int, rows: Native) -> int:
    """List the templates that differ from `new` in at most half the places: the closest first, then the newest."""
    allowed, bounds = min(count // 2, MOST_DIFFERENCES), scratch(np.uint8, BLOCK)
    distances, found = scratch(np.int64, _NEAREST_ROOM), 0
    for first in range(new - new % BLOCK, -1, -BLOCK):
        if not _may_hold(table, first, new, count, allowed, bounds):
            continue
        for row in range(min(first + BLOCK, new) - 1, max(first - 1, 0), -1):
            if bounds[row - first] > allowed or table.heirs[row]:
                continue
            distance, at = _differences(table, row, new, count), found
            if distance <= allowed:
                while at and distances[at - 1] > distance:
                    rows[at], distances[at], at = rows[at - 1], distances[at - 1], at - 1
                rows[at], distances[at], found = row, distance, min(found + 1, MOST_COMPARED)
    return found


@step
def _doubt(mine: Native, theirs: Native, count: int) -> tuple[int, int]:
    """How many spellings would show two patterns to be one template, and at which places, as digits counted from 1."""
    needed, shared, worded, differing, doubtful = TWO, 0, 0, 0, 0
    for place in range(count):
        if mine[place] == theirs[place]:
            shared += mine[place] & WORD
        elif theirs[place] != OPEN:
            need = evidence_needed(mine, place, theirs[place])
            needed, worded = max(needed, need), worded + ((mine[place] | theirs[place]) & WORD)
            differing = differing << _PLACE_BITS | place + 1
            if need > TWO:
                doubtful = doubtful << _PLACE_BITS | place + 1
    if shared < worded:
        return NEVER, 0
    return max(needed, MANY) if worded and shared < 2 else needed, doubtful or differing


@step
def _spellings(table: Table, rows: Native, doubts: Native, last: int) -> int:
    """The fewest different tokens at any doubtful place of `rows[last]`, among the rows so far with the same doubt."""
    fewest, places = NEVER, doubts[last]
    while places:
        column, spellings = table.codes[:, (places & _PLACE_MASK) - 1], 1  # the message's own is one
        for one in range(last + 1):
            first = doubts[one] == doubts[last]
            for earlier in range(one if first else 0):
                first &= doubts[earlier] != doubts[last] or column[rows[earlier]] != column[rows[one]]
            spellings += first
        fewest, places = min(fewest, spellings), places >> _PLACE_BITS
    return fewest
