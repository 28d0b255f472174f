"""Time Woodward's forests and their peers on one core, and print a Markdown table.

    python benchmarks/forests.py [--rounds 7] [--models 2000] [--only cut|many|isolation|size]

Everything goes through the public APIs, with equal trees, sample size, decay and height limit. Contenders take turns
within each round, so that drift in the machine's speed falls on all alike. Times are medians of the process's CPU
time; a ratio is the median of the rounds' ratios. 2,000 models need about 6 GB.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import krcf
import numpy as np
from coniferest.isoforest import IsolationForest as Coniferest
from sklearn.ensemble import IsolationForest as Scikit

from woodward.agent.forests import IsolationForest, RandomCutForest, RandomCutForests

TREES, SAMPLE_SIZE, DECAY = 30, 256, 1 / 2560
# Enough readings for the samples to turn over at their steady rate.
WARM_UP = 5000
BATCH = 3000
STREAMS = [  # kind, dimensions, shingle
    ("gaussian", 1, 1),
    ("gaussian", 4, 1),
    ("gaussian", 8, 1),
    ("gaussian", 32, 1),
    ("seasonal", 1, 8),
    ("log-normal", 8, 1),
    ("counts", 4, 1),
]
TABLES = [("gaussian", 1), ("gaussian", 4), ("gaussian", 32), ("log-normal", 4), ("counts", 4)]


def data(kind: str, n: int, dimensions: int) -> np.ndarray:
    random = np.random.default_rng(0)
    noise = random.normal(size=(n, dimensions))
    return {
        "gaussian": noise,
        "log-normal": np.exp(noise),
        "seasonal": 100 + 20 * np.sin(np.arange(n)[:, None] * 2 * np.pi / 288) + noise,
        "counts": random.poisson(3, (n, dimensions)).astype(float),
    }[kind]


def race(rounds: int, *contenders: Callable[[int], object]) -> list[list[float]]:
    """Each contender's seconds in each round. Round 0 compiles and warms, and is left out."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for number in range(rounds + 1):
        for contender, taken in zip(contenders, seconds, strict=True):
            start = time.process_time()
            contender(number)
            taken.append(time.process_time() - start)
    return [taken[1:] for taken in seconds]


def line(
    work: str, case: str, peer: str, ours: list[float], theirs: list[float], count: int, target: int | None
) -> str:
    ratio = statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
    verdict = "" if target is None else f"{target}x, {'met' if ratio >= target else 'missed'}"
    shown = [duration(statistics.median(taken) / count) for taken in (ours, theirs)]
    return f"| {work} | {case} | {shown[0]} | {peer} {shown[1]} | {ratio:.1f}x | {verdict} |"


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"


def warm_krcf(X: np.ndarray, shingle: int) -> krcf.RandomCutForest:
    forest = krcf.RandomCutForest(
        {
            "dimensions": X.shape[1],
            "shingle_size": shingle,
            "num_trees": TREES,
            "sample_size": SAMPLE_SIZE,
            "lambda": DECAY,
            "random_seed": 0,
            "parallel_execution_enabled": False,
            "internal_shingling": True,
            "bounding_box_cache_fraction": 1.0,
        }
    )
    for point in X.tolist():
        forest.update(point)
    return forest


def krcf_steps(forests: list[krcf.RandomCutForest], points: list[list[float]]) -> None:
    """krcf has no batch call, and takes lists faster than arrays."""
    for forest, point in zip(forests, points, strict=True):
        forest.score(point)
        forest.update(point)


def one_stream(kind: str, dimensions: int, shingle: int, rounds: int) -> Iterator[str]:
    X = data(kind, WARM_UP + (rounds + 1) * BATCH, dimensions)
    batches = X[WARM_UP:].reshape(-1, BATCH, dimensions)
    lists, points = batches.tolist(), [list(batch) for batch in batches]
    batched, single = (
        RandomCutForest(dimensions, TREES, SAMPLE_SIZE, shingle, DECAY).update(X[:WARM_UP]) for _ in "ab"
    )
    peer = [warm_krcf(X[:WARM_UP], shingle)] * BATCH
    in_batch, by_call, theirs = race(
        rounds,
        lambda number: batched.score_and_update(batches[number]),
        lambda number: [single.score_and_update(point) for point in points[number]],
        lambda number: krcf_steps(peer, lists[number]),
    )
    case = f"{kind}, d = {dimensions}" + (f", shingle {shingle}" if shingle > 1 else "")
    yield line("Score and update, batch", case, "krcf", in_batch, theirs, BATCH, 6)
    yield line("Score and update, a call a point", case, "krcf", by_call, theirs, BATCH, 4)


