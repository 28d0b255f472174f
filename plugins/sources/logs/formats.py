"""The built-in formats, by the names that `format` takes."""

from itertools import chain

from ..times import ZONES
from .columns import QUOTED, Format, Text
from .levels import NAMES
from .requests import AFTER_ELB_CLIENT, AFTER_SQUID_TIME, AFTER_STATUS, METHOD
from .structured import Json, Logfmt

# These only say where a time stands in a line. What it means is for `times` to say.
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_TIME = r"[0-9](?:[0-9]:[0-9][0-9]:[0-9][0-9]|[0-9]?+[:.-][0-9][0-9]?+[:.-][0-9][0-9]?+)(?:[.,:][0-9]++|)"
_DATE = rf"[0-9][0-9][0-9][0-9](?:-[0-9][0-9]-[0-9][0-9]|[-/.](?:[0-9][0-9]?+|{_MONTH})[-/.][0-9][0-9]?+|[0-9]{{4}})"
_ISO = (
    rf"(?:{_DATE}(?:[T _-]{_TIME}| - {_TIME}|[T ][0-9][0-9]:[0-9][0-9](?![0-9:]))"
    r"|20[0-9][0-9][01][0-9][0-3][0-9][T :_-]?[0-2][0-9][0-5][0-9][0-5][0-9]"
    r"(?:[.,][0-9]++|(?:[0-9]{3}|)(?![0-9])))"
)
_ZONE_NAME = rf" (?=[A-Z][A-Z](?:[CKTZ]|[A-Z][TZ])\b)(?:{'|'.join(ZONES).upper()}|[BCI]ST)\b"
_OFFSET = r"[+-][0-9][0-9](?::?[0-9][0-9]|)| [+-][0-9][0-9](?::?[0-9][0-9]\b|(?= [\[A-Z]))"
_ZONE = rf"(?:Z|{_OFFSET}|{_ZONE_NAME}| [AP]M\b(?:{_ZONE_NAME}|)|)"
_BSD = rf"{_MONTH} +[0-9]{{1,2}} {_TIME}"
_WORDY = (
    rf"[A-Z][a-z][a-z] {_BSD}(?:{_ZONE_NAME})? [0-9]{{4}}"
    rf"|(?:[0-9]{{1,2}}[/ -]{_MONTH}[/ -]|{_MONTH} [0-9]{{1,2}},? )[0-9]{{4}}[: ]{_TIME}{_ZONE}"
)
_SHORT = rf"[0-9]{{1,2}}[-/.][0-9]{{1,2}}(?:[-/.][0-9]{{2,4}},?)? {_TIME}{_ZONE}|[0-9]{{6}} ++(?:[0-9]{{6}}|{_TIME})"
_STAMP = f"{_ISO}{_ZONE}|{_WORDY}|{_SHORT}"
_EPOCH = r"1[0-9]{9}(?:(?:[0-9]{3}){1,3}|\.[0-9]++|)(?=[\s|\]:,])"

