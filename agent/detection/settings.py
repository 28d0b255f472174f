"""What the operator may say about how series are judged. Durations are seconds; None means the default."""

import re
from dataclasses import dataclass, field

from ..series.calendar import Calendar

DEFAULT_SPACING = 100  # intervals between false alarms that the default budget leaves at least
COOLDOWN_READINGS = 32.0  # over which an alert stops making the series' next one harder
_ERRORS = re.compile(
    r'^[^{]*(error|(?<![a-z])errs?(?![a-z])|fail|fatal|exception|panic|crash|restart|5xx)|(code|status)="5(\d\d|xx)"'
    r'|="(err|error|critical|fatal|failed|failure)"',
    re.IGNORECASE,
)


def counts_errors(series: str) -> bool:
    """By its name or labels. A rise in such a series never becomes normal by itself, and a new one starts from zero."""
    return bool(_ERRORS.search(series))


@dataclass(frozen=True, slots=True)
class Settings:
    """For one series or joint group."""

    accept_after: float | None = None
    """Infinite for `never`."""


@dataclass(frozen=True, slots=True)
class Policy:
    """For the whole monitor."""

    false_alarms: float | None = None
    """Incidents per second. The default is one a week, and never more than one per 100 intervals."""
    share: float = 1.0
    """The part of that budget which this detector may spend, when a monitor has several."""
    calendar: Calendar = field(default_factory=Calendar)
    retrain_every: float | None = None
    guard: bool = True
