"""Seasonal memory: rings of time bins in local time, each bin with the lowest and highest reading that fell in it.

Memory is counted in time, so it spans the same weeks at any interval. Holidays and month-ends have rings of their
own, whose clock runs only on such days.
"""

import math

from ...plugins.units import DAY, HOUR, WEEK
from ..forests.compiled import part
from .layout import DAYS, HOLIDAYS, LEVEL, ORDINARY, RING_SIZES, WEEKS, Record
from .tables import ranked

EMPTY, LEARNED, LEFT_OUT = range(3)
OFFSETS = tuple(sum(RING_SIZES[:ring]) for ring in range(4))
PERIODS = (DAY, WEEK, DAY, DAY)
LOOK_BACK = (7, 4, 4, 4)  # earlier periods that are asked
WIDTHS = tuple(HOUR * hours for hours in (0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 24.0))  # all divide a day
FEWEST_DAYS = 3  # with fewer, an accident would be the expectation
FEWEST_WEEKS = 1  # but a second week is too long to wait for
ENVELOPE = 0.25  # share of the earlier periods that may be accidents, on each side
MISSED = 2.0  # jumps by which a job must fall short
WIDEST = 4.0  # times the typical width, the most that one envelope counts for in it
WIDTH_MEMORY = 200  # bins
SCORE_MEMORY = 8192.0  # readings
SKILL = 0.7  # a series has a season if a ring leaves less than this share of the median's errors
JUMP = 0.2  # share of the series' range that no smooth cycle covers from one bin to the next


@part
def _width(ring: int, interval: float) -> float:
    for width in WIDTHS:
        if width >= 0.9 * interval and (ring == DAYS or width >= HOUR):
            return width if ring != DAYS or width < DAY else 0.0
    return 0.0


@part
def lay_out(model: Record, interval: float) -> None:
    """Give the bins a width that suits the interval. Bins that suit it roughly are kept, with what they hold."""
    for number in range(4):
        ring, width = model.rings[number], _width(number, interval)
        if width != ring.width and not (width > 0 and ring.width / 3 < width < ring.width * 3):
            ring.width, ring.head = width, 0
            for index in range(RING_SIZES[number]):
                model.states[OFFSETS[number] + index] = EMPTY


@part
def _place(number: int, bin_: int) -> int:
    return OFFSETS[number] + bin_ % RING_SIZES[number]


@part
def _earlier(model: Record, work: Record, number: int, bin_: int, side: int, share: float) -> float:
    """The low or high edge of this bin in earlier periods, `share` of the way in from the widest. NaN if unknown."""
    period, found = int(PERIODS[number] / model.rings[number].width), 0
    for back in range(1, LOOK_BACK[number] + 1):
        place = _place(number, bin_ - back * period)
        if model.states[place] == LEARNED:
            rise = model.long_slope * back * PERIODS[number] * (number <= WEEKS)
            work.scratch[found] = -(model.highs[place] + rise) if side else model.lows[place] + rise
            found += 1
    if found < (FEWEST_DAYS if number == DAYS else FEWEST_WEEKS if number == WEEKS else 1):
        return math.nan
    return (1 - 2 * side) * ranked(work.scratch, found, int(share * (found - 1)))


@part
def _jump(model: Record) -> float:
    level = model.tables[LEVEL]
    return JUMP * (level.values[max(level.size - 1, 0)] - level.values[0])


