"""What log lines turn into: readings for the forests, and incidents that need no forest."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ....plugins import Severity


@dataclass(frozen=True, slots=True)
class Finding:
    """Opens or resolves an incident. A series has at most one open incident of each kind."""

    kind: Literal["new_message", "silence"]
    series: str
    time: float
    open: bool
    severity: Severity
    value: float | None
    expected: tuple[float, float] | None
    sample_size: int
    reason: str
    history: bool = False


@dataclass(slots=True)
class LogOutput:
    """`values[i]` belongs to `series[index[i]]` in the bucket that starts at `times[i]`, oldest first."""

    series: list[str] = field(default_factory=list)
    index: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    times: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    history: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    retired: list[str] = field(default_factory=list)
    """Series that end after these readings."""
    findings: list[Finding] = field(default_factory=list)


class Rows:
    """Gathers readings, a bucket at a time."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._history: list[bool] = []
        self._sizes: list[int] = []
        self._places: dict[str, int] = defaultdict(count().__next__)
        self._index, self._values = array("q"), array("d")

    def add(self, time: float, history: bool, values: dict[str, float]) -> None:
        self.times.append(time)
        self._history.append(history)
        self._sizes.append(len(values))
        self._index.extend(map(self._places.__getitem__, values))
        self._values.extend(values.values())

    def move_to(self, out: LogOutput) -> None:
        out.series, out.index, out.values = list(self._places), np.array(self._index, np.intp), np.array(self._values)
        out.times = np.repeat(np.array(self.times, float), self._sizes)
        out.history = np.repeat(np.array(self._history, bool), self._sizes)
