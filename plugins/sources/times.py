"""Columns of times, in the usual spellings, as seconds since 1970."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from .. import Options
from ..units import DAY
from .shapes import by_shape, shape_of

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

EPOCH_UNITS = {"unix_s": 1.0, "unix_ms": 1e3, "unix_us": 1e6, "unix_ns": 1e9}
_NUMERIC_FORMATS = (*EPOCH_UNITS, "unix", "excel")
# Outside these years a date is a placeholder, such as 0001-01-01 or 9999-12-31, or a slip.
_YEARS = (1800, 2400)
# 1973 to 2286, in seconds. Each unit's range is clear of the next, so a number's size gives its unit.
_EPOCH_RANGE = (1e8, 1e10)
# 1954 to 2119, in a spreadsheet's days since 1899-12-30.
_SERIAL_RANGE, _SERIAL_1970 = (20_000, 80_000), 25_569
_LONGEST_TIME = 80

_MONTHS = [
    *("jan|ene|gen|jän", "feb|f[eé]v", "m[aä]r|mrz|maa|mrt", "apr|avr|abr", "ma[yig]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ago|ao[uû]", "sep|set", "o[ckt]t|out", "nov", "d[eé][cz]|dic"),
]
_ZONES = {
    **dict.fromkeys(("z", "ut", "utc", "gmt", "wet"), 0),
    **{"west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_NAME, _DAY, _YEAR = r"(?P<name>[^\W\d_]{3,10})\.?", r"(?P<day>00?)(?:st|nd|rd|th|er|\.)?", r"(?P<year>0000|00)"
_CLOCK = (
    r"(?P<hour>00?)(?:(?P<tick>[-:.h ]?)(?P<minute>00?)(?:(?P=tick)(?P<second>00?)(?:[.,:](?P<fraction>0+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z]{1,4})? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?(?: [a-z]{1,5}| \(.*\)|\[.*\])?)?"
)
_THEN_CLOCK = rf"(?:(?P<joint>t|[_:-]|,? +(?:at |- )?){_CLOCK})?"
_SPELLINGS = [
    rf"(?P<year>0000)[-/. 年년] ?(?:(?P<month>00?)|{_NAME})[-/. 月월] ?(?P<day>00?)[.日일]?{_THEN_CLOCK}",
    rf"(?P<month>00?)(?P<either>[-/.]) ?(?P<day>00?)(?P=either) ?{_YEAR}\.?{_THEN_CLOCK}",
    rf"{_DAY}(?: de |[-/ ])?{_NAME}(?: de |[-/, ]*){_YEAR}{_THEN_CLOCK}",
    rf"{_NAME}[-/ ]+{_DAY}[-/, ]+{_YEAR}{_THEN_CLOCK}",
    rf"{_NAME} +{_DAY} {_CLOCK} (?P<year>0000)",
    rf"(?P<year>0000)(?P<month>00)(?P<day>00)(?:[t _-]?{_CLOCK})?",
    r"(?P<year>0000)[-/ ](?P<month>00?)",
    rf"(?:(?P<month>00?)|{_NAME})[-/ ](?P<year>0000)",
]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_FIELDS = ("year", "month", "day", "hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
_NUMBER = re.compile(r"\s*\d+(?:[.,]\d*)?(?:e\+?\d+)?\s*", re.IGNORECASE | re.ASCII)


def _checked_format(text: str) -> str:
    if text not in _NUMERIC_FORMATS:
        try:
            if not re.search("%[YyGcx]", text):
                raise ValueError
            datetime.strptime(datetime.now(UTC).strftime(text), text)  # noqa: DTZ007 (only the format is tried)
        except (ValueError, re.error):
            choices = ", ".join(_NUMERIC_FORMATS)
            raise ValueError(f'write strptime codes with a year, as in "%d/%m/%Y %H:%M", or one of {choices}') from None
    return text


class TimeOptions(Options):
    time_format: Annotated[str, AfterValidator(_checked_format)] | None = None
    """strptime codes such as `%d/%m/%Y %H:%M`, or `unix_s`, `unix_ms`, `unix_us`, `unix_ns`, `unix` or `excel`."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. Needed only if no date shows the order."""


class UnclearTimesError(ValueError):
    """The column can be read in more than one way."""


class _Spelling(NamedTuple):
    places: dict[str, tuple[int, int]]
    month: int
    """The month, if it is given by name."""
    either: str
    """The separator of a date that may have either its day or its month first."""
    half: str
    zone: str
    sign: int


