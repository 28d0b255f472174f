"""The operator's say on the model: accept, forget, retrain, rollback, export and import, and changes of config."""

import signal
import zipfile

import numpy as np
import pytest
from support.project import START, STEP, Project, noise, with_outages

from woodward.agent.service import actions
from woodward.agent.text import iso

SHIFTED = 140.0


@pytest.fixture
def warm(project):
    project.feed(noise(2500))
    project.poll()
    return project


def run(project, *words, **options):
    project.stop()
    return project.cli(*words, **options)


def alerts_on(project, values):
    project.feed(values)
    return [alert for alert in project.poll() if alert["incidents"] and alert["kind"] != "resolved"]


def active(project):
    return next(row for row in project.rows("snapshots", "list") if row["active"])


def accepted_shift(project):
    """Returns the version from before it."""
    before = active(project)["version"]
    (alert,) = alerts_on(project, noise(100, 1, SHIFTED))
    run(project, "accept", alert["incidents"][0]["id"])
    return before


def test_an_accepted_level_stops_alerting_and_the_message_claims_no_recovery(warm):
    before = accepted_shift(warm)
    (alert,) = warm.poll()
    assert (alert["status"], alert["title"]) == ("resolved", "Accepted as normal: m: value")
    assert alerts_on(warm, noise(400, 2, SHIFTED)) == []
    assert warm.rows("snapshots", "list")[-1]["version"] > before


def test_an_accepted_level_outlives_retraining(warm):
    accepted_shift(warm)
    run(warm, "retrain")
    assert alerts_on(warm, noise(100, 2, SHIFTED)) == []


def test_accepting_an_incident_that_is_over_stops_its_repeat(warm):
    (digest,) = alerts_on(warm, with_outages(300, 50, length=100, seed=1))
    run(warm, "accept", digest["incidents"][0]["id"])
    assert alerts_on(warm, with_outages(300, 38, length=100, seed=2)) == []


@pytest.mark.parametrize("length", [30, 250], ids=["over", "open"])
def test_accepting_an_incident_again_says_so_and_changes_nothing(warm, length):
    (alert,) = alerts_on(warm, with_outages(300, 50, length=length, seed=1))
    id = alert["incidents"][0]["id"]
    assert "already" not in run(warm, "accept", id)
    run(warm, "retrain")
    before = warm.rows("snapshots", "list"), warm.rows("incidents"), warm.rows("decisions")
    assert f"{id} is already accepted" in run(warm, "accept", id)
    assert (warm.rows("snapshots", "list"), warm.rows("incidents"), warm.rows("decisions")) == before


@pytest.mark.parametrize("undo", ["rollback", "forget"])
def test_an_acceptance_that_was_undone_can_be_given_again(warm, undo):
    before = accepted_shift(warm)
    id = warm.rows("incidents")[0]["id"]
    if undo == "rollback":
        run(warm, "snapshots", "rollback", before)
    else:
        run(warm, "forget", "--from", iso(START + 2500 * STEP), "--to", iso(warm.now))
    assert "already" not in run(warm, "accept", id)
    assert active(warm)["reason"] == f"accept {id}"
    assert "already accepted" in run(warm, "accept", id)


def test_accepting_an_incident_accepts_no_other(warm):
    (digest,) = alerts_on(warm, [*with_outages(300, 50, length=100, size=-40, seed=1), *with_outages(300, 100, seed=2)])
    run(warm, "retrain")
    run(warm, "accept", digest["incidents"][-1]["id"])
    assert alerts_on(warm, noise(5, 3, 60))


def test_a_report_gives_once_a_decision_that_retraining_repeats(warm):
    alerts_on(warm, with_outages(300, 50, seed=1))
    run(warm, "retrain")
    shown = run(warm, "snapshots", "show")
    assert shown.count("left out 30 readings") == 1
    assert "1 unsafe" in shown


def test_a_lasting_shift_is_announced_then_becomes_a_new_version(warm):
    warm.configure(accept_after="1d")
    for part in range(30):
        warm.feed(noise(12, 100 + part, SHIFTED))
        warm.poll()
    *before, last = warm.alerts()
    assert len(warm.rows("incidents")) == 1
    assert "new normal" in before[-1]["text"]
    assert last["title"].startswith("Now taken as the new normal")
    assert "new normal" in [row["reason"] for row in warm.rows("snapshots", "list")]
    assert warm.rows("snapshots", "diff")[0]["change"].startswith(("up by", "about"))


