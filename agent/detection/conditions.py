"""What a detector takes and reports. `series` is a key, or a joint group's name. Times are data times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict, get_args

import numpy as np
from numpy.typing import NDArray

from ..series.frame import Flags, Floats, Frame
from .layout import record

Kind = Literal["anomaly", "creep"]
MODELLED: tuple[Kind, ...] = get_args(Kind)
"""The kinds of incident that come from a detector."""


class Reading(NamedTuple):
    """One reading, with its row of `Scores`."""

    time: float
    value: float
    score: float
    is_anomalous: bool
    expected: float
    low: float
    high: float
    size: float
    column: str = ""
    """For a joint group, the one that these figures are of."""

    @property
    def band(self) -> tuple[float, float] | None:
        return (self.low, self.high) if math.isfinite(self.low + self.high) else None


@dataclass(frozen=True, slots=True)
class Evidence:
    """Why a series was found anomalous."""

    sample_size: int = 0
    basis: str = ""
    """What the expected range rests on, as it follows the word "expected": " at this time of day"."""
    finding: str = ""
    """A clause that says what is wrong: "it changed suddenly"."""
    blame: dict[str, float] = field(default_factory=dict)
    """For a joint group, each column's share."""


@dataclass(frozen=True, slots=True)
class Condition:
    """How a series stands as of its reading at `time`."""

    series: str
    kind: Kind
    state: Literal["anomalous", "further", "recovered", "new_normal"]
    """`anomalous` comes again when a minor anomaly passes the threshold. `further` is a different one meanwhile."""
    since: float
    """When it began to be anomalous."""
    time: float
    evidence: Evidence | None = None
    reading: Reading | None = None
    """With `evidence`, the one at `time`. It may be of an earlier frame, if its pool has only now been heard out."""
    is_minor: bool = False
    """It is under the monitor's threshold: worth recording and guarding against, but not worth sending."""
    normal_at: float | None = None
    """Given once, with `anomalous`: it will soon be taken for the new normal, at this time."""
    routine: str | None = None
    """With `recovered`: it is expected from now on every "day", "week" or "month"."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What the guard did with the readings from `start` to `end`, and why."""

    series: str
    time: float
    verdict: Literal["safe", "unsafe", "routine", "new_normal", "rejected"]
    """`rejected` means that a retrained candidate failed its replay, and the old model stays."""
    start: float
    end: float
    readings: int
    reason: str


@dataclass(frozen=True, slots=True)
class Trained:
    """On its reading at `time`, a series' model changed in a way that deserves a new version."""

    series: str
    time: float
    cause: Literal["first training", "schedule", "drift", "new normal", "operator"]


class Scores(NamedTuple):
    """A row for each reading of a frame; NaN while its series is too young to judge."""

    score: NDArray[np.float32]
    """Evidence over the monitor's threshold: 1 or more is worth sending."""
    is_anomalous: Flags
    """Whatever the threshold."""
    expected: Floats
    low: Floats
    high: Floats
    size: Floats
    """How far it is from `expected`, in half-widths of the range. NaN if that has no width."""
    column: NDArray[np.int32]
    """For a joint group, the column that the other figures are of: the one most to blame."""

    @classmethod
    def blank(cls, rows: int) -> "Scores":
        expected, low, high, size = np.full((4, rows), np.nan)
        score, is_anomalous = np.full(rows, np.nan, np.float32), np.zeros(rows, bool)
        return cls(score, is_anomalous, expected, low, high, size, np.zeros(rows, np.int32))

    def reading(self, row: int, time: float, value: float, columns: Sequence[str] = ()) -> Reading:
        """`columns` are a joint group's."""
        score, is_anomalous, expected, low, high, size, column = (figures.item(row) for figures in self)
        name = columns[int(column)] if columns else ""
        return Reading(time, value, score, bool(is_anomalous), expected, low, high, size, name)


class Verdicts(NamedTuple):
    scores: Scores
    conditions: list[Condition]
    """Every change, in the readings' order."""
    training: list[Decision | Trained]
    """In the readings' order."""


class History(NamedTuple):
    """What a series or joint group is rebuilt from."""

    series: str
    frame: Frame
    learn: Flags
    """False for readings that must not be learned."""
    trusted: Flags
    """True for those that must be."""
    anomaly: Condition | None
    """What is still going on. Its readings stay out of the model, which then judges for itself whether it holds."""
    refused: Flags | None = None
    """True for readings among which nothing anomalous may become normal."""


class Description(TypedDict):
    """What a model says of itself. Figures that are not known yet, or are `never`, are None."""

    sample_size: int
    warmth: float
    tau: float | None
    accept_after: float | None
    quarantined: int
    expected: list[float] | None
    """The range for its last reading."""
    typical: list[float] | None
    """The range of its readings on the whole, at every level that is normal for it."""


FIGURES = record(
    sample_size="i8", warmth="f8", tau="f8", accept_after="f8", quarantined="i8", expected=("f8", 2), typical=("f8", 2)
)
"""A `Description` as a record, in which what is None is not finite."""
UNJUDGED = np.array([(0, 0, np.nan, np.nan, 0, np.nan, np.nan)], FIGURES)
