"""Sets agents up, runs them as users do, and prints the results."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import yaml

from woodward.agent.config import load_config
from woodward.agent.daemon.sharing import shards_of
from woodward.agent.monitor import Monitor
from woodward.store import Store

BENCHMARKS = Path(__file__).absolute().parents[1]
WOODWARD = str(Path(sys.executable).with_name("woodward"))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run(*words, cwd=None):
    """Seconds, and the peak resident megabytes."""
    started = time.perf_counter()
    # `time` is small; a child of this process would start with this process's own peak.
    command = ["/usr/bin/time", "-f", "%M", WOODWARD, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1000


def write_csv(path, rows, series=1, first=0, interval=60):
    steps = np.arange(first, first + rows)
    random = np.random.default_rng(first)
    values = 100 + 30 * np.sin(2 * np.pi * steps * interval / 86400)[:, None] + random.normal(0, 3, (rows, series))
    times = np.datetime_as_string((1_500_000_000 + steps * interval).astype("datetime64[s]"))
    with path.open("w") as file:
        file.write(",".join(["time", *(f"s{n}" for n in range(series))]) + "\n")
        file.writelines(f"{t},{','.join(map(repr, v))}\n" for t, v in zip(times, values.round(3).tolist(), strict=True))
    return values


class Site:
    """A folder with a config for one monitor."""

    def __init__(self, folder, source, url="sqlite:///w.db", **options):
        self.folder, self.path, self.url = folder, folder / "config.yaml", url
        folder.mkdir(exist_ok=True)
        self.write(source, **options)

    def write(self, source, **options):
        config = {
            "store": self.url,
            "plugin_dirs": [str(BENCHMARKS / "plugins")],
            "notifiers": {"file": {"type": "file", "path": "alerts.jsonl"}},
            "monitors": {"m": {"source": source, **options}},
        }
        self.path.write_text(yaml.safe_dump(config))

    def until(self, steps):
        (self.folder / "until").write_text(str(steps))

    def store(self):
        return Store(self.url, self.folder)

    def monitor(self, store, clock=time.time):
        config = load_config(self.path)
        store.database.take_sole_use()
        ((name, shard),) = shards_of(store, config).items()
        return Monitor(store, config, shard, store.leases.acquire(name), clock)

    def start(self, store):
        """The daemon, once it has polled, and how long that took."""
        started, before = time.time(), status(store).get("polled_at")
        daemon = psutil.Popen([WOODWARD, "run", "-c", self.path, "--log-level", "warning"])
        while status(store).get("polled_at") == before:
            assert daemon.poll() is None
            time.sleep(0.05)
        return daemon, time.time() - started


def status(store):
    return next((shard["status"] or {} for shard in store.shards.all()), {})


def stop(daemon, number=signal.SIGTERM):
    daemon.send_signal(number)
    daemon.wait()
