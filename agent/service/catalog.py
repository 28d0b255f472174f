"""Finding series: by key, or searched, ranked and paged. No question here costs a query per series."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, cast

import numpy as np

from ...plugins.alert import SEVERITIES
from ...store.rows import Shard
from ..matching import matches
from ..shard import summaries
from ..shard.summaries import Summary
from ..text import iso, seconds_of_iso, sparkline
from .answers import Change, Model, Ranked, Series
from .memory import remembered
from .paging import Paging, Rankings
from .service import Service, home

Order = Literal["unusual", "name", "warmth"]
Entry = tuple[Shard, Summary]
"""A shard, and a row of its overview."""

# No overview is further behind its shard's readings than this, at the default `max_series`.
LAG_SECONDS = 300.0
SPARKLINE = 20
# A score says how a series is now until this many further readings are overdue.
CURRENT_INTERVALS = 3


def overview(service: Service, shard: Shard) -> dict[str, Summary]:
    """The latest word on a shard's series and joint groups, by key.

    It changes once in a poll at most, and parsing a large one costs more than all the rest of a page.
    """
    packed = service.store.shards.overview(shard["id"])

    def parse() -> dict[str, Summary]:
        return {row["series"]: row for row in summaries.rows(packed)} if packed else {}

    return remembered(service, ("overview", shard["id"]), packed, parse)


def entries(service: Service, monitor: str | None) -> list[Entry]:
    return [(shard, row) for shard in service.shards(monitor) for row in overview(service, shard).values()]


def series_row(shard: Shard, row: Summary) -> Series:
    return {**home(shard), **model_row(row)}


def model_row(row: Summary) -> Model:
    return cast(Model, {"series": row["series"], **row, "time": iso(row["time"])})


def series(service: Service, monitor: str | None = None, match: Mapping[str, str] | None = None) -> list[Series]:
    """A row for each series and joint group, as of the agent's last overview."""
    return [series_row(shard, row) for shard, row in entries(service, monitor) if matches(match or {}, row["series"])]


def templates(service: Service) -> dict[tuple[str, str], str]:
    """The message behind each log series, by monitor and key."""
    found = entries(service, None)
    return {(shard["monitor"], row["series"]): text for shard, row in found if (text := row.get("template"))}


def with_templates(service: Service, changes: Sequence[Change]) -> list[Change]:
    known = templates(service)
    return [{**row, "template": known.get((row["monitor"], row["series"]))} for row in changes]


def worst_incidents(service: Service) -> dict[tuple[int, str], int]:
    """By shard id and key, the severity of each series' worst open incident, counted from 1."""
    worst: dict[tuple[int, str], int] = {}
    for shard, key, severity in service.store.incidents.open_series():
        worst[shard, key] = max(worst.get((shard, key), 0), SEVERITIES.index(severity) + 1)
    return worst


def search(
    service: Service, monitor: str | None, text: str, order: Order, paging: Paging, ranking: str | None = None
) -> Ranked:
    """Series with every word of `text` in their key, log template, monitor or machine.

    Scores change at every poll, so later pages keep the order of the first: that named by `ranking`, or the latest.
    """
    found, now = entries(service, monitor), service.clock()
    if words := text.casefold().split():
        texts = (f"{r['series']} {r.get('template') or ''} {s['monitor']} {s['site']}".casefold() for s, r in found)
        found = [entry for entry, own in zip(found, texts, strict=True) if all(map(own.__contains__, words))]
    worst = worst_incidents(service)

    def unusualness(shard: Shard, row: Summary) -> tuple[float, ...]:
        age = 0 if is_current(row, now) else now - (row["time"] or 0)
        return -worst.get((shard["id"], row["series"]), 0), age, -(row["score"] or 0)

    ranks: dict[Order, Callable[[Shard, Summary], Any]] = {
        "unusual": unusualness,
        "name": lambda shard, row: (shard["monitor"], row["series"]),
        "warmth": lambda _, row: row["warmth"],
    }
    found.sort(key=lambda entry: ranks[order](*entry))
    by_name = {(shard["id"], row["series"]): (shard, row) for shard, row in found}
    rankings: Rankings[tuple[int, str]] = remembered(service, "rankings", None, Rankings)
    ranking, names = rankings.hold((monitor, text, order), list(by_name), now, ranking, is_first=paging.page == 1)
    severities = (None, *SEVERITIES)
    rows: list[Series] = [
        {
            **series_row(*by_name[name]),
            "severity": severities[worst.get(name, 0)],
            "current": is_current(by_name[name][1], now),
        }
        for name in paging.cut(names)
        if name in by_name
    ]
    return {**paging.of(rows, len(names)), "ranking": ranking}


def is_current(row: Summary, now: float) -> bool:
    return now - (row["time"] or 0) <= LAG_SECONDS + CURRENT_INTERVALS * (row["interval"] or 0)


def with_sparklines(service: Service, rows: Sequence[Series]) -> list[Series]:
    """Rows of `series`, each with a `sparkline` of its last readings."""
    return [{**row, "sparkline": sparkline(own)} for row, own in zip(rows, recent_values(service, rows), strict=True)]


def recent_values(service: Service, rows: Sequence[Series]) -> list[list[float]]:
    """The last readings of each row of `series`. Only series of a like pace and age are read together."""
    shards = {tuple(home(shard).values()): shard["id"] for shard in service.shards(None)}
    alike: dict[tuple[int, float, float], dict[int, tuple[float, float]]] = {}
    for place, row in enumerate(rows):
        if "id" in row and row["time"]:
            end, reach = seconds_of_iso(row["time"]), (SPARKLINE + 1) * (row["interval"] or 0)
            scale = 2.0 ** math.frexp(reach)[1]
            shard = shards[row["monitor"], row["shard"], row["machine"]]
            alike.setdefault((shard, scale, end // scale), {})[place] = end - reach, end
    values: list[list[float]] = [[] for _ in rows]
    for (shard, *_), spans in alike.items():
        ids, (starts, ends) = np.array([rows[place].get("id") for place in spans]), zip(*spans.values(), strict=True)
        found = service.store.history.read(shard, ids, min(starts), max(ends))
        for place, id in zip(spans, ids, strict=True):
            values[place] = found.values[found.ids == id][-SPARKLINE:].tolist()
    return values
