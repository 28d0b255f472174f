"""What the service answers: the rows of `--format jsonl` and of the API. Times are ISO 8601, durations seconds."""

from typing import Generic, Literal, NotRequired, TypedDict, TypeVar

from ...plugins import Severity
from ...store.rows import AlertKind, AlertState, Report
from ..shard.summaries import Latest

T = TypeVar("T")
Span = TypedDict("Span", {"from": str | None, "to": str | None})


class Page(TypedDict, Generic[T]):
    items: list[T]
    page: int
    size: int
    total: int


class Home(TypedDict):
    """Which shard an answer is about."""

    monitor: str
    shard: int
    machine: str | None


class MonitorStatus(TypedDict):
    monitor: str
    source: str | None
    series: int
    warm: int
    rebuilding: int
    readings: int
    skipped: int
    late: int
    restated: int
    refused: int
    interval: float | None
    absent_after: float | None
    accept_after: float | None
    error: str | None
    warmth: float
    every: float | None
    schedule: str | None
    false_alarms: str
    open_incidents: int
    model_version: int
    polled_at: str | None
    last_reading_at: str | None
    agents: list[str]
    pending_alerts: int
    failed_alerts: int


class Model(Latest):
    time: str | None


class Series(Home, Model):
    severity: NotRequired[Severity | None]
    """In a search: that of its worst open incident."""
    current: NotRequired[bool]
    """In a search: whether its last reading is recent enough to speak for the present."""
    sparkline: NotRequired[str]


class Ranked(Page[Series]):
    ranking: str
    """Names this order, for asking for its other pages."""


class PublicIncident(TypedDict):
    """The JSON form of `plugins.Incident`, and whether it is `minor`: under its monitor's threshold."""

    id: str
    monitor: str
    series: str
    labels: dict[str, str]
    kind: str
    opened_at: str
    resolved_at: str | None
    resolution: str | None
    severity: Severity
    value: float | None
    expected: list[float] | None
    limit: dict[str, float]
    unit: str
    description: str
    after_value: str
    causes: list[str]
    annotations: dict[str, str]
    sample_size: int
    model_version: int
    reasons: list[str]
    blame: dict[str, float]
    sparkline: str
    url: str | None
    minor: bool


class Incident(PublicIncident):
    acked_at: str | None
    suppressed: dict[str, str]
    """By notifier, why nothing was sent."""


class ListedIncident(Incident):
    headline: str
    machine: str | None
    template: str | None


class Alert(TypedDict):
    id: str
    notifier: str
    monitor: str
    group_key: str
    kind: AlertKind
    title: str
    state: AlertState
    attempts: int
    error: str | None
    created_at: str | None
    tried_at: str | None


class ToChart(Span):
    last: str | None
    series: list[str]
    """For a joint group, its columns in order of blame."""


class LinkedAlert(Alert):
    incidents: list[str]


class Stalled(TypedDict):
    """A notifier that is not getting through, and how many `alerts` wait for it."""

    notifier: str
    alerts: int
    since: str | None
    error: str


class Handling(TypedDict):
    deliveries: list[Alert]
    """Only those that held the incident."""
    waiting: list[str]
    """The notifiers that have yet to put it in an alert."""
    groups: list[str]
    grouped: int
    """How many incidents an acknowledgement of this one covers."""
    silences: list["Silence"]


class WholeIncident(ListedIncident, Handling):
    chart: ToChart | None
    periods: list["PeriodMark"]
    """What became of its readings."""
    accepted: bool


class Moved(TypedDict):
    """A series' reading that was furthest outside its band."""

    monitor: str
    machine: str | None
    series: str
    template: str | None
    time: str | None
    value: float
    expected: list[float]
    departure: float


class Related(Span):
    compared: int
    series: int
    incidents: list[ListedIncident]
    incidents_total: int
    moved: list[Moved]


class Silence(TypedDict):
    id: str
    match: dict[str, str]
    starts_at: str | None
    ends_at: str | None
    comment: str


class Decision(Span):
    monitor: str
    series: str
    time: str | None
    verdict: str
    readings: int
    reason: str


class Notice(TypedDict):
    monitor: str
    time: str | None
    text: str


class Outcome(TypedDict):
    """Of a command, on one shard. While it is `queued`, its holder has yet to finish it and the rest is unknown."""

    monitor: str
    shard: int
    queued: bool
    decisions: list[Decision]
    version: NotRequired[int]
    already_accepted: NotRequired[bool]
    series: NotRequired[int]
    verdicts: NotRequired[dict[str, int]]


class Version(Home, Report):
    version: int | None
    parent: int | None
    reason: str
    pinned: bool
    damage: str | None
    series: int
    bytes: int
    format: int
    fingerprint: str
    created_at: str | None
    data_time: str | None
    active: bool


class WholeVersion(Version):
    models: list[Model]


class Change(TypedDict):
    """How one series' usual range moved between two versions."""

    monitor: str
    from_version: int | None
    to_version: int | None
    series: str
    before: list[float] | None
    after: list[float] | None
    sample_size_before: int | None
    sample_size_after: int | None
    moved: float
    change: str
    template: NotRequired[str | None]


class Trace(TypedDict):
    readings: int
    times: list[str]
    values: list[float]
    low: list[float | None]
    high: list[float | None]
    breaks: list[int]
    """The points before which the line is broken."""


class IncidentMark(Span):
    id: str
    kind: str
    severity: Severity
    minor: bool


PeriodState = Literal["learned", "left_out", "quarantined"]


class PeriodMark(Span):
    state: PeriodState
    reason: str


class Plot(Trace):
    series: str
    incidents: list[IncidentMark]
    periods: list[PeriodMark]


class Chart(Plot, Span):
    monitor: str
    machine: str | None
    last_reading_at: str | None
