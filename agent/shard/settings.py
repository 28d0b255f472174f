"""A change of config. It keeps each model where it can, and otherwise has it rebuilt from history."""

from collections import defaultdict

import numpy as np

from ...store import Row
from ...store.packing import Arrays
from ..config.watch import Watch
from ..series.registry import merged_key
from . import roster
from .judging import set_columns
from .state import LOG_BUCKET, Group, State


def configure(state: State, entry: Row, _: Arrays) -> None:
    old, watch = state.watch, Watch.model_validate(entry["watch"])
    state.watch, state.facts.continuous = watch, entry["continuous"]
    state.detector.set_policy(watch.policy())
    if state.logs and (watch.interval or LOG_BUCKET) != (old.interval or LOG_BUCKET):
        _change_log_bucket(state)
    if state.logs:
        state.logs.set_options(watch.logs)
    for name in state.groups.keys() - watch.joint.keys():
        state.book.retire(name, state.clock, "retired", "The joint group was removed from the config.")
    state.groups = {name: state.groups.get(name) or Group(name) for name in watch.joint}
    state.series.records["joint"] = -1
    if (old.ignore_labels, old.group_by) != (watch.ignore_labels, watch.group_by):
        _merge_anew(state)
    elsewhere = [slot for key, slot in state.series if not (state.owns(key) or state.series.records["from_logs"][slot])]
    roster.retire(state, elsewhere, "The series moved to another shard.")
    _apply_settings(state, old)
    _regroup(state, old)
    if state.facts.stale and state.facts.version:
        state.facts.owed = state.facts.owed or "config change"


def _relearns(old: Watch, new: Watch, key: str) -> bool:
    return old.timezone != new.timezone or old.settings(key).interval != new.settings(key).interval


def _apply_settings(state: State, old: Watch) -> None:
    records, inputs = state.series.records, state.inputs.records
    counters, clock = np.isin(np.arange(len(records)), inputs["slot"][inputs["counter"]]), state.clock
    for key, slot in state.series:
        was_judged = records["spends"][slot]
        roster.set_merging(state, slot, counters[slot])
        settings = roster.place(state, slot)
        state.detector.configure(slot, settings)
        if settings.absent_after == np.inf:
            state.book.end(key, "absence", state.now, "retired", "Absence is no longer watched for.")
        if records["spends"][slot] and (not was_judged or _relearns(old, state.watch, key)):
            state.facts.stale[key] = None
        elif was_judged and not records["spends"][slot]:
            state.book.end(key, "anomaly", clock, "retired", "The series is no longer judged alone.")


def _regroup(state: State, old: Watch) -> None:
    records = state.series.records
    for place, group in enumerate(state.groups.values()):
        members = np.flatnonzero((records["joint"] == place) & records["started"])
        columns = sorted(state.series.key(slot) for slot in members)
        if columns != group.columns:
            set_columns(state, group, columns)
            group.vectors.released = float(records["last_time"][members].max(initial=-np.inf))
            state.facts.stale[group.name] = None
        elif group.detector:
            group.detector.set_policy(state.watch.policy())
            group.detector.configure(0, state.watch.settings(group.name, absent_after=np.inf))
            if _relearns(old, state.watch, group.name):
                state.facts.stale[group.name] = None


def _merge_anew(state: State) -> None:
    """Inputs now map to other series. One that takes in whole old series inherits their history, combined."""
    watch, inputs, records = state.watch, state.inputs.records, state.series.records
    heirs: dict[int, set[str]] = defaultdict(set)
    counters = {}
    for key, row in state.inputs:
        if not records["from_logs"][inputs["slot"][row]]:
            heir = merged_key(key, watch.ignore_labels, watch.group_by)
            heirs[int(inputs["slot"][row])].add(heir)
            counters[heir] = bool(inputs["counter"][row])
    ending = [slot for slot, keys in heirs.items() if keys != {state.series.key(slot)}]
    ancestors: dict[str, list[str]] = defaultdict(list)
    reached: dict[str, float] = {}
    for slot in ending:
        for heir in heirs[slot]:
            reached[heir] = max(reached.get(heir, -np.inf), float(records["last_time"][slot]))
            if len(heirs[slot]) == 1:
                ancestors[heir].append(state.series.key(slot))
    roster.retire(state, ending, "The config now merges series differently.")
    for heir in sorted(reached.keys() - state.series.row_of.keys()):
        roster.add_series(state, heir, counters[heir], reached[heir])
        state.facts.ancestors[heir] = ancestors[heir]


def _change_log_bucket(state: State) -> None:
    """Counts per minute say nothing of counts per hour, so only the templates carry over."""
    saved = state.log_series().dump()
    slots = np.flatnonzero(state.series.records["from_logs"]).tolist()
    roster.retire(state, slots, "The log bucket's length changed.")
    state.logs = None
    state.log_series().load(*saved)