def test_a_rollback_survives_a_restart_and_retraining_does_not_relearn_what_it_undid(on_each_store):
    project = on_each_store
    project.feed(noise(2500))
    project.poll()
    before = accepted_shift(project)
    (change,) = project.rows("snapshots", "diff", before)
    assert change["before"][1] < 110 < 130 < change["after"][1]
    run(project, "snapshots", "rollback", before)
    assert active(project)["reason"] == f"rollback to {before}"
    project.feed(noise(100, 3))
    project.poll()
    project.crash()
    run(project, "retrain")
    (alert,) = alerts_on(project, noise(5, 4, SHIFTED))
    assert alert["incidents"][0]["expected"][1] < 110


def test_a_rollback_can_be_rolled_back(warm):
    before = accepted_shift(warm)
    accepted = active(warm)["version"]
    run(warm, "snapshots", "rollback", before)
    run(warm, "snapshots", "rollback", accepted)
    run(warm, "retrain")
    assert alerts_on(warm, noise(50, 2, SHIFTED)) == []


def test_a_forgotten_period_alerts_when_it_comes_again(project):
    project.configure(guard=False)
    project.feed(with_outages(2500, 2000, length=200))
    project.poll()
    run(project, "forget", "--from", iso(START + 1995 * STEP), "--to", iso(START + 2205 * STEP))
    assert project.rows("snapshots", "show")[0]["models"][0]["typical"][1] < 110
    assert alerts_on(project, noise(5, 1, SHIFTED))[0]["status"] == "firing"


def test_forgetting_up_to_a_time_still_to_come_does_not_stop_learning(warm):
    with warm.service() as service:
        actions.forget(service, "m", START, START + 10**8, {})
    warm.feed(noise(300, 1))
    warm.poll()
    assert alerts_on(warm, noise(5, 2, SHIFTED))[0]["status"] == "firing"


def test_versions_claim_no_range_for_a_joint_group_or_its_columns(project):
    project.configure(joint=True)
    project.feed({"a": noise(600), "b": noise(600, 1, 5000.0)})
    project.poll()
    run(project, "retrain")
    assert [model["typical"] for model in project.rows("snapshots", "show")[0]["models"]] == [None] * 3
    assert run(project, "snapshots", "diff").count("judged jointly") == 3


def test_a_dry_run_says_what_would_be_left_out_and_changes_nothing(warm):
    alerts_on(warm, with_outages(600, 100, length=200, seed=1))
    warm.stop()
    before = warm.rows("snapshots", "list"), warm.rows("decisions")
    assert "left out 2" in run(warm, "retrain", "--dry-run")
    assert (warm.rows("snapshots", "list"), warm.rows("decisions")) == before
    run(warm, "retrain")
    assert (active(warm)["reason"], active(warm)["parent"]) == ("retrain", before[0][-1]["version"])
    assert "left out 2" in run(warm, "snapshots", "show")


def test_an_export_seeds_another_agent(warm, tmp_path_factory):
    run(warm, "retrain")
    file = warm.folder / "model.zip"
    run(warm, "snapshots", "export", active(warm)["version"], file)
    assert "File exists" in run(warm, "snapshots", "export", active(warm)["version"], file, fails=True)
    with Project(tmp_path_factory.mktemp("other")) as other:
        run(other, "snapshots", "import", file)
        other.fed = warm.fed
        (alert,) = alerts_on(other, [*noise(12, 1), SHIFTED, SHIFTED])
    assert alert["incidents"][0]["sample_size"] > 2000


def test_an_interrupted_export_leaves_nothing(warm, monkeypatch):
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: signal.raise_signal(signal.SIGTERM))
    run(warm, "snapshots", "export", 1, warm.folder / "model.zip", fails=True)
    assert not (warm.folder / "model.zip").exists()


