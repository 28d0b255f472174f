"""The rows of a query."""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from ... import Checkpoint, Item, Notice, PermanentError, Source
from ...options import Names
from ..gathering import Gathering, RecordOptions
from ..local_clock import LocalClock
from ..times import format_of
from ..vocabulary import IDENTIFIERS, NAMES, REMARKS, TIME_WORDS, VALUES, is_time_name, spoken, words
from .position import Position, Rows, place_of

Scalar = bool | int | float | datetime | date | str


class Sql(RecordOptions, Source):
    """Runs a SELECT: for its new rows if there is a `cursor_column`, and otherwise for all of them at every poll."""

    url: SecretStr
    """A SQLAlchemy URL, such as `postgresql://user:password@host/shop` or `sqlite:///shop.db`."""
    query: str = Field(min_length=1)
    """One SELECT. It may use `:cursor`, and `:name` for each of `parameters`."""
    parameters: dict[str, Scalar] = Field(default={})
    """Values to bind to the query."""
    cursor_column: str | None = None
    """A column of the result that never goes down as rows are added, such as a time or a serial number."""
    start: Scalar | None = None
    """The value of `cursor_column` at which to begin. By default, all rows are read."""
    time_column: str | None = None
    """The column of times. By default it is found; without one, and without a cursor, the time is now."""
    columns: Names = Field(default=[])
    """The columns to watch. By default, all that hold numbers."""
    labels: Names | None = None
    """The columns that tell series apart. By default, those of text and those named like `store_id`."""
    page_size: int = Field(default=20_000, gt=0)
    """How many rows to ask for at a time."""

    finite = True

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: SecretStr) -> SecretStr:
        if not re.match(r"\s*[\w+]+://", url.get_secret_value()):
            raise ValueError("not a database URL; write postgresql://user:password@host/database or sqlite:///file.db")
        return url

    @model_validator(mode="after")
    def _can_bind_the_cursor(self) -> Self:
        if re.search(r"(?<![:\w\\]):cursor\b", self.query) and (self.start is None or not self.cursor_column):
            raise ValueError("the query uses :cursor; set `cursor_column`, and `start` to its first value")
        return self

    def poll(self, cursor: Any) -> Iterator[Item]:
        from .database import Database  # SQLAlchemy is slow to import, and checking a config does not need it

        database = Database(self.url.get_secret_value(), self.context.folder, self.query, self.parameters)
        clock = LocalClock(self.context.timezone)
        if not self.cursor_column:
            yield from self._readings(*database.everything(self.io_timeout), clock)
            if cursor is not None:  # left from an earlier config; with it, only a checkpoint commits
                yield Checkpoint(None)
            return
        position, again, more = Position.of(cursor, self.cursor_column, self.start), True, True
        while more:
            names, rows, more = database.page(position.column, position.value, again, self.page_size, self.io_timeout)
            if rows:
                place = place_of(position.column, names, "cursor_column")
                yield from self._readings(names, position.unread(rows, place), clock)
                position, again = position.after(rows, place), False
                yield Checkpoint(position.cursor())

    def _readings(self, names: list[str], rows: Rows, clock: LocalClock) -> Iterator[Item]:
        if not rows:
            return
        examples = [next((row[c] for row in rows if row[c] is not None), None) for c in range(len(names))]
        time = self._time(names, examples)
        labels, values = self._roles(names, examples, time)
        naming = [c for c in labels if spoken(names[c]) in NAMES]
        lone = len(values) == 1 and spoken(names[values[0]]) in VALUES and self.labels is None
        gathering, bad = Gathering(self), []
        for row in rows:
            own = {names[c]: text for c in labels if row[c] is not None and (text := str(row[c]).strip())}
            name = own.pop(names[naming[0]], None) if naming and lone else None
            stamp = None if time is None else str(row[time])
            for column in values:
                if (cell := row[column]) is not None:
                    try:
                        value = cell.total_seconds() if isinstance(cell, timedelta) else float(cell)
                    except (TypeError, ValueError):
                        bad.append(f'{cell!r:.40} in "{names[column]}" is not a number')
                    else:
                        gathering.add(name or names[column], own, value, stamp)
        if bad:
            yield Notice(f"{len(bad):,} value{'s' * (len(bad) > 1)} skipped: {bad[0]}", skipped=len(bad))
        yield from gathering.items(self.context.timezone, self.context.now(), clock)

    def _time(self, names: list[str], examples: list[Any]) -> int | None:
        if self.time_column:
            return place_of(self.time_column, names, "time_column")

        def holds_times(name: str, example: Any) -> bool:
            found, named = format_of(str(example)), not TIME_WORDS.isdisjoint(words(name))
            written = isinstance(example, date) or (
                isinstance(example, str) and found == "text" and not example.isdigit()
            )
            return written or (named and found in ("unix", "text")) or (is_time_name(name) and bool(self.time_format))

        found = [c for c, name in enumerate(names) if holds_times(name, examples[c])]
        if not self.cursor_column:
            # In a picture of the present, `last_seen` and the like are not the time of the reading.
            return next((c for c in found if is_time_name(names[c]) or (len(examples) > 1 and c == 0)), None)
        if not found:
            raise PermanentError(
                f"found no time among {', '.join(names)}; set `time_column`, and perhaps `time_format`"
            )
        return max(found, key=lambda c: (is_time_name(names[c]), names[c] == self.cursor_column, -c))

    def _roles(self, names: list[str], examples: list[Any], time: int | None) -> tuple[list[int], list[int]]:
        """The label columns and the value columns."""
        labels = [place_of(name, names, "labels") for name in self.labels or []]
        values = [place_of(name, names, "columns") for name in self.columns]
        cursor = place_of(self.cursor_column, names, "cursor_column") if self.cursor_column else None
        for column, (name, example) in enumerate(zip(names, examples, strict=True)):
            if column in (time, cursor, *labels, *values) or spoken(name) in REMARKS:
                continue
            if spoken(name) == "id" and (self.cursor_column or time is not None):
                continue  # that of the row, not of a series
            coded = not IDENTIFIERS.isdisjoint(words(name)[-1:])
            if coded or (isinstance(example, str) and spoken(name) not in VALUES):
                if self.labels is None and (coded or format_of(example) != "text"):
                    labels.append(column)
            elif not self.columns and isinstance(example, int | float | Decimal | timedelta | str | None):
                values.append(column)
        if not values:
            raise PermanentError(f"found no numbers among {', '.join(names)}; cast them in the query, or set `columns`")
        return labels, values
