"""One series over a stretch of time: its readings and expected band, its incidents, and what the guard held back."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...store import DamagedError, Row
from ...store.readings import Readings
from ..errors import NotFoundError, UserError
from ..matching import matches
from ..shard.blocks import Reader
from ..shard.past import Past
from ..text import clock_time, iso
from . import catalog, traces
from .desk import Desk
from .memory import remembered

# With no range given, a chart ends at the last reading and has about this many: two days of five-minute data.
USUAL_READINGS = 576
USUAL_INTERVAL = 300.0
USUAL_WIDTH = 800
# More could not be told apart on a screen. The newest are kept.
MOST_MARKS = 500


@dataclass(frozen=True)
class Subject:
    """A series or a joint group, and where it is kept."""

    shard: Row
    key: str
    row: Row | None
    """Of the overview. None if the series has ended, or is newer than that."""
    last_time: float

    @property
    def interval(self) -> float:
        return (self.row or {}).get("interval") or (self.shard["status"] or {}).get("interval") or USUAL_INTERVAL

    @property
    def judged_as(self) -> list[str]:
        """The keys under which its incidents are kept: a column shares those of its joint group."""
        return [self.key, *filter(None, [(self.row or {}).get("joint")])]


def find(desk: Desk, monitor: str | None, key: str, machine: str | None = None) -> Subject | None:
    name = desk.config.monitor(monitor)
    shards = {shard["id"]: shard for shard in desk.shards(name) if shard["site"] == (machine or "")}
    for shard in shards.values():
        if row := catalog.overview(desk, shard).get(key):
            # A large monitor's overview is up to a minute behind its readings.
            clock, last = (shard["status"] or {}).get("clock"), row["time"] or desk.clock()
            return Subject(shard, key, row, clock if clock and 0 < clock - last <= catalog.LAG_SECONDS else last)
    lives = [life for life in desk.store.history.lives(name, machine or "", [key]) if life["shard"] in shards]
    ends = [(life["ended_at"] or life["clock"] or desk.clock(), life["shard"]) for life in lives]
    return Subject(shards[max(ends)[1]], key, None, max(ends)[0]) if ends else None


def subject(desk: Desk, monitor: str | None, key: str, machine: str | None = None) -> Subject:
    if found := find(desk, monitor, key, machine):
        return found
    raise NotFoundError(f"{desk.config.monitor(monitor)} has no series {key}; the list of series shows what there is")


def span(subject: Subject, start: float | None, end: float | None) -> tuple[float, float]:
    usual = USUAL_READINGS * subject.interval
    end = max(subject.last_time, start + subject.interval if start else -np.inf) if end is None else end
    start = end - usual if start is None else start
    if start >= end:
        raise UserError(f"the range starts at {clock_time(start)}, not before its end at {clock_time(end)}")
    return start, end


def readings(desk: Desk, shard: Row, keys: list[str], start: float, end: float) -> Readings:
    """Their `ids` are places in `keys`."""
    return Past(desk.store, shard).read(keys, {}, start, end)


def chart(desk: Desk, subject: Subject, start: float | None, end: float | None, width: int = USUAL_WIDTH) -> Row:
    """Thinned to about `width` points. A joint group has no readings of its own; its columns show its marks."""
    start, end = span(subject, start, end)
    shard, keys = subject.shard, subject.judged_as
    incidents = desk.store.incidents.find(shard=shard["id"], series=keys, since=start, until=end, limit=MOST_MARKS)
    decided = desk.store.notes.decisions([shard["id"]], keys, (start, end), without=["safe"], limit=MOST_MARKS)
    said = [period for period in _said(desk, subject) if period["end"] >= start and period["start"] <= end]
    return {
        **{"monitor": shard["monitor"], "machine": shard["site"] or None, "series": subject.key},
        **{"from": iso(start), "to": iso(end), "last_reading_at": iso(subject.last_time)},
        **traces.trace(readings(desk, shard, [subject.key], start, end), max(width // 2, 1)),
        "incidents": [traces.incident_mark(incident) for incident in incidents],
        "periods": traces.periods(reversed(decided), said) + _in_quarantine(desk, subject, start, end, said),
    }


def _said(desk: Desk, subject: Subject) -> list[Row]:
    """The periods that were accepted, forgotten or undone. Each makes a version, so the active one has them all."""
    shard = subject.shard
    active = next((m for m in desk.store.snapshots.of([shard["id"]]) if m["version"] == shard["version"]), None)
    if active is None:
        return []

    def read() -> list[Row]:
        with suppress(DamagedError):
            return Reader(desk.store, active).state()[0]["facts"]["ranges"]
        return []

    ranges = remembered(desk, ("ranges", shard["id"]), active["id"], read)
    return [period for period in ranges if any(matches(period["match"], key) for key in subject.judged_as)]


def _in_quarantine(desk: Desk, subject: Subject, start: float, end: float, said: list[Row]) -> list[Row]:
    """What has been accepted may be held a little longer, but is no longer in doubt."""
    overview, held = catalog.overview(desk, subject.shard), []
    for row in filter(None, map(overview.get, subject.judged_as)):
        if row["quarantined"]:
            first = row["time"] - (row["quarantined"] - 1) * subject.interval
            reason = "Held back until it ends; the guard then decides whether it may be learned."
            is_accepted = any(period["trusted"] and period["end"] >= first for period in said)
            if first <= end and row["time"] >= start and not is_accepted:
                held.append(traces.period_row(first, row["time"], "quarantined", reason))
    return held
