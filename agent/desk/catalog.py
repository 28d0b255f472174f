"""Finding series: by key, or searched, ranked and paged. No question here costs a query per series."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from ...plugins.alert import SEVERITIES
from ...store import Row, Store
from ...store.packing import unpack
from ..text import iso
from .desk import Desk
from .paging import Paging

Order = Literal["unusual", "name", "warmth"]
Entry = tuple[Row, Row]
"""A shard, and a row of its overview."""
T = TypeVar("T")

# No overview is further behind its shard's readings than this, at the default `max_series`.
LAG_SECONDS = 300.0
_memory: WeakKeyDictionary[Store, dict[Hashable, tuple[object, Any]]] = WeakKeyDictionary()
_remembering = threading.Lock()


def remembered(desk: Desk, name: Hashable, source: object, make: Callable[[], T]) -> T:
    """What `make` gave last time for this `name`, if that was from an equal `source`. Not to be changed."""
    with _remembering:
        known = _memory.setdefault(desk.store, {})
        if name not in known or known[name][0] != source:
            known[name] = source, make()
        return known[name][1]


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
    where = {"monitor": shard["monitor"], "shard": shard["number"], "machine": shard["site"] or None}
    return where | row | {"time": iso(row["time"])}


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
