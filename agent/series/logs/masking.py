"""Takes the values out of messages, a whole chunk at a time.

A chunk is one string of bytes, and each class of character is one long number with a bit per byte. Adding a marker
bit to a run of ones carries it to the run's end, so a few additions find every word that holds a digit. This is the
MatchStar operation of Cameron and others, "Bitwise data parallelism in regular expression matching" (2014).
"""

import re
import string
from collections.abc import Sequence
from functools import cache, reduce
from operator import iand, ior

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]

VALUE = "\x01"
"""Stands where a value was."""
RAISED = "\x02"
"""A token before the name of the exception that a stack trace ends in."""
# What kind of message it is shows well before this many characters.
LONGEST_MESSAGE = 1000

_SIGNS = string.digits + "/\\@"
_WORD = string.ascii_letters + _SIGNS + "_.-+%~$?&" + "".join(map(chr, range(127, 256)))
_ENDS_VALUE = "".join(map(chr, range(33))) + ",;)]}"
_MIRRORED = bytes(int(f"{code:08b}"[::-1], 2) for code in range(256))
# Each is tried only if the chunk holds the bytes before it.
_REWRITES = (
    (b'="', re.compile(rb'="[^"\\\n]*(?:\\.[^"\\\n]*)*"?'), b"=0"),
    (b"='", re.compile(rb"='[^'\\\n]*(?:\\.[^'\\\n]*)*'?"), b"=0"),
    (b'":', re.compile(rb'": ?"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'), b'": 0'),
    (b"':", re.compile(rb"': ?'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"), b"': 0"),
    # Leader dots part a name from its value, and "I/O" is not a path.
    (b"...", re.compile(rb"\.\.\.+"), b" "),
    (b"I/O", re.compile(rb"I/O"), b"IO"),
)
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]+")
_EXCEPTION = re.compile(r"^(?:Caused by: )?(?:[\w$]++\.)*([\w$]*(?:Error|Exception|Exit|Interrupt|Timeout))\b", re.M)
_UNIT = r"(?:[kKMGTP]i?B|[kmg]b|B|bytes?|[mnµu]?s|secs?|(?:milli)?seconds?|mins?|minutes?|hours?|days?|[AP]M)\b"
_VALUE_RUN = re.compile(rf"\x01(?:(?:[:,;|=-]++|, )\x01|(?: \x01){{3,}}| {_UNIT}| \(\x01 {_UNIT}\)|[ -]++(?=\]))+")


def masked(messages: Sequence[str]) -> list[str]:
    """Each message with `VALUE` for every word that holds a digit, a slash or an @, and for what follows an `=`."""
    text = "\n".join(messages)
    if len(text) > LONGEST_MESSAGE and max(map(len, messages)) > LONGEST_MESSAGE:
        return _masked("\n".join(map(_headline, messages)))
    keys = _masked(text)
    return keys if len(keys) == len(messages) else _masked("\n".join(map(_headline, messages)))


def condensed(key: str) -> str:
    """With one `VALUE` for a value and its unit, and for a list of values (four or more, if only spaces part them)."""
    return _VALUE_RUN.sub(VALUE, key)


def _headline(message: str) -> str:
    """The first line, and the root cause if a stack trace follows it."""
    if "\n" not in message:
        return _shortened(message)
    first, _, trace = message.strip().partition("\n")
    raised = _EXCEPTION.findall(trace)
    return _shortened(first) + (f" {RAISED} {raised[-1][:100]}" if raised else "")


def _shortened(line: str) -> str:
    """Without the word that the cut falls in, which might be half of a value."""
    return line if len(line) <= LONGEST_MESSAGE else line[:LONGEST_MESSAGE].rpartition(" ")[0]


def _masked(text: str) -> list[str]:
    if not text.isascii():
        text = _UNSPACED_SCRIPT.sub(r" \g<0> ", text)
    data = text.encode(errors="replace").replace(b"\0", b" ")
    for needed, pattern, replacement in _REWRITES:
        if _holds(data, needed):
            data = pattern.sub(replacement, data)
    # Padded to whole words of 64 bits, and so that the byte before the first is a space.
    codes = np.frombuffer(b"".join([b" ", data, b" " * (127 - len(data) % 64)]), np.uint8)
    words = _stream(_among(codes, _WORD))
    values = _to_run_ends(_stream(_among(codes, _SIGNS)), words)
    if b"=" in data:
        values |= _to_run_ends(_stream(np.roll(codes == ord("="), 1)), ~_stream(_among(codes, _ENDS_VALUE)))
    # Carries run one way only, so the starts of words are reached in the mirror image.
    values |= _mirrored(_to_run_ends(_mirrored(values), _mirrored(words)))
    hidden = np.unpackbits(values.view(np.uint8), count=len(data) + 1, bitorder="little")
    marked = codes[1 : len(hidden)] & (hidden[1:] - 1) | hidden[1:]
    return str(marked[hidden[1:] & hidden[:-1] == 0].data, "utf-8").split("\n")


def _holds(data: bytes, needed: bytes) -> bool:
    """As `needed in data`, several times as quickly."""
    if not all(code in data for code in needed) or (size := len(data) - len(needed) + 1) <= 0:
        return False
    codes = np.frombuffer(data, np.uint8)
    return bool(reduce(iand, (codes[shift : shift + size] == code for shift, code in enumerate(needed))).any())


def _among(codes: NDArray[np.uint8], characters: str) -> NDArray[np.bool_]:
    return reduce(ior, (codes - low <= high - low if high > low else codes == low for low, high in _ranges(characters)))


@cache
def _ranges(characters: str) -> list[tuple[int, int]]:
    codes = set(map(ord, characters))
    return list(
        zip(sorted(c for c in codes if c - 1 not in codes), sorted(c for c in codes if c + 1 not in codes), strict=True)
    )


def _stream(flags: NDArray[np.bool_]) -> Bits:
    return np.packbits(flags, bitorder="little").view("<u8")


def _mirrored(bits: Bits) -> Bits:
    return np.frombuffer(bits[::-1].byteswap().tobytes().translate(_MIRRORED), "<u8")


def _to_run_ends(marks: Bits, runs: Bits) -> Bits:
    """Each of the runs of ones, from its first mark on."""
    inside = marks & runs
    total = inside + runs
    carries = total < runs
    while carries.any():
        carries = np.roll(carries, 1)
        total += carries
        carries &= total == 0
    return (total ^ runs | inside) & runs
