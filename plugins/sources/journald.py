"""Reads the systemd journal, through `journalctl`."""

import re
import subprocess
import tempfile
import threading
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypedDict, get_args

import numpy as np
from pydantic import BeforeValidator, Field
from pydantic_core import from_json

from .. import Checkpoint, Duration, Item, LogLines, PermanentError, RetryableError, Source
from ..options import Listed, Names
from ..units import DAY
from .logs.columns import Table
from .logs.levels import SYSLOG, stated_levels
from .logs.own import IDENTIFIER, own_lines
from .logs.parser import without_colour
from .logs.quantities import numbers
from .logs.requests import find_requests, finish_requests
from .logs.traces import FURTHER

PAGE = 5000
PriorityName = Literal["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"]
_ALIASES = {"critical": "crit", "error": "err", "warn": "warning"}
_ALIASES |= zip("01234567", get_args(PriorityName), strict=True)
_LABELS = {"unit": "_SYSTEMD_UNIT", "identifier": "SYSLOG_IDENTIFIER", "host": "_HOSTNAME"}
_LEVELS = {str(priority): level for priority, level in enumerate(SYSLOG)}
_NO_ACCESS = re.compile("not seeing messages from|insufficient permissions|No journal files were found")

Value = str | list[int] | list["Value"] | None
Entry = dict[str, Value]
Priority = Annotated[PriorityName, BeforeValidator(lambda value: _ALIASES.get(str(value).lower(), str(value).lower()))]


class Cursor(TypedDict):
    at: Value
    read: bool
    """Whether the entry `at` has been counted."""
    history_until: float | None


