"""The classes of bytes, and the few words that mean something in any log."""

import string

import numpy as np

from ....forests.compiled import Native, step

VALUE = 1
"""Stands where a value was."""
RAISED = 2
"""A token before the name of the exception that a stack trace ends in."""
ANY = 3
"""In a pattern, a token that matches any one token."""
NEWLINE, SPACE, COLON, COMMA, DASH, DOT, EQUALS, BACKSLASH = b"\n :,-.=\\"

_BEYOND_ASCII = "".join(map(chr, range(128, 256)))
_SIGNS = string.digits + "/\\@"
_CLASSES: list[str] = []


def _class(characters: str) -> int:
    _CLASSES.append(characters)
    return 1 << len(_CLASSES) - 1


SIGN = _class(_SIGNS)
"""Makes a value of the word that holds it."""
IN_WORD = _class(string.ascii_letters + _BEYOND_ASCII + _SIGNS + "_.-+%~$?&")
BLANK = _class("".join(chr(code) for code in (*range(33), 127) if code != RAISED))
LETTER = _class(string.ascii_letters + _BEYOND_ASCII)
IN_NAME = _class(string.ascii_letters + _BEYOND_ASCII + "_")
DIGIT, SMALL, CAPITAL = _class(string.digits), _class(string.ascii_lowercase), _class(string.ascii_uppercase)
HEXADECIMAL, CONSONANT = _class("abcdefABCDEF"), _class("bcdfghjklmnpqrstvwxz")
ASSIGNS, ENDS_VALUE, JOINS_VALUES, ENDS_PHRASE = _class("="), _class(",;)]}"), _class(":,;|=-"), _class(":.,!;")
QUOTE, OPENS_QUOTE, ENDS_QUOTE = _class("\"'"), _class("\"'`<"), _class("\"'`>")
OPENS_ASIDE, FOLLOWS_QUOTE = _class("(["), _class(")].,:;")
_BYTES = np.array([sum(1 << bit for bit, members in enumerate(_CLASSES) if chr(b) in members) for b in range(256)])

TROUBLE, CALENDAR, ZONE, UNIT, BEFORE_NAME, SECRET, SCHEME, DOMAIN, WITH_SLASH = (1 << bit for bit in range(9))
_VOCABULARY = {
    TROUBLE: """abort aborted cannot corrupt corrupted crash crashed critical denied error exception fail failed failure
        fatal killed panic refused segfault timeout unable unavailable unreachable warning""",
    CALENDAR: "mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec",
    ZONE: "utc gmt bst cet cest eet eest msk ist jst kst aest aedt est edt cst cdt mst mdt pst pdt",
    UNIT: """b byte bytes kb mb gb tb pb kib mib gib tib pib ns µs us ms millisecond milliseconds s sec secs second
        seconds min mins minute minutes hour hours day days am pm""",
    BEFORE_NAME: "user username account host hostname",
    SECRET: "pass password passwd passphrase pwd secret token apikey api-key api_key authorization cookie",
    SCHEME: "basic bearer",
    DOMAIN: """com net org edu gov io dev app cloud info biz local localdomain internal lan corp example test ar at au
        be br ca ch cn co cz de dk es eu fi fr hk ie il in ir it jp kr mx nl no nz pl pt ro ru se sg tr tv tw ua uk us
        vn za""",
    WITH_SLASH: "i/o and/or tcp/ip",
}
LONGEST_WORD = max(len(word) for words in _VOCABULARY.values() for word in words.split())
_SLOTS = 1021


@step
def classes(byte: Native) -> Native:
    return _BYTES[byte]


@step
def run_end(text: Native, at: int, wanted: int) -> int:
    while classes(text[at]) & wanted:
        at += 1
    return at


@step
def _slot(table: Native, text: Native, start: int, end: int) -> tuple[int, int]:
    """Where a word is or belongs in a table of keys and meanings, and its key. Case makes no difference."""
    key = 0
    for at in range(start, end):
        key = (key * 251 + (text[at] | 32)) & (1 << 55) - 1
    slot = key % _SLOTS
    while table[slot, 0] and table[slot, 0] != key:
        slot = (slot + 1) % _SLOTS
    return slot, key


def _table() -> Native:
    table = np.zeros((_SLOTS, 2), np.int64)
    for sense, words in _VOCABULARY.items():
        for word in words.encode().split():
            slot, key = _slot(table, word, 0, len(word))
            table[slot] = key, table[slot, 1] | sense
    return table


_WORDS = _table()


@step
def meaning(text: Native, start: int, end: int) -> int:
    """The parts of the vocabulary that hold `text[start:end]`."""
    return _WORDS[_slot(_WORDS, text, start, end)[0], 1] if end - start <= LONGEST_WORD else 0
