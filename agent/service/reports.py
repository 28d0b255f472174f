"""Listings of monitors, and of what has happened to them."""

from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

from ...plugins.options import format_duration
from ...plugins.units import WEEK
from ...store import rows
from ...store.shards import shard_lease
from ..config import MonitorConfig
from ..detection.settings import DEFAULT_SPACING
from ..incidents.records import public
from ..text import iso
from . import traces
from .answers import Alert, Decision, Incident, MonitorStatus, Notice, PublicIncident, Silence
from .service import Service, decision_row

T = TypeVar("T")


def status(service: Service, monitor: str | None = None) -> list[MonitorStatus]:
    store = service.store
    shards, open_incidents, unsent = (
        store.shards.all(monitor),
        store.incidents.count_open(without_minor=True),
        store.outbox.count_unsent(),
    )
    holders = {lease["name"]: lease["holder"].partition(":")[0] for lease in store.leases.live()}

    def of(name: str) -> MonitorStatus:
        options, own = service.config.monitors[name], [shard for shard in shards if shard["monitor"] == name]
        in_use = [shard for shard in own if shard["number"] < shard["count"]]
        ever, now = ([shard["status"] for shard in some if shard["status"]] for some in (own, in_use))
        series, interval = sum(s.get("series", 0) for s in now), _first(s.get("interval") for s in now)
        return MonitorStatus(
            monitor=name,
            source=options.source.get("type"),
            series=series,
            warm=sum(s.get("warm", 0) for s in now),
            rebuilding=sum(s.get("rebuilding", 0) for s in now),
            readings=sum(s.get("readings", 0) for s in ever),
            skipped=sum(s.get("skipped", 0) for s in ever),
            late=sum(s.get("late", 0) for s in ever),
            restated=sum(s.get("restated", 0) for s in ever),
            refused=sum(s.get("refused", 0) for s in ever),
            interval=interval,
            absent_after=_first(s.get("absent_after") for s in now),
            accept_after=_first(s.get("accept_after") for s in now),
            error=_first(s.get("error") for s in now),
            warmth=sum(s.get("warmth", 0) for s in now) / max(series, 1),
            every=None if options.schedule else options.every,
            schedule=options.schedule,
            false_alarms=budget(options, interval),
            open_incidents=open_incidents.get(name, 0),
            model_version=max((shard["version"] for shard in in_use), default=0),
            polled_at=iso(min((s["polled_at"] for s in now if "polled_at" in s), default=None)),
            last_reading_at=iso(max((clock for s in now if (clock := s.get("clock"))), default=None)),
            agents=sorted({holders[shard_lease(shard)] for shard in in_use if shard_lease(shard) in holders}),
            pending_alerts=sum(u["count"] for u in unsent if (u["monitor"], u["state"]) == (name, "pending")),
            failed_alerts=sum(u["count"] for u in unsent if (u["monitor"], u["state"]) == (name, "failed")),
        )

    return [of(name) for name in service.monitors(monitor)]


def incident_rows(service: Service, found: Sequence[rows.IncidentRow]) -> list[Incident]:
    suppressed: dict[str, dict[str, str]] = {}
    for route in service.store.outbox.routes([row["id"] for row in found]):
        if route["suppressed"]:
            suppressed.setdefault(route["incident"], {})[route["notifier"]] = route["suppressed"]
    return [
        {
            **public_row(row, service.config.url),
            "acked_at": iso(row["acked_at"]),
            "suppressed": suppressed.get(row["id"], {}),
        }
        for row in found
    ]


def alerts(service: Service, states: Sequence[str] = (), limit: int | None = None) -> list[Alert]:
    return [alert_row(row) for row in service.store.outbox.find(states, limit=limit)]


def silences(service: Service) -> list[Silence]:
    """Those in force or yet to start."""
    return [silence_row(row) for row in service.store.incidents.silences(service.clock())]


def decisions(
    service: Service, monitor: str | None = None, key: str | None = None, limit: int | None = None
) -> list[Decision]:
    """The guard's, oldest first; with `key`, those on one series."""
    monitors = _monitors_by_shard(service, monitor)
    found = service.store.notes.decisions(list(monitors), [key] if key else [], limit=limit)
    said = {shard: service.store.shards.get(shard).get("periods") or [] for shard in {n["shard"] for n in found}}
    return [decision_row(monitors[n["shard"]], traces.as_it_stands(n, said[n["shard"]])) for n in reversed(found)]


def notices(service: Service, monitor: str | None = None, limit: int | None = None) -> list[Notice]:
    monitors = _monitors_by_shard(service, monitor)
    found = reversed(service.store.notes.notices(list(monitors), limit))
    return [{"monitor": monitors[note["shard"]], "time": iso(note["time"]), "text": note["text"]} for note in found]


def silence_row(row: rows.Silence) -> Silence:
    times = iso(row["starts_at"]), iso(row["ends_at"])
    return Silence(id=row["id"], match=row["match"], starts_at=times[0], ends_at=times[1], comment=row["comment"])


def public_row(row: rows.IncidentRow, url: str | None = None) -> PublicIncident:
    return cast(PublicIncident, public(row, url).model_dump(mode="json") | {"minor": row["minor"]})


def _monitors_by_shard(service: Service, monitor: str | None) -> dict[int, str]:
    """Those out of use too."""
    names = service.monitors(monitor)
    return {shard["id"]: shard["monitor"] for shard in service.store.shards.all(monitor) if shard["monitor"] in names}


def alert_row(row: rows.AlertRow) -> Alert:
    return Alert(
        id=row["alert"],
        notifier=row["notifier"],
        monitor=row["monitor"],
        group_key=row["group_key"],
        kind=row["kind"],
        title=row["title"],
        state=row["state"],
        attempts=row["attempts"],
        error=row["error"],
        created_at=iso(row["created_at"]),
        tried_at=iso(row["tried_at"]),
    )


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)


def budget(options: MonitorConfig, interval: float | None) -> str:
    slow = DEFAULT_SPACING * (interval or 0)
    return options.false_alarms or (f"1/{format_duration(slow)}" if slow > WEEK else "1/week")
