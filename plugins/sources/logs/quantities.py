"""The numbers and durations in a log's fields."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UNITS = {"": 1.0, "ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_TERM = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?) ?([nuµm]?s|m|h|)")


def numbers(values: Sequence[Any]) -> NDArray[np.float64]:
    """NaN for what is not a number. A duration such as `12ms` is in seconds."""
    try:
        column = np.array(values, float)
        if column.ndim == 1:
            return column
    except (TypeError, ValueError, OverflowError):
        pass
    return np.array([_number(value) for value in values], float)


def _number(value: object) -> float:
    text = str(value).strip()
    if not text or _TERM.sub("", text):
        return math.nan
    terms = _TERM.findall(text)
    if len(terms) > 1 and not all(unit for _, unit in terms):
        return math.nan
    return sum(float(number) * _UNITS[unit] for number, unit in terms)
