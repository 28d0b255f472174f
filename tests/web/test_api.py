"""The API against a store that a real monitor filled."""

import re
from pathlib import Path

import pytest
from support.project import START, STEP, noise
from support.web import BEARER, ODD, OUTAGE, PAST_OUTAGE, READINGS, ask, feed, open_incident, site, stock, tell

from woodward.agent.config import load_config
from woodward.agent.text import iso
from woodward.agent.web import app, asking

DOCS = "".join((Path(__file__).parents[2] / f"docs/{page}.md").read_text() for page in ("api", "web", "operating"))


def at(reading):
    return iso(START + STEP * reading)


@pytest.fixture
def client(project, monkeypatch):
    monkeypatch.setattr(app, "PATIENCE_SECONDS", 0)
    stock(project)
    project.poll()
    return site(project)


def test_every_endpoint_and_parameter_is_documented_and_no_other(client):
    rules = [rule for rule in client.application.url_map.iter_rules() if rule.endpoint != "static"]
    served = {
        f"{method} {re.sub('<(int:)?(.*?)>', lambda found: found[2].upper(), rule.rule)}"
        for rule in rules
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert set(re.findall(r"`((?:GET|POST|DELETE) /[^`]*)`", DOCS)) == served
    models = [model for model in vars(asking).values() if isinstance(model, type) and issubclass(model, asking.Asked)]
    parameters = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert {name for name in parameters if f"`{name}`" not in DOCS} == set()


def test_it_answers_as_the_command_line_does_on_either_store(on_each_store):
    stock(on_each_store)
    on_each_store.poll()
    client = site(on_each_store)
    assert ask(client, "status")["items"] == on_each_store.rows("status")
    assert ask(client, "versions")["items"] == on_each_store.rows("snapshots", "list")
    listed, printed = ask(client, "incidents")["items"][::-1], on_each_store.rows("incidents")
    assert len(printed) == 3
    assert [{name: row[name] for name in printed[0]} for row in listed] == printed
    assert [row["series"] for row in ask(client, "incidents", q="ORD", size=1, page=2)["items"]] == ["orders"]
    assert ask(client, "incidents", q="%")["total"] == 0
    assert client.get(f"/incidents/{open_incident(client)['id']}").status_code == 200


def test_series_are_ranked_searched_and_paged(client, project):
    def keys(**query):
        return [row["series"] for row in ask(client, "series", **query)["items"]]

    assert keys()[0] == "orders"
    assert [bool(row["severity"]) for row in ask(client, "series")["items"]] == [True, False, False]
    assert keys(order="name") == [ODD, "orders", "steady"]
    assert keys(order="name", size=2, page=2) == ["steady"]
    assert keys(q="LATENCY img") == [ODD]
    assert keys(q="latency nothing") == []
    project.feed({"newcomer": noise(3)})
    project.poll()
    assert keys(order="warmth")[0] == "newcomer"


def test_a_chart_has_the_band_the_incidents_and_what_was_held_back(client):
    chart = ask(client, "chart", series="orders", width=100, **{"from": at(0)})
    assert chart["readings"] == READINGS and len(chart["times"]) <= 152
    assert (chart["times"][0], chart["times"][-1], chart["low"][0]) == (at(0), at(READINGS - 1), None)
    assert 90 < chart["low"][-1] < 100 < chart["high"][-1] < 110 < chart["values"][-1]
    assert [incident["to"] is None for incident in chart["incidents"]] == [False, True]
    held = [(period["state"], period["from"]) for period in chart["periods"]]
    assert held == [("left_out", at(PAST_OUTAGE)), ("quarantined", at(OUTAGE))]
    close = ask(client, "chart", series="orders", **{"from": at(100), "to": at(109)})
    assert (close["times"], close["incidents"], close["periods"]) == ([at(i) for i in range(100, 110)], [], [])


def test_a_forgotten_period_shows_as_left_out_on_the_series_that_it_matched(client, project):
    period = {"from": at(300), "to": at(320)}
    assert tell(client, "forget", 202, match="steady", **period)["items"][0]["queued"]
    project.poll()
    (shown,) = ask(client, "chart", series="steady", **period)["periods"]
    assert (shown["state"], shown["from"], shown["to"]) == ("left_out", at(300), at(320))
    assert ask(client, "chart", series="orders", **period)["periods"] == []


def test_what_else_moved_is_what_moved_then(client, project):
    related = ask(client, f"incidents/{open_incident(client)['id']}/related")
    assert [row["series"] for row in related["moved"]] == [row["series"] for row in related["incidents"]] == [ODD]
    project.feed({"orders": noise(5, level=140), "steady": noise(5, level=0)})
    project.poll()
    (later,) = ask(client, "incidents", q="steady")["items"]
    assert ask(client, f"incidents/{later['id']}/related")["moved"] == []  # `orders` had been out for hours


def test_among_many_series_those_that_share_a_label_are_looked_at(project, monkeypatch):
    monkeypatch.setattr("woodward.agent.service.inquiry.MOST_COMPARED", 3)
    stock(project)
    columns = {f'{name}{{host="{host}"}}': noise(400, host) for host in range(10) for name in ("cpu", "load")}
    columns['cpu{host="7"}'][380:385] += 40
    columns['load{host="7"}'][380:383] += 7  # under `min_change`, so no incident
    feed(project, columns)
    project.poll()
    client = site(project)
    (incident,) = ask(client, "incidents", q="cpu")["items"]
    related = ask(client, f"incidents/{incident['id']}/related")
    assert ([row["series"] for row in related["moved"]], related["compared"]) == (['load{host="7"}'], 3)


def test_accept_diff_pin_and_rollback(client, project):
    id, before = open_incident(client)["id"], ask(client, "versions")["items"][-1]["version"]
    tell(client, f"incidents/{id}/accept", 202)
    project.poll()
    assert ask(client, f"incidents/{id}")["resolution"] == "accepted"
    assert ask(client, "chart", series="orders")["periods"][-1]["state"] == "learned"
    assert ask(client, "versions/diff", old=before)["items"][0]["series"] == "orders"
    assert ask(client, f"versions/{before}", size=2)["items"][0]["models"]["total"] == 3
    assert tell(client, f"versions/{before}/pin")["items"][0]["pinned"]
    tell(client, f"versions/{before}/rollback", 202)
    tell(client, "retrain", 202, match="steady")
    project.poll()
    reasons = [row["reason"] for row in project.rows("snapshots", "list")]
    assert reasons[-3:] == [f"accept {id}", f"rollback to {before}", "retrain"]
    assert ask(client, "decisions", series="steady", limit=1)["items"][0]["reason"].startswith("retrained")


def test_ack_and_silence(client, project):
    id = open_incident(client)["id"]
    assert id in tell(client, f"incidents/{id}/ack")["acknowledged"]
    assert ask(client, f"incidents/{id}")["acked_at"]
    silence = tell(client, "silences", 201, incident=id, until="2h", comment="known")
    assert silence["match"] == {"monitor": "m", "key": "orders"}
    assert (silence.pop("matches"), silence.pop("reach")) == (1, "It matches 1 series.")
    assert ask(client, "silences")["items"] == project.rows("silence", "--list") == [silence]
    tell(client, f"silences/{silence['id']}", method="DELETE")
    assert ask(client, "silences")["items"] == []


def test_an_undeliverable_alert_is_shown_and_can_be_sent_again(project):
    stock(project)
    project.write(notifiers={"ops": {"type": "command", "command": [str(project.folder / "pager")]}})
    project.poll()
    client = site(project)
    failed = ask(client, "alerts", state="failed")["items"]
    assert failed and "could not be delivered" in client.get("/").text and "Send again" in client.get("/alerts").text
    (project.folder / "pager").write_text("#!/bin/sh\ncat >/dev/null\n")
    (project.folder / "pager").chmod(0o700)
    assert tell(client, "alerts/resend") == {"resent": len(failed)}
    project.deliver()
    assert {alert["state"] for alert in ask(client, "alerts")["items"]} == {"sent"}


def test_mistakes_are_named(client):
    for path, status, words in [
        ("series?ordr=name", 400, 'did you mean "order"'),
        ("series?page=0", 400, "page: must be greater"),
        ("incidents?page=99999999999999999999", 400, "page: must be less"),
        ("series?monitor=mm", 404, 'no monitor named "mm"'),
        ("chart?series=nothing", 404, "has no series nothing"),
        ("chart?series=orders&from=soon", 400, '"soon" is not a time'),
        ("chart?series=orders&from=9999999w", 400, "too far from now"),
        ("chart?series=orders&from=1h&to=2h", 400, "not before its end"),
        ("incidents/ffffffffffff", 404, "no incident has the id"),
        ("versions/99", 404, "has no version 99"),
        ("nothing", 404, "not found"),
    ]:
        response = client.get(f"/api/v1/{path}")
        assert (response.status_code, words in response.json["error"]) == (status, True), response.text
    assert "until: is required" in tell(client, "silences", 400, match="x")["error"]
    assert "too far from now" in tell(client, "silences", 400, match="x", until="9999999w")["error"]
    assert "not a JSON object" in client.post("/api/v1/retrain", data="monitor=m", headers=BEARER).json["error"]
    assert ask(client, "silences")["items"] == []


def test_a_reload_is_seen_by_the_next_request(client, project):
    project.configure(false_alarms="2/day")
    client.agent.config = load_config(project.path)
    assert ask(client, "status")["items"][0]["false_alarms"] == "2/day"


def test_a_store_that_is_away_is_a_503_and_the_agent_stays_healthy(client, project):
    project.crash()
    (project.folder / "state").rename(project.folder / "away")
    for path in ("/", "/api/v1/status"):
        response = client.get(path)
        assert (response.status_code, response.headers["Retry-After"]) == (503, "10")
        assert "store cannot be used just now" in response.text
    assert client.get("/healthz").text == "ok\n"
    assert "woodward_store_up" in client.get("/metrics").text
    (project.folder / "away").rename(project.folder / "state")
    assert client.get("/").status_code == 200
