"""What can be said of a series between readings, for `status` and for snapshots."""

import math

import numpy as np

from ..forests.compiled import kernel
from .conditions import Description
from .expectation import ESTABLISHED, YOUTH
from .guard import accept_after
from .layout import CALIBRATED, VALUE, Record, record
from .models import Models
from .surprise import MEMORY

_FIGURES = record(
    sample_size="i8", warmth="f8", tau="f8", accept_after="f8", quarantined="i8", expected=("f8", 2), typical=("f8", 2)
)


@kernel
def _gather(block: Record, figures: Record) -> None:
    for index in range(len(block)):
        series, out = block[index], figures[index]
        limits, count = series.limits[VALUE], series.tails[CALIBRATED].counts[VALUE]
        known = 1.0 if limits.isolated else math.nan
        out.sample_size, out.tau = count, known * (limits.isolated + 1) / math.log(count)
        out.warmth = min(count / ESTABLISHED, math.sqrt(series.learned * series.interval / YOUTH), 1.0)
        out.accept_after = accept_after(series) if series.interval else math.nan
        out.quarantined = series.episode.readings * series.episode.gross
        for side in range(2):
            sign = 2 * side - 1
            edge = furthest = limits.centre + sign * (limits.edges[side] - limits.floor)
            for level in series.levels[: series.level_count]:
                there = level.gain * limits.centre + level.shift + level.scale * (edge - limits.centre)
                is_usual = level.day == 0 and series.time - level.used < MEMORY
                furthest = there if is_usual and sign * there > sign * furthest else furthest
            out.typical[side] = known * min(max(series.origin + furthest, series.lowest), series.highest)
            out.expected[side] = known * series.expected[side]


def describe(models: Models) -> list[Description]:
    """By slot."""
    figures = np.zeros(len(models.keys), _FIGURES)
    for first, block in models.blocks():
        _gather(block, figures[first:])
    columns = (figures[name].tolist() for name in _FIGURES.names or ())
    return [
        Description(
            sample_size=sample_size,
            warmth=warmth,
            tau=tau if math.isfinite(tau) else None,
            accept_after=accept_after if math.isfinite(accept_after) else None,
            quarantined=quarantined,
            expected=expected if math.isfinite(sum(expected)) else None,
            typical=typical if math.isfinite(sum(typical)) else None,
        )
        for sample_size, warmth, tau, accept_after, quarantined, expected, typical in zip(*columns, strict=True)
    ]
