"""Why a reading did or did not alert.

The store has its value, band, incidents, deliveries and the guard's decisions, and they have the last word. Only its
score is not kept. That depends on the monitor's other series, so it comes from replaying them all up to the reading.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from ...plugins.options import format_duration
from ...plugins.units import DAY, HOUR, WEEK
from ...store.rows import IncidentRow
from ..config import MonitorConfig
from ..detection.conditions import MODELLED
from ..detection.settings import COOLDOWN_READINGS
from ..errors import NotFoundError, UserError
from ..incidents.rules import Rules, breaks_limit
from ..service import Service, charts, deliveries, reports, traces
from ..shard.state import Changes
from ..text import iso, numbers
from .logs import log_defaults
from .stored import History, source_limits

# The reading that is meant is looked for within this many intervals.
NEAR_INTERVALS = 12
# A stored band is rounded to a sixteenth of its width, so one that is off by twice that came from another model.
SAME_BAND = 1 / 8
# What a reading scores that reached the threshold, and was still not sent.
HELD_SCORE = 0.99

Cause = Literal[
    "incident",
    "detect",
    "young",
    "direction",
    "min_change",
    "min_duration",
    "false_alarms",
    "routine",
    "normal",
    "unknown",
]


class Explanation(TypedDict):
    monitor: str
    series: str
    time: str | None
    value: float
    expected: list[float] | None
    score: float | None
    """Evidence over the monitor's threshold."""
    incidents: list[str]
    cause: Cause
    reasons: list[str]
    caveats: list[str]
    to_replay: int
    """About how many readings a replay for the score would take, if it was asked to make none."""


class _Score(NamedTuple):
    score: float | None = None
    caveats: tuple[str, ...] = ()
    to_replay: int = 0


@dataclass(frozen=True)
class _Case:
    service: Service
    subject: charts.Subject
    time: float
    value: float
    low: float
    high: float

    @property
    def options(self) -> MonitorConfig:
        return self.service.config.monitors[self.subject.shard["monitor"]]

    @property
    def judged_as(self) -> str:
        return self.subject.judged_as[-1]

    @property
    def has_band(self) -> bool:
        return math.isfinite(self.low + self.high)

    def written(self, time: float) -> str:
        return self.options.calendar().written(time)

    def distance(self, start: float, end: float) -> float:
        """Of its value from the series' median between two times."""
        values = charts.readings(self.service, self.subject.shard, [self.subject.key], start, end).values
        return abs(self.value - float(np.median(values))) if len(values) else math.inf

    def incidents(self, ahead: float = 0.0, behind: float = 0.0) -> list[IncidentRow]:
        shards, keys = self.service.siblings(self.subject.shard), self.subject.judged_as
        return self.service.store.incidents.find(
            shards=shards, series=keys, since=self.time - behind, until=self.time + ahead
        )


def explain(service: Service, subject: charts.Subject, at: float | None, replay: bool = True) -> Explanation:
    """Of the reading nearest to `at`, or the last."""
    case = _case(service, subject, at)
    score, caveats, to_replay = _score(case, replay)
    covering = case.incidents()
    if announced := [row for row in covering if not row["minor"]]:
        cause, why = "incident", [sentence for row in announced for sentence in _fate(case, row, score)]
    else:
        cause, text = _hindrance(case, score, is_minor=bool(covering))
        why = [text, *_what_followed(case), *_what_was_learned(case)]
    return Explanation(
        monitor=subject.shard["monitor"],
        series=case.subject.key,
        time=iso(case.time),
        value=case.value,
        expected=[case.low, case.high] if case.has_band else None,
        score=score,
        incidents=[row["id"] for row in covering],
        cause=cause,
        reasons=[*_figures(case, score), *why, *_verdicts(case)],
        caveats=list(caveats),
        to_replay=to_replay,
    )


def _case(service: Service, subject: charts.Subject, at: float | None) -> _Case:
    if columns := (subject.row or {}).get("columns"):  # a joint group has no readings of its own
        subject = charts.subject(service, subject.shard["monitor"], columns[0], subject.shard["site"])
    meant, reach = subject.last_time if at is None else at, NEAR_INTERVALS * subject.interval
    found = charts.readings(service, subject.shard, [subject.key], meant - reach, meant + reach)
    if not len(found.times):
        written = service.config.monitors[subject.shard["monitor"]].calendar().written
        raise NotFoundError(
            f"{subject.key} has no stored reading near {written(meant)}; its last is of {written(subject.last_time)}, "
            "`keep_history` says how long they are kept, and `absent_after` when a gap is an incident"
        )
    row = int(np.abs(found.times - meant).argmin())
    return _Case(service, subject, *(column[row].item() for column in found[1:]))


