"""The entries that carry the operator's say. Each may be applied twice without harm."""

import numpy as np

from ...store import DamagedError, Row
from ...store.packing import Arrays
from ..detection.detector import BLOCK
from ..series.align import SUM, Records
from . import outcomes, roster
from .blocks import Reader
from .judging import set_columns
from .learning import covers
from .rebuilding import history_of, reached
from .state import State

ACCEPTED = "The operator accepted it as normal."
# An incident is decided a few readings after it begins.
LEAD_READINGS = 3
# The kinds of incident that a model learns from.
_LEARNED = "anomaly", "creep"


def accept(state: State, entry: Row, _: Arrays) -> None:
    if sum(_accept(state, incident) for incident in entry["incidents"] if not is_accepted(state, incident)):
        outcomes.new_version(state, entry["reason"])


def is_accepted(state: State, incident: Row) -> bool:
    """Whether accepting it would add nothing. What a rollback or `forget` has undone can be accepted again."""
    if incident["kind"] not in _LEARNED:
        return incident["resolution"] == "accepted"
    undone: list[Row] = []
    for period in reversed(state.facts.ranges):
        if period.get("incident") == incident["id"]:
            overlapping = (
                other for other in undone if other["start"] <= period["end"] and other["end"] >= period["start"]
            )
            return not any(covers(state, other["match"], incident["series"]) for other in overlapping)
        if not period["trusted"]:
            undone.append(period)
    # Periods are dropped with the history that they cover.
    return incident["resolution"] == "accepted" and incident["resolved_at"] < (state.facts.horizon or -np.inf)


def _accept(state: State, incident: Row) -> bool:
    """Return whether a model learned from it."""
    key, kind = incident["series"], incident["kind"]
    current = state.book.get(key, kind)
    is_open = current is not None and current["id"] == incident["id"]
    if kind == "absence" and is_open:
        roster.retire(state, [state.series.row_of[key]], "The operator accepted that it has gone.", "accepted")
    if model := state.model_of(key) if kind in _LEARNED else None:
        (detector, slot), latest = model, reached(state, key)
        end = latest if is_open else incident["resolved_at"] or latest
        lead = LEAD_READINGS * incident["interval"] + state.watch.settings(key).min_duration
        start = min(incident["opened_at"] - lead, incident["quarantined_from"] or np.inf)
        if is_open:
            events = detector.accept(slot, latest, incident["opened_at"], None, [], [])
        else:
            events = detector.accept(slot, latest, start, end, *history_of(state, key, start, end))
        outcomes.record(state, events, key if key in state.groups else None)
        _add_range(state, start, end, {"key": key}, trusted=True, incident=incident["id"])
    if is_open and state.book.get(key, kind) is current:
        state.book.end(key, kind, state.clock, "accepted", ACCEPTED)
    return model is not None


def forget(state: State, entry: Row, arrays: Arrays) -> None:
    end = min(entry["end"], max(state.now, state.clock))  # a mistyped year must not stop all learning until then
    _add_range(state, entry["start"], end, entry["match"], trusted=False)
    retrain(state, entry, arrays)


def retrain(state: State, entry: Row, _: Arrays) -> None:
    state.facts.stale |= dict.fromkeys(judged(state, entry["match"]))
    state.facts.owed = entry["reason"]


def judged(state: State, match: dict[str, str]) -> list[str]:
    """The series and joint groups that have a model and that `match` covers."""
    alone = [key for key, slot in state.series if state.series.records["spends"][slot]]
    return [key for key in [*alone, *state.groups] if covers(state, match, key)]


def restore(state: State, entry: Row, _: Arrays) -> None:
    """The present running state with another snapshot's model: an earlier version of this shard, or an import."""
    store = state.past.store
    if (manifest := store.snapshots.get(entry["snapshot"])) is None:
        raise DamagedError("a snapshot that the journal rolls back to is gone")
    reader, is_import = Reader(store, manifest), manifest["seq"] < 0
    saved, arrays = reader.state()
    if templates := saved["templates"]:
        state.log_series().restore_model(templates)
    if is_import:
        _adopt(state, saved["series"], arrays["series"])
    for block in range(saved["blocks"]):
        model = reader.arrays(f"model/{block}")
        for row, key in enumerate(saved["series"][block * BLOCK : (block + 1) * BLOCK]):
            if (slot := state.series.row_of.get(key)) is not None:
                outcomes.record(state, state.detector.restore_model(slot, _time(state, key), model, row))
                state.facts.stale.pop(key, None)
    for place, old in enumerate(saved["groups"]):
        group = state.groups.get(old["name"])
        if group and is_import and not group.columns:
            set_columns(state, group, [key for key in old["columns"] if key in state.series.row_of])
        if group and group.detector and group.columns == old["columns"]:
            model = reader.arrays(f"joint/{place}/model")
            outcomes.record(state, group.detector.restore_model(0, _time(state, group.name), model, 0), group.name)
    if not is_import:
        # The periods that the old model knew of come back with it, so that a rollback can itself be rolled back.
        state.facts.ranges = saved["facts"]["ranges"]
        _add_range(state, np.nextafter(saved["clock"], np.inf), state.clock, {}, trusted=False)
    outcomes.new_version(state, entry["reason"])


def _adopt(state: State, keys: list[str | None], records: Records) -> None:
    """An import may seed a monitor that has not seen these series yet."""
    for key, old in zip(keys, records, strict=False):
        if key and key not in state.series.row_of and state.owns(key) and len(state.series) < state.watch.max_series:
            roster.add_series(state, key, old["how"] == SUM, None, bool(old["from_logs"]))


def _time(state: State, key: str) -> float:
    return time if np.isfinite(time := reached(state, key)) else state.clock


def _add_range(state: State, start: float, end: float, match: dict[str, str], trusted: bool, **origin: str) -> None:
    period = {"start": float(start), "end": float(end), "match": match, "trusted": trusted, **origin}
    state.facts.ranges = [*(other for other in state.facts.ranges if other != period), period]
