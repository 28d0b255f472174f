"""Decides what one notifier is told, from the incidents that it is owed. No I/O: the result is a plan to store.

The stages: hold back monitors that are catching up; suppress; join firing groups or start new ones; put what is
already over in a digest; then, for each group, resolve, update or remind.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from ...plugins import parse_series
from ...plugins.alert import SEVERITIES
from ...store import Row
from ...store.outbox import Plan
from ..config.schema import Defaults
from ..config.values import seconds_of
from .incidents import TROUBLE, short_id
from .messages import alert_row
from .suppression import Filter

# While a monitor catches up, an open incident may be about to end. Past this wait it is sent as it stands.
CATCH_UP_SECONDS = 300.0
# Shards commit one after another; this is long enough for their incidents to go out together.
SHARD_SECONDS = 5.0
# A firing group is updated at most this often, unless it escalates.
UPDATE_SECONDS = 300.0
# Series that share a name or all their labels may join for this many times `group_window`.
RELATED_WINDOWS = 6


@dataclass
class Group:
    row: Row
    members: list[Row] = field(default_factory=list)
    ends: dict[str, float] = field(default_factory=dict)
    """By series, until when a further incident counts as the same trouble."""
    traits: set[object] = field(default_factory=set)
    end: float = float("-inf")

    def add(self, incident: Row, hold: float) -> None:
        ended = incident["resolved_at"]
        end = float("inf") if ended is None else ended + (hold if incident["flapping"] else 0)
        self.ends[incident["series"]] = max(end, self.ends.get(incident["series"], end))
        self.end = max(self.end, end)
        self.traits |= _traits(incident)
        self.members.append(incident)

    def takes(self, incident: Row, window: float) -> bool:
        time, first = incident["opened_at"], self.members[0]
        if time > self.end or (incident["kind"] == TROUBLE) != (first["kind"] == TROUBLE):
            return False
        apart = abs(time - self.row["started_at"])
        goes_on = time <= self.ends.get(incident["series"], float("-inf")) + window
        related = apart <= RELATED_WINDOWS * window and not self.traits.isdisjoint(_traits(incident))
        return goes_on or related or apart <= window


class Planner:
    def __init__(self, filter: Filter, hurry: bool) -> None:
        """With `hurry` nothing waits for company: the agent is about to exit."""
        self._filter, self._hurry, self._now = filter, hurry, filter.now
        self._plan = Plan()

    def plan(self, owed: list[Row], firing: list[Row], behind: set[str]) -> Plan:
        groups = {row["key"]: Group(row) for row in firing}
        by_monitor: dict[str, list[Row]] = defaultdict(list)
        for incident in owed:
            by_monitor[incident["monitor"]].append(incident)
        for monitor, incidents in by_monitor.items():
            options = self._filter.config.monitors.get(monitor) or Defaults()
            if not self._must_wait(incidents, options, monitor in behind):
                self._plan_monitor(incidents, groups, options, monitor in self._filter.config.monitors)
        self._plan.ended += groups.keys() - {incident["group_key"] for incident in owed}
        return self._plan

    def _must_wait(self, incidents: list[Row], options: Defaults, behind: bool) -> bool:
        waited = max((abs(self._now - i["changed_at"]) for i in incidents if i["seen"] != i["revision"]), default=None)
        patience = CATCH_UP_SECONDS if behind else SHARD_SECONDS if options.shards > 1 and not self._hurry else 0
        return waited is not None and waited < patience

    def _plan_monitor(self, incidents: list[Row], stored: dict[str, Group], options: Defaults, is_run: bool) -> None:
        hold = 0.0 if options.flap_hold == "never" else options.flap_hold
        groups: dict[str, Group] = {}
        for incident in incidents:
            if group := stored.get(incident["group_key"]):
                groups.setdefault(group.row["key"], group).add(incident, hold)
        over = []
        for incident in incidents:
            if incident["group_key"] in stored or self._suppressed(incident):
                continue
            window = max(options.group_window, 2 * incident["interval"])
            group = next((group for group in groups.values() if group.takes(incident, window)), None)
            if group is None and incident["resolved_at"] is not None:
                over.append(incident)
                continue
            group = group or self._start(incident, groups)
            group.add(incident, hold)
        if over:
            key = short_id("digest", *(incident["id"] for incident in over))
            self._tell("digest", key, 1, over, done=True)
        for group in groups.values():
            self._advance(group, hold, seconds_of(options.remind_every) if is_run else None)

    def _suppressed(self, incident: Row) -> bool:
        is_over = incident["resolved_at"] is not None
        reason = self._filter.reason(incident) or (incident["suppressed"] if is_over else None)
        if reason:
            self._mark(incident, suppressed=reason, done=is_over)
        return bool(reason)

    def _start(self, incident: Row, groups: dict[str, Group]) -> Group:
        key = short_id("group", incident["id"])
        row = {"notifier": self._filter.notifier, "key": key, "started_at": incident["opened_at"], "alerts": 0}
        groups[key] = Group(row | {"severity": incident["severity"], "last_alert_at": self._now})
        return groups[key]

    def _advance(self, group: Group, hold: float, remind_every: float | None) -> None:
        row, members = group.row, group.members
        kind = self._news(group, remind_every) if group.end == float("inf") else self._ending(group, hold)
        if kind is None:
            for incident in members:
                self._mark(incident, group_key=row["key"])
            return
        self._tell(kind, row["key"], row["alerts"] + 1, members, done=kind == "resolved")
        if kind == "resolved":
            self._plan.ended.append(row["key"])
        else:
            worst = max(row["severity"], *(incident["severity"] for incident in members), key=SEVERITIES.index)
            self._plan.groups.append(row | {"severity": worst, "last_alert_at": self._now, "alerts": row["alerts"] + 1})

    def _ending(self, group: Group, hold: float) -> str | None:
        """The resolve is sent whatever is silenced, since the receiver heard the start."""
        flapping = [incident for incident in group.members if incident["flapping"]]
        held = any(0 <= self._now - min(i["resolved_at"], i["changed_at"]) < hold for i in flapping)
        return None if held else "resolved"

    def _news(self, group: Group, remind_every: float | None) -> str | None:
        if not group.row["alerts"]:
            return "opened"
        heard = [i for i in group.members if i["resolved_at"] is None and not self._filter.silence(i)]
        if any(SEVERITIES.index(i["severity"]) > SEVERITIES.index(group.row["severity"]) for i in heard):
            return "updated"
        quiet_for = abs(self._now - group.row["last_alert_at"])
        # A flapping series that comes back is not news: the receiver never heard that it had gone.
        if any(i["revision"] > max(i["told"], i["flapping"]) for i in heard):
            return "updated" if self._hurry or quiet_for >= UPDATE_SECONDS else None
        if remind_every and any(i["acked_at"] is None and quiet_for >= max(remind_every, i["interval"]) for i in heard):
            return "reminder"
        return None

    def _tell(self, kind: str, key: str, count: int, members: list[Row], done: bool) -> None:
        config, notifier = self._filter.config, self._filter.notifier
        self._plan.alerts.append(alert_row(config, notifier, kind, key, count, members, self._now))
        for incident in members:
            self._mark(incident, group_key=key, told=incident["revision"], done=done)

    def _mark(self, incident: Row, **values: object) -> None:
        before = {name: incident[name] for name in ("seen", "told", "group_key", "suppressed")} | {"done": False}
        after = before | {"seen": incident["revision"], "suppressed": None} | values
        if after != before:
            self._plan.outbox.append(after | {"incident": incident["id"], "notifier": self._filter.notifier})


def _traits(incident: Row) -> set[object]:
    name, labels = parse_series(incident["series"])
    return {name, tuple(labels.items())} - {()}
