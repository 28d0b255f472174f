"""How surprising each statistic is, by its own past: as a size beyond its usual range, and by its isolation.

Size alone would alert on every spike of a heavy tail, and isolation alone on every small record.
"""

import math

from ...plugins.units import DAY, HOUR, WEEK
from ..forests.compiled import part
from . import sketch
from .expectation import RESOLUTION, YOUTH
from .layout import (
    CALIBRATED,
    JITTER6,
    JITTER32,
    LEARNING,
    MEAN4,
    MEAN16,
    MISSED,
    PEER,
    RUN,
    SHARE,
    SHIFT,
    STATISTICS,
    SURGE,
    VALUE,
    Z4,
    Z16,
    Z64,
    Record,
    Z,
)
from .statistics import IN_OWN_UNITS, OF_CHANGE, OF_LEVEL, OF_RESIDUAL, QUICK, SPANS, minmod

CLEAR = 1.6  # times what is usual: clearly beyond it
ALONE_OF_ITS_KIND = 1 << PEER | 1 << SHARE  # these count twice, as no other statistic seconds them
# What is pooled. A machine's series jump together; a metric's jump all the time, and only staying away is news.
SUDDEN = 1 << MEAN4 | 1 << SURGE | 1 << SHIFT | 1 << Z4 | 1 << JITTER32
LASTING = 1 << RUN | 1 << Z16 | 1 << SHARE | 1 << JITTER6
POOLED_MOST = 1.5  # so that a pool tells of breadth
NEWS_READINGS, NEWS_MARGIN = 64.0, 5.0  # only what exceeds this multiple of its mean over so many is pooled

EDGE_RANK = 0.8  # the usual range ends at rank EDGE_RANK * sqrt(n), too deep for a few incidents to move
FLOOR = 0.05  # of the usual range's width
TAU = 0.75  # tau * log n is the height under which a value counts as isolated
ISOLATION, MOST_ISOLATED = 0.4, 6.0  # a size is multiplied by this power of its isolation, which has a limit
LARGEST_SIZE = 5.0  # e^5 usual ranges; a series that has never varied has none
WILD = 10.0  # times the range of all that was learned
MEMORY, MEMORY_READINGS = 4 * WEEK, 16384.0  # whichever is longer
FEWEST = 18  # independent readings before a statistic speaks; its range is then taken to be twice as wide
MOST_DOUBT = 3.0  # ranges that wandering may add: a random walk goes no further while its age grows tenfold
CALIBRATIONS = 12.0  # while it is young, a sample grows by one part in so many between two


@part
def weigh(series: Record, work: Record, row: Record, heard: int) -> None:
    """Set the ratios, and the row's evidence and surprises."""
    window, squares, changes, sudden, lasting, sign, most = series.window, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    # A spike like those that this time of day keeps having is no news, however rare at other times.
    spike = series.profile.spikes_now[int(work.x > work.expected)]
    unfamiliar = min(max(abs(work.x - work.expected) / spike - CLEAR, 0.0), 1.0) if spike else 1.0
    for index in range(STATISTICS):
        limits, value = series.limits[index], window.statistics[index]
        work.ratios[index] = 0.0
        if limits.isolated == 0 or math.isnan(value) or not heard >> index & 1:
            continue
        distance = _distance(series, work, index, value - limits.centre)
        side = int(distance > 0)
        ratio = (abs(distance) + limits.floor) / limits.edges[side]
        work.ratios[index] = math.copysign(ratio, distance)
        if ratio > 1:
            size = min(math.log(ratio), LARGEST_SIZE)
            surprise = _surprise(series, index, distance, size) * (unfamiliar if QUICK >> index & 1 else 1.0)
            square, pooled = surprise**2 * (1 + (ALONE_OF_ITS_KIND >> index & 1)), size / (1 + size / POOLED_MOST)
            squares, changes = squares + square, changes + square * (OF_CHANGE >> index & 1)
            sudden, lasting = sudden + pooled * (SUDDEN >> index & 1), lasting + pooled * (LASTING >> index & 1)
            sign += math.copysign(pooled, distance) * (SUDDEN >> index & 1)
            if square > most:
                most, row.lead = square, index
    # As heights do (Pelletier 2024, Corollary 9), what chance brings grows with the logarithm of the sample.
    chance = math.log(min(max(series.tails[CALIBRATED].counts[VALUE], 512), MEMORY_READINGS)) / math.log(4096)
    row.evidence, row.further = math.sqrt(squares) / chance, math.sqrt(changes) / chance
    row.surprises[0] = math.copysign(max(sudden - NEWS_MARGIN * window.sudden, 0.0), sign)
    row.surprises[1] = max(lasting - NEWS_MARGIN * window.lasting, 0.0)
    window.sudden += (sudden - window.sudden) / NEWS_READINGS
    window.lasting += (lasting - window.lasting) / NEWS_READINGS


