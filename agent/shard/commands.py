"""The entries that carry the operator's say. Each may be applied twice without harm."""

import numpy as np

from ...store import DamagedError
from ...store.rows import Period
from ..detection.conditions import MODELLED
from . import membership, training
from .entries import Accept, Accepted, Forget, Restore, Retrain, UndoAccept
from .groups import set_columns
from .snapshots import Reader
from .state import State

# An incident is decided a few readings after it begins.
LEAD_READINGS = 3


def accept(state: State, entry: Accept) -> None:
    if sum(_accept(state, incident) for incident in entry.incidents if not is_accepted(state, incident)):
        training.new_version(state, entry.reason)


def undo_accept(state: State, entry: UndoAccept) -> None:
    """The series goes over its history again, in which nothing since the incident began may become normal."""
    for incident in (incident for incident in entry.incidents if is_accepted(state, incident)):
        key, id = incident["series"], incident["id"]
        starts = (period["start"] for period in state.facts.periods if period["incident"] == id)
        start = min(starts, default=incident["opened_at"])
        state.facts.periods = [period for period in state.facts.periods if period["incident"] != id]
        _add_period(state, start, max(state.reached(key), start), {"key": key}, incident=id)
        if key in state.detector:
            training.relearn(state, key, start, state.reached(key))
    training.new_version(state, entry.reason)


def is_accepted(state: State, incident: Accepted) -> bool:
    """Whether accepting it would add nothing. What has been undone in any way can be accepted again."""
    if incident["kind"] not in MODELLED:
        return incident["resolution"] == "accepted"
    undone: list[Period] = []
    for period in reversed(state.facts.periods):
        if period["incident"] == incident["id"]:
            later = (other for other in undone if other["start"] <= period["end"] and other["end"] >= period["start"])
            return period["trusted"] and not any(state.covers(other["match"], incident["series"]) for other in later)
        if not (period["trusted"] or period["incident"]):
            undone.append(period)
    # Periods are dropped with the history that they cover.
    return incident["resolution"] == "accepted" and (incident["resolved_at"] or 0) < (state.facts.horizon or -np.inf)


def forget(state: State, entry: Forget) -> None:
    end = min(entry.end, max(state.now, state.clock))  # a mistyped year must not stop all learning until then
    _add_period(state, entry.start, end, entry.match)
    retrain(state, entry)


def retrain(state: State, entry: Retrain | Forget) -> None:
    state.facts.stale |= dict.fromkeys(state.modelled(entry.match))
    state.facts.owed = entry.reason


def restore(state: State, entry: Restore) -> None:
    if (manifest := state.past.store.snapshots.get(entry.snapshot)) is None:
        raise DamagedError("a snapshot that the journal rolls back to is gone")
    reader, is_import = Reader(state.past.store, manifest), manifest["seq"] < 0
    saved, arrays = reader.state()
    if saved["templates"]:
        state.log_series().restore_model(saved["templates"])
    if is_import:  # it may seed a monitor that has not seen these series yet
        for key, from_logs in zip(saved["series"], arrays["series"]["from_logs"].tolist(), strict=False):
            has_room = len(state.series) < state.watch.max_series
            if key and has_room and key not in state.series.row_of and state.owns(key):
                membership.add(state, key, None, from_logs)
        for old in saved["groups"]:
            if (group := state.groups.get(old["name"])) and not group.columns:
                set_columns(state, group, [key for key in old["columns"] if key in state.series.row_of])
    else:
        # The periods that the old model knew of come back with it, so that a rollback can itself be rolled back.
        state.facts.periods = saved["facts"]["periods"]
        _add_period(state, np.nextafter(saved["clock"], np.inf), state.clock, {})
    clock = state.clock
    reached = {key: time if np.isfinite(time := state.reached(key)) else clock for key in state.modelled({})}
    for key in state.detector.restore(reader.models(), reached):
        state.facts.stale.pop(key, None)
    training.new_version(state, entry.reason)


def _accept(state: State, incident: Accepted) -> bool:
    """Return whether a model learned from it."""
    key, kind = incident["series"], incident["kind"]
    if key in state.facts.stale:
        training.rebuild(state, [key])
    current = state.tracker.open.get(key, kind)
    is_open = current is not None and current["id"] == incident["id"]
    is_learned = kind in MODELLED and key in state.detector
    if is_open and kind == "absence":
        membership.retire(state, [state.series.row_of[key]], "The operator accepted that it has gone.", "accepted")
    if is_learned:
        latest = state.reached(key)
        end = latest if is_open else incident["resolved_at"] or latest
        lead = LEAD_READINGS * incident["interval"] + state.rules(key).min_duration
        start = min(incident["opened_at"] - lead, incident["quarantined_from"] or np.inf)
        _add_period(state, start, end, {"key": key}, trusted=True, incident=incident["id"])
        if is_open:
            training.note(state, state.detector.accept(key))
        else:
            training.relearn(state, key, start, end)
    if is_open:
        time = state.reached(key) if is_learned else state.clock
        state.tracker.end(key, kind, time, "accepted", "The operator accepted this as normal.")
    return is_learned


def _add_period(
    state: State, start: float, end: float, match: dict[str, str], trusted: bool = False, incident: str | None = None
) -> None:
    period = Period(
        start=float(start), end=float(end), match=match, trusted=trusted, said_at=state.now, incident=incident
    )
    others = (other for other in state.facts.periods if other | {"said_at": state.now} != period)
    state.facts.periods = [*others, period]
