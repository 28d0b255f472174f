"""The views of a single series: each turns a reading into one number, whose height a table then gives.

LEVEL    the reading itself
DAILY    its distance from what the same time held on recent days
WEEKLY   the same for recent weeks; on a special day, for earlier days of that kind
CHANGE   its distance from the median of the last readings
SURGE    its distance from their mean, over their deviation
SHAPE    the random cut forest's CoDisp of the last few changes
PLATEAU  the median of the last few readings
RUN      the median of the last few seasonal distances, each the smaller of DAILY and WEEKLY
SLOW     a moving average of the readings
OFFSET   a moving average of WEEKLY
UNREST   a moving average of the steps between readings
"""

import numpy as np

from ..forests import bank as forests
from ..forests.compiled import part
from . import seasons, window
from .layout import DAILY, DAYS, HOLIDAYS, JUDGE_ONLY, LEVEL, ORDINARY, SHAPE, SHINGLE, WEEKLY, WEEKS, WINDOW, Record
from .window import against

LARGEST = 1e18  # own units; its square is still a float32
ROUNDING = 2.0**-21  # a few float32 steps
RAW_ROUNDING = 2.0**-49  # a few float64 steps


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
    work.blur = ROUNDING * abs(work.x) + (RAW_ROUNDING * abs(model.origin) / model.unit if model.unit else 0.0)


@part
def look(series: Record, work: Record, gap: float, bank: Record, forest: int) -> None:
    """Fill `work.views`, and move the window and the rings on."""
    window.bridge(series, work, gap)
    _seasonal(series, work)
    if work.day_kind != ORDINARY:
        return
    against(work, LEVEL, 0.0, 0.0)
    work.stuck = window.is_stuck(series, work)
    work.given = work.stuck
    if series.window.size >= WINDOW:
        window.compare(series, work)
        window.sum_up(series, work)
        if series.window.calm >= SHINGLE:
            work.views[SHAPE] = forests.score(bank, forest, series.window.shingle[:])
    if work.use != JUDGE_ONLY:
        window.keep(series.window, work.x)


@part
def _seasonal(series: Record, work: Record) -> None:
    model = series.model
    for number in range(WEEKS + 1):
        ring, view = model.rings[number], DAILY if number == DAYS else WEEKLY
        entered = seasons.enter(series, work, number)
        if ring.known and work.day_kind == ORDINARY:
            _against_envelope(work, view, ring)
            if entered and number == DAYS and series.rhythm.interval < 0.9 * ring.width:
                missed = seasons.missed_jump(series, work)
                if missed != 0:
                    against(work, view, work.x - missed, work.x - missed)
    if work.day_kind != ORDINARY:
        seasons.enter(series, work, work.day_kind)
        _special(model, work)


@part
def _against_envelope(work: Record, view: int, ring: Record) -> None:
    """The distance from the envelope's middle, as if the envelope were no wider than is typical.

    Were every reading inside it given 0, most of the table would be one value, and would show no tail.
    """
    low, high = ring.jumps[0] + 0.0, ring.jumps[1] + 0.0
    half = min(ring.half_width, (high - low) / 2)
    against(work, view, low + half, high - half)
    if low < work.x < high:
        work.views[view] = half * (2 * work.x - low - high) / (high - low)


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
    against(work, WEEKLY, low, high)
