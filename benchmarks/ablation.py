"""What each mechanism of the detector is worth: the scores with it taken out, through `woodward backtest`.

    python benchmarks/ablation.py DATA [MECHANISM ...]

Each row edits a copy of the source, compiles it, and runs the held-out files of accuracy.py and one seed of the
situations. That takes over a minute a row. Nothing is tuned again, except the least threshold where a factor is gone.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from accuracy import OPS, PARTS, SEEDS, SERIES, backtest, files_of, scored, wrong_situations

SOURCE = Path(__file__).parents[1]
HEARD = "series.py", "else EVERY_STATISTIC"
# In a file of agent/detection, this text becomes that.
EDITS = {
    "Nothing": [],
    "Random cut forest": [("pooling.py", "FOREST_POWER = 0.3", "FOREST_POWER = 0"), ("pooling.py", "(0.5,", "(1.05,")],
    "Isolation heights": [
        ("surprise.py", "MOST_ISOLATED = 0.4,", "MOST_ISOLATED = 0.0,"),
        ("episodes.py", "NOTABLE = 1.4", "NOTABLE = 1.1"),
    ],
    "Sample size": [("surprise.py", "/ chance", ""), ("surprise.py", "edge * doubt", "edge")],
    "Pools": [("pooling.py", "if member.pools[kind]:", "if member.pools[kind] < 0:")],
    "Fitted thresholds": [("pooling.py", ", fitted)", ", 0.0)")],
    "Cooldown": [("pooling.py", "COOLDOWN * member.recent", "0.0")],
    "Guard": [("episodes.py", "work.guard and", "False and")],
    "Seasons and cycles": [
        ("profile.py", "count += profile.states[place] == LEARNED", "count += 0"),
        ("cycles.py", "REPEATS = 0.4", "REPEATS = 0.0"),
    ],
    "Noise and spikes by hour": [
        ("profile.py", "OVERALL = 0.1", "OVERALL = 1.0"),
        ("profile.py", "if not is_loud", "if True"),
    ],
    "Resets": [("resets.py", "ABRUPT = 6.0", "ABRUPT = 1e30")],
    "Levels and changes": [(*HEARD, "else EVERY_STATISTIC & ~(statistics.OF_LEVEL | statistics.OF_CHANGE)")],
    "Residuals": [(*HEARD, "else EVERY_STATISTIC & ~statistics.OF_RESIDUAL")],
    "Jitter and peers": [(*HEARD, "else EVERY_STATISTIC & ~(statistics.OF_JITTER | 1 << PEER)")],
}


def edited(folder: Path, edits: list[tuple[str, str, str]]) -> dict[str, str]:
    """The environment in which `woodward` is a copy with these edits."""
    for part in ("agent", "plugins", "store", "migrations"):
        shutil.copytree(SOURCE / part, folder / "woodward" / part, ignore=shutil.ignore_patterns("*.pyc"))
    for name, old, new in edits:
        path = folder / "woodward/agent/detection" / name
        assert old in path.read_text(), f"{name} no longer has {old!r}"
        path.write_text(path.read_text().replace(old, new))
    return os.environ | {"PYTHONPATH": str(folder)}


def row(data: Path, env: dict[str, str]) -> list[str]:
    held_out = {name: files_of(data, name)[PARTS["held out"]] for name in (*OPS, *SERIES)}
    found = {name: scored(files, backtest(files, env)) for name, files in held_out.items()}
    fleet = scored(files := files_of(data, "fleet"), backtest(files, env))
    return [
        f"{np.mean([found[name]['f1'] for name in OPS]):.2f}",
        f"{max(found[name]['false_per_week'] for name in OPS)}",
        f"{fleet['caught']}; {fleet['false_per_week']}",
        *(f"{found[name]['score']}" for name in SERIES),
        f"{sum(not fault for fault in wrong_situations(SEEDS[0], env).values())}",
    ]


def main(data: str, *mechanisms: str) -> None:
    print("| Without | Mean F1 | Most false a week | Fleet: caught; false a week | `nab` | `cloud` | Situations |")
    print("|---" * 7 + "|")
    for mechanism in mechanisms or EDITS:
        with tempfile.TemporaryDirectory() as folder:
            print(
                "|", " | ".join([mechanism, *row(Path(data), edited(Path(folder), EDITS[mechanism]))]), "|", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
