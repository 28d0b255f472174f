"""From heights to a score: the thresholds of each view, calibrated to the budget, and their combination.

A reading is isolated in a view when its height is below tau * log n. Inside the sample that holds for about the same
share of any distribution, so tau follows from the budget alone. Where the budget is finer than the sample, a model
of the view's own tail says how far out a reading must be, and the height there lowers the threshold further.
"""

import math

from .layout import LEVEL, VIEWS, WEEK, Record, part
from .tables import height, quantile

YOUNGEST = 24  # readings that a view needs before it speaks
DEFAULT_SPACING = 100  # intervals between false alarms that the default budget leaves at least
REFERENCE_CHANCE = 300 / WEEK  # one false alarm a week at five minutes
TAU = 0.9  # at the reference chance
TAU_PER_E = 0.03  # added for each factor of e in the chance
TAU_RANGE = (0.5, 1.6)
HOLD_TAU = 0.75  # about one healthy reading in a hundred is lower
NEARLY_ALL = 0.005  # share of readings outside the expected range, on each side
TAIL_READINGS = 6.0  # the tail is measured this far in, so that a few strays do not set it
TAIL_SHARE = 0.001
HEAVIEST_TAIL = 0.35  # extreme value index; a log-normal with sigma 1 needs 0.27
TAIL_SLACK = 1.6  # the tail model errs far out, and a reading is seldom isolated in every view
FENCE_READINGS = 0.1
LOWEST = 0.02  # added to height - 1, which keeps scores finite
POWER = 2.0
NORM = 6.0
NORM_PER_VIEW = 0.0
W0 = 1.0
W1 = 1.0
W2 = 1.0
W3 = 1.0
W4 = 1.0
W5 = 1.0
W6 = 1.0
W7 = 1.0


@part
def chance(series: Record, work: Record) -> float:
    """The chance of a false alarm that one reading may have."""
    interval = series.rhythm.interval
    whole = min(interval / WEEK, 1 / DEFAULT_SPACING) if math.isnan(work.false_alarms) else work.false_alarms * interval
    return min(max(whole * work.share / max(series.crowd, 1), 1e-15), 0.1)


@part
def _extrapolate(table: Record, side: int, share: float) -> float:
    """The value with a share beyond it that may be too small to count. Steps between quantiles grow geometrically."""
    outer_share = min(max(TAIL_READINGS / table.total, TAIL_SHARE), 0.08)
    outer, inner = quantile(table, side, outer_share), quantile(table, side, math.sqrt(0.5 * outer_share))
    stride = 0.5 * math.log(0.5 / outer_share)
    growth = math.exp(HEAVIEST_TAIL * stride)
    if inner != table.centre:
        growth = max(min((outer - inner) / (inner - table.centre), growth), 1.001)
    strides = math.log(outer_share / share) / stride
    return outer + (outer - inner) * growth * (growth**strides - 1) / (growth - 1)


@part
def _quantum(table: Record) -> float:
    """The step between neighbouring values. A count's next value lies a whole step beyond any tail."""
    least = table.values[table.size - 1] - table.values[0]
    for index in range(table.size - 1):
        least = min(least, table.values[index + 1] - table.values[index])
    return least + 0.0


@part
def _calibrate_table(table: Record, tau: float, allowed: float) -> None:
    table.centre = quantile(table, 0, 0.5)
    table.spread = 0.5 * (quantile(table, 1, 0.1) - quantile(table, 0, 0.1))
    table.grain *= 0.95  # merging raises it again if it must
    log_n, quantum = math.log(table.total), _quantum(table)
    table.hold = HOLD_TAU * log_n - 1
    for side in range(2):
        outwards = (2 * side - 1) * quantum
        table.usual[side] = quantile(table, side, NEARLY_ALL)
        table.fence[side] = _extrapolate(table, side, FENCE_READINGS / table.total) + outwards
        rare = height(table, _extrapolate(table, side, allowed) + outwards, 0.0)
        table.limit[side] = min(tau * log_n - 1, TAIL_SLACK * (rare - 1))


@part
def calibrate(series: Record, work: Record, tables: Record) -> None:
    allowed = chance(series, work)
    tau = min(max(TAU + TAU_PER_E * math.log(allowed / REFERENCE_CHANCE), TAU_RANGE[0]), TAU_RANGE[1])
    for view in range(VIEWS):
        if tables[view].total >= YOUNGEST:
            _calibrate_table(tables[view], tau, allowed)
        else:
            tables[view].hold = 0
    series.model.tau = tau


@part
def speaks(table: Record, value: float) -> bool:
    return table.hold > 0 and not math.isnan(value)


@part
def weigh(series: Record, work: Record, tables: Record, views: Record, heard: int) -> float:
    """Score the views that are `heard`: 1 or more is anomalous. Also sets `work.strengths` and `work.hold`."""
    total, work.hold = 0.0, 0.0
    count = 0
    for view in range(VIEWS):
        table, value = tables[view], views[view]
        work.strengths[view] = 0.0
        if not (heard >> view & 1 and speaks(table, value)):
            continue
        count += 1
        side = int(value > table.centre)
        if side == 0 and series.one_sided >> view & 1:
            continue
        depth = height(table, value, work.blur) - 1 + LOWEST
        work.strengths[view] = table.limit[side] / depth
        total += work.strengths[view] ** POWER * (W0, W1, W2, W3, W4, W5, W6, W7)[view]
        if series.anchored >> view & 1:
            work.hold = max(work.hold, table.hold / depth)
    return (total / (NORM + NORM_PER_VIEW * count)) ** (1 / POWER)


@part
def can_judge(series: Record) -> bool:
    return series.model.tables[LEVEL].hold > 0