@pytest.mark.parametrize(("harm", "message"), [("block", "checksum"), ("cut", "damaged"), ("format", "newer release")])
def test_a_damaged_or_newer_export_is_refused(warm, harm, message):
    good, bad = warm.folder / "good.zip", warm.folder / "bad.zip"
    run(warm, "snapshots", "export", 1, good)
    with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as target:
        for name in source.namelist():
            data = source.read(name).replace(b'"format": 2', b'"format": 99' if harm == "format" else b'"format": 2')
            target.writestr(name, bytes(len(data)) if (harm, name) == ("block", "detector/series/0") else data)
    if harm == "cut":
        bad.write_bytes(good.read_bytes()[:2000])
    before = warm.rows("snapshots", "list")
    assert message in run(warm, "snapshots", "import", bad, fails=True)
    assert warm.rows("snapshots", "list") == before


@pytest.mark.parametrize(
    ("change", "rebuilt"),
    [({"false_alarms": "1/month", "direction": "up", "every": "5s"}, False), ({"timezone": "Asia/Tokyo"}, True)],
)
def test_a_change_of_config_keeps_the_model_or_rebuilds_it(warm, change, rebuilt):
    warm.configure(**change)
    warm.poll()
    assert (active(warm)["reason"] == "config change") == rebuilt
    assert alerts_on(warm, noise(3, 1, SHIFTED))[0]["incidents"][0]["sample_size"] > 2000


def test_series_that_a_new_config_merges_inherit_their_history(project):
    def feed(count, level):
        times = START + STEP * (project.fed + np.arange(count))
        values = noise(2 * count, project.fed, level).reshape(-1, 2)
        project.append([("q", values[i, pod], t, {"pod": pod}) for i, t in enumerate(times) for pod in (0, 1)])
        project.fed, project.now = project.fed + count, times[-1]
        return project.poll()

    feed(600, 100)
    project.configure(ignore_labels=["pod"], aggregate="sum")
    assert feed(5, 100) == []
    (incident,) = feed(3, SHIFTED)[0]["incidents"]
    assert (incident["series"], incident["sample_size"] > 550) == ("q", True)
    assert 190 < np.mean(incident["expected"]) < 210


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["accept", "nope"], "no incident has the id nope"),
        (["snapshots", "rollback", 99], "m has no version 99; it keeps 1, "),
        (["retrain", "-m", "n"], 'no monitor named "n"'),
        (["retrain", "--match", "other"], "no series matches"),
        (["forget", "--from", "yesterday", "--to", "now"], '"yesterday" is not a time'),
        (["forget", "--from", "1h", "--to", "2h"], "swap the two"),
        (["silence", "value"], "needs one end"),
        (["silence", "--for", "1h"], "say what to silence"),
        (["silence", "a*", "b*", "--for", "1h"], "one for each label"),
        (["silence", "--end", "abc"], "no silence in force"),
        (["alerts", "--resend", "abc"], "no undeliverable alert"),
    ],
    ids=str,
)
def test_a_mistaken_command_says_what_to_do(warm, words, message):
    assert message in run(warm, *words, fails=True)


def test_a_version_holds_what_was_known_at_its_time_however_the_data_came(project):
    project.configure(accept_after="2h")
    project.feed([*noise(100), *noise(100, 1, SHIFTED)])
    project.poll()
    assert project.rows("snapshots", "show", 1)[0]["models"][0]["readings"] < 40
    run(project, "snapshots", "rollback", 1)
    assert alerts_on(project, noise(5, 2, SHIFTED))


def test_a_group_is_accepted_as_one_version_and_commands_never_push_out_the_last_scheduled(project):
    project.write(retention={"versions": 2})
    project.feed({f"s{n}": with_outages(400, 380, seed=n) for n in range(4)})
    (alert,) = project.poll()
    routine = active(project)["version"]
    run(project, "accept", alert["group_key"])
    assert (active(project)["version"], project.rows("incidents", "--open")) == (routine + 1, [])
    for _ in range(3):
        run(project, "retrain")
    assert [row["version"] - routine for row in project.rows("snapshots", "list")] == [0, 3, 4]


def test_a_command_that_fails_does_not_stop_the_monitor(warm):
    command = warm.store.shards.queue(warm.store.shards.get(1), {"op": "accept", "incidents": [{}]}, warm.now)
    assert alerts_on(warm, noise(3, 1, SHIFTED))
    assert "the command failed" in warm.store.shards.command(command)["result"]["error"]
