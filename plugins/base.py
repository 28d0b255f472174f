"""The two kinds of plugin, and what the agent promises each."""

import re
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import ConfigDict, Field, ValidationInfo, model_validator

from .alert import Alert, Severity
from .items import Item
from .options import Duration, Options
from .ordinary import OrdinaryClass, run_init

P = TypeVar("P", bound="Plugin")


@dataclass(slots=True)
class Context:
    """What a plugin may know about where it runs."""

    name: str = ""
    """The monitor's name for a source, the notifier's own for a notifier."""
    folder: Path = field(default_factory=Path)
    """The config file's folder."""
    timezone: tzinfo = UTC
    """The monitor's time zone, for times that carry none."""
    every: float = 60.0
    """How often the monitor polls, in seconds."""
    interval: float | None = None
    """The data's own interval in seconds, if the monitor sets one."""
    now: Callable[[], float] = time.time
    """The clock, which tests can set."""
    deadline: float = float("inf")
    """On the clock of `time.monotonic`."""
    secrets: frozenset[str] = frozenset()
    """Values that the config took from the environment or from files."""

    @property
    def time_left(self) -> float:
        """Seconds until the agent gives up on this poll or delivery."""
        return max(self.deadline - time.monotonic(), 0.0)


class Plugin(Options, metaclass=OrdinaryClass):
    """Annotated fields are YAML options; a docstring under a field documents it. Type secrets as `SecretStr`.

    An instance lives until the config changes, and is never called from two threads at once.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    timeout: Duration = Field(default=30.0, gt=0)
    """How long one poll or one delivery may take."""

    if not TYPE_CHECKING:

        def __init__(self, /, **options):
            """The options are set by the time that a subclass's `__init__` runs, so it need not call this."""

    @model_validator(mode="after")
    def _set_up(self, info: ValidationInfo) -> Self:
        if not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise ValueError("`timeout` is the agent's limit in seconds; declare it as a Duration, or rename yours")
        if not (info.context or {}).get("options_only"):
            run_init(self)
        return self

    @classmethod
    def type_name(cls) -> str:
        """What `type:` says in YAML: the class name in snake case."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__).lower()

    @cached_property
    def context(self) -> Context:
        return Context()

    @property
    def io_timeout(self) -> float:
        """Seconds to allow a call that blocks: what is left of this poll or delivery."""
        return min(self.context.time_left, self.timeout)

    def close(self) -> None:
        """Release connections and files. Called on shutdown and when a reload replaces this plugin."""

    def __setattr__(self, name: str, value: Any) -> None:
        # Authors keep working state on `self`, as in any class; pydantic alone would refuse names it does not know.
        if name in type(self).model_fields or name in self.__private_attributes__:
            super().__setattr__(name, value)
        else:
            object.__setattr__(self, name, value)


def postponed(sample: P, build: Callable[[], P]) -> P:
    """A stand-in with the options of `sample`. Its runner calls `build`, which may fail or hang, to get the plugin."""
    stand_in = sample.model_copy()
    vars(stand_in)["__build__"] = build
    return stand_in


def builder_of(plugin: P) -> Callable[[], P] | None:
    """None unless `plugin` is a stand-in."""
    return vars(plugin).get("__build__")


class Source(Plugin):
    """Yields readings or log lines.

    What comes before a `Checkpoint` is committed with it, exactly once. What comes after the last one is dropped, to
    be read again. A source that never checkpoints is live: it is committed when a poll ends without an error.
    A reading that repeats a series' time and value is ignored, and a new value for an old time replaces the old.
    """

    local: ClassVar[bool] = False
    """Reads this machine, so no other agent may take it over."""
    local_time: ClassVar[bool] = False
    """Its times without a zone are this machine's, so `context.timezone` is too, unless the monitor sets one."""
    continuous: ClassVar[bool] = True
    """Data is expected to keep coming, so a series that stops is an incident by default."""
    finite: ClassVar[bool] = False
    """A poll always ends by itself, however long the backlog, so `timeout` starts again at each checkpoint."""
    live: ClassVar[bool] = False
    """Reads the present although it keeps a cursor, so it is still polled, without one, while the store is away."""
    default_above: ClassVar[Mapping[str, float]] = {}
    """By a series' name, the hard limit that it has unless the config sets one."""

    @abstractmethod
    def poll(self, cursor: Any) -> Iterable[Item]:
        """Yield what is new since `cursor`: the last committed checkpoint's value, or None at first start."""


class Notifier(Plugin):
    """Sends alerts. It tries once: the agent retries any exception but `PermanentError`, and keeps the order."""

    min_severity: Severity = "info"
    """Only incidents at least this severe are sent here."""

    resend_every: ClassVar[float | None] = None
    """For a receiver that forgets: the agent sends each firing alert again this often, in seconds, until it resolves,
    and the resolve a few times more."""

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Deliver `alert`, or raise."""
