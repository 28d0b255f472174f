"""What the models may learn, rebuilding them from history, and the versions that come of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ...plugins.units import DAY, HOUR, WEEK
from ...store.readings import Readings
from ...store.rows import DecisionNote, Report, Resolution
from ..detection.conditions import Decision, History, Trained
from ..detection.detector import history_span
from ..incidents.corrections import CORRECTED
from ..series import cadence
from ..series.align import combined
from ..series.frame import Flags, Frame
from ..series.vectors import pivot
from ..series.windows import window_ends
from .describing import explain
from .state import State, Version

# Series change one by one, but a version is of them all. It is made at most once an hour for each this many series,
# and at least once a day if due, so that a large monitor does not push yesterday's versions out of retention.
SERIES_PER_HOUR = 100
USUAL_RETRAINING = WEEK
DECISIONS_IN_REPORT = 20
# So few series waiting to be rebuilt, such as ones that have just returned, are rebuilt before they judge a reading.
MOST_REBUILT_FIRST = 16


class Permissions(NamedTuple):
    """For each reading, as in a `History`."""

    learn: Flags
    trusted: Flags
    refused: Flags


def permissions(state: State, keys: Sequence[str | None], frame: Frame) -> Permissions:
    """Each reading's series is `keys[slot]`."""
    times, learn = frame.times, np.ones(len(frame.times), bool)
    trusted, refused = np.zeros((2, len(times)), bool)

    def covered(match: dict[str, str], rows: Flags) -> Flags:
        if not match or not rows.any():
            return rows
        slots = [slot for slot in np.unique(frame.slots[rows]) if state.covers(match, keys[slot] or "")]
        return rows & np.isin(frame.slots, slots)

    for window in state.watch.maintenance:
        ends = window_ends(window.schedule, window.duration, ZoneInfo(state.watch.timezone), times)
        learn[covered(window.match, ~np.isnan(ends))] = False
    # Accepting a large group leaves a period for each of its series, which are rebuilt one by one.
    own = {keys[0], *state.members(keys[0])} if len(keys) == 1 and keys[0] else None
    first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
    for period in state.facts.periods:
        is_of_another = own and period["trusted"] and period["match"]["key"] not in own
        if period["start"] <= last and period["end"] >= first and not is_of_another:
            rows = covered(period["match"], (times >= period["start"]) & (times <= period["end"]))
            if period["incident"] and not period["trusted"]:
                refused |= rows
            else:
                learn[rows] = trusted[rows] = period["trusted"]
    return Permissions(learn, trusted, refused)


def note(
    state: State, training: Sequence[Decision | Trained], frame: Frame | None = None, slots: Mapping[str, int] = {}
) -> NDArray[np.int64]:
    """Store decisions and make versions. Returns the version that was in force at each reading of the frame."""
    versions = np.full(0 if frame is None else len(frame.times), state.facts.version)
    for event in training:
        if isinstance(event, Decision):
            _decided(state, event)
        elif _deserves_version(state, event):
            state.facts.versioned[event.cause] = event.time
            new_version(state, event.cause)
            if frame is not None:
                versions[np.argmax((frame.slots == slots[event.series]) & (frame.times == event.time)) :] += 1
    return versions


def new_version(state: State, reason: str) -> None:
    facts = state.facts
    facts.version += 1
    report = Report(verdicts=facts.verdicts, decisions=facts.decisions)
    state.changes.versions.append(Version(facts.version, reason, report))
    facts.verdicts, facts.decisions = {}, []


def rebuild(state: State, keys: Sequence[str]) -> None:
    facts, histories = state.facts, list(_histories(state, keys))
    for history in histories:
        _take_up(state, history)
    training = state.detector.rebuild([history for history in histories if history.series in state.detector])
    note(state, training if facts.owed else [])  # with no version owed, late readings are merely being taken in
    for key in keys:
        facts.stale.pop(key, None)
    if facts.owed:
        reconcile(state, "The retrained model finds this normal.", "new_normal")
    else:
        reconcile(state, CORRECTED)
    if not facts.stale and facts.owed:
        new_version(state, facts.owed)
        facts.owed = None


def relearn(state: State, key: str, start: float, end: float) -> None:
    """Rebuild one model now, since the operator's say on this period has changed. Only that is news."""
    training = state.detector.rebuild(list(_histories(state, [key])))
    decisions = (event for event in training if isinstance(event, Decision) and event.verdict != "safe")
    note(state, [decision for decision in decisions if decision.start <= end and decision.end >= start])
    reconcile(state)


def rebuild_urgent(state: State) -> None:
    """Before readings are judged. An open incident must not be judged by a model that has yet to learn anything."""
    stale = state.facts.stale
    keys = list(stale) if len(stale) <= MOST_REBUILT_FIRST else [key for key in state.tracker.episodes if key in stale]
    if keys:
        rebuild(state, keys)


