"""Takes the values out of messages, a whole chunk at a time.

A chunk is one string of bytes, and each class of character is one long integer with a bit per byte. Adding a marker
bit to a run of ones carries it to the run's end, so a few additions find every word that holds a digit. This is the
MatchStar operation of Cameron and others, "Bitwise data parallelism in regular expression matching" (2014).
"""

import re
import string
from collections.abc import Sequence

import numpy as np

VALUE = "\x01"
"""Stands where a value was."""
RAISED = "\x02"
"""A token before the name of the exception that a stack trace ends in."""
# What kind of message it is shows well before this many characters.
LONGEST_MESSAGE = 1000

_WORD, _SIGN, _EQUALS, _ASSIGNED = 1, 2, 4, 8
_SIGNS = string.digits + "/\\@"
_LETTERS = string.ascii_letters + _SIGNS + "_.-+%~$?&"
_CLASSES = bytes(
    _WORD * (code > 127 or chr(code) in _LETTERS)
    | _SIGN * (chr(code) in _SIGNS)
    | _EQUALS * (chr(code) == "=")
    | _ASSIGNED * (code > 32 and chr(code) not in ",;)]}")
    for code in range(256)
)
_MIRRORED = bytes(int(f"{code:08b}"[::-1], 2) for code in range(256))
_QUOTED_VALUES = (
    ('"', re.compile(r'="(?:[^"\\\n]++|\\.)*+"?'), "=0"),
    ("'", re.compile(r"='(?:[^'\\\n]++|\\.)*+'?"), "=0"),
    ('"', re.compile(r'": ?"(?:[^"\\\n]++|\\.)*+"?'), '": 0'),
    ("'", re.compile(r"': ?'(?:[^'\\\n]++|\\.)*+'?"), "': 0"),
    # Leader dots part a name from its value, and "I/O" is not a path.
    (".", re.compile(r"\.\.\.+"), " "),
    ("I", re.compile("I/O"), "IO"),
)
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]+")
_EXCEPTION = re.compile(r"^(?:Caused by: )?(?:[\w$]+\.)*+([\w$]*(?:Error|Exception|Exit|Interrupt|Timeout))\b", re.M)
_UNIT = r"(?:[kKMGTP]i?B|[kmg]b|B|bytes?|[mnµu]?s|secs?|(?:milli)?seconds?|mins?|minutes?|hours?|days?|[AP]M)\b"
_VALUE_RUN = re.compile(rf"\x01(?:[ :,;|-]*+\x01| {_UNIT}| \(\x01 {_UNIT}\)|[ -]++(?=\]))+")


def masked(messages: Sequence[str]) -> list[str]:
    """Each message with `VALUE` for every word that holds a digit, a slash or an @, and for what follows an `=`."""
    text = "\n".join(messages)
    if len(text) > LONGEST_MESSAGE and max(map(len, messages)) > LONGEST_MESSAGE:
        return _masked("\n".join(map(_headline, messages)))
    keys = _masked(text)
    return keys if len(keys) == len(messages) else _masked("\n".join(map(_headline, messages)))


def condensed(keys: Sequence[str]) -> list[str]:
    """Masked messages with one `VALUE` for a list of values, and for a value with its unit."""
    return _VALUE_RUN.sub(VALUE, "\n".join(keys)).split("\n")


def _headline(message: str) -> str:
    """The first line, and the root cause if a stack trace follows it."""
    if "\n" not in message:
        return message[:LONGEST_MESSAGE]
    first, _, trace = message.strip().partition("\n")
    raised = _EXCEPTION.findall(trace)
    return first[:LONGEST_MESSAGE] + (f" {RAISED} {raised[-1][:100]}" if raised else "")


def _masked(text: str) -> list[str]:
    for needed, pattern, replacement in _QUOTED_VALUES:
        if needed in text:
            text = pattern.sub(replacement, text)
    if not text.isascii():
        text = _UNSPACED_SCRIPT.sub(r" \g<0> ", text)
    data = text.encode(errors="replace").replace(b"\0", b" ")
    classes, size = np.frombuffer(data.translate(_CLASSES), np.uint8), (len(data) + 7) // 8

    def stream(kind: int) -> int:
        return int.from_bytes(np.packbits(classes & kind, bitorder="little").tobytes(), "little")

    def mirrored(bits: int) -> int:
        return int.from_bytes(bits.to_bytes(size, "little").translate(_MIRRORED), "big")

    def flags(bits: int) -> np.ndarray:
        return np.unpackbits(np.frombuffer(bits.to_bytes(size, "big"), np.uint8), count=len(data))

    words = stream(_WORD)
    values = _to_run_ends(stream(_SIGN), words)
    if b"=" in data:
        values |= _to_run_ends(stream(_EQUALS) << 1, stream(_ASSIGNED))
    # Carries run one way only, so the starts of words are reached in the mirror image.
    values = mirrored(values)
    values |= _to_run_ends(values, mirrored(words))
    hidden = flags(values)
    marked = np.frombuffer(data, np.uint8) & (hidden - 1) | hidden
    return marked[flags(values & values >> 1) == 0].tobytes().decode().split("\n")


def _to_run_ends(marks: int, runs: int) -> int:
    """Each of the runs of ones, from its first mark on."""
    inside = marks & runs
    return ((inside + runs) ^ runs | inside) & runs
