"""Readings as sources give them become regular series, one compiled pass for any number of series.

An *input* is a series as the source names it. A *series* is what is judged: one input, or several merged by
`ignore_labels` or `group_by`. Both are rows of record arrays; `inputs[i].slot` is input i's row in `series`.
What comes out has strictly increasing times per series, and does not depend on how the readings were cut into calls.

Merged inputs are combined in *rounds*. A round ends when one of its inputs reports again, when time moves on by most
of an interval, or when a poll ends with as many inputs in it as the round before had.
"""

from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ..forests.compiled import kernel, step

Records = NDArray[np.void]

INPUT = np.dtype(
    [
        ("slot", "i4"),  # -1 for a free row
        ("counter", "?"),
        ("last_time", "f8"),
        ("last_value", "f8"),
        ("gap", "f8"),  # the usual time between readings; 0 until there are two
        ("held_time", "f8"),  # a reading after a leap in time, waiting for the next to confirm it; NaN if none
        ("held_value", "f8"),
        ("leap_from", "f8"),  # the time before the last long gap
        ("since_leap", "i8"),  # readings after that gap; 0 if there has been none
        ("round", "i8"),
    ]
)
SERIES = np.dtype(
    [
        ("id", "i8"),  # -1 for a free row
        ("how", "i1"),
        ("spends", "?"),  # takes a share of the false-alarm budget
        ("started", "?"),
        ("first_time", "f8"),
        ("last_time", "f8"),
        ("gap", "f8"),
        ("round", "i8"),
        ("round_time", "f8"),
        ("members", "i4"),  # in the open round; 0 if there is none
        ("usual_members", "i4"),
        ("usable", "i4"),
        ("short_rounds", "i4"),
        ("total", "f8"),
        # The rest is not touched here.
        ("plain", "?"),  # its history holds the readings just as they came
        ("live", "?"),  # has had a reading that was not history
        ("successor", "?"),  # has been taken as the replacement of another series
        ("from_logs", "?"),
        ("joint", "i2"),  # its group's place in the config; -1 if it is judged alone
        ("arrived_at", "f8"),
        ("readings", "i8"),
        ("unlearned", "i8"),  # late or restated readings that the model has not seen
        ("value", "f8"),
        ("score", "f4"),
    ]
)

ALONE, SUM, MEAN, MAX, MIN = range(5)
AGGREGATES = {"sum": SUM, "mean": MEAN, "max": MAX, "min": MIN}
TAKEN, REPEATED, LATE, TAKEN_AFTER_STRAY = range(4)

# Clocks that are kept in step agree to well within this.
CLOCK_SLACK = 300.0
# A leap of this many usual gaps needs confirming: few if it lands in the future, many if it is merely unheard of.
LEAP_TO_FUTURE = 20
LEAP_IN_PAST = 1000
SHORTEST_PAST_LEAP = 30 * 86400.0
# One odd gap moves the usual gap by at most this factor, so that it follows the median.
GAP_STEP = 1.25
ROUND_WIDTH = 0.9
# A sum that lacks a new or reset counter would dip, so it is skipped, unless that goes on for round after round.
MOST_SKIPPED_ROUNDS = 3


class Frame(NamedTuple):
    """Regular readings. `crowd` is how many series shared the budget when each was taken."""

    slots: NDArray[np.int32]
    times: NDArray[np.float64]
    values: NDArray[np.float64]
    crowd: NDArray[np.int32]

    def take(self, rows: Any) -> "Frame":
        return Frame._make(column[rows] for column in self)


def align(
    inputs: Records, series: Records, index: NDArray[Any], times: NDArray[Any], values: NDArray[Any], now: float
) -> tuple[Frame, NDArray[np.int8]]:
    """The frame that these readings complete, and each one's fate."""
    frame, tally = _empty(series, 2 * len(index))
    fates = np.empty(len(index), np.int8)
    _align(inputs, series, index.astype(np.int32, copy=False), times, values, float(now), frame, tally, fates)
    return frame.take(slice(tally[0])), fates


def close_rounds(series: Records) -> Frame:
    """At the end of a poll, the rounds that have all their usual inputs."""
    complete = np.flatnonzero((series["members"] > 0) & (series["members"] >= series["usual_members"]))
    frame, tally = _empty(series, len(complete))
    if len(complete):
        _close_each(series, complete, frame, tally)
    return frame.take(slice(tally[0]))


