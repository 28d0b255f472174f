"""The operator's say on incidents, models and alerts."""

import secrets
from collections.abc import Mapping, Sequence

from ...store import Row
from ..alerting.incidents import TROUBLE
from ..errors import NotFoundError, UserError
from ..text import clock_time, iso
from .desk import Desk
from .reports import decision_row, silence_row

Match = Mapping[str, str]

_NOT_LEARNED = {
    "limit": "broke a hard limit from the config; change `above` or `below`, or silence it",
    TROUBLE: "is the agent's own trouble and ends when that is fixed; ack or silence it",
}


def accept(desk: Desk, id: str) -> list[Row]:
    """This is normal: learn it, and stop alerting on it. `id` is an incident's, or the key of a firing group."""
    members = [desk.incident(member) for member in desk.store.outbox.members(id) or [id]]
    if not (incidents := [member for member in members if member["kind"] not in _NOT_LEARNED]):
        raise UserError(f"{id} {_NOT_LEARNED[members[0]['kind']]}")
    orders = []
    for shard in desk.shards(incidents[0]["monitor"]):
        if own := [_accepted(desk, incident) for incident in incidents if incident["shard"] == shard["id"]]:
            orders.append((shard, {"op": "accept", "incidents": own, "reason": f"accept {id}"}))
    if not orders:
        raise UserError(f"the shard that {id} belongs to is no longer run")
    return _readable(desk.order(orders))


def forget(desk: Desk, monitor: str | None, start: float, end: float, match: Match) -> list[Row]:
    """Unlearn a period, now and in every later retraining."""
    if start > end:
        raise UserError(f"the period starts at {clock_time(start)}, after its end at {clock_time(end)}; swap the two")
    reason = f"forget {iso(start)} to {iso(end)}"
    return _on_series(desk, monitor, {"op": "forget", "start": start, "end": end, "match": match, "reason": reason})


def retrain(desk: Desk, monitor: str | None, match: Match, dry_run: bool) -> list[Row]:
    """Rebuild the models from history, screened by the guard."""
    return _on_series(desk, monitor, {"op": "retrain", "match": match, "dry_run": dry_run, "reason": "retrain"})


def acknowledge(desk: Desk, id: str) -> list[str]:
    """Stop reminders for an incident's group, or for a group named by its key. Returns the incidents."""
    outbox = desk.store.outbox
    if not (ids := outbox.members(id)):
        incident = desk.incident(id)
        keys = {route["group_key"] for route in outbox.routes([incident["id"]]) if route["group_key"]}
        ids = sorted({incident["id"], *(member for key in keys for member in outbox.members(key))})
    desk.store.incidents.acknowledge(ids, desk.clock())
    return ids


def silence(desk: Desk, match: Match, start: float, end: float, comment: str) -> Row:
    """Send nothing new about the incidents that match, from `start` to `end`. They are still recorded."""
    if not match:
        raise UserError("say what to silence, such as monitor=orders; to silence everything, write 'monitor=*'")
    if end <= max(start, desk.clock()):
        raise UserError(f"the silence would end at {clock_time(end)}, before it had any effect; give a later end")
    if not set("*?[!") & set(match.get("monitor", "*")):
        desk.config.monitor(match["monitor"])
    row = {"id": secrets.token_hex(4), "match": dict(match), "starts_at": start, "ends_at": end, "comment": comment}
    desk.store.incidents.add_silence(row)
    return silence_row(row)


def match_of(desk: Desk, id: str) -> dict[str, str]:
    """What silences an incident's series and nothing else."""
    incident = desk.incident(id)
    return {"monitor": incident["monitor"], "key": incident["series"]}


def end_silence(desk: Desk, id: str) -> None:
    if not desk.store.incidents.end_silence(id, desk.clock()):
        raise NotFoundError(f"no silence in force has the id {id}; `woodward silence --list` shows them")


def resend(desk: Desk, ids: Sequence[str]) -> int:
    """Queue undeliverable alerts again: those with these ids, or all. Returns how many.

    What followed each in its group is sent again after it, or a receiver would be left firing.
    """
    outbox = desk.store.outbox
    failed = [row for row in outbox.find(["failed"]) if not ids or row["alert"] in ids]
    if missing := set(ids) - {row["alert"] for row in failed}:
        raise NotFoundError(f"no undeliverable alert has the id {', '.join(sorted(missing))}; see `woodward alerts`")
    again = {
        later["id"]
        for row in failed
        for later in outbox.find(["failed", "sent"], [row["group_key"]])
        if later["notifier"] == row["notifier"] and later["id"] >= row["id"]
    }
    outbox.send_again(sorted(again), desk.clock())
    return len(failed)


def _accepted(desk: Desk, incident: Row) -> Row:
    opening = incident["opened_at"], incident["opened_at"]
    decided = desk.store.notes.decisions([incident["shard"]], [incident["series"]], opening)
    first = next((note["first_time"] for note in decided if note["kind"] == "unsafe"), None)
    facts = {name: incident[name] for name in ("id", "series", "kind", "opened_at", "resolved_at", "interval")}
    return facts | {"quarantined_from": first, "resolution": incident["details"].get("resolution")}


def _on_series(desk: Desk, monitor: str | None, request: Row) -> list[Row]:
    results = desk.order([(shard, request) for shard in desk.shards(monitor, every_site=False)])
    if not any(result["queued"] or result["series"] for result in results):
        cause = "no series matches" if request["match"] else "nothing has been learned yet"
        raise NotFoundError(f"{cause}; `woodward status --series` lists what there is")
    return _readable(results)


def _readable(results: list[Row]) -> list[Row]:
    return [r | {"decisions": [decision_row(r["monitor"], d) for d in r.get("decisions", [])]} for r in results]
