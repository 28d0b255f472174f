"""Retraining from a series' own state: expire what is old, screen what is left, and confirm the candidate.

The shadow tables hold the candidate, so this runs only while no incident is open.
"""

import math

from ...plugins.units import WEEK
from ..forests.compiled import part
from . import guard, notes, routines, seasons, tables, trend
from .layout import LEVEL, VIEWS, WINDOW, Record
from .thresholds import calibrate

SCHEDULE_READINGS = 28  # the default period is whole weeks that hold at least this many readings
DRIFT_SPREADS = 3.0
FIRST_SCREEN = 64  # readings; young series are screened each time that they grow by half
LARGEST_CLUSTER = 0.3  # share of the sample; more is a second mode
DENSITY = 0.6  # share of the readings in its period that a cluster must hold
APART = 0.3  # its distance from the rest, in ranges of the rest; a shift of 6 deviations has 0.4
VALLEY = 0.25  # the density at the rest's edge, as a share of its own; the first peak of a cycle has 0.5 or more
FLAGGED_MORE = 4  # recent readings that a candidate may flag beyond those that the model does


@part
def period(series: Record, work: Record) -> float:
    if math.isnan(work.retrain_every):
        return WEEK * max(math.ceil(SCHEDULE_READINGS * series.rhythm.interval / WEEK), 1)
    return work.retrain_every


@part
def _expire(table: Record, oldest: int, most: float) -> None:
    tables.unlearn(table, guard.EARLIEST, oldest)
    if table.total > most:
        for index in range(table.size):
            table.counts[index] = 1 + (table.counts[index] - 1) * most / table.total
        tables.prune(table)


@part
def _near(table: Record, x: float, reach: float) -> float:
    """The number of readings within reach of x."""
    return tables.beyond(table, 1, x - reach) + tables.beyond(table, 0, x + reach) - table.total


@part
def _stands_apart(level: Record, side: int, rank: int, median: float) -> bool:
    """Whether the knots up to `rank` are far from the rest, across a gap or a valley. A cycle's peak has neither."""
    inner = level.values[tables.outermost(level, side, rank)]
    edge = level.values[tables.outermost(level, side, rank + 1)]
    distance, rest = abs(median - edge), abs(edge - level.values[tables.outermost(level, 1 - side, 0)])
    valley = _near(level, edge, distance / 3) <= VALLEY * _near(level, median, distance / 3) + 1
    return distance > APART * rest and (valley or abs(inner - edge) > distance / 2)


@part
def _hidden_cluster(series: Record, work: Record, side: int) -> tuple[int, int, float, float]:
    """The first and last stamp, size and median of a past episode that stands apart at one end of the levels."""
    level, interval = series.shadow[LEVEL], series.rhythm.interval
    first, last, count, found = 2**31, guard.EARLIEST, 0.0, (0, 0, 0.0, 0.0)
    for rank in range(level.size - 1):
        index = tables.outermost(level, side, rank)
        first, last, count = min(first, level.born[index]), max(last, level.seen[index]), count + level.counts[index]
        if count > LARGEST_CLUSTER * level.total or last > work.stamp - WINDOW * interval:
            break
        if count > guard.dense_bound(series.model) and count >= DENSITY * (last - first) / interval:
            median = tables.quantile(level, side, count / 2 / level.total)
            if _stands_apart(level, side, rank, median):
                found = (first, last, count, median)
    return found


@part
def _screen(series: Record, work: Record) -> None:
    """Leave out an outage that came before the model could judge it, or that was taken for a new normal and ended."""
    model, shift = series.model, work.local - work.time
    for side in range(2):
        first, last, count, median = _hidden_cluster(series, work, side)
        start, end = model.birth + first, model.birth + last
        if count == 0 or model.slope != 0 or routines.excuses(model, median, work.local):
            continue
        for view in range(VIEWS):
            tables.unlearn(series.shadow[view], first, last + int(2 * WINDOW * series.rhythm.interval))
        seasons.mark(model, start + shift, end + shift, seasons.LEFT_OUT)
        trend.restart(model)
        work.forget[0], work.forget[1] = start, end + WINDOW * series.rhythm.interval
        cluster = routines.remember(model, start + shift, end + shift, work.local)
        cluster.low = cluster.high = cluster.typical = median
        cluster.readings, cluster.left_out = count, True
        entry = notes.note(series, work, notes.HIDDEN, notes.ANOMALY)
        entry.start, entry.end, entry.count, entry.bound = start, end, count, guard.dense_bound(model)
        return


@part
def _flagged(series: Record, level: Record) -> int:
    flagged = 0
    for index in range(series.window.size):
        flagged += tables.depth(level, series.window.values[index] + 0.0, 0.0) < level.hold
    return flagged


@part
def fails_replay(series: Record, candidate: Record) -> bool:
    """Whether a candidate's level table misses an old cluster or flags recent readings, where the model does not."""
    level = series.model.tables[LEVEL]
    if level.hold > 0 and candidate.hold == 0:
        return True
    flags = not series.incident.open and _flagged(series, candidate) > _flagged(series, level) + FLAGGED_MORE
    return flags or guard.masks_a_cluster(series.model, candidate)


@part
def _retrain(series: Record, work: Record, cause: int) -> None:
    """A cause of 0 is the screening of a young series, which makes no version unless it finds something."""
    model, memory, noted = series.model, guard.memory(series), work.noted
    tables.copy_all(model.tables, series.shadow)
    for view in range(VIEWS):
        _expire(series.shadow[view], int(work.stamp - memory), memory / series.rhythm.interval)
    if work.guard and not series.joint:
        _screen(series, work)
    calibrate(series, work, series.shadow)
    if work.guard and work.noted == noted and fails_replay(series, series.shadow[LEVEL]):
        entry = notes.note(series, work, notes.REJECTED, notes.ANOMALY)
        entry.start, entry.end, entry.count = work.time - memory, work.time, series.shadow[LEVEL].total
        # Old knots must not be kept for ever because of this: the next candidate is not held to the same clusters.
        for index in range(len(model.clusters)):
            model.clusters[index].left_out = False
        return
    tables.copy_all(series.shadow, model.tables)
    if cause:
        mark_version(series, work, cause)


@part
def mark_version(series: Record, work: Record, cause: int) -> None:
    model = series.model
    model.trained, model.trained_centre = True, model.tables[LEVEL].centre
    model.trained_spread = model.tables[LEVEL].spread if cause != notes.FIRST_TRAINING else math.inf
    notes.note(series, work, cause, notes.ANOMALY)


@part
def retrain_if_due(series: Record, work: Record, period_ended: bool) -> None:
    model, cause = series.model, -1
    if work.time >= series.retrain_at:
        every = period(series, work)
        cause = notes.SCHEDULE if series.retrain_at > -math.inf else cause
        series.retrain_at = (math.floor(work.time / every) + 1) * every
    elif period_ended and model.trail.size > 0 and model.period.length >= WEEK / 7:
        moved = abs(model.trail.means[model.trail.size - 1] - model.trained_centre)
        cause = notes.DRIFT if moved > DRIFT_SPREADS * model.trained_spread > 0 else cause
    if cause < 0 and max(series.screen_at, FIRST_SCREEN) <= model.learned <= guard.MEMORY_READINGS:
        series.screen_at, cause = model.learned * 5 // 4, 0
    if cause >= 0:
        _retrain(series, work, cause)
        if cause == notes.DRIFT:
            model.trained_centre = model.trail.means[max(model.trail.size - 1, 0)]
