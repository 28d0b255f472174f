"""The numbers and durations in a log's fields."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np

from ..magnitudes import SECONDS
from ..times import Floats, Whole

_STATUSES: dict[object, int] = {spelling: code for code in range(100, 600) for spelling in (code, str(code))}
_TERM = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?) ?([nuµm]?s(?:ecs?|)|m|h|)")


def numbers(values: Sequence[Any]) -> Floats:
    """NaN for what is not a number. A duration such as `12ms` is in seconds."""
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(map(float, values), float, len(values))
    with suppress(TypeError, ValueError, OverflowError):
        column = np.array(values, float)
        if column.ndim == 1:
            return column
    texts = list(map(str, values))
    return np.array(list(map({text: _number(text.strip()) for text in set(texts)}.__getitem__, texts)), float)


def statuses(values: Sequence[object]) -> Whole:
    """0 for what is no HTTP status."""
    try:
        return np.fromiter(map(_STATUSES.get, values, repeat(0)), np.int64, len(values))
    except TypeError:
        return statuses(list(map(str, values)))


def _number(text: str) -> float:
    if not text or _TERM.sub("", text):
        return math.nan
    terms = _TERM.findall(text)
    if len(terms) > 1 and not all(unit for _, unit in terms):
        return math.nan
    return sum(float(number) * SECONDS.get(unit.replace("µ", "u").partition("ec")[0], 1.0) for number, unit in terms)
