"""Reproduce figures 3 to 6 of Pelletier (2024) and the doughnut of Guha et al. (2016), as plots and Markdown tables.

    python benchmarks/papers.py [--images docs/images]

Everything is seeded. The last table measures how far samples of practical size are from the papers' limits.
"""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from woodward.agent.forests import (
    IsolationForest,
    RandomCutForest,
    average_height,
    cluster_bound,
    exact_heights,
    grid_heights,
)

SIZES = [100, 1000, 10_000, 100_000]
Rows = Iterator[list[object]]


def figure_3(figure: Figure) -> Rows:
    """One outlier and a dense cluster, n = 20."""
    yield ["Cluster", "Quantity", "Paper", "Woodward"]
    cases = [
        ("even", np.linspace(0.8, 1, 19), "1.22 to 6.55", "1, 2, 20", "1"),
        ("geometric", 1 - 0.2 ** np.arange(1, 20), "1.21 to 15.44", "1, 2, 3, 4, 5", "1, 2, 3"),
    ]
    for plot, (name, cluster, span, *flagged) in zip(figure.subplots(1, 2), cases, strict=True):
        x, numbers = np.append(0, cluster), np.arange(1, 21)
        heights, grown = exact_heights(x), IsolationForest(10_000).fit(x).heights(x)
        plot.plot(numbers, heights, "o", mfc="none", label="exact")
        plot.plot(numbers, grown, "+", label="10,000 trees")
        yield [name, "exact heights", span, f"{heights.min():.2f} to {heights.max():.2f}"]
        yield [name, "heights in 10,000 trees", "", f"{grown.min():.2f} to {grown.max():.2f}"]
        for score, paper, style in zip((0.5, 0.6), flagged, ("--", ":"), strict=True):
            threshold = -np.log2(score) * average_height(20)
            plot.axhline(threshold, color="grey", ls=style, label=f"score {score}")
            yield [name, f"points with a score above {score}", paper, ", ".join(map(str, numbers[heights < threshold]))]
        plot.set(title=f"{name} cluster", xlabel="point", ylabel="mean height", xticks=[1, 5, 10, 15, 20])
        plot.legend()


def figure_4(figure: Figure) -> Rows:
    """Height over log n in random samples: mean and standard deviation over 200 samples."""
    random = np.random.default_rng(0)

    def mixture(n: int, share: float) -> np.ndarray:
        return random.normal(np.where(random.random(n) < share, -1.5, 1.5))

    yield ["Distribution", "x", "Paper's limit", *(f"n = {n:,}" for n in SIZES)]
    cases = [
        ("uniform", random.random, (0, 1), {0.5: 2, 0: 1}),
        ("normal", random.standard_normal, (-3, 3), {0: 2, 3: 2}),
        ("mixture 0.5, 0.5", lambda n: mixture(n, 0.5), (-4.5, 4.5), {-1.5: 2, 0: 2}),
        ("mixture 0.9, 0.1", lambda n: mixture(n, 0.9), (-4.5, 4.5), {-1.5: 2, 1.5: 2}),
    ]
    for plot, (name, draw, span, limits) in zip(figure.subplots(1, 4, sharey=True), cases, strict=True):
        at, cells = np.linspace(*span, 200), []
        for n in SIZES:
            scaled = np.array([exact_heights(draw(n), [*at, *limits]) for _ in range(200)]) / np.log(n)
            mean, deviation = scaled.mean(axis=0), scaled.std(axis=0)
            plot.plot(at, mean[:200], label=f"{n:,}")
            plot.fill_between(at, (mean - deviation)[:200], (mean + deviation)[:200], alpha=0.15)
            cells.append([f"{a:.2f} ± {b:.2f}" for a, b in zip(mean[200:], deviation[200:], strict=True)])
        plot.axhline(2, color="grey", ls=":")
        plot.set(title=name, xlabel="x")
        for (x, limit), found in zip(limits.items(), zip(*cells, strict=True), strict=True):
            yield [name, x, limit, *found]
    figure.axes[0].set_ylabel("height / log n")
    figure.axes[0].legend(title="n")


def figure_5(figure: Figure) -> Rows:
    """Height over 2 log n on a grid of n by n points in the unit square."""
    yield ["Place", "Paper's limit", *(f"n = {n:,}" for n in SIZES)]

    def scaled(n: int, at: np.ndarray) -> np.ndarray:
        return grid_heights([np.linspace(0, 1, n)] * 2, at) / (2 * np.log(n))

    def plane(low: float, high: float) -> np.ndarray:
        return np.stack(np.meshgrid(*[np.linspace(low, high, 150)] * 2), axis=-1).reshape(-1, 2)

    for name, at, limit in [
        ("inside", [0.5, 0.5], 2),
        ("beyond a side", [0.5, 2], 1.5),
        ("beyond a corner", [2, 2], 1),
    ]:
        yield [name, limit, *(f"{scaled(n, np.array(at))[0]:.2f}" for n in SIZES)]
    left, right = figure.subplots(1, 2)
    heights = scaled(SIZES[-1], plane(-0.5, 1.5)).reshape(150, 150)
    figure.colorbar(left.imshow(heights, origin="lower", extent=(-0.5, 1.5) * 2))
    left.set_title(f"height / (2 log n), grid with n = {SIZES[-1]:,}")
    X = np.random.default_rng(0).normal(size=(120, 2))
    scores = IsolationForest(1000).fit(X).score(plane(-6, 6)).reshape(150, 150)
    scores = (scores - scores.min()) / np.ptp(scores)
    figure.colorbar(right.imshow(scores, origin="lower", extent=(-6, 6) * 2, cmap="viridis_r"))
    right.plot(*X.T, "k.", ms=2)
    right.set_title("normalised score, 120 normal points")