def many_streams(models: int, dimensions: int, rounds: int) -> Iterator[str]:
    random, steps = np.random.default_rng(0), 3
    ours = RandomCutForests(models, dimensions, TREES, SAMPLE_SIZE, decay=DECAY)
    for _ in range(WARM_UP):
        ours.update(random.normal(size=(models, dimensions)))
    first = warm_krcf(random.normal(size=(WARM_UP, dimensions)), 1)
    peers = [first.clone() for _ in range(models)]
    X = random.normal(size=(rounds + 1, steps, models, dimensions))
    lists = X.tolist()
    mine, theirs = race(
        rounds,
        lambda number: [ours.score_and_update(points) for points in X[number]],
        lambda number: [krcf_steps(peers, points) for points in lists[number]],
    )
    yield line(
        f"{models:,} models, a point each", f"gaussian, d = {dimensions}", "krcf", mine, theirs, steps * models, 5
    )


def isolation(kind: str, dimensions: int, height_limit: int | None, rounds: int) -> Iterator[str]:
    X = data(kind, 100_000, dimensions)
    training, rows = X[:10_000], list(X[:2000, None])
    ours = IsolationForest(100, SAMPLE_SIZE, height_limit=height_limit)
    peer = Coniferest(100, SAMPLE_SIZE, max_depth=height_limit or SAMPLE_SIZE, n_jobs=1, random_seed=0)
    case = f"{kind}, d = {dimensions}, " + (f"height limit {height_limit}" if height_limit else "fully grown")
    for work, mine, theirs, inputs, target in [
        ("Isolation forest, fit", ours.fit, peer.fit, [training] * 20, 2),
        ("Isolation forest, one row", ours.score, peer.score_samples, rows, 2),
        ("Isolation forest, 100,000 rows", ours.score, peer.score_samples, [X], 4),
    ]:
        seconds = race(rounds, partial(calls, mine, inputs), partial(calls, theirs, inputs))
        yield line(work, case, "coniferest", *seconds, len(inputs), target)
    if height_limit and (kind, dimensions) == ("gaussian", 4):  # scikit-learn's limit is always log2(sample size)
        scikit = Scikit(n_estimators=100, max_samples=SAMPLE_SIZE, n_jobs=1, random_state=0)
        for work, mine, theirs, given in [
            ("Isolation forest, fit", ours.fit, scikit.fit, training),
            ("Isolation forest, 100,000 rows", ours.score, scikit.score_samples, X),
        ]:
            seconds = race(rounds, partial(calls, mine, [given]), partial(calls, theirs, [given]))
            yield line(work, case, "scikit-learn", *seconds, 1, None)


def calls(function: Callable[[np.ndarray], object], inputs: list[np.ndarray], _: int) -> None:
    for X in inputs:
        function(X)


def size(kind: str) -> Iterator[str]:
    X = data(kind, 50_000, 1)
    ours = len(RandomCutForest(1, TREES, SAMPLE_SIZE, 8, DECAY).update(X).to_bytes())
    theirs = len(warm_krcf(X, 8).to_msgpack())
    verdict = "met" if ours <= 130_000 else "missed"
    yield (
        f"| Stored size | {kind}, d = 1, shingle 8 | {ours / 1000:.0f} kB | krcf {theirs / 1000:,.0f} kB "
        f"| {theirs / ours:.1f}x | 130 kB, {verdict} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--models", type=int, default=2000)
    parser.add_argument("--only", choices=["cut", "many", "isolation", "size"])
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    parts = {
        "cut": [one_stream(*stream, options.rounds) for stream in STREAMS],
        "many": [many_streams(options.models, 8, options.rounds)],
        "isolation": [isolation(*table, limit, options.rounds) for table in TABLES for limit in (8, None)],
        "size": [size("gaussian"), size("seasonal")],
    }
    print("| Work | Data | Woodward | Peer | Ratio | Target |\n|---|---|---|---|---|---|")
    for name, runs in parts.items():
        if options.only in (None, name):
            for run in runs:
                for row in run:
                    print(row, flush=True)


if __name__ == "__main__":
    main()
