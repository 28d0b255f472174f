"""Run as a module, this reaches the kernels of the parts that it is given, which leaves them in numba's cache.

`rest` takes a monitor through everything, so it alone is enough. The others are there to be ready sooner.
"""

import gc
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...plugins import Batch, Checkpoint, Item, Source
from ...store import TEMPORARY, Store
from ..config import checked_config
from ..config.document import Document
from ..detection.detector import compile_pools, compile_series
from ..monitor import Monitor
from ..series.absence import silences
from ..series.calendar import Calendar
from ..series.records import blank_series
from ..service import Service, actions
from ..shard.entries import Retrain


class _Rehearsal(Source):
    def poll(self, cursor: int | None) -> Iterator[Item]:
        values = np.sin(np.arange(300.0)) + 100 * np.isin(np.arange(300) // 10, (20, 29))
        first = 299 if cursor else 0  # the second poll restates a reading
        rows = np.arange(first, 300)
        yield Batch(['value{pod="a"}'], values[rows] + first, 60.0 * rows, index=0 * rows)
        yield Checkpoint(first + 1)


@contextmanager
def _monitor(**options: object) -> Generator[Monitor]:
    options["above"] = 1000  # for the forecasts
    config = checked_config(Document(Path(), {"monitors": {"m": {"source": {"type": "host"}, **options}}}))
    config.sources["m"] = replace(config.sources["m"], kind=_Rehearsal)
    with Store(TEMPORARY) as store:
        lease = store.leases.acquire("m")
        assert lease is not None
        yield (monitor := Monitor(store, config, store.shards.register("m", 1, None)[0], lease, lambda: 60.0 * 300))
    if monitor.error:
        raise RuntimeError(f"the warm-up did not reach every kernel: {monitor.error}")


def _readings() -> None:
    with _monitor() as monitor:
        monitor.has_models = False
        monitor.poll()
        monitor.close()


def _rest() -> None:
    from ..series.logs.miner import Miner  # slow to import, which the other parts need not wait for

    Miner().mine(["a message"])
    silences(blank_series(), np.zeros(1), 0.0, Calendar())
    with _monitor() as monitor:
        monitor.poll()
        monitor.poll()
    with _monitor(ignore_labels=["pod"]) as monitor:
        monitor.poll()
        journal = monitor.journal
        service = Service(journal.store, journal.config, journal.clock, in_agent=True, patience=0)
        for incident in reversed(journal.store.incidents.find()):
            actions.accept(service, incident["id"])
        monitor.attend(60)
        journal.record(Retrain())
        monitor.attend(60)
        monitor.close()
        journal.discard()
        monitor.attend(0)
        if all(incident["details"].get("resolution") != "accepted" for incident in journal.store.incidents.find()):
            monitor.error = "nothing was accepted"


PARTS = {
    "series": compile_series,
    "readings": _readings,
    "pools": compile_pools,
    "rest": _rest,
}

if __name__ == "__main__":
    gc.set_threshold(50_000)  # the compiler makes millions of objects that last
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
