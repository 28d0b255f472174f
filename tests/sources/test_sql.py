import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.dialects import mssql
from support.mariadb import MariaDb
from support.metrics import at, said, triples, within
from support.postgres import free_port

from woodward.plugins import PermanentError, RetryableError
from woodward.plugins.errors import PluginError
from woodward.plugins.sources.sql import Sql, position
from woodward.plugins.sources.sql.database import Database
from woodward.plugins.testing import check_source, poll

START = at("2024-01-13")


class Shop:
    def __init__(self, url):
        self.url, self._engine = url, sa.create_engine(url, poolclass=sa.NullPool)
        self.run("CREATE TABLE sales (id integer, ts timestamp NULL, region text, orders numeric(9, 2))")
        self._ids = iter(range(1, 10**6))

    def run(self, statement, parameters=None):
        with self._engine.begin() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return result.all() if result.returns_rows else None

    def add(self, *rows):
        """Each row is a minute, a region and a value."""
        values = [{"id": next(self._ids), "ts": f"2024-01-13 00:{m:02}:00", "r": r, "v": v} for m, r, v in rows]
        self.run("INSERT INTO sales VALUES (:id, :ts, :r, :v)", values)

    def source(self, query="SELECT * FROM sales;", **options):
        return Sql(url=self.url.replace("+psycopg", ""), query=query, **options)


def expected(*rows):
    return sorted((START + 60 * minute, f'orders{{region="{region}"}}', value) for minute, region, value in rows)


@pytest.fixture(scope="module")
def mariadb(tmp_path_factory):
    with MariaDb(tmp_path_factory.mktemp("mariadb")) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def shop(request, tmp_path):
    if request.param == "sqlite":
        return Shop(f"sqlite:///{tmp_path}/the shop #1.db")
    return Shop(request.getfixturevalue(request.param).fresh_database())


@pytest.mark.parametrize(("column", "size"), [("ts", 2), ("ts", 5), ("id", 5)])
def test_pages_neither_lose_nor_repeat_rows_with_equal_cursor_values(shop, column, size):
    rows = [(minute, region, minute + 0.5) for minute in range(3) for region in "cab"]
    shop.add(*rows)
    assert sorted(triples(check_source(shop.source(cursor_column=column, page_size=size)))) == expected(*rows)


def test_a_row_that_arrives_late_with_the_last_cursor_value_is_read_once(shop):
    shop.add((0, "a", 1), (1, "a", 2))
    source = shop.source(cursor_column="ts")
    first = poll(source)
    shop.add((1, "b", 3), (2, "a", 4))
    second = poll(source, first.cursor)
    assert triples(second) == expected((1, "b", 3), (2, "a", 4))
    assert not poll(source, second.cursor).readings


def test_many_tied_rows_keep_the_cursor_small_and_lose_none(shop, monkeypatch):
    monkeypatch.setattr(position, "MOST_REMEMBERED", 3)
    shop.add(*[(0, region, 1) for region in "abcdef"])
    source = shop.source(cursor_column="ts")
    cursor = poll(source).cursor
    assert len(cursor["seen"].split()) == 1 and not poll(source, cursor).readings
    shop.add((0, "g", 1))
    assert 'orders{region="g"}' in poll(source, cursor).values


def test_parameters_and_the_cursor_are_bound(shop):
    odd = "o'; DROP TABLE sales; --"
    shop.add((0, odd, 1), (1, odd, 2), (1, "b", 3), (2, odd, 4))
    query = "SELECT * FROM sales WHERE region = :region AND ts >= :cursor AND region NOT LIKE '%x' -- why"
    source = shop.source(
        query, cursor_column="ts", start="2024-01-13 00:01:00", parameters={"region": odd}, page_size=1
    )
    assert triples(poll(source)) == expected((1, odd, 2), (2, odd, 4))


def test_a_query_without_a_cursor_is_a_picture_of_the_present(shop):
    shop.add((0, "a", 1), (1, "a", None), (1, "b", 3))
    source = shop.source("SELECT region, count(*) AS n, max(ts) AS last_seen FROM sales GROUP BY region")
    polled = check_source(within(source, now=lambda: 5000.0))
    assert sorted(triples(polled)) == [(5000, 'n{region="a"}', 2), (5000, 'n{region="b"}', 1)]


@pytest.mark.parametrize(
    ("columns", "options", "series"),
    [
        ("region AS metric, orders AS value", {}, ["a"]),
        ("id AS store_id, orders", {}, ['orders{store_id="1"}']),
        ("region, 7 AS till, orders", {"labels": "till"}, ['orders{till="7"}']),
        ("region, CAST(orders AS char(9)) AS n, orders", {"columns": "n"}, ['n{region="a"}']),
    ],
)
def test_names_series_by_columns_and_labels(shop, columns, options, series):
    shop.add((0, "a", 1))
    assert list(poll(shop.source(f"SELECT ts, {columns} FROM sales", cursor_column="ts", **options)).values) == series


def test_times_without_a_zone_are_the_monitors_and_rows_without_one_are_counted(shop):
    shop.add((0, "a", 1))
    shop.run("INSERT INTO sales VALUES (2, NULL, 'a', 2)")
    polled = poll(within(shop.source(cursor_column="id"), timezone=ZoneInfo("Asia/Tokyo")))
    assert [reading.time for reading in polled.readings] == [START - 9 * 3600]
    assert polled.notices[0].skipped == 1 and "not a time" in said(polled)