def rehearse(state: State, keys: Sequence[str]) -> list[DecisionNote]:
    """The decisions that retraining would make. Nothing changes."""
    training = state.detector.rebuild(list(_histories(state, keys, dry_run=True)), dry_run=True)
    return [_decision_note(event) for event in training if isinstance(event, Decision)]


def reconcile(
    state: State, why: str = "The present model finds this normal.", resolution: Resolution = "recovered"
) -> None:
    """Bring the incidents into line with the detector's conditions."""
    conditions = [condition for condition in state.detector.conditions() if condition.series not in state.facts.stale]

    def reached(key: str) -> float | None:
        return None if key in state.facts.stale else state.reached(key)

    state.tracker.reconcile(conditions, reached, resolution, why)
    explain(state)


def move_horizon(state: State) -> None:
    if len(state.series):
        keep = max(state.watch.keep_history, history_span(state.series.records["interval"].max()))
        horizon = state.facts.horizon = min(state.clock, state.now) - keep
        # What was undone stays, for the guard's record outlives the history.
        state.facts.periods = [p for p in state.facts.periods if p["end"] >= horizon or not p["trusted"]]


def _past_frame(state: State, key: str, own: np.void, start: float, end: float, read: Readings) -> Frame:
    """The history of a series or joint group, whose row is `own`. `read` has the series' own, and perhaps more."""
    if group := state.groups.get(key):
        found = state.read(group.columns, start, end)
        times, values = pivot(found.ids, found.times, found.values, np.full(len(group.columns), np.nan))
        whole = ~np.isnan(values).any(axis=1)
        times, values = times[whole], values[whole]
    else:
        _, times, values, *_ = read.take((read.times >= start) & (read.times <= end))
    if ancestors := state.facts.ancestors.get(key):
        found = state.read(ancestors, start, min(end, times.min(initial=np.inf) - 0.001))
        earlier_times, earlier = combined(found.times, found.values, own["how"])
        times, values = np.concatenate([earlier_times, times]), np.concatenate([earlier, values])
    return cadence.replayed(own, state.calendar, times, values, state.series_count)


def _histories(state: State, keys: Sequence[str], dry_run: bool = False) -> Iterator[History]:
    rows = {key: own for key in keys if (own := state.record(key)) is not None and np.isfinite(state.reached(key))}
    if not rows:
        return
    # A series that has just come here learns its interval, and so how much history it wants, from all that there is.
    ends = {key: state.reached(key) for key in rows}
    intervals = {key: own["interval"] or own["round_width"] or np.inf for key, own in rows.items()}
    starts = {key: ends[key] - history_span(intervals[key]) for key in rows}
    together = state.read(list(rows), min(starts.values()), max(ends.values()))  # neighbours share their stored chunks
    for place, (key, own) in enumerate(rows.items()):
        frame = _past_frame(state, key, own.copy() if dry_run else own, starts[key], ends[key], together.of(place))
        if len(frame.times):
            frame = frame.take(frame.times >= frame.times[-1] - history_span(frame.intervals[-1]))
            learn, trusted, refused = permissions(state, [key], frame)
            yield History(key, frame, learn, trusted, state.tracker.anomaly(key), refused)


def _take_up(state: State, history: History) -> None:
    state.changes.work += history.frame.values.size // 4  # relearning is about so much quicker than taking in
    state.changes.is_retold = True
    for own in (own for key in state.members(history.series) if (own := state.record(key)) is not None):
        own["unlearned"], own["first_time"] = 0, min(own["first_time"], history.frame.times[0])
        own["readings"] = max(own["readings"], len(history.frame.times))
        if np.isnan(own["value"]) and history.frame.values.ndim == 1:
            own["value"] = history.frame.values[-1]


def _decision_note(decision: Decision) -> DecisionNote:
    return DecisionNote(
        time=float(decision.time),
        kind=decision.verdict,
        series=decision.series,
        first_time=float(decision.start),
        last_time=float(decision.end),
        readings=int(decision.readings),
        text=decision.reason,
    )


def _decided(state: State, decision: Decision) -> None:
    facts, line = state.facts, f"{decision.series}: {decision.reason}"
    state.changes.decisions.append(_decision_note(decision))
    if line in facts.decisions:  # retraining goes over the history again, and repeats what was decided at the time
        return
    facts.verdicts[decision.verdict] = facts.verdicts.get(decision.verdict, 0) + 1
    if decision.verdict != "safe":
        facts.decisions = [*facts.decisions, line][-DECISIONS_IN_REPORT:]


def _deserves_version(state: State, event: Trained) -> bool:
    if event.cause == "operator" or (event.cause == "first training" and (state.facts.version or state.facts.owed)):
        return False
    if event.cause == "schedule":
        spacing = (state.watch.retrain_every or USUAL_RETRAINING) / 2
    else:
        spacing = min(HOUR * max(len(state.series) / SERIES_PER_HOUR, 1), DAY)
    last = state.facts.versioned.get(event.cause)
    return last is None or event.time >= last + spacing or (last > event.time and last > state.clock)
