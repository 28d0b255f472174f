"""The one grammar of times, for every source: columns of text or numbers to seconds since 1970."""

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
from ..items import OffsetSpan
from ..units import DAY
from .shapes import by_shape, shape_of

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Whole = NDArray[np.int64]
Date = tuple[Whole, Whole, Whole, Flags | bool]
"""Years, months and days, and where the last two may be the other way round."""

EPOCH_UNITS = {"unix_s": 1.0, "unix_ms": 1e3, "unix_us": 1e6, "unix_ns": 1e9}
_NUMERIC_FORMATS = (*EPOCH_UNITS, "unix", "excel")
# Outside these years a date is a placeholder, such as 0001-01-01 or 9999-12-31, or a slip.
_YEARS = (1800, 2400)
_NO_YEAR = -1
# 1973 to 2286, in seconds. Each unit's range is clear of the next, so a number's size gives its unit.
_EPOCH_RANGE = (1e8, 1e10)
# 1954 to 2119, in a spreadsheet's days since 1899-12-30.
_SERIAL_RANGE, _SERIAL_1970 = (20_000, 80_000), 25_569
_LONGEST_TIME, _MOST_DIGITS = 80, 9

_MONTHS = [
    *("jan|ene|gen|jän", "feb|f[eé]v", "m[aä]r|mrz|maa|mrt", "apr|avr|abr", "ma[yig]|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|ago|ao[uû]", "sep|set", "o[ckt]t|out", "nov", "d[eé][cz]|dic"),
]
# Hours from UTC. Names such as CST and IST stand for several zones, and are read only where they are the monitor's own.
ZONES = {
    **dict.fromkeys(("z", "ut", "utc", "gmt", "wet"), 0),
    **{"west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"msk": 3, "sast": 2, "hkt": 8, "sgt": 8, "awst": 8, "kst": 9, "nzst": 12, "nzdt": 13, "akst": -9, "akdt": -8},
}
_NAME, _DAY, _YEAR = r"(?P<name>[^\W\d_]{3,10})\.?", r"(?P<day>00?)(?:st|nd|rd|th|er|\.)?", r"(?P<year>0000|00)"
_CLOCK = (
    r"(?P<hour>00?)(?:(?P<tick>[-:.h ]?)(?P<minute>00?)(?:(?P=tick)(?P<second>00?)"
    r"(?:(?:[.,:]|(?<=0{14}))(?P<fraction>0+))?)?)?"
    r"(?: ?(?P<half>[ap])(?:\. ?)?m\.?)? ?(?P<zone>[a-z]{1,4})? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?(?: [a-z]{1,5}| \(.*\)|\[.*\])?)?"
)
_THEN_CLOCK = rf"(?:(?P<joint>t|[_:-]|,? +(?:at |[-@] )?){_CLOCK})?"
# Only a clock with seconds shows that a date before it is one without a year, or with a short year first.
_FULL_CLOCK = rf" +(?=00?:00:00|000000){_CLOCK}"
_SPELLINGS = [
    rf"{_NAME} +{_DAY}{_FULL_CLOCK}",
    rf"(?P<month>00)(?:[-.]?|(?P<either>/))(?P<day>00){_FULL_CLOCK}",
    rf"(?P<year>00)(?P<month>00)(?P<day>00){_FULL_CLOCK}",
    rf"(?P<year>0000)[-/. 年년] ?(?:(?P<month>00?)|{_NAME})[-/. 月월] ?(?P<day>00?)[.日일]?{_THEN_CLOCK}",
    rf"(?P<month>00?)(?P<either>[-/.]) ?(?P<day>00?)(?P=either) ?{_YEAR}\.?{_THEN_CLOCK}",
    rf"{_DAY}(?: de |[-/ ])?{_NAME}(?: de |[-/, ]*){_YEAR}{_THEN_CLOCK}",
    rf"{_NAME}[-/ ]+{_DAY}[-/, ]+{_YEAR}{_THEN_CLOCK}",
    rf"{_NAME} +{_DAY} {_CLOCK} (?P<year>0000)",
    rf"(?P<year>0000)(?P<month>00)(?P<day>00)(?:[t :_-]?{_CLOCK})?",
    r"(?P<year>0000)[-/ ](?P<month>00?)",
    r"(?P<year>0000)-?w(?P<week>00)",
    rf"(?:(?P<month>00?)|{_NAME})[-/ ](?P<year>0000)",
]
_WEEKDAY = (
    r"(?:(?:mon|tue|wed|thu|fri|s[aá][bmt]|sun|di[emn]|mit|do[mn]|fre|son|lun|mar(?=[dt])|mer|mié|jeu|jue|gio|ven|vie"
    r"|seg|ter|qu[ai]|sex|maan|woe|vri|zat|zon)[^\W\d_]*(?:-feira)?\.?,? +)?"
)
_FIELDS = ("year", "month", "week", "day", "hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
_HAS_YEAR = re.compile("%[YyGcx]")
_NUMBER = re.compile(r"\s*\d+(?:[.,]\d*)?(?:e\+?\d+)?\s*", re.IGNORECASE | re.ASCII)


def _checked_format(text: str) -> str:
    if text not in _NUMERIC_FORMATS:
        try:
            if not _HAS_YEAR.search(text):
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


class Spelling(NamedTuple):
    places: dict[str, tuple[int, int]]
    month: int
    """The month, if it is given by name."""
    either: str
    """The separator of a date that may have either its day or its month first."""
    half: str
    zone: str
    sign: int

    @property
    def short_year(self) -> bool:
        start, end = self.places.get("year", (0, 0))
        return end - start == 2


@lru_cache(maxsize=4096)
def _spelling(shape: str) -> Spelling | None:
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
        return Spelling(places, month, parts["either"], parts["half"], parts["zone"], int(f"{parts['sign']}1"))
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


def offset_spans(seconds: Floats, offsets: Floats) -> list[OffsetSpan]:
    """When each offset was in use: day by day, if there are several."""
    named = ~np.isnan(seconds + offsets)
    seconds, offsets = seconds[named], offsets[named]
    if (offsets == offsets[:1]).all():
        return [(float(seconds.min()), float(seconds.max()), float(offsets[0]))] if len(seconds) else []
    order = np.lexsort((seconds, offsets))
    seconds, offsets = seconds[order], offsets[order]
    firsts = np.flatnonzero(np.append(True, (np.diff(offsets) != 0) | (np.diff(seconds // DAY) != 0)))
    lasts = np.maximum.reduceat(seconds, firsts)
    return list(zip(seconds[firsts].tolist(), lasts.tolist(), offsets[firsts].tolist(), strict=True))


def in_full(year: Whole) -> Whole:
    """Two digits as a year, as POSIX reads them."""
    return year + np.where(year < 69, 2000, 1900)


def midnights(year: Whole | int, month: Whole, day: Whole) -> Floats:
    """The start of each day in UTC; NaN if there is no such day."""
    index = (np.clip(year, *_YEARS) - 1970) * 12 + month - 1
    months = np.arange(least := index.min(initial=0), index.max(initial=0) + 1)
    index -= least
    first, following = ((months + later).astype("M8[M]").astype("M8[D]").astype(np.int64)[index] for later in (0, 1))
    real = (year >= _YEARS[0]) & (year < _YEARS[1]) & (month >= 1) & (month <= 12) & (day >= 1)
    return np.where(real & (first + day <= following), (first + day - 1.0) * DAY, np.nan)


def _whole(digits: NDArray[np.uint8]) -> Whole:
    """The number that each row of characters spells."""
    value = np.zeros(len(digits), np.int64)
    for column in digits.T:
        value *= 10
        value += column - ord("0")
    return value


def _week_start(year: Whole, week: Whole) -> Floats:
    """Seconds from New Year to the Monday of an ISO week. A week belongs to the year that its Thursday is in."""
    first, last = (midnights(year + later, np.ones_like(year), np.ones_like(year)) / DAY for later in (0, 1))
    thursday = -first % 7 + 7 * (week - 1)  # 1970 began on one
    return np.where((week > 0) & (thursday < last - first), (thursday - 3) * DAY, np.nan)


class TimeReader:
    """Reads one column, a block at a time.

    `day_first` is settled by the first date that shows it. Until then `doubt` holds a cell that was read on a guess:
    the caller must refuse the column or, once it is settled, read it again. A date without a year is the last such day
    up to the one after `now`.
    """

    def __init__(
        self, zone: tzinfo, time_format: str = "text", day_first: bool | None = None, now: float | None = None
    ) -> None:
        self.day_first, self._told = day_first, day_first is not None
        self.doubt: str | None = None
        self.offsets: Floats = np.empty(0)
        """Of the cells last read: the seconds ahead of UTC that each named, or NaN."""
        self._format = time_format
        self._latest = (time.time() if now is None else now) + DAY
        self._year = time.gmtime(self._latest).tm_year
        seasons = [datetime(self._year, month, 1, tzinfo=zone) for month in (1, 7)]
        own = {f"{season:%Z}".lower(): (season.replace(tzinfo=UTC) - season).total_seconds() for season in seasons}
        self._zones = {name: hours * 3600.0 for name, hours in ZONES.items()} | own

    def read(self, cells: Sequence[str]) -> tuple[Floats, Flags]:
        """Seconds (NaN for what is no time), and which of them are on the local clock, having named no zone."""
        self.offsets = np.full(len(cells), np.nan)
        if self._format == "text":
            return self._from_text(cells)
        if self._format in _NUMERIC_FORMATS:
            return self._from_numbers(cells)
        known = {cell: self._from_format(cell) for cell in set(cells)}
        seconds, local, self.offsets = np.array([known[cell] for cell in cells], float).reshape(-1, 3).T
        return seconds, local > 0

    def check_settled(self) -> None:
        if self.doubt and self.day_first is None:
            raise UnclearTimesError(f'"{self.doubt}" may have its day or month first; set `day_first` to true or false')

    def _from_format(self, cell: str) -> tuple[float, bool, float]:
        for year in [""] if _HAS_YEAR.search(self._format) else [f"{self._year} ", f"{self._year - 1} "]:
            try:
                moment = datetime.strptime(year + cell.strip(), "%Y " * bool(year) + self._format)  # noqa: DTZ007 (below)
            except (ValueError, re.error):
                continue
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            if _YEARS[0] <= moment.year < _YEARS[1] and (not year or seconds <= self._latest):
                offset = np.nan if (ahead := moment.utcoffset()) is None else ahead.total_seconds()
                return seconds, moment.tzinfo is None and "%Z" not in self._format, offset
        return np.nan, False, np.nan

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
                digits = np.frombuffer(group.text.encode("ascii", "replace"), np.uint8).reshape(-1, len(group.shape))
                found = defaultdict[str, Any](int, {"year": _NO_YEAR, "month": spelling.month, "day": 1})
                for name, (start, end) in spelling.places.items():
                    found[name] = _whole(digits[:, start:end][:, :_MOST_DIGITS])
                    if name == "fraction":
                        found[name] = found[name] / 10 ** min(end - start, _MOST_DIGITS)
                date = self._date(spelling, found["year"], found["month"], found["day"], group.first)
                fields[0, rows], fields[1, rows], fields[2, rows], either[rows] = date
                offset = self.offsets[rows] = self._offset(spelling, found)
                clock[rows] = self._clock(spelling, found) - offset
                if "week" in spelling.places:
                    fields[1, rows], clock[rows] = 1, _week_start(found["year"], found["week"])
                local[rows] = not spelling.zone and "zone_hour" not in spelling.places
        year, month, day = fields
        self.offsets[local] = np.nan
        if either.any():
            month[either], day[either] = self._in_order(month[either], day[either], cells, either)
        if (missing := year == _NO_YEAR).any():
            year[missing] = self._year - ~(midnights(self._year, month[missing], day[missing]) <= self._latest)
        return midnights(year, month, day) + clock, local

    def _date(self, spelling: Spelling, year: Whole, month: Whole, day: Whole, example: str) -> Date:
        if spelling.short_year:
            year = in_full(year)
            # 24/01/31 could have its year first. It has, if the last field runs ahead or changes like a day.
            ahead = np.median(year) > self._year + 1
            if spelling.either and not self._told and (ahead or len(set(year)) > len(set(month)) + len(set(day))):
                raise UnclearTimesError(f'"{example}" may have its year first or last; set `time_format`')
        if spelling.either != "." or self._told:
            return year, month, day, bool(spelling.either)
        # Dates with points have their day first, by every country's custom, unless they plainly do not.
        if 10 * ((month <= 12) & (day > 12) & (day <= 31)).sum() > len(day):
            raise UnclearTimesError(f'dates such as "{example}" seem to have their month first; set `day_first`')
        return year, day, month, False

    def _clock(self, spelling: Spelling, found: dict[str, Any]) -> Floats:
        hour, minute, second = found["hour"], found["minute"], found["second"]
        real = (minute < 60) & (second <= 60) & (found["zone_hour"] <= 14) & (found["zone_minute"] < 60)
        if spelling.half:
            real, hour = real & (hour <= 12), hour % 12 + 12 * (spelling.half == "p")
        seconds = hour * 3600 + minute * 60 + second
        return np.where(real & (seconds <= DAY), seconds + found["fraction"], np.nan)

    def _offset(self, spelling: Spelling, found: dict[str, Any]) -> Floats | float:
        if "zone_hour" in spelling.places:
            return spelling.sign * (found["zone_hour"] * 3600 + found["zone_minute"] * 60)
        return self._zones.get(spelling.zone, 0.0)

    def _in_order(self, a: Whole, b: Whole, cells: Sequence[str], rows: Flags) -> tuple[Whole, Whole]:
        """The months and the days, from the first and second numbers of the dates in `rows`."""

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
        return (b, a) if self.day_first else (a, b)
