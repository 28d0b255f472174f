"""The guard: what becomes of the readings that an incident held in quarantine.

They have been learned by the shadow tables only. A verdict either makes the shadow the model or drops it.
"""

import math

from . import notes, routines, seasons, tables, trend
from .layout import ALL_VIEWS, CLUSTERS, DAILY, DAY, LEVEL, VIEWS, WEEKLY, WINDOW, Record, part
from .thresholds import calibrate, weigh

# The paper's bound for a dense cluster is asymptotic. At these sample sizes one that is 2 to 3 times smaller masks.
BOUND_SHARE = 0.4
REPLAY_SCORE = 1.5  # a repeat must still score this on the candidate, for its readings will vary
MASKED_HOLD = 1.5  # and the same for the level of an old cluster
ECHO = 8  # an incident longer than this has bent the local views
OWN_SAMPLE = 256  # readings at a new level that are enough to forget the old one
ACCEPT_READINGS = 14
ACCEPT_TIME = 3 * DAY  # outlasts a weekend
MEMORY_READINGS = 4096
MEMORY_RANGE = (28 * DAY, 730 * DAY)
EARLIEST = -(2**31)


@part
def memory(series: Record) -> float:
    """How long a reading is remembered, in seconds."""
    return min(max(MEMORY_READINGS * series.rhythm.interval, MEMORY_RANGE[0]), MEMORY_RANGE[1])


@part
def accept_after(series: Record) -> float:
    if not math.isnan(series.settings.accept_after):
        return series.settings.accept_after
    interval = series.rhythm.interval
    until = series.incident.start if series.incident.open else series.rhythm.time
    return min(
        max(ACCEPT_TIME, ACCEPT_READINGS * interval), max(until - series.model.birth, ACCEPT_READINGS * interval)
    )


@part
def dense_bound(model: Record) -> float:
    """Pelletier 2024, section 6.3: a cluster of more than n^(tau/2) hides its own kind."""
    return max(math.floor(BOUND_SHARE * model.tables[LEVEL].total ** (model.tau / 2)), 1.0)


@part
def scattered_bound(model: Record) -> float:
    """The same section: n^nu scattered points are harmless while 3 nu < tau."""
    return float(math.floor(model.tables[LEVEL].total ** (model.tau / 3)))


@part
def _holds(level: Record, x: float) -> bool:
    return level.hold > MASKED_HOLD * (tables.height(level, x, 0.0) - 1)


@part
def masks_a_cluster(model: Record, candidate: Record) -> bool:
    """Whether a candidate's level table misses a cluster that was left out, and that the model still catches."""
    for index in range(CLUSTERS):
        cluster = model.clusters[index]
        x = cluster.typical + 0.0
        if cluster.readings and cluster.left_out and _holds(model.tables[LEVEL], x) and not _holds(candidate, x):
            return True
    return False


@part
def _danger(series: Record, work: Record) -> tuple[int, float]:
    """Why the quarantine must be left out, or may be learned; and the bound that says so."""
    incident, model = series.incident, series.model
    if incident.far == 0:
        return notes.MILD, 0.0
    if incident.far > dense_bound(model):
        return notes.DENSE, dense_bound(model)
    table = model.tables[incident.far_view]
    strays = tables.beyond(table, incident.far_side, table.fence[incident.far_side] + 0.0)
    if strays > 0 and strays + incident.far > scattered_bound(model):
        return notes.ADDS_UP, scattered_bound(model)
    repeat = weigh(series, work, series.shadow, incident.peak_views, ALL_VIEWS)
    if repeat < REPLAY_SCORE <= incident.peak / 2 or masks_a_cluster(model, series.shadow[LEVEL]):
        return notes.FAILS_REPLAY, 0.0
    return notes.SAFE, dense_bound(model)


@part
def _remember(series: Record, work: Record) -> Record:
    incident = series.incident
    end = incident.local_start + incident.end - incident.start
    cluster = routines.remember(series.model, incident.local_start, end, work.local)
    cluster.low, cluster.high, cluster.readings = incident.low, incident.high, incident.held
    cluster.typical = incident.total / incident.anomalous
    return cluster


