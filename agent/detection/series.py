"""One reading's way through its own series: expectation, statistics, surprise, episode, and what is learned."""

import math

from ...plugins.units import WEEK
from ..forests.compiled import kernel, part
from . import episodes, expectation, guard, levels, profile, resets, statistics, surprise
from .cycles import median
from .layout import (
    ANOMALOUS,
    DRIFT,
    FIRST_TRAINING,
    JUDGE_ONLY,
    NORMAL,
    PEER,
    SCHEDULE,
    STATISTICS,
    TRUST,
    VALUE,
    Record,
    Z,
)

FIRST_READINGS = 5  # their median is the origin, so that two of them may be wild
HUGE = 1e30  # float32 holds this, and float64 its square
SCHEDULE_READINGS = 28  # by default a version is made every whole number of weeks that holds this many
UNLIKE = 4.0  # a newcomer whose noise differs from its sibling's by this factor starts from nothing after all
EVERY_STATISTIC = (1 << STATISTICS) - 1


@kernel
def advance(block: Record, first_slot: int, works: Record, rows: Record, order: Record) -> None:
    for index in order:
        judge(block[rows[index].slot - first_slot], works[0], rows[index])


@kernel
def accept(one: Record, works: Record, rows: Record) -> None:
    """The operator calls the open episode normal. `rows` is the series' last reading."""
    one[0].episode.trusted = True
    guard.adopt(one[0], works[0], rows[0])


@part
def judge(series: Record, work: Record, row: Record) -> None:
    if not _take(series, work, row):
        return
    profile.advance(series, work, row)
    if series.episode.open and series.episode.trusted and row.use != TRUST:
        guard.adopt(series, work, row)
    expectation.expect(series, work, row)
    is_known = levels.choose(series, work, row)
    # No level that the series has climbed through is wild.
    work.x = min(max(work.x, min(series.bounds[0], series.climb.low), -HUGE), series.bounds[1], HUGE)
    work.step /= work.scale
    expectation.add_short_cycle(series, work)
    if row.resumed or series.window.size == 0 or row.special != series.special:
        statistics.restart(series, work)
    if not row.special:
        resets.follow(series, work, row)
    statistics.measure(series, work, row)
    surprise.weigh(series, work, row, _heard(series, row) * is_known)
    if series.limits[VALUE].isolated and is_known:
        _show(series, work, row)
    is_over = episodes.follow(series, work, row)
    _learn(series, work, row)
    if is_over:
        guard.conclude(series, work, row)
    elif series.episode.open:
        guard.wait(series, work, row)
    row.ended = row.state != NORMAL and not series.episode.open
    if (
        not series.episode.gross
        and row.evidence < episodes.NOTABLE
        and series.pending
        and surprise.is_due(series, work, row)
    ):
        surprise.calibrate(series, row)
        _mark_version(series, work, row)
    series.readings += 1


@part
def _take(series: Record, work: Record, row: Record) -> bool:
    """False for a first reading, which only helps to find the origin."""
    window = series.window
    row.value = min(max(row.value, series.origin - HUGE), series.origin + HUGE) if series.birth else row.value
    row.evidence = row.further = row.surprises[0] = row.surprises[1] = 0
    row.score = row.size = row.expected = row.low = row.high = math.nan
    row.interval = series.interval = row.interval or series.interval
    work.step, window.value, series.time = abs(row.value - window.value), row.value, row.time
    if series.birth:
        series.lowest, series.highest = min(series.lowest, row.value), max(series.highest, row.value)
        return True
    if row.use != JUDGE_ONLY:
        window.last[window.size] = row.value
        window.size += 1
    if window.size == FIRST_READINGS:
        series.origin = series.lowest = series.highest = window.value = median(window.last, FIRST_READINGS)
        reach = surprise.WILD**2 * (window.last[FIRST_READINGS - 2] - window.last[1]) or math.inf
        series.bounds[0], series.bounds[1], series.profile.search_at = -reach, reach, 4 * surprise.FEWEST
        series.birth, window.size = row.time or 1e-3, 0
    return False


@part
def _heard(series: Record, row: Record) -> int:
    """A special day is known only roughly, and a newcomer only by what its peers do."""
    if series.heir:
        return 1 << PEER
    return statistics.OF_RESIDUAL if row.special else EVERY_STATISTIC


@part
def _show(series: Record, work: Record, row: Record) -> None:
    """The expected range, within what the series has shown to be possible."""
    limits, noise = series.limits[Z], work.noise * work.scale * (series.profile.noise > 0)
    below, above = (limits.edges[0], limits.edges[1]) if limits.isolated else (3.0, 3.0)
    centre, expected = limits.centre + 0.0, work.shown + series.origin
    row.score, row.sample = 0, series.tails[0].counts[VALUE]
    row.size = abs(row.value - expected - centre * noise) / ((below + above) / 2 * noise) if noise else math.nan
    row.expected = min(max(expected + centre * noise, series.lowest), series.highest)
    row.low = series.expected[0] = min(max(expected + (centre - below) * noise, series.lowest), series.highest)
    row.high = series.expected[1] = min(max(expected + (centre + above) * noise, series.lowest), series.highest)


@part
def _learn(series: Record, work: Record, row: Record) -> None:
    own, episode = series.profile, series.episode
    levels.learn_special(series, work, row)
    is_learned = row.use != JUDGE_ONLY and not row.special and not series.heir
    is_doubted = episode.gross and row.state == ANOMALOUS and not expectation.is_in_first_week(series, row)
    own.total, own.count = own.total + work.x, own.count + 1
    own.quarantined |= is_doubted or not is_learned
    if is_doubted:  # or two outages would make a cycle
        own.residuals[series.readings % len(own.residuals)] = work.cycle
    if is_learned:
        expectation.learn(series, work, row, episode.gross)
        surprise.learn(series)
    elif series.heir:
        _fit_heir(series, work, row)


@part
def _fit_heir(series: Record, work: Record, row: Record) -> None:
    """A newcomer has its sibling's seasons and tails, at a level of its own."""
    moments = series.special_moments
    levels.note(moments, work, row, series.origin, math.inf)
    series.heir -= 1
    if series.heir == 0:
        series.level_count = 0
        levels.add(series, moments, 0, row.time)
        series.level, series.levels[0].used, moments.count, series.window.size = 1, -math.inf, 0, 0
        surprise.forget(series, statistics.OF_FIT)
        if not 1 / UNLIKE < series.levels[1].scale / max(series.levels[1].gain, levels.TOLERANCE) ** 0.5 < UNLIKE:
            guard.start_over(series, work, row, row.time, False)


@part
def _mark_version(series: Record, work: Record, row: Record) -> None:
    limits, every = series.limits[VALUE], work.retrain_every
    if math.isnan(every):
        every = WEEK * max(math.ceil(SCHEDULE_READINGS * row.interval / WEEK), 1)
    if not limits.isolated:
        return
    if not series.trained:
        row.trained = FIRST_TRAINING
    elif row.time // every > series.retrain_at // every:
        row.trained = SCHEDULE
    elif abs(series.profile.flat - series.trained_level) > limits.edges[0] + limits.edges[1]:
        row.trained = DRIFT
    if row.trained:
        series.trained, series.trained_level, series.retrain_at = True, series.profile.flat, row.time
