"""From incidents to what a receiver hears. Hard limits open and close the incidents, so that each is exact."""

import itertools

import pytest
from support.project import START, Project, noise, with_outages

from woodward.agent.alerting.deleted import close_deleted
from woodward.agent.service import Service, actions
from woodward.plugins.testing import Reply, Server

BAD, GOOD = 9.0, 0.0


@pytest.fixture
def project(on_each_store):
    on_each_store.configure(above=1, detect=False, absent_after="never")
    return on_each_store


def step(project, seconds=60, **values):
    """Move the clock on, give these readings, and return the kinds of the alerts that followed."""
    project.now += seconds
    project.append([(name, value, project.now) for name, value in values.items()])
    return [alert["kind"] for alert in project.poll()]


def recover(project, *names, seconds=1):
    """Good readings until the incidents have resolved."""
    kinds = []
    while any(row["series"] in names for row in project.store.incidents.find(only_open=True)):
        kinds += step(project, seconds, **dict.fromkeys(names, GOOD))
    return kinds


def service(project):
    return Service(project.store, project.config, lambda: project.now)


def silence(project, seconds, **match):
    return actions.silence(service(project), match, project.now, project.now + seconds, "")


def test_an_alert_fires_and_resolves_under_one_key(project):
    assert step(project, a=BAD) + step(project, a=BAD) + recover(project, "a") == ["opened", "resolved"]
    firing, resolved = project.alerts()
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert firing["group_key"] == resolved["group_key"]
    assert firing["id"] != resolved["id"]
    assert firing["title"] == "m: a is 9, above its limit of 1"


def test_five_hundred_series_that_break_at_once_are_one_short_message(project):
    assert step(project, **{f"s{n}": BAD for n in range(500)}) == ["opened"]
    (alert,) = project.alerts()
    assert len(alert["incidents"]) == 500
    assert len(alert["text"]) < 3000


def test_a_group_takes_in_what_starts_with_it_and_resolves_with_its_last_member(project):
    assert step(project, a=BAD) + step(project, b=BAD) + recover(project, "a") == ["opened", "updated"]
    assert step(project, 3600, c=BAD) == ["opened"]
    assert recover(project, "b") == ["resolved"]
    assert [incident["series"] for incident in project.alerts()[-1]["incidents"]] == ["a", "b"]


def test_a_related_series_joins_later_than_an_unrelated_one_may(project):
    project.append([("disk", BAD, project.now, {"host": "a"})])
    project.poll()
    project.now += 900
    project.append([("cpu", BAD, project.now, {"host": "a"}), ("queue", BAD, project.now, {"host": "b"})])
    sent = {alert["kind"]: len(alert["incidents"]) for alert in project.poll()}
    assert sent == {"updated": 2, "opened": 1}


def test_what_had_ended_when_the_agent_caught_up_is_one_digest(project, monkeypatch):
    monkeypatch.setattr("woodward.plugins.runner.PAGE_SECONDS", -1)
    project.configure(above=None, detect=True)
    values = with_outages(1500, 600, 900, 1495)
    values[1495:] += 100  # more than this time of day has had
    project.poll()
    for part in (values[:610], values[610:910], values[910:]):
        project.feed(part)
    project.monitors()[0].poll(lambda: project.deliver() and False)  # the courier runs between pages
    digest, page = project.deliver()
    assert (digest["kind"], digest["status"], len(digest["incidents"])) == ("digest", "resolved", 2)
    assert (page["kind"], len(page["incidents"])) == ("opened", 1)
    assert len(project.alerts()) == 2


def test_reminders_go_on_until_someone_acknowledges(project):
    assert step(project, a=BAD) + step(project, 3 * 3600) + step(project, 3600) == ["opened", "reminder"]
    project.cli("ack", project.rows("incidents")[0]["id"][:8])
    assert step(project, 5 * 3600) + recover(project, "a") == ["resolved"]


