"""The trees are distributed as their definitions say."""

import numpy as np
import pytest
from support.forests import assert_theorem_5, expected, misfit

from woodward.agent.forests import IsolationForest, RandomCutForest, exact_heights, grid_heights, heights_if_added

TREES = 5000
# So fast a decay that every tree holds just the latest points.
WINDOW = 1000.0
LINE = np.sort(np.random.default_rng(0).lognormal(size=16))
PLANE = np.array([[0, 0], [1, 5], [2, 1], [2, 3], [7, 2.0]])


def noise(n, dimensions=1):
    return np.random.default_rng(1).normal(2, 4, (n, dimensions))


def test_isolation_heights_have_the_exact_mean_and_variance():
    assert_theorem_5(IsolationForest(TREES).fit(LINE).tree_heights(LINE), LINE)


@pytest.mark.parametrize("learn", [RandomCutForest.fit, RandomCutForest.update])
def test_random_cut_depths_have_the_exact_mean_and_variance(learn):
    assert_theorem_5(learn(RandomCutForest(1, TREES, 16), LINE).depths(LINE), LINE)


def test_depths_stay_exact_after_thousands_of_inserts_and_evictions():
    forest = RandomCutForest(1, 2100, 16, decay=WINDOW).update(noise(2000)).update(LINE)
    assert_theorem_5(forest.depths(LINE), LINE)


def test_depths_stay_exact_while_thousands_of_points_come_and_are_forgotten():
    forest = RandomCutForest(1, 1000, 40).update(LINE, times=0)
    for batch in noise(2400).reshape(-1, 24):
        forest.update(batch, times=1)
        assert forest.forget(1, 1) == 24
    assert_theorem_5(forest.depths(LINE), LINE)


def test_the_check_of_depths_notices_a_slightly_different_sample():
    with pytest.raises(AssertionError):
        assert_theorem_5(IsolationForest(TREES).fit(LINE**0.9).tree_heights(LINE**0.9), LINE)


def test_a_streamed_tree_is_distributed_like_a_fresh_one_in_two_dimensions():
    fresh = RandomCutForest(2, TREES, 20).fit(PLANE)
    streamed = RandomCutForest(2, TREES, 20, seed=1)
    for point, others in zip(PLANE, noise(50, 2).reshape(5, 10, 2), strict=True):
        streamed.update(others[:5], times=1).update(point, times=0).update(others[5:], times=1).forget(1, 1)
    assert misfit(fresh.depths(PLANE), PLANE, by_length=True) < 4
    assert misfit(streamed.depths(PLANE), PLANE, by_length=True) < 4
    assert misfit(streamed.depths(PLANE), PLANE, by_length=False) > 10


def test_isolation_trees_choose_uniformly_among_the_axes_that_vary():
    points = np.column_stack([PLANE, np.full(5, 3.0)])
    assert misfit(IsolationForest(TREES).fit(points).tree_heights(points), points, by_length=False) < 4


@pytest.mark.parametrize("learn", [RandomCutForest.fit, RandomCutForest.update])
def test_the_first_cut_separates_two_points_in_proportion_to_their_l1_distance(learn):
    points = noise(8, 3) * [1, 3, 0.2]
    bank = learn(RandomCutForest(3, TREES, 8), points)._bank
    roots = bank.nodes[0, bank.trees["root"][0]]
    left = points[:, roots["axis"]] <= roots["cut"]
    chances = np.abs(points[:, None] - points).sum(axis=2) / np.ptp(points, axis=0).sum()
    error = (left[:, None] != left).mean(axis=2) - chances
    assert (np.abs(error) <= 4 * np.sqrt(chances * (1 - chances) / TREES)).all()


@pytest.mark.parametrize("point", [[1.5, 2], [20, -3], [2, 3], [7.1, 2]])
def test_scores_are_those_expected_if_the_point_were_inserted(point):
    points = [*PLANE, PLANE[3]]
    forest = RandomCutForest(2, TREES, 8).update(points)
    found = [forest.depths(point).mean(), forest.displacement(point)[0], forest.score(point)[0]]
    assert found == pytest.approx(expected([*points, point], by_length=True)[-1], rel=0.03)


def test_members_are_scored_as_they_stand():
    points = [*PLANE, PLANE[3]]
    forest = RandomCutForest(2, TREES, 8).update(points)
    _, displacement, codisp = expected(points, by_length=True).T
    assert forest.score(points, member=True) == pytest.approx(codisp, rel=0.03)
    assert forest.displacement(points, member=True) == pytest.approx(displacement, rel=0.03)


@pytest.mark.parametrize("point", [[1.5, 2, 3], [20, -3, 3], [2, 3, 3], [2, 3, 4], [2, 1.5, 3]])
def test_isolation_height_if_added_is_the_height_in_trees_grown_with_the_point(point):
    points = np.column_stack([PLANE, np.full(5, 3.0)])
    height = IsolationForest(4 * TREES).fit(points).heights_if_added(point)[0]
    assert height == pytest.approx(expected([*points, point], by_length=False)[-1, 0], rel=0.015)


def test_heights_between_and_beyond_the_points_are_the_exact_ones():
    at = np.linspace(-3, 8, 45)
    forest = IsolationForest(TREES).fit(LINE)
    assert forest.heights(at) == pytest.approx(exact_heights(LINE, at), abs=0.08)
    assert forest.heights_if_added(at) == pytest.approx(heights_if_added(LINE, at), abs=0.08)
    depths = RandomCutForest(1, TREES, 16).update(LINE).depths(at)
    assert depths.mean(axis=1) == pytest.approx(heights_if_added(LINE, at), abs=0.08)


def test_heights_on_an_uneven_grid_add_over_the_axes():
    axes = [[0, 1, 5, 6], [0, 0.1, 3]]
    grid, at = np.array([[x, y] for x in axes[0] for y in axes[1]]), noise(30, 2)
    forest = IsolationForest(TREES).fit(grid)
    assert forest.heights(grid) == pytest.approx(grid_heights(axes).ravel(), abs=0.06)
    assert forest.heights(at) == pytest.approx(grid_heights(axes, at), abs=0.06)


def test_without_decay_every_reading_is_as_likely_to_be_kept():
    forest = RandomCutForest(1, TREES, 8, decay=0).update(noise(80))
    kept = np.bincount(np.concatenate([forest.sample(tree)[1] for tree in range(TREES)]).astype(int))
    assert np.abs(kept / TREES - 0.1).max() < 4 * np.sqrt(0.09 / TREES)


def test_a_reading_is_kept_in_proportion_to_its_decayed_weight():
    forest = RandomCutForest(1, 8 * TREES, 1, decay=0.1).update(noise(30))
    bank = forest._bank
    kept = np.bincount(bank.serials[0, bank.members[0, :, 0]]) / forest.trees
    chances = np.exp(0.1 * np.arange(30)) / np.exp(0.1 * np.arange(30)).sum()
    assert (np.abs(kept - chances) < 4 * np.sqrt(chances / forest.trees)).all()


@pytest.mark.parametrize(("rows", "trees"), [(40, TREES), (400, 40)])
def test_isolation_subsamples_are_uniform_and_without_replacement(rows, trees):
    drawn = []
    for seed in range(TREES // trees):
        grove, _ = IsolationForest(trees, 8, seed).fit(np.arange(rows))._fitted
        drawn.extend(grove.points[grove.order, 0].astype(int))
    assert all(len(set(sample)) == 8 for sample in drawn)
    usual = TREES * 8 / rows
    assert np.abs(np.bincount(np.ravel(drawn), minlength=rows) - usual).max() < 4.5 * np.sqrt(usual)
