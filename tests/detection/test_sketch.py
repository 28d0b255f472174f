import numpy as np
import pytest
from numba import njit

from woodward.agent.detection import sketch
from woodward.agent.detection.layout import SKETCH
from woodward.agent.forests.sums import height_if_added


@njit
def fill(one, values, rank, value):
    for each in values:
        sketch.insert(one[0], each)
    return sketch.ranked(one[0], rank), sketch.depth(one[0], value, values.min(), 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_ranks_are_exact_at_the_far_end_and_close_further_in(seed):
    values = np.random.default_rng(seed).lognormal(size=300)
    ordered = np.sort(values)[::-1]
    assert fill(np.zeros(1, SKETCH), values, 1.0, 0.0)[0] == np.float32(ordered[0])
    assert ordered[45] < fill(np.zeros(1, SKETCH), values, 20.0, 0.0)[0] < ordered[8]


@pytest.mark.parametrize("beyond", [0.1, 1, 10])
def test_the_depth_beyond_a_small_sample_is_its_exact_isolation_height(beyond):
    values = np.random.default_rng(0).normal(size=12).astype(np.float32).astype(float)
    value = values.max() + beyond
    depth = fill(np.zeros(1, SKETCH), values, 1.0, value)[1]
    assert depth == pytest.approx(height_if_added(np.sort(values), value) - 1, abs=1e-4)
