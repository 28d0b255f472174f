"""A quick guard on accuracy: the made-up situations of benchmarks/, and a machine with bursts that must stay quiet."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support.detection import MONDAY, WEEK, Watch, clock

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from events import alerts
from situations import TIME, situations


@pytest.fixture(scope="module")
def made():
    return {name: (values, fault) for name, values, fault in situations(np.random.default_rng(1))}


@pytest.mark.parametrize("number", range(22))
def test_a_fault_is_found_in_time_and_health_is_quiet(made, number):
    name, (values, fault) = list(made.items())[number]
    table = np.reshape(values, (len(TIME), -1)).astype(float)
    seen = Watch(keys=[f'value{{replica="{n}"}}' for n in range(table.shape[1])]).feed(MONDAY + TIME, table)
    opened, (end, allowed) = np.array([found.time - MONDAY for found in seen.sent()]), fault or (5 * WEEK, 0)
    assert alerts(opened[(opened >= 2 * WEEK) & (opened < end)]) <= 2 * (end / WEEK - 2), name
    assert not fault or ((opened >= end) & (opened <= end + allowed)).any(), name


@pytest.mark.parametrize("seed", range(2))
def test_a_machine_of_bursty_series_pages_for_its_outages_and_for_little_else(seed):
    random, times = np.random.default_rng(seed), clock(5 * 2016)
    shape, day = (len(times), 24), 1 + 0.5 * np.sin(2 * np.pi * times / 86400)[:, None]
    bursts = (random.random(shape) < 0.01) * random.pareto(2, shape)
    values, starts = day * random.lognormal(0, 0.1, shape) + bursts, np.arange(4500, 10000, 700)
    for start in starts:
        values[start : start + 8, random.permutation(24)[:8]] *= 4
    opened = np.array(Watch(keys=[f"metric{n}" for n in range(24)]).feed(times, values).opened(4032))
    is_inside = (opened[:, None] >= starts) & (opened[:, None] < starts + 8)
    assert is_inside.any(axis=0).sum() >= len(starts) - 1
    assert alerts(times[opened[~is_inside.any(axis=1)]]) <= 9
