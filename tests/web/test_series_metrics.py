import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.exporters import dashboard_queries
from support.metrics import installed
from support.project import noise, with_outages
from support.web import BEARER, TOKEN, ask, feed, site

from woodward.plugins import series_key

AWKWARD = [
    {"a.b": "1"},
    {"a_b": "1"},
    {"a_b": "1", "empty": ""},
    {"monitor": "theirs", "series": "s", "__name__": "n", "9 é": 'a "b"\\\n'},
]


@pytest.fixture
def client(project):
    project.write(web={"listen": "0.0.0.0:9477", "token": TOKEN})
    project.configure(absent_after="never")
    columns = {series_key("cpu", {"host": host}): noise(400, seed) for seed, host in enumerate(["a", "b", "db"])}
    columns |= {series_key("odd", labels): noise(400) for labels in AWKWARD}
    feed(project, columns | {"orders": with_outages(400, 390)})
    project.poll()
    project.stop()
    client = site(project)
    client.environ_base["HTTP_AUTHORIZATION"] = BEARER["Authorization"]
    return client


def scrape(client, query=""):
    response = client.get(f"/metrics/series?{query}")
    assert response.status_code == 200, response.text
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def test_a_series_has_its_reading_score_range_and_incident(client):
    (row,) = ask(client, "series", q="orders")["items"]
    samples = scrape(client, "match=orders")
    assert {sample.name: sample.value for sample in samples} == {
        "woodward_value": row["value"],
        "woodward_anomaly_score": row["score"],
        "woodward_expected_low": row["expected"][0],
        "woodward_expected_high": row["expected"][1],
        "woodward_incident_severity": 3,
    }
    assert row["value"] > 135 > row["expected"][1] > 100 > row["expected"][0]
    assert all(sample.labels == {"monitor": "m", "series": "orders"} for sample in samples)

    for query, hosts in {
        "match=cpu": "a b db",
        "match=c*&match=host=*b": "b db",
        "match=host=a&match=host=db&monitor=m": "a db",
        "match=cpu&match=host!=a&match=host!=b": "db",
        "match=nothing": "",
    }.items():
        assert sorted({sample.labels["host"] for sample in scrape(client, query)}) == hosts.split(), query
    assert 'did you mean "match"' in client.get("/metrics/series?match[]=cpu").json["error"]
    assert client.get("/metrics/series?monitor=other").status_code in (400, 404)
    assert client.get("/metrics/series", headers={"Authorization": ""}).status_code == 401


def test_any_labels_come_out_valid_and_distinct_and_the_dashboard_asks_for_what_exists(client):
    found = [sample.labels for sample in scrape(client, "match=odd") if sample.name == "woodward_value"]
    assert len({frozenset(labels.items()) for labels in found}) == len(AWKWARD)
    exported = {"exported_monitor": "theirs", "exported_series": "s", "exported___name__": "n"}
    assert {"monitor": "m", "series": "odd", **exported, "exported_9__": 'a "b"\\\n'} in found
    text = client.get("/metrics/series").text
    assert set(re.findall(r"woodward_\w+", " ".join(dashboard_queries("")))) == {s.name for s in scrape(client)}
    subprocess.run([installed("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_nothing_is_said_of_readings_that_have_stopped(client, project):
    project.feed({"orders": noise(10)})
    project.poll()
    project.stop()
    client = site(project)
    client.environ_base["HTTP_AUTHORIZATION"] = BEARER["Authorization"]
    assert {sample.labels["series"] for sample in scrape(client)} == {"orders"}
    (project.folder / "m.trouble").write_text("down")
    project.poll()
    assert not [sample for sample in scrape(client) if sample.name != "woodward_incident_severity"]
