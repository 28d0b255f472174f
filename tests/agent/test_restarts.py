"""State is a function of the journal: neither the cut of the input into polls nor a crash changes any result."""

import itertools

import numpy as np
import pytest
from sqlalchemy import delete, update
from support.project import START, STEP, Project, csv_text, noise, with_outages

from woodward.agent.shard import saving
from woodward.store import StoreError, TooNewError, schema

VALUES = with_outages(2600, 900, 1500, 2590)


def incidents(project):
    """Less why they were not sent: what had ended before the first poll is not."""
    return [row | {"suppressed": None} for row in project.rows("incidents")]


def outcome(project):
    """Incidents, readings and every model array."""
    (monitor,) = project.monitors()
    models = {name: data for name, data in saving.dump(monitor.journal.state, False) if "detector/" in name}
    assert models
    return incidents(project), project.rows("status")[0]["readings"], models


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("undisturbed")) as project:
        project.feed({"a": VALUES, "b": noise(len(VALUES), 1)})
        project.poll()
        found = outcome(project)
    assert len(found[0]) >= 3
    return found


def test_polls_stops_and_crashes_change_nothing(on_each_store, undisturbed):
    project, random, other = on_each_store, np.random.default_rng(0), noise(len(VALUES), 1)
    cuts = [0, 1, 2, 31, 905, *np.sort(random.choice(range(906, len(VALUES)), 8, replace=False)), len(VALUES)]
    for (start, end), then in zip(itertools.pairwise(cuts), itertools.cycle([project.crash, project.stop, tuple])):
        project.feed({"a": VALUES[start:end], "b": other[start:end]})
        project.poll()
        then()
    assert outcome(project) == undisturbed


def test_five_drops_over_five_runs_give_the_incidents_of_a_backtest(project):
    project.configure(source={"type": "csv", "path": "drops/*.csv"})
    for part in range(5):
        project.drop(f"{part}.csv", csv_text(VALUES[520 * part : 520 * (part + 1)], 520 * part))
        project.cli("run", "--once")
    sent = project.alerts()
    project.cli("run", "--once")
    assert sent
    assert project.alerts() == sent
    (project.folder / "m.csv").write_text(csv_text(VALUES))
    replayed = project.rows("backtest", project.folder / "m.csv")
    stored = project.rows("incidents")
    assert len(stored) >= 3
    assert [{key: row[key] for key in row.keys() & stored[0].keys()} for row in replayed] == [
        {key: row[key] for key in row.keys() & replayed[0].keys()} for row in stored
    ]


@pytest.mark.parametrize("lands", [False, True])
def test_a_failed_commit_is_repeated_and_counts_once(project, monkeypatch, undisturbed, lands):
    project.feed({"a": VALUES, "b": noise(len(VALUES), 1)})
    project.monitors()[0].attend(0)
    commit = project.store.shards.commit

    def failing(*arguments):
        if lands:
            commit(*arguments)
        raise StoreError("connection lost")

    with monkeypatch.context() as patch:
        patch.setattr(project.store.shards, "commit", failing)
        with pytest.raises(StoreError):
            project.poll()
    project.poll()
    assert outcome(project) == undisturbed


def test_a_failure_in_the_middle_of_a_page_loses_nothing(project, monkeypatch, undisturbed):
    project.feed({"a": VALUES, "b": noise(len(VALUES), 1)})
    with monkeypatch.context() as patch:
        patch.setattr(project.store.snapshots, "write_blocks", lambda *_: (_ for _ in ()).throw(StoreError("full")))
        with pytest.raises(StoreError):
            project.poll()
    project.poll()
    assert outcome(project) == undisturbed


def zero_fill(project, snapshots):
    blocks = schema.snapshot_blocks
    project.store.database.change(update(blocks).where(blocks.c.snapshot.in_(snapshots)).values(data=bytes(4096)))


def manifests(project):
    return project.store.snapshots.of([1])


def test_a_zero_filled_snapshot_is_set_aside_and_the_last_good_one_used(on_each_store, undisturbed):
    project, other = on_each_store, noise(len(VALUES), 1)
    project.feed({"a": VALUES[:2400], "b": other[:2400]})
    project.poll()
    project.stop()
    zero_fill(project, [manifests(project)[0]["id"]])
    project.feed({"a": VALUES[2400:], "b": other[2400:]})
    notices = [alert for alert in project.poll() if alert["kind"] == "notice"]
    assert "is damaged and was set aside" in notices[0]["text"]
    assert outcome(project) == undisturbed


