"""The line formats. Each reads a list of lines into columns, and says which lines were its own."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from pydantic_core import from_json

from .levels import NAMES
from .stamps import MONTHS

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


def _plain(key: str) -> str:
    return key.lower().translate(_NOT_LETTERS)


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


_MONTH = f"(?:{'|'.join(MONTHS)})"
_TIME = r"[0-9][0-9]:[0-9][0-9]:[0-9][0-9](?:[.,:][0-9]++|)"
_ISO = rf"(?:[0-9][0-9][0-9][0-9][-/.][0-9][0-9][-/.][0-9][0-9]|[0-9]{{8}})[T _-]{_TIME}"
_ZONE = r"(?:Z| ?[+-][0-9][0-9]:?[0-9][0-9](?![0-9])|[+-][0-9][0-9]| UTC| GMT|)"
_BSD = rf"{_MONTH} +[0-9]{{1,2}} {_TIME}"
_WORDY = rf"[A-Z][a-z][a-z] {_BSD}(?: UTC)? [0-9]{{4}}|[0-9]{{1,2}}[/ -]{_MONTH}[/ -][0-9]{{4}}[: ]{_TIME}{_ZONE}"
# Day, month and year in an unknown order. It takes `time_format` to read them.
_UNCLEAR = rf"[0-9]{{1,2}}[-/.][0-9]{{1,2}}(?:[-/.][0-9]{{2,4}})? {_TIME}|[0-9]{{6}} [0-9]{{6}}"
_UPPER = "INFO|" + "|".join(NAMES).upper()
_LOWER = "|".join(name for name in NAMES if name not in ("log", "note", "fine", "information"))
# A level in small letters is an ordinary word unless it is set apart.
_LEVEL = (
    rf"(?:|[\[<(](?:|\w*+:(?=[a-z])))(?P<level>(?:{_UPPER})(?=[\s\]>):|]|$)"
    rf"|(?i:{_LOWER}|note|information)[1-8]?(?=[\]>:|\t]| +[|\]]))"
)
# What may stand between time and level: brackets, ids, a dotted name, a zone, or anything before a separator.
_FIELD = (
    r"(?:\[[^\]]*+\]:?|[^\s|]++(?= *\|| - )|[^\s\d.|]*+[\d.][^\s|]*+|[A-Z]{1,3}T|std(?:out|err) F)[\s|-]++|[a-z]++\."
)
# Threads, request ids and the logger's name say who wrote a message, not what it is.
_BRACKET = r"\[[^\[\]]*+(?:(?=\])|(?:\[[^\]]*+\][^\[\]]*+)+)\][ :-]++(?=.)"
_BRACKETS = rf"(?:{_BRACKET}(?:(?!\[)|(?:{_BRACKET})*)|)"
_LOGGER = r"(?:[\w$-]++\.[\w$.-]++(?<!Error)(?<!Exception)(?: *+: ++| ++- | (?=\[))|)"
# As rsyslog writes it by default.
_ISO_SYSLOG = rf"..........T{_TIME}[+-][0-9][0-9]:?[0-9][0-9] (?!(?:{_UPPER}) )[\w.-]++ [^\s:]++: "
_QUOTED = r'"[^"\\]*+(?:\\.[^"\\]*+)*"'
_ACCESS_START = r"[^\s{<\[=]++ (?:\S++ ){2,3}\[[0-9][0-9]/"

DATED = Text(
    # A name before the time is what `docker compose logs` and the like add; elsewhere it must be followed by a level.
    rf"(?!{_ISO_SYSLOG})(?:|[\w.-]++ +\| |[\w.:-]++ (?={_ISO}{_ZONE} (?:[0-9]+ )?(?:{_UPPER}) )"
    rf"|\[?(?P<level__2>{_UPPER})\]? +(?:\[[^\]]*+\] )??)"
    rf"\[?(?P<time>{_ISO}{_ZONE}|{_WORDY}|{_UNCLEAR})[\]:]?[\s|-]*+"
    rf"(?:(?:|(?:{_FIELD}){{1,4}}?){_LEVEL}[\s\]>):|-]*+"
    rf"(?:[0-9]++ --- |){_BRACKETS}{_LOGGER}{_BRACKETS}|)(?P<message>.*)"
)
RFC3164 = Text(
    rf"(?:(?=[A-Z]|{_ISO_SYSLOG})|(?P<level><[0-9]{{1,3}}>))(?P<time>{_BSD}|{_ISO}{_ZONE}) "
    r"(?:\S++(?<!:) |)(?P<message>.*)"
)
RFC5424 = Text(
    r'(?P<level><[0-9]{1,3}>)1 (?P<time>\S++) \S++ (?P<program>\S++) \S++ \S++ (?:-|(?:\[(?:[^\]"]|'
    + _QUOTED
    + r")*\])+)"
    r" ?\ufeff?(?P<message>.*)"
)
ACCESS = Text(
    rf'(?={_ACCESS_START})[^\[]++\[(?P<time>[^\]]++)\] "(?P<message>[^"\\]*+(?:\\.[^"\\]*+)*)" '
    r"(?P<status>[0-9]{3}) (?P<bytes>[0-9]++|-)"
    r'(?:.* "?(?P<request_time>(?<= )[0-9]++\.[0-9]++$|(?<=")[0-9]++\.[0-9]++(?="$))|)'
)
KLOG = Text(rf"(?=(?P<level>[IWEF]))(?P<time>.[0-9]{{4}} {_TIME}) +[0-9]+ (?P<message>.*)")
JSON, LOGFMT = Json(), Logfmt()
PLAIN = Plain()

FORMATS: dict[str, list[Format]] = {
    "json": [JSON],
    "logfmt": [LOGFMT],
    "syslog": [RFC3164, RFC5424],
    "access": [ACCESS],
    "dated": [DATED, KLOG],
    "plain": [],
}
FORMATS["auto"] = list(chain.from_iterable(FORMATS.values()))
