"""Which readings may be learned: maintenance windows, and the periods that the operator has had a say on."""

from collections.abc import Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ...store import Row
from ..matching import matches
from ..series.windows import window_ends
from .state import State

Flags = NDArray[np.bool_]

# What was upset in a window takes a few readings after it to be seen to have recovered.
SETTLING_READINGS = 12


def permissions(
    state: State, keys: Sequence[str | None], index: NDArray[Any], times: NDArray[np.float64]
) -> tuple[Flags, Flags]:
    """For the reading of `keys[index[i]]` at `times[i]`: whether it may be learned, and whether it must be."""
    learn, trusted = np.ones(len(times), bool), np.zeros(len(times), bool)
    for window in state.watch.maintenance:
        ends = window_ends(window.schedule, window.duration, ZoneInfo(state.watch.timezone), times)
        learn[_matching(state, window.match, keys, index, ~np.isnan(ends))] = False
    for period in _periods(state, keys, times.min(), times.max()):
        rows = _matching(state, period["match"], keys, index, (times >= period["start"]) & (times <= period["end"]))
        learn[rows] = trusted[rows] = period["trusted"]
    return learn, trusted


def quiet_until(state: State, key: str, time: float, interval: float) -> float | None:
    """The end of the maintenance window that covers this series at this time, and of the settling after it."""
    zone, times = ZoneInfo(state.watch.timezone), np.array([time])
    windows = [window for window in state.watch.maintenance if covers(state, window.match, key)]
    ends = [
        float(window_ends(w.schedule, w.duration, zone, times)[0]) + min(SETTLING_READINGS * interval, w.duration)
        for w in windows
    ]
    return max((end for end in ends if not np.isnan(end)), default=None)


def covers(state: State, match: Mapping[str, str], key: str) -> bool:
    """What is said of one column holds for its joint group."""
    return any(matches(match, name) for name in {key, *state.members(key)})


def _periods(state: State, keys: Sequence[str | None], first: float, last: float) -> list[Row]:
    """Those that may apply. Accepting a large group leaves one for each of its series, which are rebuilt one by one."""
    periods = [period for period in state.facts.ranges if period["start"] <= last and period["end"] >= first]
    if len(keys) == 1 and keys[0]:
        own = {keys[0], *state.members(keys[0])}
        return [period for period in periods if not period["trusted"] or period["match"]["key"] in own]
    return periods


def _matching(
    state: State, match: Mapping[str, str], keys: Sequence[str | None], index: NDArray[Any], rows: Flags
) -> Flags:
    if not match or not rows.any():
        return rows
    return rows & np.isin(index, [i for i in np.unique(index[rows]) if covers(state, match, keys[i] or "")])
