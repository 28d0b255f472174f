"""`explain`, `backtest --stored` and the preview."""

import sqlite3

import pytest
from support.project import START, STEP, noise, with_outages
from support.web import Document, ask, site

from woodward.agent.replays import stored
from woodward.agent.text import iso


def at(reading):
    return iso(START + STEP * reading)


def dump(project):
    with sqlite3.connect(project.folder / "state" / "woodward.db") as database:
        return list(database.iterdump())


def test_a_stored_backtest_finds_what_the_agent_did_and_changes_nothing(project, monkeypatch):
    monkeypatch.setattr(stored, "PAGE_READINGS", 100)
    project.feed({"orders_total_size": with_outages(900, 600), "steady": noise(900, 1)})
    project.poll()
    project.stop()
    before, found = dump(project), project.rows("incidents")
    (project.folder / "m.tape").unlink()
    replayed = project.rows("backtest", "--stored")
    assert found and [(row["id"], row["resolved_at"]) for row in replayed] == [
        (r["id"], r["resolved_at"]) for r in found
    ]
    assert project.rows("backtest", "--stored", "--set", "direction=down") == []
    assert "direction" in project.cli("backtest", "--stored", "--set", "direction=sideways", fails=True)
    assert dump(project) == before


def test_a_backtest_with_no_past_refuses(project):
    assert "no readings of m yet" in project.cli("backtest", "--stored", fails=True)
    project.configure(source={"type": "command", "command": ["echo", "queue 4"]})
    assert "--stored" in project.cli("backtest", "-m", "m", fails=True)


@pytest.mark.parametrize("window", ["5m", "3h"])
def test_a_replay_raises_the_alerts_that_the_agent_delivered(project, window):
    project.write(web={})
    project.configure(detect=False, above=150, group_window=window, absent_after="never")
    breaches = {"a": {*range(3, 12), 30, 33, 36, 39}, "b": {4, *range(9, 20)}, "c": {*range(16, 22), 50}}
    for reading in range(60):
        project.feed({name: [200 if reading in own else 1] for name, own in breaches.items()})
        project.poll()
    delivered = [alert["started_at"] for alert in project.alerts() if alert["kind"] == "opened"]
    assert [alert["time"] for alert in ask(site(project), "preview")["changed"]["alerts"]] == delivered
    assert len(delivered) > 1


def test_the_preview_compares_a_change_with_the_config_and_has_a_limit(on_each_store, monkeypatch):
    project = on_each_store
    project.write(web={})
    project.configure(detect=False, shards=2)
    project.feed({"a": with_outages(200, 100), "d": with_outages(200, 50)})
    project.poll()
    client = site(project)
    assert "2 alerts, against 0 as configured" in Document(client.get("/preview?match=*&above=120").text).text
    assert len(ask(client, "preview", match="a", above=120)["changed"]["alerts"]) == 1
    assert "false_alarms" in client.get("/api/v1/preview?false_alarms=often").json["error"]
    monkeypatch.setattr(stored, "MOST_IN_AGENT", 100)
    assert "command line" in client.get("/api/v1/preview").json["error"]


def test_explain_names_what_kept_a_reading_from_alerting_or_being_sent(project):
    rules = {"up": {"direction": "down"}, "small": {"min_change": 500}, "brief": {"min_duration": "1d"}}
    rules |= {"off": {"detect": False}, "sent": {}, "muted": {}}
    project.configure(rules=[{"match": name, **options} for name, options in rules.items()])
    project.feed({name: with_outages(620, 600, seed=seed) for seed, name in enumerate(rules)})
    project.poll(deliver=False)
    project.store.incidents.add_silence(
        {"id": "ab12", "match": {"series": "muted"}, "starts_at": 0, "ends_at": 4e9, "comment": ""}
    )
    project.deliver()
    cases = [
        ("up", 602, "direction", "`direction: down`"),
        ("small", 602, "min_change", "`min_change: 500`"),
        ("brief", 602, "min_duration", "`min_duration: 1d`"),
        ("off", 602, "detect", "`detect: false`"),
        ("sent", 602, "incident", "ops: opened alert sent"),
        ("muted", 602, "incident", "silence ab12"),
        ("sent", 2, "young", "too young"),
        ("sent", 500, "normal", "against a threshold of 1"),
    ]
    for series, reading, cause, words in cases:
        (found,) = project.rows("explain", series, "--at", at(reading))
        assert (found["time"], found["cause"]) == (at(reading), cause)
        assert words in " ".join(found["reasons"])
        assert "another range" not in " ".join(found["caveats"])
    assert "no stored reading" in project.cli("explain", "sent", "--at", "2020-01-01", fails=True)
    assert "2 series fit" in project.cli("explain", "s*", fails=True)


def test_a_replayed_score_is_the_one_that_the_agent_gave(project):
    project.feed({"a": with_outages(601, 600), "b": noise(601, 1)})
    project.poll()
    (then,) = project.rows("explain", "a")
    project.feed({"a": noise(50), "b": noise(50)})
    project.poll()
    (later,) = project.rows("explain", "a", "--at", then["time"])
    assert then["caveats"] == [] != later["caveats"]
    assert later["score"] == pytest.approx(then["score"])


def test_a_logs_counts_are_replayed_under_the_defaults_of_log_series(project):
    project.configure(min_change=None)
    lines = [(START + 3 * i, "info", "served a page from the cache") for i in range(8400)]
    lines += [(START + i, "error", "lost the line to the database") for i in range(0, 24_000, 2)]
    project.append(logs=sorted(lines))
    project.now = START + 25_260
    project.poll()
    project.stop()
    found, replayed = project.rows("incidents"), project.rows("backtest", "--stored")
    assert {row["id"] for row in replayed} == {row["id"] for row in found if row["kind"] == "anomaly"}
    assert len(project.rows("backtest", "--stored", "--set", "direction=both")) > len(replayed)


def test_explain_names_the_budget_and_a_learned_routine(project):
    day, nightly = 288, with_outages(288 * 12, *range(288 * 8 + 24, 288 * 12, 288), length=6)
    mild = noise(len(nightly), 1)
    mild[2000] = 103.9
    project.configure(false_alarms="1/year", min_change=None)
    project.feed({"nightly": nightly, "mild": mild})
    project.poll()
    assert "`false_alarms: 1/year`" in project.cli("explain", "mild", "--at", at(2000))
    assert project.rows("explain", "nightly", "--at", at(11 * day + 26))[0]["cause"] == "routine"
    assert project.rows("explain", "nightly", "--at", at(11 * day + 100))[0]["cause"] == "normal"