@pytest.mark.parametrize(
    "query", ["DELETE FROM sales RETURNING id", "WITH d AS (DELETE FROM sales RETURNING id) SELECT * FROM d"]
)
def test_never_writes(shop, query):
    shop.add((0, "a", 1))
    with pytest.raises(PluginError):
        poll(shop.source(query))
    assert shop.run("SELECT count(*) FROM sales") == [(1,)]


def test_a_function_that_writes_is_refused_by_postgresql(postgres):
    shop = Shop(postgres.fresh_database())
    shop.run("CREATE SEQUENCE numbers")
    with pytest.raises(PermanentError, match="read-only"):
        poll(shop.source("SELECT nextval('numbers') AS n"))


def test_a_query_may_have_its_own_with_and_order_by(shop):
    shop.add((1, "a", 2), (0, "a", 1))
    query = "WITH new AS (SELECT * FROM sales) SELECT ts, region, orders FROM new ORDER BY ts DESC"
    assert triples(poll(shop.source(query, cursor_column="ts", page_size=1))) == expected((0, "a", 1), (1, "a", 2))


@pytest.mark.parametrize(
    ("query", "before", "inside"),
    [
        ("SELECT * FROM t order by ts DESC;", "", "SELECT * FROM t"),
        (
            "SELECT a FROM t UNION SELECT a FROM u ORDER /* why */ BY 1 -- (",
            "",
            "SELECT a FROM t UNION SELECT a FROM u",
        ),
        ("SELECT [top], 'top' AS n, t.top FROM t ORDER BY 1", "", "SELECT [top], 'top' AS n, t.top FROM t"),
        ("SELECT TOP 5 * FROM t ORDER BY ts", "", None),
        ("SELECT * FROM t ORDER BY ts OFFSET 5 ROWS", "", None),
        ("SELECT rank() OVER (ORDER BY n) AS r, [order], ') ORDER BY' AS s FROM t", "", None),
        (
            ";WITH a AS (SELECT * FROM t WHERE ts > :cursor) SELECT * FROM a WHERE n > :n ORDER BY ts",
            "WITH a AS (SELECT * FROM t WHERE ts > 3) ",
            "SELECT * FROM a WHERE n > 7",
        ),
    ],
)
def test_sql_server_is_sent_no_with_or_bare_order_by_in_a_subquery(monkeypatch, tmp_path, query, before, inside):
    """Only the statement is checked: the tests have no SQL Server."""
    sent = []

    def execute(statement):
        sent.append(str(statement.compile(dialect=mssql.dialect(), compile_kwargs={"literal_binds": True})))
        return SimpleNamespace(keys=list, all=list)

    monkeypatch.setattr(Database, "_transaction", lambda *_: nullcontext(SimpleNamespace(execute=execute)))
    Database("mssql+pyodbc://127.0.0.1/shop", tmp_path, query, {"n": 7}).page("ts", 3, False, 9, 1)
    assert (
        " ".join(sent[0].split())
        == f"{before}SELECT TOP 9 * FROM ({inside or query} ) AS source WHERE ts > 3 ORDER BY ts"
    )


def test_a_slow_query_is_stopped(shop):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999) "
    endless += "SELECT sum(a.i + b.i + c.i + d.i) AS n FROM n a, n b, n c, n d"
    with pytest.raises(RetryableError, match=r"(interrupted|statement timeout).*`timeout`"):
        poll(shop.source(endless, timeout=0.3))


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("SELECT * FROM nowhere", {}, "nowhere"),
        ("SELECT * FROM sales", {"cursor_column": "tz"}, "tz"),
        ("SELECT * FROM sales", {"labels": "area"}, 'no column "area".*it has id, ts, region, orders'),
        ("SELECT region FROM sales", {}, "found no numbers"),
        ("SELECT id, orders FROM sales", {"cursor_column": "id"}, "`time_column`"),
        ("SELECT :x AS n", {}, "uses :x; give it in `parameters`"),
    ],
)
def test_mistakes_name_their_cause(shop, query, options, message):
    shop.add((0, "a", 1))
    with pytest.raises(PluginError, match=message):
        poll(shop.source(query, **options))


def test_a_relative_sqlite_path_starts_at_the_config_and_is_never_created(tmp_path):
    source = within(Sql(url="sqlite:///shop.db", query="SELECT 1 AS n"), folder=tmp_path)
    with pytest.raises(RetryableError, match="does not exist"):
        poll(source)
    assert not list(tmp_path.iterdir())
    Shop(f"sqlite:///{tmp_path}/shop.db")
    assert poll(source).values == {"n": [1]}


def test_a_server_that_is_down_is_retried_without_showing_the_password():
    pytest.importorskip("psycopg")
    with pytest.raises(RetryableError, match="refused") as raised:
        poll(Sql(url=f"postgresql://me:very-secret@127.0.0.1:{free_port()}/shop", query="SELECT 1"))
    assert "very-secret" not in str(raised.value)


def test_options_are_checked_without_importing_sqlalchemy():
    with pytest.raises(ValidationError, match="`start`"):
        Sql(url="sqlite://", query="SELECT :cursor", cursor_column="ts")
    check = (
        "from woodward.plugins.sources.sql import Sql; Sql(url='sqlite://', query='x'); import sys; print(*sys.modules)"
    )
    assert "sqlalchemy" not in subprocess.check_output([sys.executable, "-c", check], text=True).split()


def test_a_missing_postgresql_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(PermanentError, match=r"woodward\[postgresql\]"):
        poll(Sql(url=f"postgresql://127.0.0.1:{free_port()}/shop", query="SELECT 1 AS n"))
