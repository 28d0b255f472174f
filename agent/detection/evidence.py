"""From the views' heights to one score. A reading is anomalous when two things hold:

- it is isolated, in the views on the whole or very much so in one;
- in at least one view it is as rare as the budget demands.

So is one that lies deep in an empty gap between two modes (Pelletier 2024, section 5.2).
"""

import math

from ..forests.compiled import part
from .layout import ANCHORED, CHANGE, LAGGING, LEVEL, ROBUST, SEASONAL, SHAPE, VIEWS, WEEKLY, Record
from .seasons import is_seasonal
from .tables import beyond, depth
from .thresholds import WARM_READINGS, WARM_TIME, speaks

SHAPE_WEIGHT = 0.5  # its small forest is noisy; every other view counts 1
POWER = 1.5  # of the mean over views; above 1, so that one strong view outweighs several quiet ones
AGREEING = 0.7  # share of the views at their thresholds that is enough
PRIOR_WEIGHT = 1.0  # a quiet view that is always there, so that a young series with few views is cautious
RANK = 0.4  # depth added per factor of e in the readings further out: a heavy tail is full of gaps
RECORD = 1.5  # for a level that the sample has never reached
MODE_SHARE = 0.03  # with more of the sample further out than this, a gap is between two modes and not in a tail
MODE_READINGS = 12
JOINT_HOLD = 0.25  # a group's means see shifts far too small to keep an incident open for
CONVINCING = 1.3  # isolation beyond which the tails of slow data give way
WEEKLY_ALONE = 1.5  # strength at which that view is enough for slow data, whose other views mostly see its week
GAP = 2.0  # no tail model covers a gap, so there a reading must be this many times below the threshold


@part
def between_modes(table: Record, further_out: float) -> bool:
    return further_out > max(MODE_SHARE * table.total, MODE_READINGS)


@part
def anchored_views(series: Record) -> int:
    """The views that can hold an incident open. With no season, being off it is chance, which the tables must learn."""
    return ANCHORED if series.joint or is_seasonal(series.model) else ANCHORED & ~SEASONAL


@part
def weigh(series: Record, work: Record, tables: Record, views: Record, heard: int) -> float:
    """Score the views that are `heard`: 1 or more is anomalous. Also sets `work.strengths` and `work.hold`."""
    total = weights = rarity = gap = work.hold = 0.0
    anchored = anchored_views(series)
    if series.model.slope != 0 and speaks(tables[CHANGE], views[CHANGE]):
        heard &= ~(1 << LEVEL)  # on a trend, a new record is the rule
    for view in range(VIEWS):
        table, value = tables[view], views[view]
        work.strengths[view] = 0.0
        if not (heard >> view & 1 and speaks(table, value)):
            continue
        weight = SHAPE_WEIGHT if view == SHAPE else 1.0
        weights += weight
        side = int(value > table.centre)
        if side == 0 and series.one_sided >> view & 1:
            continue
        own = depth(table, value, work.blur)
        further_out = beyond(table, side, value - (2 * side - 1) * work.blur)
        strength, rare = table.limit[side] / (own + RANK * math.log1p(further_out)), table.rare[side] / own
        if view in (LEVEL, CHANGE) and not series.joint and between_modes(table, further_out):
            strength = table.isolated / own
            rare, gap = 0.0, max(gap, strength / GAP)
        elif view == LEVEL and further_out == 0:
            strength *= RECORD
        hold = table.hold / own * (anchored >> view & 1)
        if series.joint and LAGGING >> view & 1:
            hold *= JOINT_HOLD
        work.strengths[view] = strength
        total += weight * strength**POWER
        rarity = max(rarity, rare * (ROBUST >> view & 1))
        work.hold = max(work.hold, hold)
    isolation = (total / (AGREEING * (PRIOR_WEIGHT + weights))) ** (1 / POWER)
    if tables[LEVEL].total < WARM_READINGS and work.time - series.model.birth > WARM_TIME:
        isolation = max(isolation, work.strengths[WEEKLY] / WEEKLY_ALONE * is_seasonal(series.model))
        # Slow data cannot wait for its tails. They are guesses on the safe side, and give way when the views agree.
        rarity *= max(isolation / CONVINCING, 1.0) ** (2 * (1 - tables[LEVEL].total / WARM_READINGS))
    return max(min(isolation, rarity), gap)
