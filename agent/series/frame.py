"""Regular readings, as a detector is given them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.integer]


class Frame(NamedTuple):
    """A row for each reading, in order of time. Within a series times strictly increase, and values are finite."""

    slots: NDArray[np.int32]
    """Each reading's series, as a small dense number. All 0 for a joint group, and in one series' history."""
    times: Floats
    values: Floats
    """For a joint group, with a column for each member."""
    intervals: Floats
    """The series' interval as of this reading; 0 at its first."""
    resumed: Flags
    """The series had been silent for so long that its last readings say nothing of this one."""
    series_counts: NDArray[np.int32]
    """How many series and joint groups shared the false-alarm budget at this reading."""

    def take(self, rows: Any) -> "Frame":
        return Frame._make(column[rows] for column in self)
