"""What a user waits for at the shell, and what the example config costs while it runs."""

import shutil
import time
from statistics import median

import psutil

from .rig import BENCHMARKS, WOODWARD, row, run, stop, write_csv


def backtest(folder):
    from forests import krcf_steps, warm_krcf

    values = write_csv(folder / "million.csv", 1_000_000)
    forests, points = [warm_krcf(values[:5000], 8)] * (len(values) - 5000), values[5000:].tolist()
    ours = median(run("backtest", folder / "million.csv")[0] for _ in range(3))
    started = time.perf_counter()
    krcf_steps(forests, points)
    theirs = (time.perf_counter() - started) * len(values) / len(points)
    row("`backtest` of a million rows, start-up included", f"{ours:.1f} s; krcf {theirs:.0f} s: {theirs / ours:.1f}x")


def example(folder):
    shutil.copy(BENCHMARKS.parent / "config.example.yaml", folder / "config.yaml")
    run("sample", "drops/sample.csv", cwd=folder)
    run("run", "--once", cwd=folder)


def idle(folder, seconds=180):
    example(folder)
    daemon = psutil.Popen([WOODWARD, "run", "--log-level", "error"], cwd=folder)
    time.sleep(20)
    daemon.cpu_percent()
    time.sleep(seconds)
    row(
        "The example config, running", f"{daemon.cpu_percent():.1f}% of a core, {daemon.memory_info().rss / 1e6:.0f} MB"
    )
    stop(daemon)


def commands(folder):
    example(folder)
    for words in ["--help"], ["check"], ["status"], ["incidents"], ["run", "--once"], ["backtest", "drops/sample.csv"]:
        row(f"`{' '.join(words)}`", f"{median(run(*words, cwd=folder)[0] for _ in range(7)):.2f} s")
