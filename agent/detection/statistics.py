"""The numbers that are made of each reading. All compare it with something, at some time scale.

VALUE, MEAN4, MEAN16  the reading, and its running means
RUN                   the least extreme of the last six readings, which no short burst reaches
Z, Z4 ... Z256        the residual over the noise at this hour, and its running means
SHARE                 the logarithm of the last readings as a share of what was expected
STEP, SHIFT, SURGE    changes: from the last readings' median, between two means, and against the recent noise
JITTER6, JITTER32     running means of the logarithm of the step between readings, which falls if a series sticks
MISSED                how far the last bins fall short of their usual peak
PEER                  a running mean of the distance from the peers' median
"""

import math

from ..forests.compiled import part
from .cycles import median
from .expectation import is_positive
from .layout import (
    JITTER6,
    JITTER32,
    LAST,
    MEAN4,
    MEAN16,
    MISSED,
    PEER,
    RUN,
    SHARE,
    SHIFT,
    STATISTICS,
    STEP,
    SURGE,
    VALUE,
    Z4,
    Z16,
    Z64,
    Z256,
    Record,
    Z,
)

# About how many readings in a row give much the same number, in the order of layout.py.
SPANS = (1, 4, 16, 1, 1, 4, 4, 1, 4, 4, 3, 16, 8, 6, 64, 32, 256)
# Sets of statistics, as bits.
OF_LEVEL = 1 << VALUE | 1 << MEAN4 | 1 << MEAN16 | 1 << RUN
OF_CHANGE = 1 << STEP | 1 << SURGE | 1 << SHIFT
OF_RESIDUAL = 1 << Z | 1 << Z4 | 1 << Z16 | 1 << Z64 | 1 << Z256 | 1 << SHARE
OF_JITTER = 1 << JITTER6 | 1 << JITTER32
OF_FIT = 1 << Z16 | 1 << Z64 | 1 << Z256 | 1 << SHARE  # those that a level which is slightly off would upset
QUICK = OF_LEVEL | OF_CHANGE | 1 << Z | 1 << Z4 | 1 << SHARE
IN_OWN_UNITS = OF_LEVEL | 1 << STEP | 1 << SHIFT

LARGEST = 1e4  # of a ratio to the noise, which may be next to nothing
SLIVER = 0.03  # a share below this is as good as none, which keeps logarithms finite


@part
def minmod(one: float, other: float) -> float:
    """What both agree on: the smaller, or 0 if their signs differ."""
    return 0.0 if one * other <= 0 else one if abs(one) < abs(other) else other


@part
def skip_change(series: Record, work: Record) -> None:
    """Take the reading as if the last ones had been like it, but for its own noise."""
    window, noise = series.window, 3 * series.profile.step * series.profile.noise_now
    level = work.x - min(max(work.x - work.expected, -noise), noise)
    window.last[:], window.means[0][:] = level, level
    window.last_expected[:], window.means[1][:] = work.expected, work.expected


@part
def restart(series: Record, work: Record) -> None:
    """Forget the readings before this one, so that what is over does not linger in the running means."""
    window = series.window
    skip_change(series, work)
    window.shares[:], window.surge = max(work.shown + series.origin, 0.0), min(window.surge, 4 * work.noise**2)
    for index in range(STATISTICS):
        window.statistics[index] = series.limits[index].centre
    window.size = 1


@part
def measure(series: Record, work: Record, row: Record) -> None:
    window, profile, found = series.window, series.profile, series.window.statistics
    window.size += 1
    z = min(max((work.x - work.expected) / work.noise, -LARGEST), LARGEST)
    softened = z / math.sqrt(1 + abs(z) / 2)  # a long mean should tell of many readings, not of one wild one
    found[Z], found[Z4] = z, found[Z4] + 0.4 * (z - found[Z4])
    for index in (Z16, Z64, Z256):
        found[index] += (softened - found[index]) / SPANS[index]
    # A job makes its hour noisy without moving the readings around it, so a step may fit the hour or the whole day.
    moved = work.step / profile.step if profile.step > 0 else 1.0
    jitter = min(minmod(math.log(moved + SLIVER), math.log(moved / profile.noise_now + SLIVER)), -math.log(SLIVER))
    for index in (JITTER6, JITTER32):
        found[index] += (jitter - found[index]) / SPANS[index]
    found[PEER] = row.peer if math.isnan(found[PEER]) else found[PEER] + 0.4 * (row.peer - found[PEER])
    found[SHARE], found[MISSED] = _share(series, work), profile.missed
    _measure_changes(series, work)
    low = high = work.x
    for index in range(LAST - 1, 0, -1):
        window.last[index], window.last_expected[index] = window.last[index - 1], window.last_expected[index - 1]
        if index < 6:
            low, high = min(low, window.last[index]), max(high, window.last[index])
    found[VALUE], window.last[0], window.last_expected[0] = work.x, work.x, work.expected
    found[MEAN4], found[MEAN16], found[RUN] = window.means[0, 0], window.means[0, 1], min(max(profile.flat, low), high)


@part
def _share(series: Record, work: Record) -> float:
    shares = series.window.shares
    shares[0] += (work.shown + series.origin + (work.x - work.expected) * work.scale - shares[0]) / SPANS[SHARE]
    shares[1] += (max(work.shown + series.origin, 0.0) - shares[1]) / SPANS[SHARE]
    if not (is_positive(series) and shares[1] > 0):
        return math.nan
    share = (max(shares[0], 0.0) / shares[1] + SLIVER) / (1 + SLIVER)
    return math.log(share) if share < 1 else 1 - 1 / share


@part
def _change(work: Record, last: Record, now: float) -> float:
    for index in range(LAST):
        work.scratch[index] = now - last[index]
    return median(work.scratch, LAST)


@part
def _measure_changes(series: Record, work: Record) -> None:
    """A change does not count as far as it was expected. Nor does one of the expected value alone."""
    window, found, (values, expected) = series.window, series.window.statistics, series.window.means
    change, foreseen = _change(work, window.last, work.x), _change(work, window.last_expected, work.expected)
    found[STEP] = change - minmod(change - series.limits[STEP].centre, foreseen)
    change = work.x - values[1] - minmod(work.x - values[1] - series.limits[SHIFT].centre, work.expected - expected[1])
    usual = math.sqrt(window.surge) + (series.profile.step + series.quantum) / 3 + 1e-30
    found[SURGE] = min(max(change / usual, -LARGEST), LARGEST)
    window.surge += (change**2 - window.surge) / min(series.readings, 64)
    for index, share in enumerate((0.4, 1 / 16)):
        values[index] += (work.x - values[index]) * share
        expected[index] += (work.expected - expected[index]) * share
    change = values[0] - values[1]
    found[SHIFT] = change - minmod(change - series.limits[SHIFT].centre, expected[0] - expected[1])
