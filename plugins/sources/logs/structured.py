"""The formats whose lines are keys and values: JSON, logfmt, and W3C rows under a `#Fields` line."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from .columns import QUOTED, Columns, Format, Keys, either

Record = dict[str, object]
COMMENTS = ("#", "//", "```")
"""How lines begin that people put between JSON records."""

# Keys are compared without case, and without `_`, `-` or a leading `@`. The first that a record has counts.
_USUAL_KEYS = {
    "message": "message msg event log text body mt m fields.message short_message textPayload request",
    "time": """timestamp time ts t.$date t datetime date asctime time_iso8601 time_local created start_time start_utc
        event_time time_millis instant.epochSecond realtime_timestamp edge_start_timestamp""",
    "level": "levelname level severity lvl loglevel log.level severitytext error_severity l priority at",
    # A bare `status` may be a level or an outcome.
    "status": """status_code http_status http.response.status_code http.status_code http.status res.statusCode sc-status
        response.status response_status response_code downstream_status elb_status_code httpRequest.status
        edge_response_status status response""",
}
TIME_KEYS = _USUAL_KEYS["time"].split()
# Looked for only beside a status.
_REQUEST_KEYS = {
    "_path": """path uri url.path request_uri request_path request.uri request.path req.url httpRequest.requestUrl
        http.url http.path resource_path client_request_uri url request""",
    "_upstream": "upstream_addr upstream_host upstream service_addr backend",
    "request_time": "request_time httpRequest.latency latency_human duration_seconds",
    "_ms": "duration_ms latency_ms elapsed_ms took_ms response_time_ms request_time_ms response_latency",
    "_us": "duration_us latency_us",
    "_ns": "duration_ns event.duration",
    "_unitless": "duration latency response_time time-taken elapsed took",
}
# A key that only one writer has, and so tells the unit: Traefik, Envoy, IIS, pino, Caddy and CloudFront.
_UNITS = {"downstreamstatus": "_ns", "responseflags": "_ms", "scwin32status": "_ms", "res": "_ms"}
_UNITS |= dict.fromkeys(("respheaders", "xedgelocation"), "request_time")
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
        if not all(records):
            others = [place for place, record in enumerate(records) if record is None]
            records = [record for record in records if record is not None]
        present = self._present(records)
        wanted = {name: usual.split() for name, usual in _USUAL_KEYS.items()} | {key: [key] for key in keys.extra}
        wanted["status"] += ["code"] * ("method" in present)
        wanted["level"] += ["s"] * ("ctx" in present)  # MongoDB
        columns = self.columns(records, wanted | {name: [key] for name, key in keys.named.items()}, present)
        if "status" in columns:
            found = self.columns(records, {name: usual.split() for name, usual in _REQUEST_KEYS.items()}, present)
            if took := found.pop("_unitless", None):
                unit = next((_UNITS[key] for key in present.values() if key in _UNITS), "_unitless")
                found.setdefault("request_time" if str(next(filter(None, took), "")).endswith("s") else unit, took)
            columns = found | columns
        messages = columns.get("message") or [None] * len(records)
        if set(map(type, messages)) != {str}:
            # A record without a message is known by its keys.
            messages = [
                message if type(message) is str else _named(frozenset(self.keys_of([record])))
                for message, record in zip(messages, records, strict=True)
            ]
        for column in chain.from_iterable(self._looked_up(records, key, present) for key in _TRACE_KEYS):
            messages = [f"{m}\n{t}" if t and type(t) is str else m for m, t in zip(messages, column, strict=True)]
        return columns | {"message": messages}, others

    def columns(
        self, records: list[Any], wanted: Mapping[str, Sequence[str]], present: dict[str, str] | None = None
    ) -> Columns:
        """Each from the first of its keys that a record has."""
        columns: Columns = {}
        present = present or self._present(records)
        for name, keys in wanted.items():
            for column in chain.from_iterable(self._looked_up(records, key, present) for key in keys):
                columns[name] = either(columns[name], column) if name in columns else column
                if all(columns[name]):
                    break
        return columns

    def _present(self, records: list[Any]) -> dict[str, str]:
        return {key: _plain(key) for key in sorted(self.keys_of(records))}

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

    def records(self, lines: Sequence[str]) -> list[Record | None]:
        try:
            records = from_json(",".join(["[0", *lines, "0]"]), cache_strings="keys")[1:-1]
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
    def record(line: str) -> Record | None:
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
        # Most keys are the first record's, and passing over a key is quicker than finding it.
        usual = self._KEY.findall(records[0]) if len(records) > 1 else []
        other = re.compile(rf"\0(?!(?:{'|'.join(map(re.escape, usual[:20]))})=)([^\0=]++)=")
        return {*usual, *other.findall("".join(records))}

    def column(self, records: list[Any], key: str) -> list[Any]:
        found = map(str.partition, records, repeat(f"\0{key}="))
        return [rest.partition("\0")[0] if mark else None for _, mark, rest in found]


class W3c(Structured):
    """The rows under one `#Fields` line. Their times are in UTC."""

    start = r"(?!)"
    _CELL = re.compile(rf"{QUOTED}|\S+")

    def __init__(self, fields: Sequence[str]) -> None:
        self._places = {field.lower(): place for place, field in enumerate(fields)}
        self._width = len(fields)
        parts = {"timestamp": ("date", "time"), "message": ("cs-method", "cs-uri-stem", "cs-uri")}
        self._joined = {key: [part for part in parts[key] if part in self._places][:2] for key in parts}

    def records(self, lines: Sequence[str]) -> list[list[str] | None]:
        rows = map(str.split, lines)
        if '"' in (text := "".join(lines)) or "\t" in text:
            rows = (line.split("\t") if "\t" in line else self._CELL.findall(line) for line in lines)
        return [row if len(row) == self._width else None for row in rows]

    def keys_of(self, records: list[Any]) -> set[str]:
        return {*self._places, *(key for key, parts in self._joined.items() if len(parts) == 2)}

    def column(self, records: list[Any], key: str) -> list[Any]:
        if key in self._places:
            return list(map(itemgetter(self._places[key]), records))
        pairs = map(" ".join, map(itemgetter(*map(self._places.__getitem__, self._joined[key])), records))
        return [f"{pair}Z" for pair in pairs] if key == "timestamp" else list(pairs)


@lru_cache(maxsize=256)
def _named(keys: frozenset[str]) -> str:
    return " ".join(f"{key}=" for key in sorted(keys))


@lru_cache(maxsize=1024)
def _plain(key: str) -> str:
    return key.lower().translate(_NOT_LETTERS)
