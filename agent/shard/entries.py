"""What a journal entry can say. The operator's commands are entries too, and wait in the store in the same form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

import numpy as np
from numpy.typing import NDArray

from ...plugins.items import OffsetSpan
from ...store.packing import pack, unpack
from ...store.rows import Counters, IncidentRow, Period
from ..series.frame import Floats

if TYPE_CHECKING:
    from ..series.logs import Digest

Cause = Literal["config change", "upgrade", "rebuilt after damage"]


@dataclass(frozen=True)
class Readings:
    """As they came, in order of time."""

    index: NDArray[np.int32]
    """Rows of inputs, or -1 - i for the i-th of `new`."""
    times: Floats
    values: Floats
    history: bool
    new: list[str]
    counters: list[bool]
    """Which of `new` are."""
    known: dict[str, float]
    """How far the series that return had got before."""
    introduced: list[tuple[int, int, bool]] = field(default_factory=list)
    """Once for each input: its number as in `index`, its origin, and whether it may yet prove to be a counter."""
    offsets: list[OffsetSpan] = field(default_factory=list)
    for_models: bool = True


@dataclass(frozen=True)
class Logs:
    digest: "Digest"
    lines: int
    history: bool
    through: float | None = None
    """About how far in time the lines reach, if they have times."""


@dataclass(frozen=True)
class Notices:
    skipped: int
    notices: list[tuple[str, bool]]
    """Each text, and whether the notifiers hear it."""


@dataclass(frozen=True)
class Tick:
    """A poll has succeeded and caught up."""

    backtest: bool


@dataclass(frozen=True)
class Fail:
    error: str
    tells: bool
    """False where another shard speaks for the monitor."""


@dataclass(frozen=True)
class Configure:
    watch: Mapping[str, object]
    """As `Watch.journalled` gives it."""
    continuous: bool
    default_above: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Rebuild:
    keys: list[str]


@dataclass(frozen=True)
class Adopt:
    """The store's open incidents are not those that the journal led to."""

    incidents: list[IncidentRow]


@dataclass(frozen=True)
class Resume:
    """The journal does not lead to the present, so the state takes up from the store's tables."""

    cause: Cause
    epoch: int
    counters: Counters
    periods: list[Period]
    series: list[tuple[str, int, float | None]]
    """Each key, its id, and the time of its last reading."""
    incidents: list[IncidentRow]


@dataclass(frozen=True)
class Replace:
    """The active version is damaged."""


@dataclass(frozen=True)
class Mark:
    """Gives a commit with nothing else to say its number."""


class Accepted(TypedDict):
    """An incident, as it stood when the operator accepted it."""

    id: str
    series: str
    kind: str
    opened_at: float
    resolved_at: float | None
    resolution: str | None
    interval: float
    quarantined_from: float | None


@dataclass(frozen=True)
class Accept:
    incidents: list[Accepted]
    reason: str


@dataclass(frozen=True)
class UndoAccept:
    incidents: list[Accepted]
    reason: str


@dataclass(frozen=True)
class Forget:
    start: float
    end: float
    match: dict[str, str]
    reason: str


@dataclass(frozen=True)
class Retrain:
    match: dict[str, str] = field(default_factory=dict)
    reason: str = "retrain"
    dry_run: bool = False


@dataclass(frozen=True)
class Restore:
    """The present running state with another snapshot's models: an earlier version of this shard, or an import."""

    snapshot: str
    reason: str


Command = Accept | UndoAccept | Forget | Retrain | Restore
Entry = Readings | Logs | Notices | Tick | Fail | Configure | Rebuild | Adopt | Resume | Replace | Mark | Command
_BY_TAG = {kind.__name__.lower(): kind for kind in get_args(Entry)}


def to_json(entry: Entry) -> dict[str, object]:
    return {"op": type(entry).__name__.lower(), **vars(entry)}


def from_json(fields: Mapping[str, Any]) -> Entry:
    return _BY_TAG[fields["op"]](**{name: value for name, value in fields.items() if name not in ("op", "now")})


def encode(entry: Entry, now: float) -> bytes:
    """`now` is the wall-clock time at which it was made."""
    fields = to_json(entry) | {"now": now}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    return pack({name: value for name, value in fields.items() if name not in arrays}, arrays)


def decode(data: bytes) -> tuple[Entry, float]:
    fields, arrays = unpack(data)
    return from_json(fields | arrays), fields["now"]