def test_a_flapping_series_stops_paging(project):
    kinds = [kind for _ in range(8) for kind in step(project, 20, a=BAD) + recover(project, "a")]
    assert kinds == ["opened", "resolved"] * 2 + ["opened"]
    assert step(project, 901) == ["resolved"]
    assert len(project.rows("incidents")) == 8


def test_an_alert_that_is_silenced_after_it_was_sent_still_resolves(project):
    assert step(project, a=BAD) == ["opened"]
    silence(project, 86400, series="a")
    assert step(project, 5 * 3600) + recover(project, "a") == ["resolved"]


def test_a_silence_records_why_and_what_outlasts_it_is_sent(project):
    made = silence(project, 3600, monitor="m", series="a*")
    assert step(project, a1=BAD, a2=BAD) + recover(project, "a1") == []
    assert all(made["id"] in incident["suppressed"]["ops"] for incident in project.rows("incidents"))
    assert step(project, 3600) == ["opened"]
    assert [incident["series"] for incident in project.alerts()[0]["incidents"]] == ["a2"]


def test_routes_choose_by_severity_and_labels(project):
    def file(name, **options):
        return {"type": "file", "path": f"{name}.jsonl", **options}

    notifiers = {"db": file("db", match={"team": "db"}), "web": file("web", match={"team": "web"})}
    project.write(notifiers=notifiers | {"pager": file("pager", min_severity="critical")})
    project.configure(labels={"team": "db"}, above=None, detect=True, min_change=None)
    project.feed([5.0] * 300 + [5.5])
    project.poll()
    assert [len(project.alerts(f"{name}.jsonl")) for name in ("db", "web", "pager")] == [1, 0, 0]
    assert project.rows("incidents")[0]["suppressed"].keys() == {"web", "pager"}


def test_an_escalation_notifies_again(project):
    project.configure(above=None, detect=True)
    project.feed(noise(2000))
    project.poll()
    for value in [109.0] * 2 + [400.0] * 15:
        project.feed([value])
        project.poll()
    severities = [alert["severity"] for alert in project.alerts() if alert["status"] == "firing"]
    assert severities[0] != "critical"
    assert severities[-1] == "critical"


def test_maintenance_is_neither_sent_nor_learned(project):
    project.configure(above=None, detect=True, maintenance=[{"schedule": "0 2 * * *", "duration": "1h"}])
    for day in range(8):
        values = with_outages(288, 24, length=12, seed=day) if day > 1 else noise(288, day)
        for part in (values[:30], values[30:]):
            project.feed(part)
            assert project.poll() == []
    assert "maintenance window" in project.rows("incidents")[0]["suppressed"]["ops"]
    project.feed(with_outages(100, 95, seed=9))
    (alert,) = project.poll()
    assert alert["incidents"][0]["expected"][1] < 110
    assert alert["incidents"][0]["sample_size"] <= project.fed - 9 * 12


@pytest.fixture
def receiver(project):
    with Server() as server:
        project.write(
            notifiers=project.settings["notifiers"]
            | {"hook": {"type": "webhook", "url": f"{server.url}/T0KEN-1234567890"}}
        )
        yield server


def heard(receiver):
    return [request.json()["kind"] for request in receiver.requests]


def test_a_delay_that_the_receiver_asks_for_is_kept_even_across_a_restart(project, receiver):
    receiver.answer = lambda _: Reply(429, headers={"Retry-After": "120"})
    step(project, a=BAD)
    receiver.answer = lambda _: Reply()
    project.stop()
    step(project, 119, b=BAD)
    assert len(receiver.requests) == 1
    step(project, 2)
    first, second, *_ = (request.json() for request in receiver.requests)
    assert first == second


def test_retries_back_off_keep_the_order_and_delay_no_one_else(project, receiver):
    receiver.answer = lambda _: Reply(503)
    assert step(project, a=BAD) + recover(project, "a") == ["opened", "resolved"]
    tried = []
    for second in range(70):
        before, project.now = len(receiver.requests), project.now + 1
        project.deliver()
        tried += [second] * (len(receiver.requests) - before)
    waits = [later - earlier for earlier, later in itertools.pairwise(tried)]
    assert 2 <= len(tried) <= 6
    assert waits[-1] >= 8
    assert set(heard(receiver)) == {"opened"}
    receiver.answer = lambda _: Reply()
    step(project, 300)
    assert heard(receiver)[-2:] == ["opened", "resolved"]


