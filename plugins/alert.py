"""What a notifier is given. The JSON form of an `Alert` is a line of `file` and the body of `webhook`."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)


class Incident(_Message):
    """A period in which one series was not normal."""

    id: str
    monitor: str
    series: str
    labels: dict[str, str] = {}
    kind: str = "anomaly"
    """`anomaly`, `limit`, `absence`, `creep`, `new_message`, `silence` or, for the agent's own, `trouble`."""
    opened_at: datetime
    """The time of the reading on which the alert was decided."""
    resolved_at: datetime | None = None
    resolution: str | None = None
    """How it ended: `recovered`, `new_normal`, `accepted`, `superseded` or `retired`."""
    severity: Severity
    value: float | None
    """The reading that opened it; None when data stopped."""
    expected: tuple[float, float] | None
    sample_size: int
    model_version: int
    reasons: list[str]
    """Sentences; the first is the explanation."""
    blame: dict[str, float] = {}
    """For a `joint` monitor, each column's share."""
    sparkline: str = ""
    """The readings up to the opening, as block characters."""
    url: str | None = None


class Alert(_Message):
    """One message about a group of incidents. It may be delivered more than once, always with the same `id`."""

    id: str
    status: Literal["firing", "resolved"]
    kind: Literal["opened", "updated", "reminder", "resolved", "digest", "notice"]
    """`opened`, `updated` and `reminder` are firing. A `digest` (incidents already over when the agent caught up) and
    a `notice` (news that needs no one woken) stand alone: they have status `resolved` and nothing fired before."""
    monitor: str
    group_key: str
    """The same from firing to resolved."""
    severity: Severity
    title: str
    """One line of plain text."""
    text: str
    """Plain text, ready to show: the worst few incidents with their sparklines, and a count of the rest."""
    labels: dict[str, str] = {}
    """The monitor's own labels."""
    started_at: datetime
    created_at: datetime
    url: str | None = None
    incidents: list[Incident]