class Journald(Source):
    """Follows the systemd journal. The agent's user must be in the group `systemd-journal`."""

    local: ClassVar[bool] = True
    finite: ClassVar[bool] = True

    units: Names = Field(default=[])
    """Only these units, such as `nginx` or `postgresql@*`. The default is all."""
    identifiers: Names = Field(default=[])
    """Only these syslog identifiers, such as `kernel`."""
    priority: Priority | None = None
    """Only entries at least this important."""
    matches: Annotated[list[Annotated[str, Field(pattern=r"^([A-Z0-9_]+=.*|\+)$")]], Listed] = Field(default=[])
    """Further filters, as journalctl takes them: `FIELD=value`."""
    directory: Path | None = None
    """Read the journal files in this folder, in place of the machine's own."""
    fields: Names = Field(default=[])
    """Journal fields that hold numbers whose quantiles are watched. The default is the latency of requests."""
    labels: Annotated[list[Literal["unit", "identifier", "host"]], Listed] = Field(default=[])
    """Each value of these gets series of its own."""
    history: Duration = 14 * DAY
    """How far back the journal is learned at first start."""
    max_history_entries: int = Field(default=1_000_000, ge=0)
    """And at most this many entries, the newest."""

    def poll(self, cursor: Any) -> Iterator[Item]:
        now = self.context.now()
        if cursor is None:
            cursor = self._first_cursor(now)
            yield Checkpoint(cursor, history=True)
        # --after-cursor would skip an unread entry when the cursor's own has been filtered out or vacuumed away.
        start = [f"--cursor={cursor['at']}"] if cursor["at"] else []
        with closing(self._entries(*start, *self._filters())) as entries:
            read = cursor["at"] if cursor["read"] else None
            unread = (entry for entry in entries if entry["__CURSOR"] != read)
            while page := list(islice(unread, PAGE)):
                past = self._history_length(page, cursor["history_until"])
                for part, history in ((page[:past], True), (page[past:], False)):
                    if part:
                        yield from self._lines(part)
                        until = cursor["history_until"] if history else None
                        cursor = {"at": part[-1]["__CURSOR"], "read": True, "history_until": until}
                        yield Checkpoint(cursor, history=history)
                # A journal that grows as fast as it is read must not keep the poll from ending.
                if now < _time(page[-1]) <= self.context.now():
                    break
        yield Checkpoint(cursor)

    def _first_cursor(self, now: float) -> Cursor:
        """History ends with the newest entry of all, and starts at the later of the two limits."""
        newest = self._first("--lines=1")
        if newest is None:
            return {"at": None, "read": False, "history_until": None}
        recent = self._first(f"--since=@{max(now - self.history, 0):.0f}", *self._filters())
        last = self._first(f"--lines={self.max_history_entries}", *self._filters())
        if recent is None or last is None:
            return {"at": newest["__CURSOR"], "read": True, "history_until": None}
        return {"at": max(recent, last, key=_time)["__CURSOR"], "read": False, "history_until": _time(newest)}

    @staticmethod
    def _history_length(page: list[Entry], until: float | None) -> int:
        if until is None:
            return 0
        return next((place for place, entry in enumerate(page) if _time(entry) > until), len(page))

    def _filters(self) -> list[str]:
        return [
            *(f"--unit={unit}" for unit in self.units),
            *(f"--identifier={identifier}" for identifier in self.identifiers),
            *([f"--priority={self.priority}"] if self.priority else []),
            *self.matches,
        ]

    def _first(self, *arguments: str) -> Entry | None:
        with closing(self._entries(*arguments)) as entries:
            return next(entries, None)

    def _entries(self, *arguments: str) -> Generator[Entry, None, None]:
        wanted = ",".join(["MESSAGE", "PRIORITY", *_LABELS.values(), *self.fields])
        where = [f"--directory={self.directory}"] if self.directory else []
        command = [
            "journalctl",
            "--output=json",
            "--all",
            "--no-pager",
            f"--output-fields={wanted}",
            *where,
            *arguments,
        ]
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors)
            except FileNotFoundError:
                raise PermanentError("journalctl is not installed; without systemd, use the `logs` source") from None
            with process:
                threading.Thread(target=self._kill_when_overdue, args=[process], daemon=True).start()
                try:
                    yield from (from_json(line) for line in process.stdout or () if line.endswith(b"}\n"))
                    process.wait()
                finally:
                    process.kill()
            errors.seek(0)
            said = " ".join(errors.read(1000).decode(errors="replace").split())
        if _NO_ACCESS.search(said) and not self.directory:
            raise PermanentError(f"journalctl: {said} Add the agent's user to the group systemd-journal.")
        if process.returncode and not said.startswith("Failed to add filter for units: No data"):
            raise RetryableError(f"journalctl failed with status {process.returncode}: {said or 'it took too long'}")

    def _kill_when_overdue(self, process: subprocess.Popen[bytes]) -> None:
        """The deadline is renewed whenever the agent asks for more, so only twice overdue is stuck."""
        overdue = None
        while process.poll() is None:
            try:
                process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                if overdue == self.context.deadline:
                    process.kill()
                overdue = None if self.context.time_left else self.context.deadline

    def _lines(self, entries: list[Entry]) -> Iterator[LogLines]:
        groups: dict[tuple[str, ...], list[tuple[Entry, str, str | None]]] = defaultdict(list)
        texts = [without_colour(_text(entry.get("MESSAGE"))) for entry in entries]
        own = set(own_lines(texts))
        for place, (entry, text, stated) in enumerate(zip(entries, texts, stated_levels(texts), strict=True)):
            # The journal has an entry for each line of a stack trace, and the first one counts for all.
            continues = text.startswith(("\t", "  ")) or FURTHER.search(text)
            if place in own or entry.get("SYSLOG_IDENTIFIER") == IDENTIFIER or not text or continues:
                continue
            level = _LEVELS.get(_text(entry.get("PRIORITY"))[:1])
            # Whatever a service prints has priority `info`, so then the line itself knows better.
            level = (stated or level) if level in ("info", None) else level
            groups[tuple(_text(entry.get(_LABELS[label])) for label in self.labels)].append((entry, text, level))
        for values, rows in groups.items():
            group, lines, levels = zip(*rows, strict=True)
            table = Table(len(lines), message=list(lines))
            find_requests("\n".join(lines), lines, np.ones(len(lines), bool), table)
            status, latencies = finish_requests(table, table.get("message"))
            names = (_text(entry.get("SYSLOG_IDENTIFIER")) for entry in group)
            yield LogLines(
                [f"{name}: {text}" if name else text for name, text in zip(names, table.get("message"), strict=True)],
                [_time(entry) for entry in group],
                levels=levels,
                status=status,
                fields={name: numbers([entry.get(name) for entry in group]) for name in self.fields} or latencies,
                labels={label: value for label, value in zip(self.labels, values, strict=True) if value},
            )


def _time(entry: Entry) -> float:
    return int(_text(entry["__REALTIME_TIMESTAMP"])) / 1e6


def _text(value: Any) -> str:
    """A field is text, a list of bytes where it is not printable UTF-8, or a list of those where it is repeated."""
    if isinstance(value, str):
        return value
    if not value:
        return ""
    return bytes(value).decode(errors="replace") if isinstance(value[0], int) else " ".join(map(_text, value))