@part
def _distance(series: Record, work: Record, index: int, distance: float) -> float:
    """From the centre, less what is no news."""
    limits, episode = series.limits[index], series.episode
    if OF_LEVEL >> index & 1:  # on a trend or in a routine, a record was expected
        side = int(distance > 0)
        edge = limits.centre + math.copysign(limits.edges[side], distance)
        foreseen = abs(minmod(distance, work.hull[side] + work.cycle - edge))
        if index in (MEAN4, MEAN16):
            foreseen = max(foreseen, abs(minmod(distance, series.window.means[1, index - MEAN4] - edge)))
        distance -= math.copysign(foreseen, distance)
    if (OF_LEVEL | OF_RESIDUAL) >> index & 1 and series.climb.resets and work.x > series.climb.floor:
        return max(distance, 0.0)
    if OF_CHANGE >> index & 1 and episode.open and distance * episode.side < 0:  # the way back, unless it overshoots
        return distance * (
            series.window.statistics[Z] * episode.side < -2 * series.limits[Z].edges[int(episode.side < 0)]
        )
    return distance


@part
def _surprise(series: Record, index: int, distance: float, size: float) -> float:
    limits, side = series.limits[index], int(distance > 0)
    centre, tail = (2 * side - 1) * limits.centre, series.tails[CALIBRATED].sketches[index, side]
    depth = sketch.depth(tail, centre + abs(distance), centre - limits.edges[1 - side], limits.floor + 0.0)
    # A heavy tail brings its spikes by the reading, so slow data has few in a week, and each is more news.
    heaviness = limits.indices[side] * math.sqrt(min(HOUR / 4 / series.interval, 1.0))
    return size / (1 + heaviness) * min(limits.isolated / depth, MOST_ISOLATED) ** ISOLATION


@part
def learn(series: Record) -> None:
    tails = series.tails[LEARNING]
    series.pending += 1
    for index in range(STATISTICS):
        limits, value = series.limits[index], series.window.statistics[index]
        if math.isnan(value) or series.readings <= SPANS[index]:
            continue
        tails.counts[index] += 1
        usual = min(max(value, limits.centre - limits.edges[0]), limits.centre + limits.edges[1])
        tails.centres[index] += ((usual if limits.isolated else value) - tails.centres[index]) / tails.counts[index]
        for side in range(2):
            if (2 * side - 1) * value >= limits.gates[side] or not limits.isolated:
                sketch.insert(tails.sketches[index, side], (2 * side - 1) * value)


@part
def is_due(series: Record, work: Record, row: Record) -> bool:
    """Not too often, and not while it creeps, or a ramp would hide behind its last step."""
    due = min(series.learned / CALIBRATIONS, max(DAY / row.interval, CALIBRATIONS))
    is_creeping = abs(work.ratios[Z64]) > 1 and row.time - series.birth > YOUTH
    return series.pending >= due * (CALIBRATIONS if is_creeping else 1)


