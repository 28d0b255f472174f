import json
import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from support import logs as made_up
from support.logs import MONDAY, append, source

from woodward.plugins.sources.logs import Logs
from woodward.plugins.sources.logs.stamps import Clock
from woodward.plugins.testing import poll

NOON = MONDAY + 12 * 3600
NOW = NOON + 600
UNDATED = NOW - NOON
# Each line's message, seconds after noon, and level.
LINES = {
    "<34>Mar  2 12:00:01 web1 su[7]: su root failed": ("su[7]: su root failed", 1, "critical"),
    "Mar  2 12:00:01 web1 sshd[7]: error: kex failed": ("sshd[7]: error: kex failed", 1, "error"),
    "Mar 02 12:00:01 web1 kernel: link is up": ("kernel: link is up", 1, None),
    "2026-03-02T13:00:01.250000+01:00 web1 cron[7]: started": ("cron[7]: started", 1.25, None),
    '<165>1 2026-03-02T12:00:01Z web1 shop 7 ID4 [a@1 b="x]y"] paid': ("shop: paid", 1, "info"),
    "<11>1 - web1 shop - - - down": ("shop: down", UNDATED, "error"),
    '::1 - bob [02/Mar/2026:05:00:01 -0700] "GET / HTTP/1.1" 200 5': ("GET / HTTP/1.1", 1, None),
    'a.example:80 ::1 - - [02/Mar/2026:12:00:01 +0000] "GET /error: x" 200 -': ("GET /error: x", 1, None),
    "2026/03/02 12:00:01 [crit] 7#7: *1 open() failed": ("7#7: *1 open() failed", 1, "critical"),
    "[Mon Mar 02 12:00:01.5 2026] [core:warn] [pid 7:tid 8] [client ::1] AH1: no": ("AH1: no", 1.5, "warning"),
    "[Mon Mar 02 12:00:01 2026] [notice] resuming": ("resuming", 1, "info"),
    "2026-03-02 12:00:01,500 - shop.db - WARNING - slow": ("slow", 1.5, "warning"),
    "2026-03-02 12:00:01.000 [main] ERROR com.shop.Api - no stock": ("no stock", 1, "error"),
    "2026-03-02 12:00:01.000  INFO 7 --- [main] o.s.Boot : up": ("up", 1, "info"),
    "2026-03-02 12:00:01 ERROR java.io.IOException: full": ("java.io.IOException: full", 1, "error"),
    "2026-03-02 12:00:01.000 UTC [7] FATAL:  role is missing": ("role is missing", 1, "critical"),
    "2026-03-02T12:00:01.000Z\tinfo\tready": ("ready", 1, "info"),
    "2026-03-02T12:00:01+00:00 ERROR db: gone": ("db: gone", 1, "error"),
    "[2026-03-02 12:00:01] production.ERROR: gone": ("gone", 1, "error"),
    "2026-03-02 12:00:01 Connection failed: no info found": ("Connection failed: no info found", 1, None),
    "2026-03-02 12:00:01 error reading socket": ("error reading socket", 1, None),
    "WARN [2026-03-02 12:00:01] low": ("low", 1, "warning"),
    "web-1  | 2026-03-02 12:00:01 INFO up": ("up", 1, "info"),
    "02-Mar-2026 12:00:01.000 SEVERE [main] gone": ("gone", 1, "error"),
    "E0302 12:00:01.000000       7 sync.go:9] gone": ("sync.go:9] gone", 1, "error"),
    "\x1b[32m2026-03-02 12:00:01\x1b[0m \x1b[31mERROR\x1b[0m gone\r": ("gone", 1, "error"),
    "02/03/26 12:00:01 WARN either month": ("either month", UNDATED, "warning"),
    "2026-02-31 12:00:01 INFO no such day": ("no such day", UNDATED, "info"),
    'ts=2026-03-02T12:00:01Z level=warn msg="a b=c" n=1': ("a b=c", 1, "warning"),
    "level=info msg=up": ("up", UNDATED, "info"),
    f'{{"level": 50, "time": {(NOON + 1) * 1000:.0f}, "msg": "pino"}}': ("pino", 1, "error"),
    f'{{"ts": "{NOON + 1.5}", "Level": "Warning", "Message": "caf\\u00e9"}}': ("café", 1.5, "warning"),
    '{"@timestamp": "2026-03-02T12:00:01Z", "log": {"level": "error"}, "message": "ecs"}': ("ecs", 1, "error"),
    r'{"level": "\u001b[31merror\u001b[39m", "msg": "in colour"}': ("in colour", UNDATED, "error"),
    '{"b": 1, "a": "secret", "level": [], "time": {}}': ("a= b= level= time=", UNDATED, None),
    '{"msg": "cut sho': ('{"msg": "cut sho', UNDATED, None),
    "ERROR:root:gone": ("ERROR:root:gone", UNDATED, "error"),
    "2026-03-02 07:00:01 EST [7] app@shop ERROR:  no such table": ("no such table", 1, "error"),
    "2026-03-02 12:00:01 UTC:10.0.0.1(512):app@shop:[7]:WARNING:  late": ("late", 1, "warning"),
    "2026-03-02 12:00:01 CST LOG:  which zone": ("which zone", UNDATED, "info"),
    "20260302-12:0:1:250|Till_Sync|4711|basket saved": ("basket saved", 1.25, None),
    "20260302T120001Z|till|ERROR|jammed": ("jammed", 1, "error"),
    "2026-03-02 12:00:01 | WARNING  | till:pay | card a|b declined": ("card a|b declined", 1, "warning"),
    "2026-03-02 12:00:01, Error                 SETUP    no package": ("no package", 1, "error"),
    "03-02 12:00:01.500  812  9041 W Radio Hal: no signal: 3": ("no signal: 3", 1.5, "warning"),
    "03-02 12:00:01.500 E/Camera(  812): in use": ("in use", 1.5, "error"),
    "[03.02 12:00:01] mail.exe *64 - tunnel is open": ("tunnel is open", 1, None),
    "[2026-03-02 12:00:01] [E] gone": ("gone", 1, "error"),
    "260302 120001 7 WARN store.Disk$Scan: slow": ("slow", 1, "warning"),
    "26/03/02 12:00:01 INFO job.Runner: done": ("done", 1, "info"),
    "Mar 2, 2026 12:00:01\u202fPM SEVERE gone": ("gone", 1, "error"),
    "E, [2026-03-02T12:00:01.500000 #7] ERROR -- : gone": ("gone", 1.5, "error"),
    "7:M 02 Mar 2026 12:00:01.500 * saved": ("* saved", 1.5, None),
    "till-3|eu|2026-03-02 12:00:01|WARN|low paper": ("low paper", 1, "warning"),
    "[till] [main] [2026-03-02 12:00:01] [warn] low paper": ("low paper", 1, "warning"),
    f"{NOON + 1.5} ERROR gone": ("gone", 1.5, "error"),
    f"88 rack-4 fan speed.low {NOON + 1:.0f} 1 fan is slow": ("fan is slow", 1, None),
    f"- {NOON + 1:.0f} 2026.03.02 n7 Mar 2 04:00:01 a@n7 ntpd[7]: in step": ("ntpd[7]: in step", 1, None),
    f"MEM {NOON + 1:.0f} 2026.03.02 r1 2026-03-02-04.00.01.5 r1 HW CPU FATAL halt": ("halt", 1, "critical"),
    "2026-03-02 15:00:01 +03 [7] LOG:  ready": ("ready", 1, "info"),
    "2026-03-02 12:00 INFO on the minute": ("on the minute", 0, "info"),
    "20260302120001 INFO up": ("up", 1, "info"),
    "[2026-03-02 12:00:01][12][warning][config] closed": ("closed", 1, "warning"),
    "till|ERROR|2026-03-02 12:00:01|tray|jammed": ("jammed", 1, "error"),
    "ERROR:2026-03-02 12:00:01:jammed": ("jammed", 1, "error"),
    "2026-03-02 12:00:01|E|till|jammed": ("jammed", 1, "error"),
    "2026-03-02 12:00:01 | Till Sync | ERROR | jammed": ("jammed", 1, "error"),
    '2026-03-02T12:00:01Z {"level": "error", "msg": "gone"}': ("gone", 1, "error"),
    'web-1  | {"level": "error", "msg": "gone", "time": "2026-03-02T12:00:01Z"}': ("gone", 1, "error"),
    'Mar  2 12:00:01 web1 shop[7]: {"level": "warn", "msg": "low"}': ("low", 1, "warning"),
    "W20260302 12:00:01.500000 7 till.cc:9] low": ("till.cc:9] low", 1.5, "warning"),
    "[2026-03-02 12:00:01,500: ERROR/Worker-2] gone": ("gone", 1.5, "error"),
    "ERRO[2026-03-02T12:00:01Z] gone": ("gone", 1, "error"),
    "2026-03-02T12:00:01.000+0000 E  gone": ("gone", 1, "error"),
    "2026-Mar-02 12:00:01 [error] gone": ("gone", 1, "error"),
    "2026-03-02_12-00-01 ERROR gone": ("gone", 1, "error"),
    f"{NOON + 1:.0f}000000 ERROR gone": ("gone", 1, "error"),
    '{"t": {"$date": "2026-03-02T12:00:01Z"}, "s": "E", "ctx": "main", "msg": "gone"}': ("gone", 1, "error"),
    f'{{"timeMillis": {NOON + 1:.0f}000, "level": 400, "level_name": "ERROR", "message": "gone"}}': (
        "gone",
        1,
        "error",
    ),
    "Mar  2 12:00:01 ERROR gone": ("gone", 1, "error"),
    "Mar 02 12:00:01.500 [warn] low": ("low", 1.5, "warning"),
    "ERROR | 2026-03-02 12:00:01 | till | gone": ("gone", 1, "error"),
    "E|20260302-12:00:01:500|till|gone": ("gone", 1.5, "error"),
    "|2026-03-02 12:00:01|ERROR|till|gone": ("gone", 1, "error"),
    "<2026-03-02 12:00:01> <Error> gone": ("gone", 1, "error"),
    "prod till 2026-03-02 12:00:01 ERROR gone": ("gone", 1, "error"),
    "20260302120001500 *ERROR* gone": ("gone", 1.5, "error"),
    "   812:20260302:120001.500 gone": ("gone", 1.5, None),
    "2026-03-02 12:00:01 ERROR [shop.db] (pool task-1) gone": ("gone", 1, "error"),
    "2026-03-02 12:00:01 | ERROR | shop.db:open:12 - gone": ("gone", 1, "error"),
    "INFO 0 is not a time": ("INFO 0 is not a time", UNDATED, "info"),
    "Order 1772452801 is shipped": ("Order 1772452801 is shipped", UNDATED, None),
    "Next run is 2026-03-02 12:00:01 at best": ("Next run is 2026-03-02 12:00:01 at best", UNDATED, None),
    "Lease expires 2027-05-01 00:00:00": ("Lease expires 2027-05-01 00:00:00", UNDATED, None),
}


