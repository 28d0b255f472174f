"""An episode: a stretch of anomalous readings. It is held by the model from before it, until the series is back."""

import math

from ...plugins.units import HOUR, MINUTE
from ..forests.compiled import part
from . import levels
from .expectation import BIAS_MEMORY, memory
from .layout import ANOMALOUS, JUDGE_ONLY, QUIET, SHARE, STATISTICS, TRUST, WARY, Record, Z
from .surprise import CLEAR

NOTABLE = 1.4  # the evidence that begins an episode, and the least that a monitor of one series alerts on
GROSS = 2.0  # times that, from which on the readings are quarantined
BACK = 1 / 3  # an episode goes on while it is this share of what it was, or clearly unusual
SETTLING = 8  # readings that it takes to know what an episode is like
QUIET_TIME = 2 * MINUTE  # so that a fast series does not flap
COLLAPSED = 0.1  # a reading that is no more than this share of what was expected


@part
def quiet_readings(interval: float) -> int:
    """So many normal readings in a row end an anomaly."""
    return 1 if interval >= HOUR else min(max(round(QUIET_TIME / interval), 2), SETTLING)


@part
def has_collapsed(series: Record, work: Record, row: Record) -> bool:
    return work.ratios[SHARE] < -CLEAR and row.value <= COLLAPSED * (work.shown + series.origin)


@part
def follow(series: Record, work: Record, row: Record) -> bool:
    """Count the reading to an episode if there is one, and say whether that is over."""
    episode = series.episode
    if not episode.open:
        row.further = 0
        if row.evidence < NOTABLE and not (row.use == TRUST and abs(work.ratios[Z]) > 1):
            return False
        _begin(episode, row)
    episode.readings += 1
    episode.trusted |= row.use == TRUST
    episode.barred |= row.use in (JUDGE_ONLY, WARY)
    episode.gross |= work.guard and row.evidence > GROSS * NOTABLE
    z, lead = series.window.statistics[Z], lead_of(episode)
    if row.evidence > episode.peak:
        episode.peak, episode.side = row.evidence, 1 if z > 0 else -1
    if episode.readings <= SETTLING or abs(z) <= CLEAR * episode.reach[int(z > 0)] or abs(work.ratios[Z]) < CLEAR:
        row.further = 0
    episode.reach[int(z > 0)] = max(episode.reach[int(z > 0)], abs(z))
    ratio = work.ratios[lead] * math.copysign(1, episode.typical[lead]) if lead else 0.0
    back = min(BACK * abs(episode.typical[lead]), CLEAR)
    holds = (
        ratio > back or has_collapsed(series, work, row) if lead else row.evidence >= NOTABLE or episode.readings == 1
    )
    holds = holds or row.further >= NOTABLE
    if holds:
        episode.quiet, episode.held, episode.end = 0, episode.readings, row.time
        episode.far += ratio > CLEAR or episode.readings == 1
        for index in range(Z, STATISTICS):
            episode.typical[index] += (work.ratios[index] - episode.typical[index]) / min(episode.readings, SETTLING)
        levels.note(episode.moments, work, row, series.origin, memory(BIAS_MEMORY, row))
    else:
        episode.quiet += 1
    row.state, row.since, row.settled = ANOMALOUS if holds else QUIET, episode.start, episode.readings > SETTLING
    # In a long outage, some reading will look normal.
    return episode.quiet >= quiet_readings(row.interval) + int(math.log2(episode.held) / 2)


@part
def lead_of(episode: Record) -> int:
    """The quickest statistic that shows the episode clearly, and so will be the first to show its end; or 0."""
    for index in range(Z, STATISTICS):
        if abs(episode.typical[index]) > CLEAR:
            return index
    return 0


@part
def _begin(episode: Record, row: Record) -> None:
    episode.open, episode.gross, episode.trusted, episode.barred, episode.warned = True, False, False, False, False
    episode.start, episode.accept_from, episode.date = row.time, row.time, row.date
    episode.readings = episode.held = episode.far = episode.quiet = 0
    episode.peak, episode.moments.count = -1, 0
    episode.typical[:], episode.reach[:] = 0, 0
