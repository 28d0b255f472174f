"""Readings against the range in which they were expected."""

from typing import Any

import numpy as np

# Noise leaves the band now and then, but hardly ever by this share of its width.
CLEAR_DEPARTURE = 0.25


def departures(values: Any, low: Any, high: Any) -> Any:
    """How far each value is outside its band, in widths of the band. 0 inside it, or where there is none."""
    with np.errstate(all="ignore"):
        beyond, width = np.fmax(low - values, values - high), high - low
        width = np.where(width > 0, width, np.where(high != 0, abs(high), 1))
        return np.nan_to_num(np.fmax(beyond / width, 0))