@pytest.fixture
def read(tmp_path):
    def read(text, now=NOW, **options):
        path = tmp_path / "app.log"
        path.write_text("")
        logs = source(path, now, **options)
        cursor = poll(logs).cursor
        append(path, text + "\n")
        return poll(logs, cursor)

    return read


def summary(polled):
    return [(line.message, line.time - NOON, line.level) for line in polled.lines]


@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_its_message_time_and_level(read, line):
    assert summary(read(line)) == [LINES[line]]


def test_a_line_is_read_alike_whatever_its_neighbours_are(read):
    for commonest in LINES:
        lines = [commonest] * 150 + list(LINES)
        assert summary(read("\n".join(lines))) == [LINES[line] for line in lines]


def test_access_logs_give_status_size_and_request_time(read):
    start = '::1 - - [02/Mar/2026:12:00:01 +0000] "GET / HTTP/1.1"'
    text = f'{start} 502 17 "-" "curl/8.1" 0.250\n{start} 200 - "-" "curl 8.1"\n{start} 404 9 "-" "x" rt=0.5'
    lines = read(text, fields=["bytes", "request_time", "rt"]).lines
    assert [(line.status, line.fields) for line in lines] == [
        (502, {"bytes": 17, "request_time": 0.25}),
        (200, {}),
        (404, {"bytes": 9, "request_time": 0.5, "rt": 0.5}),
    ]


