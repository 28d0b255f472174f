"""Readings as a chart draws them: few enough to send, with nothing that the eye would look for left out."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ...store.notes import StoredDecision
from ...store.readings import Readings
from ...store.rows import DecisionNote, IncidentRow, Period
from ..matching import matches
from ..series.bands import departures
from ..text import iso, iso_times
from .answers import IncidentMark, PeriodMark, PeriodState, Span, Trace

# The line is broken where readings are this many usual intervals apart.
GAP_INTERVALS = 5
# The band is drawn to within this share of its width, which keeps its digits few.
BAND_DIGITS = 2
ACCEPTED = "Accepted as normal."
_STATES: dict[str, PeriodState] = {"unsafe": "left_out", "routine": "learned", "new_normal": "learned"}


def thinned(readings: Readings, buckets: int) -> NDArray[np.intp]:
    """Rows of one series, in order: the first, the last, and up to three from each of `buckets` equal stretches of
    time, which are its lowest, its highest, and the one furthest outside the expected band."""
    times, values = readings.times, readings.values
    if len(times) <= 2 * buckets:
        return np.arange(len(times))
    starts = np.unique(np.searchsorted(times, np.linspace(times[0], times[-1], buckets, endpoint=False)))
    bucket = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(times)))

    def greatest(measure: NDArray[np.float64]) -> NDArray[np.intp]:
        rows = np.flatnonzero(measure == np.maximum.reduceat(measure, starts)[bucket])
        return rows[np.diff(bucket[rows], prepend=-1) > 0]

    outside = departures(readings.values, readings.low, readings.high)
    furthest = greatest(outside)
    ends = np.array([0, len(times) - 1])
    return np.unique(np.concatenate([ends, greatest(values), greatest(-values), furthest[outside[furthest] > 0]]))


def trace(readings: Readings, buckets: int, closer: Iterable[slice] = (), closer_buckets: int = 0) -> Trace:
    """One series as columns. The `closer` rows are thinned on their own as well, to be zoomed in on."""
    times, steps = readings.times, np.diff(readings.times)
    longest = max(GAP_INTERVALS * np.median(steps), (times[-1] - times[0]) / buckets) if len(steps) else np.inf
    before_gaps = np.flatnonzero(steps > longest)
    details = [part.start + thinned(readings.take(part), closer_buckets) for part in closer]
    rows = np.unique(np.concatenate([thinned(readings, buckets), before_gaps, before_gaps + 1, *details]))
    kept = readings.take(rows)
    band = [_rounded(low, high) for low, high in zip(kept.low.tolist(), kept.high.tolist(), strict=True)]
    return {
        "readings": len(times),
        "times": iso_times(kept.times),
        "values": kept.values.tolist(),
        "low": [low for low, _ in band],
        "high": [high for _, high in band],
        "breaks": np.searchsorted(rows, before_gaps + 1).tolist(),
    }


def periods(notes: Iterable[DecisionNote], said: Sequence[Period] = ()) -> list[PeriodMark]:
    """What became of unusual stretches: by the guard's `notes`, oldest first, and then by what the operator `said`."""
    found: list[tuple[float, float, PeriodState, str]] = [
        (note["first_time"], note["last_time"], _STATES[note["kind"]], f"The guard {note['text']}.")
        for note in notes
        if note["kind"] in _STATES
    ]
    # A retraining decides again on what was decided before, and its word stands.
    found = list({period[:2]: period for period in found}.values())
    for period in said:
        start, end = period["start"], period["end"]
        if period["trusted"]:
            found = [old for old in found if old[1] < start or old[0] > end or old[0] < start <= end <= old[1]]
            found.append((start, end, "learned", ACCEPTED))
        elif period["incident"]:
            found = [old for old in found if old[2] != "learned" or old[1] < start or old[3] == ACCEPTED]
        else:
            found = [old for old in found if old[0] < start or old[1] > end]
            found.append((start, end, "left_out", "Forgotten, or undone by a rollback."))
    return [period_row(*period) for period in sorted(found)]


def as_it_stands(note: StoredDecision, said: Sequence[Period]) -> DecisionNote:
    """A decision to learn something is undone if the operator has since taken back its period."""
    covering = [p for p in said if p["start"] <= note["last_time"] <= p["end"] and matches(p["match"], note["series"])]
    is_undone = covering and not covering[-1]["trusted"] and covering[-1]["said_at"] >= note["created_at"]
    if is_undone and _STATES.get(note["kind"]) == "learned":
        note = note.copy()
        note["kind"], note["text"] = "undone", f"had {note['text']}; that is undone"
    return note


def period_row(start: float, end: float, state: PeriodState, reason: str) -> PeriodMark:
    return {"from": iso(start), "to": iso(end), "state": state, "reason": reason}


def incident_mark(row: IncidentRow) -> IncidentMark:
    times: Span = {"from": iso(row["opened_at"]), "to": iso(row["resolved_at"])}
    return {"id": row["id"], "kind": row["kind"], "severity": row["severity"], "minor": row["minor"], **times}


def _rounded(low: float, high: float) -> tuple[float | None, float | None]:
    if not abs(low) + abs(high) < np.inf:
        return None, None
    digits = BAND_DIGITS - int(f"{high - low:e}".partition("e")[2])
    return (round(low, digits), round(high, digits)) if high > low else (low, high)
