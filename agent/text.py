"""Times, numbers and other people's text, as they are shown."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from ..plugins.text import one_line

__all__ = ["clock_time", "counted", "iso", "moment", "number", "one_line", "sparkline"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BLOCKS = "▁▂▃▄▅▆▇█"


def moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=round(seconds * 1000))


def iso(seconds: float | None) -> str | None:
    """ISO 8601 in UTC, spelled as in an alert."""
    return None if seconds is None else moment(seconds).isoformat().replace("+00:00", "Z")


def clock_time(when: float | datetime) -> str:
    return f"{when if isinstance(when, datetime) else moment(when):%Y-%m-%d %H:%M:%S} UTC"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('series') else 's'}"


def sparkline(values: Sequence[float]) -> str:
    low, high = min(values, default=0.0), max(values, default=0.0)
    span = high / 2 - low / 2 or 1.0  # halved, since the span of two finite floats can overflow
    return "".join(_BLOCKS[round((value / 2 - low / 2) / span * (len(_BLOCKS) - 1))] for value in values)
