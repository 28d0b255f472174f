"""Notes as events, with sentences for someone who has just been woken."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...plugins.alert import SEVERITIES
from ...plugins.units import DAY
from ..text import counted, duration
from . import notes
from .calendar import Calendar
from .events import Decision, Event, Kind, Opened, Resolved, Trained, Updated
from .layout import DAILY, HOLIDAYS, MONTH_ENDS, RECENT, WEEKLY

KINDS: tuple[Kind, ...] = ("anomaly", "limit", "absence", "creep")
FINDINGS = (
    "its level is unusual",
    "it is unusual for the time of day",
    "it is unusual for the time of week",
    "it changed suddenly",
    "it moved far more than it has lately",
    "its last few readings have an unusual shape",
    "it has stayed at an unusual level",
    "it has stayed away from its seasonal pattern",
    "its moving average is unusual",
    "on average it is off its weekly pattern",
    "it jumps about more, or less, than usual",
)
_BASES = ("", " at this time of day", " at this time of week", " from its last readings")
_SPECIAL_DAYS = {HOLIDAYS: "a holiday", MONTH_ENDS: "a month-end"}
_RESOLUTIONS: dict[int, Any] = {
    notes.RECOVERED: "recovered",
    notes.BECAME_NORMAL: "new_normal",
    notes.ACCEPTED: "accepted",
    notes.SUPERSEDED: "superseded",
}
_VERDICTS: dict[int, tuple[Any, str]] = {
    notes.SAFE: ("safe", "learned {what}: up to {bound} cannot hide a repeat"),
    notes.MILD: ("safe", "learned {what}: none was beyond the tails of this series"),
    notes.SECOND_LEVEL: (
        "new_normal",
        "learned {what} as a second level: the series has spent much of its life there, in {bound} visits",
    ),
    notes.DENSE: ("unsafe", "left out {what}: a cluster of more than {bound} would hide a repeat"),
    notes.ADDS_UP: ("unsafe", "left out {what}: with earlier ones like them, more than {bound} would hide a repeat"),
    notes.FAILS_REPLAY: ("unsafe", "left out {what}: a model that had learned them missed a repeat in the replay"),
    notes.HIDDEN: (
        "unsafe",
        "left out {what}, found in the history: a cluster of more than {bound} would hide a repeat",
    ),
    notes.ROUTINE: ("routine", "learned {what} as a routine: the same keeps happening at this time of {period}"),
    notes.NEW_NORMAL: ("new_normal", "learned {what} as the new normal: it has lasted {lasted}"),
    notes.TRUSTED: ("new_normal", "learned {what}: the operator accepted them as normal"),
    notes.REJECTED: (
        "rejected",
        "kept the old model: one retrained on {what} missed a past incident or flagged normal readings in the replay",
    ),
}
_CAUSES: dict[int, Any] = {
    notes.FIRST_TRAINING: "first training",
    notes.SCHEDULE: "schedule",
    notes.DRIFT: "drift",
    notes.TRAINED_NEW_NORMAL: "new normal",
    notes.TRAINED_BY_OPERATOR: "operator",
}


class Note(NamedTuple):
    """A `layout.NOTE` in Python's own types."""

    row: int
    slot: int
    what: int
    kind: int
    severity: int
    time: float
    start: float
    end: float
    size: int
    bound: float
    value: float
    low: float
    high: float
    sample: int
    basis: int
    day_kind: int
    stuck: int
    strengths: Any
    readings: int
    recent: Any


def numbers(*values: float) -> list[str]:
    """Three digits, or as many more as it takes to tell the values apart."""
    digits = next((n for n in range(3, 16) if len({f"{v:.{n}g}" for v in values}) == len(set(values))), 16)
    return [_number(value, digits) for value in values]


def _number(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:,.{digits}g}"


def _without_rounding(note: Note) -> Note:
    """A range is worked out in float32, which must not put 17 above "0 to 16.9999998"."""
    blur = 1e-5 * (note.high - note.low)
    low, high = (note.value if abs(edge - note.value) < blur < math.inf else edge for edge in (note.low, note.high))
    return note._replace(low=low, high=high)


