"""The operator's say on incidents, models and alerts."""

import re
import secrets
from collections.abc import Mapping, Sequence

from ...store.history import key_hash
from ...store.rows import IncidentRow, Shard, Silence
from ..alerting.coverage import reach
from ..detection.conditions import MODELLED
from ..errors import NotFoundError, UserError
from ..incidents.records import TROUBLE
from ..shard.entries import Accept, Accepted, Forget, Retrain, UndoAccept
from ..text import clock_time, iso
from . import answers
from .answers import Outcome
from .reports import silence_row
from .service import Service

Match = Mapping[str, str]

_NOT_LEARNED = {
    "limit": "broke a hard limit from the config; change `above` or `below`, or silence it",
    TROUBLE: "is the agent's own trouble and ends when that is fixed; ack or silence it",
}


class NewSilence(answers.Silence):
    matches: int
    """How many series it matches now."""
    reach: str
    """The same in words and, if it matches none, why."""


def accept(service: Service, id: str) -> list[Outcome]:
    """This is normal: learn it, and stop alerting on it. `id` is an incident's, or the key of a firing group."""
    members = [service.incident(member) for member in service.store.outbox.members(id) or [id]]
    if not (incidents := [member for member in members if member["kind"] not in _NOT_LEARNED]):
        raise UserError(f"{id} {_NOT_LEARNED[members[0]['kind']]}")
    return service.submit([(shard, Accept(own, f"accept {id}")) for shard, own in _by_shard(service, id, incidents)])


def undo_accept(service: Service, id: str) -> list[Outcome]:
    """Take back the accepting of one incident. No other series changes."""
    if (incident := service.incident(id))["kind"] not in MODELLED:
        raise UserError(
            f"{id} is of the kind {incident['kind']}, from which no model learns, so there is nothing to undo"
        )
    found = _by_shard(service, id, [incident])
    return service.submit([(shard, UndoAccept(own, f"undo accept {id}")) for shard, own in found])


def forget(service: Service, monitor: str | None, start: float, end: float, match: Match) -> list[Outcome]:
    """Unlearn a period, now and in every later retraining."""
    if start > end:
        raise UserError(f"the period starts at {clock_time(start)}, after its end at {clock_time(end)}; swap the two")
    reason = f"forget {iso(start)} to {iso(end)}"
    return _on_series(service, monitor, Forget(start, end, dict(match), reason))


def retrain(service: Service, monitor: str | None, match: Match, dry_run: bool) -> list[Outcome]:
    """Rebuild the models from history, screened by the guard."""
    return _on_series(service, monitor, Retrain(dict(match), dry_run=dry_run))


def acknowledge(service: Service, id: str) -> list[str]:
    """Stop reminders for an incident's group, or for a group named by its key. Returns the incidents."""
    outbox = service.store.outbox
    if not (ids := outbox.members(id)):
        incident = service.incident(id)
        keys = {route["group_key"] for route in outbox.routes([incident["id"]]) if route["group_key"]}
        ids = sorted({incident["id"], *(member for key in keys for member in outbox.members(key))})
    service.store.incidents.acknowledge(ids, service.clock())
    return ids


def silence(service: Service, match: Match, start: float, end: float, comment: str) -> NewSilence:
    """Send nothing new about the incidents that match, from `start` to `end`. They are still recorded."""
    if not (match := {label.strip(): _trimmed(label, pattern) for label, pattern in match.items()}):
        raise UserError("say what to silence, such as monitor=orders; to silence everything, write 'monitor=*'")
    if end <= max(start, service.clock()):
        raise UserError(f"the silence would end at {clock_time(end)}, before it had any effect; give a later end")
    found = reach(service.store, service.config, match)
    if not (found.series or set("*?[!") & set(match.get("monitor", "*"))):
        service.config.monitor(match["monitor"])
    row = Silence(id=secrets.token_hex(4), match=match, starts_at=start, ends_at=end, comment=comment)
    service.store.incidents.add_silence(row)
    return {**silence_row(row), "matches": found.series, "reach": found.text}


def match_of(service: Service, id: str) -> dict[str, str]:
    """What silences an incident's series and nothing else."""
    incident = service.incident(id)
    return {"monitor": incident["monitor"], "key": incident["series"]}


def end_silence(service: Service, id: str) -> None:
    if not service.store.incidents.end_silence(id, service.clock()):
        raise NotFoundError(f"no silence in force has the id {id}; `woodward silence --list` shows them")


def resend(service: Service, ids: Sequence[str]) -> int:
    """Queue undeliverable alerts again: those with these ids, or all. Returns how many.

    One that fired for a group which has resolved since is dropped, or its receiver would be paged for nothing.
    """
    outbox = service.store.outbox
    failed = [row for row in outbox.find(["failed"]) if not ids or row["alert"] in ids]
    if missing := set(ids) - {row["alert"] for row in failed}:
        raise NotFoundError(f"no undeliverable alert has the id {', '.join(sorted(missing))}; see `woodward alerts`")
    again, overtaken = [], []
    for row in failed:
        later = [alert for alert in outbox.find(group_keys=[row["group_key"]]) if alert["id"] > row["id"]]
        (overtaken if any(alert["kind"] == "resolved" for alert in later) else again).append(row["id"])
    outbox.send_again(again, overtaken)
    return len(again)


def _trimmed(label: str, pattern: str) -> str:
    """A `key` is taken letter for letter."""
    return pattern if label == "key" else re.sub(r"^!\s+", "!", pattern.strip())


def _by_shard(service: Service, id: str, incidents: Sequence[IncidentRow]) -> list[tuple[Shard, list[Accepted]]]:
    shards = service.shards(incidents[0]["monitor"])
    found = [(s, own) for s in shards if (own := [_accepted(service, i) for i in incidents if _holds(s, i)])]
    if not found:
        raise UserError(f"the shard that {id} belongs to is no longer run")
    return found


def _holds(shard: Shard, incident: IncidentRow) -> bool:
    """The series may have moved since, with a change of `shards`."""
    is_here = shard["site"] == incident["details"]["labels"].get("machine", "")
    return is_here and key_hash(incident["series"]) % shard["count"] == shard["number"]


def _accepted(service: Service, incident: IncidentRow) -> Accepted:
    opening = incident["opened_at"], incident["opened_at"]
    decided = service.store.notes.decisions([incident["shard"]], [incident["series"]], opening)
    return Accepted(
        id=incident["id"],
        series=incident["series"],
        kind=incident["kind"],
        opened_at=incident["opened_at"],
        resolved_at=incident["resolved_at"],
        resolution=incident["details"].get("resolution"),
        interval=incident["interval"],
        quarantined_from=next((note["first_time"] for note in decided if note["kind"] == "unsafe"), None),
    )


def _on_series(service: Service, monitor: str | None, command: Forget | Retrain) -> list[Outcome]:
    outcomes = service.submit([(shard, command) for shard in service.shards(monitor, every_site=False)])
    if not any(outcome["queued"] or outcome.get("series") for outcome in outcomes):
        cause = "no series matches" if command.match else "nothing has been learned yet"
        raise NotFoundError(f"{cause}; `woodward status --series` lists what there is")
    return outcomes
