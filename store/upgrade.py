"""Brings a store's tables to this release's revision, and refuses a store from a later one."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from .. import migrations
from .database import Database
from .errors import TooNewError
from .schema import metadata

# Any fixed number: agents that start together queue on it, so that one migrates.
_MIGRATION_LOCK = 0x776F6F64


def upgrade(database: Database) -> str | None:
    """Return the revision that was found; None for an empty database."""
    with database.read() as connection:
        found = _revision(database, connection)
    if found == migrations.REVISIONS[-1]:
        return found
    if database.is_sqlite and not database.path:  # in memory: it will never need a migration
        with database.write() as connection:
            metadata.create_all(connection, checkfirst=False)
        return None
    from alembic import command  # slow to import, and rarely needed
    from alembic.config import Config

    if database.path:
        with database.read() as connection:
            connection.execution_options(bare=True).exec_driver_sql("PRAGMA journal_mode=WAL")
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _MIGRATION_LOCK})
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")
    return found


def _revision(database: Database, connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in migrations.REVISIONS:
        raise TooNewError(
            f"store {database.name}: its tables are at revision {found}, from a newer release of Woodward or from "
            "another program; it was left untouched. Upgrade Woodward, or use another store"
        )
    return found
