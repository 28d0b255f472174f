"""Turns the rows of one table into readings, and accounts for those that give none."""

import re
from array import array
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from ... import series_key
from ...page import LONGEST_KEY
from ..local_clock import LocalClock, runs_backward
from ..numbers import NumberReader
from ..times import TimeReader
from .header import Table, tidy
from .merge import RECORD, Records
from .options import BadFileError
from .roles import Roles
from .text import grid_of

# Far above what an agent can watch: a file gets here only if an identifier has been taken for a label.
MOST_SERIES = 200_000
SHOWN_ROWS = 3
_TOTAL = re.compile(
    r"\W*((grand|sub|overall)\W?)?(totals?|totale?s?|totaal|sum|summe|somme|suma|gesamt\w*|average|avg|mean|итого|[合总總]"
    r"[计計])\b.*",
    re.IGNORECASE,
)


class SeriesNumbers:
    """Numbers the series of a poll."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.names: list[str] = []
        self._numbers: dict[tuple[object, ...], int] = {}

    def number(self, name: str, labels: dict[str, str]) -> int:
        number = self._numbers.setdefault((name, *sorted(labels.items())), len(self.keys))
        if number == len(self.keys):
            self.keys.append(series_key(name, labels))
            self.names.append(name)
        return number


class RowReader:
    def __init__(
        self,
        table: Table,
        roles: Roles,
        times: TimeReader,
        numbers: NumberReader,
        zone: tzinfo,
        series: SeriesNumbers,
        labels: dict[str, str],
    ) -> None:
        self._table, self._roles, self._zone, self._series, self._labels = table, roles, zone, series, labels
        self.times, self.numbers, self.clock = times, numbers, LocalClock(zone)
        self._identity = roles.labels if roles.name is None else [*roles.labels, roles.name]
        self.needed = max([*table.time, *roles.values, *self._identity]) + 1
        """How many cells a row must have."""
        self._groups: dict[tuple[str, ...], int] = {}
        self._group_series = array("i")
        self._latest = -np.inf
        self._newest_first: bool | None = None
        self.in_order = True
        self.good = self.bad = 0
        self.faults: list[tuple[int, str]] = []
        """The first few bad rows, each with its line and cause."""

    def read(self, block: str, lines_before: int) -> Records:
        table, roles = self._table, self._roles
        cells, lines, misfits = grid_of(block, table.delimiter, len(table.names), self.needed)
        faults = {line: self._misfit(row) for line, row in misfits if not self._is_furniture(row)}
        stamps = cells[:, table.time[0]].tolist()
        for column in table.time[1:]:
            stamps = [f"{a.strip()} {b.strip()}" for a, b in zip(stamps, cells[:, column].tolist(), strict=True)]
        seconds, local = self.times.read(stamps)
        if (undated := np.isnan(seconds)).any():
            for row in np.flatnonzero(undated):
                if not self._is_furniture(cells[row].tolist()):
                    faults[lines[row]] = f'"{stamps[row][:40]}" is not a time' if stamps[row].strip() else "no time"
            cells, lines, seconds, local = cells[~undated], lines[~undated], seconds[~undated], local[~undated]
        records = np.empty(0, RECORD)
        if len(cells):
            groups = self._group(cells)
            if self._newest_first is None:
                self._newest_first = runs_backward(seconds, groups)
            seconds = self.clock.place(seconds, local, groups, self._newest_first)
            values = self.numbers.read(cells[:, roles.values])
            unread = np.isinf(values)
            for row in np.flatnonzero(unread.any(axis=1)):
                column = roles.values[unread[row].argmax()]
                faults[lines[row]] = (
                    f'"{cells[row, column][:40]}" is not a number like the rest of "{roles.names[column]}"'
                )
            for row in np.flatnonzero(np.isnan(seconds)):
                faults[lines[row]] = (
                    f'the clocks skipped "{cells[row, table.time[-1]]}" in {self._zone}; check `timezone`'
                )
            usable = np.isfinite(values) & ~np.isnan(seconds)[:, None]
            records = np.empty(usable.sum(), RECORD)
            records["time"] = np.broadcast_to(seconds[:, None], values.shape)[usable]
            records["value"] = values[usable]
            records["series"] = np.frombuffer(self._group_series, np.int32).reshape(-1, values.shape[1])[groups][usable]
            self.good += int(usable.any(axis=1).sum())
            self.in_order &= not (np.diff(seconds, prepend=self._latest) < 0).any()
            self._latest = seconds[-1]
        self.bad += len(faults)
        shown = sorted(faults)[: SHOWN_ROWS - len(self.faults)]
        self.faults += [(lines_before + int(line) + 1, faults[line]) for line in shown]
        return records

    def _group(self, cells: NDArray[np.object_]) -> NDArray[np.intp]:
        """Numbers the rows by their labels. Each group has one series for each value column."""
        keys = list(zip(*cells[:, self._identity].T.tolist(), strict=True)) or [()]
        for key in dict.fromkeys(keys):
            if key not in self._groups:
                self._add_group(key)
        if not self._identity:
            return np.zeros(len(cells), np.intp)
        return np.fromiter(map(self._groups.__getitem__, keys), np.intp, len(keys))

    def _add_group(self, key: tuple[str, ...]) -> None:
        roles = self._roles
        if len(self._group_series) + len(roles.values) > MOST_SERIES:
            raise BadFileError(f"has over {MOST_SERIES:,} series; set `labels` to the columns that tell series apart")
        texts = {column: roles.label(column, cell) for column, cell in zip(self._identity, key, strict=True)}
        labels = {roles.names[column]: texts[column] for column in roles.labels if texts[column]} | self._labels
        given = "" if roles.name is None else texts[roles.name]
        for column in roles.values:
            name = given if given and len(roles.values) == 1 else f"{given} {roles.names[column]}".lstrip()
            number = self._series.number(name, labels)
            if len(self._series.keys[number]) > LONGEST_KEY:
                raise BadFileError(f"has a series name of over {LONGEST_KEY:,} characters; `exclude` the long column")
            self._group_series.append(number)
        self._groups[key] = len(self._groups)

    def _misfit(self, row: list[str]) -> str:
        if len(row) == 1 and row[0].count('"') % 2:
            return "a quote is not closed"
        return f"{len(row)} cell{'s' * (len(row) != 1)} where {len(self._table.names)} are expected"

    def _is_furniture(self, row: list[str]) -> bool:
        """Whether a row without a time is meant to have none: a blank, a comment, a total or the header again."""
        filled = [text for cell in row if (text := tidy(cell))]
        if not filled or filled[0].startswith(("# ", "##", "```", "\x1a")) or not re.search(r"\w", "".join(filled)):
            return True
        header = [text.casefold() for cell in self._table.header if (text := tidy(cell))]
        folded = [text.casefold() for text in filled]
        if header and folded != header and len(set(header) & set(folded)) > 1:
            raise BadFileError("has a second header with other columns; save each table as its own file")
        undated = not re.search(r"\d", "".join(row[column] for column in self._table.time if column < len(row)))
        return folded == header or bool(_TOTAL.fullmatch(filled[0])) or (undated and any(map(_TOTAL.fullmatch, filled)))
