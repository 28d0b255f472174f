"""The levels at which a series is normal. A reading at another than its own is brought to that, and judged as usual.

An accepted shift therefore excuses its own level and no other, the seasons carry over to it, and the way back is no
news. A special day has the level that it had the last time, and that one alone.
"""

import math

from ..forests.compiled import part
from .expectation import BIAS_MEMORY, is_positive, memory
from .layout import LEVELS, Record
from .surprise import MEMORY

TOLERANCE = 0.2  # a visit may be this much off a level: of its distance from the usual one, or of a special day's
PRIOR = 8.0  # readings' worth of belief that a shift is by a share, and leaves the noise in step with it


@part
def choose(series: Record, work: Record, row: Record) -> bool:
    """Set `work.x` and `work.shown`. False on a special day that has no level yet."""
    value, chosen, best = row.value - series.origin, -1, math.inf
    work.x, work.shown, work.scale = value, work.expected, 1.0
    for index in range(series.level_count):
        level = series.levels[index]
        is_due = level.day == 0 and (index == series.level or row.time - level.used < MEMORY)
        if level.day == row.special if row.special else is_due or level.day == -row.date:
            misfit = abs(value - level.gain * work.expected - level.shift) / level.scale / work.noise
            if misfit + math.log(level.scale) < best:
                chosen, best = index, misfit + math.log(level.scale)
    if chosen < 0:
        return not row.special
    level = series.levels[chosen]
    work.shown, work.scale = level.gain * work.expected + level.shift, level.scale + 0.0
    room = abs(work.shown + series.origin) if is_positive(series) else math.inf
    room = TOLERANCE * (room if row.special and room < math.inf else min(room, abs(work.shown - work.expected)))
    series.visit, series.level = series.visit + 1 if chosen == series.level else 1, chosen
    if series.visit == 1 or not series.episode.open:
        offset = min(max(value - work.shown, -room), room)
        series.visit_offset += (offset - series.visit_offset) / min(series.visit, memory(BIAS_MEMORY, row))
        level.used = row.time
    work.shown += series.visit_offset
    work.x = work.expected + (value - work.shown) / work.scale
    return True


@part
def note(moments: Record, work: Record, row: Record, origin: float, most: float) -> None:
    """Add a reading to running moments, in which the last `most` count."""
    moments.count = min(moments.count + 1, most)
    point, share = (work.expected + 0.0, row.value - origin, row.time + 0.0), 1 / moments.count
    steps = point[0] - moments.means[0], point[1] - moments.means[1], point[2] - moments.means[2]
    for one in range(3):
        moments.means[one] = point[one] if moments.count == 1 else moments.means[one] + share * steps[one]
        for other in range(3):
            moments.products[one, other] = (1 - share) * (
                moments.products[one, other] + share * steps[one] * steps[other]
            )


@part
def drift(moments: Record) -> float:
    """The correlation of the residuals with time."""
    products = moments.products
    variance = products[0, 0] - 2 * products[0, 1] + products[1, 1]
    return (products[1, 2] - products[0, 2]) / math.sqrt(variance * products[2, 2] + 1e-300)


@part
def add(series: Record, moments: Record, day: int, time: float) -> None:
    """Fit a level to readings and what was expected of them."""
    if series.level_count == 0:
        own = series.levels[0]
        own.gain, own.shift, own.scale, own.day, own.used, series.level_count = 1, 0, 1, 0, time, 1
    (expected, value, _), products = moments.means, moments.products
    share = (value + series.origin) / (expected + series.origin) if is_positive(series) else 1.0
    share = share if 0 <= share < 1 / TOLERANCE else 1.0
    noise = (series.profile.noise + series.quantum + 1e-30) ** 2 * math.pi / 2
    gain = (products[0, 1] + PRIOR * noise * share) / (products[0, 0] + PRIOR * noise)
    left = max(products[1, 1] - 2 * gain * products[0, 1] + gain**2 * products[0, 0], 0.0)
    scale = math.sqrt((moments.count * left / noise + PRIOR * share) / (moments.count + PRIOR))
    level = series.levels[_place(series, day)]
    level.gain, level.shift, level.scale = gain, value - gain * expected, min(max(scale, TOLERANCE), 1e9)
    level.day, level.used, series.visit = day, time, 0


@part
def learn_special(series: Record, work: Record, row: Record) -> None:
    """A special day's level is fitted once it is over, to the readings that were not anomalous."""
    moments = series.special_moments
    if series.special != row.special:
        if moments.count:
            add(series, moments, series.special, row.time)
        series.special, moments.count = row.special, 0
    if row.special and not series.episode.gross:
        note(moments, work, row, series.origin, math.inf)


@part
def _place(series: Record, day: int) -> int:
    """That of the same special day, or a free one, or the least lately used."""
    oldest = 0
    for index in range(series.level_count):
        if day and series.levels[index].day == day:
            return index
        oldest = index if series.levels[index].used < series.levels[oldest].used else oldest
    series.level_count += 1
    if series.level_count > LEVELS:
        series.level_count = LEVELS
        return oldest
    return series.level_count - 1
