"""`forecast` incidents, of series that are on course for a hard limit."""

from collections.abc import Iterator

import numpy as np

from ...plugins.counters import is_level
from ...plugins.units import DAY, HOUR
from ..incidents.records import details
from ..quantities import quantities
from ..series import courses
from ..series.align import Rounds
from ..series.frame import Indices
from ..text import duration
from .state import State

KIND = "forecast"
# A series that is named like a level, with a limit in this range, is said to be full there.
FULL_PERCENT = 90, 100


def stretches(state: State, rounds: Rounds, history: bool) -> Iterator[Rounds]:
    """The readings, to be judged in turn. Forecasts open and end between them, in order with other incidents."""
    rows, start = np.flatnonzero(state.series.records["forecast"][rounds.slots]), 0
    if len(rows):
        slots, firsts, places = np.unique(rounds.slots[rows], return_index=True, return_inverse=True)
        own = _courses(state, [state.series.key(slot) for slot in slots], rounds.times[rows[firsts]].tolist())
        times, values = rounds.times[rows], rounds.values[rows]
        events = courses.follow(state.courses.records, own[places], times, values, not history)
        for at in np.flatnonzero(events["kind"]).tolist():
            row = int(rows[at])
            yield rounds.take(slice(start, start := row + 1))
            _tell(state, state.series.key(rounds.slots[row]), times.item(at), values.item(at), events[at])
    if start < len(rounds.slots):
        yield rounds.take(slice(start, None))


def forget(state: State, key: str) -> None:
    """The series' course is worked out again from its history, at its next reading."""
    if key in state.courses.row_of:
        state.courses.remove([state.courses.row_of[key]])


def configure(state: State, slot: int, warn_ahead: float, min_duration: float) -> None:
    key, own = state.series.key(slot), state.series.records[slot]
    limits = [own["above"], -own["below"]]
    own["forecast"] = min(limits) < np.inf and warn_ahead < np.inf
    if (row := state.courses.row_of.get(key)) is not None:
        old = state.courses.records[row]
        if [*old["limits"], old["warn_ahead"], old["min_duration"]] != [*limits, warn_ahead, min_duration]:
            forget(state, key)
    if not own["forecast"] and state.tracker.open.get(key, KIND):
        state.tracker.end(key, KIND, state.clock, "retired", "Its limit is no longer forecast.")


def _courses(state: State, keys: list[str], starts: list[float]) -> Indices:
    """Each series' row among the courses. The store has the last word on which forecasts are open."""
    for key, start in zip(keys, starts, strict=True):
        if key not in state.courses.row_of:
            _begin(state, key, start)
        if state.tracker.open.get(key, KIND):
            state.courses.records["told"][state.courses.row_of[key]] = True
    return np.array([state.courses.row_of[key] for key in keys])


def _begin(state: State, key: str, start: float) -> None:
    row, rules, own = state.courses.add(key), state.rules(key), state.series.records[state.series.row_of[key]]
    course = state.courses.records[row]
    course["limits"] = own["above"], -own["below"]
    course["warn_ahead"], course["min_duration"] = rules.warn_ahead, rules.min_duration
    if own["readings"] or key in state.facts.stale:
        past = state.read([key], start - courses.TURN_MEMORY, np.nextafter(start, -np.inf))
        courses.follow(state.courses.records, np.full(len(past.times), row), past.times, past.values, live=False)


def _tell(state: State, key: str, time: float, value: float, event: np.void) -> None:
    unit = state.nature(key).unit
    (shown,) = quantities(unit, value)
    if event["kind"] == courses.ARRIVES:
        state.tracker.end(key, KIND, time, "superseded", f"It has reached the limit, at {shown}.")
    elif event["kind"] == courses.RECEDES:
        state.tracker.end(key, KIND, time, "recovered", f"No longer on course for the limit, at {shown}.")
    else:
        rules, pace, rises = state.rules(key), float(event["pace"]), event["side"] == 0
        limit = rules.above if rises else rules.below
        left, (shown, bound) = abs(limit - value) / pace, quantities(unit, value, limit)
        fills = rises and FULL_PERCENT[0] <= limit <= FULL_PERCENT[1] and is_level(key.partition("{")[0])
        span, period = (HOUR, "an hour") if left < 2 * DAY else (DAY, "a day")
        reason = (
            f"{key} is on course to be {'full' if fills else 'at its limit'} in about {duration(left)}: "
            f"{shown} is {'rising' if rises else 'falling'} by {quantities(unit, pace * span)[0]} {period} "
            f"towards the limit of {bound}."
        )
        state.tracker.announce(key, KIND, time, "warning", details([reason], value))
