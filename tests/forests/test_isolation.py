import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from woodward.agent.forests import IsolationForest, average_height, exact_heights


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_the_score_is_two_to_the_minus_height_over_c_of_the_subsample():
    X = noise(1000, 3)
    for rows, n in [(1000, 256), (50, 50)]:
        forest = IsolationForest().fit(X[:rows])
        assert forest.score(X) == pytest.approx(2 ** (-forest.heights(X) / average_height(n)))


@pytest.mark.parametrize("dimensions", [1, 3, 40])
@pytest.mark.parametrize("height_limit", [None, 3, 6])
def test_batches_single_rows_and_single_trees_agree(dimensions, height_limit):
    X = noise(10_000, dimensions).round(2)
    for trees in (5, 260):
        forest = IsolationForest(trees, 64, height_limit=height_limit).fit(X)
        heights = forest.heights(X)
        assert heights[-300:] == pytest.approx(forest.tree_heights(X[-300:]).mean(axis=1))
        assert np.array_equal(heights[-20:], [forest.heights(row)[0] for row in X[-20:]])


def test_a_height_limit_stops_growth_and_adds_c_of_what_is_left():
    heights = IsolationForest(50, height_limit=1).fit(np.arange(10)).tree_heights(np.arange(10))
    assert set(heights.ravel()) == {1 + average_height(size) for size in range(1, 10)}


def test_duplicates_count_once_in_heights_but_a_rare_value_scores_higher():
    x = np.repeat([0, 1, 5], [200, 50, 1])
    forest = IsolationForest(3000).fit(x)
    assert forest.heights([0, 1, 5]) == pytest.approx(exact_heights([0, 1, 5]), abs=0.03)
    assert forest.heights([0, 1, 5], repeats=True) == pytest.approx(exact_heights(x, [0, 1, 5], True), abs=0.03)
    common, _, rare = forest.score([0, 1, 5])
    assert common < 0.5 < 0.9 < rare


@pytest.mark.parametrize("rows", [1, 500])
def test_identical_points_score_a_half_and_any_other_is_isolated_at_once(rows):
    forest = IsolationForest().fit(np.full((rows, 2), 7))
    assert forest.score([7, 7]) == pytest.approx([0.5])
    assert forest.heights_if_added([[7, 7], [7, 8]]).tolist() == [0, 1]


def test_height_is_constant_outside_the_range_and_height_if_added_keeps_falling():
    forest, far = IsolationForest().fit(noise(256)), [5, 10, 100, 1e6]
    assert np.ptp(forest.heights(far)) == 0
    added = forest.heights_if_added(far)
    assert (np.diff(added) < 0).all()
    assert added[-1] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-12), (0, [1e290, 1e-290])])
def test_scores_do_not_depend_on_offset_or_scale(offset, scale):
    X = (noise(500, 2) * 3).round()
    moved = offset + X * scale
    assert IsolationForest().fit(moved).score(moved) == pytest.approx(IsolationForest().fit(X).score(X), abs=0.01)


@settings(derandomize=True, deadline=None, database=None)
@given(arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 3)), elements=st.floats(-1e300, 1e300)))
def test_a_full_tree_gives_each_distinct_point_a_leaf_of_its_own(X):
    forest, distinct = IsolationForest(5).fit(X), np.unique(X + 0.0, axis=0)
    assert (2.0 ** -forest.tree_heights(distinct)).sum(axis=0).tolist() == [1] * 5  # Kraft's equality
    assert ((forest.score(X) > 0) & (forest.score(X) <= 1)).all()
    assert np.isfinite(forest.heights_if_added(-X)).all()


def test_the_seed_decides_the_forest_and_the_data_is_not_kept_or_changed():
    X = noise(300, 2)
    given = X.copy()
    forest = IsolationForest(seed=3).fit(given)
    scores = forest.score(given), forest.heights_if_added(given)
    assert np.array_equal(given, X)
    given[:] = 0
    for other in (forest, IsolationForest(seed=3).fit(X.tolist()), pickle.loads(pickle.dumps(forest))):
        assert np.array_equal((other.score(X), other.heights_if_added(X)), scores)
    assert not np.array_equal(IsolationForest(seed=4).fit(X).score(X), scores[0])


@pytest.mark.parametrize(
    ("X", "message"),
    [([[0, np.nan]], "NaN"), (np.array([[np.inf, 0]]), "infinite"), ([], "empty"), (np.zeros((2, 2, 2)), "shape")],
)
def test_bad_input_is_explained_and_leaves_the_model_untouched(X, message):
    forest = IsolationForest().fit(noise(50, 2))
    before = forest.score([0, 0])
    for method in (forest.fit, forest.score, forest.heights, forest.tree_heights, forest.heights_if_added):
        with pytest.raises(ValueError, match=message):
            method(X)
    assert forest.score([0, 0]) == before


def test_scoring_needs_a_fit_of_the_same_width():
    with pytest.raises(ValueError, match="call fit"):
        IsolationForest().score([1])
    with pytest.raises(ValueError, match=r"give shape \(n, 2\)"):
        IsolationForest().fit(noise(9, 2)).score(noise(9, 3))