def test_an_undeliverable_alert_stays_visible_and_can_be_sent_again(project, receiver):
    receiver.answer = lambda request: Reply(404, f"no hook at {request.path}")
    step(project, a=BAD)
    receiver.answer = lambda _: Reply()
    recover(project, "a")
    (failed,) = project.rows("alerts", "--unsent")
    assert (failed["state"], project.rows("status")[0]["failed_alerts"]) == ("failed", 1)
    assert "404" in failed["error"]
    assert "T0KEN" not in failed["error"]
    project.cli("alerts", "--resend")
    step(project)
    assert heard(receiver) == ["opened", "resolved"], "it would page for what is over"
    assert project.rows("alerts", "--unsent") == []


def test_sending_again_repeats_nothing_that_was_delivered(project, receiver):
    receiver.answer = lambda _: Reply(404)
    step(project, a=BAD)
    receiver.answer = lambda _: Reply()
    step(project, b=BAD)
    delivered = project.store.outbox.find(["sent"])
    assert actions.resend(service(project), []) == 1
    step(project)
    assert heard(receiver) == ["opened", "updated", "opened"]
    assert all(row in project.store.outbox.find(["sent"]) for row in delivered)


@pytest.mark.parametrize(("acknowledged", "kinds"), [(True, ["opened"]), (False, ["opened", "reminder"])])
def test_a_receiver_that_was_down_gets_only_what_is_still_true(project, receiver, acknowledged, kinds):
    project.configure(remind_every="5m")
    receiver.answer = lambda _: Reply(503)
    for _ in range(6):
        step(project, 301, a=BAD)
    if acknowledged:
        actions.acknowledge(service(project), project.store.incidents.find()[0]["id"])
    receiver.answer, before = lambda _: Reply(), len(receiver.requests)
    step(project, 299)
    assert heard(receiver)[before:] == kinds


def test_a_receiver_that_forgets_is_told_again(project):
    with Server() as server:
        project.write(notifiers={"am": {"type": "alertmanager", "url": server.url}})
        step(project, a=BAD)
        step(project, project.config.notifiers["am"].kind.resend_every)
        assert len(server.requests) == 2
        recover(project, "a")
        for _ in range(8):
            step(project, 61)
        told = len(server.requests)
        step(project, 3600)
    assert 4 <= told == len(server.requests)


def test_old_incidents_and_alerts_expire_but_not_open_ones(project):
    step(project, a=BAD)
    recover(project, "a")
    step(project, 3600, b=BAD)
    project.store.expire(START + 10**6)
    assert [incident["series"] for incident in project.rows("incidents")] == ["b"]
    assert len(project.rows("alerts")) == 1


def test_an_incident_that_outlasts_its_silence_and_ends_unseen_is_still_told_of(project):
    silence(project, 1800, series="a")
    assert step(project, a=BAD) == []
    project.append([("a", GOOD, project.now + 9000 + second) for second in range(30)])
    assert step(project, 10_000) == ["digest"]


def test_no_reminder_is_sent_in_a_maintenance_window(project):
    project.configure(maintenance=[{"schedule": "0 3 * * *", "duration": "3h"}])
    assert [step(project, a=BAD), step(project, 5 * 3600), step(project, 3600)] == [["opened"], [], ["reminder"]]


def test_a_change_of_notifiers_closes_the_old_alert_and_tells_the_new(project):
    project.write(notifiers=project.settings["notifiers"] | {"new": {"type": "file", "path": "new.jsonl"}})
    project.configure(notify=["ops"])
    assert step(project, a=BAD) == ["opened"]
    project.configure(notify=["new"])
    assert step(project) == ["resolved"]
    assert [alert["kind"] for alert in project.alerts("new.jsonl")] == ["opened"]


