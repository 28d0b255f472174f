"""The guard: what becomes of the readings of a gross episode. docs/guard.md has its rules as a table."""

import math

from ...plugins.units import DAY, WEEK
from ..forests.compiled import part
from . import episodes, levels, profile, sketch, statistics, surprise
from .expectation import YOUTH
from .layout import (
    ACCEPTED,
    ACCEPTING_SOON,
    BARRED,
    BINS,
    CALIBRATED,
    DAILY,
    DENSE,
    EMPTY,
    HABIT,
    JITTER6,
    JITTER32,
    LEARN,
    NEW_NORMAL,
    PAST,
    PEER,
    REPEATED,
    ROUTINE,
    SAFE,
    SCATTERED,
    STATISTICS,
    WEEKLY,
    Record,
    Z,
)

BOUND_SHARE = 0.5  # the paper's bounds are asymptotic; at these sample sizes half of them already masks
ALIKE = 2.0  # episodes are of one kind if their sizes differ by less than this factor
TIMES = 3  # of one kind make a habit or a routine
ACCEPT_TIME, ACCEPT_READINGS = 3 * DAY, 14  # outlasts a weekend
WARN_AT = 0.75  # of `accept_after`
WORSENING = 0.7  # the correlation of an episode's residuals with time, from which it is a ramp
MONTH = 30 * DAY


@part
def accept_after(series: Record) -> float:
    """By default no longer than the model's own history, which is all that says that the episode is wrong."""
    if not math.isnan(series.accept_after):
        return series.accept_after
    age = (series.episode.start if series.episode.open else series.time) - series.birth
    return max(min(ACCEPT_TIME, age), ACCEPT_READINGS * series.interval)


@part
def conclude(series: Record, work: Record, row: Record) -> None:
    """The episode is over: learn it, leave it out, or expect it from now on."""
    episode = series.episode
    if episode.trusted:
        adopt(series, work, row)
        return
    if episode.gross:
        _report(episode, row, BARRED if episode.barred else _verdict(series, row))
    if row.verdict in (DENSE, SCATTERED, REPEATED, BARRED):
        surprise.drop_pending(series)
    elif episode.gross or episode.held < episodes.SETTLING:  # a long mild one may be the start of a creep
        surprise.calibrate(series, row)
    if row.verdict == HABIT:
        profile.release(series.profile, episode.start + row.local - row.time)
    if episode.gross or episodes.lead_of(episode):
        statistics.restart(series, work)
    episode.open = episode.gross = False


@part
def wait(series: Record, work: Record, row: Record) -> None:
    """Take an episode that goes on for the new normal, once it has lasted and with warning."""
    episode, allowed = series.episode, accept_after(series)
    is_young = episode.start - series.birth < ACCEPT_TIME
    is_worsening = not is_young and _drift(episode) * episode.side > WORSENING
    has_stopped = row.value == 0 and episodes.has_collapsed(series, work, row)
    if row.use != LEARN or is_worsening or has_stopped or _is_failing(series):
        episode.accept_from, episode.warned = row.time, False
    elif episode.gross and episode.warned and episode.quiet == 0 and row.time - episode.accept_from >= allowed:
        adopt(series, work, row)
    elif not episode.warned and row.time - episode.accept_from >= min(WARN_AT * allowed, allowed - row.interval):
        episode.warned = episode.gross
        row.verdict, row.until = ACCEPTING_SOON * episode.gross, episode.accept_from + allowed


@part
def adopt(series: Record, work: Record, row: Record) -> None:
    """Make the episode normal. Its level is learned and not its readings, which would excuse anything as far out."""
    episode = series.episode
    _report(episode, row, ACCEPTED if episode.trusted else NEW_NORMAL)
    is_ramp = abs(_drift(episode)) > WORSENING
    is_young = episode.start - series.birth < ACCEPT_TIME
    if is_ramp and is_young:  # a trend from the start, or the first morning
        profile.release(series.profile, episode.start + row.local - row.time)
        surprise.calibrate(series, row)
    elif is_ramp or (is_young and not episode.trusted):  # no level describes a ramp, and a young one was only a guess
        start_over(series, work, row, episode.start, is_young)
    else:
        surprise.drop_pending(series)
        levels.add(series, episode.moments, 0, row.time)
        unfit = 0 if episode.trusted else statistics.OF_FIT
        for index in (PEER, JITTER6, JITTER32):
            unfit |= int(abs(episode.typical[index]) > 1) << index
        surprise.forget(series, unfit)
    episode.open, episode.gross, series.window.size = False, False, 0


