"""Numbers as spreadsheets and people write them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import inf, log10, nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..units import DAY, HOUR, MINUTE
from .magnitudes import MULTIPLES, PREFIXED, SECONDS, ratio, sizes, spelled
from .shapes import Group, by_shape, plain, shape_of
from .times import Floats
from .vocabulary import words

Units = dict[str, list[str]]
"""By column, the unit in which each kind of quantity was first met, and in which it is given from then on."""

_BLANK = {
    *("", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nil", r"\n"),
    *("unknown", "unavailable", "undefined", "no data"),
}
# Spreadsheets translate TRUE and FALSE.
_TRUTH = spelled(
    {"true on yes wahr vrai verdadero verdadeiro vero waar": 1.0, "false off no falsch faux falso onwaar": 0.0}
)
_POSTGRESQL_TRUTH = {"t": 1.0, "f": 0.0}
_MONEY = (
    r"(?:[A-Z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf\u0e3f]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN"
    r"|kr\.?|zł|Kč|Ft|lei)"
)
_MULTIPLE = "|".join(map(re.escape, MULTIPLES))
_OF_MONEY = {"m": 1e6, "B": 1e9, "b": 1e9}
# After a space any word is a unit. Without one only these are, so that 5xx or 3rd stays text.
_UNIT = rf"(?:%|°[CF]?|{'|'.join(SECONDS)}|{PREFIXED})?(?:/\w+)?"
_CELL = re.compile(
    rf"\s*'?(?:[<>] ?)?(?P<open>\()?(?P<sign>[-+])? ?(?P<money>{_MONEY})? *(?P<inner>[-+(])?"
    r"(?P<body>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)(?P<minus>-)?"
    rf"(?: ?(?P<multiple>{_MULTIPLE}|(?(money)[mBb]|(?!)))(?![^\s/)]))?"
    rf"(?P<unit> *{_MONEY}|{_UNIT}| [^\d\s()][^\s()]*)(?P<close>\))?\s*",
    re.ASCII,
)
# A spreadsheet's accounting formats write zero as a dash: beside the currency, or padded to the width of the cents.
_ZERO = re.compile(rf"\s*(?:{_MONEY} *-+|-+ *{_MONEY})\s*| *-   ")
_TERM = re.compile(r"(0+(?:[.,]0+)?) ?([^\W\d]+)")
# 1h 30m, PT1H30M, 1:30:00, and 2 days 01:30:00 or 2.01:30:00.
_DURATION = re.compile(
    rf"\s*(?P<sign>-)?(?:<|PT?)?(?P<terms>(?:{_TERM.pattern}[ ,:]{{0,2}})*+)"
    r"(?:(?:(?:(?P<days>0+)\.)?(?P<hours>0+):)?(?P<minutes>0+):(?P<seconds>00(?:[.,]0+)?))?\s*"
)
_CLOCK = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1.0}
_BODIES = {
    mark: re.compile(
        rf"(?:\d*|\d{{1,3}}(?:[{group}' ]\d{{3}})+|\d\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_LONGEST_NUMBER = 400
# Fewer than a float holds, so that 2.41 s is 2410 ms and not a hair more.
_SCALED_DIGITS = 13
# Only a column's name shows that 293 K is no 293,000, and that 500m is half of 1.
_IN_KELVIN, _IN_CORES = {"temperature", "temperatur", "kelvin", "cct"}, {"cpu", "cpus", "cores"}
_OTHER = {".": ",", ",": "."}


class _Form(NamedTuple):
    """How to read the cells of one shape."""

    terms: list[tuple[list[int], float]]
    """What to add up: the places of the characters that `float` needs, each with its factor."""
    unit: str
    grouped: bool = False


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANK


def truth(cell: str) -> float | None:
    return _TRUTH.get(cell.strip().lower(), _POSTGRESQL_TRUTH.get(cell.strip()))


@lru_cache(maxsize=1024)
def is_number(cell: str) -> bool:
    shape = shape_of(cell)
    return bool(_form(shape, ".") or _form(shape, ",")) or cell.strip().lower() in _TRUTH


def bare_number(text: str) -> float | None:
    """The value of a number that has no unit and leaves no doubt about its decimal mark, which may be a point."""
    forms = [form for mark in _OTHER if (form := _form(shape_of(text), mark))]
    if not forms or forms[0].unit not in ("", "%") or (len(forms) > 1 and "," in text):
        return None
    digits = plain(text).replace(",", ".")
    return sum(factor * float("".join(digits[place] for place in places)) for places, factor in forms[0].terms)


@lru_cache(maxsize=4096)
def _form(shape: str, mark: str) -> _Form | None:
    if len(shape) > _LONGEST_NUMBER or "0" not in shape:
        return _Form([], "") if _ZERO.fullmatch(shape) else None
    if not (match := _CELL.fullmatch(shape)):
        return _duration(shape)
    part = match.groupdict("")
    bracketed = bool(part["open"]) or part["inner"] == "("
    if bracketed != bool(part["close"]) or not _BODIES[mark].fullmatch(part["body"]):
        return None
    places = [place for place in range(*match.span("body")) if shape[place] not in f"{_OTHER[mark]}' "]
    sign = -1 if bracketed or "-" in (part["sign"], part["inner"], part["minus"]) else 1
    unit = part["money"] + part["unit"].strip()
    unit = "bytes" if unit == "B" and mark not in part["body"] else unit  # billions are written with a fraction
    factor = (MULTIPLES | _OF_MONEY).get(part["multiple"], 1.0)
    return _Form([(places, sign * factor)], unit, len(places) < len(part["body"]))


def _duration(shape: str) -> _Form | None:
    if not (match := _DURATION.fullmatch(shape)):
        return None
    terms = [
        (term.span(1), SECONDS.get(term[2].removesuffix("T").lower(), 0.0))
        for term in _TERM.finditer(shape, *match.span("terms"))
    ]
    terms += [(match.span(name), seconds) for name, seconds in _CLOCK.items() if match[name]]
    # One term with a letter before it, such as P1D, may as well be a code.
    if not all(seconds for _, seconds in terms) or (len(terms) < 2 and "PT" not in shape):
        return None
    return _Form([(list(range(*span)), -seconds if match["sign"] else seconds) for span, seconds in terms], "s")


class NumberReader:
    """Reads the value columns of one file, a block at a time.

    `mark`, the decimal mark, is settled by the first numbers that show it. Until then it is taken to be a point, and
    `doubts` holds, by separator, a cell such as 1.234 whose value hangs on that. It adds to the `units` it is given.
    """

    def __init__(self, told: str | None, learned: str | None, units: Units) -> None:
        self.mark, self._told = told or learned, told is not None
        self.doubts: dict[str, str] = {}
        self._units, self._usual = units, dict[str, str]()

    def read(self, grid: NDArray[np.object_], names: Sequence[str], mixed: bool = False) -> Floats:
        """The values of a grid of cells: NaN for a blank, and infinity for what is not a number.

        A column holds one kind of quantity, unless it is `mixed`.
        """
        cells = grid.ravel().tolist()
        if self.mark is None and ("." in (text := "".join(cells)) or "," in text):
            groups = by_shape(cells)
            if (mark := _shown_mark(groups)) is None:
                for group in groups:
                    if (found := re.search("[.,]", group.shape)) and _form(group.shape, "."):
                        self.doubts.setdefault(found[0], group.first.strip())
            self.mark = mark
        if (values := self._plain(cells)) is not None:
            return values.reshape(grid.shape)
        return np.array([self._column(*column, mixed) for column in zip(names, grid.T.tolist(), strict=True)]).T

    def _plain(self, cells: list[str]) -> Floats | None:
        if self.mark == ",":
            text = "\0".join(cells)
            if "." in text or text.count("\0") >= len(cells):
                return None
            cells = text.replace(",", ".").split("\0")
        try:
            return np.fromiter(
                map(float, cells if all(cells) else [cell or "nan" for cell in cells]), float, len(cells)
            )
        except ValueError:
            return None

    def _column(self, name: str, cells: list[str], mixed: bool) -> Floats:
        if not _IN_KELVIN.isdisjoint(words(name)) or words(name)[-1:] == ("temp",):
            cells = [cell.removesuffix("K") for cell in cells]
        if (values := self._plain(cells)) is not None:
            return values
        groups, values = by_shape(cells), np.full(len(cells), inf)
        mark = (None if self._told else _shown_mark(groups)) or self.mark or "."
        numbers, units = list[tuple[Group, _Form]](), Counter[str]()
        for group in groups:
            if form := _form(group.shape, mark) or (None if self._told else _form(group.shape, _OTHER[mark])):
                numbers.append((group, form))
                units[form.unit] += len(group.text) // len(group.shape) * bool(form.terms)
            elif group.shape.lstrip() == "- " and any(re.search(r",000\)? $", other.shape) for other in groups):
                values[group.rows] = 0.0  # an accounting format without cents
            else:
                value = nan if is_blank(group.shape) else truth(group.shape)
                values[group.rows] = inf if value is None else value
        scales = {unit: self._scale(name, unit, mixed) for unit, _ in (+units).most_common()}
        for group, form in numbers:
            if (scale := scales[form.unit] if form.terms else 1.0) is not None:
                values[group.rows] = _values(group, form, scale)
        return values

    def _scale(self, name: str, unit: str, mixed: bool) -> float | None:
        """What turns `unit` into the column's own; None if nothing does. The commonest unit is asked about first."""
        usual = self._usual.setdefault(name, unit)
        if not unit:
            # 0 beside 12 ms is in milliseconds, but 2 beside 500m may be in any of three units.
            whole = None if _IN_CORES.isdisjoint(words(name)) else 1e3
            return 1.0 if mixed else {"m": whole, "B": 1e-9}.get(usual, 1.0)
        if not usual and not mixed:
            heading = re.split(r"[\W_]+", name.rstrip(")]"))[-1]
            return 1.0 if re.fullmatch(_MONEY, unit) else ratio(unit, heading) or ratio(unit, "")
        if not mixed and ratio(unit, usual) is None:
            return None
        scale = next(filter(None, (ratio(unit, known) for known in self._units.get(name, []))), None)
        if scale is None and sizes(unit):
            self._units.setdefault(name, []).append(unit)
        return scale or 1.0


