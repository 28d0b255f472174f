"""Thinning, and the periods under a chart."""

import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from woodward.agent.service import traces
from woodward.agent.text import iso
from woodward.store.readings import Readings


def readings(values, times=None, low=np.nan, high=np.nan):
    count = len(values)
    times = np.arange(count) if times is None else times
    columns = (np.broadcast_to(np.asarray(column, float), count) for column in (times, values, low, high))
    return Readings(np.zeros(count, np.int64), *columns)


@given(
    st.lists(st.tuples(st.integers(1, 10_000), st.floats(allow_nan=False, allow_infinity=False)), max_size=80),
    st.integers(1, 10),
)
def test_thinning_is_bounded_and_keeps_the_ends_and_the_extremes(rows, buckets):
    times, values = np.cumsum([step for step, _ in rows]), [value for _, value in rows]
    trace = traces.trace(readings(values, times, -1, 1), buckets)
    json.dumps(trace, allow_nan=False)
    assert len(trace["times"]) <= 5 * buckets + 2 and trace["times"] == sorted(set(trace["times"]))
    assert set(zip(trace["times"], trace["values"], strict=True)) <= set(zip(map(iso, times), values, strict=True))
    if rows:
        assert (min(trace["values"]), max(trace["values"])) == (min(values), max(values))
        assert (trace["times"][0], trace["times"][-1]) == (iso(times[0]), iso(times[-1]))


def test_a_reading_outside_its_band_is_kept_though_it_is_no_extreme():
    wave = np.sin(np.arange(10_000) / 10)
    values = np.where(np.arange(10_000) == 5011, 0.123, wave)
    assert 0.123 in traces.trace(readings(values, low=wave - 0.1, high=wave + 0.1), 10)["values"]


def test_the_line_breaks_at_a_gap():
    trace = traces.trace(readings(np.ones(2000), [*range(1000), *range(5000, 6000)]), 10)
    (row,) = trace["breaks"]
    assert trace["times"][row - 1 : row + 1] == [iso(999), iso(5000)]


def test_the_latest_word_on_a_period_stands():
    def note(kind, start, end):
        return {"kind": kind, "first_time": start, "last_time": end, "text": "decided"}

    def states(notes, *said):
        said = [{"start": start, "end": end, "trusted": trusted, "incident": None} for start, end, trusted in said]
        return [period["state"] for period in traces.periods(notes, said)]

    assert states([note("safe", 0, 5), note("unsafe", 10, 20), note("unsafe", 10, 20)]) == ["left_out"]
    assert states([note("unsafe", 10, 20)], (9, 19, True)) == ["learned"]
    assert states([note("new_normal", 10, 20)], (5, 30, False)) == ["left_out"]