def test_fields_are_numbers_or_durations_under_any_key(read):
    records = [{"msg": "a", "http": {"took": took}, "status": "ok"} for took in (2, "3.5", "250ms", "1m30s", "x", [1])]
    lines = read("\n".join(map(json.dumps, records)), fields="http.took").lines
    assert [line.fields.get("http.took") for line in lines] == [2, 3.5, 0.25, 90, None, None]
    assert {line.status for line in lines} == {0}


def test_keys_and_labels_can_be_named(read):
    polled = read('{"what": "up", "msg": "no", "app": "a"}\n{"what": "down"}', keys={"message": "what"}, labels="app")
    assert [(line.message, line.labels) for line in polled.lines] == [("up", {"app": "a"}), ("down", {})]


def test_broken_json_is_counted_and_reported(read):
    polled = read('{"msg": "a"}\n{"msg": "b",}\nplain')
    assert len(polled.lines) == 3
    assert [(notice.skipped, "format json" in notice.text) for notice in polled.notices] == [(1, True)]


def test_json_that_is_not_one_record_a_line_is_reported(read):
    assert read('[\n  {\n    "msg": "a"\n  }\n]').notices[0].skipped == 1


def test_a_pattern_reads_its_groups_and_reports_lines_that_do_not_fit(read):
    pattern = r"(?<time>[\d/]+ [\d:]+);(?P<level>\w);(?P<took>\d+);(?P<message>.*)"
    polled = read(
        "02/03/2026 12:00:01;E;5;gone\nstray", pattern=pattern, time_format="%d/%m/%Y %H:%M:%S", fields="took"
    )
    assert summary(polled) == [("gone", 1, "error"), ("stray", UNDATED, None)]
    assert polled.lines[0].fields == {"took": 5}
    assert [notice.skipped for notice in polled.notices] == [1]


