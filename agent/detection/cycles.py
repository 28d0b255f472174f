"""Cycles of a series' own: short ones among its last residuals, and long ones among its profile's bins."""

import math

from ..forests.compiled import part, summing
from .layout import BINS, LEARNED, RESIDUALS, Record

REPEATS = 0.4  # a cycle leaves less than this share of the squared differences that other lags do
CLEARLY = 0.8  # and a longer one, such as its multiple, less than this share of a shorter one's
PERIODS = 7  # so many earlier ones are asked, so that an accident or three are not expected again


@part
def median(values: Record, count: int) -> float:
    """Of the first few, which it sorts. NaN of none."""
    for index in range(1, count):
        value, place = values[index], index
        while place > 0 and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value
    return (values[(count - 1) // 2] + 0.0 + values[count // 2]) / 2 if count else math.nan


@part
def search(series: Record, work: Record) -> int:
    """Set the short cycle, and return the long one."""
    profile, scratch, count = series.profile, work.scratch, min(series.readings, RESIDUALS)
    unit = profile.noise + series.quantum + 1e-30  # float32 must hold the squares
    for index in range(count):
        scratch[index] = profile.residuals[(series.readings - count + index) % RESIDUALS] / unit
    profile.short_cycle = _period(scratch[:count], count // 2)
    count = min(profile.head - profile.first, BINS - 1)
    for index in range(count):
        place = (profile.head - count + index) % BINS
        scratch[index] = (profile.means[place] - profile.flat) / unit if profile.states[place] == LEARNED else 0.0
    return _period(scratch[:count], count // 3)


@part
def short(series: Record, work: Record, residual: float) -> float:
    """What the short cycle adds to the forecasts, as far as it has helped. It has no level, so it hides no shift."""
    profile, count, added = series.profile, 0, 0.0
    while count < PERIODS and 0 < (count + 1) * profile.short_cycle <= min(series.readings, RESIDUALS):
        count += 1
        work.scratch[count - 1] = profile.residuals[(series.readings - count * profile.short_cycle) % RESIDUALS]
    if count:
        usual, errors = median(work.scratch, count), profile.cycle_errors
        profile.cycle_mean += (usual - profile.cycle_mean) / (2 * profile.short_cycle)
        usual -= profile.cycle_mean
        added = usual / (1 + (errors[1] / (errors[0] + 1e-300)) ** 2)
        tamed = min(max(residual, min(usual, 0.0) - 4 * profile.noise), max(usual, 0.0) + 4 * profile.noise)
        errors[0] += (tamed**2 - errors[0]) / (2 * RESIDUALS)
        errors[1] += ((tamed - usual) ** 2 - errors[1]) / (2 * RESIDUALS)
    profile.residuals[series.readings % RESIDUALS] = residual
    return added


@part
def _period(values: Record, longest: int) -> int:
    """The lag at which the values differ least from themselves, if that is a deep dip; or 0."""
    best, least, most = 0, math.inf, 0.0
    for lag in range(2, longest):
        difference = _squares(values[lag:], values) / (len(values) - lag)
        most = max(most, difference)
        if difference < min(CLEARLY * least, REPEATS * most):
            best, least = lag, difference
    return best if _is_deep(values, least) else 0


@part
def _is_deep(values: Record, least: float) -> bool:
    """Unrelated values differ by twice their variance."""
    total = squares = 0.0
    for value in values:
        total, squares = total + value, squares + value * value
    return least < REPEATS * 2 * (squares / len(values) - (total / len(values)) ** 2)


@summing
def _squares(later: Record, earlier: Record) -> float:
    total = later[0] - later[0]
    for index in range(len(later)):
        total += (later[index] - earlier[index]) ** 2
    return total
