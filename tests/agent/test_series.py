"""From readings as sources give them to the series that are judged."""

import numpy as np
import pytest
from support.project import START, STEP, noise, with_outages

from woodward.agent.series.vectors import Vectors
from woodward.agent.series.windows import window_ends

DAY = 86400


def history(project, key):
    found = project.monitors()[0].journal.state.read([key], -np.inf, np.inf)
    return dict(zip(((found.times - START) / STEP).tolist(), found.values.tolist(), strict=True))


def status(project):
    return project.rows("status")[0]


def at(step):
    return START + STEP * step


@pytest.mark.parametrize("now", [at(4), at(0)], ids=["past", "dated ahead"])
def test_repeats_count_once_and_the_newest_value_for_a_time_wins(project, now):
    project.now = now
    project.append([("a", 1, at(0)), ("a", 2, at(1)), ("a", 4, at(3)), ("a", 4, at(3))])
    project.poll()
    project.stop()
    project.append([("a", 1, at(0)), ("a", 9, at(1)), ("a", 3, at(2)), ("a", 5, at(4))])
    project.poll()
    assert history(project, "a") == {0: 1, 1: 9, 2: 3, 3: 4, 4: 5}
    assert [status(project)[name] for name in ("readings", "restated", "late")] == [5, 1, 1]
    assert "was 2 and is 9" in project.rows("notices")[0]["text"]


def test_readings_given_newest_first_are_judged_in_order(project):
    values = with_outages(400, 395)
    project.now = at(400)
    project.append([("a", float(values[i]), at(i)) for i in reversed(range(400))])
    assert project.poll()[-1]["status"] == "firing"


def test_older_data_dropped_later_is_learned(project):
    project.now = at(2020)
    project.append([("a", float(v), at(2000 + i)) for i, v in enumerate(noise(20))])
    project.poll()
    project.append([("a", float(v), at(i)) for i, v in enumerate(noise(2000, 1))])
    assert project.poll() == []
    project.stop()
    assert project.rows("status", "--series")[0]["sample_size"] > 1700


@pytest.mark.parametrize("strays", [[3000], [3000, 3001], [2]], ids=["one", "several", "near"])
def test_readings_from_the_future_do_not_block_later_ones(project, strays):
    project.feed(noise(500))
    project.append([("value", 100.0, project.now + days * DAY) for days in strays])
    project.poll()
    project.feed(noise(10, 1))
    project.poll()
    project.feed(with_outages(5, 0))
    (alert,) = project.poll()
    assert (alert["status"], alert["incidents"][0]["sample_size"] > 400) == ("firing", True)


def test_a_first_reading_from_the_future_does_not_block_later_ones(project):
    project.append([("value", 100.0, START + 9999 * DAY)])
    project.poll()
    project.feed(with_outages(400, 395))
    assert project.poll()[-1]["status"] == "firing"


def test_a_real_gap_of_months_loses_nothing(project):
    project.feed(noise(50))
    project.fed += 40_000
    project.feed(noise(50, 1))
    project.now += 400 * DAY
    project.poll()
    assert len(history(project, "value")) == status(project)["readings"] == 100


def test_a_counter_becomes_a_rate_and_a_reset_is_no_reading(project):
    project.append([("c", total, at(i), None, True) for i, total in enumerate([0, 300, 900, 50, 350])])
    project.now = at(4)
    project.poll()
    assert history(project, "c") == {1: 1, 2: 2, 4: 1}
    assert status(project)["readings"] == 5


@pytest.mark.parametrize(("aggregate", "expected"), [(None, 2), ("sum", 4), ("max", 3), ("min", 1)])
def test_merged_series_combine_as_stated(project, aggregate, expected):
    project.configure(group_by=["zone"], aggregate=aggregate)
    project.append([("q", v, at(i), {"zone": "a", "pod": pod}) for i in range(3) for pod, v in [("x", 1), ("y", 3)]])
    project.now = at(2)
    project.poll()
    assert history(project, 'q{zone="a"}') == dict.fromkeys(range(3), expected)


