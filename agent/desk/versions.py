"""Model versions: listed, shown, compared, pinned and rolled back."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import partial

from ...store import DamagedError, Row
from ..errors import NotFoundError, UserError
from ..shard.blocks import Reader
from ..text import iso, number
from .desk import Desk, home
from .memory import remembered

# A range has moved if an end of it has moved by this share of its width.
NOTICEABLE = 0.05


def listing(desk: Desk, monitor: str | None = None) -> list[Row]:
    """Oldest first."""
    return [
        version_row(shard, manifest)
        for shard in desk.shards(monitor)
        for manifest in reversed(desk.store.snapshots.of([shard["id"]]))
        if manifest["version"] and manifest["seq"] >= 0
    ]


def show(desk: Desk, monitor: str | None, version: int | None, shard: int | None = None) -> list[Row]:
    """A version, or the active one, with the guard's report and what each series' model expects. A row per shard."""
    found = find(desk, monitor, version, shard)
    return [
        version_row(own, m)
        | {"models": [{"series": row["series"]} | row | {"time": iso(row["time"])} for row in _summary(desk, m)]}
        for own, m in found
    ]


def diff(desk: Desk, monitor: str | None, old: int | None, new: int | None, shard: int | None = None) -> list[Row]:
    """How each series' usual range moved from `old` to `new`, most moved first. The default is the last change."""
    rows = []
    for own, after in find(desk, monitor, new, shard):
        if old is None and after["parent"] is None:
            raise UserError(f"version {after['version']} is the first, so there is none to compare it with")
        ((_, before),) = find(desk, monitor, old or after["parent"], own["number"])
        compare = partial(_changes, desk, own["monitor"], before, after)
        rows += remembered(desk, ("diff", own["id"]), (before["id"], after["id"]), compare)
    return sorted(rows, key=lambda row: -row["moved"])


def pin(desk: Desk, monitor: str | None, version: int | None, pinned: bool, shard: int | None = None) -> list[Row]:
    """Retention never drops a pinned version."""
    found = find(desk, monitor, version, shard)
    for _, manifest in found:
        desk.store.snapshots.mark(manifest["id"], pinned=pinned)
    return [version_row(own, manifest | {"pinned": pinned}) for own, manifest in found]


def rollback(desk: Desk, monitor: str | None, version: int, shard: int | None = None) -> list[Row]:
    """A new version with that one's model. What was learned in between is left out of later retraining."""
    request = {"op": "restore", "reason": f"rollback to {version}"}
    return desk.order([(own, request | {"snapshot": m["id"]}) for own, m in find(desk, monitor, version, shard)])


def find(desk: Desk, monitor: str | None, version: int | None, number: int | None) -> list[tuple[Row, Row]]:
    monitor = desk.config.monitor(monitor)
    if number is not None and number >= (count := desk.config.monitors[monitor].shards):
        raise NotFoundError(f"{monitor} has no shard {number}; its shards are numbered from 0 to {count - 1}")
    found = [
        (shard, manifest)
        for shard in desk.shards(monitor, every_site=False)
        for manifest in desk.store.snapshots.of([shard["id"]])
        if number in (None, shard["number"])
        and manifest["version"] == (shard["version"] if version is None else version)
    ]
    if not found:
        kept = ", ".join(dict.fromkeys(str(row["version"]) for row in listing(desk, monitor)))
        raise NotFoundError(
            f"{monitor} has no version {version}; it keeps {kept}" if kept else f"{monitor} has no model yet"
        )
    return found


@contextmanager
def intact(desk: Desk, manifest: Row) -> Generator[Reader]:
    try:
        yield Reader(desk.store, manifest)
    except DamagedError as error:
        raise UserError(f"version {manifest['version']} is damaged: {error}; choose another") from None


def _summary(desk: Desk, manifest: Row) -> list[Row]:
    with intact(desk, manifest) as reader:
        return reader.summary()


def version_row(shard: Row, manifest: Row) -> Row:
    return {
        **home(shard),
        **{name: manifest[name] for name in ("version", "parent", "reason", "pinned", "damage", "series", "bytes")},
        **{name: manifest[name] for name in ("format", "fingerprint")},
        **{name: iso(manifest[name]) for name in ("created_at", "data_time")},
        "active": manifest["version"] == shard["version"] and not manifest["damage"],
        **manifest["report"],
    }


def _changes(desk: Desk, monitor: str, before: Row, after: Row) -> list[Row]:
    earlier, later = ({row["series"]: row for row in _summary(desk, m)} for m in (before, after))
    where = {"monitor": monitor, "from_version": before["version"], "to_version": after["version"]}
    return [where | _change(key, earlier.get(key), later.get(key)) for key in earlier | later]


def _change(key: str, before: Row | None, after: Row | None) -> Row:
    old, new = (row["typical"] if row else None for row in (before, after))
    sizes = {
        "sample_size_before": before and before["sample_size"],
        "sample_size_after": after and after["sample_size"],
    }
    row = {"series": key, "before": old, "after": new, **sizes}
    if before and after and (after.get("joint") or "columns" in after):
        return row | {"moved": 0.0, "change": "judged jointly, with no range of its own"}
    if not old or not new:
        change = "gone" if after is None else "new" if before is None or new else "too young to say"
        return row | {"moved": 0.0, "change": change}
    width, shift = (old[1] - old[0]) or (new[1] - new[0]) or abs(new[0] - old[0]) or 1.0, (sum(new) - sum(old)) / 2
    growth = (new[1] - new[0]) - (old[1] - old[0])
    words = [f"{'up' if shift > 0 else 'down'} by {number(abs(shift))}"] if abs(shift) > NOTICEABLE * width else []
    if abs(growth) > 2 * NOTICEABLE * width:
        words.append(f"{'wider' if growth > 0 else 'narrower'} by {number(abs(growth))}")
    moved = max(abs(new[0] - old[0]), abs(new[1] - old[1])) / width
    return row | {"moved": moved, "change": ", ".join(words) or "about the same"}
