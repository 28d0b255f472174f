"""What a token of a masked message says about itself: whether it is a value, a name, or the point of the message."""

import re
import string

from .masking import RAISED, VALUE

ANY = "\x03"
"""In a pattern, matches any one token."""
LONGEST_PATTERN = 80

_FAILURES = """abort aborted cannot corrupt corrupted crash crashed critical denied error exception fail failed failure
fatal killed panic refused segfault timeout unable unavailable unreachable warning"""
_TROUBLE = frozenset(
    spelling + mark
    for word in _FAILURES.split()
    for spelling in (word, word.title(), word.upper())
    for mark in ("", ":", ".", ",", "!", ";")
) | {RAISED}
_CALENDAR = "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_DATE = re.compile(rf"(?:\b(?:{_CALENDAR.replace(' ', '|')}),? +)+\x01(?: +\x01| (?:[A-Z]{{1,3}}T|UTC)\b)*")
_NOTABLE = _TROUBLE | frozenset(_CALENDAR.split())

_SECRET = r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|api[-_]?key|authorization|cookie)"
_BEFORE_VALUE = re.compile(rf"=>?|Bearer|Basic|\S*{_SECRET}[\"']?[:=]")
# A secret that only a space parts from its name: in quotes, or after a command-line option.
_SPACED_SECRET = re.compile(
    rf"""(?P<name>{_SECRET}:? (?=["'])|(?<!\S)-[\w-]*?{_SECRET} (?!-))(?P<value>(?:"[^"]*|'[^']*|\S)\S*)"""
)
_HOST = re.compile(
    r"\.(?:com|net|org|edu|gov|io|dev|app|cloud|info|biz|local|localdomain|internal|lan|corp|example|test|a[rtu]|b[er]"
    r"|c[ahnoz]|d[ek]|e[su]|f[ir]|hk|i[elnrt]|jp|kr|mx|n[loz]|p[lt]|r[ou]|s[eg]|t[rvw]|u[aks]|vn|za)(?![\w=(]|\.\w)"
)
# What digits leave of MAC and IPv6 addresses, and a secret joined to its name.
_AFTER_COLON = re.compile(
    r"\b[a-f]{2,4}::?(?:[a-f]{2,4}\b|\x01)|\x01::?[a-f]{1,4}\b|\b[A-F]{2}:(?:[A-F]{2}\b|\x01)|\x01:[A-F]{2}\b"
    rf"|{_SECRET}:[^\x01:]"
)
_REST_OF_SECRET = re.compile(rf"{_SECRET}=\x01[,;)\]}}]+[^,;)\]}}]")
_HEXADECIMAL = bytes(ord("x" if chr(code) in "abcdefABCDEF" else " ") for code in range(256))
_CONSONANTS = bytes(ord("x" if chr(code) in "bcdfghjklmnpqrstvwxz" else " ") for code in range(256))
_CASES = bytes.maketrans(string.ascii_letters.encode(), b"a" * 26 + b"A" * 26)
# More letters of a sort in a row than words have.
_WORDLESS_RUNS = ((b"x" * 8, _HEXADECIMAL), (b"x" * 8, _CONSONANTS), (b"a" * 24, _CASES), (b"A" * 24, _CASES))
_LETTER = re.compile(r"[^\W\d_]")
_QUOTED = re.compile(r"""[(\[]?(["'`<]).*["'`>][)\].,:;]*""")
_BEFORE_NAME = frozenset({"user", "user:", "username", "username:", "account", "host", "hostname", "login:"})
_VERB = re.compile(r"[^\W\d_]+(?:ed|ing)\W*|[A-Z_\W]+")

# How many messages must differ only in a word before that word is taken for a value.
NEVER, MANY, SEVERAL, TWO = 1 << 30, 12, 4, 2


def tokens_and_kind(key: str) -> tuple[list[str], str]:
    """`kind` is the words that tell of trouble. Messages of different kinds never share a template."""
    tokens, kind = key.split(), ""
    if not _NOTABLE.isdisjoint(tokens):
        tokens = _DATE.sub(VALUE, key).split()
        kind = " ".join([token for token in tokens if token in _TROUBLE] + tokens[-1:] * (RAISED in tokens))
    return tokens[:LONGEST_PATTERN], kind


def without_private(tokens: list[str]) -> list[str]:
    """With `ANY` for values that hold no digit: host names, MAC and IPv6 addresses, passwords and random strings."""
    text = " ".join(tokens)
    if '"' in text or "'" in text or " -" in text:
        tokens = _SPACED_SECRET.sub(lambda found: found["name"] + re.sub(r"\S+", ANY, found["value"]), text).split()
    result, hide, runs = [], False, _has_wordless_run(text)
    for token in tokens:
        private = len(token) > 4 and not (token.isalpha() and token[1:].islower()) and _is_private(token)
        result.append(ANY if private or (hide and is_word(token)) or (runs and _has_wordless_run(token)) else token)
        hide = (token[-1] in ":=>" or token[0] == "B") and _BEFORE_VALUE.fullmatch(token)
    return result


def _is_private(token: str) -> bool:
    cases = token.encode().translate(_CASES)
    return bool(
        ("." in token and _HOST.search(token))
        or (":" in token[:-1] and _AFTER_COLON.search(token))
        or ("=" in token[:-2] and _REST_OF_SECRET.search(token))
        # Words in camel case have more small letters between their capitals.
        or (cases.count(b"aA") >= 3 and 2 * cases.count(b"A") > cases.count(b"a"))
    )


def _has_wordless_run(text: str) -> bool:
    data = text.encode()
    return any(run in data.translate(table) for run, table in _WORDLESS_RUNS)


def is_word(token: str) -> bool:
    return token.isalpha() or _LETTER.search(token) is not None


def evidence_needed(tokens: list[str], place: int, other: str) -> int:
    """How many messages must differ at `place`, as `tokens` and one with `other` there do, to make it a value."""
    pair = tokens[place], other
    words = [token for token in pair if is_word(token)]
    if any("=" in word or word.endswith(":") for word in words):
        return NEVER
    if len(words) < 2 and (place or not words):
        return TWO
    if (place and tokens[place - 1].lower() in _BEFORE_NAME) or all(map(_QUOTED.fullmatch, pair)):
        return TWO
    return MANY if not place or all(map(_VERB.fullmatch, pair)) else SEVERAL


def shown(pattern: str) -> str:
    return pattern.replace(VALUE, "<*>").replace(ANY, "<*>").replace(RAISED, "|")