@lru_cache(maxsize=4096)
def _spelling(shape: str) -> _Spelling | None:
    if len(shape) > _LONGEST_TIME or "00" not in shape:
        return None
    for pattern in _SPELLINGS:
        if not (match := re.fullmatch(rf"[ ']*{_WEEKDAY}{pattern} *", shape, re.IGNORECASE)):
            continue
        parts = defaultdict(str, {name: text.lower() for name, text in match.groupdict("").items()})
        month = next((n for n, names in enumerate(_MONTHS, 1) if re.match(names, parts["name"])), 0)
        # "10:00-11:00" is a period far more often than it is a time with an offset.
        period = parts["sign"] == "-" and not (parts["second"] or parts["zone"] or parts["joint"] == "t")
        if (parts["name"] and not month) or period:
            return None
        places = {name: match.span(name) for name in _FIELDS if parts[name]}
        return _Spelling(places, month, parts["either"], parts["half"], parts["zone"], int(f"{parts['sign']}1"))
    return None


@lru_cache(maxsize=1024)
def format_of(cell: str) -> str | None:
    """`text`, `unix` or `excel`, if the cell looks like a time of that kind."""
    if not _NUMBER.fullmatch(cell):
        return "text" if _spelling(shape_of(cell)) else None
    number = float(cell.replace(",", "."))
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}", cell.strip()):
        # Ten digits are an hour (2024013112) only while, as seconds, they would be over a year ahead.
        return "unix" if len(cell.strip()) == 10 and number < time.time() + 366 * DAY else "text"
    if any(_EPOCH_RANGE[0] <= number / unit < _EPOCH_RANGE[1] for unit in EPOCH_UNITS.values()):
        return "unix"
    return "excel" if _SERIAL_RANGE[0] <= number < _SERIAL_RANGE[1] else None


def usual_format(cells: Sequence[str]) -> str:
    formats = Counter(filter(None, map(format_of, cells)))
    return formats.most_common(1)[0][0] if formats else "text"


def midnights(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any], years: tuple[int, int]) -> Floats:
    """The start of each day in UTC; NaN if there is no such day within `years`."""
    months, index = np.unique((year - 1970) * 12 + month - 1, return_inverse=True)
    first, following = ((months + later).astype("M8[M]").astype("M8[D]").astype(np.int64)[index] for later in (0, 1))
    real = (year >= years[0]) & (year < years[1]) & (month >= 1) & (month <= 12) & (day >= 1)
    return np.where(real & (first + day <= following), (first + day - 1.0) * DAY, np.nan)


