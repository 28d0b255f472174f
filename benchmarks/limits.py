"""How often the default detector does the right thing in made-up situations that are near its limits.

    python benchmarks/limits.py

Each figure is the share of 100 seeded runs. An outage is held if an incident is open for 95% of its 200 readings.
"""

import numpy as np
from budget import DAY, MONDAY, WEEK, healthy
from watching import alerting, openings, watch

RUNS = 100
OUTAGE = 200
SHIFT = 6  # deviations


def halved(random: np.random.Generator, weekend: float, noise: float) -> bool:
    """One region of twelve halves on one of its last days. It must alert on that row, and be over two rows later."""
    days, row = np.arange(90), random.integers(78, 85)
    times = MONDAY + DAY * days
    values = np.where(days % 7 >= 5, weekend, 1)[:, None] * (1 + noise * random.normal(size=(len(days), 12)))
    values[row, 0] /= 2
    seen = watch(times, values * random.uniform(100, 1000, 12))
    return times[row] in openings(seen, 0) and not alerting(times, seen, 0)[row + 2]


def in_the_gap(random: np.random.Generator, stay: float) -> bool:
    """A reading midway between two levels, which the series keeps to for `stay` readings on average."""
    times = MONDAY + 300.0 * np.arange(3000)
    values = np.cumsum(random.random(len(times)) < 1 / stay) % 2 + 0.03 * random.normal(size=len(times))
    values[-1] = 0.5
    return times[-1] in openings(watch(times, values))


def held(times: np.ndarray, values: np.ndarray, starts: np.ndarray) -> bool:
    is_open = alerting(times, watch(times, values))
    return all(is_open[start : start + OUTAGE].mean() >= 0.95 for start in starts)


def three_outages(random: np.random.Generator, kind: str) -> bool:
    warm = 3 * WEEK // 300
    times = MONDAY + 300.0 * np.arange(warm + 3400)
    values, deviation = healthy("seasonal" if kind == "quiet weekends" else kind, times, random)
    if kind == "quiet weekends":
        values -= 12 * ((times - MONDAY) % WEEK >= 5 * DAY)
    starts = warm + np.array([0, 1100, 2300]) + random.integers(0, 300, 3)
    for start in starts:
        values[start : start + OUTAGE] += SHIFT * deviation
    return held(times, values, starts)


def after_bursts(random: np.random.Generator, length: int) -> bool:
    """An outage after 27 bursts of its size or half as large again."""
    times, values = MONDAY + 300.0 * np.arange(7000), random.normal(size=7000)
    for start in np.arange(3000, 6400, 130) + random.integers(0, 60, 27):
        values[start : start + length] += SHIFT * random.choice([1, 1, 1.5])
    values[6700 : 6700 + OUTAGE] += SHIFT
    return held(times, values, np.array([6700]))


def main() -> None:
    situations = {
        halved: [(weekend, noise) for weekend in (1, 0.8, 0.5) for noise in (0.02, 0.05, 0.08)],
        in_the_gap: [(2,), (20,), (120,), (600,)],
        three_outages: [(kind,) for kind in ("Gaussian", "Poisson", "autocorrelated", "seasonal", "trending")]
        + [("log-normal",), ("quiet weekends",)],
        after_bursts: [(1,), (2,), (4,), (10,)],
    }
    for situation, variants in situations.items():
        for variant in variants:
            share = np.mean([situation(np.random.default_rng([3, run]), *variant) for run in range(RUNS)])
            print(situation.__name__, *variant, f"{share:.0%}", flush=True)


if __name__ == "__main__":
    main()
