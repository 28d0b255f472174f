"""What log lines turn into: readings for the forests, and incidents that need no forest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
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

    def fill(self, rows: Sequence[tuple[float, bool, dict[str, float]]]) -> None:
        """Take the readings from one row per bucket: its time, whether it is history, and its values by series."""
        keys = [key for _, _, values in rows for key in values]
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        sizes = [len(values) for _, _, values in rows]
        self.series = list(places)
        self.index = np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))
        self.times = np.repeat(np.array([time for time, _, _ in rows], float), sizes)
        self.history = np.repeat(np.array([history for _, history, _ in rows], bool), sizes)
        self.values = np.array([value for _, _, values in rows for value in values.values()], float)
