"""Recognises counters by name, among the series whose source does not say.

A gauge that is taken for a counter loses every fall as a reset, so a name must be plain or the readings must bear it
out. `orders_total` in a daily export and `memory_total` are gauges.
"""

import re
from datetime import UTC, datetime, time, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .sources.vocabulary import words
from .units import HOUR

_ENDING = re.compile(r"([a-z_][\w:]*?)_(total|(?<=_seconds_)(?:count|sum|bucket))", re.IGNORECASE)
# What a machine has a fixed amount of, and what that is measured in.
_CAPACITIES = {"memory", "mem", "ram", "swap", "heap", "disk", "fs", "filesystem", "storage", "space", "size"}
_CAPACITIES |= {"capacity", "inodes", "cores", "cpus", "slots", "quota", "limit"}
_SIZES = {"bytes", "kb", "mb", "gb"}
# What only ever adds up in a running program: things, and what has been done to them.
_DONE = {"sent", "received", "processed", "failed", "dropped", "handled", "opens"}
_EVENTS = {"requests", "responses", "errors", "failures", "exceptions", "timeouts", "retries", "restarts", "calls"}
_EVENTS |= {"packets", "bytes", "seconds", "hits", "misses", "evictions", "drops", "queries", "operations", "ops"}
_EVENTS |= {"reads", "writes", "messages", "events", *_DONE}
# What may climb for weeks on end, and is still watched for how high it stands.
_LEVELS = {"used", "usage", "free", "available", "percent", "pct", "level", "rss", "resident", "balance", "stock"}
_LEVELS |= {"depth", "length", "backlog", "pending", "lag", "age", "current", "active", "open", "today", "daily"}
_LEVELS |= {"users", "subscribers", "customers", "members", "accounts", "connections", "threads", "goroutines", "queue"}
_LEVELS |= {"curr", "inuse", "inflight", "waiting", "queued", "max", "peak", "temperature", "fds"}
_LEVELS |= {"handles", "followers", "remaining", "cached", "unacked", "outstanding"}
# A series must have risen this often before that is more than chance.
TELLING_RISES = 12
SHORTEST_DAY = 23 * HOUR


def is_capacity(stem: str) -> bool:
    """Whether, before `_total`, it names a whole, as `disk_bytes` is and `disk_read_bytes` is not."""
    return next((word in _CAPACITIES for word in stem.lower().split("_")[::-1] if word not in _SIZES), False)


@lru_cache(maxsize=4096)
def is_level(name: str) -> bool:
    """Whether the name is that of a gauge, however its readings behave."""
    if not (said := words(name)) or said[-1] in _DONE:
        return False
    return not _LEVELS.isdisjoint(said) or is_capacity("_".join(said))


@lru_cache(maxsize=4096)
def _subject(name: str) -> str:
    """The word before a counter's ending; none if it has no such ending, or names a capacity."""
    match = _ENDING.fullmatch(name.rpartition(".")[2])
    return match[1].rpartition("_")[2].lower() if match and not is_capacity(match[1]) else ""


def may_be_counter(name: str) -> bool:
    return bool(_subject(name))


def are_counters(
    names: list[str], series: NDArray[np.intp], times: NDArray[np.float64], values: NDArray[np.float64], zone: tzinfo
) -> NDArray[np.bool_]:
    """Which of `names` that `may_be_counter` are, given their readings so far, in order of series and then time."""

    def count(steps: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.bincount(series[1:][steps & (series[1:] == series[:-1])], minlength=len(names))

    before, after = values[:-1], values[1:]
    rises, falls, resets = count(after > before), count(after < before), count(after < before / 2)
    wavers = (20 * (falls - resets) > rises) | (3 * resets > rises + 1)
    days, shorter = count(np.diff(times) >= SHORTEST_DAY), count(np.diff(times) < SHORTEST_DAY)
    daily = days > shorter
    # A lone reading is that of a day if it has a date and no time.
    lone = (days + shorter == 0)[series]
    midnights = [moment for moment in np.unique(times[lone]).tolist() if _is_midnight(moment, zone)]
    daily[series[lone & np.isin(times, midnights)]] = True
    plain, climbs = np.array([_subject(name) in _EVENTS for name in names]), rises >= TELLING_RISES
    return ~wavers & np.where(daily, plain & climbs, plain | climbs)


def _is_midnight(moment: float, zone: tzinfo) -> bool:
    return moment > 0 and any(datetime.fromtimestamp(moment, each).time() == time.min for each in (zone, UTC))
