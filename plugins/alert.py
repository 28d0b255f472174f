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
    """`anomaly`, `limit`, `forecast`, `absence`, `creep`, `new_message`, `silence` or the agent's own `trouble`."""
    opened_at: datetime
    """The time of the reading on which the alert was decided."""
    resolved_at: datetime | None = None
    resolution: str | None = None
    """How it ended: `recovered`, `new_normal`, `accepted`, `superseded` or `retired`."""
    severity: Severity
    value: float | None
    """The reading that opened it; None when data stopped."""
    expected: tuple[float, float] | None
    limit: dict[str, float] = {}
    """The hard limit that was broken, as `{"above": 95}`."""
    unit: str = ""
    """Of those figures: `seconds`, `bytes`, `ratio`, `percent` or any other word, with `/s` for a rate."""
    description: str = ""
    """For a log's series, its name in words: "share of 5xx responses"."""
    after_value: str = ""
    """With `description`, what makes a statement of a value: 98% "of requests are 5xx"."""
    causes: list[str] = []
    """The paths, upstreams or messages that account for the change."""
    annotations: dict[str, str] = {}
    """From the series' rules, such as `runbook_url`."""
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
    escalated: bool = False
    """This update deserves a new page: the severity rose, or unrelated trouble as severe joined by `alert_by`."""
    title: str
    """One line of plain text."""
    text: str
    """Plain text, ready to show: the annotations, the worst few incidents, and a count of the rest."""
    labels: dict[str, str] = {}
    """The monitor's own labels, and the group's `alert_by` labels."""
    annotations: dict[str, str] = {}
    """Of all its current incidents. Where they differ, the worst one's."""
    started_at: datetime
    """When its first incident opened."""
    created_at: datetime
    url: str | None = None
    """A link to the incident, if `web` is set."""
    incidents: list[Incident]
