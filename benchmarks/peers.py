"""Woodward beside krcf, River's half-space trees and the baseline: accuracy, processor time and memory.

    python benchmarks/peers.py DATA [NAME ...]

Each is one process on one core that reads every file of the four labelled sets under DATA/ops. A file is one model.
The forests have their defaults, on values scaled as River's manual does; krcf gets a shingle of 8 for a lone series.
They give scores and no alerts, so each gets, for each set, the threshold with the best F1 on the tuning half.
Accuracy is on the held-out half.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import numpy as np
from accuracy import OPS, PARTS, files_of, scored

QUANTILES = 1 - np.geomspace(0.03, 0.00003, 13)
CALM_ROWS = 6  # under the threshold, before a score over it is a new alert


def krcf_model(columns: int) -> Callable[[list[float]], float]:
    from krcf import RandomCutForest

    options = {"dimensions": columns, "shingle_size": 8 if columns == 1 else 1, "internal_shingling": True}
    forest = RandomCutForest(options | {"random_seed": 0})

    def judge(point: list[float]) -> float:
        score = forest.score(point)
        forest.update(point)
        return score

    return judge


def river_model(_: int) -> Callable[[list[float]], float]:
    from river.anomaly import HalfSpaceTrees

    trees = HalfSpaceTrees(seed=0)

    def judge(point: list[float]) -> float:
        score = trees.score_one(features := dict(enumerate(point)))
        trees.learn_one(features)
        return score

    return judge


MODELS = {"krcf": krcf_model, "river": river_model}


def write_scores(name: str, folder: Path, files: list[Path]) -> None:
    import pandas as pd

    for file in files:
        table = pd.read_csv(file).ffill().fillna(0)
        times, low = table.pop("time").to_numpy(), table.cummin()
        points, judge = ((table - low) / (table.cummax() - low)).fillna(0).to_numpy(), MODELS[name](table.shape[1])
        np.save(folder / file.name, [times, [judge(point.tolist()) for point in points]])


def over(threshold: float, scores: dict[str, np.ndarray]) -> list[dict]:
    found = []
    for name, (times, own) in scores.items():
        rows = np.flatnonzero(own > threshold)
        for time in times[rows[np.diff(rows, prepend=-np.inf) > CALM_ROWS]]:
            at = datetime.fromtimestamp(time, UTC).isoformat()
            found.append({"monitor": name, "opened_at": at, "resolved_at": at})
    return found


def best_alerts(files: list[Path], folder: Path) -> list[dict]:
    scores, tuning = {file.name: np.load(folder / f"{file.name}.npy") for file in files}, files[PARTS["tuned on"]]
    thresholds = np.quantile(np.concatenate([scores[file.name][1] for file in tuning]), QUANTILES)
    return max((over(threshold, scores) for threshold in thresholds), key=lambda found: scored(tuning, found)["f1"])


def row(name: str, sets: dict[str, list[Path]], folder: Path) -> list[str]:
    command = {
        "woodward": [Path(sys.executable).with_name("woodward"), "backtest", "--format", "jsonl"],
        "baseline": [sys.executable, Path(__file__).with_name("baseline.py")],
    }.get(name, [sys.executable, __file__, "--score", name, folder])
    timed = ["/usr/bin/time", "-f", "%U %S %M", "taskset", "-c", str(max(os.sched_getaffinity(0)))]
    done = subprocess.run([*timed, *command, *chain(*sets.values())], capture_output=True, text=True, check=True)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    told = [json.loads(line) for line in done.stdout.splitlines()]
    found = [
        scored(files[PARTS["held out"]], best_alerts(files, folder) if name in MODELS else told)
        for files in sets.values()
    ]
    cells = [f"{own['f1']:.2f}; {own['false_per_week']}" for own in found]
    mean = np.mean([own["f1"] for own in found])
    return [name, *cells, f"{mean:.2f}", f"{user + system:.0f} s", f"{kilobytes / 1000:.0f} MB"]


def main(data: str, *names: str) -> None:
    print("| F1; false alarms a week |", *(f"`{name}` |" for name in OPS), "Mean F1 | Time | Memory |")
    print("|---" * 8 + "|")
    for name in names or ("woodward", *MODELS, "baseline"):
        with tempfile.TemporaryDirectory() as folder:
            cells = row(name, {own: files_of(Path(data), own) for own in OPS}, Path(folder))
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--score":
        write_scores(sys.argv[2], Path(sys.argv[3]), list(map(Path, sys.argv[4:])))
    else:
        main(*sys.argv[1:])