def test_a_round_split_between_polls_is_not_judged_half_summed(project):
    project.configure(ignore_labels="pod", aggregate="sum")
    for step, pod in [(0, "xy"), (1, "xy"), (2, "x"), (2, "y")]:
        project.append([("q", 1, at(step), {"pod": name}) for name in pod])
        project.now = at(step)
        project.poll()
    assert history(project, "q") == {0: 2, 1: 2, 2: 2}


@pytest.mark.parametrize("options", [{"ignore_labels": ["pod"]}, {"group_by": ["app"]}, {}], ids=str)
def test_thirty_daily_pod_renames_raise_nothing(project, options):
    project.configure(**options, min_change="10%")
    random = np.random.default_rng(0)
    for day in range(30):
        totals = np.cumsum(random.normal(3600, 60, (24, 3)), axis=0)
        for hours in (range(12), range(12, 24)):
            pods = [(hour, pod, {"app": "shop", "pod": f"{day}-{pod}"}) for hour in hours for pod in range(3)]
            project.append(
                [("requests", totals[h, p], START + day * DAY + h * 3600, tags, True) for h, p, tags in pods]
            )
            project.now = START + day * DAY + hours[-1] * 3600
            project.poll()
    assert project.alerts() == project.rows("incidents") == []
    assert status(project)["series"] == (1 if options else 3)
    assert len(project.monitors()[0].journal.state.inputs) <= 9


def hosts(project, names, count):
    for _ in range(count):
        project.now = at(project.fed)
        project.append([("load", 1.0, project.now, {"host": name}) for name in names])
        project.fed += 1
        project.poll()


def test_a_vanished_host_alerts_until_it_returns_or_is_accepted(project):
    hosts(project, "abc", 12)
    hosts(project, "a", 15)
    (alert,) = project.alerts()
    assert {(i["series"], i["kind"], i["value"]) for i in alert["incidents"]} == {
        (f'load{{host="{name}"}}', "absence", None) for name in "bc"
    }
    hosts(project, "ab", 1)
    project.stop()
    id = project.rows("incidents", "--open")[0]["id"]
    assert ["already accepted" in project.cli("accept", id) for _ in range(2)] == [False, True]
    hosts(project, "ab", 1)
    assert [incident["resolution"] for incident in project.rows("incidents")] in (
        ["recovered", "accepted"],
        ["accepted", "recovered"],
    )
    assert (project.alerts()[-1]["status"], status(project)["series"]) == ("resolved", 2)


def test_a_replacement_that_comes_late_closes_the_absence(project):
    project.configure(absent_after="10m")
    hosts(project, "ab", 12)
    hosts(project, "a", 4)
    hosts(project, "ac", 2)
    assert [(incident["kind"], incident["resolution"]) for incident in project.rows("incidents")] == [
        ("absence", "retired")
    ]


def test_a_failing_source_is_one_incident_and_no_absence(project):
    hosts(project, "abc", 12)
    (project.folder / "m.trouble").write_text("no route to the tape")
    hosts(project, "abc", 30)
    (alert,) = project.alerts()
    assert [incident["kind"] for incident in alert["incidents"]] == ["trouble"]
    assert "tape source: OSError: no route to the tape" in alert["text"]
    (project.folder / "m.trouble").unlink()
    hosts(project, "abc", 1)
    assert [alert["status"] for alert in project.alerts()] == ["firing", "resolved"]
    assert status(project)["readings"] == 3 * 43


def test_a_source_that_fails_in_every_shard_is_one_incident(project):
    project.configure(shards=3)
    hosts(project, "abc", 2)
    (project.folder / "m.trouble").write_text("no route to the tape")
    hosts(project, "abc", 4)
    (project.folder / "m.trouble").unlink()
    hosts(project, "abc", 2)
    assert [incident["kind"] for incident in project.rows("incidents")] == ["trouble"]
    assert [alert["status"] for alert in project.alerts()] == ["firing", "resolved"]


def test_a_failing_source_is_told_of_though_the_first_shard_has_no_agent(project):
    project.configure(shards=3)
    (project.folder / "m.trouble").write_text("no route to the tape")
    project.poll()
    for monitors in [project.monitors()[1:]] * 4 + [project.monitors()] * 2:
        project.now += STEP
        for monitor in monitors:
            monitor.poll()
    assert [incident["series"] for incident in project.rows("incidents")] == ["woodward:source"]


