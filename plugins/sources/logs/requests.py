"""The status, latency and upstream of an HTTP request, wherever a line has them."""

import re
from collections.abc import Sequence
from itertools import compress, zip_longest

import numpy as np

from ..times import Flags, Floats, Whole
from .columns import NO_KEYS, QUOTED, Table, Text
from .quantities import numbers, statuses

LATENCY, UNITLESS = "request_time", "duration"
"""The fields that a request's latency becomes: in seconds, or as it is where the log does not show its unit."""
_SECONDS = {LATENCY: 1.0, "_ms": 1e-3, "_us": 1e-6, "_ns": 1e-9}
"""The columns that a latency may be found in, by its unit."""

_METHODS = "GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS"
METHOD = f"(?:{_METHODS})"
_REQUEST = (
    rf'(?:{_METHODS}|"[A-Z]++(?= \S++ HTTP/))[ \t|,;]++"?(?:/|https?://)[^\s"|,;]*+'
    r'(?:[^\s|]{0,500}+ HTTP/[0-9.]++|"?[\t|,;]HTTP/[0-9.]++|)"?'
)
_CODES = "10[01]|[23]0[0-8]|4[0-29][0-9]|431|44[49]|4[56][0-4]|5[0-3][0-9]"
_STATUS = rf"(?P<status>{_CODES})(?![\w.:/]| ?[mµn]?s\b| bytes(?!=))"
_REST = "(?P<rest>.{0,1000}+)"
# Starts with a fixed character, so that a log without requests is passed over quickly.
_HINT = re.compile(
    r'/(?:(?<=[TEDHS][ \t|,;]/)|(?<=[ =]"/)|(?<=HTTP/)|(?<=[TEDHS] http:/)|(?<=[TEDHS] https:/)'
    r"|(?<=(?:ath|ur[il])[=:]/)|(?<=[TEDHS], /)|(?<=[TEDHS] \| /)|-1/|[0-9]{3} [0-9]++ [A-Z])"
)
AFTER_STATUS = rf"(?: {QUOTED} {QUOTED}|)(?: (?P<request_time>[0-9]++\.[0-9]++)$|{_REST}|)"
"""What follows the size in a combined log."""
AFTER_ELB_CLIENT = (
    r" (?P<_upstream>\S++) -?[0-9.]++ (?P<request_time>-?[0-9.]++) -?[0-9.]++ (?P<status>[0-9]++) \S++ "
    r'[0-9]++ [0-9]++ "(?P<message>[^"]*+)"'
)
"""The target, three timers, two statuses, two sizes and the request."""
AFTER_SQUID_TIME = (
    r" ++(?P<_ms>[0-9]++) \S++ [A-Z_]++/(?P<status>[0-9]{3}) (?P<bytes>[0-9]++) "
    r"(?P<message>\S++ \S++) \S++ \w++/(?P<_upstream>\S++)"
)
# No line fits two of these, and none is mistaken for other text.
_PROXIES = [
    Text(pattern, anywhere=True)
    for pattern in (
        # HAProxy: backend and server, five timers, and at the end the request.
        r"\] \S++ (?P<_upstream>\S++) [-0-9]++/[-0-9]++/[-0-9]++/[-0-9]++/\+?(?P<_ms>[0-9]++) (?P<status>-?[0-9]++) "
        r'(?:[^"]*+"|)(?P<message>[^"]*+)',
        # Envoy: flags, Istio's details, two sizes, two timers and four headers.
        rf'\] "(?P<message>[A-Z][^"]*+)" (?P<status>[0-9]++) [A-Z,-]++ (?:[^\s0-9]\S*+ \S++ |)(?:{QUOTED} |)'
        rf'[0-9]++ [0-9]++ (?P<_ms>[0-9]++) \S++ (?:{QUOTED} {QUOTED} {QUOTED} {QUOTED} "(?P<_upstream>[^"]*+)"|)',
        rf":[0-9]++{AFTER_ELB_CLIENT}",
        rf"\.[0-9]{{3}}{AFTER_SQUID_TIME}",
    )
]
_LAYOUTS = [
    Text(pattern, anywhere=True)
    for pattern in (
        # A combined log behind any prefix, with its status before the request or after it.
        rf'\] {_STATUS} "(?P<message>{METHOD} [^"]*+)" (?P<bytes>[0-9]++|-){AFTER_STATUS}',
        rf'"(?P<message>{METHOD} [^"]*+)" (?P<status>[0-9]{{3}}) (?P<bytes>[0-9]++|-)(?= "){AFTER_STATUS}',
        # S3: an error code, two sizes and the time.
        rf'"(?P<message>{METHOD} [^"]*+)" {_STATUS} (?:-|[A-Z]\w++) (?:[0-9]++|-) (?:[0-9]++|-) (?P<_ms>[0-9]++) ',
        # Any other: the status follows the request, has a name, or stands alone before it.
        rf'{_REQUEST}[\s|,;:=>"(\[-]*+(?:responded |returned |with |){_STATUS}["\]]?'
        rf"(?: [0-9]++(?![\w.]| ?ms)|){_REST}",
        rf'^(?=.*?\b{METHOD}\b)(?=.*?\b(?i:status|status_?code)"?[=: ]++"?{_STATUS}){_REST}',
        rf"^(?=.*?{_REQUEST}).{{0,200}}?[ |\t\[]{_STATUS}"
        rf'(?=\]?[ \t]++(?:\||{METHOD})| [^"]*+"{METHOD} \S++ HTTP/){_REST}',
        # Last, a word or two from the method, or after a dash or the protocol further on.
        rf"[ |\t]{_STATUS},? (?:-|[0-9]{{1,2}},) {METHOD}\b{_REST}",
        rf"{_REQUEST}(?=.{{0,100}}?(?: -|HTTP/[0-9.]++) {_STATUS}){_REST}",
    )
]
# The first of: a number with a unit of time, a decimal under a usual name, and a bare one to the millisecond or last.
_NAMED, _IN_ANY_UNIT = "(?:rt|reqtime|request_time|response_time|time)", "(?:duration|latency|elapsed|took|service)"
_IS = '"?[=:] ?"?'
_TOOK = Text(
    rf'(?>[^\s"|,;(]*+{QUOTED}|[^\s"|,;(]++|[\s|,;(])*?'
    rf'(?:(?:"?(?:{_NAMED}|{_IN_ANY_UNIT}){_IS}|)(?P<request_time>[0-9]++(?:\.[0-9]++|) ?[mµun]?s(?:ecs?|)\b)'
    rf'|"?(?:{_NAMED}|{_IN_ANY_UNIT})_ms{_IS}(?P<_ms>[0-9.]++)|"?{_IN_ANY_UNIT}{_IS}(?P<_unitless>[0-9.]++)(?![\w:])'
    rf'|(?:"?{_NAMED}{_IS}|"?(?=[0-9]++\.[0-9]{{3}}|[0-9.]++"?$))(?P<request_time__bare>[0-9]++\.[0-9]++)(?![\w.:]))'
)
# Apache's %D is a whole number, so it can be told only where there is no other.
_MICROSECONDS = Text(rf"(?: {QUOTED})*+ (?P<_us>[0-9]++)(?: {QUOTED})*+ *$")
_UPSTREAM = Text(r'(?:"https?://|upstream\w*+[=:] ?"?|ua="|\] )(?P<_upstream>[\w.-]++:[0-9]++)', anywhere=True)
_PATH = re.compile(rf'(?:{_METHODS}|path=|\nto:)[ \t|,;"]*+(?:https?://[^/\s]*+|)(/[^\s"|?#,;]*+)')
_NOTE = "\nto: "


