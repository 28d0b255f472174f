"""The compiled layer, as other kernels use it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from support.forests import assert_invariants

from woodward.agent.forests import IsolationForest, heights_if_added, isolation_trees, sums
from woodward.agent.forests.bank import attribute, forget, new_bank, reset, resized, score, update
from woodward.agent.forests.packing import pack, regrown, unpack

values = st.one_of(
    st.integers(-2, 2).map(float),
    st.floats(),
    st.sampled_from([-0.0, 5e-324, 1e-45, 1 + 2**-52, 1 + 2**-23, 1e12, 1e12 + 1]),
)
operations = st.one_of(
    st.tuples(st.just("update"), st.lists(st.lists(values, min_size=5, max_size=5), min_size=1, max_size=8)),
    st.tuples(st.just("forget"), st.tuples(st.integers(0, 9), st.integers(0, 3))),
    st.tuples(st.sampled_from(["reload", "regrow"]), st.none()),
)


def same(a, b):
    return all(np.array_equal(array, pack(b)[name]) for name, array in pack(a).items())


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(st.lists(operations, max_size=12), st.sampled_from([1, 2, 5]), st.integers(1, 7), st.sampled_from([0, 0.3, 50]))
def test_invariants_hold_and_reloading_changes_nothing_under_any_operations(precision, steps, dimensions, size, decay):
    reloaded, kept = (new_bank(1, dimensions, 3, size, decay, precision) for _ in range(2))
    time, shares = 0, np.empty(dimensions)
    for name, argument in steps:
        if name == "update":
            for point in np.array(argument):
                time += 1
                found = score(reloaded, 0, point)
                assert 0 <= found == score(kept, 0, point) <= size * (1 + 1e-9)
                assert attribute(kept, 0, point, shares) == pytest.approx(found)
                assert shares.sum() == pytest.approx(found, rel=1e-5)
                for bank in (reloaded, kept):
                    update(bank, 0, point, float(time % 10))
        elif name == "forget":
            start, end = float(argument[0]), float(sum(argument))
            before = pack(kept)["times"]
            inside = (start <= before) & (before <= end)
            assert forget(reloaded, 0, start, end) == forget(kept, 0, start, end) == inside.sum()
            assert np.array_equal(pack(kept)["times"].ravel(), before[~inside])
        elif name == "reload":
            reloaded = unpack(pack(reloaded))
        else:
            reloaded, kept = regrown(reloaded), regrown(kept)
        assert_invariants(reloaded)
        assert_invariants(kept)
    assert same(reloaded, kept)


def fed(forests, points=1500):
    bank = new_bank(forests, 4, 8, 64)
    for forest in range(forests):
        reset(bank, forest, forest)
        for time, point in enumerate(np.random.default_rng(forest).normal(size=(points, 4))):
            update(bank, forest, point, float(time))
    return bank


def test_a_small_forest_is_small_in_memory_and_packed():
    bank = fed(1)
    assert_invariants(bank)
    assert sum(array.nbytes for array in bank) < 45 * 1024
    assert sum(array.nbytes for array in pack(bank).values()) < 16_000


def test_forests_in_a_bank_leave_each_other_alone():
    bank = fed(3, 200)
    assert same(resized(bank, 1), fed(1, 200))
    reset(bank, 1, 7)
    grown = unpack(pack(resized(bank, 4)))
    point = np.ones(4)
    assert [score(grown, f, point) for f in range(4)] == [score(bank, 0, point), 0, score(bank, 2, point), 0]
    for forest in range(4):
        assert_invariants(grown, forest)


@pytest.mark.parametrize("name", ["shape", "counts", "points", "sizes", "members", "cuts", "axes"])
def test_damaged_arrays_are_refused_or_give_a_sound_bank(name):
    arrays, random, refused = pack(fed(1, 20)), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = arrays[name].copy()
        damaged.flat[random.integers(damaged.size)] = random.integers(0, 100)
        try:
            bank = unpack(arrays | {name: damaged})
        except ValueError as error:
            assert "damaged" in str(error)
            refused += 1
        else:
            assert_invariants(bank)
    assert refused


def test_other_kernels_can_call_the_forests():
    @njit
    def detect(bank, grove, X, line):
        reset(bank, 0, 0)
        for time in range(len(X)):
            update(bank, 0, X[time], float(time))
        isolation_trees.fit(grove, X, 0, 64)
        far = X[0] + 50
        heights = isolation_trees.height(grove, far), isolation_trees.height_if_added(grove, far)
        return score(bank, 0, far), heights, sums.height_if_added(line, 50.0), sums.average_height(3)

    X = np.random.default_rng(0).normal(size=(1500, 4))
    found = detect(new_bank(1, 4, 8, 64), isolation_trees.new_grove(10, 64, 4), X, np.sort(X[:, 0]))
    forest, far = IsolationForest(10, 64).fit(X), X[0] + 50
    assert found[0] == score(fed(1), 0, far)
    assert found[1] == pytest.approx((forest.heights(far)[0], forest.heights_if_added(far)[0]))
    assert found[2:] == pytest.approx((heights_if_added(X[:, 0], 50)[0], 5 / 3))


def test_importing_compiles_nothing(tmp_path):
    code = (
        "from numba.core.event import install_recorder\n"
        "with install_recorder('numba:compile') as events:\n"
        "    import woodward.agent.forests\n"
        "assert not events.buffer"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})


def test_kernels_run_where_nothing_can_be_cached():
    code = "from woodward.agent.forests import average_height; assert average_height(2) == 1"
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | nowhere)


def test_an_edit_to_a_step_in_another_file_reaches_a_cached_kernel(tmp_path):
    shutil.copytree(Path(sums.__file__).parent, tmp_path / "forests", ignore=shutil.ignore_patterns("__pycache__"))
    code = "from forests.bank import *; bank = new_bank(1, 1, 1, 1); reset(bank, 0, 0); print(bank.heads['key'])"
    before = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path)
    source = tmp_path / "forests" / "compiled.py"
    source.write_text(source.read_text().replace("np.uint64(31)", "np.uint64(29)"))
    assert subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path) != before
