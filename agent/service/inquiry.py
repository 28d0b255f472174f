"""Incidents, for someone looking into them: a page of the list, one in full, and what else moved at its time."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...plugins import parse_series, series_key
from ...store.incidents import Filters
from ...store.rows import IncidentRow
from ..alerting.messages import headline
from ..incidents.records import public
from ..series import bands
from ..text import iso
from . import catalog, charts, deliveries, reports, traces
from .answers import ListedIncident, Moved, Page, PeriodMark, Related, ToChart, WholeIncident
from .finding import Wanted, find
from .paging import Paging
from .service import Service

# An incident is shown with this many readings on either side, so that five-minute data has yesterday to compare.
READINGS_BEFORE, READINGS_AFTER = 336, 48
# Another series moved "at that time" if it did so within this many of the incident's intervals, or this long.
NEAR_READINGS = 4
NEAR_SECONDS = 120.0
# Reading every series' history would take seconds, so only the most closely related are looked at.
MOST_COMPARED = 100
MOST_LISTED = 20


def search(service: Service, paging: Paging, wanted: Wanted) -> Page[ListedIncident]:
    """Newest first; but a list of open incidents begins with the most severe."""
    found, total = find(service, wanted, paging.size, paging.offset, by_severity=wanted.only_open)
    return paging.of(rows(service, found), total)


def of_series(service: Service, subject: charts.Subject, limit: int) -> Page[ListedIncident]:
    filters = Filters(shards=service.siblings(subject.shard), series=subject.judged_as, without_minor=True)
    found = service.store.incidents.find(**filters, limit=limit)
    return Paging(size=limit).of(rows(service, found[::-1]), service.store.incidents.count(**filters))


def rows(service: Service, found: Sequence[IncidentRow]) -> list[ListedIncident]:
    named = {row["shard"] for row in found}
    overviews = {
        shard["id"]: catalog.overview(service, shard) for shard in service.shards(None) if shard["id"] in named
    }
    return [
        {
            **row,
            "headline": headline(public(own)),
            "machine": own["details"]["labels"].get("machine"),
            "template": overviews.get(own["shard"], {}).get(own["series"], {}).get("template"),
        }
        for own, row in zip(found, reports.incident_rows(service, found), strict=True)
    ]


def incident(service: Service, id: str) -> WholeIncident:
    own = service.incident(id)
    (row,) = rows(service, [own])
    chart: ToChart | None = None
    periods: list[PeriodMark] = []
    if subject := _subject(service, own):
        interval, columns = own["interval"] or subject.interval, (subject.row or {}).get("columns")
        last = max(subject.last_time, own["opened_at"])
        end = last if own["resolved_at"] is None else min(own["resolved_at"] + READINGS_AFTER * interval, last)
        end = max(end, own["resolved_at"] or end)
        start = own["opened_at"] - max(READINGS_BEFORE * interval, (end - own["opened_at"]) / 2)
        keys = sorted(columns, key=lambda key: -row["blame"].get(key, 0)) if columns else [own["series"]]
        chart = {"from": iso(start), "to": iso(end), "last": iso(last), "series": keys}
        periods = charts.periods(service, subject, own["opened_at"], own["resolved_at"] or last)
    said = charts.periods_said(service, subject) if subject else []
    is_undone = any(period["incident"] == own["id"] and not period["trusted"] for period in said)
    accepted = any(period["reason"] == traces.ACCEPTED for period in periods)
    return {
        **row,
        **deliveries.handling(service, own),
        "chart": chart,
        "periods": periods,
        "accepted": accepted if periods or is_undone else row["resolution"] == "accepted",
    }


def related(service: Service, id: str) -> Related:
    """Other `incidents` that opened at about the same time, and series that `moved` out of their band then."""
    own = service.incident(id)
    near = max(NEAR_READINGS * own["interval"], NEAR_SECONDS)
    start, end = own["opened_at"] - near, own["opened_at"] + near
    around = Filters(opened_since=start, until=end, without_minor=True)
    others = [row for row in service.store.incidents.find(**around, limit=MOST_LISTED + 1) if row["id"] != own["id"]]
    everything = [
        (shard, row)
        for shard, row in catalog.entries(service, None)
        if "id" in row and (row["time"] or 0) + catalog.LAG_SECONDS >= start
        if shard["id"] != own["shard"] or own["series"] not in (row["series"], row.get("joint"))
    ]
    compared = _closest(own, everything)
    moved = sorted(_moved(service, compared, start, end), key=lambda row: -row["departure"])
    return {
        "from": iso(start),
        "to": iso(end),
        "compared": len(compared),
        "series": len(everything),
        "incidents": rows(service, others[:MOST_LISTED]),
        "incidents_total": service.store.incidents.count(**around) - (not own["minor"]),
        "moved": moved[:MOST_LISTED],
    }


def _subject(service: Service, incident: IncidentRow) -> charts.Subject | None:
    if incident["monitor"] not in service.config.monitors:
        return None
    return charts.find(service, incident["monitor"], incident["series"], incident["details"]["labels"].get("machine"))


def _closest(incident: IncidentRow, entries: list[catalog.Entry]) -> list[catalog.Entry]:
    """Sharing a label or the name counts for more the fewer do so. Then the monitor counts, then the last score."""
    if len(entries) <= MOST_COMPARED:
        return entries
    name, labels = parse_series(incident["series"])
    closeness = Counter[int]()
    # Searching keys as text spares parsing them all.
    for trait in [f"{name}{{", *(series_key("_", {label: value})[2:-1] for label, value in labels.items())]:
        sharing = [place for place, (_, row) in enumerate(entries) if trait in row["series"]]
        closeness.update(dict.fromkeys(sharing, len(entries) // max(len(sharing), 1) - 1))
    ranks = [
        (-closeness.get(place, 0), shard["monitor"] != incident["monitor"], -(row["score"] or 0), place)
        for place, (shard, row) in enumerate(entries)
    ]
    return [entries[rank[-1]] for rank in sorted(ranks)[:MOST_COMPARED]]


def _moved(service: Service, entries: list[catalog.Entry], start: float, end: float) -> list[Moved]:
    moved = []
    for shard in {shard["id"]: shard for shard, _ in entries}.values():
        own = [row for home, row in entries if home["id"] == shard["id"]]
        found = charts.readings(service, shard, [row["series"] for row in own], start - 2 * (end - start), end)
        departures, is_before = bands.departures(found.values, found.low, found.high), found.times < start
        for place in np.unique(found.ids[(departures >= bands.CLEAR_DEPARTURE) & ~is_before]).tolist():
            at = int(np.argmax(np.where((found.ids == place) & ~is_before, departures, 0)))
            before = departures[(found.ids == place) & is_before]
            if len(before) and departures[at] < 2 * np.median(before) + bands.CLEAR_DEPARTURE:
                continue  # it was that far out already
            _, time, value, low, high = (column[at].item() for column in found)
            moved.append(
                Moved(
                    monitor=shard["monitor"],
                    machine=shard["site"] or None,
                    series=own[place]["series"],
                    template=own[place].get("template"),
                    time=iso(time),
                    value=value,
                    expected=[low, high],
                    departure=departures[at].item(),
                )
            )
    return moved
