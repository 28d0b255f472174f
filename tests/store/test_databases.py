"""Databases as they are found in the field: old, oddly encoded, and another user's."""

import os
import re
import signal
import sqlite3
import subprocess

import pytest
import sqlalchemy as sa
from support.project import START, WOODWARD, Project, wait_for
from support.released import Released

from woodward.agent.daemon.agent import Agent
from woodward.plugins import PermanentError
from woodward.plugins.sources.sql import Sql
from woodward.plugins.testing import poll
from woodward.store import Store

# What SQLite has learned since 3.34, which is RHEL 9's.
TOO_NEW = re.compile(
    r"\b(RETURNING|MATERIALIZED|STRICT|DROP COLUMN|DISTINCT FROM|(RIGHT|FULL)( OUTER)? JOIN)\b|->"
    r"|\b(unixepoch|timediff|concat|concat_ws|string_agg|format|octet_length|floor|ceil|ln|log|pow|power|sqrt)\(",
    re.IGNORECASE,
)
SERVICE = 61234


@pytest.mark.usefixtures("kernels")
def test_no_statement_is_too_new_for_sqlite_3_34(tmp_path, monkeypatch):
    statements = set()

    def note(_, __, statement, *___):
        statements.add(statement)

    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        with Released(tmp_path, "sqlite://", "killed") as site:
            site.poll()
            site.store.leases.renew([site.store.leases.acquire("a")], [])
            site.store.expire(0)
            site.stop()
            site.cli("retrain", "-m", "web")
            site.cli("db", "backup", "backup.db")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert any(statement.startswith("INSERT INTO commands") for statement in statements)
    assert [statement for statement in statements if TOO_NEW.search(statement)] == []


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("table", ["leases", "journal"])
def test_a_store_that_refuses_the_agents_statements_makes_it_unhealthy(on_each_store, table):
    project = on_each_store
    project.configure(every=1)
    database = project.store.database
    database.take_sole_use()
    agent = Agent(project.store, project.config)
    database.change(sa.text(f"ALTER TABLE {table} RENAME TO elsewhere"))
    agent.start()
    try:
        assert table in wait_for(agent.unhealthy)
        database.change(sa.text(f"ALTER TABLE elsewhere RENAME TO {table}"))
        wait_for(lambda: agent.unhealthy() is None)
    finally:
        agent.stop()


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "EUC_JP"])
def test_any_text_is_kept_in_any_encoding(tmp_path, postgres, encoding):
    names = ["Zürich", "東京", "大阪 ¥ 🙂", "\x1a006771"]
    with Project(tmp_path, store=postgres.fresh_database(encoding)) as project:
        project.write(monitors={"Łódź": project.settings["monitors"]["m"] | {"above": 150}})
        project.feed({name: [100, 200] for name in names})
        (alert,) = project.poll()
        assert alert["monitor"] == "Łódź"
        assert len({incident["series"] for incident in alert["incidents"]}) == len(names)
        stored = project.rows("incidents")
        assert {row["series"] for row in stored} == {incident["series"] for incident in alert["incidents"]}
        assert [row["series"] for row in project.store.incidents.find(series=["東京"])] == ["東京"]
        for words, found in ("ZÜRICH", names[:1]), ("łódź 京", names[1:2]), ("🙂 ¥", names[2:3]), ("서울", []):
            assert [row["series"] for row in project.rows("incidents", "--search", words)] == found
        assert "no incident has the id 서울" in project.cli("incidents", "서울", fails=True)

        project.crash()
        project.feed({name: [100] * 5 for name in names})
        assert [alert["kind"] for alert in project.poll()] == ["resolved"]
        stored = project.rows("incidents")
        project.cli("db", "backup", tmp_path / "backup.db")
        project.write(store="sqlite:///backup.db")
        assert project.rows("incidents") == stored


@pytest.mark.parametrize(
    ("encoding", "written_as", "asked"),
    [("LATIN1", "LATIN1", ""), ("SQL_ASCII", "UTF8", ""), ("SQL_ASCII", "LATIN1", "?client_encoding=LATIN1")],
)
def test_the_sql_source_reads_any_encoding(postgres, encoding, written_as, asked):
    url = postgres.fresh_database(encoding)
    with sa.create_engine(f"{url}?client_encoding={written_as}", poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE stock AS SELECT 'Zürich' AS city, 7 AS stück")
    (reading,) = poll(Sql(url=url + asked, query="SELECT * FROM stock WHERE city <> 'Köln'")).readings
    assert (reading.name, reading.labels, reading.value) == ("stück", {"city": "Zürich"}, 7)
    if asked:
        with pytest.raises(PermanentError, match="client_encoding"):
            poll(Sql(url=url, query="SELECT city, 1 AS n FROM stock"))
    if encoding == "LATIN1":
        with pytest.raises(PermanentError, match="cannot hold that character"):
            poll(Sql(url=url, query="SELECT * FROM stock WHERE city <> '東京'"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_an_interrupted_backup_leaves_nothing(tmp_path, postgres, number):
    with Project(tmp_path, store=postgres.fresh_database()) as project, project.store.database.write() as connection:
        connection.exec_driver_sql("LOCK TABLE snapshots")
        (backups := tmp_path / "backups").mkdir()
        backup = subprocess.Popen(
            [*WOODWARD, "db", "backup", backups / "new.db", "-c", project.path],
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        )
        wait_for(lambda: connection.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted").first())
        assert list(backups.iterdir())
        backup.send_signal(number)
        assert backup.wait(60) != 0
    assert list(backups.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_root_makes_for_a_service_is_the_services(project, tmp_path_factory):
    os.chown(project.folder, SERVICE, SERVICE)
    with Store(project.settings["store"], project.folder) as store:
        store.database.take_sole_use()
        store.shards.register("m", 1, None)
        store.shards.queue(store.shards.get(1), {}, START)
        made = [project.folder / "state", *(project.folder / "state").iterdir()]
        project.cli("db", "backup", backup := tmp_path_factory.mktemp("backups") / "new.db")
        assert {path.stat().st_uid for path in [*made, backup]} == {SERVICE}
