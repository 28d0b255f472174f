"""The agent: takes its share of the leases, and keeps a scheduled worker on each."""

import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from datetime import UTC, datetime

import structlog
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from ...plugins.units import HOUR
from ...store import Lease, LeaseLostError, Store, StoreError
from ...store.leases import LEASE_SECONDS, RENEWAL_SECONDS
from ...store.outbox import notifier_lease
from ...store.rows import Shard
from ..alerting.deleted import close_deleted
from ..config import Config
from ..text import counted
from .compiling import prepare
from .heartbeat import HEARTBEAT_SECONDS, send_heartbeat
from .sharing import as_they_are_now, assign, shards_of
from .triggers import Every
from .workers import STOP_SECONDS, STUCK_SECONDS, NotifierWorker, ShardWorker, Worker, is_fault

COMMAND_CHECK_SECONDS = 1.0
EXPIRY_SECONDS = HOUR
DELETED_CHECK_SECONDS = 30.0
# Threads start only as needed. There must be one for every job, or a hung plugin would hold up others.
MOST_THREADS = 4096

log = structlog.get_logger()


class Agent:
    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        self.workers: dict[str, Worker] = {}
        self.store_problem: str | None = None
        self._is_broken = False
        self._shards = shards_of(store, config)
        self._lock = threading.RLock()
        self._stopping = False
        self._balanced_at = time.monotonic()
        self._cautious_until = 0.0
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(MOST_THREADS)},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
            timezone=UTC,
        )

    def start(self) -> None:
        self._scheduler.start()
        self.balance()
        self._schedule_upkeep()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self._scheduler.shutdown(wait=False)
            workers = list(self.workers.values())
        with futures.ThreadPoolExecutor(MOST_THREADS) as pool:
            list(pool.map(lambda worker: worker.close(STOP_SECONDS), workers))
        with suppress(StoreError):
            self.store.leases.leave()

    def reload(self, config: Config) -> None:
        """Monitors that are still there keep their state, and plugins whose options are the same their instances."""
        shards = shards_of(self.store, config)
        with self._lock:
            old, self.config, self._shards = self.config, config, shards
            wants = self._wants()
            for name, worker in self.workers.items():
                if name not in wants:
                    self._dismiss(worker)
                elif not worker.leaving.is_set():
                    worker.config = config
                    if isinstance(worker, ShardWorker) and _differs(old, config, worker.monitor.name):
                        self._schedule_runs(worker)
        self.balance()

    def reschedule(self) -> None:
        """Start every schedule afresh. APScheduler follows the wall clock, and would sit out a step backwards."""
        with self._lock:
            self._schedule_upkeep()
            for worker in self.workers.values():
                if not worker.leaving.is_set():
                    self._schedule_runs(worker)

    def balance(self) -> None:
        with self._lock:
            try:
                if not self._stopping:
                    self._balance()
            except StoreError as error:
                if str(error) != self.store_problem:
                    log.error(str(error))
                # Once the store is back, the others need time to renew leases that ran out through no fault of theirs.
                self.store_problem, self._cautious_until = str(error), time.monotonic() + LEASE_SECONDS
                self._is_broken = is_fault(error)
            else:
                self.store_problem, self._is_broken = None, False
            self._balanced_at = time.monotonic()

    @property
    def shard_workers(self) -> list[ShardWorker]:
        return [worker for worker in list(self.workers.values()) if isinstance(worker, ShardWorker)]

    def unhealthy(self) -> str | None:
        """Why work stands still through a fault of the agent's own. An outage elsewhere is not that."""
        if time.monotonic() - self._balanced_at > STUCK_SECONDS:
            return "the scheduler has stalled"
        if self._is_broken:
            return self.store_problem
        if (shards := self.shard_workers) and all(worker.is_broken for worker in shards):
            return f"nothing is watched: {shards[0].problem}"
        return next((f"{name} is stuck" for name, worker in list(self.workers.items()) if worker.is_stuck), None)

    def unready(self) -> str | None:
        waiting = (w.problem or f"{w.lease.name} is starting" for w in self.shard_workers if w.problem or not w.runs)
        return self.unhealthy() or self.store_problem or next(waiting, None)

    def summary(self) -> str:
        monitors = [worker.monitor for worker in self.shard_workers]
        series = sum(monitor.journal.status.get("series", 0) for monitor in monitors)
        text = f"Watching {counted(series, 'series')} in {counted(len({m.name for m in monitors}), 'monitor')}"
        failing = ", ".join(sorted({monitor.name for monitor in monitors if monitor.error}))
        return "; ".join(filter(None, [text, failing and f"failing: {failing}", self.unready()]))

    def _wants(self) -> dict[str, Shard | str]:
        return {**self._shards, **{notifier_lease(name): name for name in self.config.notifiers}}

    def _balance(self) -> None:
        if not self.store.database.is_sqlite:
            self._shards = as_they_are_now(self.store, self._shards)
        leases, wants, workers = self.store.leases, self._wants(), list(self.workers.values())
        kept = leases.renew([worker.lease for worker in workers], list(wants))
        is_alone = self.store.database.is_sqlite
        assigned = dict.fromkeys(wants, leases.holder) if is_alone else assign(leases.live())
        for worker in workers:
            worker.has_lost_lease |= worker.lease not in kept
            is_anothers = assigned.get(worker.lease.name, leases.holder) != leases.holder
            if worker.has_lost_lease or is_anothers or worker.lease.name not in wants:
                self._dismiss(worker)
        for name, subject in wants.items():
            mine = assigned.get(name) == leases.holder and (is_alone or time.monotonic() >= self._cautious_until)
            if mine and name not in self.workers and (lease := leases.acquire(name)):
                self._employ(lease, subject)

    def _employ(self, lease: Lease, subject: Shard | str) -> None:
        if isinstance(subject, str):
            worker = NotifierWorker(self.store, self.config, lease, subject)
        else:
            worker = ShardWorker(self.store, self.config, lease, self.store.shards.get(subject["id"]), prepare)
        self.workers[lease.name] = worker
        self._schedule_runs(worker)
        log.debug("took up", work=lease.name)

    def _dismiss(self, worker: Worker) -> None:
        """Its lease is renewed until it has saved and let go."""

        def finish() -> None:
            worker.close()
            log.info("gave up", work=worker.lease.name)
            with self._lock:
                del self.workers[worker.lease.name]
            self._close_deleted()

        if not worker.leaving.is_set():
            worker.leaving.set()
            with suppress(JobLookupError):
                self._scheduler.remove_job(worker.lease.name)
            self._scheduler.add_job(finish)

    def _schedule(self, name: str, work: Callable[[], object], trigger: BaseTrigger | None, at_once: int = 1) -> None:
        now = datetime.now(UTC)
        self._scheduler.add_job(work, trigger, id=name, replace_existing=True, next_run_time=now, max_instances=at_once)

    def _schedule_runs(self, worker: Worker) -> None:
        self._schedule(worker.lease.name, worker.run, worker.trigger(), worker.RUNS_AT_ONCE)

    def _schedule_upkeep(self) -> None:
        self._schedule("leases", self.balance, Every(RENEWAL_SECONDS))
        self._schedule("commands", self._check_commands, Every(COMMAND_CHECK_SECONDS))
        self._schedule("expiry", self._expire, Every(EXPIRY_SECONDS))
        self._schedule("deletions", self._close_deleted, Every(DELETED_CHECK_SECONDS))
        self._schedule("heartbeat", self._heartbeat, Every(HEARTBEAT_SECONDS))

    def _check_commands(self) -> None:
        workers = {worker.monitor.journal.shard["id"]: worker for worker in self.shard_workers}
        with suppress(StoreError):
            queued = {command["shard"] for command in self.store.shards.queued(list(workers))}
            for shard, worker in workers.items():
                if (shard in queued or worker.has_work_left) and not self._stopping:
                    self._schedule(f"attend/{shard}", worker.attend, None)

    def _expire(self) -> None:
        with suppress(StoreError):
            self.store.expire(time.time() - self.config.file.retention.incidents)

    def _close_deleted(self) -> None:
        """Not while a worker is leaving, since it may be that notifier's, with an alert on its way."""
        with self._lock, suppress(StoreError, LeaseLostError):
            if not (self._stopping or any(worker.leaving.is_set() for worker in self.workers.values())):
                close_deleted(self.store, self.config, time.time())

    def _heartbeat(self) -> None:
        if not (self.unhealthy() or self.store_problem or any(w.problem for w in list(self.workers.values()))):
            send_heartbeat(self.config)


def _differs(old: Config, new: Config, monitor: str) -> bool:
    return (old.monitors[monitor], old.sources[monitor]) != (new.monitors[monitor], new.sources[monitor])
