"""What can be said of a series between readings, for `status` and for snapshots."""

import math

from ..forests.compiled import kernel
from .conditions import UNJUDGED
from .expectation import ESTABLISHED, YOUTH
from .guard import accept_after
from .layout import CALIBRATED, VALUE, Record
from .models import Models, Records
from .surprise import MEMORY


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


def describe(models: Models) -> Records:
    """By slot, and last a row for series that have no model."""
    figures = UNJUDGED.repeat(len(models.keys) + 1)
    for first, block in models.blocks():
        _gather(block, figures[first:])
    return figures
