"""Numbers as spreadsheets and people write them."""

import re
from collections import Counter
from functools import lru_cache
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .shapes import Group, by_shape, plain, shape_of
from .times import Floats

_BLANK = {"", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nil", r"\n"}
_TRUTH = {"true": 1.0, "false": 0.0}
_MONEY = r"(?:[A-Z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf\u0e3f]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?)"
# After a space any word is a unit. Without one only these are, so that 5xx or 3rd stays text.
_UNIT = r"(?:%|°[CF]?|[nuμm]?s|min|h|[kKMGT]?i?(?:B|bps|Wh?|Hz)|[kcm]?[mgl]|[kKMGTVA])(?:/\w+)?"
_CELL = re.compile(
    rf"\s*'?(?P<open>\()?(?P<sign>[-+])? ?(?P<money>{_MONEY})? ?(?P<inner>[-+(])?"
    r"(?P<body>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)(?P<minus>-)?"
    rf"(?P<unit> ?{_MONEY}|{_UNIT}| [^\d\s()][^\s()]*)?(?P<close>\))?\s*",
    re.ASCII,
)
_BODIES = {
    mark: re.compile(
        rf"(?:\d*|\d{{1,3}}(?:[{group}' ]\d{{3}})+|\d\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_LONGEST_NUMBER = 400
_OTHER = {".": ",", ",": "."}
# 900 beside 1.2k is not in thousands, whereas 0 beside 12 ms is in milliseconds.
_MULTIPLES = {"k", "K", "m", "M", "B", "G", "T", "bn", "mn", "Mio", "Mio.", "Mrd", "Mrd.", "Tsd", "Tsd.", "million"}


class _Form(NamedTuple):
    """How to read the cells of one shape."""

    places: list[int]
    """Those of the characters that `float` needs."""
    sign: int
    unit: str
    grouped: bool


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANK


@lru_cache(maxsize=1024)
def is_number(cell: str) -> bool:
    shape = shape_of(cell)
    return bool(_form(shape, ".") or _form(shape, ",")) or cell.strip().lower() in _TRUTH


def bare_number(text: str) -> float | None:
    """The value of a number that has no unit and leaves no doubt about its decimal mark, which may be a point."""
    forms = [form for mark in _OTHER if (form := _form(shape_of(text), mark))]
    if not forms or forms[0].unit not in ("", "%") or (len(forms) > 1 and "," in text):
        return None
    return forms[0].sign * float("".join(plain(text)[place] for place in forms[0].places).replace(",", "."))


@lru_cache(maxsize=4096)
def _form(shape: str, mark: str) -> _Form | None:
    if len(shape) > _LONGEST_NUMBER or not (match := _CELL.fullmatch(shape)):
        return None
    opened, sign, money, inner, body, minus, unit, closed = match.groups("")
    bracketed = bool(opened) or inner == "("
    if bracketed != bool(closed) or not _BODIES[mark].fullmatch(body):
        return None
    places = [place for place in range(*match.span("body")) if shape[place] not in f"{_OTHER[mark]}' "]
    negative = bracketed or "-" in (sign, inner, minus)
    return _Form(places, -1 if negative else 1, money + unit.strip(), len(places) < len(body))


class NumberReader:
    """Reads the value columns of one file, a block at a time.

    `mark`, the decimal mark, is settled by the first numbers that show it. Until then it is taken to be a point, and
    `doubts` holds, by separator, a cell such as 1.234 whose value hangs on that.
    """

    def __init__(self, told: str | None, learned: str | None) -> None:
        self.mark, self._told = told or learned, told is not None
        self.doubts: dict[str, str] = {}
        self._units: dict[int, str] = {}

    def read(self, grid: NDArray[Any]) -> Floats:
        """The values of a grid of cells: NaN for a blank, and infinity for what is not a number."""
        cells = grid.ravel().tolist()
        if self.mark is None and re.search("[.,]", "".join(cells)):
            groups = by_shape(cells)
            if (mark := _shown_mark(groups)) is None:
                for group in groups:
                    if (found := re.search("[.,]", group.shape)) and _form(group.shape, "."):
                        self.doubts.setdefault(found[0], group.first.strip())
            self.mark = mark
        if (values := self._plain(cells)) is not None:
            return values.reshape(grid.shape)
        return np.array([self._column(place, column) for place, column in enumerate(grid.T.tolist())]).T

    def _plain(self, cells: list[str]) -> Floats | None:
        if self.mark == ",":
            text = "\0".join(cells)
            if "." in text or text.count("\0") >= len(cells):
                return None
            cells = text.replace(",", ".").split("\0")
        try:
            return np.array([cell or "nan" for cell in cells] if "" in cells else cells, float)
        except ValueError:
            return None

    def _column(self, place: int, cells: list[str]) -> Floats:
        if (values := self._plain(cells)) is not None:
            return values
        groups, values = by_shape(cells), np.full(len(cells), inf)
        mark = (None if self._told else _shown_mark(groups)) or self.mark or "."
        numbers, units = [], Counter[str]()
        for group in groups:
            if form := _form(group.shape, mark) or (None if self._told else _form(group.shape, _OTHER[mark])):
                numbers.append((group, form))
                units[form.unit] += len(group.text) // len(group.shape)
            else:
                values[group.rows] = nan if is_blank(group.shape) else _TRUTH.get(group.shape.strip().lower(), inf)
        for group, form in numbers:
            if _goes_with(form.unit, self._units.setdefault(place, units.most_common(1)[0][0])):
                characters = np.ascontiguousarray(group.characters[:, form.places])
                characters[characters == ord(",")] = ord(".")
                read = form.sign * np.array(characters.view(f"<U{len(form.places)}").ravel().tolist(), float)
                # 0,123 has no thousands, whatever its neighbours have.
                values[group.rows] = np.where(form.grouped & (characters[:, 0] == ord("0")), inf, read)
        return values


def _goes_with(unit: str, usual: str) -> bool:
    if unit and usual:
        return unit == usual
    return bool(re.fullmatch(_MONEY, unit)) if unit else usual not in _MULTIPLES


def _shown_mark(groups: list[Group]) -> str | None:
    votes = Counter[str]()
    for group in groups:
        forms = {mark: form for mark in _OTHER if (form := _form(group.shape, mark))}
        if len(forms) == 1:
            votes[next(iter(forms))] += len(group.text) // len(group.shape)
        for mark, form in forms.items():
            if len(forms) > 1 and mark in group.shape and forms[_OTHER[mark]].grouped:
                votes[mark] += group.text[form.places[0] :: len(group.shape)].count("0")
    return votes.most_common(1)[0][0] if votes.total() else None
