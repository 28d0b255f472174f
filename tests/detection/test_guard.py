import numpy as np
import pytest
from support.detection import DAY, Watch, clock, noise, saved, watch

from woodward.agent.detection.conditions import Trained
from woodward.agent.detection.settings import Policy

OUTAGES = (4300, 5230, 6090)


def outages(values, size=6):
    for start in OUTAGES:
        values[start : start + 200] += size
    return values


def shifted(count=5000):
    return noise(count) + 20 * (np.arange(count) >= 3000)


def causes(seen):
    return [event.cause for event in seen.training if isinstance(event, Trained)]


@pytest.mark.parametrize("size", [6, -6, 30])
@pytest.mark.parametrize("background", [0, 5 * np.sin(2 * np.pi * np.arange(6700) / 288), 0.01 * np.arange(6700)])
def test_an_outage_is_held_to_its_end_and_so_are_its_repeats(background, size):
    seen = watch(outages(noise(6700) + background, size))
    for start in OUTAGES:
        assert seen.alerting()[start : start + 200].mean() >= 0.95
        assert not seen.alerting()[start + 200 : start + 220].all()
    assert seen.verdicts(4300).count("unsafe") == 3


def test_without_the_guard_an_outage_is_learned():
    seen = watch(outages(noise(6700)), policy=Policy(guard=False))
    assert seen.alerting()[OUTAGES[2] : OUTAGES[2] + 200].mean() < 0.2
    assert seen.decisions() == []


def test_decisions_say_what_was_left_out_and_why():
    values = noise(3300)
    values[2500] += 12
    values[3000:3200] += 20
    small, large = (event for event in watch(values).decisions() if event.start in clock(3300)[[2500, 3000]])
    assert (small.verdict, small.readings, large.verdict) == ("safe", 1, "unsafe")
    assert large.reason.startswith("left out 200 readings from 2026-01-15 10:00 UTC to 2026-01-16 02:35 UTC: a cluster")


@pytest.mark.parametrize("length", [1, 3, 6])
def test_many_short_incidents_do_not_hide_a_long_one(length):
    values = noise(8500)
    for start in range(4500, 8000, 130):
        values[start : start + length] += 10
    values[8200:8400] += 10
    assert watch(values).alerting()[8200:8400].mean() >= 0.95


@pytest.mark.parametrize("length", [10, 40, 150, 400])
def test_an_outage_in_the_first_history_does_not_hide_its_repeat(length):
    values = noise(2900)
    values[:length] += 10
    values[2600:2800] += 10
    assert watch(values).alerting()[2600:2800].mean() >= 0.95


def test_a_lasting_shift_ends_as_an_announced_new_normal_and_the_way_back_is_quiet():
    values = shifted()
    values[4600:] -= 20
    seen = watch(values)
    (ended,) = (condition for condition in seen.conditions if condition.state == "new_normal")
    assert ended.time == seen.times[3000] + 3 * DAY
    assert [c.normal_at for c in seen.conditions if c.normal_at and c.time < ended.time] == [ended.time]
    assert seen.opened(3000, 4700) == [3000]
    assert "new normal" in causes(seen)
    assert seen.figure("low")[4500] > 112


@pytest.mark.parametrize("options", [{"accept_after": np.inf}, {"keys": ["errors"]}])
def test_what_is_never_accepted_holds_on_and_a_further_anomaly_is_still_reported(options):
    values = shifted()
    values[4500] += 30
    seen = watch(values, **options)
    assert [(c.time, c.state) for c in seen.sent(3000)] == [
        (seen.times[3000], "anomalous"),
        (seen.times[4500], "further"),
    ]
    assert seen.status()["quarantined"] == 2000


@pytest.mark.parametrize("seed", range(3))
def test_what_keeps_getting_worse_stays_open(seed):
    rows = np.arange(8000)
    seen = watch(noise(8000, seed) + np.maximum(rows - 5000, 0) / 50)
    assert seen.alerting()[5300:].all()


def test_a_slow_creep_is_reported_and_a_steady_trend_is_not():
    rows = np.arange(30 * 288)
    creeping, steady = (watch(noise(len(rows)) + np.maximum(rows - start, 0) / 250) for start in (20 * 288, 0))
    assert creeping.alerting()[20 * 288 : 24 * 288].mean() > 0.3
    assert steady.alerting()[14 * 288 :].mean() < 0.02


