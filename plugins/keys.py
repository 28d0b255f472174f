"""A series' name and labels as one string, in Prometheus notation: `disk_used{mount="/"}`."""

import json
import re
from collections.abc import Mapping

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_BARE_LABEL = re.compile(r"[\w.\-/]+")
_BARE_NAME = re.compile(r'[^{"\x00-\x1f\ud800-\udfff][^{\x00-\x1f\ud800-\udfff]*')
_PAIR = re.compile(rf"({_QUOTED}|{_BARE_LABEL.pattern})=({_QUOTED})")
_KEY = re.compile(rf"({_QUOTED}|{_BARE_NAME.pattern})(?:\{{((?:{_PAIR.pattern},?)*)\}})?")
_json = json.JSONEncoder(ensure_ascii=False).encode


def series_key(name: str, labels: Mapping[str, object] | None = None) -> str:
    """The one spelling of a series: labels sorted, and anything that could be mistaken for syntax quoted."""
    head = name if _BARE_NAME.fullmatch(name) else _quote(name)
    if not labels:
        return head
    pairs = (f"{k if _BARE_LABEL.fullmatch(k) else _quote(k)}={_quote(str(labels[k]))}" for k in sorted(labels))
    return f"{head}{{{','.join(pairs)}}}"


def parse_series(key: str) -> tuple[str, dict[str, str]]:
    """The inverse of `series_key`. Text that is not in its notation is a name without labels."""
    match = _KEY.fullmatch(key)
    if not match:
        return key, {}
    try:
        return _unquote(match[1]), {_unquote(k): _unquote(v) for k, v in _PAIR.findall(match[2] or "")}
    except ValueError:
        return key, {}


def encodable(text: str) -> str:
    """`text` with lone surrogates spelled out. A file name that is not UTF-8 has them, and no store takes them."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _quote(text: str) -> str:
    return _json(encodable(text))


def _unquote(text: str) -> str:
    return encodable(json.loads(text)) if text.startswith('"') else text