def cache_folder() -> Path | None:
    """Where numba keeps this module's kernels; None if it found no place to write."""
    path = cast(Any, _align).stats.cache_path
    return Path(path) if path else None


def _empty(series: Records, rows: int) -> tuple[Frame, NDArray[np.int64]]:
    """A frame to fill, and its tally: rows filled, and the crowd."""
    frame = Frame(np.empty(rows, np.int32), np.empty(rows), np.empty(rows), np.empty(rows, np.int32))
    return frame, np.array([0, np.count_nonzero(series["started"] & series["spends"])])


@kernel
def _align(
    inputs: Any, series: Any, index: Any, times: Any, values: Any, now: float, frame: Frame, tally: Any, fates: Any
) -> None:
    for row in range(len(index)):
        source, time, value = inputs[index[row]], times[row], values[row]
        if time <= source.last_time:
            fates[row] = REPEATED if time == source.last_time and value == source.last_value else LATE
            continue
        if time == source.held_time:
            fates[row], source.held_value = REPEATED, value
            continue
        fates[row] = TAKEN_AFTER_STRAY if time < source.held_time else TAKEN
        confirms = time > source.held_time
        if confirms:
            _take(source, series, source.held_time, source.held_value, frame, tally)
        source.held_time = np.nan
        if not confirms and _is_leap(source, time, now):
            source.held_time, source.held_value = time, value
        elif not _take(source, series, time, value, frame, tally):
            fates[row] = LATE


@step
def _is_leap(source: Any, time: float, now: float) -> bool:
    leap = time - source.last_time
    if source.gap == 0 or abs(time - now) <= CLOCK_SLACK:
        return False
    if time > now:
        return leap > max(LEAP_TO_FUTURE * source.gap, CLOCK_SLACK)
    return leap > max(LEAP_IN_PAST * source.gap, SHORTEST_PAST_LEAP)


@step
def _take(source: Any, series: Any, time: float, value: float, frame: Frame, tally: Any) -> bool:
    """False if the round that the reading belongs to is over."""
    own, gap, level = series[source.slot], time - source.last_time, value
    source.since_leap += source.since_leap > 0
    if gap < np.inf:
        if gap > LEAP_TO_FUTURE * source.gap > 0:
            source.leap_from, source.since_leap = source.last_time, 1
        source.gap = gap if source.gap == 0 else min(max(gap, source.gap / GAP_STEP), source.gap * GAP_STEP)
        own.gap = source.gap
    if source.counter:
        level = (value - source.last_value) / gap if gap < np.inf and value >= source.last_value else np.nan
    source.last_time, source.last_value = time, value
    if own.members and (source.round == own.round or time > own.round_time + ROUND_WIDTH * own.gap):
        _close(series, source.slot, frame, tally)
    if time <= own.last_time:
        return False
    if not own.members:
        own.round, own.round_time = own.round + 1, time
    source.round = own.round
    own.members += 1
    if np.isfinite(level):
        _add(own, level)
    if own.how == ALONE:
        _close(series, source.slot, frame, tally)
    return True


@step
def _add(own: Any, level: float) -> None:
    if not own.usable:
        own.total = level
    elif own.how == MAX:
        own.total = max(own.total, level)
    elif own.how == MIN:
        own.total = min(own.total, level)
    else:
        own.total += level
    own.usable += 1


@step
def _close(series: Any, slot: Any, frame: Frame, tally: Any) -> None:
    own = series[slot]
    own.short_rounds = own.short_rounds + 1 if own.how == SUM and own.usable < own.members else 0
    if own.usable and not 0 < own.short_rounds <= MOST_SKIPPED_ROUNDS and np.isfinite(own.total):
        if not own.started:
            own.started = True
            tally[1] += own.spends
        row = tally[0]
        frame.slots[row], frame.times[row], frame.crowd[row] = slot, own.round_time, tally[1]
        frame.values[row] = own.total / own.usable if own.how == MEAN else own.total
        tally[0] += 1
    own.first_time, own.last_time = min(own.first_time, own.round_time), own.round_time
    own.usual_members, own.members, own.usable = own.members, 0, 0


@kernel
def _close_each(series: Any, slots: Any, frame: Frame, tally: Any) -> None:
    for slot in slots:
        _close(series, np.int32(slot), frame, tally)
