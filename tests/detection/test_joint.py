import numpy as np
import pytest
from support.detection import Watch, clock, saved, watch

from woodward.agent.detection.detector import Detector

COLUMNS = ["requests", "cpu", "disk", "queue"]


def related(count, seed=0):
    """`cpu` follows `requests`; the others follow nothing."""
    rows = np.random.default_rng(seed).normal(size=(count, 4))
    rows[:, 1] = rows[:, 0] + 0.1 * rows[:, 1]
    return 50 + 5 * rows


@pytest.mark.parametrize("interval", [10, 300, 3600])
def test_a_broken_correlation_is_caught_though_each_column_stays_in_range(interval):
    rows = related(1600)
    rows[1500:1540, 1] = 100 - rows[1500:1540, 1]
    seen = watch(rows, interval, columns=COLUMNS)
    found = seen.sent(1500, 1505)[0].evidence
    assert found.blame["cpu"] + found.blame["requests"] > 0.8
    assert (sum(found.blame.values()), found.finding) == (pytest.approx(1), "it no longer fits the other columns")
    assert not seen.alerting()[-1]


def test_the_column_at_fault_is_named_with_its_own_value_and_range():
    rows = related(1001)
    rows[-1, 2] = 120
    found = watch(rows, columns=COLUMNS).sent()[-1]
    assert (found.reading.column, found.reading.value) == ("disk", 120)
    assert max(found.evidence.blame, key=found.evidence.blame.get) == "disk"
    assert 25 < found.reading.low < 45 < 55 < found.reading.high < 75


def test_an_outage_is_held_and_left_out_each_time():
    rows = related(6700)
    for start in (4300, 5230, 6290):
        rows[start : start + 200, 2] += 30
    seen = watch(rows, columns=COLUMNS)
    for start in (4300, 5230, 6290):
        assert seen.alerting()[start : start + 200].mean() >= 0.95
        assert not seen.alerting()[start + 200 : start + 225].all()
    assert [event.verdict for event in seen.rebuild()].count("unsafe") >= 3


def test_a_lasting_shift_becomes_the_new_normal_until_the_old_model_is_restored():
    rows, times = related(4100), clock(4100)
    rows[2000:, 3] += 50
    seen = Watch(columns=COLUMNS).feed(times[:1900], rows[:1900])
    old = saved(seen.detector)
    seen.feed(times[1900:4000], rows[1900:4000])
    assert [condition.state for condition in seen.conditions].count("new_normal") == 1
    assert seen.alerting()[3000:].mean() < 0.1
    assert seen.restore(old).feed(times[4000:], rows[4000:]).alerting()[4005:].all()


def test_an_accepted_incident_stops_alerting():
    rows, times = related(3000), clock(3000)
    rows[2000:2200, 3] += 50
    rows[2650:2800, 3] += 50
    seen = Watch(columns=COLUMNS).feed(times[:2100], rows[:2100]).accept().feed(times[2100:], rows[2100:])
    assert seen.opened(2000, 2250) + seen.opened(2650, 2850) == [2000]


def test_results_do_not_depend_on_cuts_restarts_or_units():
    rows, times = related(2600), clock(2600)
    rows[1500:1600, 2] += 40
    whole, pieces = watch(rows, columns=COLUMNS), Watch(columns=COLUMNS)
    for start in range(0, 2600, 217):
        blocks = saved(pieces.feed(times[start : start + 217], rows[start : start + 217]).detector)
        pieces.detector = Detector(pieces.policy)
        pieces.detector.load(blocks.__getitem__)
    np.testing.assert_array_equal(pieces.figure("score"), whole.figure("score"))
    assert pieces.conditions == whole.conditions
    assert watch(rows * [1e-6, 1, 1e9, 3], columns=COLUMNS).opened(500) == whole.opened(500)


def test_constant_and_copied_columns_are_quiet_until_they_move():
    rows = related(800)
    rows[:, 1], rows[:, 3] = rows[:, 0], 0
    rows[-1, 3] = 1
    seen = watch(rows, columns=COLUMNS)
    assert len(seen.opened(300, 799)) <= 1
    assert seen.sent()[-1].reading[:2] == (seen.times[-1], 1)
    assert seen.sent()[-1].reading.band == (0, 0)


@pytest.mark.parametrize("row", [0, 20, 400])
@pytest.mark.parametrize("wild", [1e160, -1e308])
def test_one_wild_value_harms_nothing(row, wild):
    rows = related(1600)
    rows[row, 1], rows[1500:1540, 1] = wild, 100 - rows[1500:1540, 1]
    assert watch(rows, columns=COLUMNS).sent(1500, 1505) != []
