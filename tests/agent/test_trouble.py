"""Trouble never becomes normal, unless someone says so: whatever is accepted, undone, rolled back or retrained."""

import numpy as np
import pytest
from support.project import noise

DAY = 288
SEEDS = pytest.mark.parametrize("seed", range(3))


class Shop:
    """Two warm series, of which `orders` has the trouble."""

    def __init__(self, project, seed, **options):
        self.project, self.random = project, np.random.default_rng(seed)
        project.configure(flap_hold="never", **options)
        self.run(15 * DAY)

    def run(self, count, shift=0.0):
        """Returns the incidents that opened."""
        before = {row["id"] for row in self.project.rows("incidents")} if hasattr(self, "ran") else set()
        self.ran, seeds = True, self.random.integers(1 << 30, size=2)
        self.project.feed({"orders": noise(count, seeds[0]) + shift, "visits": noise(count, seeds[1])})
        self.project.poll()
        return [row for row in self.project.rows("incidents") if row["id"] not in before]

    def say(self, *words, **options):
        self.project.stop()
        return self.project.cli(*words, **options)

    @property
    def version(self):
        return next(row["version"] for row in self.project.rows("snapshots", "list") if row["active"])

    @property
    def is_open(self):
        return bool(self.project.rows("incidents", "--open"))


@SEEDS
@pytest.mark.parametrize("then", [-100, 4900])
def test_an_accept_excuses_its_own_level_only(project, seed, then):
    shop = Shop(project, seed)
    shop.say("accept", shop.run(20, 40)[0]["id"])
    assert len(shop.run(2, then)) == 1
    assert (shop.run(120, then), shop.is_open) == ([], True)


@SEEDS
def test_after_an_accept_is_rolled_back_the_outage_and_its_repeat_alert(project, seed):
    shop = Shop(project, seed)
    (incident,), before = shop.run(20, 40), shop.version
    shop.say("accept", incident["id"])
    shop.say("snapshots", "rollback", before)
    assert len(shop.run(20, 40)) == 1
    assert (shop.run(100), shop.is_open) == ([], False)
    assert len(shop.run(5, 40)) == 1
    assert "undone" in [row["verdict"] for row in project.rows("decisions")]


@SEEDS
@pytest.mark.parametrize("days", [0, 4])
def test_one_accept_can_be_undone_for_its_series_alone(project, seed, days):
    shop = Shop(project, seed)
    (incident,) = shop.run(20, 40)
    shop.say("accept", incident["id"])
    assert shop.run(10 + days * DAY, 40) == []
    accept = next(row for row in project.rows("snapshots", "list") if row["reason"].startswith("accept"))
    assert project.rows("snapshots", "diff", accept["parent"], accept["version"])[0]["after"][1] > 140
    learned = {row["series"]: row["sample_size"] for row in project.rows("status", "--series")}
    shop.say("accept", "--undo", incident["id"])
    assert project.rows("status", "--series", "--match", "visits")[0]["sample_size"] == learned["visits"]
    assert project.rows("snapshots", "diff")[0]["change"].startswith("down by")
    assert "new_normal" not in [row["verdict"] for row in project.rows("decisions")]
    assert "nothing to undo" in shop.say("accept", "--undo", incident["id"], fails=True)
    assert len(shop.run(5, 40)) == 1
    shop.run(100)
    shop.say("retrain")
    assert len(shop.run(5, 40)) == 1


@SEEDS
def test_a_long_outage_that_is_never_accepted_outlasts_a_retraining(project, seed):
    shop = Shop(project, seed, accept_after="never")
    assert len(shop.run(20 * DAY, 40)) == 1
    shop.say("retrain")
    assert (shop.run(DAY, 40), shop.is_open) == ([], True)


@SEEDS
def test_an_outage_outlasts_a_change_of_its_groups_columns(project, seed):
    shop = Shop(project, seed, joint={"both": ["orders", "visits"]})
    shop.run(100, 40)
    project.configure(joint={"both": ["orders", "visits", "extra"]})
    for part in range(3):
        project.feed({"orders": noise(50, part, 140), "visits": noise(50, 3 + part), "extra": noise(50, 6 + part)})
        project.poll()
    assert shop.is_open
    assert "new_normal" not in [row["resolution"] for row in project.rows("incidents")]


def test_retraining_repeats_no_decision(project):
    shop = Shop(project, 0)
    for shift in (40, 0, -30, 0):
        shop.run(60, shift)
    shop.say("retrain")
    once = project.rows("decisions")
    assert "left out 60 readings" in shop.say("retrain")
    assert project.rows("decisions") == once
    assert [row["verdict"] for row in once].count("unsafe") == 2


@pytest.mark.parametrize("seed", range(4))
def test_whatever_no_one_accepted_alerts_again(project, seed):
    shop, random = Shop(project, seed), np.random.default_rng([1, seed])
    accepted, versions = {}, {shop.version: {}}
    for _ in range(12):
        shift = random.choice([-60, 30, 90, 400])
        opened = shop.run(random.integers(3, 80), shift)
        assert opened or shift in accepted.values()
        for deed in random.choice(["accept", "recover", "undo", "rollback", "retrain", "crash"], 3):
            if deed == "accept" and opened:
                shop.say("accept", opened[0]["id"])
                accepted[opened[0]["id"]] = shift
            elif deed == "undo" and accepted:
                shop.say("accept", "--undo", id := random.choice([*accepted]))
                del accepted[id]
            elif deed == "rollback":
                kept = {row["version"] for row in project.rows("snapshots", "list")} & set(versions)
                shop.say("snapshots", "rollback", version := random.choice(sorted(kept)))
                accepted = dict(versions[version])
            elif deed == "retrain":
                shop.say("retrain")
            elif deed == "crash":
                project.crash()
            elif deed == "recover":
                shop.run(20)
            versions[shop.version] = dict(accepted)
        shop.run(random.integers(60, 200))
        assert not shop.is_open
