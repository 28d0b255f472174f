"""Which lines belong to the entry before them: indented ones, and the stack traces of Java, Python, Go and PHP."""

import re
from collections import defaultdict
from itertools import compress

import numpy as np
from numpy.typing import NDArray

EXCEPTION = r"(?:[\w$]++\.)*([\w$]*(?:Error|Exception|Exit|Interrupt|Timeout|Throwable))"
"""Its group is the name without the package."""
_CONTINUES = re.compile(
    r"\s|$|Caused by: |During handling of the above|The above exception was|Stack trace:|#\d+ |goroutine \d+ \["
    r"|created by \S+|[\w./*()-]{1,200}\((?:0x.*|\{0x.*|\.\.\.)?\)$|[\]})]+[,;]?$"
)
_RAISED = re.compile(rf"{EXCEPTION}(?::|$)")
_CRASH = re.compile(r"Traceback \(most recent call last\):|Exception in thread ")
_TRACE_LINE = re.compile("|".join(pattern.pattern for pattern in (_CONTINUES, _CRASH, _RAISED)))
_CHAINED = ("During handling of the above", "The above exception was")
_LOUD = ("warning", "error", "critical")
LONGEST_ENTRY_LINES = 1000


def last_entry(data: bytes) -> int:
    """Where the last entry of `data` begins, since what follows may continue it; the end if that is too far back."""
    start = len(data)
    for _ in range(LONGEST_ENTRY_LINES):
        end, start = start, data.rfind(b"\n", 0, start - 1) + 1
        if not start:
            break
        if not _TRACE_LINE.match(data[start:end].decode(errors="replace").rstrip("\r\n")):
            return start
    return len(data)


def fold(lines: list[str], loose: list[int], messages: list[str], found: list[str | None]) -> NDArray[np.bool_]:
    """Append stack traces to their entries' messages, and return which lines start an entry."""
    starts, traces = np.ones(len(lines), bool), defaultdict(list)
    owner, previous, last_text, undated = -1, -2, "", set(loose)
    for place in compress(loose, map(_TRACE_LINE.match, map(lines.__getitem__, loose))):
        line = lines[place]
        if place != previous + 1:
            owner, last_text = place - 1, ""
        previous = place
        if _CONTINUES.match(line):
            joins = True
        elif _CRASH.match(line):
            # After an ordinary line it is not that line's trace, but a crash.
            joins = last_text.startswith(_CHAINED) or (owner >= 0 and not last_text and found[owner] in _LOUD)
            found[place] = "error"
        else:
            after_header = owner >= 0 and not last_text and owner not in undated
            joins = after_header or last_text[:1].isspace()
        if joins:
            starts[place] = False
            if line.strip():
                traces[owner].append(last_text := line)
        else:
            owner, last_text = place, ""
    traces.pop(-1, None)
    for owner, trace in traces.items():
        messages[owner] = "\n".join([messages[owner], *trace])
    return starts