def find_requests(text: str, lines: Sequence[str], among: Flags, table: Table) -> list[int]:
    """Fill the table for the lines that tell of a request, and return those that say nothing else. `text` is all."""
    whole: list[int] = []
    if not _HINT.search(text):
        return whole

    def read(layouts: list[Text], places: list[int]) -> list[int]:
        for layout in layouts:
            rows, places = _read(layout, lines, places, table)
            whole.extend(rows if "message" in layout.pattern.groupindex else ())
        return places

    # A proxy's log has little else, and then it is quicker to read a line than to look for a hint in it.
    places = np.flatnonzero(among).tolist()
    sample = [lines[place] for place in places[:: len(places) // 3 + 1]]
    places = read([layout for layout in _PROXIES if any(map(layout.pattern.search, sample))], places)
    read(_PROXIES + _LAYOUTS, list(compress(places, map(_HINT.search, map(lines.__getitem__, places)))))
    return whole


def finish_requests(table: Table, messages: list[str]) -> tuple[Whole | None, dict[str, Floats]]:
    """The statuses, and the latencies by field. A path or upstream joins its message, on a line of its own."""
    if not table.get("status"):
        return None, {}
    status = statuses(table.get("status"))
    if any(rest := table.pop("rest")):
        places = list(compress(range(len(rest)), rest))
        sized = [place for place in places if sizes[place]] if (sizes := table.get("bytes")) else []
        for layout, among in (_TOOK, places), (_MICROSECONDS, sized), (_UPSTREAM, places):
            _read(layout, rest, among, table)
    paths, upstreams = table.pop("_path"), table.pop("_upstream")
    if paths or upstreams:
        messages[:] = [
            f"{message}{_NOTE}{path or ''}\t{upstream or ''}" if code and (path or upstream) else message
            for message, code, path, upstream in zip_longest(messages, status.tolist(), paths, upstreams)
        ]
    found = [numbers(column) * unit for name, unit in _SECONDS.items() if (column := table.get(name))]
    latencies = {LATENCY: np.fmax.reduce(found)} if found else {}
    if column := table.pop("_unitless"):
        latencies[UNITLESS] = np.where(np.isnan(latencies.get(LATENCY, np.nan)), numbers(column), np.nan)
    # A load balancer gives -1 for a request that reached no target.
    known = {name: (values >= 0) & (status > 0) for name, values in latencies.items()}
    return status, {name: np.where(rows, latencies[name], np.nan) for name, rows in known.items() if rows.any()}


def path_and_upstream(message: str) -> tuple[str, str]:
    """Of a request's message; empty where it has none. The path is without its query."""
    path, upstream = _PATH.search(message), message.partition(_NOTE)[2].rpartition("\t")[2]
    return path[1] if path else "", "" if upstream == "-" else upstream


def without_notes(messages: Sequence[str]) -> list[str]:
    """Requests' messages as they were before their paths and upstreams joined them."""
    return [message.partition(_NOTE)[0] for message in messages]


def _read(layout: Text, texts: Sequence[str], places: list[int], table: Table) -> tuple[list[int], list[int]]:
    """Fill the table for those of `places` that fit. Returns them, and the others."""
    columns, others = layout.read(texts if len(places) == len(texts) else [texts[at] for at in places], NO_KEYS)
    if "message" not in layout.pattern.groupindex:
        del columns["message"]
    if rows := np.delete(places, others).tolist() if others else places:
        table.put(rows, columns)
    return rows, [places[other] for other in others]
