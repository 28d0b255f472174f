"""The window: a series' last readings, and the views that compare with them or sum them up."""

import math

from ..forests.compiled import part
from .layout import (
    CHANGE,
    DAILY,
    JUDGE_ONLY,
    LEVEL,
    LONG_WINDOW,
    OFFSET,
    ORDINARY,
    PLATEAU,
    RUN,
    SLOW,
    SURGE,
    UNREST,
    WEEKLY,
    WINDOW,
    Record,
)
from .tables import beyond, ranked
from .thresholds import can_judge, chance

CHANGE_READINGS = 14  # the median of so many follows a daily cycle, and ignores a short spike
PLATEAU_READINGS = 7
SLOW_READINGS = 12.0  # the memories of the moving averages
OFFSET_READINGS = 8.0
UNREST_READINGS = 16.0
SURGE_FLOOR = 0.03  # of the series' spread, so that a flat stretch does not make any step a surge
STUCK_READINGS = 3
STUCK_SHARE = 0.01  # of the sample may be as low as a value at which the series is stuck


@part
def against(work: Record, view: int, low: float, high: float) -> None:
    """Make a view the reading's distance from a range."""
    work.bases[view, 0], work.bases[view, 1] = low, high
    work.views[view] = work.x - min(max(work.x, low), high)


@part
def _push(newest_first: Record, value: float) -> None:
    for index in range(len(newest_first) - 1, 0, -1):
        newest_first[index] = newest_first[index - 1]
    newest_first[0] = value


@part
def lasting(summary: float, now: float, centre: float) -> float:
    """A summary of the last readings, but no further out than the reading in hand: in an incident, recovery ends it."""
    return min(max(centre, min(summary, now)), max(summary, now))


@part
def bridge(series: Record, work: Record, gap: float) -> None:
    """Carry the window over readings that are missing or not learned."""
    window = series.window
    window.skipped = window.skipped + 1 if work.use == JUDGE_ONLY else 0
    if gap == math.inf or window.skipped > WINDOW // 4:
        window.size = 0
    missing = gap - series.rhythm.interval * (work.use != JUDGE_ONLY and work.day_kind == ORDINARY)
    if series.model.slope != 0 and missing != 0:
        for index in range(window.size):
            window.values[index] += series.model.slope * missing


@part
def keep(window: Record, x: float) -> None:
    window.slow += (x - window.slow) / min(window.size + 1, SLOW_READINGS)
    if window.size < WINDOW:
        window.offset = 0
        window.residuals.fill(0)
    window.size = min(window.size + 1, LONG_WINDOW)
    _push(window.values, x)


@part
def compare(series: Record, work: Record) -> None:
    """CHANGE and SURGE, and the shingle for SHAPE."""
    window = series.window
    median = ranked(window.values, CHANGE_READINGS, CHANGE_READINGS // 2)
    against(work, CHANGE, median, median)
    change, mean, squares = work.views[CHANGE], 0.0, 0.0
    for index in range(window.size):
        mean += window.values[index] - median
        squares += (window.values[index] - median) ** 2
    mean /= window.size
    deviation = math.sqrt(max(squares / window.size - mean**2, 0.0)) + SURGE_FLOOR * series.model.tables[LEVEL].spread
    if deviation > 1000 * work.blur and series.model.slope == 0:
        work.views[SURGE] = (change - mean) / deviation
    _push(window.shingle, change)


@part
def sum_up(series: Record, work: Record) -> None:
    """The lagging views."""
    window, views, tables = series.window, work.views, series.model.tables
    if series.model.slope == 0:
        plateau = ranked(window.values, PLATEAU_READINGS, PLATEAU_READINGS // 2)
        views[PLATEAU] = lasting(plateau, work.x, tables[PLATEAU].centre + 0.0) if series.incident.open else plateau
        views[SLOW] = window.slow + (work.x - window.slow) / SLOW_READINGS
    window.unrest += (abs(work.x - window.values[0]) - window.unrest) / UNREST_READINGS
    views[UNREST] = window.unrest
    if not math.isnan(views[WEEKLY]):
        window.offset += (views[WEEKLY] - window.offset) / OFFSET_READINGS
        views[OFFSET] = window.offset
    least = views[WEEKLY] if abs(views[WEEKLY]) < abs(views[DAILY]) or math.isnan(views[DAILY]) else views[DAILY]
    if not math.isnan(least):
        _push(window.residuals, least)
        run = ranked(window.residuals, len(window.residuals), len(window.residuals) // 2)
        views[RUN] = lasting(run, least, tables[RUN].centre + 0.0) if series.incident.open else run


@part
def is_stuck(series: Record, work: Record) -> bool:
    """A busy series that repeats one value at the very bottom of its range has stopped, however near that is."""
    window, model, level = series.window, series.model, series.model.tables[LEVEL]
    window.flat = window.flat + 1 if work.value == series.rhythm.value else 1
    if not can_judge(series) or work.x > level.usual[0]:
        window.flat_rarity = 1.0
    elif window.flat == 1:
        window.flat_rarity = (beyond(level, 0, work.x) + 1) / level.total
    elif window.flat >= STUCK_READINGS and window.flat_rarity <= max(STUCK_SHARE, 1.5 / level.total):
        repeating = (model.repeats + 1) / model.learned
        return repeating < 0.5 and window.flat_rarity * repeating ** (window.flat - 1) < chance(series, work) / 10
    return False
