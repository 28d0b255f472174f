"""The seasonal profile: the mean of each past time bin, and the forecasts that they give for the current one.

A forecast is the median of the same bin in earlier periods: days, weeks, or a long cycle of the series' own. The flat
one is the median of the last week. Bins are in local time, so seasons follow daylight saving.
"""

import math

from ...plugins.units import DAY, HOUR
from ..forests.compiled import part
from . import cycles
from .layout import BINS, CYCLE, DAILY, EMPTY, FLAT, FORECASTS, HALF_HOURS, LEARNED, QUARANTINED, WEEKLY, Record

WIDTHS = tuple(HOUR * hours for hours in (0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 24.0))  # all divide a day
SPIKES_KEPT = 0.95  # from one day to the next
JITTER = HOUR  # by which a job may start early or late
LOUDER = 8.0  # an hour is loud if its spikes are so much larger than those of most hours
OVERALL = 0.1  # the share of the noise at any hour that is the series' overall noise


@part
def bin_of(profile: Record, local: float) -> int:
    return math.floor((local + profile.offset) / profile.width)


@part
def hour_of(profile: Record, bin_: int) -> tuple[int, int]:
    """A bin's place in `hours`, and how many places a day has."""
    day = max(int(DAY / profile.width), 1)
    return bin_ % day * min(HALF_HOURS, day) // day, min(HALF_HOURS, day)


