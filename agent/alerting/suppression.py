"""Why a notifier is not told of an incident. Every reason is stored with the incident."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...plugins import Severity
from ...plugins.alert import SEVERITIES
from ...store import Row
from ..config import Config
from ..matching import matches
from ..text import clock_time

SETTLING_READINGS = 12


@dataclass(frozen=True)
class Filter:
    """One notifier's view, at one moment."""

    config: Config
    notifier: str
    silences: Sequence[Row]
    now: float

    def reason(self, incident: Row) -> str | None:
        return (
            self.unrouted(incident["monitor"], incident["series"], incident["severity"])
            or self._maintenance(incident)
            or self.silence(incident)
        )

    def unrouted(self, monitor: str, series: str, severity: Severity) -> str | None:
        least = self.config.notifiers[self.notifier].sample.min_severity
        if SEVERITIES.index(severity) < SEVERITIES.index(least):
            return f"less severe than the notifier's min_severity, {least}"
        if not matches(self.config.routes[self.notifier].match, series, self._labels(monitor)):
            return "does not fit the notifier's match"
        return None

    def silence(self, incident: Row) -> str | None:
        """A silence holds if it is in force now, or was for the whole of an incident that is over."""
        began, ended = incident["opened_at"], incident["resolved_at"]
        for silence in self.silences:
            start, end = silence["starts_at"], silence["ends_at"]
            covers = start <= self.now < end or (ended is not None and start <= began and ended <= end)
            if covers and matches(silence["match"], incident["series"], self._labels(incident["monitor"])):
                return f"silence {silence['id']}, until {clock_time(end)}"
        return None

    def _maintenance(self, incident: Row) -> str | None:
        until, ended = incident["quiet_until"], incident["resolved_at"]
        # What was upset in the window takes a few readings after it to be seen to have recovered.
        if (
            until is not None
            and (self.now if ended is None else ended) <= until + SETTLING_READINGS * incident["interval"]
        ):
            return f"maintenance window, until {clock_time(until)}"
        return None

    def _labels(self, monitor: str) -> dict[str, str]:
        known = self.config.monitors.get(monitor)
        return (known.labels if known else {}) | {"monitor": monitor}
