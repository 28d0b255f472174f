"""Late and restated readings go into history, from where a rebuild learns them, and to the tracker."""

from functools import partial

import numpy as np

from ...store.readings import Readings
from ..incidents.corrections import end_corrected, judge_newest, open_breaches
from ..incidents.rules import breaks_limit
from ..series import corrections
from ..series.bands import CLEAR_DEPARTURE, departures
from ..series.corrections import Corrections
from ..series.frame import Floats, Frame, Indices
from ..text import clock_time, counted, number
from . import groups, membership
from .state import State

# A breach of a limit is compared with this many readings before it, to tell whether it only adds to an earlier one.
READINGS_BEFORE = 3


def settle(state: State, index: Indices, times: Floats, values: Floats, reached: Floats, history: bool) -> None:
    """`reached` is the time of each series' last judged reading."""
    inputs, records, facts = state.inputs.records, state.series.records, state.facts
    slots = inputs["slot"][index]
    if not (plain := records["plain"][slots]).all():  # rates and sums cannot be worked out afterwards
        _report_late(state, slots[~plain], "could not be used, being of counters or merged series")
    if not plain.any():
        return
    latest = plain & (times == inputs["last_time"][index])
    inputs["last_value"][index[latest]] = values[latest]
    given, horizon = (slots[plain], times[plain], values[plain]), facts.horizon or -np.inf
    new, before = found = corrections.corrections(records, *given, partial(_read, state), horizon)
    if late := int((~found.restated).sum()):
        facts.readings += late
        _report_late(state, new.ids[~found.restated], "will be learned, and held against hard limits only")
    if restated := int(found.restated.sum()):
        row, facts.restated = int(np.argmax(found.restated)), facts.restated + restated
        state.notice(
            f"Restated {counted(restated, 'reading')}, and the newest value now stands: "
            f"{state.series.key(new.ids[row])} at {clock_time(new.times[row])} was {number(before[row])} "
            f"and is {number(new.values[row])}.",
            topic="restated again" if restated <= latest.sum() else None,
        )
    state.keep(new)
    for slot in corrections.count_in(records, found).tolist():
        group = records["joint"][slot]
        facts.stale[list(state.groups)[group] if group >= 0 else state.series.key(slot)] = None
    newest = found.take(found.restated & (new.times == reached[new.ids]))
    records["value"][newest.readings.ids] = newest.readings.values
    _review(state, found, history)
    if not history:
        _judge_newest(state, newest)


def rewind(state: State, index: Indices, times: Floats) -> None:
    slots = corrections.rewind(
        state.inputs.records, state.series.records, index, times, state.now, partial(_read, state)
    )
    for slot in slots:
        key, time = state.series.key(slot), float(state.series.records["last_time"][slot])
        state.tracker.retire(key, time, "Its readings were dated too far ahead.")
        membership.relearn(state, slot)
        for group in (group for group in state.groups.values() if key in group.columns):
            columns, group.columns = group.columns, []
            groups.set_columns(state, group, columns, released=time)
    if slots:
        state.notice(
            f"{counted(len(slots), 'series')}, among them {state.series.key(slots[0])}, had readings dated far ahead, "
            "or the clock was set back. They go on from the earlier time, relearning their history."
        )


def _review(state: State, found: Corrections, history: bool) -> None:
    """Have the tracker look again at the series that have an open incident, or that now break a limit."""
    new, records, tracker = found.readings, state.series.records, state.tracker
    breaking = breaks_limit(new.values, records["below"][new.ids], records["above"][new.ids]) & (not history)
    starts: dict[int, float] = {}
    for slot, time in zip(new.ids[breaking].tolist(), new.times[breaking].tolist(), strict=True):
        if slot not in starts:
            lead = state.rules(state.series.key(slot)).min_duration + READINGS_BEFORE * records["interval"][slot]
            starts[slot] = time - lead
    breakers, restated = set(starts), set(new.ids[found.restated].tolist())
    for incident in tracker.open:
        if (slot := state.series.row_of.get(incident["series"], -1)) in restated:
            starts[slot] = min(incident["opened_at"], starts.get(slot, np.inf))
    if not starts:
        return
    stored = _read(state, np.array(sorted(starts)), min(starts.values()), np.inf)
    for slot, start in starts.items():
        now, own = stored.of(slot), found.take(new.rows_of(slot))
        now, own = now.take(now.times >= start), own.take(own.readings.times >= start)
        old = now.values.copy()
        old[np.searchsorted(now.times, own.readings.times)] = own.before
        end_corrected(tracker, state.series.key(slot), now, old)
        if slot in breakers:
            open_breaches(tracker, state.series.key(slot), now, old, state.facts.restated + state.facts.late)


def _judge_newest(state: State, newest: Corrections) -> None:
    records, new = state.series.records, newest.readings
    is_far = records["judged"][new.ids] & (departures(new.values, new.low, new.high) >= CLEAR_DEPARTURE)
    if rows := int(is_far.sum()):
        (ids, times, values, *_), before = newest.take(is_far)
        slots, counts = ids.astype(np.int32), np.full(rows, max(state.series_count, 1), np.int32)
        frame = Frame(slots, times, values, records["interval"][slots], np.zeros(rows, bool), counts)
        first_came = dict(zip(map(state.series.key, slots), before.tolist(), strict=True))
        for found in state.detector.score(frame).conditions:
            if found.reading:
                judge_newest(state.tracker, found, found.reading, first_came[found.series], state.facts.restated)


def _report_late(state: State, slots: Indices, fate: str) -> None:
    state.facts.late += len(slots)
    example = state.series.key(int(slots[0]))
    state.notice(f"{counted(len(slots), 'reading')} came after later ones, first of {example}, and {fate}.", topic=fate)


def _read(state: State, slots: Indices, start: float, end: float) -> Readings:
    found = state.read([state.series.key(slot) for slot in slots], start, end)
    return found._replace(ids=slots[found.ids].astype(np.int64))
