"""Finds the values that hold no digit, before a message is kept as a pattern: secrets, addresses and random strings."""

import numpy as np

from ....forests.compiled import Native, step
from . import lexicon as lex
from .lexicon import COLON, DASH, DOT, EQUALS, VALUE, classes, meaning, run_end
from .tokens import OPEN, TROUBLE, WORD, Tokens

# Words have fewer letters in a row that are hexadecimal digits or consonants, and fewer of one case.
WORDLESS_RUN, WORDLESS_LENGTH = 8, 24
_BRACKET = ord("(")


@step
def hide_private(tokens: Tokens, count: int) -> None:
    """Make them `OPEN`. Words of trouble stay, since they decide what a pattern is compared with."""
    text, named, quote = tokens.text, False, 0
    for place in range(count):
        start, end, code = tokens.starts[place], tokens.ends[place], tokens.codes[place]
        secret = named or quote != 0
        for at in range(start, end if secret else start):
            if text[at] == quote:
                quote = 0
            elif named and at == start and classes(text[at]) & lex.QUOTE:
                quote = np.int64(text[at])
        if code & WORD and not code & TROUBLE and (secret or _is_private(text, start, end)):
            tokens.codes[place] = OPEN
        named = _names_value(text, start, end)


@step
def _names_value(text: Native, start: int, end: int) -> bool:
    """Whether the next token is this one's value: after `=`, `Bearer`, `token:`, `--token`, or `token` if quoted."""
    if text[start] == EQUALS or (classes(text[start]) & lex.CAPITAL and meaning(text, start, end) & lex.SCHEME):
        return True
    if text[end - 1] == COLON or text[end - 1] == EQUALS:
        end -= 1 + (end - start > 1 and classes(text[end - 2]) & lex.QUOTE != 0)
    elif not (text[end] and (classes(text[end + 1]) & lex.QUOTE or (text[start] == DASH and text[end + 1] != DASH))):
        return False
    return _ends_in_secret(text, start, end)


@step
def _ends_in_secret(text: Native, start: int, end: int) -> bool:
    senses = 0
    for at in range(max(start, end - lex.LONGEST_WORD), end):
        senses |= meaning(text, at, end)
    return senses & lex.SECRET != 0


@step
def _is_private(text: Native, start: int, end: int) -> bool:
    for at in range(start, end - 1):
        if text[at] == DOT and _is_domain(text, at + 1):
            return True
        if text[at] == COLON and _is_address(text, start, at):
            return True
        if _shows_value(text, at, end) and _ends_in_secret(text, start, at):
            return True
    return _is_random(text, start, end)


@step
def _is_domain(text: Native, start: int) -> bool:
    """Not where the name goes on, as that of a class or a setting does."""
    end = run_end(text, start, lex.SMALL)
    goes_on = classes(text[end + (text[end] == DOT)]) & lex.IN_NAME or text[end] == EQUALS or text[end] == _BRACKET
    return not goes_on and meaning(text, start, end) & lex.DOMAIN != 0


@step
def _is_address(text: Native, start: int, colon: int) -> bool:
    """Whether what digits leave of a MAC or IPv6 address is on both sides of the colon."""
    left, after = colon, colon + 1 + (text[colon + 1] == COLON)
    while left > start and classes(text[left - 1]) & lex.IN_NAME:
        left -= 1
    right = run_end(text, after, lex.IN_NAME)
    before = 2 <= colon - left <= 4 and run_end(text, left, lex.HEXADECIMAL) == colon
    behind = 1 <= right - after <= 4 and run_end(text, after, lex.HEXADECIMAL) == right
    return (before and (behind or text[after] == VALUE)) or (behind and colon > start and text[colon - 1] == VALUE)


@step
def _shows_value(text: Native, at: int, end: int) -> bool:
    """Whether masking has left some of a value that is joined to its name: `name:value`, or the `b` of `name=a,b`."""
    if text[at] == COLON:
        return text[at + 1] != VALUE and text[at + 1] != COLON
    return text[at] == EQUALS and at + 2 < run_end(text, at + 2, lex.ENDS_VALUE) < end


@step
def _is_random(text: Native, start: int, end: int) -> bool:
    hexadecimal = consonants = alike = capitals = small = humps = before = 0
    for at in range(start, end):
        found = classes(text[at])
        case = found & (lex.SMALL | lex.CAPITAL)
        hexadecimal = hexadecimal + 1 if found & lex.HEXADECIMAL else 0
        consonants = consonants + 1 if found & lex.CONSONANT else 0
        alike = alike + 1 if case & before else 1
        if max(hexadecimal, consonants) >= WORDLESS_RUN or alike >= WORDLESS_LENGTH:
            return True
        capitals, small = capitals + (case == lex.CAPITAL), small + (case == lex.SMALL)
        humps, before = humps + (before == lex.SMALL and case == lex.CAPITAL), case
    # Words in camel case have more small letters between their capitals.
    return humps >= 3 and 2 * capitals > small
