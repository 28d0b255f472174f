"""The guard: what becomes of the readings that an incident held in quarantine.

They have been learned by the shadow tables only. A verdict either makes the shadow the model or drops it.
"""

import math

from ...plugins.units import DAY
from ..forests.compiled import part
from . import notes, routines, seasons, tables, trend
from .evidence import weigh
from .layout import ALL_VIEWS, CLUSTERS, DAILY, LEVEL, OFFSET, RUN, WEEKLY, Record
from .thresholds import calibrate

# The paper's bounds are asymptotic. At these sample sizes a cluster that is 2 to 3 times smaller masks.
BOUND_SHARE = 0.5
FIRM_READINGS = 48  # so many that hold an incident firmly are a cluster, however wide the fences
FEW_VALUES = 16  # a table with fewer knows too little of its tail to call a short incident foreign
GROSS = 2.0  # an incident that scored this must still be caught by a candidate that learned it
GROSS_READINGS = 4  # as must one with so many foreign readings
CLUMP = 4  # from this many foreign readings on, the candidate must also hold a long repeat open
CLUMP_HOLD = 1.75  # and this firmly
MASKED_HOLD = 1.5  # how firmly the level of an old cluster must hold an incident open
# A level is a second normal once the series has come to it so often, and has spent this share of its life there.
VISITS = 3
SECOND_SHARE = 0.3
WIDER = 1.5  # the most that it may widen the usual range: in a small sample, one reading hides all milder ones
ECHO = 8  # an incident longer than this has bent the window's views
KNOWN_LEVEL = 256  # readings at an accepted level after which the tables need no help with it
ACCEPT_READINGS = 14
ACCEPT_TIME = 3 * DAY  # outlasts a weekend
MEMORY_READINGS = 16384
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
    """Pelletier 2024, section 6.3: a cluster of more than n^(tau/2) hides its own kind. n^tau is e^threshold."""
    return float(max(math.floor(BOUND_SHARE * math.exp((model.tables[LEVEL].isolated + 1) / 2)), 1))


@part
def scattered_bound(model: Record) -> float:
    """The same section: n^nu scattered points are harmless while 3 nu < tau."""
    return float(math.floor(BOUND_SHARE * math.exp((model.tables[LEVEL].isolated + 1) / 3)))


@part
def _masks(model: Record, candidate: Record, x: float, firmness: float) -> bool:
    """Whether the model would hold an incident at this level firmly open, and a candidate's level table would not."""
    level = model.tables[LEVEL]
    held = level.hold > firmness * tables.depth(level, x, 0.0)
    return held and candidate.hold <= firmness * tables.depth(candidate, x, 0.0)


@part
def masks_a_cluster(model: Record, candidate: Record) -> bool:
    for index in range(CLUSTERS):
        cluster = model.clusters[index]
        if cluster.readings and cluster.left_out and _masks(model, candidate, cluster.typical + 0.0, MASKED_HOLD):
            return True
    return False


@part
def _is_second_level(series: Record, work: Record, cluster: Record) -> bool:
    """Count a cluster in with those of its level that were left out before."""
    model = series.model
    for index in range(CLUSTERS):
        earlier = model.clusters[index]
        if earlier.left_out and earlier.visits > cluster.visits and routines.alike(cluster, earlier):
            cluster.visits, cluster.stay = earlier.visits, earlier.stay
    cluster.visits += 1
    cluster.stay += series.incident.far * series.rhythm.interval
    often = cluster.visits >= VISITS and cluster.stay > SECOND_SHARE * (work.time - model.birth)
    return often and series.settings.accept_after != math.inf


@part
def _danger(series: Record, work: Record, cluster: Record) -> tuple[int, float]:
    """Why the quarantine must be left out, or may be learned; and the bound that says so."""
    incident, model = series.incident, series.model
    table, dense = model.tables[incident.far_view], dense_bound(model)
    if incident.firm > FIRM_READINGS:
        incident.far = max(incident.far, incident.firm)
    if incident.far == 0:
        return notes.MILD, 0.0
    if incident.far > dense:
        return notes.DENSE, dense
    if table.size < FEW_VALUES:
        return notes.SAFE, dense
    strays = tables.beyond(table, incident.far_side, table.fence[incident.far_side] + 0.0)
    if strays > 0 and strays + incident.far > scattered_bound(model):
        return notes.ADDS_UP, scattered_bound(model)
    gross = incident.peak >= GROSS or incident.far >= GROSS_READINGS
    missed = gross and weigh(series, work, series.shadow, incident.peak_views, ALL_VIEWS) < 1
    before, after = model.tables[LEVEL].usual, series.shadow[LEVEL].usual
    missed |= gross and after[1] - after[0] > WIDER * (before[1] - before[0])
    if incident.far + strays >= CLUMP:
        missed |= _masks(model, series.shadow[LEVEL], cluster.typical + 0.0, CLUMP_HOLD)
    return (notes.FAILS_REPLAY, 0.0) if missed or masks_a_cluster(model, series.shadow[LEVEL]) else (notes.SAFE, dense)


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
    cluster = _remember(series, work)
    verdict, bound = _danger(series, work, cluster)
    period = routines.period_of(series, work, cluster)
    if incident.accepted:
        verdict = notes.TRUSTED
        trust(series, cluster, work.local)
    elif period > 0:
        verdict, bound = notes.ROUTINE, period
        _adopt_routine(series, cluster, period)
    elif verdict in notes.LEFT_OUT and _is_second_level(series, work, cluster):
        verdict, bound = notes.SECOND_LEVEL, cluster.visits + 0.0
        cluster.low = cluster.high = cluster.typical  # what lies between the two levels is not excused
        trust(series, cluster, work.local)
    cluster.left_out = verdict in notes.LEFT_OUT
    if not cluster.left_out:
        tables.copy_all(series.shadow, model.tables)
    elif incident.held > ECHO:
        series.window.size = 0
    if cluster.left_out:
        series.window.pending = 0
    if incident.far:
        series.window.offset = 0
        series.window.residuals.fill(0)
    if verdict in (notes.MILD, notes.TRUSTED, notes.SECOND_LEVEL):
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
    trend.restart(model)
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
    for view in (DAILY, WEEKLY, RUN, OFFSET):
        tables.clear(model.tables[view])
    seasons.mark(model, incident.local_start - MEMORY_RANGE[1], incident.local_start, seasons.LEFT_OUT)
    trend.restart(model)
    model.slope = trend.recent_slope(series)
    # On a ramp, these days would be expected again before the trail has a slope to carry them forward with.
    state = seasons.LEARNED if model.slope == 0 else seasons.LEFT_OUT
    seasons.mark(model, incident.local_start + series.rhythm.interval, work.local, state)
    series.window.pending = 0
    for index in range(CLUSTERS):
        model.clusters[index].left_out = False
    if incident.accepted and incident.readings < KNOWN_LEVEL:
        trust(series, _remember(series, work), work.local)
    model.repeats = max(model.repeats, model.learned * work.stuck)
    series.window.flat_rarity, series.calibrate_in = 1.0, 0
    model.trained_spread = math.inf  # this is the drift; it needs no second version
    notes.note(series, work, notes.TRUSTED if incident.accepted else notes.NEW_NORMAL, notes.ANOMALY)
    notes.note(series, work, notes.TRAINED_BY_OPERATOR if incident.accepted else notes.TRAINED_NEW_NORMAL, 0)