def _score(case: _Case, replay: bool) -> _Score:
    """The last reading's is in the overview."""
    latest = charts.subject(case.service, case.subject.shard["monitor"], case.judged_as, case.subject.shard["site"]).row
    if latest and latest["time"] == case.time:
        return _Score(latest["score"])
    history = replace(
        History.of(case.service, case.subject.shard["monitor"], case.subject.shard["site"]), end=case.time
    )
    if not replay:
        return _Score(
            None, (f"Its score is not stored, and takes a replay of about {history.size:,} readings.",), history.size
        )
    try:
        with history.turn():
            score, low, high = _replayed(history, case)
    except UserError as error:
        return _Score(None, (f"Its score is not stored, and {error}.",))
    caveats = ["The score is from a replay of the monitor's history.", *history.caveats()]
    is_same = abs(low - case.low) + abs(high - case.high) <= 2 * SAME_BAND * (case.high - case.low) + 1e-6 * abs(low)
    if case.has_band and not is_same and case.judged_as == case.subject.key:
        caveats.append("The replay expected another range than the agent did, so the agent's score was not this one.")
    return _Score(score if math.isfinite(score) else None, tuple(caveats))


def _replayed(history: History, case: _Case) -> tuple[float, float, float]:
    found = [(math.nan, math.nan, math.nan)]

    def listen(changes: Changes) -> None:
        for judged in changes.judged:
            for row in np.flatnonzero(judged.times == case.time).tolist():
                if judged.keys[judged.places[row]] == case.judged_as:
                    found.append(
                        (judged.scores.score.item(row), judged.scores.low.item(row), judged.scores.high.item(row))
                    )

    if errors := history.trial({}).run(listen).errors:
        raise UserError(f"the replay failed: {errors[0]}")
    return found[-1]


def _figures(case: _Case, score: float | None) -> Iterator[str]:
    band = "; {} to {} was expected".format(*numbers(case.low, case.high)) if case.has_band else ""
    yield f"At {case.written(case.time)}, {case.subject.key} was {case.value:,.15g}{band}."
    if case.judged_as != case.subject.key:
        yield f"It is judged with the other columns of {case.judged_as}, which have one score."
    if score is not None:
        yield f"Its score was {math.floor(score * 100) / 100:.2f}, against a threshold of 1."


def _fate(case: _Case, incident: IncidentRow, score: float | None) -> Iterator[str]:
    (row,) = reports.incident_rows(case.service, [incident])
    yield f"It is in the {row['severity']} incident {row['id']}: {row['reasons'][0]}"
    if incident["kind"] in MODELLED and score is not None and score < 1:
        if incident["opened_at"] == case.time:
            yield "It is under the threshold by itself, and over it once pooled with the related series read after it."
        else:
            yield "It is under the threshold, but an incident ends only after a run of normal readings."
    sent = deliveries.in_words(deliveries.handling(case.service, incident), row["suppressed"])
    yield from (f"{line}." for line in dict.fromkeys(sent))
    if not sent:
        yield "Nothing was sent: the monitor had no notifier; see `notify`."


