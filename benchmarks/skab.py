"""Score `joint` on the Skoltech Anomaly Benchmark (github.com/waico/SKAB), by its protocol for outliers.

    python benchmarks/skab.py DATA/skab

The first 400 rows of each file are not scored, and the other rows of all files are pooled. The detector sees no label.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from score import parse_time
from watching import alerting, watch

TRAINING_ROWS = 400


def judge(path: Path) -> np.ndarray:
    """For each scored row: its label, and whether an incident is open."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=";")
    times = np.array([parse_time(row[0]).timestamp() for row in rows])
    table = np.array([row[1:] for row in rows], float)
    label = header.index("anomaly") - 1
    return np.column_stack([table[:, label] > 0, alerting(times, watch(times, table[:, :label], joint=True))])[
        TRAINING_ROWS:
    ]


def summary(files: list[np.ndarray]) -> str:
    label, alarm = np.vstack(files).T
    f1 = 2 * (label & alarm).sum() / (label.sum() + alarm.sum())
    return f"F1 {f1:.2f}, false alarms {alarm[~label].mean():.1%}, missed {1 - alarm[label].mean():.1%}"


def main(folder: str) -> None:
    files = [judge(path) for path in sorted(Path(folder).glob("*.csv"))]
    print(f"{summary(files)}; tuned on {summary(files[::2])}; held out {summary(files[1::2])}")


if __name__ == "__main__":
    main(sys.argv[1])