class Explainer:
    def __init__(self, calendar: Calendar, findings: Sequence[str] = FINDINGS) -> None:
        self._calendar, self._findings = calendar, findings

    def event(self, note: Note, subject: str = "") -> Event:
        """`subject` names the column that the value belongs to, in a group of them."""
        kind, severity, note = KINDS[note.kind], SEVERITIES[note.severity], _without_rounding(note)
        if note.what in _CAUSES:
            return Trained(note.slot, note.time, _CAUSES[note.what])
        if note.what in _VERDICTS:
            return self.decision(note.slot, note.time, note.what, note.start, note.end, note.size, note.bound)
        if note.what in _RESOLUTIONS:
            return Resolved(note.slot, note.time, kind, _RESOLUTIONS[note.what], self._ending(note, subject))
        if note.what == notes.OPENED:
            return self._opened(note, f"{subject} at " if subject else "")
        if note.what == notes.ESCALATED and note.low <= note.value <= note.high:
            reason = f"Now {severity}: it has lasted {duration(note.time - note.start)}, {self._since(note)}."
        elif note.what == notes.ESCALATED:
            reason = f"Now {severity}: {subject and subject + ' at '}{self._departure(note)}, {self._since(note)}."
        else:
            reason = f"Still anomalous {self._since(note)}. {self._deadline(note)}"
        return Updated(note.slot, note.time, kind, severity, reason)

    def decision(
        self, slot: int, time: float, what: int, start: float, end: float, size: int, bound: float
    ) -> Decision:
        verdict, template = _VERDICTS[what]
        reason = template.format(
            what=self.readings(size, start, end),
            bound=f"{bound:.0f}",
            period="day" if bound == DAY else "week",
            lasted=duration(end - start),
        )
        return Decision(slot, time, verdict, start, end, size, reason)

    def readings(self, size: int, start: float, end: float) -> str:
        when = f"at {self._time(start)}" if start == end else f"from {self._time(start)} to {self._time(end, start)}"
        return f"{counted(size, 'reading')} {when}"

    def _time(self, time: float, after: float | None = None) -> str:
        moment = self._calendar.moment(time)
        same_day = after is not None and self._calendar.moment(after).date() == moment.date()
        return f"{moment:%H:%M %Z}" if same_day else f"{moment:%Y-%m-%d %H:%M %Z}"

    def _since(self, note: Note) -> str:
        return f"since {self._time(note.start)}"

    def _deadline(self, note: Note) -> str:
        if note.end == math.inf:
            return ""
        return f"Unless it recovers, it will be accepted as the new normal at {self._time(note.end)}."

    def _departure(self, note: Note) -> str:
        if math.isnan(note.low):
            return f"{numbers(note.value)[0]} is unusual"
        value, low, high = numbers(note.value, note.low, note.high)
        expected = low if low == high else f"{low} to {high}"
        if note.low <= note.value <= note.high:
            return f"{value} is within the overall range of {expected}"
        basis = _BASES[note.basis] if self._findings is FINDINGS else ""
        if note.day_kind in _SPECIAL_DAYS:
            basis = f" on {_SPECIAL_DAYS[note.day_kind]}"
        return f"{value} is {'above' if note.value > note.high else 'below'} the {expected} expected{basis}"

    def _opened(self, note: Note, subject: str) -> Opened:
        value, expected = note.value, (note.low, note.high) if math.isfinite(note.low + note.high) else None
        if note.kind == notes.ABSENCE:
            value = expected = None
            reasons = [f"No reading {self._since(note)}; one was due within {duration(note.bound)}."]
        elif note.kind == notes.LIMIT:
            above = note.value > note.high
            shown, limit = numbers(note.value, note.high if above else note.low)
            reasons = [
                f"{subject}{shown} is {'above' if above else 'below'} the limit of {limit}, {self._since(note)}."
            ]
        elif note.kind == notes.CREEP:
            shown, low, high = numbers(note.value, note.low, note.high)
            reasons = [
                f"Its average has crept {'up' if note.value > note.high else 'down'} to {shown}; "
                f"the model of {self._time(note.start)} expected {low} to {high}.",
                *filter(None, [self._deadline(note)]),
            ]
        else:
            first, *others = self._evidence(note)
            if note.low <= note.value <= note.high:
                finding = f", but {first}"
            else:  # the range may already say which view it is
                finding = "" if note.basis in (DAILY, WEEKLY) and first == FINDINGS[note.basis] else f": {first}"
            reasons = [f"{subject}{self._departure(note)}{finding}, {self._since(note)}."]
            reasons += [f"Also, {finding}." for finding in others]
        ring = note.recent.tolist()
        recent = [ring[index % RECENT] for index in range(max(note.readings - RECENT, 0), note.readings)]
        kind, severity = KINDS[note.kind], SEVERITIES[note.severity]
        return Opened(note.slot, note.time, kind, severity, value, expected, note.sample, reasons, recent)

    def _evidence(self, note: Note) -> list[str]:
        """What the strongest view found, and up to two more that would agree on their own."""
        strengths = note.strengths.tolist()
        first, *others = sorted(range(len(strengths)), key=lambda view: -strengths[view])
        if note.day_kind in _SPECIAL_DAYS and first == WEEKLY:
            return ["it is unlike earlier such days"]
        found = [self._findings[view] for view in (first, *(view for view in others[:2] if strengths[view] >= 1))]
        return [f"it has been stuck there for {note.stuck} readings", *found] if note.stuck else found

    def _ending(self, note: Note, subject: str) -> str:
        value, lasted = numbers(note.value)[0], duration(note.time - note.start)
        if note.what == notes.SUPERSEDED:
            return f"Not recovered: after {lasted}, a further anomaly takes its place."
        if note.what == notes.BECAME_NORMAL:
            still = f"{subject} still at {value}".lstrip()
            return f"Not recovered: {still} after {lasted}, which is now accepted as the new normal."
        if note.kind == notes.ABSENCE:
            return f"Readings are back after {lasted}."
        if subject:  # the column that is now the most blamed need not be the one that was at fault
            return f"Back to normal after {lasted}."
        return f"Back {'within the limit' if note.kind == notes.LIMIT else 'to normal'} at {value} after {lasted}."
