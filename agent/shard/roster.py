"""Series come and go: admission under `max_series`, settings, and retirement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...plugins import parse_series
from ...plugins.units import DAY, HOUR
from ..detection.settings import Settings
from ..series.align import AGGREGATES, ALONE, MEAN, SUM
from ..series.registry import merged_key
from . import outcomes
from .judging import set_columns
from .state import LOG_BUCKET, State

# Forests say little about vectors wider than this; further columns are judged alone.
MOST_COLUMNS = 64
# Merged inputs cost little, but not nothing.
INPUTS_PER_SERIES = 20
# How long without a reading, as (seconds, usual gaps), whichever is longer, before...
NOT_LIVE = 300.0, 10  # a series may make room for another
INPUT_GONE = HOUR, 20  # a merged input is dropped
SERIES_GONE = 30 * DAY, 100  # a series is retired


def admit(
    state: State,
    keys: Sequence[str],
    counters: Sequence[bool],
    known: Mapping[str, float],
    in_use: Any = (),
    from_logs: bool = False,
) -> NDArray[np.int32]:
    """Each input's row, made if need be, or -1 if there is no room.

    `known` is how far earlier lives of a series got. The inputs `in_use` have readings waiting, so they are live.
    """
    watch, rows = state.watch, np.full(len(keys), -1, np.int32)
    targets = [key if from_logs else merged_key(key, watch.ignore_labels, watch.group_by) for key in keys]
    if (short := len(state.series) + len(set(targets) - state.series.row_of.keys()) - watch.max_series) > 0:
        busy = [state.series.row_of[target] for target in targets if target in state.series.row_of]
        _make_room(state, short, [*busy, *state.inputs.records["slot"][list(in_use)]])
    for at, (key, target, counter) in enumerate(zip(keys, targets, counters, strict=True)):
        if key not in state.inputs.row_of:
            full = target not in state.series.row_of and len(state.series) >= watch.max_series
            if full or len(state.inputs) >= INPUTS_PER_SERIES * watch.max_series:
                continue
            if target not in state.series.row_of:
                add_series(state, target, counter, known.get(target), from_logs)
            slot, row = state.series.row_of[target], state.inputs.add(key)
            source, own = state.inputs.records[row], state.series.records[slot]
            source["slot"], source["counter"] = slot, counter
            if own["how"] == ALONE:
                source["last_time"], own["plain"] = own["last_time"], not counter
        rows[at] = state.inputs.row_of[key]
    return rows


def add_series(state: State, key: str, counter: bool, reached: float | None, from_logs: bool = False) -> None:
    """A series that has `reached` some time in an earlier life takes up from there, and relearns its history."""
    slot, facts = state.series.add(key), state.facts
    own = state.series.records[slot]
    own["id"], own["from_logs"], own["arrived_at"] = facts.next_id, from_logs, state.now
    state.changes.series[facts.next_id] = key, None
    facts.next_id, facts.has_newcomers = facts.next_id + 1, True
    set_merging(state, slot, counter)
    state.detector.add(slot, key, place(state, slot))
    if reached is not None:
        own["last_time"], facts.stale[key] = reached, None


def set_merging(state: State, slot: int, counter: bool) -> None:
    own, watch = state.series.records[slot], state.watch
    merged = AGGREGATES[watch.aggregate] if watch.aggregate else SUM if counter else MEAN
    own["how"] = merged if watch.merges and not own["from_logs"] else ALONE
    own["plain"] = own["how"] == ALONE and not counter


def place(state: State, slot: int) -> Settings:
    """Put the series in its joint group, if it has one, and return the settings under which it is judged alone."""
    key, records, defaults = state.series.key(slot), state.series.records, dict[str, Any]()
    own = records[slot]
    # A quantile has no reading while nothing is observed.
    if own["from_logs"] or not state.facts.continuous or "quantile" in parse_series(key)[1]:
        defaults["absent_after"] = np.inf
    if own["from_logs"]:
        logs = state.log_series()
        defaults |= {"interval": LOG_BUCKET, "direction": logs.direction(key), "min_change": logs.min_change(key)}
    settings = state.watch.settings(key, **defaults)
    own["joint"] = -1
    if settings.detect and (name := state.watch.joint_group(key)):
        group = list(state.groups).index(name)
        if np.count_nonzero(records["joint"] == group) < MOST_COLUMNS:
            own["joint"], settings = group, replace(settings, detect=False)
        else:
            state.notice(f"The joint group {name} is full at {MOST_COLUMNS} series; further ones are judged alone.")
    own["spends"] = settings.detect
    return settings


def retire(state: State, slots: Sequence[int], reason: str, resolution: str = "retired") -> None:
    """Forget these series and close their incidents. Their history stays, in case they return."""
    if not len(slots):
        return
    clock, keys = state.clock, [state.series.key(slot) for slot in slots]
    for slot, key in zip(slots, keys, strict=True):
        own = state.series.records[slot]
        ended = float(own["last_time"]) if np.isfinite(own["last_time"]) else None
        state.changes.series[int(own["id"])] = key, ended
        state.book.retire(key, max(clock, ended or clock), resolution, reason)
        state.detector.remove(slot, clock)
        state.facts.stale.pop(key, None)
        state.facts.ancestors.pop(key, None)
    leaving = np.flatnonzero(np.isin(state.inputs.records["slot"], slots))
    state.waiting = state.waiting[~np.isin(state.waiting["input"], leaving)]
    state.inputs.remove(leaving)
    state.series.remove(slots)
    for group in state.groups.values():
        if set(group.columns) & set(keys):
            set_columns(state, group, [key for key in group.columns if key not in keys])
            state.facts.stale[group.name] = None


def sweep(state: State) -> None:
    """Drop what has long gone quiet while the rest went on. A series with an open incident waits for the operator."""
    inputs, records = state.inputs.records, state.series.records
    own = records[["how", "last_time", "gap"]][inputs["slot"]] if len(records) else records
    behind = inputs["last_time"] < own["last_time"] - _span(INPUT_GONE, own["gap"])
    behind[state.waiting["input"]] = False
    state.inputs.remove(np.flatnonzero((inputs["slot"] >= 0) & (own["how"] != ALONE) & behind))
    quiet = state.facts.arrived_at - records["arrived_at"] > _span(SERIES_GONE, records["gap"])
    retire(state, _without_incidents(state, quiet), "No readings for a long time.")


def refuse(state: State, readings: int) -> None:
    facts, limit = state.facts, state.watch.max_series
    facts.refused, facts.refused_at = facts.refused + readings, state.now
    reason = (
        f"The monitor is full at {limit:,} series, so new ones are not watched. "
        "Raise max_series, or merge series with ignore_labels or group_by."
    )
    outcomes.trouble(state, "max_series", reason)


def _make_room(state: State, wanted: int, busy: list[int]) -> None:
    records = state.series.records
    lag = np.maximum(min(state.clock, state.now) - records["last_time"], state.facts.arrived_at - records["arrived_at"])
    lag[busy] = 0
    gaps = np.where(records["gap"] > 0, records["gap"], records["gap"].max(initial=0))
    idle = _without_incidents(state, np.isfinite(lag) & (lag > _span(NOT_LIVE, gaps)))
    retire(state, sorted(idle, key=lambda slot: -lag[slot])[:wanted], "It had stopped, and room was needed.")


def _without_incidents(state: State, chosen: NDArray[np.bool_]) -> list[int]:
    slots = np.flatnonzero(chosen & (state.series.records["id"] >= 0)).tolist()
    return [slot for slot in slots if not state.book.get(state.series.key(slot), "absence")]


def _span(limit: tuple[float, int], gaps: NDArray[Any]) -> NDArray[np.float64]:
    return np.maximum(limit[0], limit[1] * gaps)
