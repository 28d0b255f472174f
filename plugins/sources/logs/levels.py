"""The many spellings of a level."""

import re
from collections.abc import Sequence
from itertools import groupby, repeat
from operator import itemgetter

SYSLOG = ("critical", "critical", "critical", "error", "warning", "info", "info", "debug")
"""By syslog severity."""
_SPELLINGS = {
    "debug": "debug trace verbose fine finer finest dbg debu trc vrb",
    "info": "info information informational notice note inf log",
    "warning": "warning warn wrn",
    "error": "error err severe eror erro",
    "critical": "critical crit fatal panic emerg emergency alert ftl fata dpanic",
}
_LEVELS = {spelling: level for level, spellings in _SPELLINGS.items() for spelling in spellings.split()}
NAMES = sorted(_LEVELS, key=len, reverse=True)
_LETTERS = {"v": "debug", "d": "debug", "i": "info", "w": "warning", "e": "error", "f": "critical"}
# As pino and bunyan number them.
_TENS = {"10": "debug", "20": "debug", "30": "info", "40": "warning", "50": "error", "60": "critical"}
_KNOWN = _LEVELS | _LETTERS | _TENS | {str(severity): level for severity, level in enumerate(SYSLOG)}
_ANY_CASE = f"(?=[a-zA-Z]{{3}})((?i:{'|'.join(NAMES)}))"
_BEFORE_COLON = [f"(?<=(?<![^ ])((?i:{name})):)" for name in ("error", "warning", "fatal", "panic")]
_BY_INITIAL = groupby(sorted(name.upper() for name in NAMES if name != "log"), itemgetter(0))
_IN_CAPITALS = [
    rf"{initial}(?<![\w=/.-].)(?:{'|'.join(name[1:] for name in names)})(?![^\s:|\[\]>,])"
    for initial, names in _BY_INITIAL
]
# Every branch starts with a fixed character, which lets the search skip all the others.
_STATED = re.compile(
    "|".join(
        [
            *_IN_CAPITALS,
            rf"\[{_ANY_CASE}\]",
            rf"<{_ANY_CASE}>",
            rf'=(?:(?<=level=)|(?<=lvl=))"?{_ANY_CASE}\b',
            rf'"(?:level|levelname|severity)": ?"{_ANY_CASE}"',
            rf":(?<=[rglcRGLC]:)(?:{'|'.join(_BEFORE_COLON)})",
            r"Traceback \(most recent call last\)",
        ]
    )
)
# Further into a line, a level's name is more likely part of the message.
STATED_WITHIN = 150


def stated_levels(messages: Sequence[str]) -> list[str | None]:
    """The levels that messages give themselves, where their format has no place for one."""
    matches = map(_STATED.search, messages, repeat(0), repeat(STATED_WITHIN))
    return [match and _LEVELS.get(match[match.lastindex or 0].lower(), "error") for match in matches]


class _Levels(dict[object, str | None]):
    def __missing__(self, given: object) -> str | None:
        return self.setdefault(given, _level(str(given).strip().lower()))


def levels(given: Sequence[object]) -> list[str | None]:
    try:
        return list(map(_Levels().__getitem__, given))
    except TypeError:
        return levels(list(map(str, given)))


def _level(text: str) -> str | None:
    if text.startswith("<") and text[1:-1].isdecimal():
        return SYSLOG[int(text[1:-1]) % 8]
    return _KNOWN.get(text) or _LEVELS.get(text.rstrip("0123456789"))
