"""What container runtimes wrap each line in: Docker's json-file, and the CRI format of containerd and CRI-O."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from ..times import Floats
from .columns import NO_KEYS, Columns, Table, Text
from .stamps import Clock
from .structured import COMMENTS, TIME_KEYS, Json

LABELS = ("container", "pod", "namespace")
LONGEST_LINE = 1 << 20
# Docker gives the parts of a line one time. Text without a line end, and then a pause, is a container's last words.
_PARTS_WITHIN_SECONDS = 1.0

_CRI = Text(r"(?P<time>[0-9]{4}-\S++) (?P<stream>std(?:out|err)) (?:(?P<partial>P)|F)(?::\S*+|)(?: |$)(?P<message>.*)")
_JSON, _DOCKER_KEYS = Json(), {"log", "stream", "time", "attrs"}
_DOCKER_START = '{"log":"'
_DOCKER_END = re.compile(rf'\\n","stream":"(stdout|stderr)","time":"([^"]*+)"\}}\n(?:{re.escape(_DOCKER_START)}|\Z)')
_ONE_LINE = str.maketrans("\r\n", "  ", "\0")
_KUBERNETES_PATHS = [
    re.compile(r"/(?P<namespace>[^/_]+)_(?P<pod>[^/_]+)_[^/_]+/(?P<container>[^/]+)/[0-9]+\.log$"),
    re.compile(r"/(?P<pod>[^/_]+)_(?P<namespace>[^/_]+)_(?P<container>[^/]+)-[0-9a-f]{12,64}\.log$"),
]
_DOCKER_NAME = re.compile(r"([0-9a-f]{12})[0-9a-f]*-json\.log")


class Unwrapped(NamedTuple):
    """An item for each line. Only the last part of a split line has text: that of the whole."""

    text: str
    lines: list[str]
    times: Floats
    outer: Table
    """The envelope's `stream`, and those of its keys that were asked for."""
    held: int = 0
    """So many of the lines came in earlier texts."""


class Envelopes:
    """Of one file."""

    def __init__(self, clock: Clock, extra: Sequence[str]) -> None:
        self._clock, self._extra = clock, extra
        self.unfinished: list[str] = []
        """The records of lines whose last part has yet to come. They go before the next that are unwrapped."""

    def unwrap(self, text: str) -> Unwrapped:
        if text.startswith(_DOCKER_START) and not (self.unfinished or self._extra) and (inner := self._at_once(text)):
            return inner
        bare = as_it_is(text)
        lines = bare.lines
        if not (sample := next(filter(opened, lines[:: len(lines) // 3 + 1]), None)):
            return bare
        lines, is_cri = self.unfinished + lines, _CRI.pattern.match(sample)
        columns, others = _CRI.read(lines, NO_KEYS) if is_cri else self._from_docker(lines)
        outer = Table(len(lines))
        outer.put(np.delete(np.arange(len(lines)), others), columns)
        outer.put(others, {"message": ["" if lines[place].startswith(COMMENTS) else lines[place] for place in others]})
        times = self._clock.seconds(outer.pop("time") or [None] * len(lines))
        inner, partial = outer.pop("message"), outer.pop("partial")
        # CRI marks a part as such, so its rest is sure to come.
        pauses = np.zeros(len(lines)) if is_cri else times
        waiting = _join(inner, outer.get("stream"), partial, pauses) if any(partial) else []
        held, self.unfinished = len(self.unfinished), [lines[place] for place in waiting]
        return Unwrapped("\n".join(inner), inner, times, outer, held)

    def _at_once(self, text: str) -> Unwrapped | None:
        """Whole lines in Docker's own spelling decode as one string, in half the time that their records take."""
        parts = _DOCKER_END.split(text.removeprefix(_DOCKER_START))
        with suppress(ValueError):
            lines = (inner := from_json('"' + r"\n".join(parts[:-1:3]) + '"')).split("\n")
            if not parts[-1] and len(lines) == len(parts) // 3 and "\r" not in inner and "\0" not in inner:
                return Unwrapped(inner, lines, self._clock.seconds(parts[2::3]), Table(len(lines), stream=parts[1::3]))
        return None

    def _from_docker(self, lines: list[str]) -> tuple[Columns, list[int]]:
        records, others = _JSON.records(lines), []
        if not all(records) or set(map(type, texts := _JSON.column(records, "log"))) != {str}:
            others = [place for place, record in enumerate(records) if not record or type(record.get("log")) is not str]
            records = np.delete(np.array(records, object), others).tolist()
            texts = _JSON.column(records, "log")
        # A shipper that adds keys of its own has joined the parts already, and may have dropped the line ends.
        shipped = not _JSON.keys_of(records[:1]) <= _DOCKER_KEYS
        columns = _JSON.columns(records, {"time": TIME_KEYS} | {key: [key] for key in ("stream", *self._extra)})
        inner = list(map(str.rstrip, texts, repeat("\r\n")))
        if any(map("".join(inner).__contains__, "\r\n\0")):
            inner = list(map(str.translate, inner, repeat(_ONE_LINE)))
        columns["partial"] = [not shipped and text[-1:] != "\n" for text in texts]
        return columns | {"message": inner}, others


def as_it_is(text: str) -> Unwrapped:
    if not (lines := text.split("\n"))[-1]:
        lines.pop()
    return Unwrapped(text, lines, np.full(len(lines), np.nan), Table(len(lines)))


def opened(line: str) -> tuple[str, str] | None:
    """The text and the stream, if the line is an envelope."""
    if match := _CRI.pattern.match(line):
        return match["message"], match["stream"]
    record = _JSON.record(line) or {}
    text, stream = record.get("log"), record.get("stream")
    return (text.rstrip("\r\n"), str(stream)) if type(text) is str and stream in ("stdout", "stderr") else None


def _join(inner: list[str], streams: list[str], partial: Sequence[object], times: Floats) -> list[int]:
    """Move each split line's text to its last part. Returns the places of the parts that must wait."""
    parts: dict[str, list[int]] = {}

    def taken(places: list[int]) -> str:
        text = "".join(inner[place] for place in places)[:LONGEST_LINE]
        for place in places:
            inner[place] = ""
        return text

    for place, stream in enumerate(streams):
        earlier = parts.pop(stream, [])
        if earlier and times[place] - times[earlier[-1]] > _PARTS_WITHIN_SECONDS:
            inner[earlier[-1]], earlier = taken(earlier), []
        if partial[place]:
            earlier.append(place)
            parts[stream] = earlier
        elif earlier:
            inner[place] = taken([*earlier, place])
    waiting = []
    for places in parts.values():
        before = accumulate((len(inner[place]) for place in places), initial=0)
        waiting += [place for place, size in zip(places, before, strict=False) if size < LONGEST_LINE]
        taken(places)
    return sorted(waiting)


def labels_of(path: Path) -> dict[str, str]:
    """Of the container that writes to `path`, which is where Docker or the kubelet put it."""
    for pattern in _KUBERNETES_PATHS:
        if match := pattern.search(str(path)):
            return match.groupdict()
    if not (match := _DOCKER_NAME.fullmatch(path.name)):
        return {}
    # An id changes whenever the container is made anew, and its name does not.
    with suppress(OSError, ValueError, KeyError, TypeError):
        return {"container": str(from_json(path.with_name("config.v2.json").read_bytes())["Name"]).lstrip("/")}
    return {"container": match[1]}
