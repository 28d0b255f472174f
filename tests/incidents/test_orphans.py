"""Whatever changes between two runs, each stored incident is still someone's to close."""

from dataclasses import replace

import pytest
from support.project import noise

from woodward.agent.config.watch import Watch
from woodward.agent.detection.detector import Detector


def never_anomalous(monkeypatch):
    """Another release's decision rule, under which nothing that the journal holds is an anomaly."""
    observe = Detector.observe

    def blind(self, frame, *rest):
        return observe(self, frame._replace(values=frame.values - 40 * (frame.values > 120)), *rest)

    monkeypatch.setattr(Detector, "observe", blind)


@pytest.fixture
def warm(project):
    project.configure(flap_hold="never")
    project.feed(noise(600))
    project.poll()
    project.stop()
    return project


def test_an_incident_that_a_stricter_rule_would_not_have_opened_resolves(warm, monkeypatch):
    warm.feed(noise(5, 1, 140))
    assert warm.poll()[0]["status"] == "firing"
    warm.crash()
    never_anomalous(monkeypatch)
    assert [alert["kind"] for alert in warm.poll()] == ["resolved"]
    warm.crash()
    assert (warm.poll(), warm.rows("incidents", "--open")) == ([], [])


def test_what_a_looser_rule_finds_in_the_journal_is_announced_and_resolves(warm, monkeypatch):
    with monkeypatch.context() as patch:
        never_anomalous(patch)
        warm.feed([140] * 5)
        assert warm.poll() == []
    warm.crash()
    assert [alert["kind"] for alert in warm.poll()] == ["opened"]
    warm.feed(noise(30, 1))
    assert [alert["kind"] for alert in warm.poll()] == ["resolved"]


def test_an_incident_that_a_new_rule_would_have_opened_later_stays_the_one_it_was(warm, monkeypatch):
    warm.feed([140] * 5)
    (incident,) = warm.poll()[0]["incidents"]
    warm.crash()
    rules = Watch.rules_for
    monkeypatch.setattr(Watch, "rules_for", lambda *a, **k: replace(rules(*a, **k), min_duration=600))
    warm.feed(noise(30, 1))
    assert [alert["kind"] for alert in warm.poll()] == ["resolved"]
    assert [row["id"] for row in warm.rows("incidents")] == [incident["id"]]


def test_the_incidents_of_a_renamed_monitor_close_and_open_again_if_it_is_put_back(on_each_store):
    project = on_each_store
    project.configure(above=90)
    monitors = project.settings["monitors"]
    project.feed([95])
    assert project.poll()[0]["status"] == "firing"
    project.stop()
    project.write(monitors={"other": {"source": {"type": "tape", "path": "other.tape"}}})
    assert [alert["kind"] for alert in project.poll()] == ["resolved"]
    assert [row["resolution"] for row in project.rows("incidents")] == ["retired"]
    project.write(monitors=monitors)
    assert [alert["kind"] for alert in project.poll()] == ["opened"]
    project.crash()
    project.feed([10, 10])
    assert [alert["kind"] for alert in project.poll()] == ["resolved"]
    assert sorted(row["resolution"] for row in project.rows("incidents")) == ["recovered", "retired"]
