"""Text to `LogLines`, whatever format each line has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from ..times import Flags, Floats, Whole
from .columns import NO_KEYS, PLAIN, Columns, Format, Keys, Places, Table, Text, read_each
from .envelopes import Envelopes, Unwrapped, as_it_is
from .formats import FORMATS
from .headers import Headers
from .levels import levels, stated_levels
from .own import own_lines
from .quantities import numbers
from .requests import find_requests, finish_requests
from .stamps import Clock
from .structured import Structured
from .traces import FURTHER, fold

# Also as JSON spells it.
_COLOUR = re.compile(r"(?:\x1b|\\\\?u001[bB])\[[0-9;]*[a-zA-Z]")
# A line that no format has taken, and that starts so, is broken JSON or JSON that is not one record a line.
_STRAY_JSON = re.compile(r'\[?\{"|[\[{]$')
_PAYLOAD = re.compile(r'(?:|\S++(?<=:) |\S++ ++\| )(\{".*\})\s*+$')
# With these formats nothing is looked for that the user has not asked for.
_AS_TOLD = ("pattern", "plain")
_LINE_END = re.compile(r"\r\r?(?:\n|\Z)")


@dataclass(slots=True)
class Entries:
    lines: Places
    """Each entry's line within the text, from 0: its first, or where a split line or a slow query is whole."""
    messages: list[str]
    times: Floats
    levels: list[str | None]
    status: Whole | None
    fields: dict[str, Floats]
    labels: dict[str, list[object]]
    misfits: int = 0
    """How many are not in the format that was asked for, or are broken JSON."""

    def take(self, rows: Places) -> "Entries":
        some = rows.tolist()
        return Entries(
            self.lines[rows],
            list(map(self.messages.__getitem__, some)),
            self.times[rows],
            list(map(self.levels.__getitem__, some)),
            None if self.status is None else self.status[rows],
            {name: values[rows] for name, values in self.fields.items()},
            {name: list(map(values.__getitem__, some)) for name, values in self.labels.items()},
            self.misfits,
        )


