"""Notifiers that have been deleted from the config while they were still owed something.

Nothing more is sent to one. Its secrets are gone, or were withdrawn on purpose; and if it was only renamed, its resolve
would close the page that its successor has just opened under the same group key.
"""

from collections import defaultdict

import structlog

from ...plugins.units import WEEK
from ...store import Lease, Row, Store
from ...store.notes import NOTICE, note_row
from ...store.outbox import NOTIFIER, notifier_lease
from ..config import Config
from ..text import counted
from .messages import MOST_SHOWN, notice_rows

DELETED = "the notifier was deleted from the config"
# On a shared store, a monitor that last notified it may belong to an agent that is down. That one gets this long.
PATIENCE_SECONDS = WEEK

log = structlog.get_logger()


def close_deleted(store: Store, config: Config, now: float) -> None:
    """What is still open stays owed, so that it fires again if the notifier is put back."""
    for name in _deleted(store, config):
        (owed, _, _), unsent = store.outbox.owed(name), store.outbox.pending(name)
        is_closed = not unsent and all(row["suppressed"] == DELETED and row["resolved_at"] is None for row in owed)
        if not is_closed and (lease := store.leases.acquire(notifier_lease(name))):
            try:
                _close(store, config, lease, name, [row for row in owed if row["group_key"]], unsent, now)
            finally:
                store.leases.release(lease)


def _deleted(store: Store, config: Config) -> list[str]:
    idle = {
        name: seconds for name, seconds in store.leases.idle_seconds(NOTIFIER).items() if name not in config.notifiers
    }
    if not idle or store.database.is_sqlite:
        return list(idle)
    wanted, statuses = store.leases.wanted(), [shard["status"] or {} for shard in store.shards.all()]
    notified = {name for status in statuses for name in status.get("alerting", {}).get("notify", [])}
    unwanted = (name for name in idle if notifier_lease(name) not in wanted)
    return [name for name in unwanted if name not in notified or idle[name] > PATIENCE_SECONDS]


def _close(
    store: Store, config: Config, lease: Lease, name: str, firing: list[Row], unsent: list[Row], now: float
) -> None:
    groups: dict[str, set[str]] = defaultdict(set)
    for row in [*firing, *unsent]:
        groups[row["monitor"]].add(row["group_key"])
    texts, notices, notes = {monitor: _text(name, sorted(keys)) for monitor, keys in groups.items()}, [], []
    for monitor, text in texts.items():
        shard = store.shards.all(monitor)[0]
        notes.append(note_row(shard["id"], shard["seq"], now, {"time": now, "kind": NOTICE, "text": text}))
        notices += notice_rows(config, shard, shard["seq"], [text], now) if monitor in config.monitors else []
    store.outbox.abandon(lease, name, DELETED, notices, notes)
    for monitor, text in texts.items():
        log.warning(text, monitor=monitor)


def _text(name: str, keys: list[str]) -> str:
    shown = ", ".join(keys[:MOST_SHOWN]) + (" and more" if len(keys) > MOST_SHOWN else "")
    return (
        f'The notifier "{name}" was deleted from the config with {counted(len(keys), "alert")} still firing or unsent '
        f"(group key {shown}). It is sent nothing more, not even a resolve, so close what is open at its receiver."
    )
