"""What a reading is expected to be, and how noisy: the profile's forecasts, weighted by how well each has done."""

import math

from ...plugins.units import DAY, HOUR, WEEK
from ..forests.compiled import part
from . import cycles, profile
from .layout import DAILY, FLAT, FORECASTS, Record

RESOLUTION = 0.3  # the least noise, as a share of the series' smallest step
TAMED = 4.0  # times the noise: no residual counts for more in what the forecasts learn
ESTABLISHED = 256  # readings after which a series is sure enough of itself to pass its model on
YOUTH = 2 * WEEK  # what a series does again and again at this age is its nature
NOISE_MEMORY = 3 * DAY  # long enough to take in every hour several times
BIAS_MEMORY = DAY  # a forecast that has been off for this long is moved
SHORTEST_MEMORY = 32.0  # readings, for slow data


@part
def is_positive(series: Record) -> bool:
    return series.lowest >= 0


@part
def is_in_first_week(series: Record, row: Record) -> bool:
    """Until it is over, nothing says that what a series does at some hour is not what it always does."""
    return row.time - series.birth < WEEK


@part
def memory(seconds: float, row: Record) -> float:
    """In readings."""
    return max(seconds / row.interval, SHORTEST_MEMORY)


@part
def expect(series: Record, work: Record, row: Record) -> None:
    own, resets = series.profile, series.climb.resets
    within = (row.local + own.offset) / own.width - own.head - 0.5 if not row.resumed else 0.0
    level, least = own.flat + series.origin, math.inf
    for kind in range(FORECASTS):
        # A positive series is off by a share, which is less at night.
        share = min((own.bases[kind] + series.origin) / level, 2.0) if is_positive(series) and level > 0 else 1.0
        forecast = own.bases[kind] + max(within, -0.5) * own.slopes[kind] + own.biases[kind] * share * (not resets)
        # A holiday falls on any day of the week.
        work.forecasts[kind] = math.nan if row.special and kind > DAILY else forecast
        if not math.isnan(work.forecasts[kind]):
            own.errors[kind] = own.errors[kind] if own.tries[kind] or kind == FLAT else least
            least = min(least, own.errors[kind])
    weights = total = squares = heaviest = 0.0
    work.hull[0], work.hull[1] = math.inf, -math.inf
    for kind in range(FORECASTS):
        forecast = work.forecasts[kind] - work.forecasts[FLAT]
        if not math.isnan(forecast):
            weight = ((least + 1e-90) / (own.errors[kind] + 1e-90)) ** 3
            weights, total, squares = weights + weight, total + weight * forecast, squares + weight * forecast**2
            work.hull[0], work.hull[1] = (
                min(work.hull[0], work.forecasts[kind]),
                max(work.hull[1], work.forecasts[kind]),
            )
            if weight > heaviest:
                heaviest, row.basis = weight, kind
    work.expected = work.forecasts[FLAT] + total / weights
    # Forecasts that disagree, as on a second weekend, are so much less sure.
    variance = (own.noise * (1.0 if resets else own.noise_now)) ** 2 + max(
        squares / weights - (total / weights) ** 2, 0
    )
    work.noise = math.sqrt(variance) + RESOLUTION * series.quantum + 1e-7 * abs(work.expected) + 1e-30


@part
def add_short_cycle(series: Record, work: Record) -> None:
    work.cycle = cycles.short(series, work, work.x - work.expected)
    work.expected += work.cycle
    work.shown += work.cycle * work.scale


@part
def learn(series: Record, work: Record, row: Record, quarantined: bool) -> None:
    """Which forecast is best is learned in any episode: the answer hardly depends on it, and may be what ends it."""
    own, reach = series.profile, TAMED * work.noise if series.learned > SHORTEST_MEMORY else math.inf
    tamed = min(max(work.x - work.cycle, work.hull[0] - reach), work.hull[1] + reach)
    for kind in range(FORECASTS):
        error = tamed - work.forecasts[kind]
        if not math.isnan(error):
            own.tries[kind] += 1
            tried = own.tries[kind] + (kind != FLAT) * DAY / 4 / row.interval  # it starts from the best one's record
            own.errors[kind] += (error**2 - own.errors[kind]) / min(tried, memory(YOUTH, row))
            own.biases[kind] += 0.0 if quarantined else error / memory(BIAS_MEMORY, row)
    if work.step > 0:
        series.quantum = min(series.quantum or math.inf, work.step)
    if not quarantined or is_in_first_week(series, row):
        side = int(work.x > work.expected)
        own.spikes_today[side] = max(own.spikes_today[side], abs(work.x - work.expected))
    if quarantined:
        return
    series.learned += 1
    most = TAMED**2 * (own.noise + series.quantum) if series.learned > SHORTEST_MEMORY else math.inf
    size, count = min(abs(work.x - work.expected), most), min(series.learned, memory(NOISE_MEMORY, row))
    own.noise += (size - own.noise) / count
    own.step += (min(work.step, most) - own.step) / count
    if own.head == own.first:
        own.flat = own.bases[FLAT] = own.total / max(own.count, 1)
    elif row.time - series.birth > HOUR:
        hour, hours = profile.hour_of(own, own.head)
        own.hour_counts[hour] += 1
        own.hours[hour] += (size - own.hours[hour]) / min(own.hour_counts[hour], memory(WEEK / hours, row))
