"""A format reads a list of lines into columns, and says which lines were its own."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

Columns = dict[str, Sequence[Any]]
"""`message`, and any of `time`, `level`, `status` and the keys asked for."""


class Keys(NamedTuple):
    """What the user has said about the keys of structured lines."""

    named: dict[str, str]
    """The keys that hold `message`, `time`, `level` or `status`."""
    extra: Sequence[str]


class Format(ABC):
    """No line fits two of the built-in formats, so a line is read alike whatever its neighbours are."""

    start: str
    """A regular expression that the format's lines begin with."""

    @abstractmethod
    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        """Columns for the lines that fit, and the places of the others."""


class Text(Format):
    """A regular expression with a named group for each column."""

    def __init__(self, pattern: str, start: str | None = None) -> None:
        self.pattern = re.compile(pattern)
        self.start = re.sub(r"\(\?P<\w+>", "(?:", pattern) if start is None else start

    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        rows, others = [match and match.groups() for match in map(self.pattern.match, lines)], []
        if not all(rows):
            others = [place for place, row in enumerate(rows) if row is None]
            lines = [line for line, row in zip(lines, rows, strict=True) if row is not None]
        flat, width = list(chain.from_iterable(filter(None, rows))), self.pattern.groups
        columns: Columns = {"message": lines}
        for name, group in self.pattern.groupindex.items():
            # `level__2` is another place where `level` may be.
            column, name = flat[group - 1 :: width], name.partition("__")[0]
            columns[name] = either(columns[name], column) if name in columns and name != "message" else column
        for key in keys.extra:
            if key not in columns:
                columns[key] = _assigned(key, lines)
        return columns, others


class Plain(Format):
    """What fits no format is all message."""

    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        return {"message": lines, **{key: _assigned(key, lines) for key in keys.extra}}, []


def either(first: Sequence[Any], second: Sequence[Any]) -> Sequence[Any]:
    if None not in first or second.count(None) == len(second):
        return first
    if first.count(None) == len(first):
        return second
    return [other if one is None else one for one, other in zip(first, second, strict=True)]


def _assigned(key: str, lines: Sequence[str]) -> list[str | None]:
    name = re.escape(key)
    search = re.compile(rf'{name}(?<![\w.-]{name})"?(?:=|: ?)"?([^\s,;")\]]+)').search
    return [match and match[1] for match in map(search, lines)]
