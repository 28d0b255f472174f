"""Listings: a table for people, or one JSON object a line."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from ..text import number, one_line

Row = Mapping[str, Any]
Columns = Sequence[str] | Mapping[str, str | Callable[[Row], Any]]

_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?Z")
# Wrapping text to the terminal takes about a millisecond a row; a listing longer than this is only aligned.
MOST_WRAPPED_ROWS = 200

format_option = click.option(
    "--format",
    "format",
    type=click.Choice(["table", "jsonl"]),
    default="table",
    show_default=True,
    help="A table, or one JSON object a line with every field.",
)


def emit(rows: Sequence[Row], format: str, columns: Columns, empty: str = "Nothing to show.") -> None:
    """Print `rows`. `columns` names the table's fields, or maps each heading to a field or a function of the row."""
    if format == "jsonl":
        sys.stdout.writelines(json.dumps(row) + "\n" for row in rows)
        return
    if not rows:
        click.echo(empty)
        return
    getters = columns if isinstance(columns, Mapping) else {name.replace("_", " "): name for name in columns}
    headings = [heading.upper() for heading in getters]
    cells = [[cell(get(row) if callable(get) else row.get(get)) for get in getters.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    fits = sum(widths) + 2 * len(widths) <= shutil.get_terminal_size().columns
    if fits or not sys.stdout.isatty() or len(rows) > MOST_WRAPPED_ROWS:
        click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in [headings, *cells]))
    else:
        _print_wrapped(headings, cells)


def cell(value: Any) -> str:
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
    time = _ISO_TIME.fullmatch(text := str(value))
    return f"{time[1]} {time[2]}Z" if time else one_line(text)


def _print_wrapped(headings: list[str], cells: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for line in cells:
        table.add_row(*map(Text, line))
    Console().print(table)
