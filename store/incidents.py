"""Incidents, acknowledgements and silences."""

from collections.abc import Sequence

from sqlalchemy import delete, func, insert, select, update

from .database import Database, Row, in_batches
from .schema import incidents, outbox, silences


class Incidents:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(
        self,
        *,
        monitor: str | None = None,
        shard: int | None = None,
        series: Sequence[str] | None = None,
        only_open: bool = False,
        since: float | None = None,
        until: float | None = None,
        limit: int | None = None,
        offset: int = 0,
        words: Sequence[str] = (),
    ) -> list[Row]:
        """Those open at some time from `since` to `until`, oldest first, whose series' key has all the `words`.

        With `limit`, the newest that many, once the newest `offset` have been passed over.
        """
        column, query = incidents.c, select(incidents)
        if monitor is not None:
            query = query.where(column.monitor == monitor)
        if shard is not None:
            query = query.where(column.shard == shard)
        if series is not None:
            query = query.where(column.series.in_(series))
        if only_open:
            query = query.where(column.resolved_at.is_(None))
        if since is not None:
            query = query.where(column.resolved_at.is_(None) | (column.resolved_at >= since))
        if until is not None:
            query = query.where(column.opened_at <= until)
        query = query.where(*(column.series.icontains(word, autoescape=True) for word in words))
        query = query.order_by(column.opened_at.desc(), column.id.desc()).limit(limit).offset(offset or None)
        return self._database.rows(query)[::-1]

    def open_series(self) -> list[Row]:
        """The `shard`, `series` and `severity` of each open incident."""
        column = incidents.c
        query = select(column.shard, column.series, column.severity).where(column.resolved_at.is_(None))
        return self._database.rows(query)

    def starting_with(self, prefix: str) -> list[Row]:
        return self._database.rows(select(incidents).where(incidents.c.id.startswith(prefix, autoescape=True)).limit(5))

    def count_open(self) -> dict[str, int]:
        query = select(incidents.c.monitor, func.count().label("open")).where(incidents.c.resolved_at.is_(None))
        return {row["monitor"]: row["open"] for row in self._database.rows(query.group_by(incidents.c.monitor))}

    def acknowledge(self, ids: Sequence[str], now: float) -> None:
        for batch in in_batches(ids):
            unacknowledged = incidents.c.id.in_(batch) & incidents.c.acked_at.is_(None)
            self._database.change(update(incidents).where(unacknowledged).values(acked_at=now))

    def close(self, incident: Row, now: float, details: Row) -> None:
        """End an incident whose shard is no longer run."""
        changes = {"resolved_at": now, "changed_at": now, "revision": incidents.c.revision + 1, "details": details}
        self._database.change(update(incidents).where(incidents.c.id == incident["id"]).values(changes))

    def silences(self, ending_after: float) -> list[Row]:
        query = select(silences).where(silences.c.ends_at > ending_after)
        return self._database.rows(query.order_by(silences.c.starts_at, silences.c.id))

    def add_silence(self, silence: Row) -> None:
        self._database.change(insert(silences).values(silence))

    def end_silence(self, silence: str, now: float) -> bool:
        ending = update(silences).where(silences.c.id == silence, silences.c.ends_at > now).values(ends_at=now)
        return bool(self._database.change(ending))

    def expire(self, before: float) -> None:
        old = incidents.c.resolved_at.is_not(None) & (incidents.c.changed_at < before)
        with self._database.write() as connection:
            connection.execute(delete(outbox).where(outbox.c.incident.in_(select(incidents.c.id).where(old))))
            connection.execute(delete(incidents).where(old))
            connection.execute(delete(silences).where(silences.c.ends_at < before))