def figure_6(figure: Figure) -> Rows:
    """Height over log n with points on [0, 0.25], [0.4, 0.5] and [0.7, 1]."""
    yield ["Middle interval", "x", "Paper's limit", *(f"n = {n:,}" for n in SIZES)]
    intervals, at = [(0, 0.25), (0.4, 0.5), (0.7, 1)], np.linspace(-0.1, 1.1, 481)
    cases = [
        ("dense: n / 10 points", lambda n: [n // 2, n // 10, 4 * n // 10], {0.125: 2, 0.45: 2, 0.6: 1}),
        (
            "sparse: n^0.35 points",
            lambda n: [n // 2, round(n**0.35), n - n // 2 - round(n**0.35)],
            {0.125: 2, 0.45: 0.7},
        ),
    ]
    for plot, (name, counts, limits) in zip(figure.subplots(1, 2, sharey=True), cases, strict=True):
        cells = []
        for n in SIZES:
            x = np.concatenate([np.linspace(*span, count) for span, count in zip(intervals, counts(n), strict=True)])
            plot.plot(at, exact_heights(x, at) / np.log(n), label=f"{n:,}")
            cells.append(exact_heights(x, list(limits)) / np.log(n))
        for level in (1, 2):
            plot.axhline(level, color="grey", ls=":")
        plot.set(title=name, xlabel="x")
        for (place, limit), found in zip(limits.items(), np.transpose(cells), strict=True):
            yield [name, place, limit, *(f"{value:.2f}" for value in found)]
    figure.axes[0].set_ylabel("height / log n")
    figure.axes[1].legend(title="n", ncols=2, loc="lower left", fontsize="small")


def doughnut(figure: Figure) -> Rows:
    """Points that outrank the outlier at (1.5, 0), with 500 trees on all 5,001 points, in 20 draws of the data."""
    counts: dict[str, list[int]] = {"CoDisp": [], "depth": []}
    plots = figure.subplots(1, 2)
    for seed in range(20):
        random = np.random.default_rng(seed)
        ring, core = random.normal(0, np.sqrt(2), (40_000, 2)), random.normal(0, np.sqrt(0.2), (4000, 2))
        X = np.vstack([ring[np.hypot(*ring.T) > 3][:2500], core[np.hypot(*core.T) <= 1][:2500], [1.5, 0]])
        forest = RandomCutForest(2, 500, len(X), seed=seed).fit(X)
        surprises = forest.score(X, member=True), -forest.depths(X).mean(axis=1)
        for plot, (name, found), surprise in zip(plots, counts.items(), surprises, strict=True):
            above = surprise > surprise[-1]
            found.append(int(above.sum()))
            if seed == 0:
                plot.plot(*X.T, ".", color="silver", ms=1)
                plot.plot(*X[above].T, "r.", 1.5, 0, "b*")
                plot.set(title=f"{found[0]} above the outlier by {name}", aspect="equal")
    yield ["Ranked by", "Paper, one run", "Woodward, median", "Range"]
    for (name, found), paper in zip(counts.items(), (2, 87), strict=True):
        yield [name, paper, f"{np.median(found):g}", f"{min(found)} to {max(found)}"]


def practical_sizes() -> Rows:
    """Gaussian samples, 50 of each size, flagged where the exact height is below tau log n."""
    yield ["n", "tau", "Fresh normal points flagged", "Cluster bound", "Smallest cluster that masks, median"]
    random = np.random.default_rng(0)

    def masking(n: int, tau: float) -> int:
        """The size from which most points of a cluster at 10 sigma, as wide as the data, are not flagged."""
        sample, cluster = random.normal(size=n), random.normal(10, size=n)
        for m in range(1, n):
            if np.median(exact_heights(np.append(sample[m:], cluster[:m]), cluster[:m])) >= tau * np.log(n):
                return m
        return n

    for n in (256, 4096):
        heights = np.array([exact_heights(random.normal(size=n), random.normal(size=20_000)) for _ in range(50)])
        for tau in (0.8, 1.0, 1.5):
            smallest = np.median([masking(n, tau) for _ in range(50)])
            yield [
                f"{n:,}",
                tau,
                f"{np.mean(heights < tau * np.log(n)):.2%}",
                f"{cluster_bound(n, tau):.0f}",
                f"{smallest:g}",
            ]


def print_table(title: str | None, rows: Rows) -> None:
    header = next(rows)
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=Path, default=Path(__file__).parent.parent / "docs" / "images")
    folder = parser.parse_args().images
    folder.mkdir(parents=True, exist_ok=True)
    for experiment in (figure_3, figure_4, figure_5, figure_6, doughnut):
        figure, name = Figure(figsize=(10, 3.6), dpi=90, layout="constrained"), experiment.__name__.replace("_", "-")
        print_table(f"{name}: {experiment.__doc__}", experiment(figure))
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
        palette = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)  # a third of the size
        palette.save(folder / f"theory-{name}.png", optimize=True)
    print_table(practical_sizes.__doc__, practical_sizes())


if __name__ == "__main__":
    main()
