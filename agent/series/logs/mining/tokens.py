"""What a token of a masked message says about itself: whether it is a value, a name, or the point of the message."""

from typing import NamedTuple

import numpy as np

from ....forests.compiled import Native, mix, step
from . import lexicon as lex
from .lexicon import ANY, COLON, RAISED, SPACE, classes, meaning

LONGEST_PATTERN = 80

# A token's code is a hash of its text above these traits. The code of `ANY` is `OPEN`.
WORD, LABEL, QUOTED, VERB, BEFORE_NAME, TROUBLE = (1 << bit for bit in range(6))
_TRAIT_BITS, OPEN = 6, 0

# How many messages must differ only in a word before that word is taken for a value.
NEVER, CROWD, MANY, SEVERAL, TWO = 1 << 30, 30, 12, 4, 2

_ED, _ING = (int.from_bytes(ending) for ending in (b"ed", b"ing"))


class Tokens(NamedTuple):
    """Token `i` is `text[starts[i]:ends[i]]`."""

    text: Native
    starts: Native
    ends: Native
    codes: Native


@step
def cut(tokens: Tokens, size: int) -> int:
    """Find the tokens of the text, and return how many there are. The last two places are kept for an exception."""
    text, count, start, raised = tokens.text, 0, 0, False
    while start < size and count < LONGEST_PATTERN:
        end = start
        while end < size and text[end] != SPACE:
            end += 1
        marker = text[start] if end == start + 1 else 0
        if count < LONGEST_PATTERN - 2 or raised or marker == RAISED:
            code = _code(text, start, end) | TROUBLE * (raised or marker == RAISED)
            tokens.starts[count], tokens.ends[count], tokens.codes[count] = start, end, OPEN if marker == ANY else code
            count += 1
        start, raised = end + 1, marker == RAISED
    return count


@step
def _code(text: Native, start: int, end: int) -> Native:
    code = seen = 0
    for at in range(start, end):
        code = (code ^ text[at]) * 0x100000001B3  # FNV-1a
        seen |= classes(text[at])
    code = np.int64(mix(code, end - start)) << _TRAIT_BITS
    if not seen & lex.LETTER:
        return code
    bare = end - (classes(text[end - 1]) & lex.ENDS_PHRASE != 0)
    sense = meaning(text, start, bare)
    return (
        code
        | WORD
        | LABEL * (seen & lex.ASSIGNS != 0 or text[end - 1] == COLON)
        | QUOTED * _is_quoted(text, start, end)
        | VERB * (not seen & lex.SMALL or _is_participle(text, start, end))
        | BEFORE_NAME * (sense & lex.BEFORE_NAME != 0 and (bare == end or text[bare] == COLON))
        | TROUBLE * (sense & lex.TROUBLE != 0)
    )


@step
def _is_quoted(text: Native, start: int, end: int) -> bool:
    start += classes(text[start]) & lex.OPENS_ASIDE != 0
    while classes(text[end - 1]) & lex.FOLLOWS_QUOTE:
        end -= 1
    return classes(text[start]) & lex.OPENS_QUOTE != 0 and classes(text[end - 1]) & lex.ENDS_QUOTE != 0


@step
def _is_participle(text: Native, start: int, end: int) -> bool:
    ending = 0
    for at in range(start, end):
        if classes(text[at]) & lex.LETTER:
            ending = ending << 8 | text[at]
    return ending & 0xFFFF == _ED or ending & 0xFFFFFF == _ING


@step
def evidence_needed(codes: Native, place: int, other: int) -> int:
    """How many messages must differ at `place`, as `codes` and one with `other` there do, to make it a value."""
    either, both = codes[place] | other, codes[place] & other
    if either & LABEL:
        return CROWD
    if not either & WORD or both & QUOTED or (place and (not both & WORD or codes[place - 1] & BEFORE_NAME)):
        return TWO
    return MANY if not place or both & VERB else SEVERAL


@step
def spell(tokens: Tokens, count: int, out: Native, size: int) -> int:
    """Add the tokens to the `size` bytes of `out` as a line, and return the new size."""
    for place in range(count):
        if place:
            out[size], size = SPACE, size + 1
        if tokens.codes[place] == OPEN:
            out[size], size = ANY, size + 1
            continue
        for at in range(tokens.starts[place], tokens.ends[place]):
            out[size], size = tokens.text[at], size + 1
    out[size] = lex.NEWLINE
    return size + 1


def shown(pattern: str) -> str:
    return pattern.translate({lex.VALUE: "<*>", ANY: "<*>", RAISED: "|"})
