"""Turns conditions and readings into incidents.

An *episode* is a stretch in which a series is anomalous, beyond a limit or absent. It is announced as an incident once
it passes the series' rules on a live reading, and until then no one hears of it. The tracker's `open` incidents are
those of the store, and it applies the difference whenever the store or the detector says otherwise.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from ...plugins import Severity
from ...store.rows import Details, IncidentRow, Resolution, Shard
from ..detection.conditions import MODELLED, Condition, Evidence, Reading, Scores
from ..series.bands import CLEAR_DEPARTURE, departures
from ..series.calendar import Calendar
from ..series.frame import Flags, Floats
from ..text import duration
from . import wording
from .records import TROUBLE, OpenIncidents, details, is_worse, trouble_key
from .rules import Breach, Rules, breaks_limit
from .severity import Impact, Nature

LIMIT_QUIET = 2  # readings back inside a limit, so that a series which hovers at it is one incident


class Host(Protocol):
    """What the tracker asks of its shard."""

    calendar: Calendar

    def rules(self, key: str) -> Rules: ...

    def nature(self, key: str) -> Nature: ...

    def opened(self, incident: IncidentRow, version: int | None) -> None:
        """Complete a new incident. `version` is that of the model, if not the present one."""


class Judged(NamedTuple):
    """Readings and their scores. `places` points into `keys`."""

    keys: Sequence[str | None]
    places: NDArray[np.int32]
    times: Floats
    values: Floats
    scores: Scores
    versions: NDArray[np.int64]
    columns: Sequence[str] = ()
    """Of a joint group, whose `values` are those of the most blamed."""

    def reading(self, row: int) -> Reading:
        return self.scores.reading(row, self.times.item(row), self.values.item(row), self.columns)


@dataclass(slots=True)
class Episode:
    since: float
    evidence: Evidence | None = None
    is_minor: bool = False
    wanted_since: float | None = None
    """From when its readings have passed `direction` and `min_change` without a break."""
    impact: Impact = field(default_factory=Impact)
    quiet: int = 0
    corrected: bool = False
    """What began it was put right, but the model has seen it and scores normal ones high."""


class SavedTracker(TypedDict):
    open: list[IncidentRow]
    openings: dict[str, list[float]]
    episodes: list[tuple[str, str, dict[str, Any]]]


class Tracker:
    def __init__(self, host: Host, shard: Shard) -> None:
        self.host = host
        self.open = OpenIncidents(shard["id"], shard["monitor"], shard["site"])
        self.episodes: dict[str, dict[str, Episode]] = {}
        """By series, then kind."""

    def advance(
        self, judged: Judged, conditions: Iterable[Condition], beyond_limit: Flags, places: dict[str, int], live: bool
    ) -> None:
        """Follow each series through its readings, but only while something is the matter with it."""
        changes: dict[str, dict[float, list[Condition]]] = defaultdict(lambda: defaultdict(list))
        for condition in conditions:
            changes[condition.series][condition.time].append(condition)
        concerned = np.zeros(len(judged.keys), bool)
        astir = filter(self._is_astir, {*self.episodes, *self.open.rows})
        concerned[[places[key] for key in (*changes, *astir) if key in places]] = True
        concerned[judged.places[beyond_limit]] = True
        for place, rows in _by_series(judged.places, concerned):
            key = judged.keys[place] or ""
            rules, own, at, times = self.host.rules(key), changes.get(key, {}), 0, judged.times[rows]
            for time in [time for time in own if not len(rows) or time < times[0]]:  # its pool has only now spoken
                for condition in own.pop(time):
                    self._begin(condition, live, judged.versions.item(0))
            breaches, turns = np.flatnonzero(beyond_limit[rows]), np.searchsorted(times, [*own])
            starts = sorted([*breaches.tolist(), *turns.tolist(), len(rows)])
            while (at := at if self._is_astir(key) else starts[bisect_left(starts, at)]) < len(rows):
                reading, version, at = judged.reading(rows[at]), judged.versions.item(rows[at]), at + 1
                self._step(key, rules, reading, own.get(reading.time, ()), live, version)

    def reconcile(
        self, conditions: Iterable[Condition], reached: Callable[[str], float | None], resolution: Resolution, why: str
    ) -> None:
        """Compare with all that the detector finds anomalous, after anything but a reading has changed its mind.

        `reached` gives the time of a model's last reading, or None while it is waiting to be rebuilt.
        """
        present = {(condition.series, condition.kind): condition for condition in conditions}
        for (key, kind), condition in present.items():
            self.episodes.setdefault(key, {}).setdefault(kind, Episode(condition.since, None, condition.is_minor))
        known = [(key, kind) for of in (self.episodes, self.open.rows) for key, kinds in of.items() for kind in kinds]
        for key, kind in dict.fromkeys(known):
            if kind in MODELLED and (key, kind) not in present and (time := reached(key)) is not None:
                self._forget(key, kind)
                # What a restatement of the newest reading opened stands until there is a later one.
                if (incident := self.open.get(key, kind)) and time > incident["opened_at"]:
                    self.open.close(key, kind, time, resolution, why)

    def adopt(self, stored: Sequence[IncidentRow], edition: object = None) -> None:
        """Take the store's word for what is open. With an `edition`, what it has closed meanwhile opens again."""
        held, self.open.rows = list(self.open), {}
        for row in stored:
            self.open.put(row)
            if row["kind"] in (*MODELLED, "limit", "absence"):
                since = row["opened_at"] - self.host.rules(row["series"]).min_duration
                self.episodes.setdefault(row["series"], {}).setdefault(row["kind"], Episode(since, None, row["minor"]))
        for row in held if edition else ():
            if row["kind"] != TROUBLE and not row["minor"] and not self.open.get(row["series"], row["kind"]):
                self.announce(row["series"], row["kind"], row["opened_at"], row["severity"], row["details"], edition)

    def announce(
        self,
        series: str,
        kind: str,
        time: float,
        severity: Severity,
        facts: Details,
        edition: object = None,
        version: int | None = None,
        minor: bool = False,
    ) -> IncidentRow:
        if kind not in ("limit", TROUBLE) and not minor:
            severity = self.host.rules(series).severity or severity
        incident = self.open.open(series, kind, time, severity, facts, edition, minor)
        self.host.opened(incident, version)
        return incident

    def announce_limit(
        self,
        series: str,
        rules: Rules,
        time: float,
        value: float,
        since: float,
        edition: object = None,
        version: int | None = None,
    ) -> IncidentRow:
        limits = (rules.below, rules.above) if math.isfinite(rules.below + rules.above) else None
        breach, unit = rules.breach(value), self.host.nature(series).unit
        facts = details([wording.limit(value, breach, unit, self.host.calendar.written(since))], value, limits)
        facts["limit"] = {breach.side: breach.limit}
        return self.announce(series, "limit", time, breach.severity, facts, edition, version)

    def escalate_limit(self, incident: IncidentRow, value: float, breach: Breach) -> None:
        news = wording.further_limit(value, breach, self.host.nature(incident["series"]).unit)
        incident["details"] = {**incident["details"], "limit": {breach.side: breach.limit}}
        self.open.update(incident, news, breach.severity)

    def absent(self, series: str, now: float, since: float, allowed: float) -> None:
        self.episodes.setdefault(series, {})["absence"] = Episode(since)
        reason = f"No reading since {self.host.calendar.written(since)}; one was due within {duration(allowed)}."
        self.announce(series, "absence", now, "warning", details([reason]))

    def trouble(self, subject: str, now: float, reason: str | None, severity: Severity = "warning") -> None:
        """Open the agent's own incident about `subject`, or with no `reason` end it."""
        if reason is None:
            self.end(trouble_key(subject), TROUBLE, now, "recovered", "Working again.")
        elif not self.open.get(trouble_key(subject), TROUBLE):
            self.announce(trouble_key(subject), TROUBLE, now, severity, details([reason]))

    def end(self, series: str, kind: str, time: float, resolution: Resolution, reason: str) -> None:
        self._forget(series, kind)
        self.open.close(series, kind, time, resolution, reason)

    def retire(self, series: str, time: float, reason: str, resolution: Resolution = "retired") -> None:
        for kind in [*self.episodes.get(series, ()), *self.open.rows.get(series, ())]:
            self.end(series, kind, time, resolution, reason)
        self.open.openings.pop(series, None)

    def episode(self, series: str, kind: str) -> Episode | None:
        return self.episodes.get(series, {}).get(kind)

    def anomaly(self, series: str) -> Condition | None:
        """What the series' model should find going on."""
        for kind in MODELLED:
            if episode := self.episode(series, kind):
                return Condition(series, kind, "anomalous", episode.since, 0, is_minor=episode.is_minor)
        return None

    def dump(self) -> SavedTracker:
        episodes = [(key, kind, asdict(own)) for key, kinds in self.episodes.items() for kind, own in kinds.items()]
        return {"open": list(self.open), "openings": self.open.openings, "episodes": episodes}

    def load(self, saved: SavedTracker) -> None:
        for key, kind, own in saved["episodes"]:
            evidence = own["evidence"] and Evidence(**own["evidence"])
            nested = {"evidence": evidence, "impact": Impact(**own["impact"])}
            self.episodes.setdefault(key, {})[kind] = Episode(**own | nested)
        self.open.openings = saved["openings"]
        for row in saved["open"]:
            self.open.put(row)

    def judge_anomaly(
        self,
        key: str,
        kind: str,
        reading: Reading,
        episode: Episode,
        live: bool,
        version: int | None = None,
        edition: object = None,
    ) -> IncidentRow | None:
        """Announce or escalate an anomalous series, as this reading warrants. Returns a new incident."""
        rules, written = self.host.rules(key), self.host.calendar.written
        is_news = reading.is_anomalous and rules.wants(reading.value, reading.expected)
        if is_news and episode.corrected:
            is_news = departures(reading.value, reading.low, reading.high) >= CLEAR_DEPARTURE
        if not is_news:
            episode.wanted_since = None
            return None
        since = episode.wanted_since = reading.time if episode.wanted_since is None else episode.wanted_since
        lasted, evidence = reading.time - episode.since, episode.evidence or Evidence()
        level = "info" if episode.is_minor else rules.severity or episode.impact.severity(lasted, evidence.sample_size)
        if incident := self.open.get(key, kind):
            if is_worse(level, incident):
                self.open.update(incident, wording.escalation(reading, self._unit(key, reading), level, lasted), level)
        elif live and reading.time - since >= rules.min_duration:
            episode.corrected = False
            reason = wording.anomaly(reading, self._unit(key, reading), evidence, written(since))
            facts = details([reason], reading.value, reading.band, evidence.sample_size)
            facts["blame"] = evidence.blame
            return self.announce(key, kind, reading.time, level, facts, edition, version, episode.is_minor)
        return None

    def _is_astir(self, key: str) -> bool:
        """Whether its next reading may be news. Of a minor incident only the detector has any, short of a loss."""
        own, rows = self.episodes.get(key, {}), self.open.rows.get(key, {})
        return own.keys() != rows.keys() or any(not rows[kind]["minor"] or own[kind].impact.lost for kind in own)

    def _step(
        self, key: str, rules: Rules, reading: Reading, changes: Sequence[Condition], live: bool, version: int
    ) -> None:
        if gone := self.episode(key, "absence"):
            news = f"Readings are back after {duration(reading.time - gone.since)}."
            self.end(key, "absence", reading.time, "recovered", news)
        if not reading.column:
            self._judge_limit(key, rules, reading, live, version)
        for kind in MODELLED:
            if episode := self.episode(key, kind):
                episode.impact.add(reading, self.host.nature(reading.column or key).measure)
                self.judge_anomaly(key, kind, reading, episode, live, version)
        for condition in changes:
            if condition.reading:
                self._begin(condition, live, version)
            else:
                self._conclude(condition, reading)
        if "anomaly" not in self.episodes.get(key, ()):
            self.open.close(key, "anomaly", reading.time, "recovered", "The next reading is normal.")

    def _judge_limit(self, key: str, rules: Rules, reading: Reading, live: bool, version: int) -> None:
        incident, episode = self.open.get(key, "limit"), self.episode(key, "limit")
        if breaks_limit(reading.value, rules.below, rules.above):
            episode = self.episodes.setdefault(key, {}).setdefault("limit", Episode(reading.time))
            episode.quiet = 0
            if live and not incident and reading.time - episode.since >= rules.min_duration:
                self.announce_limit(key, rules, reading.time, reading.value, episode.since, version=version)
            elif incident and is_worse((breach := rules.breach(reading.value)).severity, incident):
                self.escalate_limit(incident, reading.value, breach)
        elif episode:
            episode.quiet += 1
            if not incident or episode.quiet >= LIMIT_QUIET:
                news = wording.within_limit(reading.value, self.host.nature(key).unit, reading.time - episode.since)
                self.end(key, "limit", reading.time, "recovered", news)

    def _begin(self, condition: Condition, live: bool, version: int) -> None:
        key, kind, reading = condition.series, condition.kind, condition.reading
        assert reading
        rules, fresh = self.host.rules(key), Episode(condition.since)
        fresh.impact.add(reading, self.host.nature(reading.column or key).measure)
        episode, incident = self.episodes.setdefault(key, {}).setdefault(kind, fresh), self.open.get(key, kind)
        if incident and (condition.state == "further" or (incident["minor"] and not condition.is_minor)):
            if not rules.wants(reading.value, reading.expected):
                return
            news = wording.ending(reading, self._unit(key, reading), condition)
            self.open.close(key, kind, reading.time, "superseded", news)
            episode.wanted_since = min(episode.wanted_since or math.inf, reading.time - rules.min_duration)
        episode.evidence, episode.is_minor = condition.evidence, condition.is_minor
        self.judge_anomaly(key, kind, reading, episode, live, version)

    def _conclude(self, condition: Condition, reading: Reading) -> None:
        key, kind, written = condition.series, condition.kind, self.host.calendar.written
        if condition.state == "recovered" or condition.state == "new_normal":
            news = wording.ending(reading, self._unit(key, reading), condition)
            self.end(key, kind, reading.time, condition.state, news)
        elif condition.normal_at is not None and (incident := self.open.get(key, kind)):
            self.open.update(incident, wording.new_normal_soon(written(condition.since), written(condition.normal_at)))

    def _unit(self, key: str, reading: Reading) -> str:
        return self.host.nature(reading.column or key).unit

    def _forget(self, series: str, kind: str) -> None:
        if self.episodes.get(series, {}).pop(kind, None) and not self.episodes[series]:
            del self.episodes[series]


def _by_series(places: NDArray[np.int32], chosen: Flags) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """The rows of each chosen series, which may be none."""
    rows = np.flatnonzero(chosen[places])
    rows = rows[np.argsort(places[rows], kind="stable")]
    found = np.flatnonzero(chosen)
    return zip(found.tolist(), np.split(rows, np.searchsorted(places[rows], found[1:])), strict=False)
