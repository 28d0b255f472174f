"""The rows of the tables in `schema`, and the JSON inside them. Times are seconds since 1970."""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict

from ..plugins.alert import Severity

Resolution = Literal["recovered", "new_normal", "accepted", "superseded", "retired"]
AlertKind = Literal["opened", "updated", "reminder", "resolved", "digest", "notice"]
AlertState = Literal["pending", "sent", "failed", "suppressed"]
Request = Mapping[str, object]
"""A command, in the form that the agent gives it. The store only keeps it."""


class LeaseRow(TypedDict):
    name: str
    holder: str
    fence: int
    until: float
    wants: list[str] | None


class Counters(TypedDict, total=False):
    """What a shard has counted in all its life. They are in its row, so that they outlive its snapshots."""

    readings: int
    skipped: int
    late: int
    restated: int
    refused: int
    next_id: int
    version: int


class Alerting(TypedDict):
    """What a delivery worker needs of a monitor's config, for agents whose own config lacks that monitor."""

    notify: list[str]
    labels: dict[str, str]
    alert_by: NotRequired[list[str]]
    group_window: float
    remind_every: float | str
    flap_hold: float | str
    shards: int
    maintenance: list[object]
    timezone: str


class Status(Counters, total=False):
    series: int
    warm: int
    warmth: float
    rebuilding: int
    clock: float | None
    """The time of the latest reading."""
    interval: float | None
    absent_after: float | None
    accept_after: float | None
    polled_at: float
    poll_seconds: float
    error: str | None
    alerting: Alerting
    config: str
    """The machine and file of the config under which it last ran."""


class Period(TypedDict):
    """Readings that the operator accepted (`trusted`), or had forgotten. Of two that overlap, the later said wins."""

    start: float
    end: float
    match: dict[str, str]
    trusted: bool
    said_at: float
    incident: str | None
    """The one that was accepted. If that was undone, the period is learned but nothing in it becomes normal."""


class Position(TypedDict):
    """How far the source had been read for the series whose hash, divided by `modulus`, leaves `remainder`."""

    remainder: int
    modulus: int
    cursor: object


class Shard(TypedDict):
    id: int
    monitor: str
    site: str
    machine: str | None
    number: int
    count: int
    """How many shards the monitor has. One whose `number` is not below that is out of use."""
    epoch: int
    """Grows at each change of `count`."""
    seq: int
    source: str | None
    cursor: NotRequired[object]
    positions: NotRequired[list[Position] | None]
    """In place of `cursor`, from a change of `count` until the first poll that catches up."""
    periods: NotRequired[list[Period] | None]
    version: int
    behind: bool
    status: Status | None


class ShardChanges(TypedDict, total=False):
    source: str
    cursor: object
    positions: list[Position] | None
    periods: list[Period]
    version: int
    behind: bool
    status: Status


class JournalRow(TypedDict):
    shard: int
    seq: int
    data: bytes


class Life(TypedDict):
    """A series' stay in one shard, under one id."""

    shard: int
    id: int
    key: str
    key_hash: int
    ended_at: float | None


class Chunk(TypedDict):
    id: NotRequired[int]
    shard: int
    block: int
    seq: int
    first_time: float
    last_time: float
    count: int
    written_at: float
    data: bytes


class Report(TypedDict):
    """What the guard did between two versions: its verdicts counted, and the latest that were not `safe`."""

    verdicts: dict[str, int]
    decisions: list[str]


class Manifest(TypedDict):
    id: str
    shard: int
    seq: int
    """The last journal entry that it holds; -1 for an import that is waiting to be applied."""
    version: int | None
    parent: int | None
    format: int
    created_at: float
    data_time: float | None
    reason: str
    fingerprint: str
    series: int
    bytes: int
    pinned: bool
    damage: str | None
    report: Report
    checksums: dict[str, str]


class Details(TypedDict):
    """The fields of the public `Incident` that no query needs, and two that only alerting does."""

    value: float | None
    expected: list[float] | None
    sample_size: int
    model_version: int
    reasons: list[str]
    labels: dict[str, str]
    blame: NotRequired[dict[str, float]]
    sparkline: NotRequired[str]
    resolution: NotRequired[Resolution]
    limit: NotRequired[dict[str, float]]
    unit: NotRequired[str]
    description: NotRequired[str]
    after_value: NotRequired[str]
    causes: NotRequired[list[str]]
    annotations: NotRequired[dict[str, str]]
    mirrors: NotRequired[str]
    """The series whose incident this one only repeats."""
    first_start: NotRequired[float]
    """When it was found, if that was in what the monitor read at its first start."""


class IncidentRow(TypedDict):
    id: str
    shard: int
    monitor: str
    series: str
    kind: str
    severity: Severity
    opened_at: float
    resolved_at: float | None
    revision: int
    changed_at: float
    interval: float
    flapping: bool
    quiet_until: float | None
    acked_at: float | None
    details: Details
    minor: bool
    """An anomaly that stayed under its monitor's threshold. No notifier hears of it, and the flag never changes."""


class Debt(TypedDict):
    """A notifier is to be told of an incident."""

    incident: str
    notifier: str


class Progress(TypedDict):
    seen: int
    told: int
    group_key: str | None
    suppressed: str | None


class OutboxRow(Debt, Progress):
    done: bool


class Owed(IncidentRow, Progress):
    """An incident, and how far one notifier has got with it."""


class GroupRow(TypedDict):
    notifier: str
    key: str
    severity: Severity
    started_at: float
    last_alert_at: float
    alerts: int


class _AlertHead(TypedDict):
    alert: str
    notifier: str
    monitor: str
    group_key: str
    kind: AlertKind
    title: str
    created_at: float


class NewAlert(_AlertHead):
    body: str


class AlertRow(_AlertHead):
    """Without its body."""

    id: int
    state: AlertState
    attempts: int
    tried_at: float | None
    due_at: float
    asked_to_wait: bool
    error: str | None


class Attempt(TypedDict, total=False):
    state: AlertState
    attempts: int
    tried_at: float
    due_at: float
    asked_to_wait: bool
    error: str | None


class Unsent(TypedDict):
    notifier: str
    monitor: str
    state: AlertState
    count: int


class Silence(TypedDict):
    id: str
    match: dict[str, str]
    starts_at: float
    ends_at: float
    comment: str


class Notice(TypedDict):
    time: float
    kind: str
    text: str


class DecisionNote(Notice):
    """Its `kind` is the guard's verdict."""

    series: str
    first_time: float
    last_time: float
    readings: int


class NoteRow(Notice):
    shard: int
    seq: int
    created_at: float
    series: str | None
    first_time: float | None
    last_time: float | None
    readings: int | None


class Result(TypedDict, total=False):
    """Of a command: either `error` or the rest."""

    error: str
    version: int
    already_accepted: bool
    series: int
    verdicts: dict[str, int]
    decisions: list[DecisionNote]


class CommandRow(TypedDict):
    id: int
    shard: int
    created_at: float
    request: Request
    result: Result | None
