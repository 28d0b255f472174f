"""An incident's sentences, for someone who has just been woken. `since` is a time as `Calendar.written` gives it."""

from ...plugins import Severity
from ..detection.conditions import Condition, Evidence, Reading
from ..quantities import against, quantities
from ..text import duration
from .rules import Breach


def anomaly(reading: Reading, unit: str, evidence: Evidence, since: str) -> str:
    finding = evidence.finding and f": {evidence.finding}"
    return f"{_departure(reading, unit, evidence.basis)}{finding}, since {since}."


def escalation(reading: Reading, unit: str, severity: Severity, lasted: float) -> str:
    return f"Now {severity}: {_departure(reading, unit)}, after {duration(lasted)}."


def new_normal_soon(since: str, deadline: str) -> str:
    return f"Still anomalous since {since}. Unless it recovers, it will be accepted as the new normal at {deadline}."


def limit(value: float, breach: Breach, unit: str, since: str) -> str:
    return f"{_beyond(value, breach, unit)}, since {since}."


def further_limit(value: float, breach: Breach, unit: str) -> str:
    return f"Now {breach.severity}: {_beyond(value, breach, unit)}."


def within_limit(value: float, unit: str, lasted: float) -> str:
    return f"Back within the limit at {quantities(unit, value)[0]} after {duration(lasted)}."


def ending(reading: Reading, unit: str, condition: Condition) -> str:
    value, after = quantities(unit, reading.value)[0], f"after {duration(reading.time - condition.since)}"
    if condition.routine:
        return (
            f"Over {after}. It keeps happening at this time of the {condition.routine}, so it is being learned as a "
            "routine and will not alert again. To refuse, set `accept_after: never` for it and run `woodward retrain`."
        )
    if condition.state == "anomalous":
        return f"Not recovered: {after}, it has passed the monitor's threshold and goes on as a new incident."
    if condition.state == "further":
        return f"Not recovered: {after}, a further anomaly takes its place."
    if condition.state == "new_normal":
        still = f"{reading.column} still at {value}".lstrip()
        return f"Not recovered: {still} {after}, which is now accepted as the new normal."
    # In a joint group, the column that is now the most blamed need not be the one that was at fault.
    return f"Back to normal {after}." if reading.column else f"Back to normal at {value} {after}."


def _beyond(value: float, breach: Breach, unit: str) -> str:
    shown, limit = quantities(unit, value, breach.limit)
    return f"{shown} is {breach.side} the limit of {limit}"


def _departure(reading: Reading, unit: str, basis: str = "") -> str:
    subject = reading.column and f"{reading.column} at "
    if not (reading.value < reading.low or reading.value > reading.high):
        return f"{subject}{quantities(unit, reading.value)[0]} is unusual"
    value, expected = against(unit, reading.value, reading.low, reading.high)
    return f"{subject}{value} is {'above' if reading.value > reading.high else 'below'} the {expected} expected{basis}"
