"""How the columns of a joint group move together: each one's regression on the others, fitted to a sample of rows."""

import numpy as np

from ..series.frame import Flags, Floats
from .models import Arrays
from .series import HUGE
from .surprise import CALIBRATIONS

SAMPLE = 1024
RIDGE = 0.05  # times columns over rows: a young sample's correlations are partly chance


class Relations:
    def __init__(self, columns: int) -> None:
        self._sample, self._fit = np.zeros((0, columns)), np.full((columns + 1, columns), np.nan)
        self._counts = np.array([0, 1, 16 + 2 * columns])
        """Rows seen; one in how many is sampled; and how many there will have been at the next fit."""

    @property
    def seen(self) -> int:
        return int(self._counts[0])

    @property
    def due_in(self) -> int:
        """Rows until the next fit."""
        return int(self._counts[2] - self._counts[0])

    def residuals(self, rows: Floats) -> Floats:
        """What the other columns leave unexplained of each, in its own units. NaN before the first fit."""
        centred = np.clip(rows, -HUGE, HUGE) - self._fit[0]
        return (centred[:, :, None] * self._fit[1:]).sum(axis=1)  # a matrix product rounds by how the rows are cut

    def learn(self, rows: Floats, is_normal: Flags) -> None:
        """At most `due_in` rows."""
        seen, stride, due = self._counts.tolist()
        sampled = is_normal & ((seen + np.arange(len(rows))) % stride == 0)
        self._sample = np.concatenate([self._sample, np.clip(rows[sampled], -HUGE, HUGE)])
        self._counts[0] = seen = seen + len(rows)
        if seen == due:
            self._counts[2] += min(max(int(seen / CALIBRATIONS), 8), SAMPLE)
            if len(self._sample) > SAMPLE:
                self._sample, self._counts[1] = self._sample[::2], min(2 * stride, 16)
            if len(self._sample) > 2 * rows.shape[1]:
                self._refit()

    def dump(self) -> Arrays:
        return {"sample": self._sample, "fit": self._fit, "counts": self._counts}

    def load(self, arrays: Arrays) -> None:
        self._sample, self._fit, self._counts = (arrays[name].copy() for name in ("sample", "fit", "counts"))

    def _refit(self) -> None:
        ordered, (count, columns) = np.sort(self._sample, axis=0), self._sample.shape
        # A wild value bends no line.
        rows = np.clip(self._sample, ordered[1 + count // 200], ordered[-2 - count // 200])
        centre, deviation = rows.mean(axis=0), rows.std(axis=0)
        varies = np.ptp(rows, axis=0) > 0
        deviation[~varies] = 1
        standard = (rows - centre) / deviation * varies
        precision = np.linalg.inv(standard.T @ standard / count + (RIDGE * columns / count + 1e-6) * np.eye(columns))
        self._fit = np.vstack([centre, precision / np.diag(precision) * deviation / deviation[:, None]])
