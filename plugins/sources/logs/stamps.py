"""Time stamps to seconds.

Stamps that look alike once their digits are blanked have their fields in the same columns. So each look is read once,
by a regular expression, and its stamps are then converted together.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...units import DAY
from ..times import midnights
from .quantities import numbers

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?P<name>{'|'.join(MONTHS)})"
_TIME = r"(?P<hour>00?):(?P<minute>00)(?::(?P<second>00)(?:[.,:](?P<fraction>0{1,9})0*)?)?"
_ZONE = r"(?: ?(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<hours>00)(?::?(?P<minutes>00))?))?(?: [A-Z]{3,5})?"
_WEEKDAY = r"(?:[A-Z][a-z]{2},? )?"
_LOOKS = [
    re.compile(look, re.IGNORECASE)
    for look in (
        rf"(?P<year>0000)[-/.]?(?P<month>00)[-/.]?(?P<day>00)[T _-]{_TIME}{_ZONE}",
        rf"{_WEEKDAY}{_MONTH} +(?P<day>00?) {_TIME}{_ZONE}(?: (?P<year>0000))?",
        rf"{_WEEKDAY}{_MONTH} +(?P<day>00?),? (?P<year>0000) {_TIME}{_ZONE}",
        rf"{_WEEKDAY}(?P<day>00?)[/ -]{_MONTH}[/ -](?P<year>0000)[: ]{_TIME}{_ZONE}",
        rf"[IWEF](?P<month>00)(?P<day>00) {_TIME}",
    )
]
_EPOCH = re.compile(r"0{9,19}(?:\.0+)?")
_BLANK_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
LONGEST_STAMP = 60
_YEARS = (1970, 5000)
# Zones change their offset only on the quarter hour.
QUARTER_HOUR = 900
# The year 5138. Above it a number is milliseconds, microseconds or nanoseconds.
LATEST_SECONDS = 1e11


@dataclass(frozen=True, slots=True)
class Clock:
    timezone: tzinfo
    now: float
    time_format: str | None = None

    def seconds(self, stamps: Sequence[Any]) -> NDArray[np.float64]:
        """NaN where a stamp is missing or cannot be read."""
        kinds = set(map(type, stamps))
        if kinds <= {int, float, type(None)} and not self.time_format:
            return _from_epoch(numbers(stamps))
        texts = stamps if kinds == {str} else [str(stamp) for stamp in stamps]
        if self.time_format:
            known = {text: self._formatted(text, self.time_format) for text in set(texts)}
            return np.array([known[text] for text in texts])
        data = "\n".join(texts).encode("ascii", "replace")
        blanked, times = data.translate(_BLANK_DIGITS), np.full(len(texts), np.nan)
        look = blanked[: len(texts[0])]
        if blanked == b"\n".join([look] * len(texts)):
            return self._read(look, np.frombuffer(data + b"\n", np.uint8).reshape(len(texts), -1))
        looks = blanked.split(b"\n")
        if len(looks) != len(texts):
            return self.seconds([text.replace("\n", " ") for text in texts])
        places = {look: place for place, look in enumerate(dict.fromkeys(looks))}
        index = np.fromiter(map(places.__getitem__, looks), np.intp, len(looks))
        codes = np.frombuffer(data + b"\n", np.uint8)
        starts = np.r_[0, np.flatnonzero(codes == 10)[:-1] + 1]
        for look, rows in zip(places, np.split(index.argsort(), np.bincount(index).cumsum()), strict=False):
            if 0 < len(look) <= LONGEST_STAMP:
                times[rows] = self._read(look, codes[starts[rows, None] + np.arange(len(look))])
        return times

    def _read(self, look: bytes, codes: NDArray[np.uint8]) -> NDArray[np.float64]:
        """`codes` has one row of characters for each stamp."""
        if _EPOCH.fullmatch(look.decode()):
            return _from_epoch(codes[:, : len(look)].copy().view(f"S{len(look)}").ravel().astype(float))
        match = next(filter(None, (pattern.fullmatch(look.decode().rstrip()) for pattern in _LOOKS)), None)
        if not match:
            return np.full(len(codes), np.nan)
        found = match.groupdict()

        def field(name: str) -> NDArray[np.int64]:
            value = np.zeros(len(codes), np.int64)
            for column in range(*match.span(name)):
                value = value * 10 + (codes[:, column] - 48)
            return value

        month = np.full(len(codes), MONTHS.index(found["name"].title()) + 1) if "name" in found else field("month")
        day, hour, minute, second = map(field, ("day", "hour", "minute", "second"))
        time = hour * 3600 + minute * 60 + second + field("fraction") / 10 ** len(found["fraction"] or "")
        time[(hour > 23) | (minute > 59) | (second > 60)] = np.nan
        if found.get("year"):
            time += midnights(field("year"), month, day, _YEARS)
        else:
            time += self._latest_midnights(month, day)
        if found.get("zone"):
            return time - (field("hours") * 3600 + field("minutes") * 60) * (-1 if found["sign"] == "-" else 1)
        return self._from_local(time)

    def _latest_midnights(self, month: NDArray[Any], day: NDArray[Any]) -> NDArray[np.float64]:
        """Without a year, a date is the last such day up to tomorrow."""
        year, latest = datetime.fromtimestamp(self.now + DAY, UTC).year, np.full(len(day), np.nan)
        for earlier in (year - 1, year):
            candidates = midnights(np.full(len(day), earlier), month, day, _YEARS)
            latest = np.where(candidates <= self.now + DAY, candidates, latest)
        return latest

    def _from_local(self, time: NDArray[np.float64]) -> NDArray[np.float64]:
        if (fixed := self.timezone.utcoffset(None)) is not None:
            return time - fixed.total_seconds()
        quarters, index = np.unique(np.nan_to_num(time) // QUARTER_HOUR, return_inverse=True)
        epoch, offsets = datetime(1970, 1, 1, tzinfo=self.timezone), []
        for quarter in quarters.tolist():
            local = epoch + timedelta(seconds=quarter * QUARTER_HOUR)
            # The hour that comes twice in autumn is the second one as soon as that has begun.
            again = local.replace(fold=1)
            offsets.append((again if again.timestamp() <= self.now else local).utcoffset() or timedelta())
        return time - np.array([offset.total_seconds() for offset in offsets])[index]

    def _formatted(self, text: str, time_format: str) -> float:
        has_year = re.search("%[YyGcx]", time_format)
        year = datetime.fromtimestamp(self.now + DAY, UTC).year
        for prefix in [""] if has_year else [f"{year} ", f"{year - 1} "]:
            try:
                time = datetime.strptime(prefix + text, "%Y " * bool(prefix) + time_format)  # noqa: DTZ007 (set below)
                seconds = time.replace(tzinfo=time.tzinfo or self.timezone).timestamp()
            except (ValueError, OverflowError):
                continue
            if seconds <= (LATEST_SECONDS if has_year else self.now + DAY):
                return seconds
        return math.nan


def _from_epoch(times: NDArray[np.float64]) -> NDArray[np.float64]:
    for _ in range(3):
        times = np.where(times >= LATEST_SECONDS, times / 1000, times)
    # Before 1973 it is more likely seconds since the program started.
    return np.where((times >= LATEST_SECONDS / 1000) & (times < LATEST_SECONDS), times, np.nan)