@part
def calibrate(series: Record, row: Record) -> None:
    """Judge from now on by all that has been learned."""
    tails, fading = series.tails[LEARNING], math.exp(-series.pending / max(MEMORY / row.interval, MEMORY_READINGS))
    for index in range(STATISTICS):
        is_residual = (OF_RESIDUAL | 1 << MISSED) >> index & 1
        if tails.counts[index] >= min(FEWEST + 2 * SPANS[index] - 2, 512) and not (
            is_residual and series.climb.is_first
        ):
            # The first forecasts were poor, and their errors must not stay.
            kept = fading * (1 - is_residual * min(series.pending / (series.learned + 1), 0.5) / 2)
            tails.counts[index] *= kept
            _set_limits(series, index, kept)
    series.tails[CALIBRATED], series.pending = tails, 0
    if not series.limits[VALUE].isolated:
        return
    limits, profile, (low, high) = series.limits[VALUE], series.profile, tails.sketches[VALUE]
    reach, width = WILD * (high.values[0] + 0.0 + low.values[0]) or math.inf, limits.edges[0] + limits.edges[1]
    series.bounds[0], series.bounds[1] = limits.centre - reach, limits.centre + reach
    if max(profile.noise, profile.step) > WILD * width:  # a wild value came before anything bounded it
        profile.noise, profile.step = min(profile.noise, width / 4), min(profile.step, width / 4)
        profile.errors[:], profile.biases[:], profile.hour_counts[:], series.window.surge = width**2, 0, 0, 0


@part
def _set_limits(series: Record, index: int, fading: float) -> None:
    limits, tails, span = series.limits[index], series.tails[LEARNING], SPANS[index]
    count, centre = tails.counts[index], tails.centres[index]
    rank, (low, high) = EDGE_RANK * math.sqrt(count), tails.sketches[index]
    limits.gates[0], limits.gates[1] = sketch.fade(low, fading, 3 * rank), sketch.fade(high, fading, 3 * rank)
    below, above = max(sketch.ranked(low, rank) + centre, 0.0), max(sketch.ranked(high, rank) - centre, 0.0)
    if IN_OWN_UNITS >> index & 1:
        least = RESOLUTION * series.quantum + 1e-7 * abs(centre) + 1e-30
    else:
        least = FLOOR**2 if index == PEER else FLOOR if index == SHARE else RESOLUTION
    # A link that is often busy must not hide that it has gone silent.
    floor = FLOOR * (min(below, above) if index == RUN else below + above) + least / math.sqrt(span)
    floor += FLOOR * min(series.limits[VALUE].edges[0], series.limits[VALUE].edges[1]) * (index == RUN)
    # A series that wanders has fewer independent readings, and has shown only a part of where it will go.
    wander = (series.profile.noise / (series.profile.step + 1e-300)) ** 2 * ((OF_LEVEL | OF_RESIDUAL) >> index & 1)
    doubt = 1 + FEWEST * span / count + min(FEWEST * wander / count, MOST_DOUBT)
    for side, edge in enumerate((below, above)):
        outer = sketch.ranked(tails.sketches[index, side], rank / 4) - (2 * side - 1) * centre
        limits.edges[side] = edge * doubt + floor
        limits.indices[side] = math.log(max((outer + floor) / limits.edges[side], 1.0))
    limits.centre, limits.floor = centre, floor
    limits.isolated = max(TAU * math.log(count / math.sqrt(span)) - 1, FLOOR)


@part
def drop_pending(series: Record) -> None:
    series.tails[LEARNING], series.pending = series.tails[CALIBRATED], 0


@part
def forget(series: Record, which: int) -> None:
    """Make these statistics young again."""
    for index in range(STATISTICS):
        if which >> index & 1:
            series.limits[index].isolated = series.limits[index].centre = series.window.statistics[index] = 0
            for tails in series.tails:
                tails.counts[index] = tails.sketches[index, 0].size = tails.sketches[index, 1].size = 0
    if which >> VALUE & 1:
        series.bounds[0], series.bounds[1] = -math.inf, math.inf
    series.window.statistics[MISSED] = series.window.statistics[PEER] = math.nan
