"""Which columns of a table are values, and which tell its series apart."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations

from ..numbers import is_blank, is_number
from ..selection import any_match
from ..times import format_of
from ..vocabulary import IDENTIFIERS, NAMES, REMARKS, STATES, TELLING_ROWS, THINGS, VALUES, is_time_name, spoken, words
from .header import Table, listed, place_of, spread, tidy
from .options import BadFileError, TableOptions

_ROW_NUMBERS = {"index", "row", "unnamed 0"}
_CALENDAR = {"year", "quarter", "month", "week", "day", "hour", "weekday", "day of week", "dow"}
# Text that describes a row's moment and not its series.
_PASSING = re.compile(r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|yes|no|y|n|\d+:\d\d(:\d\d)?", re.I)
_MOST_NUMBERED_LABELS = 4
# An IP address that would also pass for a number with thousands points.
_ADDRESS = re.compile(r"(1\d\d|2[0-4]\d|25[0-5]|10)(\.(1\d\d|2[0-4]\d|25[0-5])){3}")
_SPREADSHEET_ERROR = re.compile(r"#[\w/]+[!?]?|#+|[-+]?inf(inity)?", re.I)


@dataclass(slots=True)
class Roles:
    names: list[str]
    """Every column's name, none blank and no two alike."""
    values: list[int]
    labels: list[int]
    name: int | None
    remarks: list[str] = field(default_factory=list)
    """Choices that the operator may want to overrule."""
    spellings: dict[tuple[int, str], str] = field(default_factory=dict)

    def label(self, column: int, cell: str) -> str:
        text = tidy(cell)
        return self.spellings.get((column, _folded(text)), text)


def assign_roles(table: Table, options: TableOptions) -> Roles:
    names = table.names
    asked = [place_of(label, names, "labels") for label in options.labels or []]
    name = place_of(options.name_column, names, "name_column") if options.name_column else None
    free = [
        c for c in range(len(names)) if c not in (*table.time, *asked, name) and not _named(options.exclude, names[c])
    ]
    chosen = [c for c in free if _named(options.columns, names[c])]
    kinds = {c: _kind(table, c) for c in free if c not in chosen}
    numbers = [c for c, kind in kinds.items() if kind == "number"]
    labels, remarks = asked, []
    if options.labels is None:
        text = [c for c, kind in kinds.items() if kind == "text"]
        labels, dropped = _labels(table, text, numbers, name, spare=bool(chosen))
        numbers = [c for c in numbers if c not in labels + dropped]
        if dropped:
            columns = listed([names[c] for c in dropped])
            remarks.append(f"left out {columns}, which does not seem to tell series apart; if it does, set `labels`")
    values = chosen if options.columns else sorted(numbers + [c for c, kind in kinds.items() if kind == "empty"])
    if not values:
        cause = "none of the `columns`" if options.columns else "no column of numbers"
        raise BadFileError(f"has {cause} among {listed(names)}; set `columns`, or check `delimiter`")
    if missing := [pattern for pattern in options.columns if not any(_named([pattern], each) for each in names)]:
        remarks.append(f"has no column {listed(missing)}, which `columns` names")
    if name is None and options.labels is None and len(values) == 1 and spoken(names[values[0]]) in VALUES:
        name = next((c for c in labels if spoken(names[c]) in NAMES), None)
        labels = [c for c in labels if c != name]
    roles = Roles(_distinct(names, values), values, labels, name, remarks)
    roles.spellings = _spellings(table, labels if name is None else [*labels, name])
    return roles


def _named(patterns: list[str], name: str) -> bool:
    return bool(patterns) and any_match([tidy(pattern).casefold() for pattern in patterns], name.casefold())


