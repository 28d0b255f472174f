import numpy as np
import pytest
from support.detection import WEEK, noise, watch

ROWS = 3 * WEEK // 300
METRICS = [f"metric{number}" for number in range(20)]
HOSTS = [f'load{{host="{number}"}}' for number in range(40)]


def table(columns, seed=0):
    return noise(ROWS * columns, seed).reshape(ROWS, columns)


@pytest.mark.parametrize("keys", [METRICS, HOSTS])
def test_a_clean_crowd_keeps_its_budget_and_one_gross_series_alerts_at_once(keys):
    values = table(len(keys))
    values[6000:6006, 3] += 15
    seen = watch(values, keys=keys)
    assert len(seen.opened(2016, 6000)) <= 2
    assert [(found.series, found.time) for found in seen.sent(6000, 6006)] == [(keys[3], seen.times[6000])]


@pytest.mark.parametrize("keys", [METRICS, METRICS[:5], HOSTS, HOSTS[:5]])
@pytest.mark.parametrize(("first", "hit"), [(300, 5), (4032, 1), (4032, 5)])
def test_ten_outages_in_a_week_are_ten_alerts_in_a_crowd_too(keys, first, hit):
    values, starts = table(len(keys)), first + 190 * np.arange(10)
    for number, start in enumerate(starts):
        values[start : start + 6, number % hit] -= 60
    seen = watch(values, keys=keys)
    assert all(seen.opened(start, start + 6) for start in starts)


def test_many_mild_surprises_on_one_machine_are_one_alert():
    values = table(20)
    values[5000:5003, :14] += 2.5
    seen = watch(values, keys=METRICS)
    assert {found.series for found in seen.sent(5000, 5003)} <= set(METRICS[:14])
    assert "other series with its labels" in seen.sent(5000, 5003)[0].evidence.finding
    assert max(found.reading.size for found in seen.sent(5000, 5003)) < 2.5


def test_a_mild_shift_on_many_machines_is_found():
    values = table(40)
    values[5000:5024, :12] += 2.5
    assert {found.series for found in watch(values, keys=HOSTS).sent(5000, 5024)} & set(HOSTS[:12])


def test_in_a_noisy_crowd_anomalies_stay_minor_but_are_guarded():
    random = np.random.default_rng(0)
    values = table(40) + (random.random((ROWS, 40)) < 0.002) * random.lognormal(2.5, 1, (ROWS, 40))
    seen = watch(values, keys=HOSTS)
    assert len(seen.opened(4032)) <= 2
    assert sum(c.is_minor and c.time > seen.times[4032] for c in seen.conditions) > 20
    assert len(seen.decisions(4032)) > 10


@pytest.mark.parametrize("seed", range(3))
def test_a_replica_that_leaves_its_peers_is_found_though_its_level_is_usual(seed):
    random = np.random.default_rng(seed)
    load = 100 * np.exp(0.25 * np.convolve(random.normal(size=ROWS), np.ones(48) / 48**0.5, "same"))
    values = load[:, None] * random.normal(1, 0.02, (ROWS, 12))
    values[5500:5536, 7] *= 0.75
    found = watch(values, keys=HOSTS[:12]).sent(5500, 5506)
    assert [(one.series, one.evidence.finding) for one in found] == [(HOSTS[7], "it has left its peers")]


@pytest.mark.parametrize("gain", [1, 2])
def test_a_newcomer_starts_from_what_its_siblings_know(gain):
    values = table(3) + 30 * np.sin(2 * np.pi * np.arange(ROWS) / 288)[:, None]
    values[:5000, 2], values[5000:, 2] = np.nan, gain * values[5000:, 2]
    values[5100:5700, 2] /= 2
    seen = watch(values, keys=HOSTS[:3])
    own = [(c.state, c.time) for c in seen.conditions if c.series == HOSTS[2] and c.time < seen.times[5700]]
    assert own == [("anomalous", seen.times[5100])]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("status", "alerts"), [(502, True), (304, False)])
def test_a_new_count_of_errors_starts_from_zero(status, alerts, seed):
    keys, values = ['requests{status="200"}', f'requests{{status="{status}"}}'], table(2, seed)
    values[:6000, 1], values[6000:, 1] = np.nan, values[6000:, 1] / 2
    assert any(found.series == keys[1] for found in watch(values, keys=keys).sent(6000, 6003)) == alerts


def test_a_quicker_member_does_not_deafen_its_metric():
    keys = [f'load{{host="{n}"}}' for n in range(100)]
    values = noise(5000 * 100).reshape(5000, 100).repeat(2, axis=0)
    values[9000:9060, 10:22] += 6
    values[1::2, 5:] = np.nan
    seen = watch(values, interval=150, keys=keys)
    assert not seen.opened(8000, 9000)
    assert seen.opened(9000, 9030)


@pytest.mark.parametrize("seed", range(3))
def test_one_of_a_dozen_daily_regions_alerts_when_it_halves(seed):
    values = 1 + 0.07 * np.random.default_rng(seed).normal(size=(90, 12))
    values[80, 0] /= 2
    assert watch(values, 86400, keys=HOSTS[:12]).opened(60) == [80]
