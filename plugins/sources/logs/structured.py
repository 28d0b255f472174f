"""The formats whose lines are keys and values: JSON and logfmt."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from pydantic_core import from_json

from .columns import Columns, Format, Keys, either

# Compared without case, and without `_`, `-` or a leading `@`.
_USUAL_KEYS = {
    "message": ("message", "msg", "event", "log", "text", "body", "mt", "m", "fields.message", "request"),
    "time": ("timestamp", "time", "ts", "t", "datetime", "date", "asctime", "time_iso8601", "time_local", "created"),
    "level": ("level", "severity", "levelname", "lvl", "loglevel", "log.level", "severitytext", "l", "priority", "at"),
    "status": (
        "status",
        "status_code",
        "http_status",
        "http.response.status_code",
        "http.status_code",
        "res.statusCode",
    ),
}
_TRACE_KEYS = ("stack_trace", "exception", "exc_info", "traceback", "stack")
_NOT_LETTERS = str.maketrans("", "", "_-@ ")


class Structured(Format):
    """Lines that are sets of keys and values."""

    @abstractmethod
    def records(self, lines: Sequence[str]) -> list[Any]:
        """None for a line that does not fit."""

    @abstractmethod
    def keys_of(self, records: list[Any]) -> set[str]: ...

    @abstractmethod
    def column(self, records: list[Any], key: str) -> list[Any]: ...

    def read(self, lines: Sequence[str], keys: Keys) -> tuple[Columns, list[int]]:
        records, others = self.records(lines), []
        if None in records:
            others = [place for place, record in enumerate(records) if record is None]
            records = [record for record in records if record is not None]
        present = {key: _plain(key) for key in sorted(self.keys_of(records))}
        columns: Columns = {}
        for name, usual in [*_USUAL_KEYS.items(), *((key, (key,)) for key in keys.extra)]:
            for key in (keys.named[name],) if name in keys.named else usual:
                for column in self._looked_up(records, key, present):
                    columns[name] = either(columns[name], column) if name in columns else column
        messages = columns.get("message") or [None] * len(records)
        if set(map(type, messages)) != {str}:
            # A record without a message is known by its keys.
            messages = [
                message if type(message) is str else " ".join(f"{key}=" for key in sorted(self.keys_of([record])))
                for message, record in zip(messages, records, strict=True)
            ]
        for column in chain.from_iterable(self._looked_up(records, key, present) for key in _TRACE_KEYS):
            messages = [f"{m}\n{t}" if t and type(t) is str else m for m, t in zip(messages, column, strict=True)]
        return columns | {"message": messages}, others

    def _looked_up(self, records: list[Any], key: str, present: dict[str, str]) -> Iterator[list[Any]]:
        """A column for each spelling of `key` that occurs. A dot also reaches into objects."""
        wanted, (first, *path) = _plain(key), key.split(".")
        yield from (self.column(records, spelling) for spelling, plain in present.items() if plain == wanted)
        if path and first in present:
            column = self.column(records, first)
            for step in path:
                column = [value.get(step) if type(value) is dict else None for value in column]
            yield column


class Json(Structured):
    start = r"\s*\{.*\},?\s*$"

    def records(self, lines: Sequence[str]) -> list[dict[str, Any] | None]:
        try:
            records = from_json(f"[{','.join(lines)}]", cache_strings="keys")
            if len(records) == len(lines) and set(map(type, records)) == {dict}:
                return records
        except ValueError:
            pass
        return [self.record(line) for line in lines]

    def keys_of(self, records: list[Any]) -> set[str]:
        return set().union(*records)

    def column(self, records: list[Any], key: str) -> list[Any]:
        return list(map(dict.get, records, repeat(key)))

    @staticmethod
    def record(line: str) -> dict[str, Any] | None:
        try:
            record = from_json(line.rstrip(", "))
        except ValueError:
            return None
        return record if type(record) is dict else None


class Logfmt(Structured):
    """A record is its line without quotes, and with NUL, which no line holds, before each pair."""

    start = (
        r'(?:|(?:[\w.@-]++=(?:"(?:[^"\\]|\\.)*"|(?!")\S*+) ++)+?)'
        r"(?:time|timestamp|ts|t|level|lvl|at|msg|message)="
    )
    _START = re.compile(start)
    _QUOTED = re.compile(r'="([^"\\\n]*+(?:(?=")|(?:\\.[^"\\\n]*+)+))"')
    _KEY = re.compile(r"\0([^\0=]++)=")

    def records(self, lines: Sequence[str]) -> list[str | None]:
        parts = self._QUOTED.split(" " + "\n ".join(lines))
        parts[::2] = map(str.replace, parts[::2], repeat(" "), repeat("\0"))
        parts[1::2] = ["=" + quoted for quoted in parts[1::2]]
        records = "".join(parts).split("\n")
        return [fits and record for fits, record in zip(map(self._START.match, lines), records, strict=True)]

    def keys_of(self, records: list[Any]) -> set[str]:
        return set(self._KEY.findall("".join(records)))

    def column(self, records: list[Any], key: str) -> list[Any]:
        found = map(str.partition, records, repeat(f"\0{key}="))
        return [rest.partition("\0")[0] if mark else None for _, mark, rest in found]


def _plain(key: str) -> str:
    return key.lower().translate(_NOT_LETTERS)
