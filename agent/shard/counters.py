"""A series that turns out to be a counter, or not to be one after all, has its history restated and relearned."""

import numpy as np
from numpy.typing import NDArray

from ...plugins.counters import is_level
from ...plugins.units import HOUR
from ...store.readings import Readings
from ..series import counters
from ..series.frame import Floats, Indices
from ..series.records import ALONE
from ..text import counted
from . import membership, training
from .state import State

# A series that returns with a value worth this many readings of its history, taken as rates, was a counter then.
RETURNING_READINGS = 10


def put_on_trial(state: State, rows: Indices, index: Indices, times: Floats, values: Floats) -> None:
    """`rows` are inputs whose source did not say what they are, and the rest their first readings among others."""
    inputs, records = state.inputs.records, state.series.records
    rows = rows[[not is_level(state.inputs.key(row).partition("{")[0]) for row in rows]] if len(rows) else rows
    inputs["on_trial"][rows] = True
    # The verdict is lost with the input, at a change of shards for one, and only history still shows it.
    reached = records["last_time"][inputs["slot"][rows]]
    returning = np.isfinite(reached) & np.isnan(inputs["last_value"][rows])
    if not returning.any():
        return
    firsts = dict(zip(index[::-1].tolist(), zip(times[::-1].tolist(), values[::-1].tolist(), strict=True), strict=True))
    for hour in np.unique(reached[returning] // HOUR).tolist():
        own = [row for row in rows[returning][reached[returning] // HOUR == hour].tolist() if _may_turn(state, row)]
        found = state.read([state.inputs.key(row) for row in own], (hour - 2) * HOUR, np.inf)
        for place, row in enumerate(own):
            past, (time, value) = found.of(place), firsts[row]
            step = np.median(np.abs(np.diff([*past.times, time]))) if len(past.times) else 0.0
            if value % 1 == 0 and value > RETURNING_READINGS * max(step, 1) * past.values.max(initial=0) > 0:
                inputs["on_trial"][row] = False
                _set_kind(state, row, True)


def turn(state: State, rows: Indices, turns: NDArray[np.int8]) -> None:
    """Carry out these inputs' turns, unless their config or their history speaks against that."""
    inputs = state.inputs.records
    inputs["on_trial"][rows] &= (turns == counters.TO_VALUES) | [_may_turn(state, row) for row in rows]
    rows = rows[inputs["on_trial"][rows]]
    if not len(rows):
        return
    found, changed = state.read([state.inputs.key(row) for row in rows], -np.inf, np.inf), []
    for place, row in enumerate(map(int, rows)):
        source, key, (_, times, old, *_) = inputs[row], state.inputs.key(row), found.of(place)
        if source["counter"]:
            new = counters.totals(times, old, source["last_value"])[: len(times)]
        else:
            new = counters.rates(times, old)
            source["on_trial"] = new is not None and (np.diff(old) >= 0).all()  # a reset cannot be undone
        if new is not None:
            _set_kind(state, row, not source["counter"])
            state.keep(Readings(np.full(len(times), source["slot"]), times, new, *np.full((2, len(times)), np.nan)))
            state.tracker.retire(key, float(source["last_time"]), f"It is now watched as {_kind(source)}.")
            membership.relearn(state, source["slot"])
            changed.append(row)
    if changed:
        training.rebuild(state, [state.inputs.key(row) for row in changed])
        first, others = int(changed[0]), counted(len(changed) - 1, "other series")
        state.notice(
            f"By its readings, {state.inputs.key(first)} is {_kind(inputs[first])}"
            f"{f'; {others} changed kind too' if changed[1:] else ''}. Set `counters` to decide for yourself.",
            topic=_kind(inputs[first]),
        )


def _may_turn(state: State, row: int) -> bool:
    """A limit or a zero is meant in the series' present terms, and what it was combined with cannot be restated."""
    own = state.series.records[state.inputs.records["slot"][row]]
    is_free = own["above"] == np.inf and own["below"] == -np.inf and not own["zero"]
    return bool(is_free and own["how"] == ALONE and own["joint"] < 0)


def _set_kind(state: State, row: int, counter: bool) -> None:
    state.inputs.records["counter"][row] = counter
    membership.set_merging(state, state.inputs.records["slot"][row], counter)


def _kind(source: np.void) -> str:
    return "a counter" if source["counter"] else "a gauge"
