"""Score `woodward backtest`, at its defaults, on labelled data and on made-up situations.

    python benchmarks/accuracy.py DATA [SET ...]

DATA holds nab and cloud as score.py describes them, and under ops the folders that events.py scores. The constants
were tuned on the first, third, fifth ... file of each set in name order, and the others were held out.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import events
import numpy as np
import score
import situations

OPS, SERIES = ("asd", "jumpstarter", "smd", "wsd"), ("nab", "cloud")
PARTS = {"all": slice(None), "tuned on": slice(0, None, 2), "held out": slice(1, None, 2)}
SEEDS = range(11, 21)  # none of them was tuned on


def backtest(files: list[Path], env: dict[str, str] | None = None) -> list[dict]:
    command = [Path(sys.executable).with_name("woodward"), "backtest", *files, "--format", "jsonl"]
    done = subprocess.run(command, capture_output=True, check=True, env=env)
    return [json.loads(line) for line in done.stdout.splitlines()]


def files_of(data: Path, name: str) -> list[Path]:
    return sorted((data / name).glob("*.csv") if name in SERIES else (data / "ops" / name).glob("*.csv.xz"))


def scored(files: list[Path], incidents: list[dict]) -> dict[str, float]:
    scorer = score.score if files[0].parent.name in SERIES else events.score
    return scorer(files[0].parent, incidents, {file.name for file in files})


def wrong_situations(seed: int, env: dict[str, str] | None = None) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name:
        situations.write(folder := Path(name), situations.situations(np.random.default_rng(seed)))
        return situations.wrong(folder, backtest(sorted(folder.glob("*.csv")), env))


def main(data: str, *names: str) -> None:
    for name in names or (*OPS, "fleet", *SERIES, "situations"):
        if name == "situations":
            faults = [(which, fault) for seed in SEEDS for which, fault in wrong_situations(seed).items() if fault]
            print(f"situations that went wrong, in {len(SEEDS)} seeds:", dict(Counter(which for which, _ in faults)))
            print(*faults, sep="\n")
            continue
        incidents = backtest(files := files_of(Path(data), name))
        for part, which in PARTS.items() if len(files) > 1 else [("all", slice(None))]:
            print(f"{name}, {part}: {scored(files[which], incidents)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
