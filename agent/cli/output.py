"""Listings: a table for people, or one JSON object a line."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from ...plugins.text import one_line
from ..text import number

if TYPE_CHECKING:
    from ..config import MonitorConfig

Fields = Mapping[str, Any]
"""Any answer of the service, as a table sees it: by the names of its fields."""
Columns = Sequence[str] | Mapping[str, str | Callable[[Fields], Any]]
Monitors = Mapping[str, "MonitorConfig"]

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z")
# The last column is wrapped to the terminal, or if it would be narrower than this, set below its row.
NARROWEST_TEXT = 40
# A series' key is shortened to fit, but no further than this.
NARROWEST_NAME = 24

format_option = click.option(
    "--format",
    "format",
    type=click.Choice(["table", "jsonl"]),
    default="table",
    show_default=True,
    help="A table, or one JSON object a line with every field.",
)


def emit(
    rows: Sequence[Fields],
    format: str,
    columns: Columns,
    empty: str = "Nothing to show.",
    spare: Sequence[str] = (),
    monitors: Monitors | None = None,
) -> None:
    """Print `rows`. `columns` names the table's fields, or maps each heading to a field or a function of the row.

    The `spare` columns are left out, first to last, where a terminal is too narrow for the table. Its times are in
    the zones of the `monitors`.
    """
    if format == "jsonl":
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
        return
    if not rows:
        click.echo(empty)
        return
    getters = columns if isinstance(columns, Mapping) else {name.replace("_", " "): name for name in columns}
    zoned = [(row, zone_of(row, monitors or {})) for row in rows]
    table = {
        heading: [heading.upper(), *(cell(get(row) if callable(get) else row.get(get), zone) for row, zone in zoned)]
        for heading, get in getters.items()
    }
    sizes = {heading: max(map(len, cells)) for heading, cells in table.items()}
    width = terminal_width()
    for heading in spare:
        if _excess(sizes, width) > 0:
            del table[heading], sizes[heading]
    if (excess := _excess(sizes, width)) > 0 and sizes.get("series", 0) > NARROWEST_NAME:
        sizes["series"] = max(sizes["series"] - excess, NARROWEST_NAME)
        table["series"] = [_shortened(text, sizes["series"]) for text in table["series"]]
    widths = list(sizes.values())
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in zip(*table.values(), strict=True)]
    click.echo("\n".join(part for line in lines for part in _wrapped(line, sum(widths[:-1]) + 2 * len(widths[:-1]))))


def say(sentences: Iterable[str]) -> None:
    """Each on a line of its own, wrapped to the terminal."""
    for sentence in map(one_line, sentences):
        click.echo(textwrap.fill(sentence, terminal_width(), subsequent_indent="  ", break_on_hyphens=False))


def terminal_width() -> int:
    """A pipe has no limit, unless `COLUMNS` gives one."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() or "COLUMNS" in os.environ else sys.maxsize


def _excess(sizes: Mapping[str, int], width: int) -> int:
    *firsts, last = sizes.values()
    return sum(firsts) + 2 * len(firsts) + min(last, NARROWEST_TEXT) - width


def _shortened(text: str, size: int) -> str:
    """Keys differ at both ends: in their names, and in their last labels."""
    tail = (size - 1) // 2
    return text if len(text) <= size else f"{text[: size - 1 - tail]}…{text[-tail:]}"


def _wrapped(line: str, last: int) -> list[str]:
    """`last` is where the last column starts."""
    width = terminal_width()
    if len(line) <= width:
        return [line]
    if width - last >= NARROWEST_TEXT:
        return textwrap.wrap(line[last:], width, initial_indent=line[:last], subsequent_indent=" " * last)
    return [line[:last].rstrip(), *textwrap.wrap(line[last:], width, initial_indent="    ", subsequent_indent="    ")]


def series_name(row: Fields) -> str:
    """A log series goes by its message."""
    return row.get("template") or row["series"]


def zone_of(row: Fields, monitors: Monitors) -> str:
    """That of its monitor, or of the one that a silence matches; failing that, the one that they all share."""
    own = monitors.get(row.get("monitor") or row.get("match", {}).get("monitor", ""))
    zones = {monitor.timezone for monitor in ([own] if own else monitors.values())}
    return zones.pop() if len(zones) == 1 else "UTC"


def cell(value: Any, zone: str = "UTC") -> str:
    """A time keeps its offset, so that it can be pasted into any command."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return number(value)
    if isinstance(value, list | tuple):
        is_range = len(value) == 2 and all(isinstance(item, float) for item in value)
        return (" to " if is_range else ", ").join(map(cell, value))
    if _ISO_TIME.fullmatch(text := str(value)):
        with suppress(ValueError, OverflowError):  # someone's text that only looks like a time
            return (
                datetime.fromisoformat(text).astimezone(ZoneInfo(zone)).isoformat(" ", "seconds").replace("+00:00", "Z")
            )
    return one_line(text)
