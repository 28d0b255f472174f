"""Series come and go: admission under `max_series`, absence, and retirement."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ...plugins.units import DAY, HOUR
from ...store.rows import Resolution
from ..detection.settings import Settings
from ..series.absence import absent_after, overdue, silences
from ..series.frame import Floats
from ..series.records import AGGREGATES, ALONE, MEAN, SUM
from ..series.replacement import replaced
from ..series.siblings import Lag, allowed_lag
from . import forecasts
from .groups import set_columns
from .state import State

# Forests say little about vectors wider than this; further columns are judged alone.
MOST_COLUMNS = 64
# Merged inputs cost little, but not nothing.
INPUTS_PER_SERIES = 20
# How long without a reading, as (seconds, intervals), whichever is longer, before...
NOT_LIVE = 300.0, 10  # a series may make room for another
INPUT_GONE = HOUR, 20  # a merged input is dropped
SERIES_GONE = 30 * DAY, 100  # a series is retired


def admit(
    state: State,
    keys: Sequence[str],
    counters: Sequence[bool],
    known: Mapping[str, float],
    in_use: Iterable[int] = (),
    from_logs: bool = False,
) -> NDArray[np.int32]:
    """Each input's row, made if need be, or -1 if there is no room.

    `known` is how far earlier lives of a series got. The inputs `in_use` have readings waiting, so they are live.
    """
    watch, rows = state.watch, np.full(len(keys), -1, np.int32)
    targets = [key if from_logs else watch.merged(key) for key in keys]
    if (short := len(state.series) + len(set(targets) - state.series.row_of.keys()) - watch.max_series) > 0:
        busy = [state.series.row_of[target] for target in targets if target in state.series.row_of]
        _make_room(state, short, [*busy, *state.inputs.records["slot"][list(in_use)]])
    for at, (key, target, counter) in enumerate(zip(keys, targets, counters, strict=True)):
        if key not in state.inputs.row_of:
            full = target not in state.series.row_of and len(state.series) >= watch.max_series
            if full or len(state.inputs) >= INPUTS_PER_SERIES * watch.max_series:
                continue
            if target not in state.series.row_of:
                add(state, target, known.get(target), from_logs)
            slot, row = state.series.row_of[target], state.inputs.add(key)
            source, own = state.inputs.records[row], state.series.records[slot]
            source["slot"], source["counter"] = slot, counter
            if own["from_logs"] != from_logs:  # the store does not say, of a series that was taken up from there
                own["from_logs"] = from_logs
                place(state, slot)
            set_merging(state, slot, counter)
            if own["how"] == ALONE:
                source["last_time"] = own["last_time"]
        rows[at] = state.inputs.row_of[key]
    return rows


def add(state: State, key: str, reached: float | None, from_logs: bool = False) -> int:
    """A series that has `reached` some time in an earlier life takes up from there, and relearns its history."""
    slot, facts = state.series.add(key), state.facts
    own = state.series.records[slot]
    own["id"], own["from_logs"], own["arrived_at"] = facts.next_id, from_logs, state.now
    state.changes.series[facts.next_id] = key, None
    facts.next_id, facts.has_newcomers = facts.next_id + 1, True
    place(state, slot)
    if reached is not None:
        own["last_time"], facts.stale[key] = reached, None
    return slot


def set_merging(state: State, slot: int, counter: bool) -> None:
    own, watch = state.series.records[slot], state.watch
    merged = AGGREGATES[watch.aggregate] if watch.aggregate else SUM if counter else MEAN
    own["how"] = merged if watch.merges and not own["from_logs"] else ALONE
    own["plain"] = own["how"] == ALONE and not counter


def place(state: State, slot: int) -> None:
    """Give a series its rules, and a place in its joint group or else a model of its own."""
    key, records = state.series.key(slot), state.series.records
    own, rules = records[slot], state.rules(key)
    own["fixed_interval"], own["interval"] = rules.interval or np.nan, rules.interval or own["interval"]
    own["absent_after"] = np.nan if rules.absent_after is None else rules.absent_after
    own["above"], own["below"], own["joint"] = rules.above, rules.below, -1
    own["zero"] = rules.missing == "zero"
    # A source that may pause for as long as it likes must still not go on without one of its series.
    lag = rules.absent_after if state.facts.continuous else state.watch.rules_for(key).absent_after
    own["behind_after"], own["patience"] = np.nan if lag is None else lag, 0
    forecasts.configure(state, slot, rules.warn_ahead, rules.min_duration)
    if rules.detect and (name := state.watch.joint_group(key)):
        if np.count_nonzero(records["joint"] == (group := list(state.groups).index(name))) < MOST_COLUMNS:
            own["joint"] = group
        else:
            state.notice(f"The joint group {name} is full at {MOST_COLUMNS} series; further ones are judged alone.")
    own["judged"] = rules.detect and own["joint"] < 0
    if not own["judged"]:
        state.detector.remove(key)
    elif key in state.detector:
        state.detector.configure(key, Settings(rules.accept_after))
    else:
        state.detector.add(key, slot, Settings(rules.accept_after))


def relearn(state: State, slot: int) -> None:
    """Drop a series' model and cadence, and have both worked out again from its history."""
    key = state.series.key(slot)
    state.detector.remove(key)
    forecasts.forget(state, key)
    place(state, slot)
    state.series.records["gap_count"][slot], state.facts.stale[key] = 0, None


