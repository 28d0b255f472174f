"""Which firing group an incident belongs to. Times here are data times."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field

from ...plugins import parse_series
from ...store import Row
from ..config.schema import Defaults
from .incidents import TROUBLE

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


class Firing:
    """One monitor's groups, by when they started and by series. `hold` keeps a flapping series' place."""

    def __init__(self, options: Defaults) -> None:
        self.hold = 0.0 if options.flap_hold == "never" else options.flap_hold
        self._window = options.group_window
        self.groups: list[Group] = []
        self._last_of: dict[str, Group] = {}

    def add(self, group: Group, incident: Row) -> None:
        if not group.members:
            insort(self.groups, group, key=_start)
        group.add(incident, self.hold)
        self._last_of[incident["series"]] = group

    def home_of(self, incident: Row) -> Group | None:
        window = max(self._window, 2 * incident["interval"])
        time, reach, own = incident["opened_at"], RELATED_WINDOWS * window, self._last_of.get(incident["series"])
        near = slice(
            bisect_left(self.groups, time - reach, key=_start), bisect_right(self.groups, time + reach, key=_start)
        )
        return next((group for group in [own, *self.groups[near]] if group and group.takes(incident, window)), None)


def _start(group: Group) -> float:
    return group.row["started_at"]


def _traits(incident: Row) -> set[object]:
    name, labels = parse_series(incident["series"])
    return {name, tuple(labels.items())} - {()}
