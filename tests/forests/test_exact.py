import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.forests import all_trees, bernoullis

from woodward.agent.forests import (
    IsolationForest,
    admissible_tau,
    average_height,
    cluster_bound,
    exact_heights,
    exact_variances,
    grid_heights,
    height_distribution,
    heights_if_added,
    scatter_bound,
    sums,
    trees_needed,
    weighted_heights,
)

SAMPLE = [0, 1, 1.5, 4, 4.1, 9]


def test_c_is_exact():
    assert [average_height(n) for n in (1, 2, 3)] == [0, 1, 5 / 3]
    for n in (4, 20, 63, 64, 65, 256, 3000):
        exact = 2 * sum(Fraction(1, k) for k in range(1, n)) - Fraction(2 * (n - 1), n)
        assert average_height(n) == pytest.approx(float(exact), rel=1e-15, abs=0)
        assert exact_heights(np.arange(n)).mean() == pytest.approx(average_height(n))


@pytest.mark.parametrize(
    ("cluster", "extremes", "above_half", "above_six_tenths"),
    [
        (np.linspace(0.8, 1, 19), [1.22, 6.55], [1, 2, 20], [1]),
        (1 - 0.2 ** np.arange(1, 20), [1.21, 15.64], [1, 2, 3, 4, 5], [1, 2, 3]),
    ],
)
def test_one_outlier_and_a_dense_cluster(cluster, extremes, above_half, above_six_tenths):
    heights = exact_heights([0, *cluster])
    scores = 2 ** (-heights / average_height(20))
    assert [heights.min(), heights.max()] == pytest.approx(extremes, abs=0.005)
    assert (np.flatnonzero(scores > 0.5) + 1).tolist() == above_half
    assert (np.flatnonzero(scores > 0.6) + 1).tolist() == above_six_tenths


def test_mean_variance_and_distribution_are_those_of_all_possible_trees():
    trees = all_trees(np.array(SAMPLE)[:, None], by_length=True)
    for index, x in enumerate(SAMPLE):
        chances = np.bincount([tree[index][0] for tree in trees], list(trees.values()))
        heights = np.arange(len(chances))
        assert height_distribution(SAMPLE, x) == pytest.approx(chances)
        assert exact_heights(SAMPLE)[index] == pytest.approx(chances @ heights)
        assert exact_variances(SAMPLE)[index] == pytest.approx(chances @ heights**2 - (chances @ heights) ** 2)


values = st.floats(-1e300, 1e300) | st.integers(-3, 3).map(float)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(values, min_size=1, max_size=12), values)
def test_height_if_added_is_the_height_in_the_larger_sample(sample, x):
    height = bernoullis(sample, x).sum()
    assert heights_if_added(sample, x) == pytest.approx([height])
    assert exact_heights([*sample, x], at=x) == pytest.approx([height])
    height += average_height(sample.count(x) + 1)
    distinct, counts = np.unique(sample, return_counts=True)
    assert heights_if_added(sample, x, repeats=True) == pytest.approx([height])
    assert sums.height_if_added(np.sort(sample), x) == pytest.approx(height)
    assert sums.height_if_added(distinct, x, counts) == pytest.approx(height)


def test_heights_are_linear_between_points_and_constant_outside():
    heights = exact_heights(SAMPLE)
    at = [1e9, 2.0, -5, 4, 9]
    assert exact_heights(SAMPLE[::-1], at) == pytest.approx(np.interp(at, SAMPLE, heights))


def test_equal_values_count_once_unless_repeats_are_asked_for():
    assert exact_heights([1, 0, 0, 0]).tolist() == [1, 1, 1, 1]
    assert exact_heights([1, 0, 0, 0], repeats=True) == pytest.approx([1 + 5 / 3] * 3 + [1])
    assert exact_heights([7, 7], at=[0, 7]).tolist() == exact_variances([7, 7]).tolist() == [0, 0]


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-12)])
def test_heights_do_not_depend_on_offset_or_scale(offset, scale):
    x = np.array([0, 1, 2, 5, 6, 20])
    assert exact_heights(offset + scale * x) == pytest.approx(exact_heights(x))


