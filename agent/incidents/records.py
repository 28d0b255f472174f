"""Incidents as rows of the store: the open ones of a shard, and what is done to a row."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...plugins import Incident, Severity, parse_series
from ...plugins.alert import SEVERITIES
from ...plugins.text import one_line
from ...plugins.units import HOUR
from ...store.rows import Details, IncidentRow, Resolution
from ..text import moment

# A series that opens this many incidents within this long is flapping.
FLAP_COUNT = 3
FLAP_SECONDS = HOUR
# An incident that lasts for months must not grow without bound. The explanation and the latest news are kept.
MOST_REASONS = 12
TROUBLE = "trouble"


def short_id(*parts: object) -> str:
    return hashlib.sha256("\x00".join(map(str, parts)).encode(errors="replace")).hexdigest()[:12]


def trouble_key(subject: str) -> str:
    """The series of the agent's own incident about `subject`."""
    return f"woodward:{subject}"


def details(
    reasons: list[str], value: float | None = None, expected: tuple[float, float] | None = None, sample_size: int = 0
) -> Details:
    return Details(
        value=None if value is None else float(value),
        expected=expected and [float(bound) for bound in expected],
        sample_size=int(sample_size),
        model_version=0,
        reasons=[one_line(reason) for reason in reasons],
        labels={},
    )


def is_worse(severity: Severity, row: IncidentRow) -> bool:
    return SEVERITIES.index(severity) > SEVERITIES.index(row["severity"])


def most_blamed(row: IncidentRow) -> str:
    """A joint group's column, or else the incident's own series."""
    return max(blame, key=blame.__getitem__) if (blame := row["details"].get("blame")) else row["series"]


def with_reason(facts: Details, reason: str) -> Details:
    first, *others = *facts["reasons"], one_line(reason)
    return {**facts, "reasons": [first, *others[1 - MOST_REASONS :]]}


def closed(row: IncidentRow, time: float, resolution: Resolution, reason: str) -> IncidentRow:
    facts: Details = {**with_reason(row["details"], reason), "resolution": resolution}
    return {**row, "resolved_at": max(time, row["opened_at"]), "details": facts, "revision": row["revision"] + 1}


def public(row: IncidentRow, url: str | None = None) -> Incident:
    """The incident as alerts and listings show it. `url` is the web page's."""
    return Incident.model_validate(
        {
            **row,
            **row["details"],
            "labels": parse_series(row["series"])[1] | row["details"]["labels"],
            "opened_at": moment(row["opened_at"]),
            "resolved_at": None if row["resolved_at"] is None else moment(row["resolved_at"]),
            "url": url and f"{url}/incidents/{row['id']}",
        }
    )


@dataclass
class OpenIncidents:
    """Of one shard. A series has at most one of each kind."""

    shard: int
    monitor: str
    site: str
    rows: dict[str, dict[str, IncidentRow]] = field(default_factory=dict)
    """By series, then kind."""
    openings: dict[str, list[float]] = field(default_factory=dict)
    """By series, when its last few opened."""
    changed: dict[str, IncidentRow] = field(default_factory=dict)
    """By id, until the shard takes them to store."""

    def __iter__(self) -> Iterator[IncidentRow]:
        """They may be closed meanwhile."""
        return iter([row for kinds in self.rows.values() for row in kinds.values()])

    def get(self, series: str, kind: str) -> IncidentRow | None:
        return self.rows.get(series, {}).get(kind)

    def put(self, row: IncidentRow) -> None:
        """Hold a row as open, in place of any other of its series and kind."""
        self.close(row["series"], row["kind"], row["opened_at"], "superseded", "A further incident took its place.")
        self.rows.setdefault(row["series"], {})[row["kind"]] = row

    def open(
        self,
        series: str,
        kind: str,
        time: float,
        severity: Severity,
        facts: Details,
        edition: object = None,
        minor: bool = False,
    ) -> IncidentRow:
        """`edition` tells apart incidents on one reading, which can be restated again and again."""
        recent = []
        if not minor:
            recent = self.openings[series] = [*self.openings.get(series, []), time][-FLAP_COUNT:]
        marks = filter(None, [edition, minor and "minor"])
        row = IncidentRow(
            id=short_id(self.monitor, self.site, series, kind, round(time * 1000), *marks),
            shard=self.shard,
            monitor=self.monitor,
            series=series,
            kind=kind,
            severity=severity,
            opened_at=time,
            resolved_at=None,
            revision=1,
            changed_at=time,
            interval=0.0,
            flapping=len(recent) == FLAP_COUNT and 0 <= time - recent[0] <= FLAP_SECONDS,
            quiet_until=None,
            acked_at=None,
            details={**facts, "labels": {"machine": self.site} if self.site else {}},
            minor=minor,
        )
        self.put(row)
        self.changed[row["id"]] = row
        return row

    def update(self, row: IncidentRow, reason: str, severity: Severity = "info") -> None:
        row["severity"] = severity if is_worse(severity, row) else row["severity"]
        row["details"], row["revision"] = with_reason(row["details"], reason), row["revision"] + 1
        self.changed[row["id"]] = row

    def close(self, series: str, kind: str, time: float, resolution: Resolution, reason: str) -> None:
        if row := self.rows.get(series, {}).pop(kind, None):
            self.changed[row["id"]] = closed(row, time, resolution, reason)
            if not self.rows[series]:
                del self.rows[series]
