"""How much of a repeated outage each detector flags, after its training data held some of the same.

    python benchmarks/contamination.py docs/images/contamination.png

A run is 2,000 Gaussian readings at five minutes, of which a share is shifted, then 300 clean ones, then 50 that are
all shifted. Dense contamination is one stretch at one level. Scattered contamination is single readings at random
times, each 1 to 2 times as far out. "In the stream" it comes after the first half; "in the first history" it starts
with the first reading. In 8 dimensions, two columns shift.

The peers get the threshold that flags 0.5% of an uncontaminated run, which is ten times the default budget.
"""

import itertools
import sys

import matplotlib.pyplot as plt
import numpy as np
from krcf import RandomCutForest
from sklearn.ensemble import IsolationForest
from watching import alerting, watch

from woodward.agent.detection.surprise import TAU
from woodward.agent.forests.bounds import cluster_bound, scatter_bound

TRAINING, PAUSE, REPEAT = 2000, 300, 50
SHARES = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
DISTANCES = {"near": 6.0, "far": 20.0}
SEEDS, PEER_SEEDS = 12, 3  # the peers are slower
PEER_QUANTILE = 0.995
TIMES = 1767571200.0 + 300 * np.arange(TRAINING + PAUSE + REPEAT)


def run(share: float, dense: bool, distance: float, dimensions: int, first: bool, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    rows, count = random.normal(size=(len(TIMES), dimensions)), round(share * TRAINING)
    start = 0 if first else TRAINING // 2
    if dense:
        rows[start : start + count, :2] += distance
    else:
        rows[random.choice(np.arange(start, TRAINING), count, False), :2] += distance * random.uniform(1, 2, (count, 1))
    rows[-REPEAT:, :2] += distance
    return rows


def woodward(rows: np.ndarray, guard: bool) -> np.ndarray:
    return alerting(TIMES, watch(TIMES, rows, guard, joint=rows.shape[1] > 1))


def krcf_scores(rows: np.ndarray) -> np.ndarray:
    options = {"dimensions": rows.shape[1], "shingle_size": 1, "num_trees": 30, "sample_size": 256, "random_seed": 1}
    forest, scores = RandomCutForest(options), []
    for row in rows.tolist():
        scores.append(forest.score(row))
        forest.update(row)
    return np.array(scores)


def scikit_scores(rows: np.ndarray) -> np.ndarray:
    return -IsolationForest(random_state=0).fit(rows[:TRAINING]).score_samples(rows)


def sweep(dense: bool, distance: float, dimensions: int, first: bool) -> dict[str, np.ndarray]:
    flagged = {name: np.zeros(len(SHARES)) for name in ("guard on", "guard off", "krcf", "scikit-learn")}
    for seed in range(SEEDS):
        runs = [run(share, dense, distance, dimensions, first, seed) for share in SHARES]
        for name, guard in (("guard on", True), ("guard off", False)):
            flagged[name] += [woodward(rows, guard)[-REPEAT:].mean() / SEEDS for rows in runs]
        for name, scorer in (("krcf", krcf_scores), ("scikit-learn", scikit_scores)) if seed < PEER_SEEDS else ():
            scores = np.array([scorer(rows) for rows in runs])
            threshold = np.quantile(scores[0, TRAINING // 4 : -REPEAT], PEER_QUANTILE)
            flagged[name] += (scores[:, -REPEAT:] > threshold).mean(axis=1) / PEER_SEEDS
    return flagged


def main(image: str) -> None:
    figure, panels = plt.subplots(4, 4, figsize=(13, 10), sharex=True, sharey=True, layout="constrained")
    cases = itertools.product((False, True), (1, 8), (True, False), DISTANCES)
    for panel, (first, dimensions, dense, distance) in zip(panels.flat, cases, strict=True):
        title = (
            f"{'first history' if first else 'stream'}, {dimensions}-D, {'dense' if dense else 'scattered'}, {distance}"
        )
        flagged = sweep(dense, DISTANCES[distance], dimensions, first)
        for (name, shares), style in zip(flagged.items(), ("o-", "s--", "^:", "v:"), strict=True):
            panel.plot(100 * np.array(SHARES), 100 * shares, style, label=name, markersize=4)
        bound = (cluster_bound if dense else scatter_bound)(TRAINING, TAU) / TRAINING
        panel.axvline(100 * bound, color="grey", linewidth=1, label="the theory's bound")
        panel.set(title=title, xscale="symlog", xlim=(0, 21))
        panel.set_xticks([0, 1, 2, 5, 10, 20], ["0", "1", "2", "5", "10", "20"])
        print(title, *(f"{name} {np.round(100 * shares).astype(int)}" for name, shares in flagged.items()), flush=True)
    figure.supxlabel("contamination, % of the training readings")
    figure.supylabel("% of the repeat flagged")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(image, dpi=80)


if __name__ == "__main__":
    main(sys.argv[1])