def _values(group: Group, form: _Form, scale: float) -> Floats:
    total = np.zeros(len(group.text) // len(group.shape))
    for places, factor in form.terms:
        characters = np.ascontiguousarray(group.characters[:, places])
        characters[characters == ord(",")] = ord(".")
        total += factor * scale * np.fromiter(map(float, characters.view(f"<U{len(places)}").ravel().tolist()), float)
        # 0,123 has no thousands, whatever its neighbours have.
        total[form.grouped & (characters[:, 0] == ord("0"))] = inf
    if any(abs(factor * scale) != 1 for _, factor in form.terms) and 1e-99 < (largest := abs(total).max()) < inf:
        return total.round(_SCALED_DIGITS - int(log10(largest)))
    return total


def _shown_mark(groups: list[Group]) -> str | None:
    votes = Counter[str]()
    for group in groups:
        forms = {mark: form for mark in _OTHER if (form := _form(group.shape, mark))}
        if len(forms) == 1:
            votes[next(iter(forms))] += len(group.text) // len(group.shape)
        for mark, form in forms.items():
            if len(forms) > 1 and mark in group.shape and forms[_OTHER[mark]].grouped:
                votes[mark] += group.text[form.terms[0][0][0] :: len(group.shape)].count("0")
    return votes.most_common(1)[0][0] if votes.total() else None