def test_versions_are_due_on_schedule():
    seen = watch(noise(31 * 288), policy=Policy(retrain_every=10 * DAY))
    scheduled = [event.time for event in seen.training if isinstance(event, Trained) and event.cause == "schedule"]
    assert len(scheduled) == 3
    assert all(time % (10 * DAY) <= DAY for time in scheduled)


@pytest.mark.parametrize("after", [3, 9, 100])
@pytest.mark.parametrize("then", [0, 60, 5000])
def test_an_accept_excuses_its_own_level_and_no_other(after, then):
    times, values = clock(4000), shifted(4000)
    values[3300:3400] -= 20
    values[3700:] = then
    seen = Watch().feed(times[: 3000 + after], values[: 3000 + after]).accept()
    assert seen.verdicts(3000) == ["new_normal"]
    assert seen.feed(times[3000 + after :], values[3000 + after :]).opened(3001) == [3700]


def test_what_follows_an_accept_at_once_is_not_taken_for_it():
    times, values = clock(3100), np.r_[shifted(3010), np.full(90, 5000.0)]
    seen = Watch().feed(times[:3010], values[:3010]).accept().feed(times[3010:], values[3010:])
    assert seen.opened(3001) == [3010]
    assert seen.alerting()[3010:].all()


def test_trusting_an_incident_that_is_over_stops_its_repeats():
    times, values = clock(6700), outages(noise(6700), 20)
    seen = Watch().feed(times[:4800], values[:4800])
    decisions = seen.rebuild(trusted=(np.arange(4800) >= 4297) & (np.arange(4800) < 4505))
    assert "new_normal" in [decision.verdict for decision in decisions]
    assert seen.feed(times[4800:], values[4800:]).opened(5230, 5450) == []


def test_readings_in_a_maintenance_window_are_judged_but_not_learned():
    times, values = clock(5000), shifted()
    seen = Watch().feed(times[:3000], values[:3000]).feed(times[3000:], values[3000:], learn=False)
    assert seen.alerting()[3000:].all()
    assert seen.status()["typical"][1] < 105


def test_a_rebuild_screens_the_history_and_a_dry_run_changes_nothing():
    seen = watch(outages(noise(6700), 20)[:6200])
    before = saved(seen.detector)
    assert [event.verdict for event in seen.rebuild(dry_run=True)].count("unsafe") == 2
    np.testing.assert_equal(saved(seen.detector), before)
    assert seen.rebuild()[-1].readings == pytest.approx(6200 - 200 - 200 - 110, abs=8)
    assert seen.status()["quarantined"] == 110, "the open incident carries on"
    assert seen.feed(clock(6250)[6200:], noise(50)).conditions[-1].state == "recovered"


def test_a_rebuild_that_would_hide_the_open_incident_is_rejected():
    seen = watch(shifted(3100))
    assert [event.verdict for event in seen.rebuild(values=noise(3100) + 20)] == ["rejected"]
    assert seen.status()["typical"][1] < 105


def test_a_long_outage_that_is_never_accepted_outlasts_a_rebuild():
    seen = watch(shifted(), accept_after=np.inf)
    seen.rebuild()
    assert seen.feed(clock(5100)[5000:], noise(100) + 20).alerting()[3000:].all()


def test_forgetting_a_new_normal_takes_effect():
    seen = watch(shifted())
    seen.rebuild(learn=np.arange(5000) < 3000)
    assert seen.status()["typical"][1] < 105
    assert seen.feed(clock(5001)[-1:], [120.0]).opened(5000) == [5000]


@pytest.mark.parametrize("weeks", [0, 20])
def test_an_old_model_can_be_restored_with_its_seasons(weeks):
    times = clock(5000 + weeks * 2016)
    values = shifted(len(times)) + 10 * np.sin(2 * np.pi * times / DAY)
    seen = Watch().feed(times[:2900], values[:2900])
    old = saved(seen.detector)
    seen.feed(times[2900:-100], values[2900:-100]).restore(old).feed(times[-100:], values[-100:])
    assert seen.alerting()[-100:].all()
    np.testing.assert_allclose(seen.figure("expected")[-100:], values[-100:] - 20, atol=5)
