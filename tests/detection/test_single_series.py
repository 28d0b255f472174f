import numpy as np
import pytest
from support.detection import DAY, clock, noise, watch

from woodward.agent.detection.conditions import Trained
from woodward.agent.detection.settings import Policy


def test_two_spikes_one_reading_apart_are_both_flagged():
    values = noise(1020)
    values[[1000, 1002]] += 10
    seen = watch(values)
    assert (seen.figure("score")[[1000, 1002]] >= 1).all()
    assert seen.alerting()[[1000, 1002]].all()
    assert not seen.alerting()[-1]


def test_an_anomaly_comes_with_its_range_and_its_reason():
    values = noise(1001)
    values[-1] = 150
    found = watch(values).sent()[-1]
    assert 95 < found.reading.low < 100 < found.reading.high < 105
    assert (found.reading.value, found.evidence.finding) == (150, "it changed suddenly")
    assert found.evidence.sample_size > 850


def test_a_young_series_is_silent_at_first_but_not_blind():
    values = noise(32)
    values[-1] += 30
    seen = watch(values)
    assert np.isnan(seen.figure("score")[:20]).all()
    assert seen.opened() == [31]
    assert [event.cause for event in seen.training if isinstance(event, Trained)] == ["first training"]
    assert 0 < seen.status()["warmth"] < 0.2


@pytest.mark.parametrize("level", [0, 2, 250])
def test_a_constant_expects_exactly_itself_and_its_first_step_alerts(level):
    seen = watch(np.r_[np.full(1000, level), np.full(100, level + 250.0)])
    assert seen.opened() == [1000]
    assert seen.sent()[0].reading.band == (level, level)


def test_an_expected_range_stays_within_what_the_series_can_be():
    seen = watch(np.clip(60 + np.arange(6000) / 100 + noise(6000) / 10 - 10, 0, 100))
    assert np.nanmax(seen.figure("high")) <= 100
    assert np.nanmin(watch(np.random.default_rng(0).poisson(0.3, 3000)).figure("low")) == 0


@pytest.mark.parametrize("wobble", [0, 0.05])
def test_a_ramp_is_quiet_until_its_slope_changes(wobble):
    seen = watch(np.cumsum(np.r_[np.full(5000, 0.1), np.full(100, 0.5)]) + wobble * noise(5100))
    assert len(seen.opened(2500, 5000)) <= 2
    assert len(seen.opened(5000, 5010)) == 1


def test_one_bad_daily_row_does_not_hide_a_milder_one():
    values = 1000 + 50 * (noise(110) - 100)
    values[[90, 100]] *= 0.5, 0.6
    assert watch(values, DAY).opened(85) == [90, 100]


def test_a_busy_series_that_falls_to_zero_alerts_though_zero_is_near_its_range():
    values = np.exp(noise(3000) - 100)
    values[2000:] = 0
    seen = watch(values)
    assert len(seen.opened(2000, 2012)) == 1
    assert seen.alerting()[-1], "a fall to zero waits for the operator"


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1, 1e12), (37.5, -4000)])
def test_units_do_not_matter(scale, shift):
    values = np.round(4 * noise(3000))
    values[2000:2040] += 40
    assert watch(values).opened(1900) == watch(scale * values + shift).opened(1900) == [2000]


@pytest.mark.parametrize("length", [1, 2, 5, 7, 8, 9, 30, 200])
@pytest.mark.parametrize("size", [-50, 20])
def test_the_way_back_is_no_second_incident(length, size):
    values = noise(3400, length)
    values[3000 : 3000 + length] += size
    seen = watch(values)
    assert seen.opened(3000, 3060 + length) == [3000]
    assert not seen.alerting()[3000 + length + 8]


@pytest.mark.parametrize("row", [0, 3, 10, 300])
@pytest.mark.parametrize("wild", [4294967295, 1e160, -1e308])
def test_one_wild_value_harms_nothing(row, wild):
    values = noise(1300)
    values[row], values[1200:1220] = wild, values[1200:1220] + 10
    seen = watch(values)
    assert np.isfinite(seen.figure("score")[30:]).all()
    assert seen.opened(1200) == [1200]
    assert 95 < seen.figure("low")[1199] < seen.figure("high")[1199] < 105


def test_a_looser_budget_finds_more_and_a_tighter_one_less():
    found = [len(watch(noise(16000), policy=Policy(false_alarms=n / DAY)).opened()) for n in (20, 1 / 7, 1 / 365)]
    assert found[0] > 3 * found[1] >= found[2]


@pytest.mark.parametrize("shape", [lambda z: z, np.exp, lambda z: np.round(np.abs(z))])
def test_a_healthy_series_stays_within_its_budget_for_a_year(shape):
    assert len(watch(shape(noise(54 * 2016) - 100)).opened(2 * 2016)) <= 1.25 * 52


def test_ten_outages_in_a_week_are_ten_alerts():
    values, starts = noise(3 * 2016), np.arange(10) * 190 + 2 * 2016
    for start in starts:
        values[start : start + 6] -= 12
    assert set(starts) <= set(watch(values).opened())


def test_a_sensor_that_sticks_alerts_until_it_moves_again():
    values = noise(3300)
    values[3000:3200] = 100.3
    seen = watch(values)
    assert len(seen.opened(3000, 3025)) == 1
    assert seen.alerting()[3025:3200].all() and not seen.alerting()[3230]


@pytest.mark.parametrize("period", [40, 790, 2016])
def test_a_sawtooth_is_quiet_but_its_fall_to_zero_is_not(period):
    values = 60 + 20 * (np.arange(10000) % period / period) + noise(10000) / 50
    values[9900:] = 0
    seen = watch(values)
    assert len(seen.opened(4032, 9900)) <= 3
    assert seen.opened(9900) == [9900]


@pytest.mark.parametrize(("period", "length"), [(60, 1), (420, 15)])
def test_a_job_on_a_cycle_of_its_own_is_missed(period, length):
    rows = np.arange(20000)
    seen = watch(noise(20000) + 30 * ((rows % period < length) & (rows < 19000)), 60)
    due = -(-19000 // period) * period
    assert len(seen.opened(10000, 19000)) <= 2
    assert seen.opened(due, due + 5) != []


def test_a_fall_in_quiet_hours_is_judged_by_their_own_noise():
    times = clock(21 * 1440, 60)
    rates = 20 + 600 * np.sin(np.pi * (times % DAY) / DAY) ** 4
    rates[20 * 1440 : 20 * 1440 + 60] /= 10
    assert watch(np.random.default_rng(0).poisson(rates), 60).opened(20 * 1440, 20 * 1440 + 20) != []


def test_a_fast_heavy_tailed_series_keeps_near_its_budget():
    week = 7 * 8640
    seen = watch(np.random.default_rng(0).lognormal(size=6 * week), 10)
    assert len(seen.opened(2 * week)) <= 2 * 4
