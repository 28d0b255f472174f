"""Remembered clusters: past incidents, among which the guard finds routines, and which then excuse their like."""

import math

from ...plugins.units import DAY, HOUR, WEEK
from ..forests.compiled import part
from .layout import CLUSTERS, DAILY, LEVEL, WEEKLY, Record

ANY_TIME = -1.0  # the period of a cluster that the operator accepted
JITTER = HOUR / 2  # by which a job may start early or late
JITTER_SHARE = 0.08  # of its length, for a long one
ALIKE = 0.35  # share of their distance from normal by which two clusters may differ
EARLIER_TIMES = 2  # so the third time makes a routine
PERIODS_APART = 4  # at most, between those times: a job may skip a weekend
OBJECTION = 1.5  # strength of a seasonal view
LONGEST = 0.75  # of its period; more is a shift with pauses
UNUSED_PERIODS = 4  # after which a routine is forgotten


@part
def remember(model: Record, start: float, end: float, local: float) -> Record:
    """An entry for a new cluster, in place of the one least worth keeping. The caller fills in its values."""
    chosen, least = 0, math.inf
    for index in range(CLUSTERS):
        cluster = model.clusters[index]
        worth = cluster.end + WEEK * cluster.left_out if cluster.readings else -math.inf
        if cluster.readings and cluster.until > local:
            worth = cluster.until + WEEK
        if worth < least:
            chosen, least = index, worth
    cluster = model.clusters[chosen]
    cluster.start, cluster.end, cluster.period, cluster.until, cluster.left_out = start, end, 0, -math.inf, False
    cluster.normal, cluster.visits, cluster.stay = model.tables[LEVEL].centre, 0, 0
    return cluster


@part
def _slack(series: Record, cluster: Record) -> float:
    return max(JITTER, series.rhythm.interval / 2, JITTER_SHARE * (cluster.end - cluster.start))


@part
def _margin(cluster: Record) -> float:
    return ALIKE * abs(cluster.typical - cluster.normal)


@part
def _covers(cluster: Record, x: float) -> bool:
    return cluster.low - _margin(cluster) <= x <= cluster.high + _margin(cluster)


@part
def alike(cluster: Record, earlier: Record) -> bool:
    return abs(cluster.typical - earlier.typical) <= _margin(cluster) + (cluster.high - cluster.low) / 2


@part
def repeats(series: Record, cluster: Record, earlier: Record, period: float) -> bool:
    """Whether `earlier` is much the same cluster, a few whole periods before."""
    apart = cluster.start - earlier.start
    periods = math.floor(apart / period + 0.5)
    slack = _slack(series, cluster)
    return (
        earlier.readings > 0
        and 1 <= periods <= PERIODS_APART
        and abs(apart - periods * period) <= slack
        and abs(cluster.end - earlier.end - periods * period) <= 2 * slack
        and alike(cluster, earlier)
    )


@part
def period_of(series: Record, work: Record, cluster: Record) -> float:
    """The period with which a cluster has kept coming back, or 0.

    One earlier time is enough if the series had then never been through that time of day or week before.
    """
    birth = series.model.birth + work.local - work.time
    for period in (DAY, WEEK):
        times = 0
        for index in range(CLUSTERS):
            earlier = series.model.clusters[index]
            if repeats(series, cluster, earlier, period):
                times += 1 + (earlier.start < birth + period)
        if (
            times >= EARLIER_TIMES
            and cluster.end - cluster.start < LONGEST * period
            and period > 1.5 * series.rhythm.interval
        ):
            return period
    return 0.0


@part
def _returns(series: Record, work: Record, cluster: Record) -> bool:
    """Whether the reading in hand is back to normal from a cluster's level. The window's views see that as a change."""
    if abs(work.x - cluster.normal) <= _margin(cluster):
        for index in range(series.window.size):
            if _covers(cluster, series.window.values[index] + 0.0):
                return True
    return False


@part
def excuse(series: Record, work: Record) -> float:
    """The period of a routine or accepted cluster that the reading in hand belongs to, or 0."""
    for index in range(CLUSTERS):
        cluster = series.model.clusters[index]
        if cluster.readings == 0 or cluster.until < work.local:
            continue
        if cluster.period == ANY_TIME:
            if _covers(cluster, work.x) or _returns(series, work, cluster):
                return ANY_TIME
            continue
        slack, centre, margin = _slack(series, cluster), cluster.normal, _margin(cluster)
        due = (work.local - cluster.start + slack) % cluster.period <= cluster.end - cluster.start + 2 * slack
        within = min(cluster.low, centre) - margin <= work.x <= max(cluster.high, centre) + margin
        # What the rings find wrong at this time, if it is not the job appearing, is news: it may be missing.
        objects = DAILY <= work.basis <= WEEKLY and work.strengths[work.basis] > OBJECTION
        if due and within and not (objects and (work.x - work.centre) / (cluster.typical - centre) < 0.5):
            cluster.until = work.local + UNUSED_PERIODS * cluster.period
            return cluster.period
    return 0.0


@part
def excuses(model: Record, x: float, local: float) -> bool:
    """Whether x is the level of some routine or accepted cluster, at whatever time."""
    for index in range(CLUSTERS):
        cluster = model.clusters[index]
        if cluster.readings and cluster.until >= local and _covers(cluster, x):
            return True
    return False