def test_the_cap_refuses_new_series_and_never_evicts_a_live_one(project):
    project.configure(max_series=2, absent_after="never")
    hosts(project, "ab", 5)
    hosts(project, "cab", 5)
    project.stop()
    assert [row["series"][-3] for row in project.rows("status", "--series")] == ["a", "b"]
    assert "full at 2 series" in project.alerts()[0]["text"]
    assert status(project)["refused"] == 5
    hosts(project, "ca", 12)
    project.stop()
    assert [row["series"][-3] for row in project.rows("status", "--series")] == ["a", "c"]


def test_dead_pods_make_room_though_their_absence_is_an_incident(project):
    project.configure(max_series=5)
    hosts(project, "abcde", 12)
    hosts(project, "ab", 15)
    assert len(project.rows("incidents", "--open")) == 3
    hosts(project, "abxyz", 2)
    project.stop()
    assert sorted(row["series"][-3] for row in project.rows("status", "--series")) == list("abxyz")
    assert (project.rows("incidents", "--open"), status(project)["refused"]) == ([], 0)


def test_history_is_learned_without_paging(project):
    project.feed({"a": with_outages(600, 400), "gone": noise(600)}, history=True)
    for _ in range(4):
        project.feed({"a": noise(10, project.fed)})
        project.poll()
    assert project.alerts() == project.rows("incidents") == []
    assert status(project)["series"] == 1


def test_an_outage_that_began_in_history_alerts_once_it_is_seen_live(project):
    project.feed(with_outages(600, 590), history=True)
    assert project.poll() == []
    project.feed([140.0])
    assert project.poll()[0]["status"] == "firing"


def test_a_limit_that_was_broken_in_history_alerts_once_it_is_seen_live(project):
    project.configure(above=90, detect=False)
    project.feed({"full": [95] * 5, "emptied": [95] * 5}, history=True)
    assert project.poll() == []
    project.stop()
    project.feed({"full": [96], "emptied": [10]})
    assert [(i["series"], i["kind"], i["value"]) for i in project.poll()[0]["incidents"]] == [("full", "limit", 96)]


def test_series_with_times_of_their_own_are_journalled_by_the_round(project):
    project.now = at(3)
    project.append([(f"s{n}", 1, at(step) + n / 100) for step in range(3) for n in range(200)])
    project.poll()
    assert status(project)["readings"] == 600
    assert project.store.shards.all()[0]["seq"] < 10


def test_a_hard_limit_holds_from_the_first_reading(project):
    project.configure(rules=[{"match": "disk", "above": 90}])
    project.feed({"disk": [95], "other": [95]})
    assert [(incident["series"], incident["kind"]) for incident in project.poll()[0]["incidents"]] == [
        ("disk", "limit")
    ]


def test_shards_split_the_series_and_a_new_count_keeps_them_warm(on_each_store):
    project = on_each_store
    project.configure(shards=2)
    project.feed({f"s{n}": noise(300, n) for n in range(9)})
    project.poll()
    assert all(0 < len(monitor.journal.state.series) < 9 for monitor in project.monitors())
    project.configure(shards=3)
    project.feed({f"s{n}": noise(5, 50 + n) for n in range(9)})
    project.poll()
    project.feed({f"s{n}": [150.0] * 3 for n in range(9)})
    project.poll(deliver=False)
    (alert,) = project.deliver(hurry=True)
    assert [incident["sample_size"] > 250 for incident in alert["incidents"]] == [True] * 9
    assert (status(project)["series"], status(project)["readings"]) == (9, 9 * 308)


def test_log_lines_become_series_and_survive_a_crash(project):
    def minutes(first, count, extra=()):
        times = [START + 60 * (first + m) + s for m in range(count) for s in range(0, 60, 3)]
        lines = [(t, "info", f"served request {int(t)}") for t in times] + [(times[-1], *line) for line in extra]
        project.append(logs=lines, history=first == 0)
        project.now = times[-1] + 3

    minutes(0, 1500)
    assert project.poll() == []
    project.crash()
    minutes(1500, 5, [("error", "disk 7 has failed")])
    (alert,) = project.poll()
    assert [incident["kind"] for incident in alert["incidents"]] == ["new_message"]
    assert "disk 7" not in str(alert)
    assert status(project)["readings"] == 1505 * 20 + 1


