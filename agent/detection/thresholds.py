"""The thresholds of each view, calibrated to the false-alarm budget.

A reading is isolated in a view when its height is below tau * log n. Inside the sample that holds for about the same
share of any distribution, so tau follows from the budget alone. Where the budget is finer than the sample, a model
of the view's own tail says how far out a reading must be, and the height there is a second threshold.

Thresholds are on the *depth*, height - 1, which falls to 0 with distance.
"""

import math

from ...plugins.units import WEEK
from ..forests.compiled import part
from .layout import DAILY, DAYS, LEVEL, RUN, SEASONAL, SPANS, VIEWS, WEEKS, Record
from .seasons import is_seasonal
from .settings import DEFAULT_SPACING
from .tables import beyond, depth, quantile

YOUNGEST = 24  # readings that a view needs before it speaks
YOUNGEST_SPANS = 8.0  # or this many spans of readings that move together, or seasonal bins
# A series is warm with this many readings and this long a history.
WARM_READINGS, WARM_TIME = 256, 2 * WEEK
NEARLY_ALL = 0.005  # share of readings outside the expected range, on each side

# tau is TAU for one false alarm a week at five minutes and a week's sample, and grows a little with either.
REFERENCE_CHANCE, REFERENCE_LOG_N = 300 / WEEK, math.log(WEEK / 300)
TAU = 0.87
TAU_PER_E = 0.03
TAU_GROWTH = 0.3
LARGEST_N = 16384.0  # a table's knots cannot tell more readings apart
FINEST_CHANCE = 0.01  # of the reference; below it the tail model does the work
HOLD_TAU = 0.75  # about one healthy reading in a hundred is lower

TAIL_READINGS = 8.0  # the tail is measured this far in, so that a few strays do not set it
TAIL_SHARE = 0.001
HEAVIEST_TAIL = 0.4  # extreme value index; a log-normal with sigma 1 has 0.27
MEAN_TAIL = 0.02  # the same for a group's means
INDEX_CAUTION = 1.5  # an index that is too low costs many false alarms, one too high only delays
SKEW_INDEX = 0.2  # gives a log-normal about its true index
FINE_CHANCE = 0.1  # of the reference: budgets that reach far enough beyond the sample to need that help
LAGGING_INDEX = 0.5  # share of the level's index that a lagging view has at least
INDEX_READINGS = 200.0  # a sample of this size is given half of its index, or young series would be blind
DOUBT = 1.5  # standard errors added to the tail's scale
LEAST_STEP = 0.5  # of the step before it; a Gaussian has 0.55
VIEW_SHARE = 0.5  # of the budget for each view's tail; they mostly fire together
# A sample that covers the budget holds real anomalies too, so its tail is taken less strictly. tau then keeps the
# budget, but only one as loose as a lone series' default, so a tighter one gets less of this.
RARE_SLACK = 2.0
TAIL_SLACK = 2.0  # a heavy tail lowers the first threshold from this many times its depth on,
TAIL_WEIGHT = 0.3  # with this power
FENCE_READINGS = 0.25  # the tail model expects so many beyond a fence, in the whole sample
THIN_SAMPLE = 0.1  # expected false alarms in a sample that says nothing of the budget


@part
def _default_chance(interval: float) -> float:
    return min(interval / WEEK, 1 / DEFAULT_SPACING)


@part
def chance(series: Record, work: Record) -> float:
    """The chance of a false alarm that one reading may have."""
    interval = series.rhythm.interval
    whole = _default_chance(interval) if math.isnan(work.false_alarms) else work.false_alarms * interval
    return min(max(whole * work.share / max(series.crowd, 1), 1e-15), 0.1)


@part
def _quantum(table: Record) -> float:
    """The step between neighbouring values. A count's next value lies a whole step beyond any tail."""
    least = table.values[table.size - 1] - table.values[0]
    for index in range(table.size - 1):
        least = min(least, table.values[index + 1] - table.values[index])
    return least + 0.0


