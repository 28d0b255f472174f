"""The columns of a joint group, judged together as vectors."""

import numpy as np

from ..detection.settings import Settings
from ..incidents.tracker import Judged
from ..series.cadence import paced
from ..series.frame import Frame
from ..series.vectors import Group
from . import training
from .state import State

# A joint group waits this long for a column that lags by more than a few readings, then goes on with its last value.
LAGGING_SECONDS = 600.0
LAGGING_READINGS = 3


def feed(state: State, frame: Frame, history: bool) -> None:
    """A column joins its group at its first reading's time, wherever in a poll that falls."""
    for place, group in enumerate(state.groups.values()):
        own = frame.take(state.series.records["joint"][frame.slots] == place)
        joining: dict[float, list[str]] = {}
        for slot, row in zip(*np.unique(own.slots, return_index=True), strict=True):
            if (key := state.series.key(slot)) not in group.columns:
                joining.setdefault(float(own.times[row]), []).append(key)
        for start, keys in sorted(joining.items()):
            before = float(np.nextafter(start, -np.inf))
            _judge(state, group, own.take(own.times < start), before, history)
            own = own.take(own.times >= start)
            set_columns(state, group, sorted(group.columns + keys))
            if start < group.vectors.released:
                state.facts.stale[group.name] = None
            else:
                group.vectors.released = before
        _judge(state, group, own, None, history)


def release_lagging(state: State) -> None:
    for group in state.groups.values():
        lagging = len(np.unique(group.vectors.waiting[:, 1])) > LAGGING_READINGS
        if lagging and state.now - group.moved_at > LAGGING_SECONDS:
            _judge(state, group, None, np.inf, False)


def set_columns(state: State, group: Group, columns: list[str], released: float | None = None) -> None:
    """Columns that stay keep their models. With `released` it goes on from that time, and relearns its history."""
    group.set_columns(columns)
    rules = state.rules(group.name)
    group.record["fixed_interval"] = rules.interval or np.nan
    if columns and rules.detect:
        state.detector.add_group(group.name, columns, Settings(rules.accept_after))
    else:
        state.detector.remove(group.name)
        state.tracker.retire(group.name, state.clock, "The group is no longer judged.")
    if released is not None:
        group.vectors.released, state.facts.stale[group.name] = released, None


def _judge(state: State, group: Group, new: Frame | None, through: float | None, history: bool) -> None:
    if not group.columns:
        return
    if new is not None:
        column = np.zeros(len(state.series.keys), np.intp)
        column[[state.series.row_of[key] for key in group.columns]] = range(len(group.columns))
        group.vectors.add(column[new.slots], new.times, new.values)
    times, vectors = group.vectors.release(through)
    if len(times) and group.name in state.detector:
        frame = paced(group.record, state.calendar, np.zeros(len(times), np.int32), times, vectors, state.series_count)
        learn = training.permissions(state, [group.name], frame).learn
        scores, conditions, trained = state.detector.observe(frame, learn, group.name)
        versions = training.note(state, trained, frame, {group.name: 0})
        blamed = vectors[np.arange(len(times)), scores.column]
        judged = Judged([group.name], frame.slots, times, blamed, scores, versions, group.columns)
        state.tracker.advance(judged, conditions, np.zeros(len(times), bool), {group.name: 0}, live=not history)
        group.moved_at, group.record["score"] = state.now, scores.score[-1]
        state.changes.judged.append(judged)
