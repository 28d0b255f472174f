"""Stores that release 0.1.0 wrote open whole, and the agent goes on from them."""

import pytest
from released.inputs import BACKLOG, END, HOUR, MINUTE, OUTAGE, iso
from support.project import Project
from support.released import EXPORT, Released

pytestmark = pytest.mark.usefixtures("kernels")


@pytest.fixture(params=["stopped", "killed"])
def site(request, tmp_path, store_url):
    with Released(tmp_path, store_url, request.param) as site:
        yield site


@pytest.fixture
def killed(tmp_path):
    with Released(tmp_path, "sqlite://", "killed") as site:
        yield site


def holds(rows, printed):
    """Whether `rows` say all that the release printed. They may say more."""
    return [{name: row[name] for name in old} for row, old in zip(rows, printed, strict=True)] == printed


def readings(rows):
    return {row["monitor"]: sum(r["readings"] for r in rows if r["monitor"] == row["monitor"]) for row in rows}


def test_it_says_what_the_release_said(site):
    for name in "incidents", "decisions", "notices", "alerts":
        assert holds(site.rows(name), site.printed[name]), name
    assert holds(site.rows("snapshots", "list"), site.printed["versions"])
    assert readings(site.rows("status")) == readings(site.printed["status"])
    with site.service() as service:
        assert [row["comment"] for row in service.store.incidents.silences(site.now)] == ["new pump: ask Zoë"]


def test_the_agent_goes_on_from_it(site):
    was_open = {row["series"]: row["id"] for row in site.printed["incidents"] if row["resolved_at"] is None}
    assert was_open.keys() == {"orders", "depth"}

    assert [alert for alert in site.poll() if alert["status"] == "firing"] == []
    (pending,) = [row["id"] for row in site.printed["alerts"] if (row["state"], row["monitor"]) == ("pending", "queue")]
    assert [alert["id"] for alert in site.alerts("pager.jsonl") if alert["monitor"] == "queue"] == [pending]
    assert site.store.shards.queued([shard["id"] for shard in site.store.shards.all()]) == []
    assert readings(site.rows("status")) == readings(site.printed["status"])
    assert {row["id"] for row in site.rows("incidents", "--open")} == set(was_open.values())
    assert holds(site.rows("notices"), site.printed["notices"])

    for until in range(END + HOUR, OUTAGE[1] + 4 * HOUR, HOUR):
        site.go_on(until)
        site.poll()
    incidents = {row["id"]: row for row in site.rows("incidents")}
    assert incidents.keys() == {row["id"] for row in site.printed["incidents"]}
    for series, (_, end) in ("orders", OUTAGE), ("depth", BACKLOG):
        incident = incidents[was_open[series]]
        assert incident["resolution"] == "recovered"
        assert iso(end) <= incident["resolved_at"] <= iso(end + 2 * HOUR)
    fired = {alert["monitor"]: alert["group_key"] for alert in site.printed["delivered"] if alert["status"] == "firing"}
    resolved = [
        alert["group_key"] for alert in site.alerts() if alert["kind"] == "resolved" and alert["monitor"] != "fleet"
    ]
    assert resolved == [fired["queue"], fired["shop"]]
    added = readings(site.rows("status"))["shop"] - readings(site.printed["status"])["shop"]
    assert added == 2 * (until - END) // (10 * MINUTE)


def test_the_number_of_shards_can_change_with_the_upgrade(killed):
    killed.settings["monitors"]["shop"]["shards"], killed.settings["monitors"]["fleet"]["shards"] = 4, 3
    killed.write()
    killed.go_on(END + HOUR)
    assert [alert for alert in killed.poll() if alert["status"] == "firing"] == []
    assert {row["id"] for row in killed.rows("incidents")} == {row["id"] for row in killed.printed["incidents"]}
    assert {row["series"] for row in killed.rows("incidents", "--open")} == {"orders", "depth"}
    before, after = readings(killed.printed["status"]), readings(killed.rows("status"))
    assert (after["shop"] - before["shop"], after["fleet"] - before["fleet"]) == (2 * 6, 23 * 2)
    for shard in killed.store.shards.all("shop"):
        assert [period["trusted"] for period in killed.store.shards.get(shard["id"])["periods"]] == [False, True]


def test_the_open_outage_stays_out_of_the_rebuilt_model(killed):
    killed.poll()
    killed.stop()
    rows = {row["series"]: row for row in killed.rows("status", "--series", "-m", "shop")}
    assert rows["orders"]["quarantined"] >= (END - OUTAGE[0]) // (10 * MINUTE)
    assert rows["orders"]["expected"][0] > 2 * rows["orders"]["value"]
    assert rows["latency_ms"]["expected"][0] < 240 < rows["latency_ms"]["expected"][1], "the accept still holds"
    assert killed.rows("snapshots", "list", "-m", "shop")[-1]["reason"] == "upgrade"


def test_each_pinned_version_can_be_rolled_back_to(site):
    pinned = [row["version"] for row in site.printed["versions"] if row["pinned"]]
    assert len(pinned) == 2
    for version in pinned:
        site.cli("snapshots", "rollback", version, "-m", "shop")
        assert max(row["moved"] for row in site.rows("snapshots", "diff", version, "-m", "shop")) < 0.2


def test_the_export_seeds_a_new_store(tmp_path):
    with Project(tmp_path) as project:
        project.cli("snapshots", "import", EXPORT)
        models = {row["series"]: row["typical"] for row in project.rows("snapshots", "show")[0]["models"]}
    assert models.keys() == {"orders", "latency_ms"}
    assert 100 < models["latency_ms"][0] < 120 < models["latency_ms"][1] < 140
