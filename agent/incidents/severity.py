"""How badly an anomaly hurts. How unusual it is has already been decided, and says little of that."""

import math
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...plugins import Severity, parse_series
from ...plugins.units import HOUR
from ..detection.conditions import Reading
from ..quantities import PER_SECOND
from ..series.logs.streams import LINES, STATUS_SHARE

LOST_READINGS = 2  # one can be a missed scrape
# Traffic is lost at this share of what was expected, since health checks go on; a service, once most requests fail.
TRICKLE, MOST = 0.05, 0.5
LARGE = 1.8  # half-widths of the expected range: about 5 deviations of a Gaussian
LASTING_READINGS, LASTING_SECONDS = 6, HOUR / 4
YOUNG_SECONDS = HOUR
_BURDEN = re.compile("err|fail|drop|timeout|retr[yi]|latency|duration|used|usage|queue|backlog|pending|lag(?![a-z])")

Measure = Literal["traffic", "failing share", "burden", "level"]
"""A `burden`, such as errors or latency, does no harm by falling."""


class Nature(NamedTuple):
    unit: str
    measure: Measure


def measure_of(key: str, unit: str, from_logs: bool) -> Measure:
    name, labels = parse_series(key)
    if from_logs:
        is_failing = name == STATUS_SHARE and labels["status"] == "5xx"
        return "traffic" if name == LINES else "failing share" if is_failing else "burden"
    is_refused = any(re.fullmatch(r"[45](\d\d|xx)", labels.get(label, "")) for label in ("code", "status"))
    if is_refused or unit.endswith("seconds") or _BURDEN.search(name.lower()):
        return "burden"
    return "traffic" if unit.endswith(PER_SECOND) else "level"


@dataclass(slots=True)
class Impact:
    """Of one episode's readings so far."""

    readings: int = 0
    large: int = 0
    lost: int = 0
    """The latest, in a row, that were a total loss."""
    first: float | None = None

    def add(self, reading: Reading, measure: Measure) -> None:
        first = self.first = reading.value if self.first is None else self.first
        # What falls and at once climbs again, as a disk does that is cleared, has been reset.
        is_reset = reading.value - first > (reading.high - reading.low) / 2
        is_harmless = reading.value < reading.expected and (measure in ("burden", "failing share") or is_reset)
        self.readings += 1
        self.large += LARGE <= reading.size < math.inf and not is_harmless
        self.lost = self.lost + 1 if _is_lost(reading, measure) else 0

    def severity(self, lasted: float, sample_size: int) -> Severity:
        """`sample_size` is how many readings the model had learned. A young one knows too little of what is large."""
        if self.lost >= LOST_READINGS:
            return "critical"
        is_lasting = lasted >= LASTING_SECONDS and self.large >= max(LASTING_READINGS, self.readings // 2)
        return "critical" if is_lasting and sample_size * lasted >= YOUNG_SECONDS * self.readings else "warning"


def _is_lost(reading: Reading, measure: Measure) -> bool:
    """Only a series that is expected to stay above zero is busy enough to be lost."""
    if measure == "failing share":
        return reading.high < MOST <= reading.value
    floor = TRICKLE * reading.expected if measure == "traffic" else 0
    return measure != "burden" and reading.low > 0 and 0 <= reading.value <= floor
