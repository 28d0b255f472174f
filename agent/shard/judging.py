"""Regular readings go to their detectors: each series alone, and the columns of a joint group together."""

import numpy as np

from ...store.readings import Readings
from ..detection.events import Event
from ..series.align import Frame
from . import outcomes
from .learning import permissions
from .reconciling import reconcile
from .state import Group, Scores, State

# A joint group waits this long for a column that lags by more than a few readings, then goes on with its last value.
LAGGING_SECONDS = 600.0
LAGGING_READINGS = 3


def judge(state: State, frame: Frame, history: bool) -> None:
    if not len(frame.slots):
        return
    records, slots = state.series.records, frame.slots
    learn, _ = permissions(state, state.series.keys, slots, frame.times)
    crowd = np.maximum(frame.crowd + np.int32(len(state.groups)), 1)
    seen = state.detector.observe(slots, frame.times, frame.values, crowd, learn)
    records["value"][slots], records["score"][slots], records["arrived_at"][slots] = frame.values, seen.score, state.now
    records["readings"] += np.bincount(slots, minlength=len(records))
    if not history:
        records["live"][slots] = True
    state.keep(Readings(records["id"][slots], frame.times, frame.values, seen.low, seen.high))
    scores = Scores(state.series.keys, slots, frame.times, frame.values, seen.score, seen.low, seen.high)
    state.changes.work += len(slots)
    _conclude(state, scores, seen.events, None, history)
    for place, group in enumerate(state.groups.values()):
        _feed(state, group, frame.take(records["joint"][slots] == place), history)


def release_lagging(state: State) -> None:
    for group in state.groups.values():
        lagging = len(np.unique(group.vectors.waiting[:, 1])) > LAGGING_READINGS
        if lagging and state.now - group.moved_at > LAGGING_SECONDS:
            _judge_vectors(state, group, np.inf, False)


def set_columns(state: State, group: Group, columns: list[str]) -> None:
    """Start the group's model afresh, on other columns."""
    from ..detection.joint import JointDetector  # its kernels load only where a monitor has a joint group

    state.book.retire(group.name, state.clock, "retired", "The group's columns changed.")
    old, released = group.columns, group.vectors.released
    group.vectors = group.vectors.with_columns([old.index(key) if key in old else None for key in columns])
    group.columns, group.vectors.released = columns, released
    policy, settings = state.watch.policy(), state.watch.settings(group.name, absent_after=np.inf)
    group.detector = JointDetector(policy, group.name, columns, settings) if columns else None


def _feed(state: State, group: Group, frame: Frame, history: bool) -> None:
    """A column joins at its first reading's time, wherever in a poll that falls."""
    present, firsts = np.unique(frame.slots, return_index=True)
    joining: dict[float, list[str]] = {}
    for slot, row in zip(present, firsts, strict=True):
        if (key := state.series.key(slot)) not in group.columns:
            joining.setdefault(float(frame.times[row]), []).append(key)
    for start, keys in sorted(joining.items()):
        before = np.nextafter(start, -np.inf)
        _add(state, group, frame.take(frame.times < start))
        _judge_vectors(state, group, before, history)
        frame = frame.take(frame.times >= start)
        set_columns(state, group, sorted(group.columns + keys))
        if start < group.vectors.released:
            state.facts.stale[group.name] = None
        else:
            group.vectors.released = before
    _add(state, group, frame)
    _judge_vectors(state, group, None, history)


def _add(state: State, group: Group, frame: Frame) -> None:
    column = np.zeros(len(state.series.keys), np.intp)
    column[[state.series.row_of[key] for key in group.columns]] = range(len(group.columns))
    group.vectors.add(column[frame.slots], frame.times, frame.values)


def _judge_vectors(state: State, group: Group, through: float | None, history: bool) -> None:
    if group.detector is None:
        return
    times, vectors = group.vectors.release(through)
    if len(times):
        index = np.zeros(len(times), np.int32)
        crowd = index + np.int32(state.crowd)
        seen = group.detector.observe(times, vectors, crowd, permissions(state, [group.name], index, times)[0])
        scores = Scores([group.name], index, times, np.full(len(times), np.nan), seen.score, seen.low, seen.high)
        group.moved_at = state.now
        _conclude(state, scores, seen.events, group.name, history)


def _conclude(state: State, scores: Scores, events: list[Event], group: str | None, history: bool) -> None:
    state.changes.scores.append(scores)
    outcomes.record(state, events if history else reconcile(state, scores, events, group), group, history)
