"""A change of config. It keeps each model where it can, and otherwise has it rebuilt from history."""

from collections import defaultdict

import numpy as np

from ..config.watch import Watch
from ..detection.conditions import MODELLED
from ..detection.settings import Settings
from ..series.vectors import Group
from . import membership
from .entries import Configure
from .groups import set_columns
from .state import LOG_BUCKET, State


def configure(state: State, entry: Configure) -> None:
    old, watch = state.watch, Watch.model_validate(entry.watch)
    state.set_watch(watch)
    state.facts.continuous, state.facts.default_above = entry.continuous, dict(entry.default_above)
    if state.logs and (watch.interval or LOG_BUCKET) != (old.interval or LOG_BUCKET):
        _change_log_bucket(state)
    if state.logs:
        state.logs.set_options(watch.logs)
    for name in state.groups.keys() - watch.joint.keys():
        state.tracker.retire(name, state.clock, "The joint group was removed from the config.")
        state.detector.remove(name)
    state.groups = {name: state.groups.get(name) or Group(name) for name in watch.joint}
    state.series.records["joint"] = -1
    if (old.ignore_labels, old.group_by) != (watch.ignore_labels, watch.group_by):
        _merge_anew(state)
    elsewhere = [slot for key, slot in state.series if not (state.owns(key) or state.series.records["from_logs"][slot])]
    membership.retire(state, elsewhere, "The series moved to another shard.")
    _apply_rules(state, old)
    regroup(state, old)
    if state.facts.stale and state.facts.version:
        state.facts.owed = state.facts.owed or "config change"


def regroup(state: State, old: Watch, afresh: bool = False) -> None:
    """Give each joint group the columns that it now has."""
    records = state.series.records
    for place, (name, group) in enumerate(state.groups.items()):
        members, rules = np.flatnonzero((records["joint"] == place) & records["started"]), state.rules(name)
        columns = sorted(state.series.key(slot) for slot in members)
        is_same = rules.interval == old.rules_for(name).interval and rules.detect == (name in state.detector)
        if afresh or columns != group.columns or not is_same:
            set_columns(state, group, columns, float(records["last_time"][members].max(initial=-np.inf)))
        elif rules.detect:
            state.detector.configure(name, Settings(rules.accept_after))
            if old.timezone != state.watch.timezone:
                state.facts.stale[name] = None


def _apply_rules(state: State, old: Watch) -> None:
    records, inputs, clock = state.series.records, state.inputs.records, state.clock
    counters = np.isin(np.arange(len(records)), inputs["slot"][inputs["counter"]])
    for key, slot in state.series:
        own = records[slot]
        was_judged, interval = own["judged"], own["fixed_interval"]
        membership.set_merging(state, slot, counters[slot])
        membership.place(state, slot)
        if own["absent_after"] == own["behind_after"] == np.inf:
            state.tracker.end(key, "absence", state.now, "retired", "Absence is no longer watched for.")
        if not np.array_equal(interval, own["fixed_interval"], equal_nan=True):
            membership.relearn(state, slot)
        elif own["judged"] and (not was_judged or old.timezone != state.watch.timezone):
            state.facts.stale[key] = None
        for kind in () if own["judged"] else MODELLED:
            state.tracker.end(key, kind, clock, "retired", "The series is no longer judged alone.")


def _merge_anew(state: State) -> None:
    """Inputs now map to other series. One that takes in whole old series inherits their history, combined."""
    inputs, records = state.inputs.records, state.series.records
    heirs: dict[int, set[str]] = defaultdict(set)
    counters = {}
    for key, row in state.inputs:
        if not records["from_logs"][inputs["slot"][row]]:
            heirs[int(inputs["slot"][row])].add(heir := state.watch.merged(key))
            counters[heir] = bool(inputs["counter"][row])
    ending = [slot for slot, keys in heirs.items() if keys != {state.series.key(slot)}]
    ancestors: dict[str, list[str]] = defaultdict(list)
    reached: dict[str, float] = {}
    for slot in ending:
        for heir in heirs[slot]:
            reached[heir] = max(reached.get(heir, -np.inf), float(records["last_time"][slot]))
            if len(heirs[slot]) == 1:
                ancestors[heir].append(state.series.key(slot))
    membership.retire(state, ending, "The config now merges series differently.")
    for heir in sorted(reached.keys() - state.series.row_of.keys()):
        membership.set_merging(state, membership.add(state, heir, reached[heir]), counters[heir])
        state.facts.ancestors[heir] = ancestors[heir]


def _change_log_bucket(state: State) -> None:
    """Counts per minute say nothing of counts per hour, so only the templates carry over."""
    saved = state.log_series().dump()
    slots = np.flatnonzero(state.series.records["from_logs"]).tolist()
    membership.retire(state, slots, "The log bucket's length changed.")
    state.logs = None
    state.log_series().load(*saved)
