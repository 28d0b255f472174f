"""The table of patterns: finds the one that a message matches, or those that a new pattern should generalise.

Rows are in the order of learning, and row 0 stands for no pattern. Only patterns of one shape are compared: as many
tokens, and the same words of trouble in the same places. A row's sketch is a Bloom filter of its fixed tokens, so each
bit that a message's sketch lacks is a place where they differ, and a scan passes most rows by in one step.
"""

from typing import NamedTuple

import numpy as np

from ....forests.compiled import Native, mix, scratch, step
from .tokens import MANY, NEVER, OPEN, TROUBLE, TWO, WORD, evidence_needed

MOST_DIFFERENCES = 5
MOST_COMPARED = 40
_NEAREST_ROOM = MOST_COMPARED + 1
_PLACE_BITS, _PLACE_MASK = 8, 255


class Table(NamedTuple):
    shapes: Native
    """Odd if the pattern tells of trouble."""
    sketches: Native
    codes: Native
    heirs: Native
    """The row that generalises this one, or 0 for the last pattern of a template."""


@step
def describe(table: Table, row: int, codes: Native, count: int) -> None:
    """Fill a row. A message is compared from the first free one, and is learned by being left there."""
    shape, sketch, trouble = np.uint64(count), 0, 0
    for place in range(count):
        code = table.codes[row, place] = codes[place]
        if code != OPEN:
            sketch |= 1 << ((code >> 32) + place & 63)
        if code & TROUBLE:
            shape, trouble = mix(mix(shape, place), code), 1
    table.shapes[row], table.sketches[row], table.heirs[row] = np.int64(shape) << 1 | trouble, sketch, 0


@step
def oldest_match(table: Table, new: int, count: int) -> int:
    shape, lacking = table.shapes[new], ~table.sketches[new]
    for row in range(1, new):
        if not (table.shapes[row] ^ shape | table.sketches[row] & lacking) and not _differences(table, row, new, count):
            return row
    return 0


@step
def _differences(table: Table, row: int, new: int, count: int) -> int:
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
        if needed == NEVER or (needed > TWO and _spellings(table, rows, doubts, last) < needed):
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
    shape, lacking, allowed = table.shapes[new], ~table.sketches[new], min(count // 2, MOST_DIFFERENCES)
    distances, found = scratch(np.int64, _NEAREST_ROOM), 0
    for row in range(new - 1, 0, -1):
        if (table.shapes[row] != shape) | (table.heirs[row] != 0) | (_bits(table.sketches[row] & lacking) > allowed):
            continue
        distance = _differences(table, row, new, count)
        if distance > allowed:
            continue
        at = found
        while at and distances[at - 1] > distance:
            rows[at], distances[at], at = rows[at - 1], distances[at - 1], at - 1
        rows[at], distances[at], found = row, distance, min(found + 1, MOST_COMPARED)
    return found


@step
def _bits(number: int) -> int:
    """The compiler makes one instruction of this."""
    bits, count = np.uint64(number), 0
    while bits:
        bits, count = bits & bits - np.uint64(1), count + 1
    return count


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
    if needed == NEVER or shared < worded:
        return NEVER, 0
    return MANY if worded and shared < 2 else needed, doubtful or differing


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
