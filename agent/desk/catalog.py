"""Finding series: by key, or searched, ranked and paged. No question here costs a query per series."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ...plugins.alert import SEVERITIES
from ...store import Row
from ...store.packing import unpack
from ..matching import matches
from ..text import iso, seconds_of_iso, sparkline
from .desk import Desk, home
from .memory import remembered
from .paging import Paging

Order = Literal["unusual", "name", "warmth"]
Entry = tuple[Row, Row]
"""A shard, and a row of its overview."""

# No overview is further behind its shard's readings than this, at the default `max_series`.
LAG_SECONDS = 300.0
SPARKLINE = 20


def overview(desk: Desk, shard: Row) -> dict[str, Row]:
    """The latest word on a shard's series and joint groups, by key.

    It changes once in a poll at most, and parsing a large one costs more than all the rest of a page.
    """
    packed = desk.store.shards.overview(shard["id"])

    def parse() -> dict[str, Row]:
        return {row["series"]: row for row in unpack(packed)[0]} if packed else {}

    return remembered(desk, ("overview", shard["id"]), packed, parse)


def entries(desk: Desk, monitor: str | None) -> list[Entry]:
    return [(shard, row) for shard in desk.shards(monitor) for row in overview(desk, shard).values()]


def series_row(shard: Row, row: Row) -> Row:
    return home(shard) | {"series": row["series"]} | row | {"time": iso(row["time"])}


def series(desk: Desk, monitor: str | None = None, match: Mapping[str, str] | None = None) -> list[Row]:
    """A row for each series and joint group, as of the agent's last overview."""
    return [series_row(shard, row) for shard, row in entries(desk, monitor) if matches(match or {}, row["series"])]


def search(desk: Desk, monitor: str | None, text: str, order: Order, paging: Paging) -> Row:
    """Series with every word of `text` in their key, log template, monitor or machine.

    Each has the `severity` of its worst open incident, and those that have one are the most unusual.
    """
    found = entries(desk, monitor)
    if words := text.casefold().split():
        texts = (f"{r['series']} {r.get('template') or ''} {s['monitor']} {s['site']}".casefold() for s, r in found)
        found = [entry for entry, own in zip(found, texts, strict=True) if all(map(own.__contains__, words))]
    worst: dict[tuple[int, str], int] = {}
    for incident in desk.store.incidents.open_series():
        key = incident["shard"], incident["series"]
        worst[key] = max(worst.get(key, 0), SEVERITIES.index(incident["severity"]) + 1)
    ranks: dict[Order, Callable[[Row, Row], Any]] = {
        "unusual": lambda shard, row: (-worst.get((shard["id"], row["series"]), 0), -(row["score"] or 0)),
        "name": lambda shard, row: (shard["monitor"], row["series"]),
        "warmth": lambda _, row: row["warmth"],
    }
    rank, severities = ranks[order], (None, *SEVERITIES)
    found.sort(key=lambda entry: rank(*entry))
    rows = [
        series_row(shard, row) | {"severity": severities[worst.get((shard["id"], row["series"]), 0)]}
        for shard, row in paging.cut(found)
    ]
    return paging.of(rows, len(found))


def with_sparklines(desk: Desk, rows: Sequence[Row]) -> list[Row]:
    """Rows of `series`, each with a `sparkline` of its last readings."""
    return [row | {"sparkline": sparkline(own)} for row, own in zip(rows, recent_values(desk, rows), strict=True)]


def recent_values(desk: Desk, rows: Sequence[Row]) -> list[list[float]]:
    """The last readings of each row of `series`. Only series of a like pace and age are read together."""
    shards = {tuple(home(shard).values()): shard["id"] for shard in desk.shards(None)}
    alike: dict[tuple[int, float, float], dict[int, tuple[float, float]]] = {}
    for place, row in enumerate(rows):
        if "id" in row and row["time"]:
            end, reach = seconds_of_iso(row["time"]), (SPARKLINE + 1) * (row["interval"] or 0)
            scale = 2.0 ** math.frexp(reach)[1]
            shard = shards[row["monitor"], row["shard"], row["machine"]]
            alike.setdefault((shard, scale, end // scale), {})[place] = end - reach, end
    values: list[list[float]] = [[] for _ in rows]
    for (shard, *_), spans in alike.items():
        ids, (starts, ends) = np.array([rows[place]["id"] for place in spans]), zip(*spans.values(), strict=True)
        found = desk.store.history.read(shard, ids, min(starts), max(ends))
        for place, id in zip(spans, ids, strict=True):
            values[place] = found.values[found.ids == id][-SPARKLINE:].tolist()
    return values