def test_a_damaged_active_version_is_reported_and_replaced(project):
    project.feed(VALUES[:2400])
    project.poll()
    project.stop()
    active = next(manifest for manifest in manifests(project) if manifest["version"])
    zero_fill(project, [active["id"]])
    assert f"Version {active['version']} is damaged" in project.poll()[0]["text"]
    *_, damaged, new = project.rows("snapshots", "list")
    assert (bool(damaged["damage"]), damaged["active"], new["active"]) == (True, False, True)
    project.stop()
    assert project.poll() == []


@pytest.mark.parametrize("lost", [2, 99])
def test_when_the_journal_cannot_be_replayed_the_model_is_rebuilt_from_history(project, lost):
    for part in np.array_split(VALUES[:2500], 4):
        project.feed(part)
        project.poll()
        project.stop()
    zero_fill(project, [manifest["id"] for manifest in manifests(project)][:lost])
    project.feed(with_outages(20, 15, seed=5))
    alerts = project.poll()
    assert "rebuilt from history" in alerts[0]["text"]
    assert alerts[-1]["status"] == "firing"
    assert alerts[-1]["incidents"][0]["sample_size"] > 1000
    assert project.rows("status")[0]["readings"] == 2520


def test_a_snapshot_from_a_newer_release_is_refused_untouched(project):
    project.feed(VALUES[:100])
    project.poll()
    project.stop()
    project.store.database.change(update(schema.snapshots).values(format=99))
    before = manifests(project)
    with pytest.raises(TooNewError, match="newer release"):
        project.poll()
    assert manifests(project) == before
    assert "newer release" in project.deliver()[0]["text"]
    assert "newer release" in project.rows("status")[0]["error"]


def test_the_journal_and_old_versions_are_dropped(project):
    project.configure(retrain_every="1d")
    project.write(retention={"versions": 3})
    project.feed(VALUES[:300])
    project.poll()
    project.cli("snapshots", "pin", 1)
    for part in np.array_split(VALUES[300:], 5):
        project.feed(part)
        project.poll()
    versions = [row["version"] for row in project.rows("snapshots", "list")]
    assert versions == [1, versions[-1] - 2, versions[-1] - 1, versions[-1]]
    assert project.store.database.change(delete(schema.journal)) < 12
    blocks = project.store.database.rows(schema.snapshot_blocks.select())
    assert {block["snapshot"] for block in blocks} == {manifest["id"] for manifest in manifests(project)}
    assert project.store.history.read(1, np.array([0]), START, START + STEP * 9999).values.tolist() == VALUES.tolist()


def test_a_fault_in_the_agent_is_reported_and_loses_nothing(project, monkeypatch):
    project.feed(VALUES[:100])
    with monkeypatch.context() as patch:
        patch.setattr("woodward.agent.shard.ingest.judge", lambda *_: 1 / 0)
        project.poll()
        project.now += 300
        assert "a fault in Woodward itself" in project.poll()[0]["text"]
    assert project.poll()[0]["status"] == "resolved"
    assert project.rows("status")[0]["readings"] == 100


def test_a_joint_group_gives_the_same_incidents_however_it_is_cut_or_crashed(tmp_path_factory):
    common, found = 10 * noise(1500, level=0), []
    columns = {"a": common + noise(1500, 1), "b": common + noise(1500, 2)}
    columns["b"][1400:1430] = noise(30, 3) - common[1400:1430]
    for cuts in ([0, 1500], [0, 1, 2, 700, 1410, 1500]):
        with Project(tmp_path_factory.mktemp("joint")) as project:
            project.configure(joint=True)
            for (start, end), then in zip(itertools.pairwise(cuts), itertools.cycle([project.crash, project.stop])):
                project.feed({name: values[start:end] for name, values in columns.items()})
                project.poll()
                then()
            found.append(incidents(project))
            assert all(row["sample_size"] > 500 for row in project.rows("status", "--series"))
    assert found[0] == found[1]
    assert (found[0][-1]["series"], found[0][-1]["blame"].keys()) == ("joint", {"a", "b"})
