"""Times the whole agent through the interfaces that users call, on one core, with the peer in the same run.

    python benchmarks/agent.py fleet [--series 10000]    throughput, memory, sizes, restarts, retraining
    python benchmarks/agent.py large [--store URL]       100,000 live series through a retraining, on all cores
    python benchmarks/agent.py growth [--scale 1]        ten times the series, rows, files, incidents and history
    python benchmarks/agent.py backtest | idle | commands | year

Each part prints rows of a Markdown table. Run it on a quiet machine.
"""

import argparse
import os
import tempfile
from pathlib import Path

from whole import commands, fleet, growth, large, year

from woodward.agent.daemon.compiling import ensure_compiled
from woodward.agent.logs import configure_logging


def main():
    parts = {
        "fleet": lambda folder: fleet.fleet(folder, options.series or 10_000),
        "large": lambda folder: large.large(folder, options.series or 100_000, options.store, options.shards),
        "growth": lambda folder: growth.growth(folder, options.scale),
        **{part.__name__: part for part in (commands.backtest, commands.idle, commands.commands, year.year)},
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--series", type=int)
    parser.add_argument("--shards", type=int, default=10)
    parser.add_argument("--store", default="sqlite:///w.db", help="an empty one")
    parser.add_argument("--scale", type=float, default=1, help="of the sizes in `growth`; 0.05 shows that it works")
    options = parser.parse_args()
    configure_logging("error")
    if options.part != "large":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ensure_compiled()  # or the first daemon to start would do it, and be timed
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](Path(folder))


if __name__ == "__main__":
    main()
