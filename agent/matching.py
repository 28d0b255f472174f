"""Choosing series by pattern: the one syntax of rules, joint groups, routes, silences and maintenance windows."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BeforeValidator

from ..plugins import parse_series

Match = Annotated[dict[str, str], BeforeValidator(lambda value: {"series": value} if isinstance(value, str) else value)]
"""Label names to shell-style patterns, all of which must match. Plain text is a pattern for `series`."""


def parse_matcher(word: str) -> tuple[str, str]:
    """The label and pattern of `label=pattern` or `label!=pattern`. Any other word is a pattern for the series."""
    label, equals, pattern = word.partition("=")
    if not equals or "{" in label:
        return "series", word
    return (label[:-1], f"!{pattern}") if label.endswith("!") else (label, pattern)


def matches(match: Mapping[str, str], series: str, labels: Mapping[str, str] | None = None) -> bool:
    """`series` matches a name or a whole key; `name` is the series' name unless it has a label called that.

    `key` is one whole key, letter for letter, or else a label of that name.
    `labels` are further ones, such as the monitor's. The series' own win, but `monitor` is matched in both.
    A pattern that starts with `!` must not match.
    """
    if not match:
        return True
    name, own = parse_series(series)
    known = {"name": name, **(labels or {}), **own}
    for label, pattern in match.items():
        if label == "key" and pattern == series:
            continue
        texts = (name, series) if label == "series" else (known.get(label, ""),)
        texts += (labels["monitor"],) if labels and label == "monitor" and label in labels else ()
        wanted = pattern.removeprefix("!")
        if any(text == wanted or fnmatchcase(text, wanted) for text in texts) != (wanted == pattern):
            return False
    return True
