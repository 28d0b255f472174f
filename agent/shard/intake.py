"""The entries that a poll makes: readings, log digests, notices, and how the poll ended."""

from typing import Any

import numpy as np

from ...plugins.options import format_duration
from ...plugins.units import DAY, HOUR
from ...store import Row
from ...store.packing import Arrays
from ..config.values import seconds_of
from ..detection.events import Opened
from ..series.align import LATE, REPEATED, TAKEN_AFTER_STRAY, align, close_rounds
from ..series.logs import LogOutput
from ..series.waiting import WAITING, due
from ..text import counted
from . import late, outcomes, roster
from .judging import judge, release_lagging
from .rebuilding import rebuild
from .replacement import replaced
from .state import State

SWEEP_SECONDS = HOUR
# The agent was down if the pause between two polls is this many times the one before, and at least this long.
MISSED_POLLS = 3
SHORTEST_DOWNTIME = 120.0
# So few series waiting to be rebuilt, such as ones that have just returned, are rebuilt before they judge a reading.
MOST_REBUILT_FIRST = 16
# A full monitor stays an incident this long after the last refusal: a drop folder is quiet between drops.
FULL_SECONDS = DAY


def take_readings(state: State, entry: Row, arrays: Arrays) -> None:
    """`index` holds rows of inputs, or -1 - i for the i-th of the keys that were `new` when the entry was made."""
    index, times, values = arrays["index"], arrays["times"], arrays["values"]
    if entry["new"]:
        rows = roster.admit(state, entry["new"], entry["counters"], entry["known"], in_use=index[index >= 0])
        index = np.where(index < 0, rows[np.maximum(-1 - index, 0)], index)
    if refused := int(np.count_nonzero(index < 0)):
        roster.refuse(state, refused)
        index, times, values = index[index >= 0], times[index >= 0], values[index >= 0]
    if state.watch.merges and not state.facts.continuous:
        index, times, values = _whole_rounds(state, index, times, values)
    taken = _take(state, index, times, values, entry["history"])
    state.facts.readings += taken


def take_logs(state: State, entry: Row, _: Arrays) -> None:
    state.facts.readings += entry["lines"]
    _take_log_output(state, state.log_series().apply(entry["digest"], entry["history"]))


def take_notices(state: State, entry: Row, _: Arrays) -> None:
    state.facts.skipped += entry["skipped"]
    for text, alert in entry["notices"]:
        state.notice(text, alert)


def tick(state: State, entry: Row, _: Arrays) -> None:
    """A poll has succeeded and caught up. Only now is silence evidence of anything."""
    facts = state.facts
    if facts.failing_at is not None:
        facts.failing_at, facts.recovered_at = None, state.now
        outcomes.trouble(state, "source", None)
    _note_downtime(state)
    if len(state.waiting):
        taken = _take(state, *_whole_rounds(state, [], [], [], force=entry["backtest"]), False)
        facts.readings += taken
    if state.watch.merges:
        judge(state, close_rounds(state.series.records), False)
    release_lagging(state)
    if state.logs:
        _take_log_output(state, state.logs.tick(state.now, max(facts.recovered_at, facts.resumed_at)))
    if not entry["backtest"]:
        _find_absent(state)
    if abs(state.now - facts.swept_at) >= SWEEP_SECONDS:
        facts.swept_at = state.now
        roster.sweep(state)
        _move_horizon(state)
        for slot in np.flatnonzero(state.series.records["from_logs"]).tolist():
            state.detector.configure(slot, roster.place(state, slot))  # their floors follow the usual traffic
    if len(state.series) < state.watch.max_series or state.now - facts.refused_at > FULL_SECONDS:
        outcomes.trouble(state, "max_series", None)


def fail(state: State, entry: Row, _: Arrays) -> None:
    """`tells` is false where another shard speaks for the monitor."""
    facts = state.facts
    if facts.failing_at is None:
        facts.failing_at = state.now
    elif entry["tells"] and (lasted := state.now - facts.failing_at) >= (seconds_of(state.watch.failing_after) or 0):
        reason = f"The source has been failing for {format_duration(lasted)}, so nothing is watched: {entry['error']}"
        outcomes.trouble(state, "source", reason, "critical")


def _note_downtime(state: State) -> None:
    """The machine may have been down with the agent, so a log's silence in that time says nothing."""
    facts = state.facts
    pause = state.now - (facts.ticked_at or state.now)
    if facts.ticked_at is None or abs(pause) > max(MISSED_POLLS * facts.tick_pause, SHORTEST_DOWNTIME):
        facts.resumed_at = state.now
    facts.ticked_at, facts.tick_pause = state.now, pause


