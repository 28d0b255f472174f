"""A folder with a config, run in this process under an injected clock, or as a real daemon."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from woodward.agent.cli import woodward
from woodward.agent.config import load_config
from woodward.agent.text import iso
from woodward.store import Store
from woodward.store.outbox import notifier_lease

WOODWARD = [sys.executable, "-m", "woodward.agent"]
START = 1_767_225_600.0  # 2026-01-01
STEP = 300.0


def noise(count, seed=0, level=100.0):
    return level + np.random.default_rng(seed).normal(size=count)


def with_outages(count, *starts, length=30, size=40.0, seed=0):
    values = noise(count, seed)
    for start in starts:
        values[start : start + length] += size
    return values


def csv_text(values, first=0, step=STEP):
    rows = (f"{iso(START + step * i)},{value:.4f}\n" for i, value in enumerate(values, first))
    return "timestamp,value\n" + "".join(rows)


def wait_for(condition, seconds=60):
    """Asking takes at most a tenth of a core from what is waited for."""
    deadline, used = time.monotonic() + seconds, time.thread_time()
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(min(max(9 * (time.thread_time() - used), 0.05), 0.5))
        used = time.thread_time()
    return result


class Project:
    """One monitor, `m`, on a tape, and one notifier, `ops`, on a file.

    `min_change` keeps `noise` from ever raising the false alarms that the budget allows.
    """

    def __init__(self, folder, store="sqlite:///state/woodward.db"):
        self.folder, self.path, self.now = folder, folder / "config.yaml", START
        self.settings = {
            "store": store,
            "plugin_dirs": ["plugins"],
            "notifiers": {"ops": {"type": "file", "path": "alerts.jsonl"}},
            "monitors": {"m": {"source": {"type": "tape", "path": "m.tape"}, "min_change": 6}},
        }
        (folder / "plugins").mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("tape.py"), folder / "plugins")
        self.fed, self._store, self._monitors, self._deliveries, self._processes = 0, None, {}, {}, []
        self.write()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
        self.crash()

    def write(self, **top_level):
        self.settings |= top_level
        self.path.write_text(yaml.safe_dump(self.settings))
        self._config = None

    def configure(self, **options):
        self.settings["monitors"]["m"] |= options
        self.write()

    def append(self, readings=(), tape="m", **entry):
        """`readings` are the arguments of `Reading`."""
        with (self.folder / f"{tape}.tape").open("a") as file:
            file.write(json.dumps({"readings": list(readings), **entry}) + "\n")

    def feed(self, values, tape="m", **entry):
        """The next readings of `value`, or of several series by name, and the clock moved on to the last."""
        columns = values if isinstance(values, dict) else {"value": values}
        count = len(next(iter(columns.values())))
        times = [START + STEP * (self.fed + i) for i in range(count)]
        self.append([(k, float(v[i]), t) for i, t in enumerate(times) for k, v in columns.items()], tape, **entry)
        self.fed, self.now = self.fed + count, max(self.now, times[-1])

    def poll_while_locked(self, polls, every):
        """Polls that fail, `every` seconds apart, while another connection holds SQLite's write lock."""
        (monitor,) = self.monitors()
        with sqlite3.connect(self.folder / "state" / "woodward.db", isolation_level=None) as other:
            other.execute("BEGIN IMMEDIATE")
            for _ in range(polls):
                self.now += every
                with pytest.raises(Exception, match="database is locked"):
                    monitor.poll()

    def drop(self, name, text):
        (self.folder / "drops").mkdir(exist_ok=True)
        (self.folder / "drops" / name).write_text(text)

    @property
    def config(self):
        self._config = self._config or load_config(self.path)
        return self._config

    @property
    def store(self):
        self._store = self._store or Store(self.settings["store"], self.folder)
        return self._store

    def monitors(self):
        from woodward.agent.daemon.sharing import shards_of
        from woodward.agent.monitor import Monitor

        self.store.database.take_sole_use()
        shards = shards_of(self.store, self.config)
        for name in self._monitors.keys() - shards.keys():
            self.store.leases.release(self._monitors.pop(name).journal.lease)
        for name, shard in shards.items():
            if name not in self._monitors:
                lease = self.store.leases.acquire(name)
                self._monitors[name] = Monitor(self.store, self.config, shard, lease, lambda: self.now)
            self._monitors[name].journal.config = self.config
        return [self._monitors[name] for name in shards]

    def poll(self, deliver=True):
        """Poll and deliver in this process. Returns the alerts that this added to the file."""
        from woodward.agent.alerting.deleted import close_deleted_monitors

        monitors = self.monitors()
        close_deleted_monitors(self.store, self.config, self.now)
        for monitor in monitors:
            monitor.poll()
            while monitor.attend(10):
                pass
        return self.deliver() if deliver else []

    def deliver(self, hurry=False):
        from woodward.agent.alerting.delivery import DeliveryWorker

        before = len(self.alerts())
        self.store.database.take_sole_use()
        for name in self.config.notifiers:
            if name not in self._deliveries:
                lease = self.store.leases.acquire(notifier_lease(name))
                self._deliveries[name] = DeliveryWorker(self.store, self.config, name, lease, lambda: self.now)
            self._deliveries[name].config = self.config
            self._deliveries[name].deliver(hurry)
        return self.alerts()[before:]

    def stop(self):
        for monitor in self._monitors.values():
            monitor.close()
        self.crash()

    def crash(self):
        """Drop everything in memory, saving nothing."""
        if self._store and not self._store.database.is_sqlite:
            for name in [*self._monitors, *map(notifier_lease, self._deliveries)]:
                self._store.leases.release(self._store.leases.acquire(name))
        if self._store:
            self._store.close()
        self._store, self._monitors, self._deliveries = None, {}, {}

    @contextmanager
    def service(self):
        """With the agent stopped, so that commands are carried out at once."""
        from woodward.agent.service import Service

        self.stop()
        yield Service(self.store, self.config, lambda: self.now)

    def cli(self, *words, fails=False):
        result = CliRunner().invoke(woodward, [*map(str, words), "-c", str(self.path)], catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result.stderr if fails else result.stdout

    def rows(self, *words):
        return [json.loads(line) for line in self.cli(*words, "--format", "jsonl").splitlines()]

    def alerts(self, name="alerts.jsonl"):
        path = self.folder / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def once(self, fails=False):
        done = subprocess.run(
            [*WOODWARD, "run", "--once", "-c", self.path], capture_output=True, text=True, timeout=200
        )
        assert (done.returncode != 0) == fails, done.stderr
        return done.stderr

    def spawn(self, *words, **options):
        log = self.folder / f"agent-{len(self._processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen([*WOODWARD, "run", "-c", self.path, *words], stderr=file, **options)
        process.log = log.read_text
        self._processes.append(process)
        return process


def terminate(process):
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0, process.log()
