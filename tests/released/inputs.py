"""What the monitors of config.yaml read. A value depends only on its series and time, so a test can go on with it."""

import math
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import cache

MINUTE, HOUR, DAY = 60, 3600, 86400
START = 1_767_571_200  # Monday, 2026-01-05
# The stores were stopped a minute after this.
END = START + 77 * DAY + 14 * HOUR

FORGOTTEN = START + 66 * DAY + 10 * HOUR, START + 66 * DAY + 14 * HOUR
"""An earlier outage of `orders`."""
SLOWER_FROM = END - 20 * HOUR
"""`latency_ms` doubles for good, which the operator accepts."""
OUTAGE = END - 8 * HOUR, END + 6 * HOUR
"""`orders` is at a fifth."""
BACKLOG = END - HOUR, END + 2 * HOUR
"""`depth` is above its limit."""
GONE_HOST, GONE_FROM = "h07", END - 150 * MINUTE
BAD_ROW_AT = END - HOUR


def write_inputs(folder, until):
    """Bring every input up to the time `until`. The files only ever grow."""
    for name, lines in ("shop.csv", _shop), ("plant.csv", _plant), ("web.csv", _web), ("fleet.csv", _fleet):
        _extend(folder / name, lines(until))
    _extend(folder / "app.log", _app(until))
    with closing(sqlite3.connect(folder / "queue.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS queue (time TEXT PRIMARY KEY, depth INTEGER)")
        database.executemany("INSERT OR IGNORE INTO queue VALUES (?, ?)", _queue(until))


@cache
def iso(time):
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _extend(path, lines):
    with path.open("ab") as file:
        file.write("".join(f"{line}\n" for line in lines).encode()[file.tell() :])


@cache
def _noise(series, time):
    """Nearly normal, and made of `random()` alone, which Python keeps the same from release to release."""
    draws = random.Random(f"{series}/{time}")
    return 2 * (draws.random() + draws.random() + draws.random() - 1.5)


def _traffic(time):
    """Highest at noon, and lower at weekends."""
    return (1 - 0.5 * math.cos(2 * math.pi * time / DAY)) * (0.6 if (time - START) // DAY % 7 >= 5 else 1)


def _shop(until):
    yield "time,orders,latency_ms"
    for time in range(START, int(until) + 1, 10 * MINUTE):
        is_down = any(start <= time < end for start, end in (FORGOTTEN, OUTAGE))
        orders = (200 * _traffic(time) + 3 * _noise("orders", time)) * (0.2 if is_down else 1)
        latency = (240 if time >= SLOWER_FROM else 120) + 3 * _noise("latency_ms", time)
        yield f"{iso(time)},{orders:.0f},{latency:.0f}"
        if time == BAD_ROW_AT:
            yield "yesterday,1,1"


def _queue(until):
    for time in range(END - 2 * DAY, int(until) + 1, 10 * MINUTE):
        yield iso(time), round((120 if BACKLOG[0] <= time < BACKLOG[1] else 30) + 5 * _noise("depth", time))


def _plant(until):
    yield "time,flow,pressure"
    for time in range(END - 10 * DAY, int(until) + 1, 30 * MINUTE):
        flow = 50 + 5 * _noise("flow", time)
        yield f"{iso(time)},{flow:.1f},{flow / 10 + 0.05 * _noise('pressure', time):.2f}"


def _web(until):
    yield "time,pod,requests_total"
    totals = {"a": 0, "b": 0}
    for time in range(END - 10 * DAY, int(until) + 1, 30 * MINUTE):
        for pod in totals:
            is_restart = (pod, time) == ("b", END - 4 * DAY)
            totals[pod] = 0 if is_restart else totals[pod] + round(18_000 + 300 * _noise(pod, time))
            yield f"{iso(time)},{pod},{totals[pod]}"


def _fleet(until):
    yield "time,host,load"
    for time in range(END - DAY, int(until) + 1, 30 * MINUTE):
        for host in (f"h{number:02}" for number in range(24)):
            if host != GONE_HOST or time < GONE_FROM:
                yield f"{iso(time)},{host},{40 + 2 * _noise(host, time):.0f}"


def _app(until):
    for time in range(END - 2 * DAY, int(until) + 1, MINUTE):
        yield f"{iso(time)} INFO served order {time // MINUTE} in {40 + 5 * _noise('served', time):.0f}ms"
        if time % (5 * MINUTE) == 0:
            yield f"{iso(time)} WARNING cache miss for user {time % 977}"
