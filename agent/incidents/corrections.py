"""What late and restated readings do to incidents: they can end one, break a limit, or make the newest anomalous."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...store.readings import Readings
from ...store.rows import IncidentRow
from ..detection.conditions import Condition, Reading
from ..quantities import quantities
from ..series.bands import CLEAR_DEPARTURE, departures
from ..series.frame import Flags, Floats
from . import wording
from .records import with_reason
from .rules import Rules, breaks_limit
from .tracker import LIMIT_QUIET, Episode, Tracker

CORRECTED = "With the late or corrected readings, nothing is wrong."


def end_corrected(tracker: Tracker, key: str, now: Readings, before: Floats) -> None:
    """End each incident that has no wrong reading left. `now` is the series' history, and `before` its old values."""
    rules = tracker.host.rules(key)
    for kind in ("anomaly", "limit"):
        if incident := tracker.open.get(key, kind):
            since = now.times >= incident["opened_at"]
            righted = _wrong(kind, rules, now._replace(values=before)) & ~_wrong(kind, rules, now)
            if (righted & since).any() and not (_wrong(kind, rules, now, CLEAR_DEPARTURE) & since).any():
                episode = tracker.episode(key, kind)
                tracker.end(key, kind, float(now.times[-1]), "recovered", CORRECTED)
                if episode and kind == "anomaly":
                    tracker.episodes.setdefault(key, {})[kind] = replace(episode, wanted_since=None, corrected=True)


def open_breaches(tracker: Tracker, key: str, now: Readings, before: Floats, edition: int) -> None:
    """An incident for each stretch beyond a limit that was none under the old values. It may be over already."""
    rules, times, known = tracker.host.rules(key), now.times, ~np.isnan(before)
    told = [(start, end) for start, _, end in _breaches(rules, times[known], before[known])]
    present = tracker.open.rows.get(key, {}).pop("limit", None)
    for start, opened_at, end in _breaches(rules, times, now.values):
        if any(start < other_end and other_start < end for other_start, other_end in told):
            continue
        if present and end > present["opened_at"]:
            break
        first, row, after = np.searchsorted(times, [start, opened_at, end]).tolist()
        incident = tracker.announce_limit(key, rules, opened_at, float(now.values[row]), start, edition)
        furthest = max(now.values[row:after].tolist(), key=lambda value: rules.breach(value).severity == "critical")
        if (breach := rules.breach(furthest)).severity != incident["severity"]:
            tracker.escalate_limit(incident, furthest, breach)
        _say_why(incident, float(before[first + np.argmax(before[first:after] != now.values[first:after])]))
        if after < len(times):
            news = wording.within_limit(now.values.item(after), tracker.host.nature(key).unit, end - start)
            tracker.open.close(key, "limit", end, "recovered", news)
        else:
            tracker.episodes.setdefault(key, {})["limit"] = Episode(start, quiet=LIMIT_QUIET - 1)
    if present:
        tracker.open.put(present)


def judge_newest(tracker: Tracker, condition: Condition, reading: Reading, before: float, edition: int) -> None:
    """A series' newest reading has a new value, clearly outside its band, which the detector has scored afresh."""
    key = condition.series
    episode = tracker.episode(key, "anomaly") or Episode(reading.time, condition.evidence, condition.is_minor)
    if incident := tracker.judge_anomaly(key, "anomaly", reading, episode, True, edition=edition):
        _say_why(incident, before)


def _say_why(incident: IncidentRow, before: float) -> None:
    (first,) = quantities(incident["details"].get("unit", ""), before)
    why = "came late" if np.isnan(before) else f"was restated; it first came as {first}"
    incident["details"] = with_reason(incident["details"], f"This reading {why}.")


def _breaches(rules: Rules, times: Floats, values: Floats) -> Iterator[tuple[float, float, float]]:
    """Runs beyond a limit that last `min_duration`: when each begins, has lasted, and is over (or infinity)."""
    edges = np.flatnonzero(np.diff(breaks_limit(values, rules.below, rules.above), prepend=False, append=False))
    for first, after in edges.reshape(-1, 2).tolist():
        if (lasted := np.searchsorted(times, times[first] + rules.min_duration)) < after:
            yield float(times[first]), float(times[lasted]), float(times[after]) if after < len(times) else np.inf


def _wrong(kind: str, rules: Rules, readings: Readings, margin: float = 0.0) -> Flags:
    if kind == "limit":
        return breaks_limit(readings.values, rules.below, rules.above)
    return departures(readings.values, readings.low, readings.high) > margin
