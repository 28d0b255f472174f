"""False alarms of healthy synthetic monitors as a share of their budget, and what such monitors still catch.

    python benchmarks/budget.py

Series share nothing but the budget, so a monitor of 200 is 200 runs that are each told of the crowd. It takes about
twenty minutes of processor time, on all cores.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from accuracy import openings, watch
from scipy.signal import lfilter

DAY, WEEK = 86400, 7 * 86400
MONDAY = 1767571200.0
KINDS = ("Gaussian", "log-normal", "Poisson", "autocorrelated", "seasonal", "trending")
WARM_WEEKS = 2
CROWD = 200
# interval, crowd, runs, weeks
CELLS = [(10, 1, 3, 4), (300, 1, 4, 52), (3600, 1, 8, 52), (300, 10, 10, 52)]
CELLS += [(10, CROWD, CROWD, 2), (300, CROWD, CROWD, 52), (3600, CROWD, CROWD, 52)]


def healthy(kind: str, times: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """Values, and the deviation of their noise."""
    noise = random.normal(size=len(times))
    match kind:
        case "log-normal":
            return np.exp(noise), np.sqrt(np.e * (np.e - 1))
        case "Poisson":
            return random.poisson(5, len(times)).astype(float), np.sqrt(5)
        case "autocorrelated":
            return lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise), 1.0
        case "seasonal":
            return 100 + 10 * np.sin(2 * np.pi * (times / DAY + random.random())) + noise, 1.0
        case "trending":
            return 100 + 2 * (times - MONDAY) / DAY + noise, 1.0
    return 100 + noise, 1.0


def share_of_budget(kind: str, interval: int, crowd: int, runs: int, weeks: int) -> float:
    times = MONDAY + np.arange(0, (WARM_WEEKS + weeks) * WEEK, interval, float)
    alarms = 0
    for run in range(runs):
        values, _ = healthy(kind, times, np.random.default_rng([1, run, interval, crowd]))
        alarms += (openings(watch(times, values, crowd, key=str(run))) >= MONDAY + WARM_WEEKS * WEEK).sum()
    return alarms / (weeks * runs / crowd)


def shifts_caught(kind: str) -> float:
    """Half-hour rises of 8 deviations, one in the third week of each series, that alert while they last."""
    times, caught = MONDAY + np.arange(0, 3 * WEEK, 300.0), 0
    for run in range(CROWD):
        random = np.random.default_rng([2, run])
        values, deviation = healthy(kind, times, random)
        start = random.integers(len(times) * 2 // 3, len(times) - 6)
        values[start : start + 6] += 8 * deviation
        caught += np.isin(openings(watch(times, values, CROWD, key=str(run))), times[start : start + 6]).any()
    return caught / CROWD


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
