"""Counters that are known by their names, and gauges that only sound like them."""

import pytest
from support.metrics import drop

from woodward.plugins import Batch, Reading, Source
from woodward.plugins.counters import is_level
from woodward.plugins.sources.command import Command
from woodward.plugins.sources.csv import Csv
from woodward.plugins.testing import poll

MIDNIGHT, DAY = 1_700_006_400, 86_400
RISING = [*range(100, 2000, 100), 30, 130]
WAVERING = [100, 120, 90, 95, 130, 110] * 4


class Given(Source):
    def poll(self, cursor):
        return self.items


def counters(*items):
    source = Given()
    source.items = items
    return {reading.name for reading in poll(source).readings if reading.counter}


@pytest.mark.parametrize(
    ("name", "values", "step", "expected"),
    [
        ("http_requests_total", RISING, 300, True),
        ("http_requests_total", RISING, DAY, True),
        ("http_requests_total", WAVERING, 300, False),
        ("errors_total", [0, 0, 0], 300, True),
        ("errors_total", [0, 3, 0, 0, 1, 0, 2, 0], 300, False),
        ("errors_total", [3], DAY, False),
        ("orders_total", RISING, 300, True),
        ("orders_total", RISING, DAY, False),
        ("orders_total", WAVERING, DAY, False),
        ("orders_total", [5, 6], 300, False),
        ("memory_total", [8, 8], 300, False),
        ("disk_bytes_total", RISING, 300, False),
        ("disk_read_bytes_total", [8, 8], 300, True),
        ("wait_seconds_count", [8, 9], 300, True),
        ("requests", RISING, 300, False),
    ],
)
def test_a_name_and_its_first_readings_decide_in_every_source(tmp_path, name, values, step, expected):
    rows = [(MIDNIGHT + step * n, value) for n, value in enumerate(values)]
    path = drop(tmp_path / "a.csv", f"time,{name}\n" + "".join(f"{time},{value}\n" for time, value in rows))
    assert {reading.counter for reading in poll(Csv(path=path)).readings} == {expected}
    assert bool(counters(*(Reading(name, value, time, {"host": "a"}) for time, value in rows))) == expected
    assert bool(counters(*(Batch(["other", name], [1, value], time) for time, value in rows))) == expected


def test_a_name_keeps_a_gauge_from_being_judged_by_its_behaviour():
    gauges = ["node_memory_MemAvailable_bytes", "HeapUsed", "node_sockstat_TCP_inuse", "curr_items", "pendingMessages"]
    others = ["node_netstat_Tcp_OutSegs", "node_netstat_Tcp_ActiveOpens", "total_connections_received", "disk_reads"]
    assert list(filter(is_level, gauges + others)) == gauges


def test_what_a_source_or_its_options_say_stands(tmp_path):
    said = Reading("a_errors_total", 1, counter=False), Reading("b", 1, counter=True), Reading("c_errors_total", 1)
    assert counters(*said) == {"b", "c_errors_total"}
    path = drop(tmp_path / "a.csv", "time,errors_total\n1700000000,1\n")
    assert [poll(Csv(path=path, **options)).readings[0].counter for options in ({}, {"counters": []})] == [True, False]


@pytest.mark.parametrize(
    "output",
    [
        '{"web": {"requests_total": 5}, "memory_total": 8}',
        "web.requests_total 5\nmemory_total 8\n# TYPE errors_total gauge\nerrors_total 1\n",
    ],
)
def test_a_programs_output_is_judged_alike(output):
    polled = poll(Command(command=["echo", output]))
    assert [reading.name for reading in polled.readings if reading.counter] == ["web.requests_total"]