def retire(state: State, slots: Sequence[int], reason: str, resolution: Resolution = "retired") -> None:
    """Forget these series and close their incidents. Their history stays, in case they return."""
    if not len(slots):
        return
    clock, keys = state.clock, [state.series.key(slot) for slot in slots]
    for slot, key in zip(slots, keys, strict=True):
        own = state.series.records[slot]
        ended = float(own["last_time"]) if np.isfinite(own["last_time"]) else clock
        state.changes.series[int(own["id"])] = key, ended
        state.tracker.retire(key, clock, reason, resolution)
        state.detector.remove(key)
        forecasts.forget(state, key)
        state.facts.stale.pop(key, None)
        state.facts.ancestors.pop(key, None)
    leaving = np.flatnonzero(np.isin(state.inputs.records["slot"], slots))
    state.waiting = state.waiting[~np.isin(state.waiting["input"], leaving)]
    state.inputs.remove(leaving)
    state.series.remove(slots)
    for group in state.groups.values():
        if set(group.columns) & set(keys):
            set_columns(state, group, [key for key in group.columns if key not in keys], group.vectors.released)


def find_absent(state: State) -> None:
    """A series that another has replaced, or that ended in history, retires without an incident."""
    records, facts = state.series.records, state.facts
    allowed, known = absent_after(records), _known_absent(state)
    allowed[known] = np.inf
    absent = np.flatnonzero(overdue(records, allowed, state.calendar, state.now, facts.recovered_at)).tolist()
    gone = {slot for slot in absent if not records["live"][slot]}
    awaited = [slot for slot in known if facts.has_newcomers and records["absent_after"][slot] != np.inf]
    candidates = [slot for slot in absent if slot not in gone] + awaited
    facts.has_newcomers = facts.has_newcomers and not records["started"][records["id"] >= 0].all()
    gone |= _replaced(state, candidates)
    for slot in (slot for slot in absent if slot not in gone):
        state.tracker.absent(state.series.key(slot), state.now, float(records["last_time"][slot]), allowed[slot])
    retire(state, sorted(gone), "Another series has taken its place.")


def find_behind(state: State, lag: Lag, time: float, history: bool) -> None:
    """Look at the series that their siblings have gone on without, as of a row at `time`."""
    records, slots = state.series.records, lag.slots
    own = records[slots]
    allowed, since = allowed_lag(own), np.maximum(own["silent_from"], own["last_time"])
    since[lag.witnessed - lag.before > allowed] = lag.witnessed  # the siblings were silent too
    left = allowed - silences(own, since, lag.witnessed, state.calendar)
    records["silent_from"][slots], records["patience"][slots] = since, allowed
    records["due"][slots] = np.where(left > 0, lag.witnessed + np.maximum(left, 1), np.inf)
    is_news = (left <= 0) & own["live"] & ~np.isin(slots, _known_absent(state)) & (not history)
    gone = _replaced(state, slots[is_news].tolist())
    records["live"][list(gone)] = False  # rows that follow may still name it, so it is left to retire later
    for slot, limit in zip(slots[is_news].tolist(), allowed[is_news].tolist(), strict=True):
        if slot not in gone:
            state.tracker.absent(state.series.key(slot), time, float(records["last_time"][slot]), limit)


def sweep(state: State) -> None:
    """Drop what has long gone quiet while the rest went on. A series that is known absent waits for the operator."""
    inputs, records = state.inputs.records, state.series.records
    own = records[["how", "last_time", "interval"]][inputs["slot"]] if len(records) else records
    behind = inputs["last_time"] < own["last_time"] - _span(INPUT_GONE, own["interval"])
    behind[state.waiting["input"]] = False
    state.inputs.remove(np.flatnonzero((inputs["slot"] >= 0) & (own["how"] != ALONE) & behind))
    quiet = state.facts.arrived_at - records["arrived_at"] > _span(SERIES_GONE, records["interval"])
    quiet[_known_absent(state)] = False
    retire(state, np.flatnonzero(quiet & (records["id"] >= 0)).tolist(), "No readings for a long time.")
    origins = set(map(str, records["origin"].tolist()))
    state.facts.grids = {origin: grid for origin, grid in state.facts.grids.items() if origin in origins}


def refuse(state: State, readings: int) -> None:
    facts, limit = state.facts, state.watch.max_series
    facts.refused, facts.refused_at = facts.refused + readings, state.now
    reason = (
        f"The monitor is full at {limit:,} series, so new ones are not watched. "
        "Raise max_series, or merge series with ignore_labels or group_by."
    )
    state.tracker.trouble("max_series", state.now, reason)


def _make_room(state: State, wanted: int, busy: list[int]) -> None:
    """Series that have stopped give way to live ones; last of all those whose absence is an open incident."""
    records, is_absent = state.series.records, np.zeros(len(state.series.records), bool)
    lag = np.maximum(min(state.clock, state.now) - records["last_time"], state.facts.arrived_at - records["arrived_at"])
    is_absent[_known_absent(state)] = True
    intervals = np.where(records["interval"] > 0, records["interval"], records["interval"].max(initial=0))
    idle = (records["id"] >= 0) & (is_absent | (np.isfinite(lag) & (lag > _span(NOT_LIVE, intervals))))
    idle[busy] = False
    chosen = sorted(np.flatnonzero(idle).tolist(), key=lambda slot: (is_absent[slot], -lag[slot]))[:wanted]
    retire(state, chosen, "It had stopped, and room was needed.")


def _replaced(state: State, slots: list[int]) -> set[int]:
    found = replaced(state.series, slots) if slots else {}
    for slot, other in found.items():
        state.notice(f"{state.series.key(other)} has replaced {state.series.key(slot)}.", topic="replaced")
    return set(found)


def _known_absent(state: State) -> list[int]:
    keys = (key for key, kinds in state.tracker.open.rows.items() if "absence" in kinds)
    return [state.series.row_of[key] for key in keys if key in state.series.row_of]


def _span(limit: tuple[float, int], intervals: Floats) -> Floats:
    return np.maximum(limit[0], limit[1] * intervals)