@part
def _fit_tail(table: Record, side: int, sample: float, indices: tuple[float, ...]) -> tuple[float, ...]:
    """A generalised Pareto tail through two quantiles: its share, start, signed scale and index.

    `indices` are the least index of the upper tail, the greatest of either, and the index per factor of e in skew.
    """
    sign, quantum = 2 * side - 1, _quantum(table)
    half = min(max(beyond(table, side, table.centre + sign * (0.5 * quantum + 1e-30)), 1.0) / table.total, 0.5)
    share = min(max(TAIL_READINGS / sample, TAIL_SHARE), half / 6)
    outer, inner = quantile(table, side, share), quantile(table, side, math.sqrt(half * share))
    first, second, stride = abs(inner - table.centre), abs(outer - inner), 0.5 * math.log(half / share)
    index = INDEX_CAUTION * math.log((second + 1e-30) / (first + 1e-30)) / stride
    # The bulk's skew is a far steadier sign of a heavy tail than a few extreme readings.
    opposite = abs(quantile(table, 1 - side, 0.1) - table.centre) + quantum
    skew = abs(quantile(table, side, 0.1) - table.centre) / (opposite + 1e-30)
    index = max(index, indices[2] * math.log(skew + 1e-30), indices[0] * side, 1e-3)
    index = min(index, indices[1] * sample / (sample + INDEX_READINGS))
    step = max(second, LEAST_STEP * first) * (1 + DOUBT / math.sqrt(sample))
    return share, outer + sign * quantum, sign * step * index / -math.expm1(-index * stride), index


@part
def _extrapolate(tail: tuple[float, ...], beyond_share: float) -> float:
    share, start, scale, index = tail
    return start + scale * math.expm1(index * math.log(share / beyond_share)) / index


@part
def _calibrate_table(table: Record, allowed: float, slack: float, span: int, indices: tuple[float, ...]) -> float:
    """Returns the index of the upper tail."""
    table.centre = quantile(table, 0, 0.5)
    table.spread = 0.5 * (quantile(table, 1, 0.1) - quantile(table, 0, 0.1))
    table.grain *= 0.95  # merging raises it again if it must
    log_n, expected = math.log(min(table.total, LARGEST_N)), allowed * table.total
    tau = TAU + TAU_PER_E * math.log(max(allowed / REFERENCE_CHANCE, FINEST_CHANCE))
    table.isolated = max(tau * (log_n / REFERENCE_LOG_N) ** TAU_GROWTH * log_n - 1, 0.1)
    table.hold = HOLD_TAU * (log_n - 0.5 * math.log(span)) - 1
    index = 0.0
    for side in range(2):
        tail = _fit_tail(table, side, table.total / math.sqrt(span), indices)
        rare, index = depth(table, _extrapolate(tail, allowed * VIEW_SHARE), 0.0), tail[3]
        table.usual[side] = quantile(table, side, NEARLY_ALL)
        table.fence[side] = _extrapolate(tail, FENCE_READINGS / table.total)
        table.limit[side] = table.isolated * min(TAIL_SLACK * rare / table.isolated, 1.0) ** TAIL_WEIGHT
        table.rare[side] = rare * (1 + slack * expected**2 / (expected**2 + 1))
        if table.size == 1 and span > 1 and expected < THIN_SAMPLE:
            table.rare[side] = 0  # the median of a sparse count moves for the first time sooner or later
    return index


@part
def calibrate(series: Record, work: Record, tables: Record) -> None:
    allowed, interval, level_index = chance(series, work), series.rhythm.interval, 0.0
    slack = RARE_SLACK * min(allowed / _default_chance(interval), 1.0)
    for view in range(VIEWS):
        table, span = tables[view], SPANS[view]
        together = span + 0.0
        if SEASONAL >> view & 1 and not series.joint:  # a bin's readings share its error
            together = max(together, series.model.rings[DAYS if view in (DAILY, RUN) else WEEKS].width / interval)
        if not table.total >= max(YOUNGEST, YOUNGEST_SPANS * together):
            table.hold = 0
            continue
        # A heavy tail belongs to the series. One view that happens not to show it must not raise the alarms.
        lightest = level_index * (1 if span == 1 else LAGGING_INDEX)
        heaviest = MEAN_TAIL if series.joint and span > 1 else HEAVIEST_TAIL
        # The skew of a seasonal level is the shape of its cycle, and says nothing of its tail.
        skew_tells = allowed < FINE_CHANCE * REFERENCE_CHANCE and not (view == LEVEL and is_seasonal(series.model))
        index = _calibrate_table(table, allowed, slack, span, (lightest, heaviest, SKEW_INDEX * skew_tells))
        level_index = index if view == LEVEL else level_index


@part
def speaks(table: Record, value: float) -> bool:
    return table.hold > 0 and not math.isnan(value)


@part
def can_judge(series: Record) -> bool:
    return series.model.tables[LEVEL].hold > 0
