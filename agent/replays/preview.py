"""Trying a change first: the alerts that it would have raised on stored history."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import TypedDict

from ...store.rows import IncidentRow
from ..backtest import Outcome, Trial
from ..errors import UserError
from ..service import Service
from ..service.answers import Span
from ..text import iso
from .alerts import new_alerts
from .stored import History


class Raised(TypedDict):
    time: str | None
    title: str
    in_both: bool
    """The other config raises an incident for the same trouble, though perhaps sooner or later."""


class Tried(TypedDict):
    incidents: int
    alerts: list[Raised]


class Preview(Span):
    monitor: str
    readings: int
    present: Tried
    changed: Tried
    caveats: list[str]


def preview(
    service: Service, monitor: str | None, options: Mapping[str, object], rule: Mapping[str, object] | None
) -> Preview:
    """Replays it as configured, and again with these `options` and this further `rule`."""
    history = History.of(service, monitor)
    rules = service.config.monitors[history.monitor].journalled().get("rules", [])
    own, other = history.trial({}), history.trial({**options, **({"rules": [*rules, rule]} if rule else {})})
    with history.turn():
        changed = _run(other)
        present = _run(own) if options or rule else changed
    return {
        "monitor": history.monitor,
        "from": iso(history.start),
        "to": iso(history.end),
        "readings": changed.status.get("readings", 0),
        "present": _tried(own, present, changed),
        "changed": _tried(other, changed, present),
        "caveats": history.caveats(),
    }


def _run(trial: Trial) -> Outcome:
    if (outcome := trial.run()).errors:
        raise UserError("\n".join(outcome.errors))
    return outcome


def _tried(trial: Trial, outcome: Outcome, other: Outcome) -> Tried:
    theirs: dict[str, list[IncidentRow]] = defaultdict(list)
    for row in other.rows:
        if not row["minor"]:
            theirs[row["series"]].append(row)
    shared = {row["id"] for row in outcome.rows if any(_overlap(row, their) for their in theirs[row["series"]])}
    alerts = [
        Raised(
            time=iso(alert["created_at"]),
            title=alert["title"],
            in_both=any(incident["id"] in shared for incident in json.loads(alert["body"])["incidents"]),
        )
        for alert in new_alerts(trial.config, outcome.rows)
    ]
    return Tried(incidents=len(outcome.incidents), alerts=alerts)


def _overlap(*pair: IncidentRow) -> bool:
    return max(row["opened_at"] for row in pair) <= min(row["resolved_at"] or math.inf for row in pair)
