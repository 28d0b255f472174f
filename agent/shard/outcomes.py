"""A detector's events become incidents, stored decisions and model versions."""

from collections.abc import Iterable
from typing import Any

from ...plugins.units import DAY, HOUR, WEEK
from ...store import Row
from ..alerting.incidents import TROUBLE
from ..detection.events import Decision, Event, Opened, Resolved, Trained, Updated
from ..text import sparkline
from .learning import quiet_until
from .state import State

# Series change one by one, but a version is of them all. It is made at most once an hour for each this many series,
# and at least once a day if due, so that a large monitor does not push yesterday's versions out of retention.
SERIES_PER_HOUR = 100
USUAL_RETRAINING = WEEK
DECISIONS_IN_REPORT = 20
# The kinds of incident of which a single reading tells whether they go on.
JUDGED_BY_READING = "anomaly", "limit"


def record(state: State, events: Iterable[Event], group: str | None = None, history: bool = False) -> None:
    """`group` names the joint group whose detector spoke. Incidents in `history` are not opened."""
    for event in events:
        key = group or state.series.key(event.series)
        match event:
            case Opened() if history:
                if event.kind in JUDGED_BY_READING:
                    unborn = {"severity": event.severity, "details": details_of(state, key, event), "corrected": False}
                    state.book.unborn.setdefault(key, {})[event.kind] = unborn
            case Opened():
                begin(state, key, event.kind, event.time, event.severity, details_of(state, key, event))
            case Updated():
                state.book.update(key, event.kind, event.severity, event.reason)
            case Resolved():
                state.book.end(key, event.kind, event.time, event.resolution, event.reason)
            case Decision():
                _decided(state, key, event)
            case Trained():
                _trained(state, event)


def details(state: State, reason: str, value: Any = None, expected: Any = None, sample_size: int = 0) -> Row:
    return {
        "value": None if value is None else float(value),
        "expected": expected and [float(bound) for bound in expected],
        "sample_size": int(sample_size),
        "model_version": state.facts.version,
        "reasons": [reason],
    }


def begin(state: State, key: str, kind: str, time: float, severity: str, facts: Row, edition: int = 0) -> None:
    own = state.record_of(key)
    interval = state.watch.interval or (0.0 if own is None else float(own["gap"]))
    quiet = quiet_until(state, key, time, interval)
    state.book.begin(key, kind, time, severity, facts, interval=interval, quiet_until=quiet, edition=edition)


def trouble_key(subject: str) -> str:
    return f"woodward:{subject}"


def trouble(state: State, subject: str, reason: str | None, severity: str = "warning") -> None:
    """Open the agent's own incident about `subject`, or with no `reason` end it."""
    key = trouble_key(subject)
    if reason is None:
        state.book.end(key, TROUBLE, state.now, "recovered", "Working again.")
    elif not state.book.get(key, TROUBLE):
        begin(state, key, TROUBLE, state.now, severity, details(state, reason))


def new_version(state: State, reason: str) -> None:
    facts = state.facts
    facts.version += 1
    report = {"verdicts": facts.verdicts, "decisions": facts.decisions}
    state.changes.versions.append({"version": facts.version, "reason": reason, "report": report})
    facts.verdicts, facts.decisions = {}, []


def decision_note(key: str, decision: Decision) -> Row:
    return {
        "time": float(decision.time),
        "kind": decision.verdict,
        "series": key,
        "first_time": float(decision.start),
        "last_time": float(decision.end),
        "readings": int(decision.readings),
        "text": decision.reason,
    }


def details_of(state: State, key: str, event: Opened) -> Row:
    template = state.logs and state.logs.title(key)
    return details(state, "", event.value, event.expected, event.sample_size) | {
        "reasons": [*event.reasons, *([f"The message: {template}"] if template else [])],
        "blame": {column: float(share) for column, share in event.blame.items()},
        "sparkline": sparkline(event.recent),
    }


def _decided(state: State, key: str, decision: Decision) -> None:
    facts = state.facts
    state.changes.notes.append(decision_note(key, decision))
    line = f"{key}: {decision.reason}"
    if line in facts.decisions:  # retraining goes over the history again, and repeats what was decided at the time
        return
    facts.verdicts[decision.verdict] = facts.verdicts.get(decision.verdict, 0) + 1
    if decision.verdict != "safe":
        facts.decisions = [*facts.decisions, line][-DECISIONS_IN_REPORT:]


def _trained(state: State, event: Trained) -> None:
    facts = state.facts
    if event.cause == "operator" or (event.cause == "first training" and facts.version):
        return
    if event.cause == "schedule":
        spacing = (state.watch.retrain_every or USUAL_RETRAINING) / 2
    else:
        spacing = min(HOUR * max(len(state.series) / SERIES_PER_HOUR, 1), DAY)
    last = facts.versioned.get(event.cause)
    if last is None or event.time >= last + spacing or (last > event.time and last > state.clock):
        facts.versioned[event.cause] = float(event.time)
        new_version(state, event.cause)
