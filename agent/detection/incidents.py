"""The life of an anomaly: it begins, is announced, escalates, and ends by recovery or as the new normal."""

import math

from . import guard, notes, tables
from .expectation import expect, size, wanted
from .layout import ALL_VIEWS, HOUR, JUDGE_ONLY, LEVEL, SLOW, TRUST, VIEWS, WINDOW, Record, part
from .thresholds import speaks, weigh

QUIET_SCALE = 3 * HOUR  # the quiet readings that end an incident are the square root of this over the interval
MOST_QUIET = 12
SETTLED = 16  # readings for which the shadow must have been calm before it can report a further anomaly
FURTHER_SCORE = 1.5
WARN_AT = 0.75  # of `accept_after`
LARGE = 1.8  # half-widths of the expected range; about 5 deviations of a Gaussian
HUGE = 10.0
LASTING_READINGS = 3
LASTING_TIME = HOUR / 4
WARINESS = 1.0  # added to the threshold when an incident ends: its aftershocks are not news
WARY_READINGS = 24.0
MOST_WARY = 2.0


@part
def quiet_readings(interval: float) -> int:
    return min(max(int(math.sqrt(QUIET_SCALE / interval) + 0.5), 1), MOST_QUIET)


@part
def begin(series: Record, work: Record) -> None:
    incident = series.incident
    incident.open, incident.announced, incident.accepted, incident.warned = True, False, False, False
    incident.start = incident.accept_from = incident.end = work.time
    incident.local_start, incident.wanted_since = work.local, math.nan
    incident.readings = incident.held = incident.quiet = incident.settled = incident.far = incident.large = 0
    incident.low, incident.high, incident.total, incident.anomalous, incident.peak = math.inf, -math.inf, 0, 0, 0
    tables.copy_all(series.model.tables, series.shadow)


@part
def reassess(series: Record, work: Record) -> bool:
    """Judge a reading of an open incident by the model from before it, and say whether it is still anomalous."""
    incident, model = series.incident, series.model
    shadow_score = weigh(series, work, series.shadow, work.views, ALL_VIEWS) if work.guard else 0.0
    heard = series.anchored if incident.readings >= guard.ECHO else ALL_VIEWS & ~(1 << SLOW)
    level = work.views[LEVEL]
    if model.slope != 0 and speaks(model.tables[LEVEL], level):
        # A trend goes on under an incident, and takes healthy readings out of the old range.
        detrended, centre = level - model.slope * (work.time - incident.start), model.tables[LEVEL].centre
        work.views[LEVEL] = min(max(centre + 0.0, min(level, detrended)), max(level, detrended))
    work.score = max(weigh(series, work, model.tables, work.views, heard), 1.0 * work.stuck)
    work.views[LEVEL] = level
    anomalous = work.score >= 1 or work.hold >= 1
    expect(series, work, heard, anomalous)
    further = shadow_score >= FURTHER_SCORE and incident.settled >= SETTLED and work.score >= 1
    incident.settled = 0 if shadow_score >= 1 else incident.settled + 1
    if further and not incident.low <= work.x <= incident.high and wanted(series, work.x, work.centre):
        if incident.announced:
            notes.note(series, work, notes.SUPERSEDED, notes.ANOMALY)
            incident.wanted_since = work.time - series.settings.min_duration
        incident.announced = incident.accepted = incident.warned = False
        incident.accept_from = work.time
    if anomalous:
        work.score = max(work.score, 1.0)
    return anomalous


@part
def proceed(series: Record, work: Record, anomalous: bool) -> None:
    """Count the reading in hand to the open incident, and announce or escalate it."""
    incident = series.incident
    incident.readings += 1
    incident.accepted |= work.use == TRUST
    if not anomalous:
        incident.quiet += 1
        incident.wanted_since = math.nan
        return
    incident.quiet, incident.held, incident.end = 0, incident.readings, work.time
    _measure(series, work)
    if incident.accepted or not wanted(series, work.x, work.centre):
        incident.wanted_since = math.nan
        return
    if math.isnan(incident.wanted_since) and work.score > 1 - 1e-9:
        incident.wanted_since = work.time
    severity = _severity(series, work)
    if not incident.announced and work.time - incident.wanted_since >= series.settings.min_duration:
        incident.announced, incident.opened, incident.severity = True, work.time, severity
        notes.note(series, work, notes.OPENED, notes.ANOMALY).start = incident.wanted_since
    elif incident.announced and severity > incident.severity:
        incident.severity = severity
        notes.note(series, work, notes.ESCALATED, notes.ANOMALY)


@part
def _measure(series: Record, work: Record) -> None:
    incident = series.incident
    incident.low, incident.high = min(incident.low, work.x), max(incident.high, work.x)
    incident.total += work.x
    incident.anomalous += 1
    if work.score > incident.peak:
        incident.peak = work.score
        for view in range(VIEWS):
            incident.peak_views[view] = work.views[view]
    far = work.stuck
    for view in range(VIEWS):
        table, value = series.model.tables[view], work.views[view]
        if series.anchored >> view & 1 and work.strengths[view] > 0 and not far:
            side = int(value > table.centre)
            outside = value > table.fence[1] if side else value < table.fence[0]
            # A value in a gap is inside the fences, and as isolated as any.
            far = outside or (tables.beyond(table, side, value) > 0.05 * table.total and work.strengths[view] > 1)
            if far:
                incident.far_view, incident.far_side = view, side
    incident.far += far


@part
def _severity(series: Record, work: Record) -> int:
    incident, extent = series.incident, size(series, work)
    stopped = work.value == 0 and work.low > work.x
    incident.large += extent >= LARGE or work.stuck or stopped
    lasting = work.time - incident.start >= LASTING_TIME and incident.readings >= LASTING_READINGS
    if extent >= HUGE or (lasting and incident.large >= max(LASTING_READINGS, incident.readings // 2)):
        return notes.CRITICAL
    return notes.WARNING if lasting or incident.large > 0 or math.isnan(extent) else notes.INFO


@part
def conclude(series: Record, work: Record) -> None:
    """End the open incident if the series has recovered, or has been this way for long enough."""
    incident = series.incident
    if incident.quiet >= quiet_readings(series.rhythm.interval):
        if incident.announced:
            notes.note(series, work, notes.RECOVERED, notes.ANOMALY)
            series.wariness = min(series.wariness + WARINESS, MOST_WARY)
        if work.guard:
            guard.judge_quarantine(series, work)
        incident.open, series.calibrate_in = False, 0
        return
    at_zero = work.value == 0 and work.x < work.centre
    if work.use == JUDGE_ONLY or at_zero:
        incident.accept_from, incident.warned = work.time, False
    allowed, lasted = guard.accept_after(series), work.time - incident.accept_from
    if incident.quiet == 0 and (
        incident.readings >= WINDOW if incident.accepted else incident.warned and lasted >= allowed
    ):
        become_normal(series, work)
    elif lasted >= min(WARN_AT * allowed, allowed - series.rhythm.interval) and not incident.warned and lasted > 0:
        incident.warned = True
        if incident.announced:
            notes.note(series, work, notes.ACCEPTING_SOON, notes.ANOMALY).end = incident.accept_from + allowed


@part
def become_normal(series: Record, work: Record) -> None:
    if series.incident.announced:
        notes.note(series, work, notes.BECAME_NORMAL, notes.ANOMALY)
    if work.guard:
        guard.adopt_new_normal(series, work)
    series.incident.open = False