def test_a_large_sample_is_exact_in_little_memory():
    random = np.random.default_rng(0)
    x, at = np.sort(random.standard_cauchy(100_000)), random.standard_cauchy(50_000) * 5
    exact_heights(x[:50_000])
    tracemalloc.start()
    heights, variances, added, density = (
        exact_heights(x),
        exact_variances(x),
        heights_if_added(x, at),
        weighted_heights(x),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    for index in (0, 1, 31_415, 99_999):
        p = bernoullis(x.tolist(), x[index])
        assert [heights[index], variances[index]] == pytest.approx([p.sum(), p @ (1 - p)], rel=1e-10)
        assert density[index] == pytest.approx(np.sum(1 / np.abs(np.delete(x, index) - x[index])), rel=1e-10)
    for index in (0, at.argmin(), at.argmax()):
        assert added[index] == pytest.approx(sums.height_if_added(x, at[index]), rel=1e-10)
    chances = height_distribution(x, x[31_415])
    assert chances @ np.arange(len(chances)) == pytest.approx(heights[31_415])


def test_weighted_paths_weigh_each_term_by_its_own_gap():
    weights = np.array([2, 3, 5, 7, 11])
    assert weighted_heights(SAMPLE, weights) == pytest.approx([weights @ bernoullis(SAMPLE, x) for x in SAMPLE])
    hilbert = [sum(1 / abs(x - other) for other in SAMPLE if other != x) for x in SAMPLE]
    assert weighted_heights(SAMPLE) == pytest.approx(hilbert)
    assert weighted_heights(SAMPLE, 1 / np.diff(SAMPLE)) == pytest.approx(hilbert)


def test_that_many_trees_give_the_stated_precision_and_no_more():
    trees, worst = trees_needed(SAMPLE, 0.1, confidence=0.9), exact_variances(SAMPLE).argmax()
    heights = IsolationForest(500 * trees).fit(SAMPLE).tree_heights([SAMPLE[worst]]).reshape(500, trees)
    errors = heights.mean(axis=1) - exact_heights(SAMPLE)[worst]
    assert np.mean(np.abs(errors) <= 0.1) == pytest.approx(0.9, abs=0.04)


def test_admissible_tau_narrows_with_dimensions_and_a_height_limit():
    assert admissible_tau(256) == (1, 2)
    assert admissible_tau(256, 4) == (1.75, 2)
    assert admissible_tau(256, height_limit=8) == pytest.approx((1, 1 / math.log(2)))
    with pytest.raises(ValueError, match="raise it to 9"):
        admissible_tau(256, 2, height_limit=8)


def test_contamination_bounds():
    assert cluster_bound(4096, 1.5) == pytest.approx(512)
    for tau, nu in [(0.9, 0.3), (1.2, 0.2), (1.8, 0.6)]:
        assert scatter_bound(4096, tau) == pytest.approx(4096**nu)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (exact_heights, [[]], "sample is empty"),
        (exact_heights, [[1, np.nan]], r"sample\[1\] is NaN"),
        (exact_heights, [[[1, 2], [3, 4]]], "one dimension"),
        (exact_heights, [[1, 2], [np.inf]], r"at\[0\] is infinite"),
        (height_distribution, [[1, 2], np.nan], "value is nan"),
        (weighted_heights, [[1, 2, 3], [1]], "2 positive numbers"),
        (grid_heights, [[[1, 2], [3, 4]], [1, 2, 3]], "shape"),
        (trees_needed, [[1, 2], 0], "precision is 0"),
        (cluster_bound, [256, 2.5], "tau is 2.5"),
        (average_height, [-1], "n is -1"),
    ],
)
def test_bad_input_is_explained(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
