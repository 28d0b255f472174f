"""What a detector reports. `series` is a slot number and `time` is data time."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...plugins.alert import Severity

Kind = Literal["anomaly", "limit", "absence", "creep"]


@dataclass(frozen=True, slots=True)
class Opened:
    """An incident begins. A series has at most one open incident of each kind."""

    series: int
    time: float
    kind: Kind
    severity: Severity
    value: float | None
    expected: tuple[float, float] | None
    sample_size: int
    reasons: list[str]
    """Sentences that do not name the series; the first is the explanation."""
    recent: list[float] = field(default_factory=list)
    """The last few readings, ending with this one."""
    blame: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Updated:
    """News of an open incident: it escalated, or will soon be accepted as the new normal."""

    series: int
    time: float
    kind: Kind
    severity: Severity
    reason: str


@dataclass(frozen=True, slots=True)
class Resolved:
    series: int
    time: float
    kind: Kind
    resolution: Literal["recovered", "new_normal", "accepted", "superseded", "retired"]
    """`superseded` is followed at once by an `Opened`, for a further and different anomaly."""
    reason: str


@dataclass(frozen=True, slots=True)
class Decision:
    """What the guard did with the readings from `start` to `end`, and why."""

    series: int
    time: float
    verdict: Literal["safe", "unsafe", "routine", "new_normal", "rejected"]
    """`rejected` means that a retrained candidate failed its replay, and the old model stays."""
    start: float
    end: float
    readings: int
    reason: str


@dataclass(frozen=True, slots=True)
class Trained:
    """A series' model changed in a way that deserves a new version."""

    series: int
    time: float
    cause: Literal["first training", "schedule", "drift", "new normal", "operator"]


Event = Opened | Updated | Resolved | Decision | Trained


@dataclass(frozen=True, slots=True)
class Observations:
    """One item per reading given, NaN while a series is too young to judge, and the events in the readings' order."""

    score: NDArray[np.float32]
    """Evidence over the threshold in force: 1 or more is anomalous."""
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    events: list[Event]
