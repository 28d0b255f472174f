"""Gives each message the row of its pattern, and learns the patterns that are missing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ....forests.compiled import Native, kernel, mix, step
from ....forests.lanes import scratch
from .lexicon import NEWLINE
from .masking import ROOM, condense, joined, mask
from .patterns import BLOCK, Table, describe, generalise, oldest_match
from .privacy import hide_private
from .tokens import LONGEST_PATTERN, Tokens, cut, spell

PATTERNS_PER_TEMPLATE = 4
# Masked messages whose rows are remembered, by hash. A newcomer takes the place of whatever shares its slot.
CACHED = 1 << 13
_NEWS_BYTES = 8 * ROOM
_TEXT_WORDS = ROOM // 8


class Sorter:
    """Knows patterns by row alone. Their texts, and the templates that they make up, are the caller's to keep."""

    def __init__(self) -> None:
        self._rows = 1
        self._table = Table.empty(blocks=2)
        self._cache = np.zeros((CACHED, 2), np.int64)

    def sort(
        self, messages: Sequence[str], found: NDArray[np.int64], templates: int, most: int
    ) -> list[tuple[str, list[int]]]:
        """Put each message's row in `found`. Returns the text of each new row, and the rows that it generalises."""
        (data, ends), news = joined(messages), np.empty(_NEWS_BYTES, np.uint8)
        first, done, texts = self._rows, 0, []
        while done < len(messages):
            self._reserve(1)
            done, self._rows, templates, size = _sort(
                data, ends[:-1], done, found, self._cache, news, self._rows, templates, most, *self._table
            )
            texts += str(news[:size].data, "utf-8").split("\n")[:-1]
        learned: list[tuple[str, list[int]]] = [(text, []) for text in texts]
        if learned:
            heirs = self._table.heirs
            for row in np.flatnonzero(heirs[: self._rows] >= first).tolist():
                learned[heirs[row] - first][1].append(row)
        return learned

    def add(self, texts: Sequence[str]) -> None:
        """Give the next rows to patterns that `sort` once returned."""
        self._reserve(len(texts))
        data = np.frombuffer("\n".join([*texts, ""]).encode(), np.uint8)
        _add(data, self._rows, *self._table)
        self._rows += len(texts)

    def supersede(self, row: int, heir: int) -> None:
        self._table.heirs[row] = heir

    def tells_of_trouble(self, row: int) -> bool:
        return bool(self._table.shapes[row] & 1)

    def _reserve(self, rows: int) -> None:
        if self._rows + rows > len(self._table.shapes):
            old, self._table = self._table, Table.empty((2 * self._rows + rows) // BLOCK + 1)
            for before, after in zip(old, self._table, strict=True):
                after[: len(before)] = before


@step
def fullness(templates: int, patterns: int, most: int) -> float:
    return max(templates, patterns / PATTERNS_PER_TEMPLATE) / most


@kernel
def _sort(
    data: Native, ends: Native, done: int, found: Native, cache: Native, news: Native, rows: int, templates: int,
    most: int, *columns: Native,
) -> tuple[int, int, int, int]:  # fmt: skip
    """Go on from message `done` until the table or `news` is full. Returns the counts, and the size of `news`."""
    table, words, size = Table(*columns), scratch(np.int64, _TEXT_WORDS), 0
    starts, stops = scratch(np.int64, LONGEST_PATTERN), scratch(np.int64, LONGEST_PATTERN)
    text, codes = words.view(np.uint8), scratch(np.int64, LONGEST_PATTERN)
    tokens = Tokens(text, starts, stops, codes)
    while done < len(ends) and rows < len(table.shapes) and size + ROOM <= len(news):
        length = mask(data, ends[done] + 1, text)
        key = _key(text, words, length)
        slot = key & CACHED - 1
        if cache[slot, 0] != key:
            count = cut(tokens, condense(text, length))
            describe(table, rows, codes, count)
            row = oldest_match(table, rows, count)
            if not row and fullness(templates, rows - 1, most) < 1:
                hide_private(tokens, count)
                describe(table, rows, codes, count)
                templates += 1 - generalise(table, rows, codes, count)
                describe(table, rows, codes, count)
                size, row, rows = spell(tokens, count, news, size), rows, rows + 1
            cache[slot, 0], cache[slot, 1] = key, row
        found[done], done = cache[slot, 1], done + 1
    return done, rows, templates, size


@step
def _key(text: Native, words: Native, length: int) -> Native:
    """A hash of the text, taken from the same bytes as `words` of eight."""
    for at in range(8):
        text[length + at] = 0
    key = np.uint64(0)
    for at in range(length // 8 + 1):
        key = mix(key, words[at])
    return np.int64(key)


@kernel
def _add(data: Native, row: int, *columns: Native) -> None:
    table, codes, start = Table(*columns), scratch(np.int64, LONGEST_PATTERN), 0
    starts, stops = scratch(np.int64, LONGEST_PATTERN), scratch(np.int64, LONGEST_PATTERN)
    for end in range(len(data)):
        if data[end] == NEWLINE:
            describe(table, row, codes, cut(Tokens(data[start:], starts, stops, codes), end - start))
            row, start = row + 1, end + 1
