"""A format reads a list of lines into columns, and says which lines were its own."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]
Columns = dict[str, Sequence[Any]]
"""`message`, any of `time`, `level` and `status`, what `requests` takes, and the keys asked for."""
# The first branch is the second without escapes, and much quicker.
QUOTED = r'"(?>[^"]*+(?<!\\)|[^"\\]*+(?:\\.[^"\\]*+)*+)"'


class Keys(NamedTuple):
    """What the user has said about the keys of structured lines."""

    named: dict[str, str]
    """The keys that hold `message`, `time`, `level` or `status`."""
    fields: Sequence[str] = ()
    labels: Sequence[str] = ()

    @property
    def extra(self) -> list[str]:
        return [*self.fields, *self.labels]


NO_KEYS = Keys({})


class Table:
    """Columns with an item for every line, which is None where the line has no such thing."""

    def __init__(self, size: int, **columns: list[Any]) -> None:
        self.size, self.columns = size, columns

    def put(self, places: Sequence[int] | Places, columns: Mapping[str, Sequence[Any]]) -> None:
        for name, column in columns.items():
            if len(column) == self.size and name not in self.columns:
                self.columns[name] = column if type(column) is list else list(column)
            elif len(column) == self.size:
                self.columns[name] = list(either(column, self.columns[name]))
            elif _has_any(column):
                whole = self.columns.setdefault(name, [None] * self.size)
                for place, value in zip(np.asarray(places).tolist(), column, strict=True):
                    if value is not None:
                        whole[place] = value

    def get(self, name: str) -> list[Any]:
        return self.columns.get(name, [])

    def has(self, name: str) -> NDArray[np.bool_]:
        column = self.get(name)
        if not any(column) or all(column):
            return np.full(self.size, any(column))
        return np.fromiter(column, bool, self.size)

    def pop(self, name: str) -> list[Any]:
        return self.columns.pop(name, [])


class Format(ABC):
    """No line fits two of the built-in formats, so a line is read alike whatever its neighbours are."""

    start: str
    """A regular expression that the format's lines begin with."""
    last_resort = False
    """Its lines may fit another format too, which then has them."""

    @abstractmethod
    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        """Columns for the lines that fit, and the places of the others."""


class Text(Format):
    """A regular expression with a named group for each column."""

    def __init__(self, pattern: str, *, anywhere: bool = False, last_resort: bool = False) -> None:
        self.pattern, self.last_resort = re.compile(pattern), last_resort
        self._find = self.pattern.search if anywhere else self.pattern.match
        self.start = re.sub(r"\(\?P<\w+>", "(?:", pattern)

    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        flat, width, others = [], self.pattern.groups, []
        for match in map(self._find, lines):
            if match:
                flat += match.groups()
            else:
                others.append(len(others) + len(flat) // width)
        lines = np.delete(np.array(lines, object), others).tolist() if others else list(lines)
        columns: Columns = {"message": lines}
        for name, group in self.pattern.groupindex.items():
            # `level__first` is another place where `level` may be.
            column, name = flat[group - 1 :: width], name.partition("__")[0]
            columns[name] = either(columns[name], column) if name in columns and name != "message" else column
        for key in keys.extra:
            if key not in columns:
                columns[key] = _assigned(key, lines)
        return {name: column for name, column in columns.items() if name == "message" or _has_any(column)}, others


class Plain(Format):
    """What fits no format is all message."""

    last_resort = True

    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        return {"message": list(lines), **{key: _assigned(key, lines) for key in keys.extra}}, []


PLAIN = Plain()


def read_each(
    lines: list[str], sections: Sequence[tuple[int, Format]], formats: tuple[Format, ...], keys: Keys
) -> Iterator[tuple[Format, Places, Columns]]:
    """Every line, by the format of the section that it is in, or else the one of `formats` that fits, or as plain.

    Most files have one format, so the lines are sorted by format only if the likeliest does not fit them.
    """
    unread, exclusive = np.ones(len(lines), bool), tuple(format for format in formats if not format.last_resort)

    def texts(places: Places) -> list[str]:
        return lines if len(places) == len(lines) else list(map(lines.__getitem__, places.tolist()))

    def read(format: Format, places: Places) -> Iterator[tuple[Format, Places, Columns]]:
        columns, others = format.read(texts(places), keys) if len(places) else ({}, [])
        if len(others) < len(places):
            unread[fitting := np.delete(places, others)] = False
            yield format, fitting, columns

    def sort(places: Places) -> list[tuple[Format, Places]]:
        if len(exclusive) < 2:
            return [(format, places) for format in exclusive]
        matches = map(_any_of(exclusive).match, texts(places))
        kinds = np.array([match.lastindex if match else 0 for match in matches], int)
        counts = np.bincount(kinds)
        return [((PLAIN, *exclusive)[kind], places[kinds == kind]) for kind in (-counts).argsort() if counts[kind]]

    for (start, format), (end, _) in pairwise([*sections, (len(lines), PLAIN)]):
        yield from read(format, np.arange(start, end))
    left = np.flatnonzero(unread)
    for format, _ in sort(left[:: len(left) // 5 + 1])[:1]:
        if format is not PLAIN:
            yield from read(format, left)
    for format, places in sort(np.flatnonzero(unread)):
        if format is not PLAIN:
            yield from read(format, places)
    for format in (*formats, PLAIN):
        if format.last_resort:
            yield from read(format, np.flatnonzero(unread))


@cache
def _any_of(formats: tuple[Format, ...]) -> re.Pattern[str]:
    return re.compile("|".join(f"({format.start})" for format in formats))


def either(first: Sequence[Any], second: Sequence[Any]) -> Sequence[Any]:
    """`first`, with `second` where it has None."""
    if all(first) or not _has_any(second):
        return first
    if not _has_any(first):
        return second
    return [other if one is None else one for one, other in zip(first, second, strict=True)]


def _has_any(column: Sequence[Any]) -> bool:
    """Truth is much quicker to test than equality, so it goes first."""
    return any(column) or column.count(None) < len(column)


def _assigned(key: str, lines: Sequence[str]) -> list[str | None]:
    name = re.escape(key)
    search = re.compile(rf'{name}(?<![\w.-]{name})"?(?:=|: ?)"?([^\s,;")\]]+)').search
    return [match and match[1] for match in map(search, lines)]
