"""One series over a stretch of time: its readings and expected band, its incidents, and what the guard held back."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...store.readings import Readings
from ...store.rows import Period, Shard
from ..errors import NotFoundError, UserError
from ..matching import matches
from ..series.past import Past
from ..shard.summaries import Summary
from ..text import clock_time, iso
from . import catalog, traces
from .answers import Chart, PeriodMark
from .service import Service

# With no range given, a chart ends at the last reading and has about this many: two days of five-minute data.
USUAL_READINGS = 576
USUAL_INTERVAL = 300.0
USUAL_WIDTH = 800
# More could not be told apart on a screen. The newest are kept.
MOST_MARKS = 500


@dataclass(frozen=True)
class Subject:
    """A series or a joint group, and where it is kept."""

    shard: Shard
    key: str
    row: Summary | None
    """Of the overview. None if the series has ended, or is newer than that."""
    last_time: float

    @property
    def interval(self) -> float:
        return (self.row or {}).get("interval") or (self.shard["status"] or {}).get("interval") or USUAL_INTERVAL

    @property
    def judged_as(self) -> list[str]:
        """The keys under which its incidents are kept: a column shares those of its joint group."""
        return [self.key, *filter(None, [(self.row or {}).get("joint")])]


def find(service: Service, monitor: str | None, key: str, machine: str | None = None) -> Subject | None:
    name = service.config.monitor(monitor)
    shards = {shard["id"]: shard for shard in service.shards(name) if shard["site"] == (machine or "")}
    clocks = {id: (shard["status"] or {}).get("clock") for id, shard in shards.items()}
    for shard in shards.values():
        if row := catalog.overview(service, shard).get(key):
            # A large monitor's overview is up to a minute behind its readings.
            clock, last = clocks[shard["id"]], row["time"] or service.clock()
            return Subject(shard, key, row, clock if clock and 0 < clock - last <= catalog.LAG_SECONDS else last)
    lives = [life for life in service.store.history.lives(name, machine or "", [key]) if life["shard"] in shards]
    ends = [(life["ended_at"] or clocks[life["shard"]] or service.clock(), life["shard"]) for life in lives]
    return Subject(shards[max(ends)[1]], key, None, max(ends)[0]) if ends else None


def subject(service: Service, monitor: str | None, key: str, machine: str | None = None) -> Subject:
    if found := find(service, monitor, key, machine):
        return found
    raise NotFoundError(
        f"{service.config.monitor(monitor)} has no series {key}; the list of series shows what there is"
    )


def named(service: Service, monitor: str | None, name: str, machine: str | None = None) -> Subject:
    """By its whole key, or a pattern that fits one series alone. Of several machines' series, this one's."""
    shards = service.shards(monitor, every_site=machine is not None)
    homes = dict.fromkeys((shard["monitor"], shard["site"]) for shard in shards if machine in (None, shard["site"]))
    found = [one for home, site in homes if (one := find(service, home, name, site))] or [
        Subject(shard, key, row, row["time"] or service.clock())
        for shard in shards
        for key, row in catalog.overview(service, shard).items()
        if (shard["monitor"], shard["site"]) in homes and matches({"series": name}, key)
    ]
    if not found:
        raise NotFoundError(f"no series is named {name}; `woodward status --series` lists them")
    if len(found) > 1:
        some = ", ".join(f"{one.key} in {one.shard['monitor']}" for one in found[:3])
        raise UserError(f"{len(found):,} series fit {name}, such as {some}; give one whole key, and its --monitor")
    return found[0]


def span(subject: Subject, start: float | None, end: float | None) -> tuple[float, float]:
    usual = USUAL_READINGS * subject.interval
    end = max(subject.last_time, start + subject.interval if start else -np.inf) if end is None else end
    start = end - usual if start is None else start
    if start >= end:
        raise UserError(f"the range starts at {clock_time(start)}, not before its end at {clock_time(end)}")
    return start, end


def readings(service: Service, shard: Shard, keys: list[str], start: float, end: float) -> Readings:
    """Their `ids` are places in `keys`."""
    return Past(service.store, shard).read(keys, {}, start, end)


def chart(
    service: Service, subject: Subject, start: float | None, end: float | None, width: int = USUAL_WIDTH
) -> Chart:
    """Thinned to about `width` points. A joint group has no readings of its own; its columns show its marks."""
    start, end = span(subject, start, end)
    shard, keys, ever = subject.shard, subject.judged_as, service.siblings(subject.shard)
    find = partial(service.store.incidents.find, shards=ever, series=keys, since=start, until=end, limit=MOST_MARKS)
    incidents = [row for row in find() if row["minor"]] + find(without_minor=True)  # minor ones crowd out no others
    return {
        "monitor": shard["monitor"],
        "machine": shard["site"] or None,
        "series": subject.key,
        "from": iso(start),
        "to": iso(end),
        "last_reading_at": iso(subject.last_time),
        **traces.trace(readings(service, shard, [subject.key], start, end), max(width // 2, 1)),
        "incidents": [traces.incident_mark(incident) for incident in incidents],
        "periods": periods(service, subject, start, end),
    }


def periods(service: Service, subject: Subject, start: float, end: float) -> list[PeriodMark]:
    """What the guard and the operator made of the unusual stretches between two times."""
    ever = service.siblings(subject.shard)
    decided = service.store.notes.decisions(ever, subject.judged_as, (start, end), without=["safe"], limit=MOST_MARKS)
    said = [period for period in periods_said(service, subject) if period["end"] >= start and period["start"] <= end]
    return traces.periods(reversed(decided), said) + _in_quarantine(service, subject, start, end, said)


def periods_said(service: Service, subject: Subject) -> list[Period]:
    """The periods that were accepted, forgotten or undone."""
    periods = service.store.shards.get(subject.shard["id"]).get("periods") or []
    return [period for period in periods if any(matches(period["match"], key) for key in subject.judged_as)]


def _in_quarantine(
    service: Service, subject: Subject, start: float, end: float, said: list[Period]
) -> list[PeriodMark]:
    """What has been accepted may be held a little longer, but is no longer in doubt."""
    overview, held = catalog.overview(service, subject.shard), []
    for row in filter(None, map(overview.get, subject.judged_as)):
        if row["quarantined"] and row["time"]:
            first = row["time"] - (row["quarantined"] - 1) * subject.interval
            reason = "Held back until it ends; the guard then decides whether it may be learned."
            is_accepted = any(period["trusted"] and period["end"] >= first for period in said)
            if first <= end and row["time"] >= start and not is_accepted:
                held.append(traces.period_row(first, row["time"], "quarantined", reason))
    return held