class Parser:
    """Reads one file, a piece at a time. `head` is how the file begins."""

    def __init__(
        self, clock: Clock, head: str = "", format: str = "auto", pattern: str | None = None, keys: Keys = NO_KEYS
    ) -> None:
        self.clock, self._envelopes = clock, Envelopes(clock, keys.extra)
        self.headers = Headers(without_colour(_cleaned(head)))
        self._keys, self._pattern = keys, Text(pattern) if pattern else None
        self._format = "pattern" if pattern else format

    @property
    def unfinished(self) -> bool:
        """Whether it holds the start of an entry, which counts once its end has come."""
        return bool(self._envelopes.unfinished or self.headers.unfinished)

    def parse(self, text: str) -> Entries:
        """`text` is whole lines. Those that continue an entry that was counted before are left out."""
        text, lines, stamped, outer, held = self._unwrapped(_cleaned(text))
        for place in own_lines(lines, text):
            lines[place] = ""
        sections = self.headers.take_out(text, lines) if self._format not in _AS_TOLD else []
        places = np.arange(len(lines))
        if not all(lines):
            places = np.flatnonzero(np.fromiter(lines, bool, len(lines)))
            sections = [(int(places.searchsorted(start)), format) for start, format in sections]
            outer.columns = {name: list(compress(column, lines)) for name, column in outer.columns.items()}
            lines = list(filter(None, lines))
        table, times, loose, prose = self._table(text, lines, sections, stamped[places])
        if self._format not in _AS_TOLD:
            _add_requests(text, lines, table, prose)
        _add_stated_levels(table, prose)
        table.put(range(len(lines)), outer.columns)
        messages = table.pop("message")
        found: list[str | None] = levels(table.pop("level")) or [None] * len(lines)
        if not all(messages):
            messages = [message or "" for message in messages]
        further, misfits = np.zeros(len(lines), bool), self._misfits(text, lines, loose, table)
        if prose.any() and not all(found) and FURTHER.search(text):
            further = np.fromiter(map(FURTHER.search, lines), bool, len(lines))
        open_ended = prose & ~misfits & ~table.has("status") if loose.any() else loose
        starts = fold(lines, outer.get("stream"), loose, further, open_ended, messages, found)
        status, fields = self._measures(table, messages)
        labels = {name: column for name in self._keys.labels if (column := table.get(name))}
        entries = Entries(places - held, messages, times, found, status, fields, labels, int(starts[misfits].sum()))
        return entries if starts.all() else entries.take(np.flatnonzero(starts))

    def _unwrapped(self, text: str) -> Unwrapped:
        """A pattern that fits the envelope, and `json` for Docker's, describe the file and not what is in it."""
        inner = as_it_is(text) if self._pattern and self._pattern.pattern.match(text) else self._envelopes.unwrap(text)
        if self._format == "json" and text.startswith("{") and inner.outer.get("stream"):
            self._format = "auto"
        if len(plain := without_colour(inner.text)) < len(inner.text):
            return inner._replace(text=plain, lines=plain.split("\n")[: len(inner.lines)])
        return inner

    def _table(
        self, text: str, lines: list[str], sections: Sequence[tuple[int, Format]], times: Floats
    ) -> tuple[Table, Floats, Flags, Flags]:
        """What the lines say, `times` with their own where it had none, which fit no format, and which are prose."""
        table, (loose, prose) = Table(len(lines)), np.zeros((2, len(lines)), bool)
        found = read_each(lines, sections, (self._pattern,) if self._pattern else FORMATS[self._format], self._keys)
        # Only once the lines have been read is it known which have JSON for a message.
        payloads = self._payloads(text, table, prose) if self._format not in _AS_TOLD else ()
        for format, places, columns in chain(found, payloads):
            if (stamps := columns.pop("time", None)) and (unknown := np.isnan(times[places])).any():
                times[places] = np.where(unknown, self.clock.seconds(stamps), times[places])
            if "program" in columns:
                columns["message"] = list(map("{}: {}".format, columns.pop("program"), columns["message"]))
            prose[places] = format not in FORMATS["access"] and not isinstance(format, Structured)
            loose[places] |= format is PLAIN
            table.put(places, columns)
        return table, times, loose, prose

    def _payloads(self, text: str, table: Table, prose: Flags) -> Iterator[tuple[Format, Places, Columns]]:
        """JSON behind what syslog, `docker compose logs` or `kubectl logs --timestamps` put before it."""
        if prose.any() and "{" in text:
            matches = [_PAYLOAD.match(message or "") for message in table.get("message")]
            places = np.flatnonzero(prose & np.fromiter(matches, bool, len(matches)))
            payloads = [match[1] for match, free in zip(matches, prose.tolist(), strict=True) if match and free]
            for format, rows, columns in read_each(payloads, [], FORMATS["json"], self._keys):
                if format is not PLAIN:
                    yield format, places[rows], columns

    def _misfits(self, text: str, lines: list[str], loose: Flags, table: Table) -> Flags:
        if self._format == "auto" and loose.any() and ("{" in text or "[" in text):
            return loose & np.fromiter(map(_STRAY_JSON.match, lines), bool, len(lines))
        return loose & (~table.has("status") if self._format == "access" else self._format not in ("auto", "plain"))

    def _measures(self, table: Table, messages: list[str]) -> tuple[Whole | None, dict[str, Floats]]:
        """The statuses, and the fields: those asked for, or else the latencies."""
        status, found = finish_requests(table, messages)
        if column := table.get("query_time"):
            found["query_time"] = numbers(column)
        asked = {name: numbers(column) for name in self._keys.fields if (column := table.get(name))}
        return status, asked | {name: found[name] for name in self._keys.fields or found if name in found}


def _add_requests(text: str, lines: list[str], table: Table, prose: Flags) -> None:
    """From records' messages, and from whole lines of free text. One that says nothing else is then no `prose`."""
    if not prose.all() and (records := ~prose & ~table.has("status")).any():
        find_requests("\n".join(table.get("message")), table.get("message"), records, table)
    if prose.any():
        prose[find_requests(text, lines, prose, table)] = False


def _add_stated_levels(table: Table, prose: Flags) -> None:
    if prose.any() and len(rows := np.flatnonzero(prose & ~table.has("level"))):
        messages = table.get("message")
        if len(rows) < table.size or not all(messages):
            messages = [messages[row] or "" for row in rows.tolist()]
        table.put(rows, {"level": stated_levels(messages)})


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or ("\\" in text and "\\u001" in text) else text


def _cleaned(text: str) -> str:
    if "\r" in text:
        text = _LINE_END.sub("\n", text).replace("\r", " ")
    for unwanted, instead in ("\0", ""), ("\ufeff", ""), ("\xa0", " "), ("\u202f", " "):
        if unwanted in text:
            text = text.replace(unwanted, instead)
    return text
