"""What other tools export, with the bad moment where a reader is likeliest to lose it."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.metrics import at, drop, said, triples

from woodward.plugins.sources.csv import Csv, text
from woodward.plugins.testing import poll

START = 1_700_000_000


@pytest.fixture
def read(tmp_path):
    return lambda content, **options: poll(Csv(path=drop(tmp_path / "data.csv", content), **options))


@pytest.fixture
def follow(tmp_path):
    """Appends to a file of the folder, and polls that as after a restart."""
    stored = [None]

    def follow(content, name="data.csv", **options):
        with (tmp_path / name).open("a") as file:
            file.write(content)
        polled = poll(Csv(path=tmp_path, settle=0, **options), stored[0])
        stored[0] = polled.cursor
        return polled

    return follow


def column(cells, name="n", first=0):
    rows = "".join(f'{START + 60 * n},"{cell}"\n' for n, cell in enumerate(cells, first))
    return rows if first else f"time,{name}\n{rows}"


def bad_rows(polled):
    return sum(notice.skipped for notice in polled.notices)


@pytest.mark.parametrize(
    "cells",
    [
        {"315 ms": 315, "900 ms": 900, "2.41 s": 2410, "1.50 min": 90_000, "850 µs": 0.85, "0": 0},
        {"1.5s": 1.5, "12.25s": 12.25, "980ms": 0.98, "1m30.5s": 90.5, "1h2m3s": 3723},
        {"5 hours": 5, "7 hours": 7, "1 hour": 1, "2 days": 48},
        {"631": 631, "4.83 K": 4830, "1.20 Mil": 1.2e6, "3 Bil": 3e9, "-1.1k": -1100, "900": 900, "1.5B": 1.5e9},
        {"1.20 K": 1200, "3.40 K": 3400, "950": 950, "2M": 2e6},
        {"900 MiB": 900, "950 MiB": 950, "1.50 GiB": 1536, "512 KiB": 0.5, "0 B": 0},
        {"648B": 648, "12B": 12, "1.2kB": 1200, "3MB": 3e6},
        {"512.00B": 0.512, "1.50KB": 1.5, "2.00KB": 2},
        {"512Mi": 2**29, "1Gi": 2**30},
        {"800 kb/s": 800, "900 kb/s": 900, "1.2 Mb/s": 1200, "2 Gbps": 2e6},
        {"900 req/s": 900, "950 req/s": 950, "1.20K req/s": 1200},
        {"900 W": 900, "950 W": 950, "1.2 kW": 1200, "500 mW": 0.5},
        {"$900": 900, "$1.2K": 1200, "($3.5M)": -3.5e6, "$2B": 2e9},
        {"900,50 €": 900.5, "1,2 Mio. €": 1.2e6, " -   € ": 0},
        {" $4,416.42 ": 4416.42, " $-   ": 0, " $(12.00)": -12, "$ -": 0, " $    7.00 ": 7},
        {" 4,416.42 ": 4416.42, " -   ": 0},
        {"00:02:30": 150, "<00:00:01": 1, "26:00:00.5": 93600.5, "2:30": 150, "-00:01:00": -60},
        {"1 day 02:00:00": 93600, "0 days 00:02:30": 150, "2 days, 0:00:01": 172801, "1.00:00:00": 86400},
        {"1m 30s": 90, "45s": 45, "2m": 120, "PT1M5S": 65, "2 minutes, 5 seconds": 125, "01h:00m:01s": 3601},
        {" 4,416 ": 4416, " - ": 0},
        {"t": 1, "f": 0},
        {"WAHR": 1, "FALSCH": 0},
        {"1 200,00 zł": 1200, "- zł": 0},
        {"900 Ko": 900, "950 Ko": 950, "1,2 Mo": 1200},
        {"900 KBps": 900, "950 KBps": 950, "1.2 MBps": 1200},
        {"12": 12, "<1": 1, "> 1000": 1000},
        {"on": 1, "OFF": 0, "Yes": 1, "no": 0},
    ],
    ids=lambda cells: next(iter(cells)),
)
def test_cells_are_brought_to_one_scale(read, cells):
    polled = read(column(cells))
    assert (polled.values, said(polled)) == ({"n": list(cells.values())}, "")


@pytest.mark.parametrize(
    ("usual", "other"), [("9 ms", "3 kg"), ("9", "3 s"), ("9 kph", "3 mph"), ("500m", "2"), ("9K", "512B")]
)
def test_a_cell_that_cannot_be_scaled_is_reported(read, usual, other):
    polled = read(column([usual, usual, other]))
    assert (len(polled.readings), bad_rows(polled)) == (2, 1)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("wait (ms)", {"315": 315, "320": 320, "2.4 s": 2400}),
        ("colorTemperature", {"2700 K": 2700, "293.5K": 293.5}),
        ("temp files", {"900": 900, "293 K": 293_000}),
        ("CPU(cores)", {"500m": 500, "900m": 900, "2": 2000}),
    ],
)
def test_the_header_may_give_the_unit(read, name, cells):
    assert read(column(cells, name)).values == {name: list(cells.values())}


@pytest.mark.parametrize(
    "content",
    [
        "Datum;n\nDienstag, 5. Mai 2026 14:00;1\n",
        "Date;n\nmardi 5 mai 2026 14:00;1\n",
        "Fecha;n\n05/05/2026 2:00:00 p. m.;1\n",
        '"(PDH-CSV 4.0) (UTC)(0)","n"\n"05/04/2026 14:00:00.000"," "\n"05/05/2026 14:00:00.000","1"\n',
    ],
)
def test_times_are_read_as_windows_writes_them_in_each_country(read, content):
    assert triples(read(content)) == [(1_777_989_600, "n", 1)]


@pytest.mark.parametrize(("name", "cells"), [("pstate", ["P0", "P0", "P8"]), ("thread", [3, 9, 4, 3, 1])])
def test_a_state_or_a_threads_number_is_neither_label_nor_value(read, name, cells):
    rows = "".join(f"{START + n},{cells[n % len(cells)]},{n % 7}\n" for n in range(60))
    assert list(read(f"time,{name},n\n{rows}").values) == ["n"]


def test_a_log_is_refused_with_the_source_that_reads_it(tmp_path):
    assert "`type: logs`" in said(poll(Csv(path=drop(tmp_path / "app.log.1", "2026-03-02 12:00:01,500 INFO up\n" * 9))))


def test_a_column_of_several_metrics_has_a_unit_for_each_kind(read):
    rows = [(0, "wait", "900 ms"), (0, "heap", "900 MB"), (1, "wait", "800 ms"), (1, "heap", "800 MB")]
    rows += [(2, "wait", "2 s"), (2, "heap", "2 GB")]
    polled = read("time,metric,value\n" + "".join(f"{START + n},{name},{cell}\n" for n, name, cell in rows))
    assert polled.values == {"wait": [900, 800, 2000], "heap": [900, 800, 2000]}


def test_a_series_keeps_its_unit_in_later_rows_and_files(follow):
    follow(column(["315 ms"]))
    assert follow(column(["2.5 s"], first=1)).values == {"n": [2500]}
    assert follow("time,n\n" + column(["3 s"], first=2), "later.csv").values == {"n": [3000]}


def test_a_cursor_of_the_first_release_goes_on(tmp_path):
    path = drop(tmp_path / "a.csv", "\ufefftime,n\n1700000000,315 ms\n")
    entry = {"stamp": [1, 28], "characters": 26, "checksum": 1505033051, "ended": True}
    stored = {"options": 2886188164, "before": -1, "counts": [], "files": {"a.csv": entry}}
    drop(path, path.read_text() + "1700000060,2 s\n")
    assert poll(Csv(path=path), stored).values == {"n": [2000]}


def test_a_time_of_day_is_no_duration(read):
    polled = read("date,end,n\n2024-01-13,17:00,1\n2024-01-14,17:30,2\n")
    assert polled.values == {"n": [1, 2]}


SHARED = f"time,n\n{START},10\n{START},80\n{START},30\n{START + 60},5\n"


def test_rows_that_share_a_time_all_count(read):
    polled = read(SHARED)
    assert polled.values == {"n": [40, 5]} and "aggregated 2 values" in said(polled) and "`aggregate`" in said(polled)


@pytest.mark.parametrize(("how", "value"), [("mean", 40), ("sum", 120), ("max", 80), ("min", 10), ("last", 30)])
def test_aggregate_says_how(read, how, value):
    polled = read(SHARED, aggregate=how)
    assert (polled.values, said(polled)) == ({"n": [value, 5]}, "")


def test_an_appended_row_joins_those_of_its_time_and_no_other_is_given_again(follow):
    follow(f"time,host,n\n{START},a,1\n{START + 60},a,80\n{START + 60},b,2\n")
    assert triples(follow(f"{START + 60},a,10\n")) == [(START + 60, 'n{host="a"}', 45)]


def rows_of(header, make, count=400):
    chance = random.Random(0)
    return header + "\n" + "".join(",".join(map(str, make(n, chance))) + "\n" for n in range(count))


@pytest.mark.parametrize("count", [400, 1200])
@pytest.mark.parametrize("stamp", [lambda n: START * 1000 + 199 * n, lambda n: START + n // 4])
def test_a_load_tests_failures_stay_in_the_series_of_their_page(read, stamp, count):
    def request(n, chance):
        page, failed = chance.choice(["home", "cart"]), n >= count - 40
        outcome = (
            (503, "Service Unavailable", "", "false", "too slow", "null")
            if failed
            else (200, "OK", "text", "true", "", f"http://shop.test/{page}")
        )
        return stamp(n), 900 if failed else 100, page, *outcome[:2], f"Group 1-{n * 7 % 10}", *outcome[2:]

    header = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,URL"
    polled = read(rows_of(header, request, count))
    last = {"elapsed": 900, "responseCode": 503, "success": 0}
    expected = {f'{name}{{label="{page}"}}': last[name] for name in last for page in ("home", "cart")}
    assert ({key: values[-1] for key, values in polled.values.items()}, bad_rows(polled)) == (expected, 0)


@pytest.mark.parametrize("count", [400, 1200])
def test_k6_gives_a_series_for_each_metric_and_request(read, count):
    def sample(n, chance):
        url, failed = f"http://shop.test/{n // 2 % 2}", n >= count - 40
        error, proto, status = (("timeout", 1050, "false"), "", 0) if failed else (("", "", "true"), "HTTP/1.1", 200)
        metric = ("http_req_duration", 900 if failed else 100) if n % 2 else ("http_req_failed", int(failed))
        return metric[0], START + n // 10, metric[1], "", *error, "GET", url, proto, "default", status, url, ""

    header = "metric_name,timestamp,metric_value,check,error,error_code,expected_response,"
    header += "method,name,proto,scenario,status,url,extra_tags"
    polled = read(rows_of(header, sample, count))
    last = {"http_req_duration": 900, "http_req_failed": 1}
    expected = {f'{name}{{name="http://shop.test/{n}"}}': last[name] for name in last for n in (0, 1)}
    assert ({key: values[-1] for key, values in polled.values.items()}, bad_rows(polled)) == (expected, 0)


@pytest.mark.parametrize(
    ("header", "make", "series"),
    [
        ("time,CPU,busy", lambda n, r: (START + n // 4, n % 4 - 1, r.random()), 4),
        ("time,CPU,busy", lambda n, r: (START + n // 4, ["all", 0, 1, 2][n % 4], r.random()), 4),
        ("time,core,busy", lambda n, r: (START * 1000 + n, n % 4, r.random()), 4),
        ("time,gpu,busy", lambda n, r: (START + n // 8, n % 2, r.random()), 2),
        ("time,till,sales", lambda n, r: (START, n + 1, r.random()), 400),
        ("time,quantile,wait", lambda n, r: (START + n // 2, [0.5, 0.99][n % 2], r.random()), 2),
        ("time,probe,wait", lambda n, r: (START * 1000 + n, f"p{n % 100}", r.random()), 100),
        ("time,thread,busy", lambda n, r: (START + n // 4, f"t{n % 4}", r.random()), 4),
        ("time,status,till,n", lambda n, r: (START + n // 4, ["paid", "open"][n % 2], n // 2 % 2 + 7, r.random()), 4),
        ("time,item,sales", lambda n, r: (START + n // 4, f"i{n % 4}-{r.randrange(4)}", r.random()), 16),
        ("time,country,sales", lambda n, r: (START + n // 2, ["NO", "SE"][n % 2], r.random()), 2),
        ("time,province,sales", lambda n, r: (START + n, ["ON", "QC"][n % 2], r.random()), 2),
        ("time,error,count", lambda n, r: (START + n // 3, f"E{n % 3}{r.randrange(10)}", n), 30),
        ("time,gear,power", lambda n, r: (START + n, "high" if 300 < n < 320 else "low", r.random()), 1),
        ("time,cpu,memory", lambda n, r: (START + n // 2, r.randrange(100), r.randrange(100)), 2),
        ("time,cpu,memory,disk", lambda n, r: (START + n // 2, *(r.randrange(20) for _ in range(3))), 3),
        ("time,order_id,amount", lambda n, r: (START + n // 20, 5000 + n, r.random()), 1),
        ("time,transaction_id,amount", lambda n, r: (START + n, f"T{n}", r.random()), 1),
        (
            "time,host,probe,wait",
            lambda n, r: (START * 1000 + n % 100 * 9 + n // 100, n // 200 * "a" + "h", n // 100 % 2 * "x" + "p", 1),
            4,
        ),
        ("time,customer,amount", lambda n, r: (START + n // 4, f"c{r.randrange(150)}", r.random()), 1),
        ("time,runner,wait", lambda n, r: (START + n, f"r{r.randrange(50)}", r.random()), 1),
        ("time,wait,label", lambda n, r: (START + n, r.random(), "anomaly" if n % 50 == 49 else "normal"), 1),
        ("time,status,wait", lambda n, r: (START + n // 5, r.choice(["hit", "miss", "stale"]), r.random()), 1),
    ],
)
def test_labels_give_long_and_regular_series(read, header, make, series):
    assert len(read(rows_of(header, make)).values) == series


def test_a_switch_is_read_beside_a_sensor(read):
    states = [("switch.pump", "on"), ("switch.pump", "unavailable"), ("switch.pump", "off"), ("sensor.power", "8.5")]
    rows = "".join(f"{name},{state},2024-01-13T00:0{n}:00.5Z\n" for n, (name, state) in enumerate(states))
    polled = read(f"entity_id,state,last_changed\n{rows}")
    expected = {'state{entity_id="switch.pump"}': [1, 0], 'state{entity_id="sensor.power"}': [8.5]}
    assert (polled.values, said(polled)) == (expected, "")


SADF = """# hostname;interval;timestamp;CPU;%user
db;600;2024-01-13 00:00:00 UTC;-1;1.50
db;-1;2024-01-13 00:05:00 UTC;LINUX-RESTART\t(2 CPU)
# hostname;interval;timestamp;CPU;%user
db;599;2024-01-13 00:10:00 UTC;-1;2.50
# hostname;interval;timestamp;proc/s;cswch/s
db;600;2024-01-13 00:00:00 UTC;3.00;40.00
db;599;2024-01-13 00:10:00 UTC;4.00;50.00
"""
INFLUX = """#group,false,false,true,false,false,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,{},string,string
#default,_result,,,,,,
,result,table,_start,_time,_value,_field,{}
,,{},2024-01-01T00:00:00Z,2024-01-13T00:00:00Z,{},{},a
"""
TWO = "date,a\n2024-01-13,1\n2024-01-14,2\n"
TABLES = {
    "sadf": (
        SADF,
        {
            '%user{CPU="-1",hostname="db"}': [1.5, 2.5],
            'proc/s{hostname="db"}': [3, 4],
            'cswch/s{hostname="db"}': [40, 50],
        },
    ),
    "influx": (
        "\n".join(
            INFLUX.format(*each) for each in [("double", "host", 0, 1.5, "busy"), ("long", "disk", 1, 7, "free")]
        ),
        {'busy{host="a"}': [1.5], 'free{disk="a"}': [7]},
    ),
    "other order": ("date,a,b\n2024-01-13,1,5\ndate,b,a\n2024-01-14,6,2\n", {"a": [1, 2], "b": [5, 6]}),
    "a column is added": (TWO + "date,a,b\n2024-01-15,3,9\n", {"a": [1, 2, 3], "b": [9]}),
    "titles": (f"Orders\n{TWO}Total,3\n\nRefunds 2024\nDay Index,b\n1/13/24,7\n", {"a": [1, 2], "b": [7]}),
    "unnamed times": (",a\n2024-01-13,1\n\n,b\n2024-01-13,7\n", {"a": [1], "b": [7]}),
    "numbers as names": (TWO + "date,200,404\n2024-01-13,7,8\n", {"a": [1, 2], "200": [7], "404": [8]}),
    "perfmon": ('"(PDH-CSV 4.0)","Idle Bytes"\n"01/13/2024 00:00:00.123","1"\n', {"Idle Bytes": [1]}),
    "cloudwatch": (
        "Id,m1\nStatusCode,Complete\nMessages,\nFull label,AWS/EC2 CPU\nLabel,CPU\n2024/01/13 00:00:00,1\n",
        {"CPU": [1]},
    ),
}


@pytest.mark.parametrize("block", [30, 2**18])
@pytest.mark.parametrize("form", TABLES)
def test_every_table_is_read(read, monkeypatch, form, block):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    polled = read(TABLES[form][0])
    assert (polled.values, bad_rows(polled)) == (TABLES[form][1], 0)


@pytest.mark.parametrize(
    ("other", "cause"), [("country,users\nPeru,5\n", "times"), ("date,word\n2024-01-13,x\n", "numbers")]
)
def test_a_table_that_cannot_be_read_is_named_and_costs_no_other(read, other, cause):
    polled = read(f"{TWO}\n{other}\ndate,b\n2024-01-13,7\n")
    assert (polled.values, bad_rows(polled)) == ({"a": [1, 2], "b": [7]}, 0)
    assert f"left out the table at line 5: has no column of {cause}" in said(polled)


def test_a_remark_between_rows_is_no_header(read):
    polled = read(TWO + "\nsensor replaced,by hand\n2024-01-15,3\n")
    assert (polled.values, bad_rows(polled)) == ({"a": [1, 2, 3]}, 1)


@pytest.mark.parametrize("remark", ["ERROR,timeout\n", "\nERROR,timeout\n", "day off,closed\n", "\ncode,n\nx,1\n"])
def test_rows_that_are_appended_after_a_remark_keep_their_series(follow, remark):
    follow(TWO)
    first, second = follow(remark), follow("2024-01-15,3\n")
    assert second.values == {"a": [3]} and len(first.notices + second.notices) == 1


def test_rows_are_appended_to_the_last_table(follow):
    follow(TWO + "date,b\n")
    assert follow("2024-01-14,7\n").values == {"b": [7]}
    assert triples(follow("2024-01-14,9\n")) == [(at("2024-01-14"), "b", 8)]
    assert follow("date,a\n2024-01-15,3\n").values == {"a": [3]}


@settings(derandomize=True, max_examples=20, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(["a", "a", "b"]), st.booleans(), st.booleans()), min_size=1, max_size=10))
def test_the_result_does_not_depend_on_when_the_file_was_polled(tmp_path, rows):
    path, content, stored, found, last, time = tmp_path / "a.csv", "", None, {}, None, START
    for n, (name, later, polls) in enumerate(rows, 1):
        time += 60 * (later or name != last)
        content += f"time,{name}\n" * (name != last) + f"{time},{n}\n"
        last = name
        if polls or n == len(rows):
            polled = poll(Csv(path=drop(path, content)), stored)
            stored, found = polled.cursor, found | {each[:2]: each[2] for each in triples(polled)}
    assert found == {each[:2]: each[2] for each in triples(poll(Csv(path=path)))}
