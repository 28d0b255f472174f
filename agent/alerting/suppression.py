"""Why a notifier is not told of an incident. Every reason is stored with the incident."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from ...plugins import Severity
from ...plugins.alert import SEVERITIES
from ...store import Row
from ..config import Config
from ..config.schema import Defaults
from ..matching import matches
from ..series.windows import window_ends
from ..text import clock_time

NOTICE_SERIES = "woodward:notice"
NOT_NOTIFIED = "the monitor is no longer run, or no longer notifies this notifier"


@dataclass(frozen=True)
class Filter:
    """One notifier's view, at one moment."""

    config: Config
    notifier: str
    monitors: Mapping[str, Defaults]
    """Those that are run, by this agent or another, and that notify this notifier."""
    silences: Sequence[Row]
    now: float

    def reason(self, incident: Row) -> str | None:
        if incident["monitor"] not in self.monitors:
            return NOT_NOTIFIED
        return (
            self._unrouted(incident["monitor"], incident["series"], incident["severity"])
            or self._opened_in_maintenance(incident)
            or self.muted(incident)
        )

    def muted(self, incident: Row) -> str | None:
        """What also holds back the updates and reminders of an alert that has fired."""
        return self._silence(incident) or (self._in_maintenance(incident) if not incident["resolved_at"] else None)

    def notice_reason(self, monitor: str, severity: Severity) -> str | None:
        notice = {"monitor": monitor, "series": NOTICE_SERIES, "resolved_at": None}
        return self._unrouted(monitor, NOTICE_SERIES, severity) or self._silence(notice)

    def _unrouted(self, monitor: str, series: str, severity: Severity) -> str | None:
        least = self.config.notifiers[self.notifier].sample.min_severity
        if SEVERITIES.index(severity) < SEVERITIES.index(least):
            return f"less severe than the notifier's min_severity, {least}"
        if not matches(self.config.routes[self.notifier].match, series, self._labels(monitor)):
            return "does not fit the notifier's match"
        return None

    def _silence(self, incident: Row) -> str | None:
        """A silence holds if it is in force now, or was until the end of an incident that no one has heard of."""
        ended = incident["resolved_at"]
        for silence in self.silences:
            start, end = silence["starts_at"], silence["ends_at"]
            held = ended is not None and ended <= end
            held = held and (start <= incident["opened_at"] or silence["id"] in (incident["suppressed"] or ""))
            if (held or start <= self.now < end) and matches(
                silence["match"], incident["series"], self._labels(incident["monitor"])
            ):
                return f"silence {silence['id']}, until {clock_time(end)}"
        return None

    def _opened_in_maintenance(self, incident: Row) -> str | None:
        until = incident["quiet_until"]
        if until is not None and (incident["resolved_at"] or self.now) <= until:
            return f"maintenance window, quiet until {clock_time(until)}"
        return None

    def _in_maintenance(self, incident: Row) -> str | None:
        options = self.monitors[incident["monitor"]]
        for window in (window for window in options.maintenance if matches(window.match, incident["series"])):
            (end,) = window_ends(window.schedule, window.duration, ZoneInfo(options.timezone), np.array([self.now]))
            if not np.isnan(end):
                return f"maintenance window, until {clock_time(end)}"
        return None

    def _labels(self, monitor: str) -> dict[str, str]:
        return (self.monitors[monitor].labels if monitor in self.monitors else {}) | {"monitor": monitor}
