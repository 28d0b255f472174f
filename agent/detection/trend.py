"""The trail: a series' mean in each past period, which is all that is kept of its older versions.

It tells a steady trend, which is normal, from a creep: a series that used to hold its course and has left it too
slowly for any one reading to stand out.
"""

import math

from ...plugins.units import DAY, WEEK
from ..forests.compiled import part
from .layout import CHANGE, DAILY, LONG_WINDOW, OFFSET, PLATEAU, RUN, SLOW, TRAIL, WEEKLY, Record
from .tables import clear, ranked

SHORTEST_PERIOD = 4  # intervals. Periods double until they are whole days, in which a daily cycle cancels
YOUNG_TRAIL = 16  # periods kept while they still double
STEADY = 2.0  # factor within which the slopes along a trend agree
LONG_TREND = 1.5 * DAY  # a shorter one may be a morning
SLOPE_CHANGE = 0.3  # share of a seasonal view's range
RAMP_STEPS = 4.0  # mean steps between readings that a ramp climbs within the window; noise does not
FEWEST_PERIODS = 6
CREEP_DEVIATIONS = 3.0  # of single readings
CREEP_ERRORS = 5.0  # of the older version's course; wide, as it rests on few periods
CREEP_PERIODS = 2  # a creep has lasted this long


@part
def restart(model: Record) -> None:
    model.trail.size, model.period.count, model.period.length, model.slope = 0, 0, 0, 0


@part
def recent_slope(series: Record) -> float:
    """If the open incident has been one ramp throughout, its slope, to go by until the trail has one. Otherwise 0."""
    window, incident = series.window, series.incident
    if window.size < LONG_WINDOW or incident.end - incident.start < LONG_TREND:
        return 0.0
    rise = window.values[0] - window.values[LONG_WINDOW - 1]
    slope = rise / ((LONG_WINDOW - 1) * series.rhythm.interval)
    share = abs(slope) * (incident.end - incident.start) / (incident.high - incident.low)
    return slope if 1 / STEADY < share < STEADY and abs(rise) > RAMP_STEPS * window.unrest else 0.0


@part
def _longest_period(interval: float) -> float:
    return DAY if interval * SHORTEST_PERIOD <= DAY else 7 * max(interval, DAY)


@part
def follow(series: Record, work: Record) -> bool:
    """Add the reading in hand to the current period, and say whether one ended before it."""
    period, interval = series.model.period, series.rhythm.interval
    if period.length == 0:
        period.length = _longest_period(interval)
        while period.length >= 2 * SHORTEST_PERIOD * interval > 0:
            period.length /= 2
    ended = period.count > 0 and work.time - period.start >= period.length
    if ended:
        _close(series.model, work, interval)
    if period.count == 0:
        period.start, period.time, period.mean, period.squares = work.time, 0, 0, 0
    period.count += 1
    step = work.x - period.mean
    period.time += (work.time - period.time) / period.count
    period.mean += step / period.count
    period.squares += step * (work.x - period.mean)
    return ended


@part
def _close(model: Record, work: Record, interval: float) -> None:
    period, trail = model.period, model.trail
    times, means, variances, last = trail.times, trail.means, trail.variances, trail.size
    times[last], means[last], variances[last] = period.time, period.mean, period.squares / period.count
    trail.size += 1
    period.count = 0
    if trail.size >= FEWEST_PERIODS:
        model.slope = _steady_slope(trail, work, period.length)
    _set_long_slope(model, model.slope if times[last] - times[0] >= LONG_TREND else 0.0)
    if trail.size >= YOUNG_TRAIL and period.length < _longest_period(interval):
        period.length *= 2
        trail.size //= 2
        for index in range(trail.size):
            a, b = 2 * index, 2 * index + 1
            variances[index] = (variances[a] + variances[b]) / 2 + (means[a] - means[b]) ** 2 / 4
            times[index], means[index] = (times[a] + times[b]) / 2, (means[a] + means[b]) / 2
    elif trail.size == TRAIL:
        trail.size -= 1
        for index in range(trail.size):
            times[index], means[index], variances[index] = times[index + 1], means[index + 1], variances[index + 1]


@part
def _set_long_slope(model: Record, slope: float) -> None:
    """The seasonal views allow for this slope, so one that is much different shifts all that their tables know."""
    for view, summary, lag in ((DAILY, RUN, WEEK / 2), (WEEKLY, OFFSET, WEEK)):
        width = model.tables[view].usual[1] - model.tables[view].usual[0] + 2 * model.tables[CHANGE].spread
        if abs(slope - model.long_slope) * lag > SLOPE_CHANGE * width:
            clear(model.tables[view])
            clear(model.tables[summary])
    if slope != 0:  # these learn nothing on a trend, and would speak of where it began once it ends
        clear(model.tables[PLATEAU])
        clear(model.tables[SLOW])
    model.long_slope = slope


@part
def _steady_slope(trail: Record, work: Record, length: float) -> float:
    """The median slope over about thirds of the trail, in whole days or weeks if it can, or 0 if they disagree."""
    lag = trail.size // 3
    for cycle in (DAY, WEEK):
        periods = int(cycle / length)
        if 0 < periods <= trail.size // 2:
            lag = max(lag // periods, 1) * periods
    count = trail.size - lag
    for index in range(count):
        rise = trail.means[index + lag] - trail.means[index]
        work.scratch[index] = rise / (trail.times[index + lag] - trail.times[index])
    slope = ranked(work.scratch, count, count // 2)
    for index in range(count):
        if not 1 / STEADY < work.scratch[index] / slope < STEADY:
            return 0.0
    return slope


@part
def older_range(trail: Record) -> tuple[float, float, float]:
    """When the oldest third of the trail ended, and the range that it allows for the latest period's mean."""
    old = trail.size // 3
    if old < 3 or trail.times[old] - trail.times[0] < DAY:
        return 0.0, -math.inf, math.inf
    time = mean = variance = 0.0
    for index in range(old):
        time += trail.times[index] / old
        mean += trail.means[index] / old
        variance += trail.variances[index] / old
    tt = tm = mm = 0.0
    for index in range(old):
        dt, dm = trail.times[index] - time, trail.means[index] - mean
        tt, tm, mm = tt + dt * dt, tm + dt * dm, mm + dm * dm
    ahead = trail.times[trail.size - 1] - time
    error = math.sqrt(max(mm - tm * tm / tt, 0.0) / (old - 2) * (1 + ahead * ahead / tt))
    rounding = 1e-5 * (abs(mean) + 1)
    margin, course = CREEP_DEVIATIONS * math.sqrt(variance) + CREEP_ERRORS * error + rounding, tm / tt * ahead
    # A trend may stop, or double, without being a creep.
    return trail.times[old - 1], mean + min(2 * course, 0.0) - margin, mean + max(2 * course, 0.0) + margin


@part
def creep_side(trail: Record, low: float, high: float) -> int:
    """1 if the latest periods are all above the range, -1 if all below, and otherwise 0."""
    sides = periods = 0
    for index in range(trail.size):
        if index >= trail.size - CREEP_PERIODS or trail.times[index] > trail.times[trail.size - 1] - DAY:
            sides += int(trail.means[index] > high) - int(trail.means[index] < low)
            periods += 1
    return int(sides / periods)
