"""Readings whose times are still as a database or a document spelled them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from datetime import tzinfo

import numpy as np

from .. import Batch, Item, Notice, PermanentError, series_key
from .local_clock import LocalClock, runs_backward
from .selection import Counters, Selection
from .times import TimeOptions, TimeReader, UnclearTimesError, format_of, offset_spans


class RecordOptions(TimeOptions, Selection, Counters):
    """What sources of records have in common."""


class Gathering:
    """Takes values one by one, and gives them as one batch, oldest first."""

    def __init__(self, options: RecordOptions) -> None:
        self._options = options
        self._numbers: dict[tuple[object, ...], int | None] = {}
        self._series: dict[str, tuple[int, bool | None]] = {}
        self._rows: list[tuple[int, float, str | None]] = []

    def __bool__(self) -> bool:
        """Whether it was given any value, wanted or not."""
        return bool(self._numbers)

    def add(self, name: str, labels: dict[str, str], value: float, time: str | None) -> None:
        """`time` is None for now."""
        identity = (name, *labels.items())
        if identity not in self._numbers:
            # An accent can be typed in two ways that look the same.
            key, number = unicodedata.normalize("NFC", series_key(name, labels)), None
            if self._options.wanted(name, key):
                number = self._series.setdefault(key, (len(self._series), self._options.counter_flag(name)))[0]
            self._numbers[identity] = number
        if (number := self._numbers[identity]) is not None:
            self._rows.append((number, value, time))

    def items(self, zone: tzinfo, now: float, clock: LocalClock | None = None) -> Iterator[Item]:
        """`clock` is for rows that continue earlier ones."""
        if not self._rows:
            return
        numbers, values, stamps = zip(*self._rows, strict=True)
        index, known = np.array(numbers), self._read({stamp for stamp in stamps if stamp is not None}, zone)
        known[None] = now, False, np.nan
        seconds, local, offsets = np.array([known[stamp] for stamp in stamps], float).T
        times = (clock or LocalClock(zone)).place(seconds, local > 0, index, runs_backward(seconds, index))
        order = np.argsort(times, kind="stable")
        if bad := int(np.isnan(times).sum()):
            cause = f"{stamps[order[-bad]]!r:.60} is not a time in {zone}; set `time_format`, or check `timezone`"
            yield Notice(f"{bad:,} value{'s' * (bad > 1)} skipped: {cause}", skipped=bad)
            order = order[:-bad]
        counter = [counter for _, counter in self._series.values()]
        keys, spans = list(self._series), offset_spans(times, offsets)
        yield Batch(keys, np.array(values)[order], times[order], index=index[order], counter=counter, offsets=spans)

    def _read(self, stamps: set[str], zone: tzinfo) -> dict[str | None, tuple[float, bool, float]]:
        """Each one's seconds, whether they are on the local clock, and the offset that it names."""
        by_format: dict[str, list[str]] = defaultdict(list)
        for stamp in sorted(stamps):
            found = self._options.time_format or format_of(stamp)
            by_format[found if found == "unix" or (found and self._options.time_format) else "text"].append(stamp)
        known: dict[str | None, tuple[float, bool, float]] = {}
        for time_format, cells in by_format.items():
            reader = TimeReader(zone, time_format, self._options.day_first)
            try:
                seconds, local = reader.read(cells)
                reader.check_settled()
            except UnclearTimesError as error:
                raise PermanentError(str(error)) from None
            read = zip(seconds.tolist(), local.tolist(), reader.offsets.tolist(), strict=True)
            known |= zip(cells, read, strict=True)
        return known
