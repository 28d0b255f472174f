"""Keeps a shard's state and its journal in step: apply an entry, stage what it did, commit, save."""

import math
import secrets
from collections.abc import Callable, Iterable
from typing import cast

import structlog

from ...plugins import Source
from ...plugins.units import DAY
from ...store import Commit, Lease, LeaseLostError, ReshardedError, Store
from ...store.history import fresh_rows, key_hash
from ...store.notes import NOTICE, note_row
from ...store.packing import pack
from ...store.readings import Readings
from ...store.rows import Debt, IncidentRow, JournalRow, Life, Manifest, Report, Shard, Status
from ..alerting.messages import notice_rows
from ..config import Config
from ..series.past import Past
from ..text import iso
from . import overview, recovery, saving
from .applying import apply
from .entries import Configure, Entry, Mark, Resume, encode
from .snapshots import FORMAT
from .state import Changes, State, Version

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


class Journal:
    """If a commit fails it is kept, and the next one repeats it. If an entry fails halfway, the state is reloaded."""

    def __init__(self, store: Store, config: Config, shard: Shard, lease: Lease, clock: Callable[[], float]) -> None:
        self.store, self.config, self.shard, self.lease, self.clock = store, config, shard, lease, clock
        self.saves = True
        """False for a backtest, which numbers its versions but never needs one."""
        self.listener: Callable[[Changes], None] | None = None
        self.commit = self._blank_commit()
        self.status = Status()
        self._state: State | None = None
        self._seq = 0
        self._unsaved_entries = self._unsaved_work = 0
        self._overview_at, self._overview_stale = -math.inf, False
        self._untidy = False

    @property
    def is_loaded(self) -> bool:
        return self._state is not None

    @property
    def state(self) -> State:
        return self._state or self._recover()

    def record(self, entry: Entry) -> Changes:
        state, now = self.state, self.clock()
        try:
            self._seq += 1
            self.commit.journal.append(JournalRow(shard=self.shard["id"], seq=self._seq, data=encode(entry, now)))
            self._stage(state, changes := apply(state, self._seq, entry, now))
            if isinstance(entry, Resume):
                self._save(state, "recovery")
        except BaseException:
            self.discard()
            raise
        if self.listener:
            self.listener(changes)
        return changes

    def configure(self, source: Source | None = None) -> None:
        """Journal the monitor's settings, if they are not those in force. The `source` adds its own, if it is known."""
        state, monitor = self.state, self.shard["monitor"]
        self.status["config"] = self.config.identity
        if (alerting := self.config.alerting(monitor)) != self.status.get("alerting"):
            self.status["alerting"] = alerting
            self.commit.outbox += [debt for row in state.tracker.open for debt in _debts(row, alerting["notify"])]
            self.record(Mark())
        # Agents' configs may disagree on the number of shards, so that is the store's to say.
        watch = self.config.monitors[monitor].journalled() | {"shards": self.shard["count"]}
        facts, given = state.facts, source or state.facts
        entry = Configure(watch, given.continuous, dict(given.default_above))
        if entry != Configure(state.watch.journalled(), facts.continuous, facts.default_above):
            self.record(entry)

    def report(self, error: str) -> None:
        """Tell people that the shard cannot run. This needs no state, which may be what is wrong."""
        stored = self.store.shards.get(self.shard["id"])
        if (status := stored["status"] or Status()).get("error") != error:
            alerts = notice_rows(self.config, stored, stored["seq"], [f"The monitor cannot run: {error}"], self.clock())
            self.store.shards.report(self.lease, stored["id"], status | {"error": error}, alerts)

    def discard(self) -> None:
        """Drop the state and all that is uncommitted; the next use loads what the store has."""
        self._state, self.commit = None, self._blank_commit()

    def flush(self, closing: bool = False) -> None:
        state, commit = self.state, self.commit
        wait = OVERVIEW_SECONDS_PER_SERIES * len(state.series)
        if self.saves and self._overview_stale and (closing or abs(self.clock() - self._overview_at) >= wait):
            table = overview.summary(state)
            self.status |= overview.in_force(table)
            commit.overview, self._overview_at, self._overview_stale = pack(*table), self.clock(), False
        if commit == self._blank_commit():
            return
        if not commit.journal:
            self.record(Mark())
        self.status |= overview.status(state)
        commit.columns |= {"status": self.status, "version": state.facts.version}
        if state.facts.periods != self.shard.get("periods"):
            commit.columns["periods"] = state.facts.periods
        try:
            self.store.shards.commit(self.lease, commit)
        except ReshardedError:
            self.discard()
            raise
        self.shard = cast(Shard, {**self.shard, **commit.columns})
        self.commit = self._blank_commit()
        state.past.unsaved.clear()
        _log(self.shard["monitor"], commit)

    def tidy(self, closing: bool = False) -> None:
        """Save the state if that is due, then drop and compact what a new snapshot has made unnecessary."""
        state = self.state
        # Shards get their readings in step, and should not all save at once.
        enough = max((SAVE_READINGS - 2 * (self.shard["number"] % 32)) * len(state.series), FEWEST_TO_SAVE)
        if closing:
            enough = max(CLOSING_READINGS * len(state.series), 1)
        if self.saves and (self._unsaved_work >= enough or self._unsaved_entries >= SAVE_ENTRIES):
            self.record(Mark())
            self._save(state, "stop" if closing else "timer")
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

    def _blank_commit(self) -> Commit:
        return Commit(self.shard["id"], self.shard["epoch"])

    def _stage(self, state: State, changes: Changes) -> None:
        commit, shard, now = self.commit, self.shard["id"], state.now
        self._count(changes)
        if changes.readings:
            commit.history += fresh_rows(shard, self._seq, Readings.joined(changes.readings), now)
        for id, (key, ended_at) in changes.series.items():
            commit.series[id] = Life(shard=shard, id=id, key=key, key_hash=key_hash(key), ended_at=ended_at)
        notifiers = self.config.notified(self.shard["monitor"])
        for id, incident in changes.incidents.items():
            if id not in commit.incidents:
                commit.outbox += _debts(incident, notifiers)
            commit.incidents[id] = {**incident, "shard": shard, "changed_at": now}
        decisions = self.store.notes.unheard(shard, changes.decisions) if changes.is_retold else changes.decisions
        commit.notes += [note_row(shard, self._seq, now, note) for note in (*changes.notices, *decisions)]
        if changes.alerts:
            commit.alerts += notice_rows(self.config, self.shard, self._seq, changes.alerts, now)
        for version in changes.versions if self.saves else []:
            self._save(state, version.reason, version)

    def _count(self, changes: Changes) -> None:
        self._unsaved_entries += 1
        self._unsaved_work += changes.work
        self._overview_stale |= bool(changes.work or changes.series or changes.versions or changes.incidents)

    def _save(self, state: State, reason: str, version: Version | None = None) -> None:
        id, shard, blocks = secrets.token_hex(8), self.shard["id"], saving.dump(state, version is not None)
        checksums, size = self.store.snapshots.write_blocks(self.lease, shard, id, blocks)
        manifest = Manifest(
            id=id,
            shard=shard,
            seq=self._seq,
            version=version and version.number,
            parent=(version and version.number - 1) or None,
            format=FORMAT,
            created_at=self.clock(),
            data_time=state.clock,
            reason=reason,
            fingerprint=state.watch.fingerprint(),
            series=len(state.series),
            bytes=size,
            pinned=False,
            damage=None,
            report=version.report if version else Report(verdicts={}, decisions=[]),
            checksums=checksums,
        )
        self.commit.snapshots.append(manifest)
        self._unsaved_entries = self._unsaved_work = 0
        self._untidy = self._overview_stale = True

    def _recover(self) -> State:
        shard = self.shard = self.store.shards.get(self.shard["id"])
        if shard["number"] >= shard["count"]:
            raise LeaseLostError(f"{self.lease.name} is no longer in use")
        self.status, self._seq, self.commit = shard["status"] or Status(), shard["seq"], self._blank_commit()
        self._unsaved_entries = self._unsaved_work = 0
        state, due = recovery.load(Past(self.store, shard), self._count)
        self._state = state
        for entry in due:
            self.record(entry)
        return state


def _debts(incident: IncidentRow, notifiers: Iterable[str]) -> list[Debt]:
    return [] if incident["minor"] else [Debt(incident=incident["id"], notifier=name) for name in notifiers]


def _log(monitor: str, commit: Commit) -> None:
    for note in commit.notes:
        if note["kind"] == NOTICE:
            log.warning(note["text"], monitor=monitor)
    for manifest in commit.snapshots:
        if manifest["version"]:
            log.debug("model version", monitor=monitor, version=manifest["version"], reason=manifest["reason"])
    for incident in commit.incidents.values():
        times = {"opened_at": iso(incident["opened_at"]), "resolved_at": iso(incident["resolved_at"])}
        log.debug("incident", monitor=monitor, id=incident["id"], series=incident["series"], **times)
