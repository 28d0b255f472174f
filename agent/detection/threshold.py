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

# The tail is fitted between this share of the blocks' peaks and three times as many, and this much of its slope is
# believed. Evidence saturates, and the highest peaks of a series or a pool are mostly real incidents.
OWN = 0.2, 0.13
# The highest of many single series is another matter: each has some quirk, and their tail is far heavier.
CROWDED = 0.04, 3.0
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
def note(peaks: Record, row: Record, evidence: float, allowed: float, bulk: float, slope: float) -> None:
    """Count evidence in, and fit again whenever a block of time ends. `allowed` is in alerts a second."""
    if not peaks.end - 2 * HOUR - 2 * peaks.width < row.time < peaks.end:
        if peaks.width:
            _fit(peaks, row, allowed, bulk, slope)
        peaks.width = min(max(peaks.span / (2 * CALIBRATIONS), 2 * row.interval), max(HOUR, 4 * row.interval))
        peaks.top, peaks.end = 0, row.time + peaks.width - row.interval / 2
    peaks.top = max(peaks.top, evidence)


@step
def _fit(peaks: Record, row: Record, allowed: float, bulk: float, slope: float) -> None:
    fading = math.exp(-peaks.width / max(MEMORY, 1000 * row.interval))
    peaks.span, peaks.blocks = peaks.span * fading + peaks.width, peaks.blocks + 1
    rank = max(bulk * peaks.span / peaks.width, 2.0)
    sketch.insert(peaks.sketch, peaks.top)
    sketch.fade(peaks.sketch, fading, math.inf)
    outer, inner = sketch.ranked(peaks.sketch, rank), sketch.ranked(peaks.sketch, 3 * rank)
    peaks.fitted = outer + slope * (outer - inner) / math.log(3) * math.log(rank / (allowed * peaks.span))
