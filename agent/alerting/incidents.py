"""The open incidents of one shard, as rows of the store's `incidents` table."""

import hashlib
from typing import Any

from ...plugins import Incident, parse_series
from ...plugins.alert import SEVERITIES
from ...plugins.text import one_line
from ...plugins.units import HOUR
from ...store import Row
from ..text import moment

# A series that opens this many incidents within this long is flapping.
FLAP_COUNT = 3
FLAP_SECONDS = HOUR
# An incident that lasts for months must not grow without bound. The explanation and the latest news are kept.
MOST_REASONS = 12
TROUBLE = "trouble"
_SAVED = "open", "unborn", "unconfirmed", "openings"


def short_id(*parts: object) -> str:
    return hashlib.sha256("\x00".join(map(str, parts)).encode(errors="replace")).hexdigest()[:12]


def public(row: Row, url: str | None = None) -> Incident:
    """The incident as alerts and listings show it. `url` is the web page's."""
    details = row["details"]
    return Incident(
        **{name: row[name] for name in ("id", "monitor", "series", "kind", "severity")},
        **details | {"labels": parse_series(row["series"])[1] | details["labels"]},
        opened_at=moment(row["opened_at"]),
        resolved_at=None if row["resolved_at"] is None else moment(row["resolved_at"]),
        url=url and f"{url}/incidents/{row['id']}",
    )


def with_reason(details: Row, reason: str, **changes: Any) -> Row:
    reasons = [*details["reasons"], one_line(reason)]
    return details | changes | {"reasons": reasons[:1] + reasons[1:][1 - MOST_REASONS :]}


class Book:
    """A series has at most one open incident of each kind. Every change is put in `changed`, by id."""

    def __init__(self, monitor: str, site: str) -> None:
        self._monitor, self._site = monitor, site
        self.open: dict[str, dict[str, Row]] = {}
        """By series, then kind."""
        self.unborn: dict[str, dict[str, Row]] = {}
        """The same, for what only the detector has open: it began in history, or its readings were corrected."""
        self.unconfirmed: dict[str, dict[str, None]] = {}
        """The same, for what a restated reading opened, of which the detector knows nothing."""
        self.openings: dict[str, list[float]] = {}
        self.changed: dict[str, Row] = {}

    def get(self, series: str, kind: str) -> Row | None:
        return self.open.get(series, {}).get(kind)

    def begin(
        self,
        series: str,
        kind: str,
        time: float,
        severity: str,
        details: Row,
        *,
        interval: float = 0.0,
        quiet_until: float | None = None,
        edition: int = 0,
    ) -> None:
        """`edition` tells apart incidents on one reading, which can be restated again and again."""
        self.end(series, kind, time, "superseded", "A further incident took its place.")
        recent = self.openings[series] = [*self.openings.get(series, []), time][-FLAP_COUNT:]
        reasons = [one_line(reason) for reason in details["reasons"]]
        row = {
            "id": short_id(self._monitor, self._site, series, kind, round(time * 1000), *filter(None, [edition])),
            "monitor": self._monitor,
            "series": series,
            "kind": kind,
            "severity": severity,
            "opened_at": time,
            "resolved_at": None,
            "revision": 1,
            "interval": interval,
            "flapping": len(recent) == FLAP_COUNT and time - recent[0] <= FLAP_SECONDS,
            "quiet_until": quiet_until,
            "details": details | {"reasons": reasons, "labels": {"machine": self._site} if self._site else {}},
        }
        self.open.setdefault(series, {})[kind] = self.changed[row["id"]] = row

    def update(self, series: str, kind: str, severity: str, reason: str) -> None:
        if row := self.get(series, kind):
            worst = max(row["severity"], severity, key=SEVERITIES.index)
            self.open[series][kind] = self._revised(row, severity=worst, details=with_reason(row["details"], reason))

    def end(self, series: str, kind: str, time: float, resolution: str, reason: str) -> None:
        _take(self.unborn, series, kind)
        _take(self.unconfirmed, series, kind)
        if row := _take(self.open, series, kind):
            details = with_reason(row["details"], reason, resolution=resolution)
            self._revised(row, resolved_at=max(time, row["opened_at"]), details=details)

    def retire(self, series: str, time: float, resolution: str, reason: str) -> None:
        for kind in [*self.unborn.get(series, {}), *self.open.get(series, {})]:
            self.end(series, kind, time, resolution, reason)
        self.openings.pop(series, None)

    def dump(self) -> Row:
        return {name: getattr(self, name) for name in _SAVED}

    def load(self, saved: Row) -> None:
        vars(self).update({name: saved[name] for name in _SAVED})

    def _revised(self, row: Row, **changes: Any) -> Row:
        revised = self.changed[row["id"]] = row | changes | {"revision": row["revision"] + 1}
        return revised


def _take(by_series: dict[str, dict[str, Any]], series: str, kind: str) -> Any:
    kinds = by_series.get(series, {})
    taken = kinds.pop(kind, None)
    if not kinds:
        by_series.pop(series, None)
    return taken
