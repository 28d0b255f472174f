"""What `explain` and a stored backtest take from the source and the detector."""

from support.project import START, STEP, noise, with_outages
from support.web import feed

from woodward.agent.text import iso

DISKS = """
from woodward.plugins import Checkpoint, Reading, Source

class Disks(Source):
    default_above = {"used": 99}

    def poll(self, cursor):
        for n, value in enumerate([] if cursor else [50] * 4 + [99.5] * 4):
            yield Reading("used", value, 1_767_225_600 + 300 * n, labels={"mount": "/"})
        yield Checkpoint(1)
"""


def at(reading):
    return iso(START + STEP * reading)


def test_the_sources_own_limit_holds_in_a_replay_and_an_explanation(project):
    (project.folder / "plugins/disks.py").write_text(DISKS)
    project.configure(source={"type": "disks"}, min_duration="10m")
    project.now = START + 7 * STEP
    project.poll()
    project.stop()
    ((id, kind),) = ((row["id"], row["kind"]) for row in project.rows("incidents"))
    assert [(row["id"], row["kind"]) for row in project.rows("backtest", "--stored")] == [(id, "limit")] == [(id, kind)]
    assert project.rows("backtest", "--stored", "--set", "above=100") == []
    assert "beyond a hard limit, but had not lasted" in project.cli("explain", "used", "--at", at(4))
    (project.folder / "plugins/disks.py").unlink()
    assert project.rows("backtest", "--stored") == []


def test_a_reading_under_the_threshold_in_an_incident_is_pooled_or_on_the_way_back(project):
    project.configure(min_change=None)
    keys = [f'load{{host="web{n}"}}' for n in range(30)]
    feed(project, {key: with_outages(1260, 1200, size=4, seed=seed) for seed, key in enumerate(keys)})
    project.poll()
    first = next(row for row in project.rows("incidents") if row["series"] == keys[0])
    for time, words in (first["opened_at"], "once pooled"), (first["resolved_at"], "a run of normal readings"):
        (found,) = project.rows("explain", keys[0], "--at", time)
        assert found["score"] < 1 and found["cause"] == "incident"
        assert words in " ".join(found["reasons"])


def test_a_repeat_soon_after_an_alert_is_not_said_to_be_under_the_threshold(project):
    project.feed([*with_outages(915, 900, 912, length=2), *noise(10)])
    project.poll()
    (sent,) = project.rows("incidents")
    assert f"soon after the incident {sent['id']}" in project.cli("explain", "value", "--at", at(912))
