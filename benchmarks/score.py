#!/usr/bin/env python3
"""Score incidents against labelled windows, by the rules of the Numenta Anomaly Benchmark.

    woodward backtest DATA/*.csv --format jsonl | score.py DATA

DATA holds one CSV per series (time in the first column) and windows.json, which maps each
file name to its [first row, last row] windows. Each input line needs `file` and `opened_at`.
The earliest alert in a window earns up to 1, a missed window costs 1, and an alert outside
every window costs up to 0.11. The first 15% of a file, at most 750 rows, is not scored.
100 is a perfect detector and 0 a silent one. On the detections that the benchmark publishes,
this gives its own figures: ARTime 74.9, CAD OSE 69.9, Random Cut Forest 51.7.
"""

import csv
import json
import math
import sys
from collections import defaultdict
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from pathlib import Path

FALSE_ALARM_COST = 0.11


def parse_time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def weight(position: float) -> float:
    """Worth of an alert `position` window lengths after a window's end (negative: inside it)."""
    return -1.0 if position > 3 else 2 / (1 + math.exp(5 * position)) - 1


def score_file(rows: int, windows: list[list[int]], alerts: Iterable[int]) -> tuple[float, int, int]:
    """Return the raw score, the windows found and the false alarms of one series."""
    first_scored = min(int(0.15 * rows), 750)
    earned = {start: -1.0 for start, end in windows if end >= first_scored}
    penalty, false_alarms = 0.0, 0
    for row in alerts:
        if row < first_scored:
            continue
        start, end = max((w for w in windows if w[0] <= row), default=(None, None))
        if start is not None and row <= end:
            earned[start] = max(earned[start], weight((row - end - 1) / (end - start + 1)) / weight(-1))
            continue
        false_alarms += 1
        penalty += FALSE_ALARM_COST * (-1 if start is None else weight((row - end) / max(end - start, 1)))
    return sum(earned.values()) + penalty, sum(v > -1 for v in earned.values()), false_alarms


def score(folder: Path, incidents: Iterable[dict], only: Container[str] | None = None) -> dict:
    labels = json.loads((folder / "windows.json").read_text())
    labels = {name: windows for name, windows in labels.items() if only is None or name in only}
    opened = defaultdict(list)
    for incident in incidents:
        opened[Path(incident["file"]).name].append(parse_time(incident["opened_at"]))
    results = []
    for name, windows in labels.items():
        with (folder / name).open(newline="") as file:
            times = [parse_time(row[0]) for row in list(csv.reader(file))[1:]]
        alerts = {next((i for i, t in enumerate(times) if t >= at), len(times) - 1) for at in opened[name]}
        results.append(score_file(len(times), windows, alerts))
    raw, found, false_alarms = map(sum, zip(*results, strict=True))
    total = sum(map(len, labels.values()))
    return {
        "score": round(50 * (raw + total) / total, 1),
        "found": found,
        "windows": total,
        "false_alarms": false_alarms,
    }


if __name__ == "__main__":
    print(json.dumps(score(Path(sys.argv[1]), map(json.loads, sys.stdin))))