@part
def trust(series: Record, cluster: Record, local: float) -> None:
    """Stop alerting on a cluster's level, if it is an unusual one, for as long as the tables need to learn it."""
    level = series.model.tables[LEVEL]
    if not level.usual[0] <= cluster.typical <= level.usual[1]:
        cluster.period, cluster.until = routines.ANY_TIME, local + memory(series)
    for index in range(CLUSTERS):
        other = series.model.clusters[index]
        other.left_out &= not cluster.low <= other.typical <= cluster.high


@part
def judge_quarantine(series: Record, work: Record) -> None:
    """The incident is over: learn it, leave it out, or make it a routine."""
    incident, model = series.incident, series.model
    calibrate(series, work, series.shadow)
    verdict, bound = _danger(series, work)
    cluster = _remember(series, work)
    period = routines.period_of(series, work, cluster)
    if incident.accepted:
        verdict = notes.TRUSTED
        trust(series, cluster, work.local)
    elif period > 0:
        verdict, bound = notes.ROUTINE, period
        _adopt_routine(series, cluster, period)
    cluster.left_out = notes.DENSE <= verdict <= notes.FAILS_REPLAY
    if not cluster.left_out:
        tables.copy_all(series.shadow, model.tables)
    elif incident.held > ECHO:
        series.window.size = 0
    if verdict == notes.MILD or verdict == notes.TRUSTED:
        seasons.mark(model, cluster.start, cluster.end, seasons.LEARNED)
    notes.note(series, work, verdict, notes.ANOMALY).bound = bound


@part
def _adopt_routine(series: Record, cluster: Record, period: float) -> None:
    model = series.model
    for index in range(CLUSTERS):
        earlier = model.clusters[index]
        if routines.repeats(series, cluster, earlier, period):
            seasons.mark(model, earlier.start, earlier.end, seasons.LEARNED)
            earlier.readings = 0
    seasons.mark(model, cluster.start, cluster.end, seasons.LEARNED)
    cluster.period, cluster.until = period, cluster.end + routines.UNUSED_PERIODS * period
    # The rings now expect it. What it did to the seasonal tables until now would hide it at any other time.
    for view in range(DAILY if period == DAY else WEEKLY, WEEKLY + 1):
        table, before = series.shadow[view], model.tables[view]
        if not series.joint and before.hold > 0:
            reach = max(abs(cluster.typical - model.tables[LEVEL].centre) / 2, before.spread * 4)
            for index in range(table.size):
                table.counts[index] *= abs(table.values[index] - before.centre) < reach
            tables.prune(table)


@part
def adopt_new_normal(series: Record, work: Record) -> None:
    """Make the shadow the model. The seasons from before the shift would keep it anomalous for weeks, so they go."""
    incident, model = series.incident, series.model
    tables.copy_all(series.shadow, model.tables)
    if incident.readings >= OWN_SAMPLE:
        for view in range(VIEWS):
            onset = incident.start + WINDOW * series.rhythm.interval
            tables.unlearn(model.tables[view], EARLIEST, int(onset - model.birth))
        work.forget[0], work.forget[1] = -1e300, incident.start
    if not series.joint:
        tables.clear(model.tables[DAILY])
        tables.clear(model.tables[WEEKLY])
    seasons.mark(model, incident.local_start - MEMORY_RANGE[1], incident.local_start, seasons.LEFT_OUT)
    seasons.mark(model, incident.local_start + series.rhythm.interval, work.local, seasons.LEARNED)
    trend.restart(model)
    for index in range(CLUSTERS):
        model.clusters[index].left_out = False
    if incident.accepted and incident.readings < OWN_SAMPLE:
        trust(series, _remember(series, work), work.local)
    model.repeats = max(model.repeats, model.learned * work.stuck)
    series.window.flat_rarity, series.calibrate_in = 1.0, 0
    model.trained_spread = math.inf  # this is the drift; it needs no second version
    notes.note(series, work, notes.TRUSTED if incident.accepted else notes.NEW_NORMAL, notes.ANOMALY)
    notes.note(series, work, notes.TRAINED_BY_OPERATOR if incident.accepted else notes.TRAINED_NEW_NORMAL, 0)
