"""Sawtooths: a disk that is freed, memory after a restart, a total so far. The fall after a steady climb is no news."""

import math

from ..forests.compiled import part
from . import statistics, surprise
from .expectation import YOUTH
from .layout import MISSED, VALUE, Record

ABRUPT = 6.0  # times the usual step
STEADY = 0.25  # of the climb: the most that it jumped or gave back, and that a reset may land below its start


@part
def follow(series: Record, work: Record, row: Record) -> None:
    """While it keeps being reset, a series is judged by where it is in its range, and not for being low in it."""
    climb, window, profile = series.climb, series.window, series.profile
    before, rise = window.means[0, 0], climb.high - climb.low
    fall = before - work.x
    climb.resets &= row.time - climb.reset_at < surprise.MEMORY
    climb.is_first &= climb.resets
    if series.limits[VALUE].isolated and fall > ABRUPT * profile.step and window.last[0] - work.x > fall / 2:
        has_climbed = 2 * fall > rise > 2 * ABRUPT * profile.step and climb.unsteady < STEADY * rise
        has_climbed &= not series.episode.gross or row.time - series.birth < YOUTH  # a leak that ends in a crash
        if work.x > climb.floor if climb.resets else has_climbed and work.x > climb.low - STEADY * rise:
            climb.is_first = not climb.resets
            if climb.is_first:
                climb.resets, climb.floor, profile.noise, profile.long_cycle = True, math.inf, rise / 4, 0
                profile.tries[:], profile.errors[:] = 0, rise**2 / 12
                surprise.forget(series, statistics.OF_RESIDUAL | 1 << MISSED)
            climb.floor, climb.reset_at = min(climb.floor, work.x - STEADY * (climb.high - work.x)), row.time
            climb.low, climb.high, climb.unsteady, work.step = work.x, work.x, 0, profile.step
            statistics.skip_change(series, work)
            return
    climb.high = max(climb.high, before)
    climb.unsteady = max(climb.unsteady, climb.high - before, work.step)
