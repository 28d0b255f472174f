"""False alarms of healthy synthetic monitors as a share of their budget, and what such monitors still catch.

    python benchmarks/budget.py

Incidents that open within half an hour of each other count as one alert. It takes a few minutes, on all cores.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from events import alerts
from watching import MACHINE, METRIC, openings, watch

DAY, WEEK = 86400, 7 * 86400
MONDAY = 1767571200.0
KINDS = ("Gaussian", "log-normal", "Poisson", "autocorrelated", "seasonal", "trending")
WARM_WEEKS = 2
CROWD = 200
# interval, crowd, runs, weeks, and how the series are related
CELLS = [(10, 1, 3, 4), (300, 1, 4, 52), (3600, 1, 8, 52), (300, 10, 1, 52), (300, 20, 1, 26, MACHINE)]
CELLS += [(60, CROWD, 1, 2), (300, CROWD, 1, 13), (3600, CROWD, 1, 52)]
SHIFTS = 50


def healthy(kind: str, times: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """Values, and the deviation of their noise."""
    noise = random.normal(size=len(times))
    match kind:
        case "log-normal":
            return np.exp(noise), np.sqrt(np.e * (np.e - 1))
        case "Poisson":
            return random.poisson(5, len(times)).astype(float), np.sqrt(5)
        case "autocorrelated":
            return np.convolve(noise, np.sqrt(1 - 0.9**2) * 0.9 ** np.arange(100))[: len(noise)], 1.0
        case "seasonal":
            return 100 + 10 * np.sin(2 * np.pi * (times / DAY + random.random())) + noise, 1.0
        case "trending":
            return 100 + 2 * (times - MONDAY) / DAY + noise, 1.0
    return 100 + noise, 1.0


def monitor(kind: str, times: np.ndarray, crowd: int, random: np.random.Generator) -> tuple[np.ndarray, float]:
    columns, deviations = zip(*(healthy(kind, times, random) for _ in range(crowd)), strict=True)
    return np.column_stack(columns), deviations[0]


def share_of_budget(kind: str, interval: int, crowd: int, runs: int, weeks: int, key: str = METRIC) -> float:
    times = MONDAY + np.arange(0, (WARM_WEEKS + weeks) * WEEK, interval, float)
    alarms = 0
    for run in range(runs):
        values, _ = monitor(kind, times, crowd, np.random.default_rng([1, run, interval]))
        opened = openings(watch(times, values, key=key))
        alarms += alerts(opened[opened >= MONDAY + WARM_WEEKS * WEEK])
    return alarms / (weeks * runs)


def shifts_caught(kind: str) -> float:
    """Half-hour rises of 8 deviations in one series of a crowd, one a day, that alert while they last."""
    times, random = MONDAY + np.arange(0, WARM_WEEKS * WEEK + SHIFTS * DAY, 300.0), np.random.default_rng(2)
    values, deviation = monitor(kind, times, CROWD, random)
    starts = np.searchsorted(
        times, MONDAY + WARM_WEEKS * WEEK + DAY * (np.arange(SHIFTS) + 0.9 * random.random(SHIFTS))
    )
    for column, start in enumerate(starts):
        values[start : start + 6, column] += 8 * deviation
    seen = watch(times, values)
    return np.mean([np.isin(openings(seen, column), times[at : at + 6]).any() for column, at in enumerate(starts)])


def row(kind: str) -> str:
    shares = (f"{share_of_budget(kind, *cell):.2f}" for cell in CELLS)
    return " | ".join(["", kind, *shares, f"{shifts_caught(kind):.0%}", ""]).strip()


def main() -> None:
    print("| Kind |", *(f"{crowd} at {interval} s |" for interval, crowd, *_ in CELLS), "Shifts caught |")
    print("|---" * (len(CELLS) + 2) + "|")
    with ProcessPoolExecutor() as pool:
        for line in pool.map(row, KINDS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
