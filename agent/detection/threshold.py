"""A monitor's threshold, calibrated on the peaks of its own past evidence.

Evidence is a logarithm of size, so its peaks have about an exponential tail. That is fitted deep in the bulk, where
real incidents are too few to move it, and carried out to the budget. So the threshold is no quota.
"""

import math

from ...plugins.units import HOUR, WEEK
from ..forests.compiled import part, step
from . import sketch
from .layout import SKETCH, Record, record
from .settings import DEFAULT_SPACING
from .surprise import CALIBRATIONS, MEMORY

PEAKS = record(
    top="f8",  # of the current block of time, which ends at `end`
    end="f8",
    width="f8",
    span="f8",  # the seconds that the sketch stands for
    blocks="i8",
    fitted="f8",
    sketch=SKETCH,
)

BULK = 0.2  # the tail is fitted between this share of the blocks' peaks and three times as many
SLOPE = 0.13  # how much of its slope is believed: evidence saturates, and the highest peaks are mostly real incidents
# Each of many series has some quirk, so their highest has a Pareto tail. It steepens beyond where it is fitted.
CROWD_BULK, CROWD_SLOPE = 0.12, 1.5
TIGHTER = 0.4  # the least threshold rises by this share for each factor of e by which the budget is tighter


@step
def budget(false_alarms: float, interval: float) -> float:
    """Alerts a second."""
    return 1 / max(WEEK, DEFAULT_SPACING * interval) if math.isnan(false_alarms) else false_alarms


@step
def least(floor: float, tightness: float) -> float:
    """`tightness` is the default budget over what one series or pool may spend."""
    return floor * max(1 + TIGHTER * math.log(tightness), 0.5)


@part
def note(peaks: Record, row: Record, evidence: float, allowed: float, slope: float, is_crowd: bool) -> None:
    """Count evidence in, and fit again whenever a block of time ends. `allowed` is in alerts a second."""
    if not peaks.end - 2 * HOUR - 2 * peaks.width < row.time < peaks.end:
        if peaks.width:
            _fit(peaks, row, allowed, slope, is_crowd)
        peaks.width = min(max(peaks.span / (2 * CALIBRATIONS), 2 * row.interval), max(HOUR, 4 * row.interval))
        peaks.top, peaks.end = 0, row.time + peaks.width - row.interval / 2
    peaks.top = max(peaks.top, evidence)


@step
def _fit(peaks: Record, row: Record, allowed: float, slope: float, is_crowd: bool) -> None:
    fading = math.exp(-peaks.width / max(MEMORY, 1000 * row.interval))
    peaks.span, peaks.blocks = peaks.span * fading + peaks.width, peaks.blocks + 1
    rank = max((CROWD_BULK if is_crowd else BULK) * peaks.span / peaks.width, 2.0)
    sketch.insert(peaks.sketch, peaks.top)
    sketch.fade(peaks.sketch, fading, math.inf)
    outer, inner = sketch.ranked(peaks.sketch, rank), sketch.ranked(peaks.sketch, 3 * rank)
    thirds = math.log(rank / (allowed * peaks.span)) / math.log(3)  # steps of that size out to the budget
    if is_crowd:
        peaks.fitted = (1 + outer) * ((1 + outer) / (1 + inner)) ** (slope * thirds) - 1
    else:
        peaks.fitted = outer + slope * (outer - inner) * thirds