@pytest.mark.parametrize(("pattern", "cause"), [("(", "not a regular expression"), (r"\d+", "no named group")])
def test_a_useless_pattern_is_refused(pattern, cause):
    with pytest.raises(ValidationError, match=cause):
        Logs(path="a.log", pattern=pattern)


def test_a_december_line_read_in_january_is_from_the_year_before(read):
    now = datetime(2027, 1, 1, 0, 0, 30, tzinfo=UTC).timestamp()
    lines = read("Dec 31 23:59:59 h a: x\nJan  1 00:00:01 h a: y", now).lines
    assert [line.time - now for line in lines] == [-31, -29]


def test_local_times_follow_the_zone_through_the_hour_that_comes_twice():
    berlin, first = ZoneInfo("Europe/Berlin"), datetime(2026, 10, 25, 0, 30, tzinfo=UTC).timestamp()
    assert Clock(berlin, first + 5).seconds(["2026-10-25 02:30:00"]) == [first]
    assert Clock(berlin, first + 3605).seconds(["2026-10-25 02:30:00"]) == [first + 3600]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2100, 1, 1)), min_size=1))  # noqa: DTZ001 (bounds)
def test_stamps_agree_with_the_standard_library(moments):
    moments = [moment.replace(tzinfo=ZoneInfo("Asia/Kathmandu")) for moment in moments]
    stamps = [moment.isoformat() for moment in moments]
    assert np.allclose(Clock(UTC, NOW).seconds(stamps), [moment.timestamp() for moment in moments], 0, 1e-5)


