"""Listings of monitors, and of what has happened to them."""

from collections.abc import Mapping, Sequence

from ...plugins.options import format_duration
from ...plugins.units import WEEK
from ...store import Row
from ...store.shards import shard_lease
from ..alerting.incidents import public
from ..config import MonitorConfig
from ..detection.settings import DEFAULT_SPACING
from ..matching import matches
from ..text import iso
from .desk import Desk

_SUMMED = ("series", "warm", "rebuilding")
_EVER = ("readings", "skipped", "late", "restated", "refused")


def status(desk: Desk, monitor: str | None = None) -> list[Row]:
    """A row for each monitor."""
    store, rows = desk.store, []
    shards, open_incidents, unsent = (
        store.shards.all(monitor),
        store.incidents.count_open(),
        store.outbox.count_unsent(),
    )
    holders = {lease["name"]: lease["holder"].partition(":")[0] for lease in store.leases.live()}
    for name in desk.monitors(monitor):
        options = desk.config.monitors[name]
        ever = [shard for shard in shards if shard["monitor"] == name and shard["status"]]
        in_use = [shard for shard in ever if shard["number"] < options.shards]
        states = [shard["status"] for shard in in_use]
        totals = {key: sum(state.get(key, 0) for state in states) for key in _SUMMED}
        totals |= {key: sum(shard["status"].get(key, 0) for shard in ever) for key in _EVER}
        usual = {key: _first(states, key) for key in ("interval", "absent_after", "accept_after", "error")}
        row = {
            **{"monitor": name, "source": options.source.get("type"), **totals, **usual},
            "warmth": sum(state.get("warmth", 0) for state in states) / max(totals["series"], 1),
            "every": None if options.schedule else options.every,
            "schedule": options.schedule,
            "false_alarms": budget(options, usual["interval"]),
            "open_incidents": open_incidents.get(name, 0),
            "model_version": max((shard["version"] for shard in in_use), default=0),
            "polled_at": iso(min((state["polled_at"] for state in states if "polled_at" in state), default=None)),
            "last_reading_at": iso(max((state["clock"] for state in states if state.get("clock")), default=None)),
            "agents": sorted({holders[shard_lease(shard)] for shard in in_use if shard_lease(shard) in holders}),
        }
        for state in ("pending", "failed"):
            row[f"{state}_alerts"] = sum(u["count"] for u in unsent if (u["monitor"], u["state"]) == (name, state))
        rows.append(row)
    return rows


def incidents(
    desk: Desk,
    monitor: str | None = None,
    match: Mapping[str, str] | None = None,
    only_open: bool = False,
    since: float | None = None,
    until: float | None = None,
    limit: int | None = None,
) -> list[Row]:
    """Oldest first; with `limit`, the newest that many."""
    found = desk.store.incidents.find(
        monitor=monitor and desk.config.monitor(monitor),
        only_open=only_open,
        since=since,
        until=until,
        limit=None if match else limit,
    )
    found = [row for row in found if matches(match or {}, row["series"], {"monitor": row["monitor"]})]
    return incident_rows(desk, found[-limit:] if limit else found)


def incident_rows(desk: Desk, found: Sequence[Row]) -> list[Row]:
    """With `acked_at`, and `suppressed`: by notifier, why nothing was sent."""
    suppressed: dict[str, dict[str, str]] = {}
    for route in desk.store.outbox.routes([row["id"] for row in found]):
        if route["suppressed"]:
            suppressed.setdefault(route["incident"], {})[route["notifier"]] = route["suppressed"]
    return [
        public(row, desk.config.url).model_dump(mode="json")
        | {"acked_at": iso(row["acked_at"]), "suppressed": suppressed.get(row["id"], {})}
        for row in found
    ]


def deliveries(desk: Desk, incident: str) -> list[Row]:
    """The alerts of the groups that an incident is in."""
    outbox = desk.store.outbox
    groups = {(route["notifier"], route["group_key"]) for route in outbox.routes([incident]) if route["group_key"]}
    found = outbox.find(group_keys=[key for _, key in groups])
    return [_alert_row(row) for row in found if (row["notifier"], row["group_key"]) in groups]


def alerts(desk: Desk, states: Sequence[str] = (), limit: int | None = None) -> list[Row]:
    return [_alert_row(row) for row in desk.store.outbox.find(states, limit=limit)]


def silences(desk: Desk) -> list[Row]:
    """Those in force or yet to start."""
    return [silence_row(row) for row in desk.store.incidents.silences(desk.clock())]


def decisions(desk: Desk, monitor: str | None = None, key: str | None = None, limit: int | None = None) -> list[Row]:
    """The guard's, oldest first; with `key`, those on one series."""
    monitors = _monitors_by_shard(desk, monitor)
    found = desk.store.notes.decisions(list(monitors), [key] if key else [], limit=limit)
    return [decision_row(monitors[note["shard"]], note) for note in reversed(found)]


def notices(desk: Desk, monitor: str | None = None, limit: int | None = None) -> list[Row]:
    monitors = _monitors_by_shard(desk, monitor)
    found = reversed(desk.store.notes.notices(list(monitors), limit))
    return [{"monitor": monitors[note["shard"]], "time": iso(note["time"]), "text": note["text"]} for note in found]


def decision_row(monitor: str, note: Row) -> Row:
    return {
        **{"monitor": monitor, "series": note["series"], "time": iso(note["time"]), "verdict": note["kind"]},
        **{"from": iso(note["first_time"]), "to": iso(note["last_time"]), "readings": note["readings"]},
        "reason": note["text"],
    }


def silence_row(row: Row) -> Row:
    return row | {"starts_at": iso(row["starts_at"]), "ends_at": iso(row["ends_at"])}


def _monitors_by_shard(desk: Desk, monitor: str | None) -> dict[int, str]:
    return {shard["id"]: shard["monitor"] for shard in desk.shards(monitor)}


def _alert_row(row: Row) -> Row:
    return {
        "id": row["alert"],
        **{
            name: row[name]
            for name in ("notifier", "monitor", "group_key", "kind", "title", "state", "attempts", "error")
        },
        **{name: iso(row[name]) for name in ("created_at", "tried_at")},
    }


def _first(states: Sequence[Row], key: str) -> object:
    return next((state[key] for state in states if state.get(key)), None)


def budget(options: MonitorConfig, interval: object) -> str:
    slow = DEFAULT_SPACING * interval if isinstance(interval, int | float) else 0
    return options.false_alarms or (f"1/{format_duration(slow)}" if slow > WEEK else "1/week")
