"""What the config says of one series, and the tests that a reading must pass to be an incident."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...plugins import Severity
from ...plugins.units import DAY


class Breach(NamedTuple):
    side: str
    limit: float
    severity: Severity


def breaks_limit(values: Any, below: Any, above: Any) -> Any:
    """For numbers or arrays."""
    return (values < below) | (values > above)


@dataclass(frozen=True, slots=True)
class Rules:
    """The monitor's options, after its `rules`. Durations are seconds: infinite for `never`, None for the default."""

    interval: float | None = None
    direction: Literal["both", "up", "down"] = "both"
    min_change: float = 0.0
    min_change_share: float = 0.0
    """`min_change` as a share of the expected value."""
    min_duration: float = 0.0
    absent_after: float | None = None
    missing: Literal["absent", "zero"] = "absent"
    accept_after: float | None = None
    above: float = math.inf
    below: float = -math.inf
    critical_above: float | None = None
    critical_below: float | None = None
    """Set if the limit has levels. `above` and `below` are then those that are met first."""
    severity: Severity | None = None
    warn_ahead: float = DAY
    detect: bool = True

    def wants(self, value: float, expected: float) -> bool:
        """Whether a departure passes `direction` and `min_change`. One from an unknown value does."""
        change = value - expected
        is_wrong_way = change < 0 if self.direction == "up" else change > 0 and self.direction == "down"
        return not (is_wrong_way or abs(change) < max(self.min_change, self.min_change_share * abs(expected)))

    def breach(self, value: float) -> Breach:
        """The furthest limit that a value beyond one has broken."""
        side = "above" if value > self.above else "below"
        first, critical = (self.above, self.critical_above) if side == "above" else (self.below, self.critical_below)
        if critical is None:
            return Breach(side, first, self.severity or "critical")
        is_critical = value > critical if side == "above" else value < critical
        return Breach(side, critical, "critical") if is_critical else Breach(side, first, "warning")
