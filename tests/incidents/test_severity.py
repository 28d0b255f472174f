"""Severity says what an incident does to users, not how unusual it is."""

import re

import numpy as np
import pytest
from support.project import START, noise

from woodward.agent.config import ConfigError
from woodward.agent.detection.conditions import Reading
from woodward.agent.incidents.severity import Impact, measure_of
from woodward.agent.text import moment


def severities(project, columns, **options):
    project.configure(**options)
    project.feed(columns)
    project.poll(deliver=False)
    return {row["series"]: row["severity"] for row in project.rows("incidents")}


def test_a_total_loss_is_critical_at_its_second_reading_and_a_spike_never(project):
    busy, steady = noise(500), np.ones(500)
    columns = {
        "orders": [*busy, 0, 0],
        "up": [*steady, 0, 0],
        "missed": [*steady, 1, 0],
        "spike": [*busy, 9000, 9000],
        "replicas": [*steady, 2, 2],
        "errors": [*busy, 0, 0],
    }
    found = severities(project, columns, min_change=None)
    assert found == dict.fromkeys(columns, "warning") | {"orders": "critical", "up": "critical"}


def test_an_outage_resolves_within_minutes_and_its_return_is_a_new_incident(project):
    values = [*noise(500), *[0] * 5, *[100] * 4, 0]
    project.append([("orders", value, START + 60 * minute) for minute, value in enumerate(values)])
    project.now += 60 * len(values)
    project.poll(deliver=False)
    spans = [(row["opened_at"], row["resolved_at"]) for row in project.store.incidents.find()]
    assert spans == [(START + 60 * 500, START + 60 * 507), (START + 60 * 509, None)]


def test_a_rule_sets_the_severity(project):
    rules = [{"match": "up", "below": 1, "severity": "warning"}, {"match": "spike", "severity": "critical"}]
    columns = {"up": [1] * 500 + [0] * 5, "spike": [*noise(504), 900]}
    assert severities(project, columns, rules=rules, min_change=None) == {"up": "warning", "spike": "critical"}


@pytest.mark.parametrize(("side", "sign"), [("above", 1), ("below", -1)])
def test_a_warning_limit_escalates_at_the_critical_one(project, side, sign):
    project.configure(detect=False, unit="percent", **{side: {"warning": 80 * sign, "critical": 95 * sign}})
    for value in 70, 85, 90, 97.5, 85:
        project.feed([value * sign])
        project.poll()
    assert [(alert["severity"], alert["escalated"], alert["title"]) for alert in project.alerts()] == [
        ("warning", False, f"m: value is {85 * sign}%, {side} its limit of {80 * sign}%"),
        ("critical", True, f"Update: m: value is {97.5 * sign}%, {side} its limit of {95 * sign}%"),
    ]


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ({"warning": 95, "critical": 80}, "swap them"),
        ({"warnng": 80}, 'did you mean "warning"'),
        ({}, "needs `warning`"),
        ("high", "above: must be a number"),
    ],
)
def test_a_mistaken_limit_is_explained(project, limit, said):
    project.configure(above=limit)
    with pytest.raises(ConfigError, match=said):
        project.monitors()


@pytest.mark.parametrize(
    ("values", "spread", "learned", "severity"),
    [
        ([200] * 20, 3, 1000, "critical"),
        ([40] * 20, 3, 1000, "critical"),
        ([200] * 10, 3, 1000, "warning"),
        ([200] * 20, 3, 30, "warning"),
        ([200] * 20, 0, 1000, "warning"),
        (range(0, 40, 2), 3, 1000, "warning"),
    ],
    ids=["a lasting rise", "a lasting fall", "a short one", "the first hour", "never varied", "a sawtooth"],
)
def test_a_large_change_is_critical_once_it_lasts(values, spread, learned, severity):
    impact = Impact()
    for minute, value in enumerate(values):
        size = abs(value - 100) / spread if spread else np.nan
        impact.add(Reading(60 * minute, value, 2, True, 100, 100 - spread, 100 + spread, size), "level")
    assert impact.severity(60 * (len(values) - 1), learned) == severity


def test_the_end_of_failures_is_no_loss():
    assert measure_of('http_requests_total{code="503"}', "/s", False) == "burden"
    assert measure_of('http_requests_total{code="200"}', "/s", False) == "traffic"


def test_failing_requests_are_one_critical_alert_that_names_their_path(project):
    project.configure(source={"type": "logs", "path": "access.log"}, min_change=None)
    chance = np.random.default_rng(0)
    for minutes, status in [(0, 200), (150, 200), (1, 502), (1, 502), (1, 502)]:
        with (project.folder / "access.log").open("a") as log:
            for _ in range(minutes):
                stamp, project.now = f"{moment(project.now):%d/%b/%Y:%H:%M:%S %z}", project.now + 60
                for path, code in [("/api/orders", status)] * chance.poisson(100) + [("/health", 200)] * 2:
                    log.write(f'10.0.0.1 - - [{stamp}] "GET {path} HTTP/1.1" {code} 512 "-" "curl"\n')
        project.poll()
    alerts = project.alerts()
    assert (len({alert["group_key"] for alert in alerts}), alerts[-1]["severity"]) == (1, "critical")
    assert re.search(r"m: 9\d(\.\d)?% of requests are 5xx, expected 0%; path /api/orders", alerts[-1]["title"])
    assert not any("2xx" in alert["text"] for alert in alerts)
