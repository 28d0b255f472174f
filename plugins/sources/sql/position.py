"""The cursor: the last value of the cursor column, and which of the rows with that value have been read."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

from ... import PermanentError

Rows = Sequence[Sequence[Any]]
# Above this, the tied rows are remembered only as a whole. If one is added all come again, and the agent drops repeats.
MOST_REMEMBERED = 2000
_TYPES: dict[str, Callable[[str], Any]] = {
    **{kind.__name__: kind for kind in (int, float, str, Decimal, UUID)},
    **{kind.__name__: kind.fromisoformat for kind in (date, datetime)},
}


@dataclass(frozen=True, slots=True)
class Position:
    column: str
    value: Any
    seen: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cursor: Any, column: str, start: Any) -> Self:
        if not cursor or cursor["column"] != column:
            return cls(column, start)
        return cls(column, _TYPES[cursor["type"]](cursor["value"]), cursor["seen"].split())

    def cursor(self) -> dict[str, str]:
        kind = type(self.value).__name__
        if kind not in _TYPES:
            raise PermanentError(f'"{self.column}" holds {kind}; set `cursor_column` to a time, a number or text')
        return {"column": self.column, "type": kind, "value": str(self.value), "seen": " ".join(self.seen)}

    def unread(self, rows: Rows, place: int) -> list[Sequence[Any]]:
        """`rows`, which are in order, less those at this position that were read."""
        tied = [row for row in rows if row[place] == self.value]
        if _remembered(tied) == self.seen:
            return list(rows[len(tied) :])
        seen, new = Counter(self.seen), []
        for row in tied:
            seen[digest := _digest(tuple(row))] -= 1
            if seen[digest] < 0:
                new.append(row)
        return [*new, *rows[len(tied) :]]

    def after(self, rows: Rows, place: int) -> Self:
        last = rows[-1][place]
        return type(self)(self.column, last, _remembered([row for row in rows if row[place] == last]))


def place_of(column: str, names: list[str], option: str) -> int:
    folded = [name.casefold() for name in names]
    if column.casefold() not in folded:
        raise PermanentError(f'the query has no column "{column}", which `{option}` names; it has {", ".join(names)}')
    return names.index(column) if column in names else folded.index(column.casefold())


def _remembered(rows: Rows) -> list[str]:
    digests = sorted(_digest(tuple(row)) for row in rows)
    return digests if len(digests) <= MOST_REMEMBERED else [_digest(digests)]


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=6).hexdigest()
