"""Readings that are not newer than their series' last: repeats, restatements, late ones, and clocks that were wrong."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...store.readings import Readings
from ..series.align import CLOCK_SLACK, LEAP_TO_FUTURE
from ..series.bands import CLEAR_DEPARTURE, departures
from ..text import clock_time, counted, number
from . import restating, roster
from .judging import set_columns
from .state import State

Floats = NDArray[np.float64]

# A series is rebuilt once this share of its readings came late or were restated, which bounds the cost of each.
REBUILD_SHARE = 0.02
# A restatement to or from a far value counts this many times. That rebuilds a series of up to 200 readings at once,
# where a single reading sets the edge of the expected range.
FAR_WEIGHT = 4
# So few readings beyond a long gap were misdated, if the series then goes on from before the gap.
MOST_STRAYS = 3


def settle(state: State, inputs: NDArray[Any], times: Floats, values: Floats, judged: Floats, history: bool) -> None:
    """What is new in these goes into history, from where a rebuild learns it. `judged` is each series' last time."""
    if not len(inputs):
        return
    records, facts = state.series.records, state.facts
    slots = state.inputs.records["slot"][inputs]
    plain = records["plain"][slots]
    facts.late += int(np.count_nonzero(~plain))  # rates and sums cannot be worked out afterwards
    if not plain.all():
        _report_late(state, slots[~plain], "could not be used, being of counters or merged series")
    if not plain.any():
        return
    latest = plain & (times == state.inputs.records["last_time"][inputs])
    state.inputs.records["last_value"][inputs[latest]] = values[latest]
    nothing = np.full(len(times), np.nan)
    given = Readings(slots.astype(np.int64), times, values, nothing, nothing).take(plain).settled()
    stored = _stored(state, given.ids, given.times)
    given, before = stored._replace(values=given.values), stored.values
    expired = (given.times >= records["first_time"][given.ids]) & (given.times < (facts.horizon or -np.inf))
    new, restated = np.isnan(before) & ~expired, ~np.isnan(before) & (before != given.values)
    facts.readings += int(new.sum())
    facts.late += int(new.sum())
    facts.restated += int(restated.sum())
    if new.any():
        _report_late(state, given.ids[new], "will be learned, but can raise no incident")
    if restated.any():
        row = int(np.argmax(restated))
        state.notice(
            f"Restated {counted(int(restated.sum()), 'reading')}, and the newest value now stands: "
            f"{state.series.key(given.ids[row])} at {clock_time(given.times[row])} was {number(before[row])} "
            f"and is {number(given.values[row])}.",
            topic="restated again" if restated.sum() <= latest.sum() else None,
        )
    changed = given.take(new | restated)
    state.keep(changed._replace(ids=records["id"][changed.ids]))
    np.minimum.at(records["first_time"], changed.ids, changed.times)
    is_far = departures(np.stack([before, given.values]), given.low, given.high).max(axis=0) >= CLEAR_DEPARTURE
    np.add.at(records["unlearned"], changed.ids, np.where(restated & is_far, FAR_WEIGHT, 1)[new | restated])
    np.add.at(records["readings"], given.ids[new], 1)
    slots, groups = np.unique(changed.ids), list(state.groups)
    for slot in slots[records["unlearned"][slots] >= REBUILD_SHARE * records["readings"][slots]].tolist():
        group = records["joint"][slot]
        facts.stale[groups[group] if group >= 0 else state.series.key(slot)] = None
    newest = restated & (given.times == judged[given.ids])
    records["value"][given.ids[newest]] = given.values[newest]
    state.changes.work += len(changed.ids)
    if restated.any():
        restating.end_corrected(state, given.take(restated), before[restated])
    if newest.any() and not history:
        restating.judge_newest(state, given.take(newest), before[newest])


def rewind(state: State, inputs: NDArray[Any], times: Floats) -> None:
    """Bring back any series that readings from the future, or a few far ahead of the rest, would otherwise block."""
    present, sources = state.now + CLOCK_SLACK, state.inputs.records
    if not (times < sources["last_time"][inputs]).any():
        return
    own = sources[inputs]
    reach = LEAP_TO_FUTURE * own["gap"]
    goes_on = (times > own["leap_from"]) & (times < np.minimum(own["leap_from"] + reach, own["last_time"] - reach))
    strayed = goes_on & (own["since_leap"] > 0) & (own["since_leap"] <= MOST_STRAYS)
    blocked = strayed | ((own["last_time"] > present) & (times <= present))
    if blocked.any():
        blocked[blocked] = np.isnan(_stored(state, own["slot"][blocked].astype(np.int64), times[blocked]).values)
    if not blocked.any():
        return
    slots, times, strayed = own["slot"][blocked], times[blocked], strayed[blocked]
    chosen, places = np.unique(slots, return_inverse=True)
    stored = state.read([state.series.key(slot) for slot in chosen], times.min(), state.now)
    reached = np.full(len(chosen), -np.inf)
    np.maximum.at(reached, stored.ids, stored.times)
    fresh, earliest = strayed | (times > reached[places]), np.full(len(chosen), np.inf)
    np.minimum.at(earliest, places[fresh], times[fresh])
    wrong = np.flatnonzero(np.isfinite(earliest))
    for slot, time in zip(chosen[wrong].tolist(), earliest[wrong].tolist(), strict=True):
        _restart(state, slot, time - 0.001)
    if len(wrong):
        first = state.series.key(int(chosen[wrong[0]]))
        state.notice(
            f"{counted(len(wrong), 'series')}, among them {first}, had readings dated far ahead, or the clock was "
            "set back. They go on from the earlier time, relearning their history."
        )
        theirs = np.isin(sources["slot"], chosen[wrong])
        sources["last_time"][theirs], sources["held_time"][theirs], sources["since_leap"][theirs] = -np.inf, np.nan, 0
        alone = theirs & state.series.records["plain"][sources["slot"]]
        sources["last_time"][alone] = state.series.records["last_time"][sources["slot"][alone]]


def _report_late(state: State, slots: NDArray[Any], fate: str) -> None:
    example = state.series.key(int(slots[0]))
    state.notice(f"{counted(len(slots), 'reading')} came after later ones, first of {example}, and {fate}.", topic=fate)


def _restart(state: State, slot: int, time: float) -> None:
    key, own = state.series.key(slot), state.series.records[slot]
    state.book.retire(key, time, "retired", "Its readings were dated too far ahead.")
    state.detector.remove(slot, time)
    state.detector.add(slot, key, roster.place(state, slot))
    own["last_time"], own["members"], own["usable"] = time, 0, 0
    state.facts.stale[key] = None
    for group in state.groups.values():
        if key in group.columns:
            columns = group.columns
            set_columns(state, group, [])
            set_columns(state, group, columns)
            group.vectors.released, state.facts.stale[group.name] = time, None


def _stored(state: State, slots: NDArray[np.int64], times: Floats) -> Readings:
    """The value and band that history holds for each of these series and times; NaN where it holds nothing."""
    chosen, places = np.unique(slots, return_inverse=True)
    stored = state.read([state.series.key(slot) for slot in chosen], times.min(), times.max())
    # Complex numbers sort by real part, then imaginary: by series, then time.
    have, want = stored.ids + 1j * stored.times, places + 1j * times
    at = np.searchsorted(have, want)
    at[np.append(have, np.nan)[at] != want] = len(have)
    return Readings(slots, times, *(np.append(column, np.nan)[at] for column in stored[2:]))