def _hindrance(case: _Case, score: float | None, is_minor: bool) -> tuple[Cause, str]:
    """The first thing, on a reading's way to an incident, that stopped it."""
    defaults = log_defaults(case.service, case.subject.shard).get(case.judged_as, {})
    above = source_limits(case.service, case.subject.shard["monitor"]).get(case.subject.key.partition("{")[0], math.inf)
    own = case.options.rules_for(case.subject.key, above=above)
    rules = case.options.rules_for(case.judged_as, **defaults)
    is_beyond, is_outside = (
        breaks_limit(case.value, own.below, own.above),
        case.value < case.low or case.value > case.high,
    )
    is_over = score is not None and score >= 1
    if is_beyond:
        return _too_brief(own, "It is beyond a hard limit")
    if not rules.detect:
        return "detect", "It was not judged, because of `detect: false`, and it broke no hard limit."
    if score is None and not case.has_band and not is_minor:
        return "young", "It was too young to judge: the series had too few readings, or too few of such a day."
    if (is_outside or is_over) and (unwanted := _unwanted(case, rules)):
        return unwanted
    if not is_minor and (routine := _routine(case)):
        return "routine", routine
    if score is not None and HELD_SCORE <= score < 1 and (earlier := _what_preceded(case)):
        return (
            "false_alarms",
            f"It comes soon after the incident {earlier}, and would have to be stronger to alert again.",
        )
    if is_minor or (is_outside and score is not None and not is_over):
        budget = reports.budget(case.options, case.subject.interval)
        what = "It was recorded as a minor anomaly" if is_minor else "It is outside the expected range"
        return "false_alarms", f"{what}, but stayed under the threshold that the budget sets: `false_alarms: {budget}`."
    if is_over:
        return _too_brief(rules, "It is over the threshold")
    if is_outside:
        return "unknown", "It is outside the expected range, and opened no incident; its score would say why."
    return "normal", "It is normal, so there was nothing to send."


def _unwanted(case: _Case, rules: Rules) -> tuple[Cause, str] | None:
    expected = (case.low + case.high) / 2
    if not Rules(direction=rules.direction).wants(case.value, expected):
        side = "above" if case.value > expected else "below"
        return "direction", f"It is {side} what was expected, which `direction: {rules.direction}` ignores."
    if not rules.wants(case.value, expected):
        least = f"{rules.min_change_share * 100:g}%" if rules.min_change_share else f"{rules.min_change:g}"
        off = numbers(abs(case.value - expected))[0]
        return "min_change", f"It is about {off} from what was expected, which `min_change: {least}` ignores."
    return None


def _too_brief(rules: Rules, what: str) -> tuple[Cause, str]:
    if rules.min_duration:
        return "min_duration", f"{what}, but had not lasted for `min_duration: {format_duration(rules.min_duration)}`."
    return "unknown", (
        f"{what} under the present config, yet the store has no incident. The agent may have read it as history, "
        "which alerts no one, or judged it under another config or model."
    )


def _routine(case: _Case) -> str | None:
    """One learned for this time, give or take the hour by which clocks change, that the value is more like than not."""
    shards, keys = case.service.siblings(case.subject.shard), case.subject.judged_as
    for note in case.service.store.notes.decisions(shards, keys, (-math.inf, case.time), without=["safe", "unsafe"]):
        if note["kind"] != "routine" or note["time"] >= case.time:
            continue
        if period := {"day": DAY, "week": WEEK}.get(note["text"].rpartition(" ")[2]):
            is_then = (case.time - note["first_time"] + HOUR) % period <= note["last_time"] - note[
                "first_time"
            ] + 2 * HOUR
        else:
            calendar = case.options.calendar()
            is_then = len(set(calendar.days(calendar.local(np.array([case.time, note["first_time"]])))[1])) == 1
        if is_then and case.distance(note["first_time"], note["last_time"]) < case.distance(case.time - DAY, case.time):
            return f"It comes at the time of a learned routine: the guard {note['text']}."
    return None


def _what_preceded(case: _Case) -> str | None:
    recent = case.incidents(behind=COOLDOWN_READINGS * case.subject.interval)
    return next((row["id"] for row in reversed(recent) if row["kind"] in MODELLED and not row["minor"]), None)


def _what_followed(case: _Case) -> Iterator[str]:
    ahead = case.options.rules_for(case.judged_as).min_duration + NEAR_INTERVALS * case.subject.interval
    if later := next((row for row in case.incidents(ahead) if not row["minor"]), None):
        yield f"The incident {later['id']} opened soon after, at {case.written(later['opened_at'])}."


def _what_was_learned(case: _Case) -> Iterator[str]:
    earlier = charts.periods(case.service, case.subject, -math.inf, case.time - case.subject.interval)
    if learned := [period for period in earlier if period["state"] == "learned"]:
        since = case.written(case.service.time(learned[-1]["from"] or ""))
        how = "were accepted as normal" if learned[-1]["reason"] == traces.ACCEPTED else "the guard learned"
        yield f"What is expected takes in the unusual readings from {since}, which {how}."


def _verdicts(case: _Case) -> Iterator[str]:
    yield from (period["reason"] for period in charts.periods(case.service, case.subject, case.time, case.time))
