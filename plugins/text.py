"""Other people's text, made safe to show. An alert holds log lines and labels, and those can hold anything."""

import difflib
import re

from .alert import Alert

# Terminal escapes, line breaks other than \n, marks that reverse what follows, and lone surrogates.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, longest: int | None = None) -> str:
    """`text` with spaces for all control characters but the newline, cut to `longest` characters."""
    text = _CONTROL.sub(" ", text)
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def one_line(text: str, longest: int | None = None) -> str:
    """`text` without line breaks or terminal escapes, cut to `longest` characters."""
    return plain(text.replace("\n", " "), longest)


def json_line(alert: Alert) -> bytes:
    """The alert as JSON that every reader takes for one line, and that a terminal can show."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", alert.model_dump_json()).encode() + b"\n"


def headline(alert: Alert, longest: int | None = None) -> str:
    """The title for a subject line, while firing behind its severity: `[CRITICAL] orders: queue_depth is high`."""
    return one_line(f"[{alert.severity.upper()}] {alert.title}" if alert.status == "firing" else alert.title, longest)


def did_you_mean(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, 1)
    return f'did you mean "{close[0]}"?' if close else f"choose from {', '.join(sorted(known)) or 'nothing'}"
