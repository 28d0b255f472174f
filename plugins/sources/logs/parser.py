"""Text to `LogLines`, whatever format each line has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ... import LogLines
from .columns import Columns, Format, Keys, Text, either
from .formats import ACCESS, FORMATS, PLAIN
from .levels import levels, stated_levels
from .own import own_lines
from .quantities import numbers
from .stamps import Clock
from .structured import Structured
from .traces import fold

# Also as JSON spells it.
_COLOUR = re.compile(r"(?:\x1b|\\\\?u001[bB])\[[0-9;]*[a-zA-Z]")
# A line that no format has taken, and that starts so, is broken JSON or JSON that is not one record a line.
_STRAY_JSON = re.compile(r'\[?\{"|[\[{]$')
_LINE_END = re.compile(r"\r\r?(?:\n|\Z)")


@dataclass(slots=True)
class Entries:
    """`lines` holds each entry's first line number within the text, from 0."""

    lines: NDArray[np.intp]
    messages: list[str]
    times: NDArray[np.float64]
    levels: list[str | None]
    extra: dict[str, list[Any]]
    misfits: int = 0
    """How many are not in the format that was asked for, or are broken JSON."""

    def log_lines(self, fields: Sequence[str], labels: dict[str, str] | None = None) -> LogLines:
        status = None
        if "status" in self.extra:
            codes = numbers(self.extra["status"])
            status = np.where((codes >= 100) & (codes < 600), codes, 0).astype(np.int64)
        values = {name: numbers(self.extra[name]) for name in fields if name in self.extra}
        return LogLines(self.messages, self.times, levels=self.levels, status=status, fields=values, labels=labels)


class Parser:
    def __init__(self, format: str = "auto", pattern: str | None = None, keys: Keys | None = None) -> None:
        self._formats: list[Format] = [Text(pattern)] if pattern else FORMATS[format]
        self._strict = bool(pattern) or format not in ("auto", "plain")
        self._keys = keys or Keys({}, ())
        self._which = None
        if len(self._formats) > 1:
            self._which = re.compile("|".join(f"({format.start})" for format in self._formats)).match

    def parse(self, text: str, clock: Clock) -> Entries:
        """`text` is whole lines. Those that continue an entry from before it are left out."""
        lines = _lines(text)
        for place in own_lines(lines):
            lines[place] = ""
        size = len(lines)
        table: dict[str, list[Any]] = {}
        times, loose = np.full(size, np.nan), []
        for format, places, columns in self._read(lines):
            if "time" in columns:
                times[places] = clock.seconds(columns.pop("time"))
            if "program" in columns:
                columns["message"] = list(map("{}: {}".format, columns.pop("program"), columns["message"]))
            if format is not ACCESS and not isinstance(format, Structured):
                columns["level"] = _with_stated(columns.get("level"), columns["message"])
            for name, column in columns.items():
                if len(column) == size:
                    table[name] = list(column)
                else:
                    whole = table.setdefault(name, [None] * size)
                    for place, value in zip(places.tolist(), column, strict=True):
                        whole[place] = value
            if format is PLAIN:
                loose = places.tolist()
        messages, found = table.pop("message", []), levels(table.pop("level", [None] * size))
        if not all(messages):
            messages = [message or "" for message in messages]
        starts = fold(lines, loose, messages, found)
        if not self._strict:
            loose = [place for place in loose if _STRAY_JSON.match(lines[place])] if self._formats else []
        misfits = int(starts[loose].sum())
        if starts.all():
            return Entries(np.arange(size), messages, times, found, table, misfits)
        kept = starts.tolist()
        table = {name: list(compress(column, kept)) for name, column in table.items()}
        messages, found = list(compress(messages, kept)), list(compress(found, kept))
        return Entries(np.flatnonzero(starts), messages, times[starts], found, table, misfits)

    def _read(self, lines: list[str]) -> Iterator[tuple[Format, NDArray[np.intp], Columns]]:
        """Most files have one format, so the lines are sorted by format only if the likeliest does not fit them."""
        places = np.arange(len(lines))
        sample = [format for format, _ in self._sorted(lines[:: len(lines) // 5 + 1])]
        if sample and sample[0] is not PLAIN:
            columns, others = sample[0].read(lines, self._keys)
            if len(others) < len(lines):
                yield sample[0], np.delete(places, others), columns
            places, lines = places[others], [lines[place] for place in others]
        loose: dict[int, str] = {}
        for format, rows in self._sorted(lines):
            some, where = lines if len(rows) == len(lines) else [lines[row] for row in rows.tolist()], places[rows]
            if format is not PLAIN:
                columns, others = format.read(some, self._keys)
                if len(others) < len(some):
                    yield format, np.delete(where, others), columns
                some, where = [some[place] for place in others], where[others]
            loose.update(zip(where.tolist(), some, strict=True))
        if order := sorted(loose):
            yield PLAIN, np.array(order), PLAIN.read(list(map(loose.__getitem__, order)), self._keys)[0]

    def _sorted(self, lines: list[str]) -> list[tuple[Format, NDArray[np.intp]]]:
        """The lines' places by format, the commonest first."""
        if not lines:
            return []
        if self._which is None:
            return [((self._formats or [PLAIN])[0], np.arange(len(lines)))]
        kinds = np.array([match.lastindex if match else 0 for match in map(self._which, lines)])
        counts, formats = np.bincount(kinds), [PLAIN, *self._formats]
        return [(formats[kind], np.flatnonzero(kinds == kind)) for kind in (-counts).argsort() if counts[kind]]


def _with_stated(given: Sequence[str | None] | None, messages: Sequence[str | None]) -> Sequence[str | None]:
    if given and all(given):
        return given
    stated = stated_levels([message or "" for message in messages] if not all(messages) else cast(list[str], messages))
    return either(given, stated) if given else stated


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or "\\u001" in text else text


def _lines(text: str) -> list[str]:
    text = without_colour(text)
    if "\r" in text:
        text = _LINE_END.sub("\n", text).replace("\r", " ")
    for unwanted in "\0\ufeff":
        if unwanted in text:
            text = text.replace(unwanted, "")
    return text.removesuffix("\n").split("\n") if text else []
