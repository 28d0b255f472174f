"""The detector by itself, for benchmarks that make many short runs."""

import numpy as np

from woodward.agent.detection.conditions import Verdicts
from woodward.agent.detection.detector import Detector
from woodward.agent.detection.settings import Policy, Settings
from woodward.agent.series.cadence import paced
from woodward.agent.series.calendar import Calendar
from woodward.agent.series.records import blank_series

# The keys of one metric on many machines, and of many metrics on one machine.
METRIC, MACHINE = 'value{n="%d"}', "value%d"


def watch(
    times: np.ndarray, values: np.ndarray, guard: bool = True, joint: bool = False, key: str = METRIC
) -> Verdicts:
    """One series, or one for each column, or one `joint` group."""
    detector, table = Detector(Policy(guard=guard)), values.reshape(len(times), -1)
    count = 1 if joint else table.shape[1]
    if joint:
        detector.add_group("group", [f"column {number}" for number in range(table.shape[1])], Settings())
    for slot in range(0 if joint else count):
        detector.add(key % slot, slot, Settings())
    slots, readings = np.tile(np.arange(count, dtype=np.int32), len(times)), table if joint else table.ravel()
    frame = paced(blank_series().repeat(count), Calendar(), slots, np.repeat(times, count), readings, count)
    return detector.observe(frame, np.ones(len(slots), bool), "group" if joint else None)


def openings(seen: Verdicts, column: int | None = None) -> np.ndarray:
    """The times of all that was worth sending, on any series or on one."""
    sent = (condition for condition in seen.conditions if condition.evidence and not condition.is_minor)
    return np.unique([one.time for one in sent if column is None or one.series == METRIC % column])


def alerting(times: np.ndarray, seen: Verdicts, column: int | None = None) -> np.ndarray:
    """Whether an incident is open at each time, on the only series or group, or on this one of several."""
    is_open = np.zeros(len(times), bool)
    for condition in seen.conditions:
        if condition.normal_at is None and (column is None or condition.series == METRIC % column):
            is_open[np.searchsorted(times, condition.time) :] = bool(condition.evidence) and not condition.is_minor
    return is_open
