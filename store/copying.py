"""Copies a whole store, as of one moment, between any two databases."""

from sqlalchemy import func, insert, select

from .database import Database
from .errors import StoreError
from .schema import leases, metadata

# Rows held in memory at a time; a snapshot's block can be megabytes.
ROWS = 500
BLOB_ROWS = 16


def copy(source: Database, target: Database) -> int:
    """Return the number of rows. The target must be empty, and gets everything or nothing. Leases stay behind."""
    tables, copied = [table for table in metadata.sorted_tables if table is not leases], 0
    if source.url == target.url:
        raise StoreError(f"store {source.name} cannot be copied onto itself")
    with target.write() as writing, source.read() as reading:
        if any(writing.execute(select(1).select_from(table).limit(1)).first() for table in tables):
            raise StoreError(f"store {target.name} is not empty; copy into a new database")
        if not source.is_sqlite:
            reading.execution_options(isolation_level="REPEATABLE READ")
        for table in tables:
            batch = BLOB_ROWS if "data" in table.c else ROWS
            for rows in reading.execute(select(table).execution_options(yield_per=batch)).mappings().partitions():
                with target.explained():
                    writing.execute(insert(table), [dict(row) for row in rows])
                copied += len(rows)
            if not target.is_sqlite and (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))
    return copied
