"""What each kind of journal entry does to the state."""

import math
from typing import assert_never

import numpy as np

from ...store.rows import Details
from ..detection.conditions import MODELLED
from ..incidents.records import TROUBLE, most_blamed
from ..series.corrections import restart
from ..text import sparkline
from . import commands, configuring, entries, forecasts, ingest, membership, training
from .state import Changes, State

SPARKLINE = 24  # readings that go out with an alert
SPARKLINE_INTERVALS = 3 * SPARKLINE  # how far back they are looked for
DRAWN = (*MODELLED, "limit", "absence", forecasts.KIND)


def apply(state: State, seq: int, entry: entries.Entry, now: float) -> Changes:
    changes = state.changes = Changes()
    state.now, state.past.seq, state.tracker.open.changed = now, seq, changes.incidents
    _dispatch(state, entry, seq)
    if not isinstance(entry, entries.Readings | entries.Logs | entries.Notices | entries.Rebuild | entries.Mark):
        training.reconcile(state)
    _draw_sparklines(state)
    state.past.seq = None
    return changes


def _dispatch(state: State, entry: entries.Entry, seq: int) -> None:
    match entry:
        case entries.Readings():
            ingest.take_readings(state, entry)
        case entries.Logs():
            ingest.take_logs(state, entry)
        case entries.Notices():
            ingest.take_notices(state, entry)
        case entries.Tick():
            ingest.tick(state, entry)
        case entries.Fail():
            ingest.fail(state, entry)
        case entries.Configure():
            configuring.configure(state, entry)
        case entries.Accept():
            commands.accept(state, entry)
        case entries.UndoAccept():
            commands.undo_accept(state, entry)
        case entries.Forget():
            commands.forget(state, entry)
        case entries.Retrain():
            commands.retrain(state, entry)
        case entries.Restore():
            commands.restore(state, entry)
        case entries.Rebuild():
            training.rebuild(state, entry.keys)
        case entries.Adopt():
            state.tracker.adopt(entry.incidents, edition=f"{state.past.shard['id']}/{seq}")
            _close_orphans(state)
        case entries.Resume():
            _resume(state, entry)
        case entries.Replace():
            training.new_version(state, f"replaces damaged version {state.facts.version}")
        case entries.Mark():
            pass
        case _:
            assert_never(entry)


def _resume(state: State, entry: entries.Resume) -> None:
    """The series become those of the store. Any that is not as far as its history catches up, and is rebuilt."""
    facts, tracker, listed = state.facts, state.tracker, {key for key, *_ in entry.series}
    tracker.adopt([])
    membership.retire(state, [slot for key, slot in state.series if key not in listed], "")
    behind: dict[int, float] = {}
    for key, id, reached in entry.series:
        if (slot := state.series.row_of.get(key)) is None:
            slot = membership.add(state, key, None, from_logs=state.logs is not None)
            state.series.records["live"][slot] = True
        own = state.series.records[slot]
        if reached is not None and reached > own["last_time"]:
            behind[slot] = reached
        if reached is not None and (slot in behind or own["id"] != id or entry.cause != "config change"):
            tracker.retire(key, reached, "")
            membership.relearn(state, slot)
            own["started"] = own["fresh"] = True
        own["id"] = id
    restart(state.inputs.records, state.series.records, np.array([*behind], np.intp), np.array([*behind.values()]))
    configuring.regroup(state, state.watch, afresh=bool(behind))
    facts.stale |= dict.fromkeys(state.groups)
    vars(facts).update(entry.counters, epoch=entry.epoch, periods=entry.periods)
    facts.owed = entry.cause if facts.stale and (facts.version or entry.cause == "config change") else None
    state.changes.series.clear()  # the store has them already
    tracker.adopt(entry.incidents)
    _close_orphans(state, log_state_is_lost=entry.cause == "rebuilt after damage")


def _close_orphans(state: State, log_state_is_lost: bool = False) -> None:
    """Close what nothing is left to close."""
    for incident in state.tracker.open:
        key, kind = incident["series"], incident["kind"]
        if kind in MODELLED:
            is_orphan = key not in state.detector
        elif kind in ("limit", "absence"):
            is_orphan = key not in state.series.row_of
        elif kind == forecasts.KIND:
            is_orphan = key not in state.series.row_of or not state.series.records["forecast"][state.series.row_of[key]]
        else:
            is_orphan = kind != TROUBLE and (log_state_is_lost or not state.logs)
        if is_orphan:
            state.tracker.end(key, kind, state.clock, "retired", "The series is no longer watched in this way.")


def _draw_sparklines(state: State) -> None:
    """For each new incident, the readings that led up to it: of its series, or its most blamed column."""
    spans: dict[str, list[tuple[float, float, Details]]] = {}
    for incident in state.changes.incidents.values():
        if "sparkline" not in incident["details"] and incident["kind"] in DRAWN:
            key, end = most_blamed(incident), incident["opened_at"]
            if incident["kind"] == "absence":
                end = min(state.reached(key), math.nextafter(end, -math.inf))
            start = end - SPARKLINE_INTERVALS * incident["interval"]
            spans.setdefault(key, []).append((start, end, incident["details"]))
    if spans:
        starts, ends, _ = zip(*(span for own in spans.values() for span in own), strict=True)
        found = state.read(list(spans), min(starts), max(ends))
        for place, own in enumerate(spans.values()):
            _, times, values, *_ = found.of(place)
            for start, end, facts in own:
                rows = slice(np.searchsorted(times, start), np.searchsorted(times, end, "right"))
                facts["sparkline"] = sparkline(values[rows][-SPARKLINE:].tolist())
