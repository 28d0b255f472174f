"""Chooses the labels that give long and regular series, and that keep a series' bad moments in it."""

import re
import statistics
from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from ..numbers import is_blank
from ..vocabulary import IDENTIFIERS, REMARKS, STATES, TELLING_ROWS, THINGS, words
from .header import Table, spread

# Cells that describe a row's moment and not its series.
_PASSING = re.compile(r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|y|n|\d+:\d\d(:\d\d)?", re.I)
_HEALTHY = {"ok", "normal", "success", "good", "healthy", "pass", "passed", "benign"}
_OUTCOMES = (STATES | REMARKS | {"error", "reason", "response", "exit", "http", "success"}) - {"label"}
# Who happened to do the work, and what was asked for.
_ACTORS = {"thread", "vu", "iter", "iteration", "session", "trace", "span", "pid"}
_TARGETS = {"label", "name", "endpoint", "route", "page"}
_LASTING = (THINGS | {"entity", "sku"}) - {"customer", "account"}
_NUMBERED = THINGS | {"cpu", "core", "gpu", "worker", "index"}
_MOST_NUMBERED_LABELS = 4
# Series are regular if they have rows at this share of the table's times.
_REGULAR = 0.2
_FEWEST_ROWS = 4
# The gaps between turns vary by as much as their mean if they come at random, and by 0.4 of it in shuffled rounds.
_UNEVEN = 0.7


def is_outcome(name: str) -> bool:
    """Whether the column says how things went, as `status` and `responseCode` do."""
    return _subject(name) in _OUTCOMES


def _subject(name: str) -> str:
    """What the column is about: a store, for `store_id`."""
    *_, before, last = "", "", *words(name)
    return before if before and last in ("id", "name", "code") else last


def choose_labels(
    table: Table, text: list[int], numbers: list[int], name: int | None, spare: bool
) -> tuple[list[int], list[int]]:
    """The label columns, and those that look like labels but would only scatter a series.

    Unless there are `spare` value columns, one of `numbers` is always left to be watched.
    """
    sample = _Columns(table, name)
    codes = [c for c in numbers if sample.identifies(c, text)]
    labels = text + (codes if spare or len(codes) < len(numbers) else codes[:-1])
    left = [c for c in numbers if c not in labels]
    if 3 * sample.clashes(labels) >= sample.size > 0:
        # Most times recur, so something else may tell the rows apart: numbers that recur at each of them.
        keys = [c for c in left if 1 < sample.distinct([c]) <= sample.size / 2 or sample.counts_up(c)]
        keys = keys[:_MOST_NUMBERED_LABELS]
        counts = range(1, min(len(left) + spare, len(keys) + 1))
        choices = (list(some) for count in counts for some in combinations(keys, count))
        labels = labels + next((some for some in choices if sample.is_key(some, labels)), [])
    # In a log of requests, whatever merely goes with the target, such as its protocol, changes when one fails.
    subjects = [_subject(each) for each in table.names]
    requests = not _TARGETS.isdisjoint(subjects) and not {"thread", "response", "error"}.isdisjoint(subjects)
    scatters, dropped = {column: sample.scatters(column) for column in labels}, []
    for column in sorted(labels, key=lambda column: (not scatters[column], -column)):
        others = [c for c in labels if c != column]
        implied = subjects[column] in _ACTORS or (
            subjects[column] not in _LASTING | _TARGETS and sample.follows(column, others)
        )
        if (requests and implied) or (scatters[column] and not sample.needs(column, others)):
            labels, dropped = others, [*dropped, column]
    # An outcome that is a number can be watched.
    dropped = [c for c in dropped if c in text or not is_outcome(table.names[c])]
    return sorted(labels), sorted(dropped)


class _Columns:
    """A sample of a table, and what it shows of each column."""

    def __init__(self, table: Table, name: int | None) -> None:
        self._names, self._time, self._fixed = table.names, table.time, [] if name is None else [name]
        self._cells: Sequence[Sequence[str]] = list(zip(*table.rows, strict=True)) or [()] * len(table.names)
        self.size = len(table.rows)

    def distinct(self, columns: list[int]) -> int:
        return len(set(zip(*(self._cells[c] for c in columns), strict=True))) or 1

    def clashes(self, labels: list[int]) -> int:
        """How many rows would repeat a series and time."""
        return self.size - self.distinct(self._time + self._fixed + labels)

    def fill(self, column: list[int], labels: list[int]) -> float:
        """The share of a series' times that each of its parts keeps, if it is split by `column`."""
        kept = self.distinct(self._time + labels + column) / self.distinct(labels + column)
        return kept / (self.distinct(self._time + labels) / self.distinct(labels))

    def is_key(self, columns: list[int], labels: list[int]) -> bool:
        """Whether they tell rows apart far better than measurements would by chance."""
        fill = self.fill(columns, labels)
        return fill >= _REGULAR and self.clashes(labels + columns) <= fill * self.size / 50

    def needs(self, column: int, others: list[int]) -> bool:
        """Whether it tells apart rows of one time. One repeated row must not make a label of a remark beside it."""
        saved, left = self.clashes(others) - self.clashes([*others, column]), self.clashes([*others, column])
        # A GROUP BY leaves out idle periods, but never repeats a row.
        grouped = not left and self.size >= _FEWEST_ROWS * self.distinct([column])
        regular = left <= self.size // 50 and self.fill([column], others) >= _REGULAR
        return saved > self.size // 10 and (grouped or regular)

    def follows(self, column: int, others: list[int]) -> bool:
        """Whether the others settle it, wherever it is given."""
        rows = set(zip(*(self._cells[c] for c in (column, *self._fixed, *others)), strict=True))
        given = [row[1:] for row in rows if not is_blank(row[0])]
        return len(set(given)) == len(given)

    def scatters(self, column: int) -> bool:
        cells, subject, distinct = self._cells[column], _subject(self._names[column]), self.distinct([column])
        if subject in _LASTING or not cells:
            return False
        if subject in _OUTCOMES | _ACTORS or subject.endswith(("state", "status")):
            return True
        if statistics.mode(cells).strip().lower() in _HEALTHY:
            return True
        if 2 * sum(not cell.strip() for cell in cells) > self.size or all(map(_PASSING.fullmatch, spread(cells))):
            return True
        # As time goes on, a state lasts for a while and comes back. A `label` may be one that has yet to change.
        times, changes = list(self._cells[self._time[0]]), sum(a != b for a, b in pairwise(cells))
        if (distinct <= changes < self.size / 10 and times == sorted(times)) or (subject == "label" and not changes):
            return True
        if distinct > 0.9 * self.size:
            return self.size >= (2 if subject == "id" else TELLING_ROWS)
        if distinct**2 <= self.size or self.size < TELLING_ROWS or subject in _TARGETS:
            return False
        # There are more series than each has rows, which is in order only if they take turns.
        order = np.argsort(kinds := np.unique(cells, return_inverse=True)[1], kind="stable")
        gaps = np.diff(order)[np.diff(kinds[order]) == 0]
        return bool(gaps.std() > _UNEVEN * gaps.mean())

    def identifies(self, column: int, text: list[int]) -> bool:
        cells, parts = self._cells[column], words(self._names[column]) or ("",)
        name = " ".join(parts)
        if parts[-1] in IDENTIFIERS or name in ("thread", "pid", "tid"):
            return True
        if cells and name in _NUMBERED and self.counts_up(column):
            return self.clashes(text) > 0 or len(set(cells)) < self.size / 2 or cells[0] == "-1"
        thing = name in THINGS - {"queue"}  # as a number, that is its length
        coded = thing or all(re.fullmatch(r"0\d+", cell) for cell in spread(cells))
        return coded and all(c.strip().isdecimal() for c in cells) and (len(set(cells)) == 1 or self.clashes(text) > 0)

    def counts_up(self, column: int) -> bool:
        """Whether it runs 0, 1, 2 and starts again, as processors are numbered, with -1 or `all` for the lot."""
        cells = [cell.strip().replace("all", "-1") for cell in self._cells[column]]
        count = len(set(cells))
        firsts = (-1, 0, 1) if count > 1 else (-1,)
        return any(all(cell == str(first + n % count) for n, cell in enumerate(cells)) for first in firsts)
