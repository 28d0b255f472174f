"""Retraining a series or a joint group from its history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...store import Row
from ...store.packing import Arrays
from ...store.readings import Readings
from ..detection.events import Decision, Event, Resolved
from ..series.align import MAX, MEAN, MIN
from ..series.vectors import pivot
from . import outcomes
from .learning import permissions
from .state import State

Floats = NDArray[np.float64]

CORRECTED = "With the late or corrected readings, nothing is wrong."


def rebuild(state: State, entry: Row, _: Arrays) -> None:
    for key, events in _retrained(state, entry["keys"], dry_run=False):
        if not state.facts.owed:  # no one asked: late or corrected readings are being taken in
            events = [replace(e, resolution="recovered", reason=CORRECTED) for e in events if isinstance(e, Resolved)]
        outcomes.record(state, events, key if key in state.groups else None)
        for member in state.members(key):
            state.record_of(member)["unlearned"] = 0
    for key in entry["keys"]:
        state.facts.stale.pop(key, None)
    if not state.facts.stale and state.facts.owed:
        outcomes.new_version(state, state.facts.owed)
        state.facts.owed = None


def rehearse(state: State, keys: Sequence[str]) -> list[Row]:
    """The decisions that retraining would make. Nothing changes."""
    found = _retrained(state, keys, dry_run=True)
    return [outcomes.decision_note(key, e) for key, events in found for e in events if isinstance(e, Decision)]


def history_of(state: State, key: str, start: float, end: float, read: Readings | None = None) -> tuple[Floats, Any]:
    """Times and values of a series, or times and vectors of a joint group. `read` is the series' own, if at hand."""
    if group := state.groups.get(key):
        found = state.read(group.columns, start, end)
        times, vectors = pivot(found.ids, found.times, found.values, np.full(len(group.columns), np.nan))
        whole = ~np.isnan(vectors).any(axis=1)
        return times[whole], vectors[whole]
    own = state.read([key], start, end) if read is None else read
    if ancestors := state.facts.ancestors.get(key):
        times, values = _combined(state.read(ancestors, start, end), state.record_of(key)["how"])
        earlier = times < own.times.min(initial=np.inf)
        return np.concatenate([times[earlier], own.times]), np.concatenate([values[earlier], own.values])
    return own.times, own.values


def reached(state: State, key: str) -> float:
    """The time of the last reading that its model was given."""
    return state.groups[key].vectors.released if key in state.groups else float(state.record_of(key)["last_time"])


def _retrained(state: State, keys: Sequence[str], dry_run: bool) -> Iterator[tuple[str, list[Event]]]:
    models = {key: model for key in keys if (model := state.model_of(key)) and np.isfinite(reached(state, key))}
    spans = {key: (reached(state, key) - d.history_span(s), reached(state, key)) for key, (d, s) in models.items()}
    if not spans:
        return
    starts, ends = zip(*spans.values(), strict=True)
    together = state.read(list(spans), min(starts), max(ends))  # neighbours share their stored chunks
    for place, (key, (start, end)) in enumerate(spans.items()):
        own = together.take((together.ids == place) & (together.times >= start) & (together.times <= end))
        times, values = history_of(state, key, start, end, own)
        if len(times):
            detector, slot = models[key]
            learn, trusted = permissions(state, [key], np.zeros(len(times), np.intp), times)
            state.changes.work += values.size
            yield key, detector.rebuild(slot, end, times, values, learn, trusted, dry_run=dry_run)


def _combined(readings: Readings, how: int) -> tuple[Floats, Floats]:
    order = np.argsort(readings.times, kind="stable")
    times, starts, counts = np.unique(readings.times[order], return_index=True, return_counts=True)
    values = {MAX: np.maximum, MIN: np.minimum}.get(how, np.add).reduceat(readings.values[order], starts)
    return times, values / counts if how == MEAN else values