@part
def advance(series: Record, work: Record, row: Record) -> None:
    """Move on to the reading's bin."""
    profile = series.profile
    if not profile.width / 3 < max(row.interval, WIDTHS[0]) < profile.width * 3:
        _lay_out(profile, row)
    bin_ = bin_of(profile, row.local)
    if bin_ > profile.head:
        if profile.count:
            profile.means[profile.head % BINS] = profile.total / profile.count
            profile.states[profile.head % BINS] = QUARANTINED if profile.quarantined else LEARNED
        for skipped in range(max(profile.head, bin_ - BINS) + 1, bin_ + 1):
            profile.states[skipped % BINS] = EMPTY
        if hour_of(profile, bin_) != hour_of(profile, profile.head):
            _change_hour(profile, bin_)
        profile.head, profile.total, profile.count, profile.quarantined = bin_, 0, 0, False
        forecast(series, work)
    if series.readings >= profile.search_at:
        profile.search_at = series.readings + min(series.readings // 2, BINS)
        _set_long_cycle(series, cycles.search(series, work))


@part
def forecast(series: Record, work: Record) -> None:
    profile, count = series.profile, 0
    day = max(int(DAY / profile.width), 1)
    if profile.head % 4 == 0 or day < HALF_HOURS or profile.head - profile.first < day:
        stride = min(profile.head - profile.first, 7 * day) // 31 | 1  # odd, so that it meets every phase
        for bin_ in range(profile.head - stride, max(profile.head - 32 * stride, profile.first - 1), -stride):
            work.scratch[count] = profile.means[bin_ % BINS]
            count += profile.states[bin_ % BINS] == LEARNED
        profile.flat = cycles.median(work.scratch, count) if count else profile.flat
    profile.bases[FLAT], best = profile.flat, FLAT
    for kind in range(DAILY, FORECASTS):
        period = _period(profile, kind)
        base = _earlier(profile, work, profile.head, period)
        before = base - _earlier(profile, work, profile.head - 1, period)
        after = _earlier(profile, work, profile.head + 1, period) - base
        # The limited slope follows a smooth cycle, and keeps a job's edges sharp.
        slope = min(2 * abs(before), 2 * abs(after), abs(before + after) / 2) if before * after > 0 else 0.0
        profile.bases[kind], profile.slopes[kind] = base, math.copysign(slope, after)
        if not math.isnan(base) and profile.tries[kind] and profile.errors[kind] < profile.errors[best]:
            best = kind
    profile.missed = _missed(profile, _period(profile, best if best == CYCLE else DAILY))
    profile.noise_now = _noise_now(profile)


@part
def release(profile: Record, start: float) -> None:
    """Let the forecasts use what was quarantined since this local time."""
    for bin_ in range(max(bin_of(profile, start), profile.head - BINS + 1), profile.head):
        profile.states[bin_ % BINS] = min(profile.states[bin_ % BINS], LEARNED)
    profile.quarantined = False


@part
def make_routine(profile: Record, start: float, kind: int, size: float) -> None:
    """Expect what has happened since this local time in every day or week, as if it always had."""
    period = _period(profile, kind)
    release(profile, start)
    profile.means[profile.head % BINS] = profile.total / max(profile.count, 1)
    for bin_ in range(bin_of(profile, start), profile.head + 1):
        for earlier in range(bin_ - period, profile.head - BINS, -period):
            profile.means[earlier % BINS], profile.states[earlier % BINS] = profile.means[bin_ % BINS], LEARNED
        hour, _ = hour_of(profile, bin_)
        profile.hours[hour], profile.spikes[0, hour][:], profile.spikes[1, hour][:] = (
            max(profile.hours[hour], size / 2),
            size,
            size,
        )
        for other in range(kind):
            profile.errors[other] += (profile.means[bin_ % BINS] - profile.flat) ** 2 / period


@part
def _change_hour(profile: Record, bin_: int) -> None:
    (ended, hours), (hour, _) = hour_of(profile, profile.head), hour_of(profile, bin_)
    is_loud = False
    for side in range(2):
        worst, today = profile.spikes[side, ended], profile.spikes_today[side]
        worst[0], worst[1] = max(worst[0] * SPIKES_KEPT, today), max(worst[1] * SPIKES_KEPT, min(worst[0], today))
        loudest, quieter = 0.0, 0
        for near in range(hour - 2, hour + 3):
            loudest = max(loudest, profile.spikes[side, near % hours, 1])
        for other in range(hours):
            quieter += LOUDER * profile.spikes[side, other, 1] < loudest
        profile.spikes_today[side], profile.spikes_now[side] = 0, loudest
        is_loud |= 2 * quieter > hours
    if not is_loud:
        profile.spikes_now[:] = 0


@part
def _lay_out(profile: Record, row: Record) -> None:
    profile.width = DAY * max(round(row.interval / DAY), 1)
    for width in WIDTHS[::-1]:
        profile.width = width if width >= 0.9 * row.interval else profile.width
    profile.offset = row.interval / 2 - row.local % row.interval
    profile.first = bin_of(profile, row.local)
    profile.head, profile.count, profile.long_cycle = profile.first - 1, 0, 0
    profile.states[:], profile.hour_counts[:] = EMPTY, 0


@part
def _period(profile: Record, kind: int) -> int:
    """In bins; 0 if they are too wide for it."""
    bins = profile.long_cycle if kind == CYCLE else int((7 if kind == WEEKLY else 1) * DAY / profile.width)
    return bins if bins > 1 else 0


@part
def _set_long_cycle(series: Record, bins: int) -> None:
    profile = series.profile
    if series.climb.resets or bins % (_period(profile, DAILY) or _period(profile, WEEKLY) or BINS) == 0:
        bins = 0
    if bins != profile.long_cycle:
        profile.long_cycle, profile.tries[CYCLE], profile.bases[CYCLE] = bins, 0, math.nan


@part
def _earlier(profile: Record, work: Record, bin_: int, period: int) -> float:
    count = 0
    for back in range(1, min(cycles.PERIODS, (BINS - 2) // period) + 1 if period else 0):
        place = (bin_ - back * period) % BINS
        work.scratch[count] = profile.means[place]
        count += profile.states[place] == LEARNED
    return cycles.median(work.scratch, count)


@part
def _missed(profile: Record, period: int) -> float:
    """By how much a peak that came in every earlier period lacks half of its height. It may be early or late.

    A job that is shorter than a bin leaves the bin's ordinary readings in place, so no single reading can miss it.
    """
    count, least, slack = 0, math.inf, int(JITTER / profile.width)
    for back in range(1, min(cycles.PERIODS, (BINS - 16) // period) + 1 if period and slack > 1 else 0):
        height = _height(profile, profile.head - back * period, slack, slack)
        if not math.isnan(height):
            count, least = count + 1, min(least, height)
    lack = (least / 2 - _height(profile, profile.head, slack, 0)) / (profile.noise + 1e-30)
    return -(lack + abs(lack)) / 2 if count > cycles.PERIODS / 2 else math.nan


@part
def _height(profile: Record, end: int, slack: int, margin: int) -> float:
    """Of the highest bin over the lowest, among two and the slack around them. The highest is not in the margins."""
    start, low, high = end - 2 * slack - 2, math.inf, -math.inf
    for bin_ in range(start, end):
        if profile.states[bin_ % BINS] != LEARNED:
            return math.nan
        low = min(low, profile.means[bin_ % BINS])
        high = max(high, profile.means[bin_ % BINS]) if start + margin <= bin_ < end - margin else high
    return high - low


@part
def _noise_now(profile: Record) -> float:
    """As a multiple of the overall noise. A job may start early or late, so the hours on either side count too."""
    hour, hours = hour_of(profile, profile.head)
    loudest, seen = 0.0, math.inf
    for near in range(hour - 1, hour + 2):
        loudest, seen = max(loudest, profile.hours[near % hours]), min(seen, profile.hour_counts[near % hours])
    weight = (1 - OVERALL) * seen / (seen + 4) if hours > 2 and profile.noise > 0 else 0.0
    return 1 + weight * (loudest / profile.noise - 1) if weight else 1.0
