"""Puts the readings of any number of files in order of time, in bounded memory."""

import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import RetryableError
from ..times import Floats

Records = NDArray[Any]
RECORD = np.dtype([("time", "f8"), ("value", "f8"), ("series", "i4"), ("file", "i4")])
# Readings are sorted in runs of this many, 6 MB, which wait in a temporary file.
RUN_RECORDS = 2**18
# The time of every so many readings of a run stays in memory, to find a period in it without reading it all.
STRIDE = 256
SLICE_RECORDS = 2**16


class Restated(NamedTuple):
    times: int
    old: Any
    new: Any


class _Run(NamedTuple):
    start: int
    length: int
    marks: Floats
    last: float


class Merge:
    """An external sort. Of readings with one series and time, the one that was added last is kept."""

    def __init__(self) -> None:
        self._spool = tempfile.SpooledTemporaryFile(RUN_RECORDS * RECORD.itemsize)  # noqa: SIM115 (see close)
        self._runs: list[_Run] = []
        self._waiting: list[Records] = []
        self._count = 0
        self._discarded: list[int] = []
        self.restated: Restated | None = None
        """How many readings were replaced by another value, with the first such pair."""

    def close(self) -> None:
        self._spool.close()

    def add(self, records: Records) -> None:
        self._waiting.append(records)
        self._count += len(records)
        if self._count >= RUN_RECORDS:
            self._write_run()

    def discard(self, file: int) -> None:
        self._discarded.append(file)

    def slices(self) -> Iterator[Records]:
        """Everything that was added, oldest first. No time is in two slices."""
        self._write_run()
        marks = np.sort(np.concatenate([np.empty(0), *(run.marks for run in self._runs)]))
        # A slice reads up to a stride too much from each run, so with many runs it grows to keep that in proportion.
        step = max(SLICE_RECORDS // STRIDE, len(self._runs))
        discarded, low = np.array(self._discarded), -np.inf
        for high in [*np.unique(marks[step::step]), np.inf]:
            records = _joined(
                [self._part(run, low, high) for run in self._runs if run.marks[0] < high and low <= run.last]
            )
            if len(discarded):
                records = records[~np.isin(records["file"], discarded)]
            if len(records):
                yield self._newest(records)
            low = high

    def _write_run(self) -> None:
        records, self._waiting, self._count = _joined(self._waiting), [], 0
        if len(records):
            if (np.diff(records["time"]) < 0).any():
                records = records.take(np.argsort(records["time"], kind="stable"))
            times = records["time"]
            self._runs.append(_Run(self._spool.tell(), len(records), times[::STRIDE].copy(), times[-1]))
            try:
                self._spool.write(records.view(np.uint8).data)
                self._spool.flush()
            except OSError as error:  # the fault of no file, and the loss of them all
                raise RetryableError(f"cannot sort the new rows: {error}; make room in TMPDIR, or set it") from None

    def _part(self, run: _Run, low: float, high: float) -> Records:
        first, last = np.searchsorted(run.marks, [low, high])
        start, end = max(first - 1, 0) * STRIDE, min(last * STRIDE, run.length)
        self._spool.seek(run.start + start * RECORD.itemsize)
        records = np.frombuffer(self._spool.read((end - start) * RECORD.itemsize), RECORD)
        return records[slice(*np.searchsorted(records["time"], [low, high]))]

    def _newest(self, records: Records) -> Records:
        later = np.diff(records["time"])
        if ((later > 0) | ((later == 0) & (np.diff(records["series"]) > 0))).all():
            return records
        records = records.take(np.lexsort((records["series"], records["time"])))
        replaced = np.append((np.diff(records["time"]) == 0) & (np.diff(records["series"]) == 0), False)
        changed = np.flatnonzero(replaced[:-1] & (records["value"][:-1] != records["value"][1:]))
        if len(changed):
            so_far = self.restated or Restated(0, records[changed[0]].copy(), records[changed[0] + 1].copy())
            self.restated = so_far._replace(times=so_far.times + len(changed))
        return records[~replaced]


def _joined(parts: list[Records]) -> Records:
    """As bytes, which numpy copies many times faster than fields."""
    return np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(RECORD)