_UPPER = "INFO|" + "|".join(NAMES).upper()
_LOWER = "|".join(name for name in NAMES if name not in ("log", "note", "fine", "information"))
# A level in small letters is an ordinary word unless it is set apart.
_LEVEL = (
    rf"(?:|[\[<(*] ?(?:|\w*+:(?=[a-z])))(?P<level>(?:{_UPPER})(?=[\s\]>):;,|*]|$|/[\w-]++\])"
    rf"|(?i:{_LOWER}|note|information)[1-8]?(?=[\]>:|\t]| [ |\]]))"
)
# What may stand between time and level: brackets, ids, a dotted name, a zone, or anything before a separator.
_FIELD = (
    r"(?:\[[^\]]*+\]:?|[^\s|]++(?= *\|| - )|[^\s\d.|@=]*+[\d.@=][^\s|]*+|[A-Z]{1,3}T)[\s|-]++"
    r"|[a-z]++\.|[^\s\]]*+\](?::(?=[A-Z])|(?=\[))|(?<=\| )[^|]{1,30}+\| *+"
)
# Threads, request ids and the logger's name say who wrote a message, not what it is.
_BRACKET = r"\[[^\[\]]*+(?:(?=\])|(?:\[[^\]]*+\][^\[\]]*+)+)\][ :-]++(?=.)"
_THREAD = r"\([^()]*+\) (?=.)"
_BRACKETS = rf"(?:{_BRACKET}(?:(?![\[(])|(?:{_BRACKET})*(?:{_THREAD}|))|{_THREAD}{_BRACKET}|)"
_DOTTED = r"[\w$-]++\.[\w$.-]++(?<!Error)(?<!Exception)"
_BARS = rf"(?:(?<=\|)|(?<=\| ))(?:(?!{METHOD}\b)[\w$.:@/-]*+ *+\| *+(?=.)){{1,4}}+"
# A logger's name has dots or a line number, or has a column of its own.
_LOGGER = rf"(?:{_DOTTED}(?: *+: ++| ++- | (?=\[))|[\w$.]++:[\w:]++(?<=[0-9]) - |(?<=  )\w++   ++(?=.)|{_BARS}|)"
_HEADER = "|".join(
    [
        rf"(?:|(?:{_FIELD}){{1,4}}?){_LEVEL}(?:/[\w-]++|)[\s\]>):;,|*-]*+(?:[0-9]++ --- |)"
        rf"{_BRACKETS}{_LOGGER}{_BRACKETS}",
        # A level of one letter follows process ids, or stands in brackets, or before a slash, a bar or a gap.
        r"(?:(?:[0-9]++ ++){1,3}+(?=. )|(?=.[/|]|.  )|\[(?=.\]))(?P<level__letter>[VDIWEF])[ /|\]]++"
        rf"(?:{_BARS}|(?<!\|)[^:]{{1,40}}+: |)",
        _BARS,
        rf"{_DOTTED}(?: \S*[0-9]|) - ",
    ]
)
_AFTER_TIME = r"(?:[\]>):;,]|)[\s|-]*+"
# As rsyslog writes it by default.
_ISO_SYSLOG = rf"..........T{_TIME}[+-][0-9][0-9]:?[0-9][0-9] (?!(?:{_UPPER}) )[\w.-]++ [^\s:]++: "
# After syslog's kind of time, a level or a separator shows that no host follows.
_NO_HOST = rf"(?: ?\|| \[[0-9]++\]| \[(?i:{_UPPER}) *\]| (?:{_UPPER})[ :])"
# Rules out most prose at once.
_NO_SENTENCE = r"(?![A-Za-z]++ [a-z]++ (?![0-9]{4}-))"