@part
def start_over(series: Record, work: Record, row: Record, time: float, keeps_seasons: bool) -> None:
    """Go on as a series that was born at this time."""
    own, start = series.profile, time + row.local - row.time
    own.first, own.flat = profile.bin_of(own, start), row.value - series.origin
    if not keeps_seasons:
        own.hour_counts[:] = 0
        for bin_ in range(own.head - BINS + 1, own.first):
            own.states[bin_ % BINS] = EMPTY
    profile.release(own, start)
    series.birth, series.learned, series.level_count, own.biases[:], own.tries[:] = time, 0, 0, 0, 0
    surprise.forget(series, (1 << STATISTICS) - 1)
    profile.forecast(series, work)


@part
def _drift(episode: Record) -> float:
    return levels.drift(episode.moments) if episode.held > ACCEPT_READINGS else 0.0


@part
def _is_failing(series: Record) -> bool:
    return series.counts_errors and series.episode.side > 0


@part
def _report(episode: Record, row: Record, verdict: int) -> None:
    row.verdict, row.since, row.until, row.count = verdict, episode.start, episode.end, episode.held


@part
def _verdict(series: Record, row: Record) -> int:
    """Also remembers the episode, and makes a routine of it."""
    episode, (expected, value, _) = series.episode, series.episode.moments.means
    start, shift = episode.start + row.local - row.time, value - expected
    period, times = _repeats(series, row, start, shift)
    alike = 1
    for earlier in series.past:
        alike += earlier.shift * shift > 0 and earlier.weight > episode.held * abs(shift) / ALIKE
    for index in range(PAST - 1, 0, -1):
        series.past[index] = series.past[index - 1]
    latest = series.past[0]
    latest.start, latest.date, latest.shift, latest.weight = start, episode.date, shift, episode.held * abs(shift)
    age, may_learn = row.time - series.birth, series.accept_after != math.inf and not _is_failing(series)
    # A daily export has few episodes, so two on one date are no chance.
    if times + (period == MONTH and row.interval >= DAY) >= TIMES and may_learn:
        row.bound = period
        if period == MONTH:
            levels.add(series, episode.moments, -latest.date, row.time)
            surprise.drop_pending(series)
        else:
            unsure = abs(shift) * (row.interval < series.profile.width)  # a bin's mean does not say where in it
            profile.make_routine(series.profile, start, DAILY if period == DAY else WEEKLY, unsure)
        return ROUTINE
    if alike >= TIMES and age < (YOUTH if may_learn else WEEK):
        return HABIT
    # Pelletier 2024, section 6.3: more than n^(tau/2) readings of one kind hide the next.
    limits, side = series.limits[Z], int(episode.side > 0)
    row.bound = math.floor(BOUND_SHARE * math.exp((limits.isolated + 1) / 2))
    far = max(surprise.CLEAR * limits.edges[side] + episode.side * limits.centre, episode.reach[side] / ALIKE)
    strays = sketch.beyond(series.tails[CALIBRATED].sketches[Z, side], far)[1]
    if episode.far + strays > row.bound:
        return DENSE if episode.far > row.bound else SCATTERED
    return REPEATED if times > 1 else SAFE


@part
def _repeats(series: Record, row: Record, start: float, shift: float) -> tuple[float, int]:
    """The period with which the like of this episode has come most often lately, and how often."""
    best, most, lasted = 0.0, 1, series.episode.end - series.episode.start
    date = series.episode.date
    for period in (DAY, WEEK, MONTH):
        times, is_unbroken = 1, False
        for earlier in series.past:
            periods = round((start - earlier.start) / period)
            off = abs(start - earlier.start - periods * period) if period < MONTH else DAY * (earlier.date != date)
            is_alike = 1 / ALIKE < earlier.shift / shift < ALIKE and off <= max(profile.JITTER, row.interval / 2)
            times += is_alike and 1 <= periods <= TIMES + 1  # a job may skip a weekend
            is_unbroken |= is_alike and periods == 1
        if is_unbroken and times > most and lasted + row.interval < period / 2:
            best, most = period, times
    return best, most
