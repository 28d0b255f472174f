"""Several series as one vector for each time, for `joint`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def pivot(columns: NDArray[Any], times: Floats, values: Floats, carried: Floats) -> tuple[Floats, Floats]:
    """The distinct times, and a vector for each. A column with no reading at a time keeps its last, or `carried`."""
    moments, rows = np.unique(times, return_inverse=True)
    table = np.full((len(moments) + 1, len(carried)), np.nan)
    table[0], table[rows + 1, columns] = carried, values
    latest = np.maximum.accumulate(np.where(np.isnan(table), 0, np.arange(len(table))[:, None]))
    return moments, np.take_along_axis(table, latest, axis=0)[1:]


class Vectors:
    """Holds readings back until every column has got as far, since a stale column looks like a broken correlation."""

    def __init__(self, width: int) -> None:
        self.carried = np.full(width, np.nan)
        self.reached = np.full(width, -np.inf)
        self.waiting = np.empty((0, 3))
        """Rows of column, time and value."""
        self.released = -np.inf

    def add(self, columns: NDArray[Any], times: Floats, values: Floats) -> None:
        np.maximum.at(self.reached, columns, times)
        self.waiting = np.concatenate([self.waiting, np.column_stack([columns, times, values])])

    def release(self, through: float | None = None) -> tuple[Floats, Floats]:
        """Times and vectors as far as all columns have come, or as far as `through` without waiting for any."""
        due = self.waiting[:, 1] <= (self.reached.min() if through is None else through)
        (columns, times, values), self.waiting = self.waiting[due].T, self.waiting[~due]
        times, vectors = pivot(columns.astype(np.intp), times, values, self.carried)
        fresh = (times > self.released) & ~np.isnan(vectors).any(axis=1)
        if len(times):
            self.carried, self.released = vectors[-1].copy(), max(self.released, float(times[-1]))
        return times[fresh], vectors[fresh]

    def with_columns(self, sources: list[int | None]) -> "Vectors":
        """The same for another set of columns; `sources` gives each one's place here, or None if it is new."""
        other = Vectors(len(sources))
        for column, source in enumerate(sources):
            if source is not None:
                other.carried[column], other.reached[column] = self.carried[source], self.reached[source]
                own = self.waiting[self.waiting[:, 0] == source]
                other.add(np.full(len(own), column), own[:, 1], own[:, 2])
        return other