JAVA = "java.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\nCaused by: java.io.IOException: full\n\t... 3 more"
PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 7'
CHAINED = f"{PYTHON}\nDuring handling of the above exception, another exception occurred:\n{PYTHON}"
GO = "goroutine 1 [running]:\nmain.(*Shop).pay(0xc000, 0x1)\n\t/app/main.go:9 +0x1d\nmain.main()\n\t/app/main.go:3"
PHP = "Stack trace:\n#0 /app/a.php(3): pay()\n#1 {main}"

WORDY_JAVA = "org.shop.QueryException: bad\n### The error may be in a.xml\nDetail: key exists\n\tat a.B.c(B.java:1)"
WORDY_PYTHON = PYTHON.replace("KeyError: 7", "db.errors.UniqueViolation: twice\n[SQL: INSERT INTO a]")
DOTNET = "System.Exception: no\n   at A.B()\n--- End of stack trace from previous location ---\n   at A.C()"


@pytest.mark.parametrize(
    "trace", [JAVA, PYTHON, CHAINED, GO, PHP, WORDY_JAVA, WORDY_PYTHON, DOTNET, "SELECT a\nFROM b"]
)
def test_a_stack_trace_is_part_of_its_entry(read, trace):
    polled = read(f"2026-03-02 12:00:01 ERROR gone\n{trace}\n\n2026-03-02 12:00:02 INFO next")
    assert summary(polled) == [(f"gone\n{trace}", 1, "error"), ("next", 2, "info")]


def test_a_crash_after_an_ordinary_line_is_an_error_of_its_own(read):
    assert summary(read(f"2026-03-02 12:00:01 INFO up\n{PYTHON}")) == [("up", 1, "info"), (PYTHON, UNDATED, "error")]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("2026-03-02 12:00:01 INFO up\nready", 2),
        ("2026-03-02 12:00:01 INFO running:\nSELECT a\nFROM b", 1),
        ("2026-03-02 12:00:01 ERROR gone\nWARNING: low\nready", 3),
        ("2026-03-02 12:00:01 ERROR gone\nGET /cart 200 5 ms", 2),
        ('{"level": "error", "msg": "gone"}\nready', 2),
        ("ERROR gone\nready", 2),
        ("Mar  2 12:00:01 a shop[7]: gone\nMar  2 12:00:01 a shop[7]: #011at a.B.c(B.java:1)", 1),
        ("Mar  2 12:00:01 a shop[7]: gone\nMar  2 12:00:01 a sudo[8]:     ann : TTY=pts/0", 2),
    ],
)
def test_other_text_continues_only_a_dated_entry_that_has_more_to_it(read, text, count):
    assert len(read(text).lines) == count


def test_stack_traces_stay_whole_across_chunks(read):
    polled = read(f"2026-03-02 12:00:01 ERROR gone\n{JAVA}\n" * 9000)
    assert polled.messages == [f"gone\n{JAVA}"] * 9000


def test_what_postgresql_adds_to_a_message_is_part_of_its_entry(read):
    parts = ["ERROR:  duplicate key", "DETAIL:  Key (id)=(7) exists.", "STATEMENT:  INSERT\n\tINTO a", "LOG:  ready"]
    lines = read("\n".join(f"2026-03-02 12:00:01 UTC [7] {part}" for part in parts)).lines
    assert [(line.message.split("\n")[0], line.level) for line in lines] == [
        ("duplicate key", "error"),
        ("ready", "info"),
    ]


def test_a_message_below_its_heading_is_one_entry(read):
    java = f"Mar 02, 2026 12:00:01 PM com.shop.Till pay\nSEVERE: gone\n{JAVA}"
    polled = read(f"{java}\n2026-03-02T12:00:02+00:00\nThread 1 moved on\nCurrent log 2\n2026-03-02 12:00:03 INFO up")
    assert summary(polled) == [
        (f"SEVERE: gone\n{JAVA}", 1, "error"),
        ("Thread 1 moved on\nCurrent log 2", 2, None),
        ("up", 3, "info"),
    ]


