"""Model versions: listed, shown, compared, pinned and rolled back."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import partial

from ...store import DamagedError
from ...store.rows import Manifest, Shard
from ..errors import NotFoundError, UserError
from ..shard.entries import Restore
from ..shard.snapshots import Reader
from ..shard.summaries import Summary
from ..text import iso, number
from .answers import Change, Outcome, Version, WholeVersion
from .catalog import model_row
from .memory import remembered
from .service import Service, home

# A range has moved if an end of it has moved by this share of its width.
NOTICEABLE = 0.05


def listing(service: Service, monitor: str | None = None) -> list[Version]:
    """Oldest first."""
    return [
        version_row(shard, manifest)
        for shard in service.shards(monitor)
        for manifest in reversed(service.store.snapshots.of([shard["id"]]))
        if manifest["version"] and manifest["seq"] >= 0
    ]


def show(service: Service, monitor: str | None, version: int | None, shard: int | None = None) -> list[WholeVersion]:
    """A version, or the active one, with the guard's report and what each series' model expects. A row per shard."""
    found = find(service, monitor, version, shard)
    return [{**version_row(own, m), "models": [model_row(row) for row in _summary(service, m)]} for own, m in found]


def diff(
    service: Service, monitor: str | None, old: int | None, new: int | None, shard: int | None = None
) -> list[Change]:
    """How each series' usual range moved from `old` to `new`, most moved first. The default is the last change."""
    rows = []
    for own, after in find(service, monitor, new, shard):
        if old is None and after["parent"] is None:
            raise UserError(f"version {after['version']} is the first, so there is none to compare it with")
        ((_, before),) = find(service, monitor, old or after["parent"], own["number"])
        compare = partial(_changes, service, own["monitor"], before, after)
        rows += remembered(service, ("diff", own["id"]), (before["id"], after["id"]), compare)
    return sorted(rows, key=lambda row: -row["moved"])


def pin(
    service: Service, monitor: str | None, version: int | None, pinned: bool, shard: int | None = None
) -> list[Version]:
    """Retention never drops a pinned version."""
    found = find(service, monitor, version, shard)
    for _, manifest in found:
        service.store.snapshots.mark(manifest["id"], pinned=pinned)
    return [version_row(own, {**manifest, "pinned": pinned}) for own, manifest in found]


def rollback(service: Service, monitor: str | None, version: int, shard: int | None = None) -> list[Outcome]:
    """A new version with that one's model. What was learned in between is left out of later retraining."""
    found = find(service, monitor, version, shard)
    return service.submit([(own, Restore(manifest["id"], f"rollback to {version}")) for own, manifest in found])


def find(
    service: Service, monitor: str | None, version: int | None, number: int | None
) -> list[tuple[Shard, Manifest]]:
    monitor = service.config.monitor(monitor)
    shards = service.shards(monitor, every_site=False)
    if number is not None and number >= (count := len(shards) or service.config.monitors[monitor].shards):
        raise NotFoundError(f"{monitor} has no shard {number}; its shards are numbered from 0 to {count - 1}")
    found = [
        (shard, manifest)
        for shard in shards
        for manifest in service.store.snapshots.of([shard["id"]])
        if number in (None, shard["number"])
        and manifest["version"] == (shard["version"] if version is None else version)
    ]
    if not found:
        kept = ", ".join(dict.fromkeys(str(row["version"]) for row in listing(service, monitor)))
        raise NotFoundError(
            f"{monitor} has no version {version}; it keeps {kept}" if kept else f"{monitor} has no model yet"
        )
    return found


@contextmanager
def intact(service: Service, manifest: Manifest) -> Generator[Reader]:
    try:
        yield Reader(service.store, manifest)
    except DamagedError as error:
        raise UserError(f"version {manifest['version']} is damaged: {error}; choose another") from None


def _summary(service: Service, manifest: Manifest) -> list[Summary]:
    with intact(service, manifest) as reader:
        return reader.summary()


def version_row(shard: Shard, manifest: Manifest) -> Version:
    return {
        **home(shard),
        "version": manifest["version"],
        "parent": manifest["parent"],
        "reason": manifest["reason"],
        "pinned": manifest["pinned"],
        "damage": manifest["damage"],
        "series": manifest["series"],
        "bytes": manifest["bytes"],
        "format": manifest["format"],
        "fingerprint": manifest["fingerprint"],
        "created_at": iso(manifest["created_at"]),
        "data_time": iso(manifest["data_time"]),
        "active": manifest["version"] == shard["version"] and not manifest["damage"],
        **manifest["report"],
    }


def _changes(service: Service, monitor: str, before: Manifest, after: Manifest) -> list[Change]:
    earlier, later = ({row["series"]: row for row in _summary(service, m)} for m in (before, after))

    def of(key: str) -> Change:
        old, new = earlier.get(key), later.get(key)
        moved, change = _movement(old, new)
        return Change(
            monitor=monitor,
            from_version=before["version"],
            to_version=after["version"],
            series=key,
            before=old["typical"] if old else None,
            after=new["typical"] if new else None,
            sample_size_before=old["sample_size"] if old else None,
            sample_size_after=new["sample_size"] if new else None,
            moved=moved,
            change=change,
        )

    return [of(key) for key in earlier | later]


def _movement(before: Summary | None, after: Summary | None) -> tuple[float, str]:
    """How far a range moved, in its own widths, and in words."""
    old, new = (row["typical"] if row else None for row in (before, after))
    if before and after and (after.get("joint") or "columns" in after):
        return 0.0, "judged jointly, with no range of its own"
    if not old or not new:
        return 0.0, "gone" if after is None else "new" if before is None or new else "too young to say"
    width, shift = (old[1] - old[0]) or (new[1] - new[0]) or abs(new[0] - old[0]) or 1.0, (sum(new) - sum(old)) / 2
    growth = (new[1] - new[0]) - (old[1] - old[0])
    words = [f"{'up' if shift > 0 else 'down'} by {number(abs(shift))}"] if abs(shift) > NOTICEABLE * width else []
    if abs(growth) > 2 * NOTICEABLE * width:
        words.append(f"{'wider' if growth > 0 else 'narrower'} by {number(abs(growth))}")
    moved = max(abs(new[0] - old[0]), abs(new[1] - old[1])) / width
    return moved, ", ".join(words) or "about the same"
