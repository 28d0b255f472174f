"""Notes: what compiled code writes down for `explanations` to turn into events."""

from ..forests.compiled import part
from .layout import LEVEL, RECENT, VIEWS, Record

ANOMALY, LIMIT, ABSENCE, CREEP = range(4)
INFO, WARNING, CRITICAL = range(3)

OPENED, ESCALATED, ACCEPTING_SOON = range(3)
RECOVERED, BECAME_NORMAL, ACCEPTED, SUPERSEDED = range(3, 7)
SAFE, MILD, SECOND_LEVEL, DENSE, ADDS_UP, FAILS_REPLAY, HIDDEN, ROUTINE, NEW_NORMAL, TRUSTED, REJECTED = range(7, 18)
FIRST_TRAINING, SCHEDULE, DRIFT, TRAINED_NEW_NORMAL, TRAINED_BY_OPERATOR = range(18, 23)
# The verdicts on a quarantine.
LEARNED = SAFE, MILD, SECOND_LEVEL, ROUTINE, TRUSTED
LEFT_OUT = DENSE, ADDS_UP, FAILS_REPLAY


@part
def raw(model: Record, x: float) -> float:
    """From own units. Their rounding must not turn a zero into 2e-07."""
    value = model.origin + x * model.unit
    return 0.0 if abs(value) < 1e-6 * abs(x * model.unit) else value


@part
def note(series: Record, work: Record, what: int, kind: int) -> Record:
    """Write down the reading in hand and the open incident. The caller overwrites what differs."""
    entry, incident = work.notes[work.noted], series.incident
    work.noted += 1
    entry.row, entry.slot, entry.what, entry.kind, entry.time = work.row, work.slot, what, kind, work.time
    entry.severity, entry.start, entry.end, entry.count = incident.severity, incident.start, incident.end, incident.held
    entry.value, entry.low, entry.high = work.value, raw(series.model, work.low), raw(series.model, work.high)
    entry.sample, entry.basis, entry.day_kind = series.model.tables[LEVEL].total, work.basis, work.day_kind
    entry.stuck, entry.readings = series.window.flat * work.stuck, series.rhythm.readings
    for view in range(VIEWS):
        entry.strengths[view] = work.strengths[view]
    for index in range(RECENT):
        entry.recent[index] = series.window.recent[index]
    return entry