SLOW = f"""mysqld, Version: 8.0.36 (Source distribution). started with:
Tcp port: 3306  Unix socket: /run/mysqld.sock
Time                 Id Command    Argument
# Time: 2026-03-02T12:00:01.500000Z
# User@Host: app[app] @  [10.0.0.1]  Id:     7
# Query_time: 2.500000  Lock_time: 0.000100 Rows_sent: 1  Rows_examined: 900
use shop;
SET timestamp={NOON - 1:.0f};
SELECT name
FROM users WHERE name IN ('ann');
# User@Host: app[app] @ localhost []
# Thread_id: 8  Schema: shop  QC_hit: No
# Query_time: 4.000000  Lock_time: 0.000100 Rows_sent: 0  Rows_examined: 5
SET timestamp={NOON + 2:.0f};
# administrator command: Quit;
"""


@pytest.mark.parametrize("cut", range(3, 16))
def test_a_slow_query_counts_once_at_its_own_time_wherever_a_poll_falls(tmp_path, cut):
    path, lines, found, cursor = tmp_path / "slow.log", SLOW.splitlines(keepends=True), [], None
    for part in lines[: cut + 1], lines[cut + 1 :]:
        append(path, "".join(part))
        polled = poll(source(path, NOW), cursor)
        found, cursor = found + polled.lines, polled.cursor
    assert [(line.message, line.time - NOON, line.fields) for line in found] == [
        ("SELECT name FROM users WHERE name IN (?);", 1.5, {"query_time": 2.5}),
        ("# administrator command: Quit;", 2, {"query_time": 4}),
    ]


@pytest.mark.parametrize("change", [("SELECT name", "SELECT\n" + "a,\n\n" * 2000), ("('ann');", "('ann')")])
def test_a_slow_query_of_many_lines_or_without_a_semicolon_counts_once(read, change):
    assert [line.fields["query_time"] for line in read(SLOW.replace(*change)).lines] == [2.5, 4]


def test_lines_may_end_in_cr_alone(tmp_path):
    append(tmp_path / "a.log", "ERROR gone\r  at a\rup\rhalf")
    assert poll(source(tmp_path / "a.log")).messages == ["ERROR gone\n  at a", "up"]


def test_a_comment_is_no_entry_in_a_json_log_but_is_one_in_a_plain_log(read):
    assert read('# exported\n{"msg": "a"}\n// cut here\n{"msg": "b"}').messages == ["a", "b"]
    assert read("building\n# step two").messages == ["building", "# step two"]


def test_a_log_without_times_or_without_a_field_says_so_once(tmp_path):
    path, cursor, said = tmp_path / "app.log", None, []
    for _ in range(30):
        polled = poll(source(path, NOW, fields=["took", "size"]), cursor)
        cursor, said = polled.cursor, said + [notice.text.split(": ")[-1][:19] for notice in polled.notices]
        append(path, "done took=5\nready\n")
    assert said[1:] == ["no times are found,", "no number `size` is"]


def test_the_agents_own_lines_are_left_out(read):
    own = ["level=error event=down agent=woodward", '{"event": "x", "agent": "woodward"}']
    own.append("Mar  2 12:00:01 web1 woodward[12]: failed")
    others = ["request user_agent=woodward", "installed woodward"]
    assert read("\n".join(own + others)).messages == others


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(list(LINES)), st.integers(0, 60), st.integers(0, 9), st.text(max_size=9), st.booleans())
def test_a_damaged_line_is_one_entry_at_most_and_spares_the_next(line, place, cut, junk, first):
    lines = [line[:place] + junk.replace("\n", "") + line[place + cut :], line]
    entries = source("a.log", NOW, fields="n").parser().parse("\n".join(lines if first else [*lines, line]))
    assert entries.messages[-1] == LINES[line][0]
    assert not (np.abs(entries.times) > 1e11).any()


@pytest.mark.parametrize("format", ["dated", "syslog", "access", "json", "logfmt"])
def test_a_named_format_reads_as_auto_does(read, format):
    text = "\n".join(made_up.line(format, NOON + i, random.Random(i)) for i in range(50))
    named = read(text, format=format)
    assert named.lines == read(text).lines
    assert [line.time - NOON for line in named.lines] == list(range(50))
    assert not named.notices
