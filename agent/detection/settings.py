"""What the operator may say about how series are judged. Durations are seconds; None means the default."""

from dataclasses import dataclass
from typing import Literal

DEFAULT_SPACING = 100  # intervals between false alarms that the default budget leaves at least


@dataclass(frozen=True, slots=True)
class Settings:
    """For one series: the monitor's settings, after its `rules`."""

    interval: float | None = None
    """Inferred from the series' own times if None."""
    direction: Literal["both", "up", "down"] = "both"
    min_change: float = 0.0
    min_change_share: float = 0.0
    """`min_change` as a share of the expected value."""
    min_duration: float = 0.0
    absent_after: float | None = None
    """Infinite when absence is off."""
    accept_after: float | None = None
    """Infinite for `never`."""
    above: float = float("inf")
    """Hard limits: a reading beyond one is an incident whatever was learned, from the first reading on."""
    below: float = float("-inf")
    detect: bool = True
    """False leaves only hard limits and absence."""


@dataclass(frozen=True, slots=True)
class Policy:
    """For the whole monitor."""

    false_alarms: float | None = None
    """Incidents per second. The default is one a week, and never more than one per 100 intervals."""
    share: float = 1.0
    """The part of that budget which this detector may spend, when a monitor has several."""
    timezone: str = "UTC"
    holidays: tuple[str, ...] = ()
    """ISO dates, or `MM-DD` for every year."""
    month_ends: int = 0
    """How many days at the end of each month are judged apart."""
    retrain_every: float | None = None
    guard: bool = True
