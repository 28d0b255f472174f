"""From the views' heights to one score. A reading is anomalous when two things hold:

- it is isolated, in the views on the whole or very much so in one;
- in at least one view it is as rare as the budget demands.
"""

import math

from .layout import ANCHORED, CHANGE, LAGGING, LEVEL, ROBUST, VIEWS, Record, part
from .tables import beyond, depth
from .thresholds import speaks

# In the order of the views, and fitted to labelled series. Those that repeat one another count for less.
WEIGHTS = (1.35, 0.75, 0.97, 1.35, 0.66, 0.9, 1.35, 0.51, 1.3, 1.14, 0.73)
POWER = 1.5  # of the mean over views; above 1, so that one strong view outweighs several quiet ones
PRIOR_WEIGHT = 0.69  # a quiet view that is always there, so that a young series with few views is cautious
VIEW_WEIGHT = 0.71  # the others count this much against it
RANK = 0.44  # depth added per factor of e in the readings further out: a heavy tail is full of gaps
RECORD = 1.5  # for a level that the sample has never reached
MODE_SHARE = 0.03  # with more of the sample further out than this, a gap is between two modes and not in a tail
MODE_READINGS = 12
JOINT_HOLD = 0.25  # a group's means see shifts far too small to keep an incident open for
GAP_RARITY = 0.67  # no tail model covers a gap, so it must be this far below the threshold


@part
def between_modes(table: Record, further_out: float) -> bool:
    return further_out > max(MODE_SHARE * table.total, MODE_READINGS)


@part
def weigh(series: Record, work: Record, tables: Record, views: Record, heard: int) -> float:
    """Score the views that are `heard`: 1 or more is anomalous. Also sets `work.strengths` and `work.hold`."""
    total = weights = rarity = work.hold = 0.0
    if series.model.slope != 0 and speaks(tables[CHANGE], views[CHANGE]):
        heard &= ~(1 << LEVEL)  # on a trend, a new record is the rule
    for view in range(VIEWS):
        table, value = tables[view], views[view]
        work.strengths[view] = 0.0
        if not (heard >> view & 1 and speaks(table, value)):
            continue
        weights += WEIGHTS[view]
        side = int(value > table.centre)
        if side == 0 and series.one_sided >> view & 1:
            continue
        own = depth(table, value, work.blur)
        further_out = beyond(table, side, value - (2 * side - 1) * work.blur)
        strength, rare = table.limit[side] / (own + RANK * math.log1p(further_out)), table.rare[side] / own
        if view in (LEVEL, CHANGE) and not series.joint and between_modes(table, further_out):
            strength = table.isolated / own
            rare = GAP_RARITY * strength
        elif view == LEVEL and further_out == 0:
            strength *= RECORD
        hold = table.hold / own * (ANCHORED >> view & 1)
        if series.joint and LAGGING >> view & 1:
            hold *= JOINT_HOLD
        work.strengths[view] = strength
        total += WEIGHTS[view] * strength**POWER
        rarity = max(rarity, rare * (ROBUST >> view & 1))
        work.hold = max(work.hold, hold)
    return min((total / (PRIOR_WEIGHT + VIEW_WEIGHT * weights)) ** (1 / POWER) * work.novelty, rarity)
