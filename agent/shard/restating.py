"""New values for readings that have been judged: a correction ends an incident, and a bad newest one opens one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...store import Row
from ...store.readings import Readings
from ..alerting.incidents import with_reason
from ..detection.detector import BLOCK, Detector
from ..detection.events import Opened
from ..series.bands import CLEAR_DEPARTURE, departures
from ..text import number
from . import outcomes, reconciling
from .rebuilding import CORRECTED
from .state import State

# A detector takes each time once, so a new value is shown to it this long after the old. Times are whole milliseconds.
MOMENT = 0.0005


def end_corrected(state: State, restated: Readings, before: NDArray[np.float64]) -> None:
    """End each incident that has no wrong reading left. The ids are slots, and the new values are in history."""
    by_opening: dict[float, list[Row]] = defaultdict(list)
    for incident in _corrected(state, restated, before):
        by_opening[incident["opened_at"]].append(incident)
    for opened_at, incidents in by_opening.items():
        since = state.read(keys := list(dict.fromkeys(row["series"] for row in incidents)), opened_at, np.inf)
        of_series = {key: since.take(_rows_of(since, place)) for place, key in enumerate(keys)}
        for incident in incidents:
            if not _wrong(state, incident, own := of_series[incident["series"]], CLEAR_DEPARTURE).any():
                _end(state, incident, float(own.times[-1]))


def judge_newest(state: State, newest: Readings, before: NDArray[np.float64]) -> None:
    """Each row is the last reading that its series' detector has seen, under a new value. The ids are slots."""
    keys, edition = [state.series.key(slot) for slot in newest.ids], state.facts.restated
    limits = np.array([(own.below, own.above) for own in map(state.watch.settings, keys)]).reshape(-1, 2)
    is_far = departures(newest.values, newest.low, newest.high) >= CLEAR_DEPARTURE
    suspects = np.flatnonzero(is_far | (newest.values < limits[:, 0]) | (newest.values > limits[:, 1]))
    for row in suspects.tolist():
        _, time, value, low, high = (float(column[row]) for column in newest)
        for kind in list(state.book.unborn.get(keys[row], ())):
            reconciling.announce(state, keys[row], kind, time, value, (low, high), edition)
    for block in np.unique(newest.ids[suspects] // BLOCK).tolist():
        rows = {int(newest.ids[row]) % BLOCK: row for row in suspects[newest.ids[suspects] // BLOCK == block]}
        for event in _openings(state, block, newest.take(list(rows.values()))):
            key, row = keys[rows[event.series]], rows[event.series]
            if not state.book.get(key, event.kind):
                details = outcomes.details_of(state, key, event)
                details = with_reason(
                    details, f"This reading was restated; it first came as {number(float(before[row]))}."
                )
                outcomes.begin(state, key, event.kind, float(newest.times[row]), event.severity, details, edition)
                state.book.unconfirmed.setdefault(key, {})[event.kind] = None


def _openings(state: State, block: int, readings: Readings) -> list[Opened]:
    """Asked of a copy, since a second reading at one time would upset what the series knows of its rhythm."""
    copy, count = Detector(state.watch.policy()), len(readings.ids)
    copy.load(0, *state.detector.dump(block))
    crowd = np.full(count, max(state.crowd, 1))
    seen = copy.observe(readings.ids % BLOCK, readings.times + MOMENT, readings.values, crowd, np.zeros(count, bool))
    return [e for e in seen.events if isinstance(e, Opened) and e.kind in outcomes.JUDGED_BY_READING]


def _corrected(state: State, restated: Readings, before: NDArray[np.float64]) -> Iterator[Row]:
    """The open incidents of which some wrong reading is now right."""
    for key, kinds in state.book.open.items():
        rows = _rows_of(restated, state.series.row_of.get(key, -1))
        for incident in filter(None, map(kinds.get, outcomes.JUDGED_BY_READING)) if rows.start < rows.stop else ():
            own = restated.take(rows)
            righted = _wrong(state, incident, own._replace(values=before[rows])) & ~_wrong(state, incident, own)
            if (righted & (own.times >= incident["opened_at"])).any():
                yield incident


def _end(state: State, incident: Row, time: float) -> None:
    book, key, kind = state.book, incident["series"], incident["kind"]
    is_the_detectors = kind not in book.unconfirmed.get(key, ())
    book.end(key, kind, time, "recovered", CORRECTED)
    if is_the_detectors:
        unborn = {"severity": incident["severity"], "details": incident["details"], "corrected": True}
        book.unborn.setdefault(key, {})[kind] = unborn


def _wrong(state: State, incident: Row, readings: Readings, margin: float = 0.0) -> Any:
    if incident["kind"] == "anomaly":
        return departures(readings.values, readings.low, readings.high) > margin
    settings = state.watch.settings(incident["series"])
    return (readings.values < settings.below) | (readings.values > settings.above)


def _rows_of(readings: Readings, id: int) -> slice:
    return slice(*np.searchsorted(readings.ids, [id, id + 1]))