def test_a_full_joint_group_is_reported_whatever_else_the_monitor_has(project, monkeypatch):
    monkeypatch.setattr("woodward.agent.shard.membership.MOST_COLUMNS", 2)
    project.configure(joint=["pump*"])
    project.feed({name: [1] for name in ("fan", "pump1", "pump2", "pump3", "pump4")})
    project.poll()
    assert ["is full at 2 series" in row["text"] for row in project.rows("notices")] == [True]


def test_vectors_wait_for_the_slowest_column():
    vectors = Vectors(2)
    vectors.add(np.array([0, 0, 0, 1]), np.array([1.0, 2, 3, 1]), np.array([10.0, 20, 30, 1]))
    assert vectors.release()[1].tolist() == [[10, 1]]
    vectors.add(np.array([1]), np.array([3.0]), np.array([3.0]))
    assert vectors.release()[1].tolist() == [[20, 1], [30, 3]]


def test_windows_follow_daylight_saving_and_count_sunday_as_zero():
    from datetime import datetime
    from zoneinfo import ZoneInfo

    zone = ZoneInfo("Europe/Berlin")
    moments = [(22, 5, 0), (22, 6, 0), (29, 4, 59), (29, 5, 30), (30, 5, 30)]
    times = np.array([datetime(2026, 3, *moment, tzinfo=zone).timestamp() for moment in moments])
    assert np.isfinite(window_ends("0 5 * * 0", 3600, zone, times)).tolist() == [True, False, False, True, False]


def test_downtime_is_not_a_silent_log(project):
    def minute(number):
        project.now = START + 60 * number + 59
        project.append(logs=[(project.now - s, "info", "heartbeat") for s in range(50, 0, -5)], history=number < 300)

    for number in [*range(320), *range(400, 410)]:
        minute(number)
        if number >= 300:
            assert project.poll() == []
    assert project.rows("incidents") == []


def test_a_peer_that_began_a_moment_later_replaces_no_one(project):
    project.configure(absent_after="10m")
    for step in range(8):
        project.now = at(step)
        project.append([("up", 1, at(step) + n / 100, {"host": name}) for n, name in enumerate("abc") if n or step < 3])
        project.poll()
    assert [incident["series"] for incident in project.rows("incidents")] == ['up{host="a"}']


def test_regions_in_separate_drops_are_summed_whole(project):
    def drop(region, steps):
        project.drop(
            f"{region}-{steps[0]}.csv", "time,region,n\n" + "".join(f"{at(s):.0f},{region},1\n" for s in steps)
        )
        project.now = at(steps[-1])

    project.configure(source={"type": "csv", "path": "drops"}, group_by=[], aggregate="sum")
    drop("eu", range(50))
    drop("us", range(50))
    for region in ("eu", "us", "eu"):
        project.poll()
        project.stop()
        drop(region, range(50, 60) if len(history(project, "n")) == 50 else range(60, 62))
    project.poll()
    assert history(project, "n") == dict.fromkeys(range(60), 2)
    project.now += 3600
    project.poll()
    assert history(project, "n")[60] == 1


def test_a_stray_date_in_old_data_does_not_block_the_series(project):
    project.feed(noise(500))
    project.append([("value", 100.0, project.now + 20 * DAY)])
    project.now += 300 * DAY
    project.configure(absent_after="never")
    project.poll()
    project.feed(with_outages(100, 95, seed=1))
    assert project.poll()[-1]["status"] == "firing"


def test_readings_without_times_in_one_poll_are_all_kept(project):
    project.append([("depth", value) for value in range(100)])
    project.poll()
    assert list(history(project, "depth").values()) == list(range(100))


def test_turning_absence_off_closes_its_incident(project):
    hosts(project, "ab", 12)
    hosts(project, "a", 15)
    project.configure(absent_after="never")
    hosts(project, "a", 1)
    assert [alert["status"] for alert in project.alerts()] == ["firing", "resolved"]
