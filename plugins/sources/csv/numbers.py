"""Numbers as spreadsheets and people write them."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..times import Floats

_BLANK = {"", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nil", r"\n"}
_TRUTH = {"true": 1.0, "false": 0.0}
_MONEY = r"(?:[A-Z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf\u0e3f]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?)"
# After a space any word is a unit. Without one only these are, so that 5xx or 3rd stays text.
_UNIT = r"(?:%|°[CF]?|[nuμm]?s|min|h|[kKMGT]?i?(?:B|bps|Wh?|Hz)|[kcm]?[mgl]|[kKMGTVA])(?:/\w+)?"
_CELL = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?(?P<money>{_MONEY})? ?(?P<inner>[-+(])?"
    r"(?P<body>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)(?P<minus>-)?"
    rf"(?P<unit> ?{_MONEY}|{_UNIT}| [^\d\s()][^\s()]*)?(?P<close>\))?"
)
_BODIES = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_OTHER = {".": ",", ",": "."}
_PLAIN = {mark: str.maketrans(mark, ".", f"{other}' ") for mark, other in _OTHER.items()}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'", "\0\u200b\u200e\u200f")
_SHAPE = str.maketrans("023456789", "111111111")
# 900 beside 1.2k is not in thousands, whereas 0 beside 12 ms is in milliseconds.
_MULTIPLES = {"k", "K", "m", "M", "B", "G", "T", "bn", "mn", "Mio", "Mio.", "Mrd", "Mrd.", "Tsd", "Tsd.", "million"}


class Number(NamedTuple):
    value: float
    unit: str = ""


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANK


def is_number(cell: str) -> bool:
    return _is_number(cell.translate(_SHAPE))


@lru_cache(maxsize=4096)
def _is_number(shape: str) -> bool:
    return any(parse_number(shape, mark) for mark in _OTHER)


def parse_number(cell: str, mark: str) -> Number | None:
    """The cell's value, given its decimal mark."""
    text = (cell if cell.isascii() else unicodedata.normalize("NFKC", cell)).translate(_TYPOGRAPHY).strip()
    match = _CELL.fullmatch(text)
    if not match:
        return Number(_TRUTH[text.lower()]) if text.lower() in _TRUTH else None
    opened, sign, money, inner, body, minus, unit, closed = match.groups("")
    bracketed = bool(opened) or inner == "("
    if bracketed != bool(closed) or not _BODIES[mark].fullmatch(body):
        return None
    value = float(body.translate(_PLAIN[mark]))
    return Number(-value if bracketed or "-" in (sign, inner, minus) else value, money + unit.strip())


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
        if self.mark is None:
            self.mark = self._shown_mark(cells)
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
        mark = (None if self._told else self._shown_mark(cells)) or self.mark or "."
        numbers = {
            cell: parse_number(cell, mark) or (None if self._told else parse_number(cell, _OTHER[mark]))
            for cell in dict.fromkeys(cells)
        }
        if place not in self._units and (units := Counter(n.unit for cell in cells if (n := numbers[cell]))):
            self._units[place] = units.most_common(1)[0][0]
        unit = self._units.get(place, "")

        def value(cell: str, number: Number | None) -> float:
            if number is None:
                return nan if is_blank(cell) else inf
            if number.unit == unit:
                return number.value
            lone = unit + number.unit if not (unit and number.unit) else None
            fits = lone is not None and (re.fullmatch(_MONEY, lone) or (lone == unit and unit not in _MULTIPLES))
            return number.value if fits else inf

        known = {cell: value(cell, number) for cell, number in numbers.items()}
        return np.fromiter(map(known.__getitem__, cells), float, len(cells))

    def _shown_mark(self, cells: list[str]) -> str | None:
        text = "\0" + "\0".join(cells)
        if "." not in text and "," not in text:
            return None
        shapes = text.translate(_SHAPE)
        votes = Counter({mark: text.count("\0" + f"0{mark}") + text.count(f"-0{mark}") for mark in _OTHER})
        doubts: dict[str, str] = {}
        for shape, count in Counter(shapes.split("\0")).items():
            fitting = [mark for mark in _OTHER if parse_number(shape, mark)]
            if len(fitting) == 1:
                votes[fitting[0]] += count
            elif fitting and self.mark is None and (found := re.search("[.,]", shape)):
                start = (shapes + "\0").index(f"\0{shape}\0") + 1
                doubts.setdefault(found[0], text[start : start + len(shape)])
        mark, count = votes.most_common(1)[0]
        if not count:
            self.doubts = doubts | self.doubts
        return mark if count else None
