"""Grouping accuracy and speed of log templates beside drain3's, and lines a second from a file to the store.

    python benchmarks/logs.py accuracy LOGHUB
    python benchmarks/logs.py speed LOGHUB
    python benchmarks/logs.py throughput
    python benchmarks/logs.py silence

LOGHUB holds samples from https://github.com/logpai/loghub: NAME.log, and NAME.labels.csv with the columns Content and
EventId. Loghub's own names, NAME_2k.log and NAME_2k.log_structured.csv, will do too.
"""

import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
from drain3 import TemplateMiner
from drain3.drain import Drain
from drain3.template_miner_config import TemplateMinerConfig

from woodward.agent.series.logs import LogOptions, LogSeries
from woodward.agent.series.logs.miner import Miner
from woodward.plugins.runner import SourceRunner
from woodward.plugins.sources.logs import Logs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import logs as made_up

WOODWARD = Path(sys.executable).with_name("woodward")
FORMATS = ("dated", "syslog", "access", "json", "logfmt")
folder_argument = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))


@click.group(help=__doc__)
def main():
    pass


def samples(folder):
    for raw in sorted(folder.rglob("*.log")):
        labels = next(path for path in raw.parent.glob(f"{raw.stem}.*.csv") if "templates" not in path.name)
        with labels.open(newline="") as file:
            rows = list(csv.DictReader(file))
        yield raw, [row["Content"] for row in rows], [row["EventId"] for row in rows]


def grouping_accuracy(found, true):
    """The share of lines whose group is exactly their true group."""
    found_sizes, true_sizes = Counter(found), Counter(true)
    pairs = Counter(zip(found, true, strict=True))
    return sum(n for (a, b), n in pairs.items() if n == found_sizes[a] == true_sizes[b]) / len(true)


def by_woodward(messages):
    miner = Miner()
    rows = miner.mine(messages).tolist()
    templates = {row: miner.template_of(row) for row in set(rows)}
    return list(map(templates.__getitem__, rows))


def by_drain3(messages):
    """Its tree alone, with its defaults: the quickest way to use it."""
    drain = Drain()
    return [drain.add_log_message(message)[0].cluster_id for message in messages]


def by_template_miner(messages):
    """drain3 as its users call it, with its defaults and without saving."""
    miner = TemplateMiner(config=TemplateMinerConfig())
    return [miner.add_log_message(message)["cluster_id"] for message in messages]


def by_command(path, count):
    command = [WOODWARD, "templates", path, "--lines", "--format", "jsonl"]
    rows = map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
    found = {row["line"]: row["id"] for row in rows}
    return [found.get(line + 1) for line in range(count)]


@main.command()
@folder_argument
def accuracy(folder):
    """On the bare messages, and on the raw files through `woodward templates`."""
    print(f"{'':12}{'messages':>10}{'raw file':>10}{'drain3':>10}")
    rows = []
    for raw, messages, true in samples(folder):
        groupings = by_woodward(messages), by_command(raw, len(true)), by_drain3(messages)
        rows.append([grouping_accuracy(found, true) for found in groupings])
        print(f"{raw.stem:12}" + "".join(f"{score:10.3f}" for score in rows[-1]))
    print(f"{'mean':12}" + "".join(f"{statistics.mean(column):10.3f}" for column in zip(*rows, strict=True)))


def workloads(folder):
    """Lists of logs."""
    rng, logs = random.Random(0), [messages for _, messages, _ in samples(folder)]
    words = [made_up.word(rng, 10) for _ in range(20_000)]
    yield "each sample once", logs
    yield "each sample 10 times", [messages * 10 for messages in logs]
    yield "no repeats: a word added", [[f"{m} {made_up.word(rng, 10)}" for m in messages * 3] for messages in logs]
    yield "no repeats: random words", [[" ".join(rng.sample(words, rng.randint(5, 12))) for _ in range(6000)]]


@main.command()
@folder_argument
@click.option("--runs", default=7)
def speed(folder, runs):
    """Processor microseconds a message, as medians of interleaved runs. Each log gets a new miner in each run."""
    by_woodward(["loads the compiled code"])
    print(f"{'':28}{'woodward':>10}{'Drain':>10}{'ratio':>8}{'TemplateMiner':>16}{'ratio':>8}")
    for name, logs in workloads(folder):
        seconds = {by_woodward: [], by_drain3: [], by_template_miner: []}
        for _ in range(runs):
            for mine, times in seconds.items():
                start = time.process_time()
                for messages in logs:
                    mine(messages)
                times.append(time.process_time() - start)
        ours, tree, whole = (statistics.median(times) / sum(map(len, logs)) * 1e6 for times in seconds.values())
        print(f"{name:28}{ours:10.2f}{tree:10.2f}{tree / ours:8.1f}{whole:16.2f}{whole / ours:8.1f}")


def to_series(path):
    """The source and the aggregation, without forests or store."""
    series, now = LogSeries(LogOptions()), time.time()
    for page in SourceRunner(Logs(path=path)).pages(None):
        digest = series.digest(page.logs, now, page.history)
        json.dumps(digest)
        series.apply(digest, page.history)
    series.tick(now, now)


def to_store(path):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "woodward.yaml")
        monitor = {"source": {"type": "logs", "path": str(path)}, "every": "30s", "notify": ["ops"]}
        notifiers = {"ops": {"type": "file", "path": "alerts.jsonl"}}
        config.write_text(
            json.dumps({"store": "sqlite:///state.db", "notifiers": notifiers, "monitors": {"m": monitor}})
        )
        subprocess.run([WOODWARD, "run", "-c", config, "--once"], capture_output=True, check=True)


@main.command()
@click.option("--lines", default=1_000_000)
def throughput(lines):
    """Lines a second. `to store` is the whole of `woodward run --once`, start-up included."""
    print(f"{'':10}{'to series':>12}{'to store':>12}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "app.log")
        path.write_text(made_up.text("dated", 200_000, time.time() - 4000))
        to_store(path)  # fills numba's cache
        for format in FORMATS:
            path.write_text(made_up.text(format, lines, time.time() - lines / 50 - 60))
            rates = []
            for run in (to_series, to_store):
                start = time.perf_counter()
                run(path)
                rates.append(lines / (time.perf_counter() - start))
            print(f"{format:10}" + "".join(f"{rate:12,.0f}" for rate in rates))


@main.command()
@click.option("--weeks", default=4)
@click.option("--messages", default=10, help="Of each kind.")
def silence(weeks, messages):
    """False alarms of silence on healthy messages, watched from a cold start with no history."""
    rng, end = random.Random(0), made_up.MONDAY + weeks * 7 * made_up.DAY
    for kind, (mean, steady, office) in {
        **{f"at random, every {mean} s": (mean, False, False) for mean in (20, 120, 900, 3600)},
        "at random, office hours": (60, False, True),
        "on a timer": (300, True, False),
        "on a timer, office hours": (300, True, True),
    }.items():
        alarms = 0
        for _ in range(messages):
            times = made_up.arrivals(rng, mean, end, steady=steady, office=office)
            watched = made_up.Watched()
            watched.live([(when, "info", "sync done") for when in times], end, every=made_up.DAY)
            alarms += len(watched.opened("silence"))
        print(f"{kind:28}{alarms:4} in {messages * weeks} message-weeks")


if __name__ == "__main__":
    main()
