"""What the names of columns and fields say about them. Each set holds names in the form that `spoken` gives."""

import re
from functools import lru_cache

TIME_WORDS = {
    *("time", "timestamp", "datetime", "date", "day", "ts", "t", "dt", "ds", "epoch", "unix", "unixtime", "when"),
    *("period", "month", "week", "hour", "minute", "at", "datum", "zeit", "zeitstempel", "zeitpunkt", "uhrzeit"),
    *("fecha", "hora", "heure", "jour", "ora", "tijd", "日期", "时间", "日付", "日時", "дата", "время"),
}
"""Words that mark a name as that of a time."""
REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks", "description", "message", "memo", "annotation"}
STATES = {"status", "state", "quality", "flag", "result", "outcome", "level", "severity", "health", "label"}
"""Text that describes a reading. As a label it would move the unusual readings into a series of their own."""
IDENTIFIERS = {"id", "code", "sku", "zip", "postcode", "version", "ip"}
"""Last words that mark a number as no measurement."""
THINGS = {
    *("host", "hostname", "server", "instance", "node", "pod", "service", "shard", "partition", "port", "queue"),
    *("store", "shop", "branch", "site", "region", "zone", "country", "city", "product", "customer", "account"),
    *("sensor", "device", "machine", "station", "meter", "channel", "name", "metric"),
}
"""What series are usually about."""
NAMES = {"metric", "metric name", "name", "series", "measurement", "measure", "variable", "kpi", "indicator", "key"}
VALUES = {"value", "val", "metric value", "reading", "wert", "valeur", "valor"}
"""One of `NAMES` beside a lone one of these holds the name of each row's series."""
TELLING_ROWS = 8
"""Where the name says nothing, values must. Among fewer rows than this, that none repeats may be chance."""


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def spoken(name: str) -> str:
    return " ".join(words(name))


def is_time_name(name: str) -> bool:
    """Whether the name says "time" and nothing else, as `timestamp` does and `start_time` does not."""
    return bool(said := set(words(name)) - {"utc", "ms"}) and said <= TIME_WORDS