def test_a_deleted_notifier_is_given_up_and_the_operator_told_once(project):
    kept = project.settings["notifiers"]
    project.write(notifiers=(both := kept | {"old": {"type": "file", "path": "old.jsonl"}}))
    step(project, a=BAD, b=BAD)
    project.stop()
    project.write(notifiers=kept)
    for _ in range(2):
        recover(project, "a")
        close_deleted(project.store, project.config, project.now)
        project.deliver()
    (notice,) = [alert for alert in project.alerts() if alert["kind"] == "notice"]
    (last_heard,) = project.alerts("old.jsonl")
    assert '"old" was deleted' in notice["text"] and last_heard["group_key"] in notice["text"]
    assert [row["text"] for row in project.rows("notices")] == [notice["text"]]
    owed, firing, _ = project.store.outbox.owed("old")
    assert ([incident["series"] for incident in owed], firing) == (["b"], [])
    project.write(notifiers=both)
    step(project)
    assert [[i["series"] for i in alert["incidents"]] for alert in project.alerts("old.jsonl")] == [["a", "b"], ["b"]]


def test_a_notifier_that_only_an_absent_agent_has_is_not_taken_for_deleted(tmp_path, postgres):
    with Project(tmp_path, postgres.fresh_database()) as project:
        project.configure(above=1)
        step(project, a=BAD)
        project.stop()
        project.write(notifiers={}, monitors={"other": {"source": {"type": "tape", "path": "other.tape"}}})
        close_deleted(project.store, project.config, project.now)
        assert len(project.store.outbox.owed("ops")[1]) == 1


def test_a_group_that_fires_for_long_lets_go_of_ended_members_once_they_are_told_of(project, monkeypatch):
    monkeypatch.setattr("woodward.agent.alerting.planning.MOST_ENDED", 2)
    step(project, steady=BAD)
    for _ in range(12):
        project.append([("flap", value, project.now + 1 + second) for second, value in enumerate([BAD, GOOD, GOOD])])
        step(project, 150)
    recover(project, "steady")
    step(project, 901)
    alerts = project.alerts()
    assert (len({(alert["group_key"], alert["started_at"]) for alert in alerts}), alerts[-1]["kind"]) == (1, "resolved")
    assert max(len(alert["incidents"]) for alert in alerts) <= 6
    assert len({i["id"] for alert in alerts for i in alert["incidents"] if i["resolved_at"]}) == 13
    assert project.store.outbox.owed("ops")[0] == []


def test_an_alert_counts_only_the_members_that_ended_since_the_last(project):
    project.configure(remind_every="1h")
    step(project, a=BAD, b=BAD, c=BAD, d=BAD)
    for names in ["ab", "c", ""]:
        recover(project, *names)
        assert step(project, 3601, d=BAD) == ["reminder"]
    assert [[line for line in alert["text"].splitlines() if "this group" in line] for alert in project.alerts()] == [
        [],
        ["2 other incidents of this group ended since the last alert."],
        ["1 other incident of this group ended since the last alert."],
        [],
    ]


def test_a_removed_monitor_stops_firing_and_fires_again_when_put_back(project):
    step(project, a=BAD)
    monitors = project.settings["monitors"]
    project.stop()
    project.write(monitors={"other": {"source": {"type": "tape", "path": "other.tape"}, "notify": []}})
    assert step(project, 601) + step(project, 86400) == ["resolved"]
    project.write(monitors=monitors)
    assert step(project) == ["opened"]
    assert len({alert["id"] for alert in project.alerts()}) == 3


def test_an_agent_routes_by_the_labels_of_a_monitor_that_only_another_has(tmp_path, postgres):
    with Project(tmp_path, postgres.fresh_database()) as project:
        project.write(notifiers={"ops": project.settings["notifiers"]["ops"] | {"match": {"team": "db"}}})
        project.configure(above=1, labels={"team": "db"})
        project.feed([BAD])
        project.poll(deliver=False)
        project.write(monitors={"other": {"source": {"type": "host"}}})
        assert [alert["labels"] for alert in project.deliver()] == [{"team": "db"}]
