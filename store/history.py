"""The readings of the past, for charts, retraining and telling a repeated row from a new one.

A commit writes *fresh* rows, one for each band of `BAND` series ids, under a negative block number. Compaction moves
them into *chunks* that hold a long stretch of `BLOCK` series each. A later journal entry wins for a series and time.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, func, insert, select

from .database import Database, Row, fetch, in_batches
from .errors import DamagedError
from .leases import Lease, Leases
from .readings import Readings, decode, encode
from .schema import history, series, shards

# Small enough that a chart decodes little of other series, large enough that they share their times' cost.
BLOCK = 8
BAND = 512
# A chunk with fewer readings is rewritten with the next ones; one with more would make a short chart read too much.
SMALL_CHUNK = 2048
LARGE_CHUNK = 16384
_ALL = np.empty(0, np.int64)


def key_hash(key: str) -> int:
    return zlib.crc32(key.encode())


def fresh_rows(shard: int, seq: int, readings: Readings, now: float) -> list[Row]:
    return [_row(shard, -1 - band, seq, part, now) for band, part in _split(readings.settled(), BAND)]


class History:
    def __init__(self, database: Database, leases: Leases) -> None:
        self._database, self._leases = database, leases

    def lives(self, monitor: str, site: str, keys: Sequence[str]) -> list[Row]:
        """Where these series have been kept: a series gets a new id when it returns or moves to another shard.

        Each row has its shard's `clock`, which is None before the first reading.
        """
        homes = select(shards.c.id, shards.c.status).where(shards.c.monitor == monitor, shards.c.site == site)
        wanted = set(keys)
        with self._database.read() as connection:
            clocks = {id: (status or {}).get("clock") for id, status in connection.execute(homes)}
            found = [
                row
                for batch in in_batches(list(set(map(key_hash, wanted))))
                for row in fetch(connection, select(series).where(series.c.key_hash.in_(batch)))
            ]
        return [
            row | {"clock": clocks[row["shard"]]} for row in found if row["key"] in wanted and row["shard"] in clocks
        ]

    def read(self, shard: int, ids: NDArray[np.int64], start: float, end: float, before: int | None = None) -> Readings:
        """The readings of `ids` from `start` to `end` inclusive, as they were `before` that journal entry."""
        blocks = [*np.unique(ids // BLOCK).tolist(), *(-1 - np.unique(ids // BAND)).tolist()]
        query = select(history.c.seq, history.c.id, history.c.data).where(
            history.c.shard == shard, history.c.last_time >= start, history.c.first_time <= end
        )
        if before is not None:
            query = query.where((history.c.seq < before) | (history.c.block >= 0))
        parts: list[tuple[tuple[int, int], Readings]] = []
        with self._database.read() as connection:
            for batch in in_batches(blocks):
                for seq, row, data in connection.execute(query.where(history.c.block.in_(batch))):
                    parts.append(((seq, row), _readable(data, ids)))
        found = Readings.joined([part for _, part in sorted(parts, key=lambda part: part[0])])
        return found.take((found.times >= start) & (found.times <= end)).settled()

    def compact(self, lease: Lease, shard: int, through: int, now: float) -> None:
        """Move fresh rows up to journal entry `through` into chunks, a band at a time."""
        fresh = (history.c.shard == shard) & (history.c.block < 0) & (history.c.seq <= through)
        small = select(history.c.block, func.max(history.c.id).label("id")).group_by(history.c.block)
        small = small.where(history.c.shard == shard, history.c.count < SMALL_CHUNK)
        last_small = {row["block"]: row["id"] for row in self._database.rows(small)}
        for row in self._database.rows(select(history.c.block).where(fresh).distinct()):
            band, own = -1 - row["block"], fresh & (history.c.block == row["block"])
            blocks = range(band * BAND // BLOCK, (band + 1) * BAND // BLOCK)
            theirs = history.c.id.in_([last_small[block] for block in blocks if block in last_small])
            with self._database.read() as connection:
                tails = {tail["block"]: tail for tail in fetch(connection, select(history).where(theirs))}
                blobs = connection.scalars(select(history.c.data).where(own).order_by(history.c.seq))
                readings = Readings.joined([_readable(data, _ALL) for data in blobs]).settled()
            chunks, merged = _chunks(shard, through, readings, tails, now)
            with self._leases.write(lease) as connection:
                connection.execute(delete(history).where(own))
                connection.execute(delete(history).where(history.c.id.in_(merged)))
                if chunks:
                    connection.execute(insert(history), chunks)

    def expire(self, connection: Connection, shard: int, older_than: float, written_before: float) -> None:
        old = (history.c.last_time < older_than) & (history.c.written_at < written_before)
        connection.execute(delete(history).where(history.c.shard == shard, history.c.block >= 0, old))
        kept = select(history.c.id).where(history.c.shard == shard, history.c.block == series.c.id // BLOCK).exists()
        connection.execute(delete(series).where(series.c.shard == shard, series.c.ended_at < older_than, ~kept))


def _readable(data: bytes, ids: NDArray[np.int64]) -> Readings:
    """A damaged row is a gap in the past. It must not stop the present from being watched."""
    try:
        return decode(data, ids)
    except DamagedError:
        return Readings.joined([])


def _chunks(
    shard: int, seq: int, readings: Readings, tails: Mapping[int, Row], now: float
) -> tuple[list[Row], list[int]]:
    chunks, merged = [], []
    for block, part in _split(readings, BLOCK):
        if tail := tails.get(block):
            part = Readings.joined([_readable(tail["data"], _ALL), part]).settled()
            merged.append(tail["id"])
        pieces = np.array_split(np.argsort(part.times, kind="stable"), -(-len(part.ids) // LARGE_CHUNK))
        chunks += [_row(shard, block, seq, part.take(np.sort(piece)), now) for piece in pieces]
    return chunks, merged


def _split(readings: Readings, width: int) -> Iterator[tuple[int, Readings]]:
    """Settled readings, by runs of `width` ids."""
    runs, starts = np.unique(readings.ids // width, return_index=True)
    for run, start, end in zip(runs.tolist(), starts, [*starts[1:], None], strict=False):
        yield run, readings.take(slice(start, end))


def _row(shard: int, block: int, seq: int, readings: Readings, now: float) -> Row:
    return {
        "shard": shard,
        "block": block,
        "seq": seq,
        "first_time": float(readings.times.min()),
        "last_time": float(readings.times.max()),
        "count": len(readings.ids),
        "written_at": now,
        "data": encode(readings),
    }