DATED = Text(
    # A name before the time is what `docker compose logs` and the like add; elsewhere it must be followed by a level.
    rf"(?!{_ISO_SYSLOG})(?:|{_NO_SENTENCE}(?:\[?(?P<level__first>{_UPPER})\]?(?:[ |]++|(?=\[))(?:\[[^\]]*+\] )??"
    rf"|[\w.-]++ +\| |(?:[\w.:-]++ ){{1,2}}?(?={_ISO}{_ZONE} (?:[0-9]+ )?(?:{_UPPER}) )|\| ?|#*+[<(]))"
    rf"(?:\[|)(?P<time>{_STAMP}|{_BSD}(?={_NO_HOST})){_AFTER_TIME}(?:{_HEADER}|)(?P<message>.*)"
)
# Prose may hold a time too. A prefix is one word, or starts with something that is no word.
_MORE = r"(?:[^\s|]++[\s|]++){0,4}?"
_PREFIX = (
    rf"[^\s|]++[\s|]++|[^\s:]++:|(?:[^\s|\d\]:.,=/-]*+[^\s|]++[\s|]++|\w++ *+\| *+){_MORE}"
    r"|\[[^\[]{1,150}+(?=\[)"
)
# Any long number looks like seconds since 1970, so they must come first, after a record's number, or before their date.
_EPOCH_PREFIX = rf"|\S++ (?={_EPOCH} {_DATE})|(?:[0-9]++|-)[\s|]++{_MORE}|\[?(?:{_UPPER})\]? ++"
PREFIXED = Text(
    # An indented line continues an entry, unless it is a process id that is padded.
    rf"(?: ++(?=[0-9]++:)|)(?![\s{{#]){_NO_SENTENCE}"
    rf"(?:(?=(?:\[?(?=[DIWEF],?[ |])|{_MORE}\[?(?=..[A-Z]))(?P<level__first>{_UPPER}|[DIWEF])[\s|\]:,])|)"
    rf"(?:(?:{_EPOCH_PREFIX})\[?(?={_EPOCH})|(?:{_PREFIX})\[?(?!{_EPOCH}))(?P<time>{_EPOCH}|{_STAMP}|{_BSD})"
    # A collector's prefix may be followed by the line's own time, host and facility.
    rf"{_AFTER_TIME}(?:(?:\S++ ++){{0,2}}?(?:{_BSD}|{_ISO}{_ZONE}) \S++ (?:(?:[A-Z]++ ){{1,3}}?(?=(?:{_UPPER}) )|)|)"
    rf"(?:{_HEADER}|[0-9]{{1,3}} |)(?P<message>.+)",
    last_resort=True,
)
RFC3164 = Text(
    rf"(?:(?=[A-Z](?!.. +[0-9]++ [0-9:.,]++{_NO_HOST})|{_ISO_SYSLOG})|"
    rf"(?P<level><[0-9]{{1,3}}>))(?P<time>{_BSD}|{_ISO}{_ZONE}) "
    r"(?:\S++(?<!:) |)(?P<message>.*)"
)
RFC5424 = Text(
    rf'(?P<level><[0-9]{{1,3}}>)1 (?P<time>\S++) \S++ (?P<program>\S++) \S++ \S++ (?:-|(?:\[(?:[^\]"]|{QUOTED})*\])+)'
    r" ?(?P<message>.*)"
)
ACCESS = Text(
    rf'[^\s{{<\[=]++ (?:- - |\S++ \S++ (?:|\S++ ))\[(?P<time>[0-9][0-9]/[^\]]++)\] "(?P<message>{QUOTED[1:-1]})" '
    rf"(?P<status>[0-9][0-9][0-9]) (?P<bytes>[0-9]++|-){AFTER_STATUS}"
)
SQUID = Text(rf"(?P<time>{_EPOCH}){AFTER_SQUID_TIME}")
ALB = Text(rf"(?:https?|h2|grpcs|wss?) (?P<time>[0-9]\S++) \S++ \S++{AFTER_ELB_CLIENT}")
KLOG = Text(rf"(?P<level>[IWEF])(?P<time>[0-9]{{4}}(?:[0-9]{{4}}|) {_TIME}) +[0-9]+ (?P<message>.*)")
# As `Headers` joins its lines.
SLOW_QUERY = Text(
    rf"(?=# (?:Time|User@Host|Query_time): )(?=[^\t]*?Query_time: (?P<query_time>\S++))"
    rf"(?:# Time: (?P<time>{_ISO}{_ZONE})|[^\t]*?timestamp=(?P<time__set>[0-9.]++)|# Time: (?P<time__old>{_SHORT})|)"
    r"[^\t]*+\t(?P<message>.*)"
)

FORMATS: dict[str, tuple[Format, ...]] = {
    "json": (Json(),),
    "logfmt": (Logfmt(),),
    "syslog": (RFC3164, RFC5424),
    "access": (ACCESS, SQUID, ALB),
    "dated": (DATED, KLOG, SLOW_QUERY, PREFIXED),
    "plain": (),
}
FORMATS["auto"] = tuple(chain.from_iterable(FORMATS.values()))
