"""When a series' readings come: its interval, its usual gaps, the hours in which it is closed, and its absence."""

import math

from ...plugins.units import DAY, HOUR, WEEK
from ..forests.compiled import kernel, part
from . import notes, seasons
from .layout import GAPS, Record
from .tables import ranked
from .work import NOTES

ABSENT_INTERVALS = 3.0
ABSENT_GAPS = 1.5  # times the usual long gap
SHORTEST_ABSENCE = 60.0  # seconds; a busy host can stall for less
GAP_MEMORY = 2000.0  # readings in which a long gap fades by e
EARLY_ARRIVALS = 16  # until there are this many, a single long wait counts as usual
RESUMES_AFTER = 32  # intervals of silence after which the last readings say nothing of the next
HOLIDAYS_KNOWN = 62  # days before a tick, as the bits of one integer

# What an hour of the week did in one pass.
SPOKE, SILENT = 1, 2
THURSDAY = 72  # 1970 began on one, and hour 0 of the week is Monday's first
SATURDAY = 120


@part
def _closed(rhythm: Record, hour: int) -> bool:
    """Silent twice running, or silent the only time it came round and part of a weekend or of a nightly pause."""
    of_week = (hour + THURSDAY) % 168
    passes = rhythm.hours[of_week] & 15
    if passes == SILENT << 2 | SILENT:
        return True
    if passes == 0 and rhythm.interval > 0.9 * DAY:
        return of_week >= SATURDAY
    nightly = rhythm.hours[(of_week - 24) % 168] & 3 == SILENT and rhythm.hours[(of_week - 48) % 168] & 3 == SILENT
    return (passes == SILENT and of_week >= SATURDAY) or (passes <= SILENT and passes != SPOKE and nightly)


@part
def _open_time(rhythm: Record, start: float, end: float, holidays: int) -> float:
    """Seconds between two local times in which the series is not closed. Bit k of `holidays` is k days before `end`."""
    total = end - start
    business = _closed(rhythm, SATURDAY + 36 - THURSDAY)
    for hour in range(math.floor(max(start, end - HOLIDAYS_KNOWN * DAY) / HOUR), math.floor(end / HOUR) + 1):
        if _closed(rhythm, hour) or (business and holidays >> (math.floor(end / DAY) - hour // 24) & 1):
            total -= min(end, (hour + 1) * HOUR) - max(start, hour * HOUR)
    return total


@part
def _keep_longest(longest: Record, gap: float) -> None:
    fade = 1 - 1 / GAP_MEMORY
    longest[0], longest[1] = max(longest[0] * fade, gap), max(longest[1] * fade, min(longest[0] * fade, gap))


@part
def keep_time(series: Record, work: Record) -> float:
    """Take in the time of the reading in hand. Returns the gap before it, or infinity after a long silence."""
    rhythm = series.rhythm
    gap = work.time - rhythm.time if rhythm.readings else 0.0
    open_gap, before = gap, work.local - gap
    if rhythm.readings:
        rhythm.gaps[(rhythm.readings - 1) % GAPS] = gap
    if rhythm.readings < GAPS or rhythm.readings % GAPS == 0:
        _settle_interval(series, work)
    paused = gap > 1.5 * rhythm.interval
    if paused:
        open_gap = _open_time(rhythm, before, work.local, 0)
    last = math.floor(work.local / HOUR)
    for hour in range(max(math.floor(before / HOUR), last - 168) + 1, last + 1):
        silent = paused and hour < last and hour * HOUR >= before + rhythm.interval
        of_week = (hour + THURSDAY) % 168
        rhythm.hours[of_week] = rhythm.hours[of_week] << 2 | (SILENT if silent else SPOKE)
    resumed = open_gap > max(RESUMES_AFTER * rhythm.interval, 2 * rhythm.long_gaps[1])
    if paused and gap < WEEK:
        open_gap = min(open_gap, _open_time(rhythm, before, work.local, 0))  # this very gap may have shown a weekend
    _keep_longest(rhythm.long_gaps, open_gap)
    rhythm.readings += 1
    rhythm.time, rhythm.fresh = work.time, True
    if rhythm.absent and not rhythm.absence_accepted:
        notes.note(series, work, notes.RECOVERED, notes.ABSENCE).start = work.time - gap
    rhythm.absent = rhythm.absence_accepted = False
    return math.inf if resumed else gap


@part
def _settle_interval(series: Record, work: Record) -> None:
    rhythm, known = series.rhythm, min(series.rhythm.readings, GAPS)
    for index in range(known):
        work.scratch[index] = rhythm.gaps[index]
    if not math.isnan(series.settings.interval):
        rhythm.interval = series.settings.interval
    elif known:
        # Once there is an estimate, an irregular series must not swing it about.
        median = ranked(work.scratch, known, (known - 1) // 2)
        near = rhythm.readings > GAPS and abs(median - rhythm.interval) > 1e-3 * median
        rhythm.interval = rhythm.interval * (median / rhythm.interval) ** 0.25 if near else median
    if rhythm.interval > 0:
        seasons.lay_out(series.model, rhythm.interval)


@part
def absent_after(series: Record) -> float:
    rhythm = series.rhythm
    if not math.isnan(series.settings.absent_after):
        return series.settings.absent_after
    if rhythm.interval == 0:
        return math.inf
    wait = rhythm.long_waits[int(rhythm.arrivals > EARLY_ARRIVALS)]
    return max(ABSENT_INTERVALS * rhythm.interval, ABSENT_GAPS * max(rhythm.long_gaps[1], wait), SHORTEST_ABSENCE)


@kernel
def look_for_absence(block: Record, works: Record, first: int, since: float, holidays: int) -> int:
    """Silence counts from the tick that saw the last reading, so data that is always late is never absent.

    Returns the row at which the notes were full, or the number of rows.
    """
    work = works[0]
    shift = work.local - work.time
    for row in range(first, len(block)):
        series = block[row]
        rhythm = series.rhythm
        if work.noted == NOTES:
            return row
        if not series.used or rhythm.readings == 0 or rhythm.absent:
            continue
        heard = max(rhythm.arrived, since)
        if rhythm.fresh:
            if rhythm.arrivals:
                _keep_longest(rhythm.long_waits, _open_time(rhythm, heard + shift, work.local, holidays))
            rhythm.arrived, rhythm.fresh = work.time, False
            rhythm.arrivals += 1
            continue
        allowed = absent_after(series)
        if work.time - heard > allowed and _open_time(rhythm, heard + shift, work.local, holidays) > allowed:
            rhythm.absent, rhythm.absent_since, work.slot = True, work.time, row
            entry = notes.note(series, work, notes.OPENED, notes.ABSENCE)
            entry.start, entry.bound, entry.severity = rhythm.time, allowed, notes.WARNING
    return len(block)
