"""Compiles the kernels in a process of their own. The compiler's 200 MB would otherwise stay with the daemon for good.

Run as a module, this takes a monitor through everything that needs a kernel, which leaves them in numba's cache.
"""

import fcntl
import gc
import os
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numba
import numpy as np
import structlog

from ...plugins import Batch, Checkpoint, Item, Source
from ...store import TEMPORARY, Store
from ..config import checked_config
from ..config.document import Document
from ..monitor import Monitor
from ..series.align import cache_folder
from ..series.logs.miner import Miner
from ..service import Service, actions
from ..shard.entries import Retrain

_COMPILED = "forests", "detection", "series"
log = structlog.get_logger()


def ensure_compiled() -> None:
    """If this fails, nothing is lost: whatever is not in the cache is compiled where it is first used."""
    with suppress(OSError), ExitStack() as stack:
        sources = sorted(path for part in _COMPILED for path in (Path(__file__).parents[1] / part).rglob("*.py"))
        edition = zlib.crc32(repr([sys.version, numba.__version__, *(p.stat().st_mtime for p in sources)]).encode())
        if (folder := cache_folder()) and not (mark := folder / f"compiled-{edition:08x}").exists():
            stack.callback(os.close, turn := os.open(folder, os.O_RDONLY))
            fcntl.flock(turn, fcntl.LOCK_EX)  # other threads, and other agents on this machine, wait for the first
            if not mark.exists():
                log.info("compiling the forests; this happens once, and takes about half a minute")
                subprocess.run([sys.executable, "-m", __name__], stdout=subprocess.DEVNULL, check=False)
                mark.touch()


class _Rehearsal(Source):
    def poll(self, cursor: Any) -> Iterator[Item]:
        values = np.sin(np.arange(300.0)) + 100 * np.isin(np.arange(300) // 10, (20, 29))
        yield Batch(['value{pod="a"}'], values, 60.0 * np.arange(300), index=np.zeros(300, int))
        yield Batch(['value{pod="a"}'], values[-1:] + 100, np.array([60.0 * 299]), index=np.zeros(1, int))  # restated
        yield Checkpoint(1)


def rehearse() -> None:
    Miner().mine(["a message"])
    monitors = {"m": {"source": {"type": "host"}, "ignore_labels": ["pod"]}}
    config = checked_config(Document(Path(), {"monitors": monitors}))
    config.sources["m"] = replace(config.sources["m"], kind=_Rehearsal)
    with Store(TEMPORARY) as store:
        lease = store.leases.acquire("m")
        assert lease is not None
        monitor = Monitor(store, config, store.shards.register("m", 1, None)[0], lease, lambda: 60.0 * 300)
        monitor.poll()
        service = Service(store, config, monitor.journal.clock, in_agent=True, patience=0)
        for incident in reversed(store.incidents.find()):
            actions.accept(service, incident["id"])
        monitor.attend(60)
        monitor.journal.record(Retrain())
        monitor.attend(60)
        monitor.close()
        monitor.journal.discard()
        monitor.attend(0)
        accepted = [incident["details"].get("resolution") for incident in store.incidents.find()]
    if monitor.error or "accepted" not in accepted:
        raise RuntimeError(f"the warm-up did not reach every kernel: {monitor.error or 'nothing was accepted'}")


if __name__ == "__main__":
    gc.set_threshold(50_000)  # the compiler makes millions of objects that last
    rehearse()
