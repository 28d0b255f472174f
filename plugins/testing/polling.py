"""One poll of a source, as the agent would commit it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from math import isnan
from typing import Any

from ..base import Source
from ..items import LogLines, Notice, Reading
from ..keys import parse_series, series_key
from ..page import Page
from ..runner import SourceRunner


@dataclass(frozen=True)
class Line:
    """One entry of a `LogLines`."""

    message: str
    time: float
    level: str | None = None
    status: int = 0
    fields: dict[str, float] = field(default_factory=dict)
    labels: dict[str, object] = field(default_factory=dict)


@dataclass
class Polled:
    cursor: Any = None
    """Where the next poll starts."""
    readings: list[Reading] = field(default_factory=list)
    """With every `Batch` taken apart, and each time in seconds."""
    lines: list[Line] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    history: list[Reading | Line] = field(default_factory=list)
    """Those of the readings and lines that are only learned."""
    not_finite: int = 0
    """How many values were skipped as NaN or infinite."""

    @property
    def values(self) -> dict[str, list[float]]:
        """Each series' values, by its key: `{'depth{queue="mail"}': [17.0]}`."""
        values: dict[str, list[float]] = defaultdict(list)
        for reading in self.readings:
            values[series_key(reading.name, reading.labels)].append(reading.value)
        return dict(values)

    @property
    def messages(self) -> list[str]:
        return [line.message for line in self.lines]


def poll(source: Source, cursor: Any = None) -> Polled:
    """Poll once, from `cursor`. A failure raises the `RetryableError` or `PermanentError` that the agent would show."""
    return gathered(SourceRunner(source).pages(cursor), cursor)


def gathered(pages: Iterable[Page], cursor: Any = None) -> Polled:
    polled = Polled(cursor)
    for page in pages:
        series, counter = [parse_series(key) for key in page.series], page.counter.tolist()
        readings = [
            Reading(series[i][0], value, time, dict(series[i][1]), counter[i])
            for i, value, time in zip(page.index.tolist(), page.values.tolist(), page.times.tolist(), strict=True)
        ]
        lines = [line for logs in page.logs for line in _lines(logs, page.read_at)]
        polled.readings += readings
        polled.lines += lines
        polled.history += [*readings, *lines] if page.history else []
        polled.notices += page.notices
        polled.not_finite += page.not_finite
        polled.cursor = page.cursor
    return polled


def _lines(logs: LogLines, read_at: float) -> Iterator[Line]:
    columns: Any = logs  # the runner has made every array column a numpy array
    fields = {name: column.tolist() for name, column in columns.fields.items()}
    statuses = repeat(0) if logs.status is None else columns.status.tolist()
    times = [read_at if isnan(time) else time for time in columns.times.tolist()]
    rows = zip(logs.messages, times, logs.levels or repeat(None), statuses, strict=False)
    for i, row in enumerate(rows):
        present = {name: column[i] for name, column in fields.items() if not isnan(column[i])}
        yield Line(*row, present, dict(logs.labels or {}))
