"""A monitor's threshold, calibrated on the peaks of its own past evidence.

The peaks are read deep in their bulk, where real incidents are too few to move them. So the threshold is no quota.
"""

import math

from ...plugins.units import HOUR, WEEK
from ..forests.compiled import part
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
    rank="f8",  # how many blocks had a peak of `outer` or more
    outer="f8",
    far="f8",  # the peak at a quarter of that rank, as far as frequent incidents cannot have moved it
    scale="f8",  # of an exponential tail, fitted between that rank and three times it
    sketch=SKETCH,
)

BULK = 0.15  # of the blocks: about 25 hours a week
FAR_MOST = 2.5  # times `outer`: a peak beyond that is an incident, and no part of the tail
TIGHTER = 0.4  # a threshold rises by this share for each factor of e by which the budget is tighter


@part
def budget(false_alarms: float, interval: float) -> float:
    """Alerts a second."""
    return 1 / max(WEEK, DEFAULT_SPACING * interval) if math.isnan(false_alarms) else false_alarms


@part
def tightened(level: float, tightness: float) -> float:
    """`tightness` is the default budget over what may be spent."""
    return level * max(1 + TIGHTER * math.log(tightness), 0.5)


@part
def carried_out(peaks: Record, allowed: float, belief: float) -> float:
    """Where the fitted tail has `allowed` peaks a second, if its slope is believed this far."""
    return peaks.outer + belief * peaks.scale * math.log(peaks.rank / (allowed * peaks.span)) if peaks.blocks else 0.0


@part
def note(peaks: Record, row: Record, evidence: float) -> None:
    """Count evidence in, and fit again whenever a block of time ends."""
    if not peaks.end - 2 * HOUR - 2 * peaks.width < row.time < peaks.end:
        if peaks.width:
            _fit(peaks, row)
        peaks.width = min(max(peaks.span / (2 * CALIBRATIONS), 2 * row.interval), max(HOUR, 4 * row.interval))
        peaks.top, peaks.end = 0, row.time + peaks.width - row.interval / 2
    peaks.top = max(peaks.top, evidence)


@part
def _fit(peaks: Record, row: Record) -> None:
    fading = math.exp(-peaks.width / max(MEMORY, 1000 * row.interval))
    peaks.span, peaks.blocks = peaks.span * fading + peaks.width, peaks.blocks + 1
    peaks.rank = max(BULK * peaks.span / peaks.width, 2.0)
    sketch.insert(peaks.sketch, peaks.top)
    sketch.fade(peaks.sketch, fading, math.inf)
    peaks.outer = sketch.ranked(peaks.sketch, peaks.rank)
    peaks.far = min(sketch.ranked(peaks.sketch, max(peaks.rank / 4, 2.0)), FAR_MOST * peaks.outer)
    peaks.scale = (peaks.outer - sketch.ranked(peaks.sketch, 3 * peaks.rank)) / math.log(3)
