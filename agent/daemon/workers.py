"""The work done under one lease: polling a shard, or delivering to a notifier."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import contextmanager

import structlog
from apscheduler.triggers.base import BaseTrigger

from ...store import Lease, LeaseLostError, ReshardedError, Store, StoreError
from ...store.errors import RefusedError
from ...store.rows import Shard
from ..alerting.delivery import DeliveryWorker
from ..config import Config
from ..monitor import COMMAND_SECONDS, Monitor
from .triggers import Every, trigger_of

DELIVERY_SECONDS = 1.0
# Beyond a plugin's own timeout, no step takes this long: not compiling, nor saving the largest shard.
STUCK_SECONDS = 300.0
# How long a stop waits for a poll or a delivery. Abandoning one loses nothing.
STOP_SECONDS = 10.0

log = structlog.get_logger()


def is_fault(error: Exception) -> bool:
    """Whether waiting will not cure it, as it would a store that is away, locked or full."""
    return isinstance(error, RefusedError) or not isinstance(error, StoreError)


class Worker(ABC):
    """Whatever goes wrong in a worker is logged and stays in it."""

    RUNS_AT_ONCE = 1

    def __init__(self, store: Store, config: Config, lease: Lease) -> None:
        self.store, self.lease = store, lease
        self.config = config
        """Replaced by a reload, and taken up at the start of the next run."""
        self.leaving = threading.Event()
        self.problem: str | None = None
        """Why the last run failed, if not because of the plugin."""
        self.is_broken = False
        """That problem is a fault, and not an outage."""
        self.has_lost_lease = False
        self.runs = 0
        self._busy = threading.Lock()
        self._started_at = time.monotonic()

    def run(self) -> None:
        self._exclusively(self._run)
        self.runs += 1

    def close(self, patience: float = -1) -> None:
        """Finish, and give the lease back, unless a run is still going on after `patience` seconds."""
        self.leaving.set()
        if not self._busy.acquire(timeout=patience):
            return
        try:
            with self._contained():
                self._close()
            with self._contained():
                self.store.leases.release(self.lease)
        finally:
            self._busy.release()

    @property
    def is_stuck(self) -> bool:
        return self._busy.locked() and time.monotonic() - self._moved_at() > self._timeout() + STUCK_SECONDS

    @abstractmethod
    def trigger(self) -> BaseTrigger: ...

    @abstractmethod
    def _run(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    @abstractmethod
    def _timeout(self) -> float: ...

    def _moved_at(self) -> float:
        return self._started_at

    def _exclusively(self, work: Callable[[], object]) -> None:
        with self._busy:
            if not (self.leaving.is_set() or self.has_lost_lease):
                self._started_at = time.monotonic()
                with self._contained():
                    work()
                    if self.problem:
                        log.info("working again", work=self.lease.name)
                    self.problem, self.is_broken = None, False

    @contextmanager
    def _contained(self) -> Generator[None]:
        try:
            yield
        except ReshardedError:
            pass  # the state has been dropped, and the next run takes up the new count
        except LeaseLostError as error:
            self.has_lost_lease = True
            log.warning(str(error))
        except Exception as error:
            if str(error) != self.problem:
                log.error(str(error), work=self.lease.name, exc_info=not isinstance(error, StoreError))
            self.problem, self.is_broken = str(error), is_fault(error)


class ShardWorker(Worker):
    RUNS_AT_ONCE = 2

    def __init__(
        self,
        store: Store,
        config: Config,
        lease: Lease,
        shard: Shard,
        prepare: Callable[[Monitor], bool] | None = None,
    ) -> None:
        """`prepare` is as in `compiling`. Without it, kernels are compiled in this process."""
        super().__init__(store, config, lease)
        self._prepare = prepare
        self.monitor = Monitor(store, config, shard, lease)
        self.has_work_left = False
        self.failed_polls = 0
        self._polling = threading.Lock()

    def run(self) -> None:
        """While one poll waits for the store, those that fall due only read a live source, into memory."""
        if self._polling.acquire(blocking=False):
            try:
                super().run()
            finally:
                self._polling.release()
        elif not self.leaving.is_set():
            self.monitor.read_ahead()

    def attend(self) -> None:
        """Between polls: commands, and rebuilding."""
        self._exclusively(self._attend)

    def catch_up(self) -> None:
        """Poll, and finish whatever that and the queued commands set going."""
        for step in (self.attend, self.run):
            step()
            while self.has_work_left and not (self.problem or self.has_lost_lease or self.leaving.is_set()):
                self.attend()

    def trigger(self) -> BaseTrigger:
        return trigger_of(self.config.monitors[self.monitor.name])

    def _attend(self) -> None:
        self.monitor.journal.config = self.config
        self.has_work_left = self.monitor.attend(COMMAND_SECONDS)
        self.monitor.journal.tidy()

    def _run(self) -> None:
        if self._prepare and not (self.runs and self.monitor.has_models):
            self.monitor.has_models = self._prepare(self.monitor)
        self.monitor.journal.config = self.config
        self.monitor.poll(self.leaving.is_set)
        self.failed_polls += self.monitor.error is not None
        self.has_work_left |= bool(self.monitor.journal.status.get("rebuilding"))

    def _close(self) -> None:
        self.monitor.close(save=not self.has_lost_lease)

    def _timeout(self) -> float:
        return self.config.sources[self.monitor.name].sample.timeout

    def _moved_at(self) -> float:
        return max(self._started_at, self.monitor.moved_at)


class NotifierWorker(Worker):
    def __init__(self, store: Store, config: Config, lease: Lease, name: str, hurry: bool = False) -> None:
        super().__init__(store, config, lease)
        self.name, self._hurry = name, hurry
        self.delivery = DeliveryWorker(store, config, name, lease, time.time)
        self.retry_at: float | None = None

    def trigger(self) -> BaseTrigger:
        return Every(DELIVERY_SECONDS)

    def _run(self) -> None:
        self.delivery.config = self.config
        self.retry_at = self.delivery.deliver(self._hurry, self._should_stop)

    def _should_stop(self) -> bool:
        self._started_at = time.monotonic()  # asked before each alert, so a long backlog counts as progress
        return self.leaving.is_set()

    def _close(self) -> None:
        self.delivery.close()

    def _timeout(self) -> float:
        return self.config.notifiers[self.name].sample.timeout