def _whole_rounds(state: State, index: Any, times: Any, values: Any, force: bool = False) -> tuple[Any, Any, Any]:
    """One region's file may come before another's, and a sum of half the regions would look like an outage."""
    new = np.zeros(len(index), WAITING)
    new["input"], new["time"], new["value"], new["arrived_at"] = index, times, values, state.now
    rows = np.concatenate([state.waiting, new])
    rows = rows[np.argsort(rows["time"], kind="stable")]
    ready = due(rows, state.inputs.records, state.series.records, state.now) | force
    state.waiting = rows[~ready]
    return rows["input"][ready], rows["time"][ready], rows["value"][ready]


def _take(state: State, index: Any, times: Any, values: Any, history: bool) -> int:
    """Return how many of the readings were new and in order."""
    late.rewind(state, index, times)
    if 0 < len(state.facts.stale) <= MOST_REBUILT_FIRST:
        rebuild(state, {"keys": list(state.facts.stale)}, {})
    inputs, records = state.inputs.records, state.series.records
    judged = records["last_time"].copy()
    frame, fates = align(inputs, records, index, times, values, state.now)
    # A new value for a reading comes before the readings that follow that one, as it would in a poll of its own.
    rows = np.flatnonzero(fates == LATE)
    is_old = times[rows] <= judged[inputs["slot"][index[rows]]]
    old, other = rows[is_old], rows[~is_old]
    late.settle(state, index[old], times[old], values[old], judged, history)
    judge(state, frame, history)
    late.settle(state, index[other], times[other], values[other], records["last_time"], history)
    counts = np.bincount(fates, minlength=TAKEN_AFTER_STRAY + 1).tolist()
    if len(frame.slots):
        state.facts.arrived_at = state.now
    if strays := counts[TAKEN_AFTER_STRAY]:
        key = state.inputs.key(index[fates == TAKEN_AFTER_STRAY][0])
        state.facts.skipped += strays
        state.notice(f"Skipped {counted(strays, 'reading')} dated far ahead of those around, one of them of {key}.")
    return len(fates) - counts[LATE] - counts[REPEATED] - strays


def _take_log_output(state: State, output: LogOutput) -> None:
    rows = roster.admit(state, output.series, [False] * len(output.series), {}, from_logs=True)[output.index]
    if refused := int(np.count_nonzero(rows < 0)):
        roster.refuse(state, refused)
    for history in (True, False):
        if (chosen := (rows >= 0) & (output.history == history)).any():
            _take(state, rows[chosen], output.times[chosen], output.values[chosen], history)
    for finding in output.findings:
        if not finding.open:
            state.book.end(finding.series, finding.kind, finding.time, "recovered", finding.reason)
        elif not finding.history:
            facts = outcomes.details(state, finding.reason, finding.value, finding.expected, finding.sample_size)
            outcomes.begin(state, finding.series, finding.kind, finding.time, finding.severity, facts)
    gone = "Its template was merged or dropped."
    roster.retire(state, [state.series.row_of[key] for key in output.retired if key in state.series.row_of], gone)
    for key in output.retired:
        state.book.retire(key, state.clock, "retired", gone)


def _find_absent(state: State) -> None:
    """A series that another has replaced, or that ended in history, retires without an incident."""
    events = state.detector.tick(state.now, state.facts.recovered_at)
    absent = [event.series for event in events if isinstance(event, Opened)]
    gone = {slot for slot in absent if not state.series.records["live"][slot]}
    if state.facts.has_newcomers:
        absent += [state.series.row_of[key] for key, kinds in state.book.open.items() if "absence" in kinds]
        state.facts.has_newcomers = not state.series.records["started"][state.series.records["id"] >= 0].all()
    if absent:
        gone.update(replaced(state, [slot for slot in dict.fromkeys(absent) if slot not in gone]))
    outcomes.record(state, [event for event in events if event.series not in gone])
    roster.retire(state, sorted(gone), "Another series has taken its place.")


def _move_horizon(state: State) -> None:
    if len(state.series):
        slowest = int(np.argmax(np.where(state.series.records["id"] >= 0, state.series.records["gap"], -1)))
        keep = max(state.watch.keep_history, state.detector.history_span(slowest))
        horizon = state.facts.horizon = min(state.clock, state.now) - keep
        state.facts.ranges = [period for period in state.facts.ranges if period["end"] >= horizon]
