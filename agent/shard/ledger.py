"""Keeps a shard's state and its journal in step: apply an entry, stage what it did, commit, save."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import structlog

from ...plugins.units import DAY
from ...store import Commit, Lease, Row, Store
from ...store.history import fresh_rows, key_hash
from ...store.notes import NOTICE, note_row
from ...store.packing import Arrays, pack
from ...store.readings import Readings
from ..alerting.messages import notice_rows
from ..config import Config
from ..text import iso
from . import entries, loading, overview, recovery, saving
from .blocks import FORMAT
from .past import Past
from .state import Changes, State

# The state is saved after this many readings a series, which bounds both a replay and the uncompacted history.
SAVE_READINGS = 256
FEWEST_TO_SAVE = 20_000
SAVE_ENTRIES = 2000
# At a clean stop, less work than this is quicker to replay than to save.
CLOSING_READINGS = 8
# An overview costs as much as a few readings of every series, so a large monitor refreshes it less often.
OVERVIEW_SECONDS_PER_SERIES = 0.006
# An import that was staged and never applied is dropped after this long.
STAGING_SECONDS = DAY
ROUTINE_REASONS = "first training", "schedule"

log = structlog.get_logger()


@dataclass
class Unsaved:
    """What has happened since the newest snapshot."""

    entries: int = 0
    work: int = 0


class Ledger:
    """If a commit fails it is kept, and the next one repeats it. If an entry fails halfway, the state is reloaded."""

    def __init__(self, store: Store, config: Config, shard: Row, lease: Lease, clock: Callable[[], float]) -> None:
        self.store, self.config, self.shard, self.lease, self.clock = store, config, shard, lease, clock
        self.saves = True
        """False for a backtest, which numbers its versions but never needs one."""
        self.listener: Callable[[Changes], None] | None = None
        self.commit = Commit(shard["id"])
        self.status: Row = {}
        self._state: State | None = None
        self._seq = 0
        self._unsaved = Unsaved()
        self._overview_at, self._overview_stale = -np.inf, False
        self._untidy = False

    @property
    def is_loaded(self) -> bool:
        return self._state is not None

    @property
    def state(self) -> State:
        return self._state or self._recover()

    def record(self, entry: Row, arrays: Arrays | None = None) -> Changes:
        state, entry, arrays = self.state, {"now": self.clock()} | entry, arrays or {}
        try:
            self._seq += 1
            changes = entries.apply(state, self._seq, entry, arrays)
            self.commit.journal.append({"shard": self.shard["id"], "seq": self._seq, "data": pack(entry, arrays)})
            self._stage(state, changes)
        except BaseException:
            self.discard()
            raise
        if self.listener:
            self.listener(changes)
        return changes

    def configure(self, continuous: bool | None = None) -> None:
        """Journal the monitor's settings, if they are not those in force. `continuous` is the source's, if known."""
        state, watch = self.state, self.config.monitors[self.shard["monitor"]].journalled()
        if (alerting := self.config.alerting(self.shard["monitor"])) != self.status.get("alerting"):
            self.status["alerting"] = alerting
            ids = [incident["id"] for kinds in state.book.open.values() for incident in kinds.values()]
            self.commit.outbox += [{"incident": id, "notifier": name} for id in ids for name in alerting["notify"]]
            self.record({"op": "mark"})
        continuous = state.facts.continuous if continuous is None else continuous
        if (watch, continuous) != (state.watch.journalled(), state.facts.continuous):
            self.record({"op": "configure", "watch": watch, "continuous": continuous})

    def report(self, error: str) -> None:
        """Tell people that the shard cannot run. This needs no state, which may be what is wrong."""
        stored = self.store.shards.get(self.shard["id"])
        if stored["status"] is None or stored["status"].get("error") != error:
            text = f"The monitor cannot run: {error}"
            alerts = notice_rows(self.config, stored, stored["seq"], [text], self.clock())
            self.store.shards.report(self.lease, stored["id"], (stored["status"] or {}) | {"error": error}, alerts)

    def discard(self) -> None:
        """Drop the state and all that is uncommitted; the next use loads what the store has."""
        self._state, self.commit = None, Commit(self.shard["id"])

    def flush(self, closing: bool = False) -> None:
        state, commit = self.state, self.commit
        wait = OVERVIEW_SECONDS_PER_SERIES * len(state.series)
        if self.saves and self._overview_stale and (closing or abs(self.clock() - self._overview_at) >= wait):
            rows = overview.summary(state)
            self.status |= overview.in_force(rows)
            commit.overview, self._overview_at, self._overview_stale = pack(rows), self.clock(), False
        if commit == Commit(self.shard["id"]):
            return
        if not commit.journal:
            self.record({"op": "mark"})
        self.status |= overview.status(state)
        commit.columns |= {"status": self.status, "version": state.facts.version}
        self.store.shards.commit(self.lease, commit)
        self.shard |= commit.columns
        self.commit = Commit(self.shard["id"])
        state.past.unsaved.clear()
        _log(self.shard["monitor"], commit)

    def tidy(self, closing: bool = False) -> None:
        """Save the state if that is due, then drop and compact what a new snapshot has made unnecessary."""
        state, unsaved = self.state, self._unsaved
        enough = max(SAVE_READINGS * len(state.series), FEWEST_TO_SAVE)
        if closing:
            enough = max(CLOSING_READINGS * len(state.series), 1)
        if self.saves and (unsaved.work >= enough or unsaved.entries >= SAVE_ENTRIES):
            self.record({"op": "mark"})
            self._save(state, {"reason": "stop" if closing else "timer"})
        self.flush(closing)
        if self._untidy:
            store, shard, now = self.store, self.shard["id"], self.clock()
            newest = store.snapshots.prune(
                self.lease, shard, self.config.file.retention.versions, ROUTINE_REASONS, now - STAGING_SECONDS
            )
            store.history.compact(self.lease, shard, newest, now)
            if state.facts.horizon is not None:
                with store.leases.write(self.lease) as connection:
                    store.history.expire(connection, shard, state.facts.horizon, now - state.watch.keep_history)
            self._untidy = False

    def _stage(self, state: State, changes: Changes) -> None:
        commit, shard, now = self.commit, self.shard["id"], state.now
        self._count(changes)
        if changes.readings:
            commit.history += fresh_rows(shard, self._seq, Readings.joined(changes.readings), now)
        for id, (key, ended_at) in changes.series.items():
            commit.series[id] = {"shard": shard, "id": id, "key": key, "key_hash": key_hash(key), "ended_at": ended_at}
        notifiers = self.config.notified(self.shard["monitor"])
        for id, incident in changes.incidents.items():
            if id not in commit.incidents:
                commit.outbox += [{"incident": id, "notifier": notifier} for notifier in notifiers]
            commit.incidents[id] = incident | {"shard": shard, "changed_at": now}
        commit.notes += [note_row(shard, self._seq, now, note) for note in changes.notes]
        if changes.notices:
            commit.alerts += notice_rows(self.config, self.shard, self._seq, changes.notices, now)
        for version in changes.versions if self.saves else []:
            self._save(state, version | {"parent": version["version"] - 1 or None})

    def _count(self, changes: Changes) -> None:
        self._unsaved.entries += 1
        self._unsaved.work += changes.work
        self._overview_stale |= bool(changes.work or changes.series or changes.versions or changes.incidents)

    def _save(self, state: State, fields: Row) -> None:
        snapshot, shard = secrets.token_hex(8), self.shard["id"]
        written = self.store.snapshots.write_blocks(
            self.lease, shard, snapshot, saving.dump(state, "version" in fields)
        )
        manifest = {
            **{"id": snapshot, "shard": shard, "seq": self._seq, "format": FORMAT, "created_at": self.clock()},
            **{"version": None, "parent": None, "data_time": state.clock, "report": {}},
            **{"fingerprint": state.watch.fingerprint(), "series": len(state.series)},
        }
        self.commit.snapshots.append(manifest | written | fields)
        self._unsaved, self._untidy = Unsaved(), True

    def _recover(self) -> State:
        self.shard, self._unsaved = self.store.shards.get(self.shard["id"]), Unsaved()
        self.status, self._seq = {"clock": None} | (self.shard["status"] or {}), self.shard["seq"]
        loaded = loading.load(Past(self.store, self.shard), self._count)
        resuming = None if loaded.is_current else recovery.resuming(self.store, self.shard["id"], self.status)
        self._state = loaded.state
        if resuming:
            self.record(resuming)
            self._save(loaded.state, {"reason": "recovery"})
        if loaded.active_is_damaged:
            self.record({"op": "replace"})
        if loaded.problems:
            self.record({"op": "notices", "skipped": 0, "notices": [(" ".join(loaded.problems), True)]})
        return loaded.state


def _log(monitor: str, commit: Commit) -> None:
    for note in commit.notes:
        if note["kind"] == NOTICE:
            log.warning(note["text"], monitor=monitor)
    for manifest in commit.snapshots:
        if manifest["version"]:
            log.debug("model version", monitor=monitor, version=manifest["version"], reason=manifest["reason"])
    for incident in commit.incidents.values():
        times = {name: iso(incident[name]) for name in ("opened_at", "resolved_at")}
        log.debug("incident", monitor=monitor, id=incident["id"], series=incident["series"], **times)
