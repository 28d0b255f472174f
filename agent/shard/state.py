"""What a shard holds. The modules beside this one are the functions that advance it."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ...plugins import parse_series
from ...plugins.items import OffsetSpan
from ...plugins.units import HOUR
from ...store.history import key_hash
from ...store.notes import NOTICE
from ...store.readings import Readings
from ...store.rows import DecisionNote, IncidentRow, Notice, Period, Report
from ..config.watch import Watch
from ..detection.conditions import MODELLED
from ..detection.detector import Detector
from ..incidents.records import most_blamed, with_reason
from ..incidents.rules import Rules
from ..incidents.severity import Nature, measure_of
from ..incidents.tracker import Judged, Tracker
from ..matching import matches
from ..quantities import PER_SECOND, unit_of
from ..series.courses import blank_course
from ..series.logs import LogSeries
from ..series.past import Past
from ..series.records import Records, blank_input, blank_series
from ..series.registry import Rows
from ..series.vectors import Group
from ..series.waiting import WAITING
from ..series.zeros import Grid

LOG_BUCKET = 60.0
REPEAT_SECONDS = HOUR
NOTICES_REMEMBERED = 100


@dataclass
class Facts:
    """The plain part of the state. Names that end in `_at` are wall-clock times, taken from journal entries."""

    epoch: int = 0
    continuous: bool = False
    default_above: dict[str, float] = field(default_factory=dict)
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
    periods: list[Period] = field(default_factory=list)
    stale: dict[str, None] = field(default_factory=dict)
    """Series and joint groups waiting to be rebuilt from history, in order."""
    owed: str | None = None
    """The reason for the version that is due once they have been."""
    ancestors: dict[str, list[str]] = field(default_factory=dict)
    """The series that a change of config merged into each one."""
    offsets: list[OffsetSpan] = field(default_factory=list)
    grids: dict[str, Grid] = field(default_factory=dict)
    logs_through: float | None = None


class Version(NamedTuple):
    number: int
    reason: str
    report: Report


@dataclass
class Changes:
    """What one entry did, beyond changing the state."""

    readings: list[Readings] = field(default_factory=list)
    judged: list[Judged] = field(default_factory=list)
    series: dict[int, tuple[str, float | None]] = field(default_factory=dict)
    """By id: the key, and when the series ended."""
    incidents: dict[str, IncidentRow] = field(default_factory=dict)
    decisions: list[DecisionNote] = field(default_factory=list)
    is_retold: bool = False
    """The decisions are from going over history again, so most have been made before."""
    notices: list[Notice] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    """The notices that are for the notifiers too."""
    versions: list[Version] = field(default_factory=list)
    for_models: bool = True
    work: int = 0
    """Readings judged or relearned: what a replay of the entry would cost."""


class State:
    def __init__(self, past: Past) -> None:
        self.past = past
        self.now = 0.0
        """The wall-clock time of the entry being applied."""
        self.changes = Changes()
        self.watch = Watch()
        self.calendar = self.watch.calendar()
        self.facts = Facts()
        self.inputs, self.series = Rows(blank_input()), Rows(blank_series())
        self.courses = Rows(blank_course())
        self.waiting: Records = np.empty(0, WAITING)
        self.groups: dict[str, Group] = {}
        self.logs: LogSeries | None = None
        self.detector = Detector(self.watch.policy())
        self.tracker = Tracker(self, past.shard)

    def set_watch(self, watch: Watch) -> None:
        spans = [] if "timezone" in watch.model_fields_set else self.facts.offsets
        offsets = tuple((first, offset) for first, _, offset in spans) if any(span[2] for span in spans) else ()
        self.watch, self.calendar = watch, replace(watch.calendar(), offsets=offsets)
        self.detector.set_policy(replace(watch.policy(), calendar=self.calendar))

    @property
    def clock(self) -> float:
        """How far the data has come; the present if it has not begun."""
        latest = self.series.records["last_time"].max(initial=-np.inf)
        return float(latest) if np.isfinite(latest) else self.now

    @property
    def series_count(self) -> int:
        """How many series and joint groups share the budget."""
        return int(np.count_nonzero(self.series.records["judged"])) + len(self.groups)

    def owns(self, key: str) -> bool:
        return self.watch.shards == 1 or key_hash(key) % self.watch.shards == self.past.shard["number"]

    def log_series(self) -> LogSeries:
        self.logs = self.logs or LogSeries(self.watch.logs, self.watch.interval or LOG_BUCKET)
        return self.logs

    def members(self, key: str) -> list[str]:
        """A joint group's columns, or the series itself."""
        return self.groups[key].columns if key in self.groups else [key]

    def covers(self, match: dict[str, str], key: str) -> bool:
        """What is said of one column holds for its joint group."""
        return any(matches(match, name) for name in {key, *self.members(key)})

    def modelled(self, match: dict[str, str]) -> list[str]:
        """The series and joint groups that have a model and that `match` covers."""
        keys = [*(key for key, _ in self.series), *self.groups]
        return [key for key in keys if key in self.detector and self.covers(match, key)]

    def record(self, key: str) -> np.void | None:
        """The row of a series or joint group; None if there is no such."""
        if key in self.groups:
            return self.groups[key].record[0]
        return self.series.records[self.series.row_of[key]] if key in self.series.row_of else None

    def reached(self, key: str) -> float:
        """The time of the last reading that was judged of a series or joint group."""
        if key in self.groups:
            return self.groups[key].vectors.released
        return -math.inf if (own := self.record(key)) is None else float(own["last_time"])

    def logs_of(self, key: str) -> LogSeries | None:
        """None unless the series is made of log lines."""
        return self.logs if (own := self.record(key)) is not None and own["from_logs"] else None

    def rules(self, key: str) -> Rules:
        if logs := self.logs_of(key):
            floors = {"direction": logs.direction(key), "min_change": logs.min_change(key)}
            return self.watch.rules_for(key, interval=LOG_BUCKET, absent_after=math.inf, **floors)
        # A quantile has no reading while nothing is observed.
        is_steady = self.facts.continuous and not ("quantile" in key and "quantile" in parse_series(key)[1])
        above = self.facts.default_above.get(key.partition("{")[0], math.inf)
        return self.watch.rules_for(key, absent_after=None if is_steady else math.inf, above=above)

    def opened(self, incident: IncidentRow, version: int | None) -> None:
        key, own = incident["series"], self.record(incident["series"])
        interval = incident["interval"] = self.watch.interval or (0.0 if own is None else float(own["interval"]))
        incident["quiet_until"] = self.watch.quiet_until([key, *self.members(key)], incident["opened_at"], interval)
        facts = incident["details"]
        facts["model_version"] = self.facts.version if version is None else version
        subject = most_blamed(incident)
        facts["unit"] = self.nature(subject).unit
        facts["annotations"] = self.watch.chosen(key)["annotations"] | self.watch.chosen(subject)["annotations"]
        if self.facts.ticked_at is None and not self.facts.epoch:
            facts["first_start"] = self.now
        if logs := self.logs_of(subject):
            described = logs.describe(subject)
            facts["description"], facts["after_value"] = described.name, described.after_value
            if incident["kind"] in (*MODELLED, "limit") and (template := logs.title(key)):
                incident["details"] = with_reason(facts, f"The message: {template}")

    def nature(self, key: str) -> Nature:
        unit = self._unit(key)
        return Nature(unit, measure_of(key, unit, self.logs_of(key) is not None))

    def _unit(self, key: str) -> str:
        if (unit := self.watch.chosen(key)["unit"]) is None:
            logs = self.logs_of(key)
            return logs.describe(key).unit or "" if logs else unit_of(parse_series(key)[0], self._is_rate(key))
        return unit + PER_SECOND if self._is_rate(key) and "/" not in unit else unit

    def _is_rate(self, key: str) -> bool:
        inputs = self.inputs.records
        if key in self.inputs.row_of:
            return bool(inputs["counter"][self.inputs.row_of[key]])
        return key in self.series.row_of and bool(inputs["counter"][inputs["slot"] == self.series.row_of[key]].any())

    def read(self, keys: list[str], start: float, end: float) -> Readings:
        """History, whose `ids` are places in `keys`."""
        ids = self.series.records["id"]
        own = {key: int(ids[self.series.row_of[key]]) for key in keys if key in self.series.row_of}
        return self.past.read(keys, own, start, end)

    def keep(self, readings: Readings) -> None:
        """Add to history. Here `ids` are slots."""
        if len(readings.ids):
            readings = readings._replace(ids=self.series.records["id"][readings.ids])
            self.changes.readings.append(readings)
            self.past.unsaved.append(readings)
            self.changes.work += len(readings.ids)

    def notice(self, text: str, alert: bool = False, topic: str | None = None) -> None:
        """The same text, or anything on the same `topic`, is said once an hour at most: it may recur at every poll."""
        said, topic = self.facts.noticed_at, topic or text
        if topic in said and abs(self.now - said[topic]) < REPEAT_SECONDS:
            return
        said.pop(topic, None)
        said[topic] = self.now
        if len(said) > NOTICES_REMEMBERED:
            del said[next(iter(said))]
        self.changes.notices.append(Notice(time=self.now, kind=NOTICE, text=text))
        if alert:
            self.changes.alerts.append(text)
