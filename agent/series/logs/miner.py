"""Sorts messages into templates.

A template is a growing list of patterns, each more general than those before it. A pattern never changes, and a message
belongs to the oldest pattern that matches it. So what is learned later never moves a message to another template,
unless the two merge: the cache is only a shortcut, and the result does not depend on how messages are batched.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .masking import condensed, masked
from .options import MAX_TEMPLATES
from .words import (
    ANY,
    MANY,
    NEVER,
    TWO,
    evidence_needed,
    is_word,
    shown,
    tokens_and_kind,
    without_private,
)

OTHER = "other"
"""The template of messages that found the miner full."""
OTHER_TEXT = "(messages beyond max_templates)"
MOST_CACHED = 30_000
# Messages masked together: enough to pay for the calls, few enough to stay in the processor's cache.
CHUNK = 2048
MOST_DIFFERENCES = 5
MOST_COMPARED = 40
PATTERNS_PER_TEMPLATE = 4

Change = list[Any]
"""A new pattern: `[number, kind, text, template, templates merged into it]`."""


@dataclass(slots=True)
class _Pattern:
    number: int
    kind: str
    tokens: list[str]
    template: str
    bit: int = 0


class _Group:
    """The patterns of one kind and length. A set of them is an integer with a bit for each, the oldest lowest."""

    def __init__(self, length: int) -> None:
        self.patterns: list[_Pattern] = []
        self.columns: list[dict[str, int]] = [{} for _ in range(length)]
        self.open = [0] * length
        self.all = 0
        self.newest = 0
        """The last pattern of each template."""

    def add(self, pattern: _Pattern) -> None:
        bit = pattern.bit = 1 << len(self.patterns)
        self.patterns.append(pattern)
        self.all |= bit
        self.newest |= bit
        for place, (column, token) in enumerate(zip(self.columns, pattern.tokens, strict=True)):
            if token == ANY:
                self.open[place] |= bit
            else:
                column[token] = column.get(token, 0) | bit

    def match(self, tokens: list[str]) -> _Pattern | None:
        fits = self.all
        for column, anything, token in zip(self.columns, self.open, tokens):  # noqa: B905 (strict= costs a fifth more)
            fits &= column.get(token, 0) | anything
            if not fits:
                return None
        return self.patterns[(fits & -fits).bit_length() - 1] if fits else None

    def near(self, tokens: list[str]) -> Iterator[_Pattern]:
        """Templates that differ from `tokens` in at most half the places, the closest first."""
        allowed = min(len(tokens) // 2, MOST_DIFFERENCES)
        agreeing = list(map(or_, map(dict.get, self.columns, tokens, repeat(0)), self.open))
        if agreeing.count(0) > allowed:
            return
        within = [self.newest] * (allowed + 1)
        for same in agreeing:
            within = [fits & same | fewer for fits, fewer in zip(within, [0, *within], strict=False)]
            if not within[-1]:
                return
        for fits, fewer in zip(within, [0, *within], strict=False):
            fits ^= fewer
            while fits:
                pattern = self.patterns[fits.bit_length() - 1]
                fits ^= pattern.bit
                yield pattern


class _Cache(dict[str, int]):
    def __init__(self, place: Callable[[str], int]) -> None:
        self._place = place

    def __missing__(self, key: str) -> int:
        number = self[key] = self._place(key)
        return number


class Miner:
    """Learns nothing while it is full: whoever knows which templates matter makes room with `forget`."""

    def __init__(self, max_templates: int = MAX_TEMPLATES) -> None:
        self.max_templates = max_templates
        self.changes: list[Change] = []
        """What `mine` has learned, for the caller to take."""
        self.load({"next": 1, "patterns": []})

    def mine(self, messages: Sequence[str]) -> NDArray[np.int64]:
        """Each message's pattern number, for `template_of`."""
        numbers = np.empty(len(messages), np.int64)
        for start in range(0, len(messages), CHUNK):
            keys, cache = masked(messages[start : start + CHUNK]), self._cache
            if len(cache) > MOST_CACHED:
                cache.clear()
            numbers[start : start + CHUNK] = np.fromiter(map(cache.__getitem__, keys), np.int64, len(keys))
        return numbers

    def template_of(self, number: int) -> str:
        return self._patterns[number].template if number else OTHER

    def text(self, template: str) -> str | None:
        patterns = self.templates.get(template)
        return shown(" ".join(patterns[-1].tokens)) if patterns else None

    def tells_of_trouble(self, template: str) -> bool:
        return template in self.templates and bool(self.templates[template][-1].kind)

    @property
    def fullness(self) -> float:
        return max(len(self.templates), len(self._patterns) / PATTERNS_PER_TEMPLATE) / self.max_templates

    def apply(self, change: Change) -> None:
        """Repeat what `mine` learned. A change that is already here is ignored."""
        number, kind, text, template, merged = change
        if number >= self._next:
            self._add(_Pattern(number, kind, text.split(), template), merged)

    def forget(self, templates: Iterable[str]) -> None:
        gone, model = set(templates), self.dump()
        self.load({**model, "patterns": [pattern for pattern in model["patterns"] if pattern[3] not in gone]})

    def dump(self) -> dict[str, Any]:
        patterns = [[p.number, p.kind, " ".join(p.tokens), p.template] for p in self._patterns.values()]
        return {"next": self._next, "patterns": patterns}

    def load(self, model: dict[str, Any]) -> None:
        self.templates: dict[str, list[_Pattern]] = {}
        self._patterns: dict[int, _Pattern] = {}
        self._groups: dict[tuple[int, str], _Group] = {}
        self._cache = _Cache(self._place)
        for number, kind, text, template in model["patterns"]:
            self._add(_Pattern(number, kind, text.split(), template), [])
        self._next: int = model["next"]
        self._full = self.fullness >= 1

    def resize(self, max_templates: int) -> None:
        self.max_templates = max_templates
        self.forget([])

    def _place(self, key: str) -> int:
        tokens, kind = tokens_and_kind(condensed(key))
        group = self._groups.get((len(tokens), kind))
        if group and (pattern := group.match(tokens)):
            return pattern.number
        if self._full:
            return 0
        tokens = without_private(tokens)
        alike = _alike(tokens, islice(group.near(tokens), MOST_COMPARED)) if group else []
        for other in alike:
            tokens = [mine if mine == theirs else ANY for mine, theirs in zip(tokens, other.tokens, strict=True)]
        text = " ".join(tokens)
        ages = sorted((self.templates[other.template][0].number, other.template) for other in alike)
        template, *merged = [template for _, template in ages] or [self._new_id(text)]
        self.changes.append([self._next, kind, text, template, merged])
        self._add(_Pattern(self._next, kind, tokens, template), merged)
        return self._next - 1

    def _new_id(self, text: str) -> str:
        """From the text, so that a message tends to have the same id wherever it is mined."""
        code = zlib.crc32(text.encode())
        while f"{code:08x}" in self.templates:
            code += 1
        return f"{code:08x}"

    def _add(self, pattern: _Pattern, merged: list[str]) -> None:
        shape = len(pattern.tokens), pattern.kind
        group = self._groups.get(shape) or self._groups.setdefault(shape, _Group(shape[0]))
        family = self.templates.setdefault(pattern.template, [])
        for template in merged:
            family += self.templates.pop(template)
        for older in family:
            older.template = pattern.template
            group.newest &= ~older.bit
        family.append(pattern)
        group.add(pattern)
        self._patterns[pattern.number] = pattern
        self._next = pattern.number + 1
        self._full = self.fullness >= 1


def _alike(tokens: list[str], near: Iterable[_Pattern]) -> list[_Pattern]:
    """The templates that say the same as `tokens` with other values, if there is evidence enough."""
    siblings: dict[tuple[int, ...], list[_Pattern]] = defaultdict(list)
    words = None
    for pattern in near:
        words = words or list(map(is_word, tokens))
        shared, worded, needs = 0, 0, {}
        for place, (mine, theirs) in enumerate(zip(tokens, pattern.tokens, strict=True)):
            if mine == theirs:
                shared += words[place]
            elif theirs != ANY:
                needs[place] = evidence_needed(tokens, place, theirs)
                worded += words[place] or is_word(theirs)
        needed = max(needs.values(), default=TWO)
        if needed == NEVER or shared < worded:
            continue
        if worded and shared < 2:
            needed = MANY
        if needed == TWO:
            return [pattern]
        doubtful = tuple(place for place, need in needs.items() if need > TWO) or tuple(needs)
        found = siblings[doubtful]
        found.append(pattern)
        if all(len({tokens[place], *(other.tokens[place] for other in found)}) >= needed for place in doubtful):
            return found
    return []
