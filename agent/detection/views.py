"""The views of a single series: each turns a reading into one number, whose height a table then gives.

LEVEL    the reading itself
DAILY    its distance from the envelope of the same time on recent days
WEEKLY   the same for recent weeks; on a special day, for earlier days of that kind
CHANGE   its distance from the median of the last readings
SURGE    that distance over their deviation
RUN      the least change in the last few readings, if all went the same way
SLOW     a moving average
SHAPE    the random cut forest's CoDisp of the last few changes
"""

import math

import numpy as np

from ..forests import bank as forests
from . import seasons
from .layout import (
    CHANGE,
    DAILY,
    DAYS,
    HOLIDAYS,
    JUDGE_ONLY,
    LEVEL,
    ORDINARY,
    RUN,
    SHAPE,
    SLOW,
    SURGE,
    VIEWS,
    WEEKLY,
    WEEKS,
    WINDOW,
    Record,
    part,
)
from .tables import beyond, ranked
from .thresholds import can_judge, chance

SHINGLE = 4
RUN_LENGTH = 4
SLOW_READINGS = 12.0
LARGEST = 1e18  # own units; its square is still a float32
ROUNDING = 2.0**-21  # a few float32 steps
RAW_ROUNDING = 2.0**-49  # a few float64 steps
SURGE_FLOOR = 0.1  # of the series' usual change, so that a flat stretch does not make any step a surge
STUCK_READINGS = 3
STUCK_SHARE = 0.01  # of the sample may be as low as a value at which the series is stuck


@part
def to_own_units(model: Record, value: float) -> float:
    if model.unit == 0:
        return 0.0
    return np.float64(np.float32(min(max((value - model.origin) / model.unit, -LARGEST), LARGEST)))


@part
def scale(series: Record, work: Record) -> None:
    """Put the reading in own units: the first reading is 0, and the first that differs from it is 1 or -1."""
    model = series.model
    if model.learned == 0 and series.window.size == 0 and model.unit == 0:
        model.origin, model.birth = work.value, work.time
    if model.unit == 0 and abs(work.value - model.origin) > RAW_ROUNDING * abs(model.origin):
        model.unit = min(abs(work.value - model.origin), 1e300)
    work.x = to_own_units(model, work.value)
    work.blur = ROUNDING * abs(work.x) + (RAW_ROUNDING * abs(work.value) / model.unit if model.unit else 0.0)


@part
def reset(work: Record) -> None:
    work.stuck = False
    for view in range(VIEWS):
        work.views[view] = work.bases[view, 0] = work.bases[view, 1] = math.nan


@part
def _against(work: Record, view: int, low: float, high: float) -> None:
    work.bases[view, 0], work.bases[view, 1] = low, high
    work.views[view] = work.x - min(max(work.x, low), high)


@part
def look(series: Record, work: Record, gap: float, bank: Record, row: int) -> None:
    """Fill `work.views`, and move the window and the rings on."""
    reset(work)
    _bridge(series, work, gap)
    _seasonal(series, work)
    if work.day_kind != ORDINARY:
        return
    work.views[LEVEL], work.bases[LEVEL, 0], work.bases[LEVEL, 1] = work.x, 0.0, 0.0
    _stuck(series, work)
    window = series.window
    if window.size == WINDOW:
        _local(series, work)
        if window.calm >= SHINGLE:
            work.views[SHAPE] = forests.score(bank, row, window.shingle[:])
    if work.use == JUDGE_ONLY:
        return
    window.slow += (work.x - window.slow) / min(window.size + 1, SLOW_READINGS)
    if window.size == WINDOW:
        for index in range(WINDOW - 1):
            window.values[index] = window.values[index + 1]
    window.size = min(window.size + 1, WINDOW)
    window.values[window.size - 1] = work.x


@part
def _bridge(series: Record, work: Record, gap: float) -> None:
    """Carry the window over readings that are missing or not learned."""
    window, interval = series.window, series.rhythm.interval
    window.skipped = window.skipped + 1 if work.use == JUDGE_ONLY else 0
    if gap == math.inf or window.skipped > WINDOW // 4:
        window.size = 0
    missing = gap - interval * (work.use != JUDGE_ONLY and work.day_kind == ORDINARY)
    if series.model.slope != 0 and missing != 0:
        for index in range(window.size):
            window.values[index] += series.model.slope * missing


@part
def _seasonal(series: Record, work: Record) -> None:
    model = series.model
    for number in range(WEEKS + 1):
        ring, view = model.rings[number], DAILY if number == DAYS else WEEKLY
        entered = seasons.enter(series, work, number)
        if ring.known and work.day_kind == ORDINARY:
            _against(work, view, ring.jumps[0] + 0.0, ring.jumps[1] + 0.0)
            if entered and number == DAYS and series.rhythm.interval < 0.9 * ring.width:
                missed = seasons.missed_jump(series, work)
                if missed != 0:
                    _against(work, view, work.x - missed, work.x - missed)
    if work.day_kind != ORDINARY:
        seasons.enter(series, work, work.day_kind)
        _special(model, work)


@part
def _special(model: Record, work: Record) -> None:
    """Expect what earlier special days did, give or take half of what set them apart. A holiday may be ordinary."""
    ring, ordinary = model.rings[work.day_kind], model.rings[WEEKS]
    if not ring.known:
        return
    low, high = ring.jumps[0] + 0.0, ring.jumps[1] + 0.0
    usual = (ordinary.usual[0] + ordinary.usual[1]) / 2 if ordinary.known else model.tables[LEVEL].centre
    slack = abs((low + high) / 2 - usual) / 2
    low, high = low - slack, high + slack
    if work.day_kind == HOLIDAYS:
        low, high = min(low, usual), max(high, usual)
    _against(work, WEEKLY, low, high)


@part
def _local(series: Record, work: Record) -> None:
    window = series.window
    median = ranked(window.values, WINDOW, WINDOW // 2)
    _against(work, CHANGE, median, median)
    change, squares = work.views[CHANGE], 0.0
    for index in range(WINDOW):
        squares += (window.values[index] - median) ** 2
    deviation = math.sqrt(squares / WINDOW) + SURGE_FLOOR * series.model.tables[CHANGE].spread
    if deviation > 1000 * work.blur and series.model.slope == 0:
        work.views[SURGE] = change / deviation
    low = high = change
    for index in range(RUN_LENGTH - 1):
        low, high = min(low, window.changes[index]), max(high, window.changes[index])
    work.views[RUN] = min(max(0.0, low), high)
    work.views[SLOW] = window.slow + (work.x - window.slow) / SLOW_READINGS
    for index in range(len(window.changes) - 1, 0, -1):
        window.changes[index] = window.changes[index - 1]
    window.changes[0] = change
    for index in range(SHINGLE):
        window.shingle[index] = window.changes[index]


@part
def _stuck(series: Record, work: Record) -> None:
    """A busy series that repeats one value at the very bottom of its range has stopped, however near that is."""
    window, model, level = series.window, series.model, series.model.tables[LEVEL]
    window.flat = window.flat + 1 if work.value == series.rhythm.value else 1
    if not can_judge(series) or work.x > level.usual[0]:
        window.flat_rarity = 1.0
    elif window.flat == 1:
        window.flat_rarity = (beyond(level, 0, work.x) + 1) / level.total
    elif window.flat >= STUCK_READINGS and window.flat_rarity <= max(STUCK_SHARE, 1.5 / level.total):
        repeating = (model.repeats + 1) / model.learned
        work.stuck = repeating < 0.5 and window.flat_rarity * repeating ** (window.flat - 1) < chance(series, work) / 10
