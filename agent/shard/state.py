"""What a shard holds. The modules beside this one are the functions that advance it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...plugins.units import HOUR
from ...store import Row
from ...store.history import key_hash
from ...store.notes import NOTICE
from ...store.readings import Readings
from ..alerting.incidents import Book
from ..config.watch import Watch
from ..detection.detector import Detector
from ..series.align import Records
from ..series.logs import LogSeries
from ..series.registry import input_rows, series_rows
from ..series.vectors import Vectors
from ..series.waiting import WAITING
from .past import Past

if TYPE_CHECKING:
    from ..detection.joint import JointDetector

LOG_BUCKET = 60.0
REPEAT_SECONDS = HOUR
NOTICES_REMEMBERED = 100
# What a shard's row repeats of its facts, so that they outlive its snapshots.
LASTING_FACTS = ("readings", "skipped", "late", "restated", "refused", "next_id", "version")


@dataclass
class Facts:
    """The plain part of the state. Names that end in `_at` are wall-clock times, taken from journal entries."""

    continuous: bool = False
    next_id: int = 0
    readings: int = 0
    skipped: int = 0
    late: int = 0
    restated: int = 0
    refused: int = 0
    refused_at: float = 0.0
    arrived_at: float = 0.0
    ticked_at: float | None = None
    tick_pause: float = 0.0
    resumed_at: float = 0.0
    recovered_at: float = 0.0
    failing_at: float | None = None
    swept_at: float = 0.0
    noticed_at: dict[str, float] = field(default_factory=dict)
    has_newcomers: bool = False
    horizon: float | None = None
    """The data time before which history is no longer kept."""
    version: int = 0
    versioned: dict[str, float] = field(default_factory=dict)
    """The data time of the last version, by cause."""
    verdicts: dict[str, int] = field(default_factory=dict)
    decisions: list[str] = field(default_factory=list)
    """With `verdicts`, the guard's report for the next version."""
    ranges: list[Row] = field(default_factory=list)
    """`start`, `end`, `match` and `trusted`: periods that the operator accepted or had forgotten. Later ones win.

    An accepted one also names its `incident`.
    """
    stale: dict[str, None] = field(default_factory=dict)
    """Series and joint groups waiting to be rebuilt from history, in order."""
    owed: str | None = None
    """The reason for the version that is due once they have been."""
    ancestors: dict[str, list[str]] = field(default_factory=dict)
    """The series that a change of config merged into each one."""


@dataclass
class Group:
    """A `joint` group. It has a detector from its first reading on."""

    name: str
    columns: list[str] = field(default_factory=list)
    vectors: Vectors = field(default_factory=lambda: Vectors(0))
    detector: "JointDetector | None" = None
    moved_at: float = 0.0


class Scores(NamedTuple):
    """What was made of each reading; `places` points into `keys`."""

    keys: list[str | None]
    places: NDArray[Any]
    times: NDArray[np.float64]
    values: NDArray[np.float64]
    score: NDArray[np.float32]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


@dataclass
class Changes:
    """What one entry did, beyond changing the state."""

    readings: list[Readings] = field(default_factory=list)
    scores: list[Scores] = field(default_factory=list)
    series: dict[int, tuple[str, float | None]] = field(default_factory=dict)
    """By id: the key, and when the series ended."""
    incidents: dict[str, Row] = field(default_factory=dict)
    notes: list[Row] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """For the notifiers."""
    versions: list[Row] = field(default_factory=list)
    work: int = 0
    """Readings judged or relearned: what a replay of the entry would cost."""


class State:
    def __init__(self, past: Past) -> None:
        self.past = past
        self.now = 0.0
        """The wall-clock time of the entry being applied."""
        self.changes = Changes()
        self.watch = Watch()
        self.facts = Facts()
        self.inputs, self.series = input_rows(), series_rows()
        self.waiting: Records = np.empty(0, WAITING)
        self.detector = Detector(self.watch.policy())
        self.groups: dict[str, Group] = {}
        self.logs: LogSeries | None = None
        self.book = Book(past.shard["monitor"], past.shard["site"])

    @property
    def clock(self) -> float:
        """How far the data has come; the present if it has not begun."""
        latest = self.series.records["last_time"].max(initial=-np.inf)
        return float(latest) if np.isfinite(latest) else self.now

    @property
    def crowd(self) -> int:
        """How many series and joint groups share the budget."""
        return int(np.count_nonzero(self.series.records["spends"])) + len(self.groups)

    def owns(self, key: str) -> bool:
        return self.watch.shards == 1 or key_hash(key) % self.watch.shards == self.past.shard["number"]

    def log_series(self) -> LogSeries:
        self.logs = self.logs or LogSeries(self.watch.logs, self.watch.interval or LOG_BUCKET)
        return self.logs

    def members(self, key: str) -> list[str]:
        """A joint group's columns, or the series itself."""
        return self.groups[key].columns if key in self.groups else [key]

    def model_of(self, key: str) -> "tuple[Detector | JointDetector, int] | None":
        if group := self.groups.get(key):
            return group.detector and (group.detector, 0)
        slot = self.series.row_of.get(key)
        return None if slot is None else (self.detector, slot)

    def record_of(self, key: str) -> Any:
        """The series' row, or that of a joint group's first column; None if it has gone."""
        slot = next((self.series.row_of.get(member) for member in self.members(key)), None)
        return None if slot is None else self.series.records[slot]

    def read(self, keys: list[str], start: float, end: float) -> Readings:
        ids = self.series.records["id"]
        own = {key: int(ids[self.series.row_of[key]]) for key in keys if key in self.series.row_of}
        return self.past.read(keys, own, start, end)

    def keep(self, readings: Readings) -> None:
        if len(readings.ids):
            self.changes.readings.append(readings)
            self.past.unsaved.append(readings)

    def notice(self, text: str, alert: bool = False, topic: str | None = None) -> None:
        """The same text, or anything on the same `topic`, is said once an hour at most: it may recur at every poll."""
        said, topic = self.facts.noticed_at, topic or text
        if topic in said and abs(self.now - said[topic]) < REPEAT_SECONDS:
            return
        said.pop(topic, None)
        said[topic] = self.now
        if len(said) > NOTICES_REMEMBERED:
            del said[next(iter(said))]
        self.changes.notes.append({"time": self.now, "kind": NOTICE, "text": text})
        if alert:
            self.changes.notices.append(text)
