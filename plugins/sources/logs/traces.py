"""Which lines belong to the entry before them: indented ones, stack traces, and what databases add to a message."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np

from ..times import Flags
from .envelopes import opened
from .levels import stated_levels

EXCEPTION = r"(?:[\w$]++\.)*([\w$]*(?:Error|Exception|Exit|Interrupt|Timeout|Throwable))"
"""Its group is the name without the package."""
_CONTINUES = re.compile(
    r"\s|$|Caused by: |During handling of the above|The above exception was|Stack trace:|#\d+ |goroutine \d+ \["
    r"|created by \S+|[\w./*()-]{1,200}\((?:0x.*|\{0x.*|\.\.\.)?\)$|[\]})]+[,;]?$|script_filename = |\[0x[0-9a-f]++\] "
    r"|--- End of "
)
_RAISED = re.compile(rf"(?:{EXCEPTION}|(?:\w++\.)++[A-Z][a-z]\w*+)(?::|$)")
_CRASH = re.compile(r"Traceback \(most recent call last\):|Exception in thread ")
_TRACE_LINE = re.compile("|".join(pattern.pattern for pattern in (_CONTINUES, _CRASH, _RAISED)))
# PostgreSQL gives each further part of a message the prefix of its first, and so does syslog to a stack's frames.
_PARTS = "|".join(f"(?<={part}:  )" for part in ("DETAIL", "HINT", "CONTEXT", "STATEMENT", "QUERY", "LOCATION"))
FURTHER = re.compile(rf': (?: (?:{_PARTS})|(?<=[0-9]\]: )(?:\t|#011| ++(?:at |File ")))')
# All that a line says, besides its time, when the message is on the next: nothing, or a class and a method.
_HEADING = re.compile(r"$|(?:[\w$]++\.)++[A-Z][\w$]*+ [\w$<>]++$")
_CHAINED = ("During handling of the above", "The above exception was")
_LOUD = ("warning", "error", "critical")
LONGEST_ENTRY_LINES = 1000
# So many lines of a container's other stream may come between two of an entry.
INTERLEAVED_LINES = 8


def last_entry(data: bytes, size: int) -> int:
    """Where the last entry of `data[:size]` begins, since what follows may continue it; `size` if too far back."""
    start, continued = size, set[str]()
    for count in range(LONGEST_ENTRY_LINES):
        end, start = start, data.rfind(b"\n", 0, start - 1) + 1
        if not start:
            break
        line = data[start:end].decode(errors="replace").rstrip("\r\n")
        line, stream = opened(line) or (line, "")
        continued = continued | {stream} if _TRACE_LINE.match(line) or FURTHER.search(line) else continued - {stream}
        if not continued and (not stream or count >= INTERLEAVED_LINES):
            return start
    return size


def fold(
    lines: list[str],
    streams: Sequence[object],
    loose: Flags,
    further: Flags,
    open_ended: Flags,
    messages: list[str],
    found: list[str | None],
) -> Flags:
    """Append to each entry's message the lines that continue it, and return which lines start an entry.

    The `loose` lines fit no format, and the `further` ones continue an entry though they do. Any text may continue
    one that is `open_ended`, once that has shown that there is more to it.
    """
    starts, traces = np.ones(len(lines), bool), defaultdict[int, list[str]](list)
    if not (places := np.flatnonzero(loose | further).tolist()):
        return starts
    before, headed = _before(streams, len(lines)), set[int]()
    suspects = set(compress(places, map(_TRACE_LINE.match, map(lines.__getitem__, places))))
    has_header, is_further = [*(~loose).tolist(), False], further.tolist()
    ends: dict[int, tuple[int, str]] = {}
    """By the last line of an entry so far: its first line, and the last that is not blank."""
    for place in places:
        if not (has_header[owner := before[place]] or owner in ends or place in suspects or is_further[place]):
            continue
        line, (owner, last_text) = lines[place], ends.pop(owner, (owner, ""))
        after_header = has_header[owner] and not last_text
        if after_header and loose[place] and not found[owner] and _HEADING.match(messages[owner]):
            headed |= set() if messages[owner] else {owner}
            messages[owner], found[owner], starts[place] = line, stated_levels([line])[0], False
            ends[place] = owner, "" if found[owner] else line
            continue
        if is_further[place] or owner in headed or _CONTINUES.match(line):
            joins = True
        elif _CRASH.match(line):
            # After an ordinary line it is not that line's trace, but a crash.
            joins = last_text.startswith(_CHAINED) or (owner >= 0 and not last_text and found[owner] in _LOUD)
            found[place] = "error"
        elif (after_header or last_text[:1].isspace()) and _RAISED.match(line):
            joins = True
        else:
            has_more = has_header[owner] and (last_text or found[owner] in _LOUD or messages[owner].endswith(":"))
            joins = has_more and open_ended[owner] and open_ended[place] and not found[place]
        if joins:
            starts[place] = False
            if line.strip():
                traces[owner].append(last_text := line)
            ends[place] = owner, last_text
    traces.pop(-1, None)
    for owner, trace in traces.items():
        messages[owner] = "\n".join([messages[owner], *trace])
    return starts


def _before(streams: Sequence[object], size: int) -> Sequence[int]:
    """The place of the line before each in the same stream, or -1."""
    if len(set(streams)) < 2:
        return range(-1, size)
    last: dict[object, int] = {}
    before = []
    for place, stream in enumerate(streams):
        before.append(last.get(stream, -1))
        last[stream] = place
    return before
