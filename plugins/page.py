"""Checks what a source yields and gathers it into pages, the unit that the agent commits."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .base import Context
from .errors import PermanentError
from .items import LEVELS, Batch, LogLines, Notice, Reading
from .keys import series_key

# The year 9000. A larger time is in milliseconds or finer, and could not be shown as a date.
LATEST_TIME = 221_845_392_000.0
LONGEST_KEY = 4096


@dataclass(slots=True)
class Page:
    """Readings as columns (`values[i]` belongs to `series[index[i]]`), all finite, with the cursor that follows them.

    Every array column of `logs` is a numpy array, and `times` is always given and finite.
    """

    series: list[str] = field(default_factory=list)
    counter: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    index: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    times: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    values: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    logs: list[LogLines] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    not_finite: int = 0
    cursor: Any = None
    history: bool = False


class PageBuilder:
    """Takes items one by one, and raises `PermanentError`, naming the mistake, at the first that is malformed."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._now = context.now()
        self._keys: dict[tuple[object, ...], str] = {}
        self._rows: list[tuple[str, float, float, bool]] = []
        self.items: list[Page | LogLines | Notice] = []
        self.size = 0

    def add(self, item: object) -> None:
        try:
            if isinstance(item, Reading):
                self._add_reading(item)
            elif isinstance(item, Batch):
                self._add_batch(item)
            elif isinstance(item, LogLines):
                self._add_lines(item)
            elif isinstance(item, Notice):
                self.items.append(replace(item, text=str(item.text), skipped=int(item.skipped)))
                self.size += 1
            else:
                raise PermanentError(
                    f"yielded a {type(item).__name__}; yield Reading, Batch, LogLines, Notice or Checkpoint"
                )
        except (TypeError, ValueError, OverflowError) as error:
            raise PermanentError(f"yielded a bad {type(item).__name__}: {error}") from None

    def mark(self) -> tuple[int, int]:
        """The present position, for `take`."""
        return len(self.items), len(self._rows)

    def take(self, mark: tuple[int, int], cursor: Any, history: bool) -> Page:
        """Remove everything before `mark`, as a page."""
        items, self.items = self.items[: mark[0]], self.items[mark[0] :]
        rows, self._rows = self._rows[: mark[1]], self._rows[mark[1] :]
        self.size = len(self._rows) + sum(map(_size, self.items))
        parts = [item for item in items if isinstance(item, Page)]
        page = _joined([*parts, _columns(rows)] if rows else parts)
        finite = np.isfinite(page.values)
        if not finite.all():
            page.not_finite = int((~finite).sum())
            page.index, page.times, page.values = page.index[finite], page.times[finite], page.values[finite]
        page.logs = [item for item in items if isinstance(item, LogLines)]
        page.notices = [item for item in items if isinstance(item, Notice)]
        page.cursor, page.history = cursor, history
        return page

    def _add_reading(self, reading: Reading) -> None:
        name, labels, when = reading.name, reading.labels, reading.time
        if not isinstance(name, str) or not name:
            raise ValueError(f"its name must be text, not {name!r:.60}")
        if labels is not None and not hasattr(labels, "items"):
            raise ValueError(f"the labels of {name} must be a dict")
        if isinstance(reading.value, str | bytes) or not hasattr(reading.value, "__float__"):
            raise ValueError(f"the value of {name} must be a number, not {reading.value!r:.60}")
        if isinstance(when, datetime):
            when = when.replace(tzinfo=when.tzinfo or self._context.timezone).timestamp()
        elif isinstance(when, str):
            raise ValueError(f"the time of {name} must be seconds since 1970 or a datetime, not {when!r:.60}")
        when = self._now if when is None else float(when)
        if not abs(when) < LATEST_TIME:
            raise ValueError(f"the time of {name} is {when:g}; give seconds since 1970, not milliseconds")
        identity = (name, *labels, *map(str, labels.values())) if labels else (name,)
        if (key := self._keys.get(identity)) is None:
            key = self._keys[identity] = series_key(name, labels)
            _check_keys([key])
        self._rows.append((key, when, float(reading.value), bool(reading.counter)))
        self.size += 1

    def _add_batch(self, batch: Batch) -> None:
        series = list(batch.series)
        _check_keys(series)
        index = np.arange(len(series)) if batch.index is None else np.array(batch.index, np.intp).ravel()
        if len(index) and not 0 <= index.min() <= index.max() < len(series):
            raise ValueError(f"its index must lie between 0 and {len(series) - 1}")
        values = _column("values", batch.values, len(index), np.float64)
        counter = _column("counter", batch.counter, len(series), np.bool_)
        self.items.append(Page(series, counter, index, self._times(batch.times, len(index)), values))
        self.size += len(index) or 1

    def _add_lines(self, lines: LogLines) -> None:
        count = len(lines.messages)
        if isinstance(lines.messages, str) or not set(map(type, lines.messages)) <= {str}:
            raise ValueError("its messages must be a list of text")
        if lines.levels is not None and (len(lines.levels) != count or not set(lines.levels) <= {*LEVELS, None}):
            raise ValueError(f"its levels must be one per message, each None or one of {', '.join(LEVELS)}")
        checked = LogLines(
            list(lines.messages),
            self._times(lines.times, count),
            levels=None if lines.levels is None else list(lines.levels),
            status=None if lines.status is None else _column("status", lines.status, count, np.int64),
            fields={str(k): _column(k, v, count, np.float64) for k, v in dict(lines.fields or {}).items()},
            labels={str(k): str(v) for k, v in dict(lines.labels or {}).items()},
        )
        self.items.append(checked)
        self.size += count or 1

    def _times(self, given: ArrayLike | None, count: int) -> NDArray[np.float64]:
        times = _column("times", self._now if given is None else given, count, np.float64)
        times[np.isnan(times)] = self._now
        if count and (furthest := np.abs(times).max()) >= LATEST_TIME:
            raise ValueError(f"one of its times is {furthest:g}; give seconds since 1970, not milliseconds")
        return times