def _folded(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _kind(table: Table, column: int) -> str | None:
    """`number`, `text` or `empty`; None for a column that is of no use."""
    name = spoken(table.names[column])
    filled = [cell for row in table.rows if (cell := row[column].strip())]
    cells = [cell for cell in spread(filled) if not is_blank(cell) and not _SPREADSHEET_ERROR.fullmatch(cell)]
    numbers = sum(is_number(cell) and not _ADDRESS.fullmatch(cell) for cell in cells)
    numbering = column == 0 and table.header and (not name or name in _ROW_NUMBERS) and _counts_rows(filled)
    if numbering or name in REMARKS or name in _CALENDAR:
        return None
    if not cells:
        return "text" if name in THINGS else "empty"  # "NA" is a region, too
    if is_time_name(name) and all(format_of(cell) == "unix" for cell in cells):
        return None
    if 2 * numbers >= len(cells) or (numbers and name in VALUES):
        return "number"
    # Without recurring times nothing needs a label, so a few numbers among words are values among bad cells.
    if 4 * numbers >= len(cells) and name not in THINGS:
        return "number" if len({row[table.time[0]] for row in table.rows}) == len(table.rows) else "text"
    if name not in VALUES and 2 * sum(format_of(cell) == "text" for cell in cells) > len(cells):
        return None
    return "text"


def _counts_rows(cells: list[str]) -> bool:
    return all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells)


def _labels(
    table: Table, text: list[int], numbers: list[int], name: int | None, spare: bool
) -> tuple[list[int], list[int]]:
    """The label columns, and those that look like labels but would only scatter a series.

    Unless there are `spare` value columns, one of `numbers` is always left to be watched.
    """
    rows = table.rows

    def clashes(columns: list[int]) -> int:
        key = [*table.time, *columns] if name is None else [*table.time, *columns, name]
        return len(rows) - len({tuple([row[c] for c in key]) for row in rows})

    def distinct(column: int) -> int:
        return len({row[column] for row in rows})

    def scatters(column: int) -> bool:
        cells = [row[column].strip() for row in rows]
        unique = len(rows) >= TELLING_ROWS and distinct(column) > 0.9 * len(rows)
        sparse = 2 * cells.count("") > len(cells)
        passing = spoken(table.names[column]) in STATES or all(_PASSING.fullmatch(cell) for cell in spread(cells))
        numbered = spoken(table.names[column]) == "id" and distinct(column) == len(rows) > 1
        return spoken(table.names[column]) not in THINGS and (unique or sparse or passing or numbered)

    def identifies(column: int) -> bool:
        parts = words(table.names[column]) or [""]
        if parts[-1] in IDENTIFIERS:
            return True
        padded = all(re.fullmatch(r"0\d+", row[column]) for row in spread(rows))
        thing = " ".join(parts) in THINGS - {"queue"}  # as a number, that is its length
        return (thing or padded) and whole(column) and (distinct(column) == 1 or clashes(text) > 0)

    def whole(column: int) -> bool:
        return all(row[column].strip().isdecimal() or row[column].lower() in ("true", "false") for row in rows)

    codes = [c for c in numbers if identifies(c)]
    labels = text + (codes if spare or len(codes) < len(numbers) else codes[:-1])
    dropped = []
    for column in reversed(labels):
        others = [c for c in labels if c != column]
        # One restated row must not make a label of a remark beside it.
        if scatters(column) and clashes(others) - clashes(labels) <= len(rows) // 10:
            labels, dropped = others, [column, *dropped]
    left = [c for c in numbers if c not in labels + dropped]
    if 3 * clashes(labels) >= len(rows) > 0:
        # Most times recur, so something else tells the rows apart: whole numbers that recur at each of them.
        keys = [c for c in left if whole(c) and 1 < distinct(c) <= len(rows) / 2][:_MOST_NUMBERED_LABELS]
        counts = range(1, min(len(left) + spare, len(keys) + 1))
        choices = (list(some) for count in counts for some in combinations(keys, count))
        labels = labels + next((some for some in choices if not clashes(labels + some)), [])
    return sorted(labels), dropped


def _distinct(names: list[str], values: list[int]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for column, name in enumerate(names):
        name = name or ("value" if values == [column] else f"column_{column + 1}")
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return result


def _spellings(table: Table, columns: list[int]) -> dict[tuple[int, str], str]:
    """The usual spelling of each label. "North" is a slip for "north" unless the two ever share a time."""
    usual = {}
    for column in columns:
        variants: dict[str, Counter[str]] = defaultdict(Counter)
        for cell, count in Counter(row[column] for row in table.rows).items():
            variants[_folded(tidy(cell))][tidy(cell)] += count
        others = [c for c in (*table.time, *columns) if c != column]
        for folded, counts in variants.items():
            if len(counts) > 1:
                seen = {(tidy(r[column]), *[r[c] for c in others]) for r in table.rows if tidy(r[column]) in counts}
                if len({each[1:] for each in seen}) == len(seen):
                    usual[column, folded] = counts.most_common(1)[0][0]
    return usual