class TimeReader:
    """Reads one column, a block at a time.

    `day_first` is settled by the first date that shows it. Until then `doubt` holds a cell that was read on a guess:
    the caller must refuse the column or, once it is settled, read it again.
    """

    def __init__(self, zone: tzinfo, time_format: str = "text", day_first: bool | None = None) -> None:
        self.day_first, self._told = day_first, day_first is not None
        self.doubt: str | None = None
        self._format = time_format
        self._year = time.gmtime().tm_year
        seasons = [datetime(self._year, month, 1, tzinfo=zone) for month in (1, 7)]
        own = {f"{season:%Z}".lower(): (season.replace(tzinfo=UTC) - season).total_seconds() for season in seasons}
        self._zones = {name: hours * 3600.0 for name, hours in _ZONES.items()} | own

    def read(self, cells: Sequence[str]) -> tuple[Floats, Flags]:
        """Seconds (NaN for what is no time), and which of them are on the local clock, having named no zone."""
        if self._format == "text":
            return self._from_text(cells)
        if self._format in _NUMERIC_FORMATS:
            return self._from_numbers(cells)
        known = {cell: self._from_format(cell) for cell in set(cells)}
        seconds, local = np.array([known[cell] for cell in cells], float).reshape(-1, 2).T
        return seconds, local > 0

    def check_settled(self) -> None:
        if self.doubt and self.day_first is None:
            raise UnclearTimesError(f'"{self.doubt}" may have its day or month first; set `day_first` to true or false')

    def _from_format(self, cell: str) -> tuple[float, bool]:
        try:
            moment = datetime.strptime(cell.strip(), self._format)  # noqa: DTZ007 (the caller places local times)
        except ValueError:
            return np.nan, False
        if not _YEARS[0] <= moment.year < _YEARS[1]:
            return np.nan, False
        local = moment.tzinfo is None and "%Z" not in self._format
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), local

    def _from_numbers(self, cells: Sequence[str]) -> tuple[Floats, Flags]:
        try:
            numbers = np.array(cells, float)
        except ValueError:
            numbers = np.array([cell.replace(",", ".") if _NUMBER.fullmatch(cell) else "nan" for cell in cells], float)
        numbers[~(np.abs(numbers) < 1e20)] = np.nan
        if self._format == "excel":
            usable = (numbers >= _SERIAL_RANGE[0]) & (numbers < _SERIAL_RANGE[1])
            seconds = np.round((numbers - _SERIAL_1970) * DAY)  # a fraction of a day is never exact
        elif self._format == "unix":
            units = np.array(list(EPOCH_UNITS.values()))
            seconds = numbers / units[np.searchsorted(units[1:] * _EPOCH_RANGE[0], numbers, "right")]
            usable = (seconds >= _EPOCH_RANGE[0]) & (seconds < _EPOCH_RANGE[1])
        else:
            seconds = numbers / EPOCH_UNITS[self._format]
            usable = np.abs(seconds) < _EPOCH_RANGE[1]
        return np.where(usable, seconds.round(6), np.nan), np.full(len(cells), self._format == "excel")

    def _from_text(self, cells: Sequence[str]) -> tuple[Floats, Flags]:
        fields = np.zeros((3, len(cells)), np.int64)
        clock, local, either = np.zeros(len(cells)), np.zeros(len(cells), bool), np.zeros(len(cells), bool)
        for group in by_shape(cells):
            spelling, rows = _spelling(group.shape), group.rows
            if spelling and (not spelling.zone or spelling.zone in self._zones):
                digits = group.characters - ord("0")
                found = defaultdict[str, Any](int, {"month": spelling.month, "day": 1})
                for name, (start, end) in spelling.places.items():
                    powers = 10.0 ** np.arange(end - start)[::-1]
                    powers = powers / 10.0 ** (end - start) if name == "fraction" else powers.astype(np.int32)
                    found[name] = np.einsum("ij,j", digits[:, start:end], powers)
                fields[0, rows], fields[1, rows], fields[2, rows] = self._date(spelling, found, group.first)
                clock[rows] = self._clock(spelling, found)
                local[rows] = not spelling.zone and "zone_hour" not in spelling.places
                either[rows] = spelling.either in ("/", "-") or (spelling.either == "." and self._told)
        year, month, day = fields
        if either.any() and self._is_day_first(month[either], day[either], cells, either):
            month, day = np.where(either, day, month), np.where(either, month, day)
        return midnights(year, month, day, _YEARS) + clock, local

    def _date(self, spelling: _Spelling, found: dict[str, Any], example: str) -> list[Any]:
        year, month, day = found["year"], found["month"], found["day"]
        if spelling.places["year"][1] - spelling.places["year"][0] == 2:
            year = year + np.where(year < 69, 2000, 1900)
            # 24/01/31 could have its year first. It has, if the last field runs ahead or changes like a day.
            ahead = np.median(year) > self._year + 1
            if spelling.either and not self._told and (ahead or len(set(year)) > len(set(month)) + len(set(day))):
                raise UnclearTimesError(f'"{example}" may have its year first or last; set `time_format`')
        if spelling.either != "." or self._told:
            return [year, month, day]
        # Dates with points have their day first, by every country's custom, unless they plainly do not.
        if 10 * ((month <= 12) & (day > 12) & (day <= 31)).sum() > len(day):
            raise UnclearTimesError(f'dates such as "{example}" seem to have their month first; set `day_first`')
        return [year, day, month]

    def _clock(self, spelling: _Spelling, found: dict[str, Any]) -> Floats:
        hour, minute, second = found["hour"], found["minute"], found["second"]
        real = (minute < 60) & (second <= 60) & (found["zone_hour"] <= 14) & (found["zone_minute"] < 60)
        if spelling.half:
            real, hour = real & (hour <= 12), hour % 12 + 12 * (spelling.half == "p")
        seconds = hour * 3600 + minute * 60 + second
        offset = spelling.sign * (found["zone_hour"] * 3600 + found["zone_minute"] * 60)
        if "zone_hour" not in spelling.places:
            offset = self._zones.get(spelling.zone, 0.0)
        return np.where(real & (seconds <= DAY), seconds - offset + found["fraction"], np.nan)

    def _is_day_first(self, a: NDArray[np.int64], b: NDArray[np.int64], cells: Sequence[str], rows: Flags) -> bool:
        def example(among: Flags) -> str:
            return cells[int(np.flatnonzero(rows)[among.argmax()])]

        days, months = (a > 12) & (a <= 31) & (b <= 12), (b > 12) & (b <= 31) & (a <= 12)
        fewer, more = sorted([days.sum(), months.sum()])
        if not self._told and fewer * 10 > more:  # fewer than that are slips, and become bad rows
            raise UnclearTimesError(
                f'"{example(days)}" has its day first and "{example(months)}" its month; set `day_first`'
            )
        if self.day_first is None and more:
            self.day_first = bool(days.sum() == more)
        if self.day_first is None and (unclear := (a != b) & (a <= 12) & (b <= 12)).any():
            self.doubt = self.doubt or example(unclear)
        return bool(self.day_first)