def _check_keys(keys: list[str]) -> None:
    if not all(isinstance(key, str) and key for key in keys):
        raise ValueError("its series must be named by text")
    if keys and len(longest := max(keys, key=len)) > LONGEST_KEY:
        raise ValueError(f"the series {longest[:60]}... has more than {LONGEST_KEY} characters of name and labels")


def _column(name: str, given: ArrayLike, count: int, dtype: type) -> NDArray[Any]:
    """A copy, since the source may reuse its buffers while the page waits."""
    column = np.array(given, dtype)
    if column.ndim == 0:
        return np.full(count, column)
    if column.shape != (count,):
        raise ValueError(f"its {name} have shape {column.shape}, where {count} items are needed")
    return column


def _size(item: Page | LogLines | Notice) -> int:
    return len(item.values) if isinstance(item, Page) else len(item.messages) if isinstance(item, LogLines) else 1


def _columns(rows: list[tuple[str, float, float, bool]]) -> Page:
    keys, times, values, counters = zip(*rows, strict=True)
    flags = dict(zip(keys, counters, strict=True))
    position = {key: i for i, key in enumerate(flags)}
    index = np.fromiter(map(position.__getitem__, keys), np.intp, len(keys))
    return Page(list(flags), np.array(list(flags.values())), index, np.array(times), np.array(values))


def _joined(parts: list[Page]) -> Page:
    if len(parts) <= 1:
        return parts[0] if parts else Page()
    offsets = np.cumsum([0, *(len(part.series) for part in parts)])
    return Page(
        [key for part in parts for key in part.series],
        np.concatenate([part.counter for part in parts]),
        np.concatenate([part.index + offset for part, offset in zip(parts, offsets, strict=False)]),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.values for part in parts]),
    )