@part
def enter(series: Record, work: Record, number: int) -> bool:
    """Move a ring on to the reading in hand, and say whether that is a new bin."""
    model = series.model
    ring, clock = model.rings[number], work.local
    if ring.width == 0:
        ring.known = False
        return False
    if number >= HOLIDAYS:
        day = math.floor(clock / DAY)
        ring.days += day != ring.day
        ring.day = day
        clock += (ring.days - day) * DAY
    bin_ = math.floor(clock / ring.width)
    if bin_ == ring.head:
        return False
    for skipped in range(max(ring.head, bin_ - RING_SIZES[number]) + 1, bin_ + 1):
        model.states[_place(number, skipped)] = EMPTY
    ring.head = bin_
    # Special days differ among themselves, so any of them may vouch for a reading.
    share = 0.0 if number >= HOLIDAYS else ENVELOPE
    reach = int(series.rhythm.interval < 0.9 * ring.width)
    for side in range(2):
        usual = _earlier(model, work, number, bin_, side, share)
        ring.known, ring.usual[side], ring.jumps[side] = not math.isnan(usual), usual, usual
        # A job may start a little early or end a little late.
        for neighbour in range(bin_ - reach, bin_ + 2 * reach, 2):
            edge = _earlier(model, work, number, neighbour, side, share)
            if (2 * side - 1) * (edge - ring.jumps[side]) > _jump(model):
                ring.jumps[side] = edge
    if ring.known:
        ring.envelopes += 1
        half = min((ring.usual[1] - ring.usual[0]) / 2, WIDEST * ring.half_width if ring.half_width else math.inf)
        ring.half_width += (half - ring.half_width) / min(ring.envelopes, WIDTH_MEMORY)
    return True


@part
def keep_score(model: Record, work: Record) -> None:
    """Count how much better than the median each ring foretold the reading in hand. An outage counts for little."""
    level = model.tables[LEVEL]
    x = min(max(work.x, level.usual[0]), level.usual[1])
    for number in range(WEEKS + 1):
        ring = model.rings[number]
        if ring.known:
            middle = min(max((ring.usual[0] + ring.usual[1]) / 2, level.usual[0]), level.usual[1])
            ring.errors += abs(x - middle) - ring.errors / SCORE_MEMORY
            ring.plain_errors += abs(x - level.centre) - ring.plain_errors / SCORE_MEMORY


@part
def is_seasonal(model: Record) -> bool:
    days, weeks = model.rings[DAYS], model.rings[WEEKS]
    return days.errors < SKILL * days.plain_errors or weeks.errors < SKILL * weeks.plain_errors


@part
def missed_jump(series: Record, work: Record) -> float:
    """How far the last three bins fell short of a jump that the middle one has on most days; 0 if they did not.

    A job that is shorter than a bin leaves the bin's ordinary readings in place, so no single reading can miss it.
    """
    model = series.model
    middle = model.rings[DAYS].head - 2
    for side in range(2):
        sign, reached, nearest = 2 * side - 1, -math.inf, math.inf
        for bin_ in range(middle - 1, middle + 2):
            place = _place(DAYS, bin_)
            edge = sign * (model.highs[place] if side else model.lows[place])
            reached = max(reached, edge if model.states[place] == LEARNED else math.inf)
            nearest = min(nearest, edge)
        if reached - nearest < _jump(model):
            shortfall = sign * _earlier(model, work, DAYS, middle, side, 0.75) - reached
            if shortfall > MISSED * _jump(model):
                return -sign * shortfall
    return 0.0


@part
def remember(model: Record, work: Record, state: int) -> None:
    for number in range(4):
        ring = model.rings[number]
        if ring.width > 0 and (number <= WEEKS if work.day_kind == ORDINARY else number == work.day_kind):
            place = _place(number, ring.head)
            if model.states[place] == EMPTY:
                model.lows[place] = model.highs[place] = work.x
            model.lows[place] = min(model.lows[place], work.x)
            model.highs[place] = max(model.highs[place], work.x)
            model.states[place] = max(model.states[place], state)


@part
def mark(model: Record, start: float, end: float, state: int) -> None:
    """Give a state to the bins that hold readings from one local time to another."""
    for number in range(WEEKS + 1):
        ring = model.rings[number]
        if ring.width > 0:
            first = max(math.floor(start / ring.width), ring.head - RING_SIZES[number] + 1)
            for bin_ in range(first, min(math.floor(end / ring.width), ring.head) + 1):
                if model.states[_place(number, bin_)] != EMPTY:
                    model.states[_place(number, bin_)] = state
