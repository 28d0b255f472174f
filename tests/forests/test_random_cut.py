import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.forests import assert_invariants

from woodward.agent.forests import RandomCutForest, RandomCutForests


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_identical_points_share_one_leaf_and_a_distant_one_stands_out():
    forest = RandomCutForest(2)
    assert (forest.score_and_update(np.full((3000, 2), 7.0)) == 0).all()
    assert (forest.depths([7, 7]) == 0).all()
    assert forest.score([7, 70]) == [256]


@pytest.mark.parametrize("shingle", [1, 4])
@pytest.mark.parametrize("readings", [0, 2, 700])
def test_a_saved_forest_with_repeated_points_continues_bit_for_bit_past_eviction(tmp_path, shingle, readings):
    X = noise(4000, 2).round()
    forest = RandomCutForest(2, 10, 32, shingle)
    if readings:
        forest.update(X[:readings])
    forest.save(tmp_path / "forest")
    loaded = RandomCutForest.load(tmp_path / "forest")
    assert np.array_equal(loaded.score_and_update(X[readings:]), forest.score_and_update(X[readings:]))
    assert loaded.forget(3500, 3600) == forest.forget(3500, 3600) > 0
    assert loaded.to_bytes() == forest.to_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["forest"]


def test_copies_are_equal_and_independent():
    forest = RandomCutForest(1, shingle=2, precision="float32").update(noise(500))
    before = forest.to_bytes()
    for other in (copy.deepcopy(forest), pickle.loads(pickle.dumps(forest))):
        assert other.to_bytes() == before
        other.update(noise(50))
    assert forest.to_bytes() == before


def test_a_full_forest_on_a_shingle_of_eight_is_stored_in_130_kb():
    forest = RandomCutForest(1, 30, 256, shingle=8).update(noise(40_000), times=1.7e9 + 30 * np.arange(40_000))
    assert len(forest.to_bytes()) <= 130_000


def test_damaged_bytes_are_refused_or_load_unchanged():
    data = RandomCutForest(1, 3, 8, shingle=2).update(noise(50)).to_bytes()
    for damaged in [b"", b"a,b\n1,2\n", bytes(len(data)), data[:-30], data[30:]]:
        with pytest.raises(ValueError, match="damaged"):
            RandomCutForest.from_bytes(damaged)
    for place in range(0, len(data), 13):
        try:
            loaded = RandomCutForest.from_bytes(data[:place] + bytes([data[place] ^ 0x51]) + data[place + 1 :])
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert loaded.to_bytes() == data


def test_a_file_of_another_kind_is_named(tmp_path):
    RandomCutForests(2, 1, 3, 8).save(tmp_path / "two")
    with pytest.raises(ValueError, match=r"two: .* 2 models; load it with RandomCutForests"):
        RandomCutForest.load(tmp_path / "two")


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (-1e12, 1), (0, 1e-12), (0, 1e290), (0, 1e-290)])
def test_scores_do_not_depend_on_offset_or_scale(offset, scale):
    x = (noise(1500) * 3).round()
    plain = RandomCutForest(1, shingle=2).score_and_update(x)
    moved = RandomCutForest(1, shingle=2).score_and_update(offset + scale * x)
    assert moved == pytest.approx(plain, rel=0.05)


@pytest.mark.parametrize(("first", "level"), [(1e15, 0), (0, 1e12)])
def test_a_wild_first_point_costs_no_precision(first, level):
    x = level + noise(200)
    forest = RandomCutForest(1).update([first]).update(x)
    assert np.array_equal(forest.sample(0)[0][1:, 0], x)
    assert forest.score([level + 20.0]) > 20 * forest.score([level + 0.1])


def test_scoring_leaves_the_model_and_its_shingle_alone():
    forest = RandomCutForest(2, shingle=3).update(noise(400, 2))
    before, X = forest.to_bytes(), noise(5, 2, seed=1)
    for method in (forest.score, forest.displacement, forest.attribution, forest.depths):
        assert np.array_equal(method(X), method(X))
    assert forest.to_bytes() == before


def test_results_do_not_depend_on_how_the_stream_is_cut_into_calls():
    X = noise(600, 2)
    whole, single = RandomCutForest(2, 10, 32, 3), RandomCutForest(2, 10, 32, 3)
    scores = []
    for point in X:
        scores.extend(single.score(point))
        single.update(point.tolist())
    assert np.array_equal(whole.score_and_update(X), scores)
    assert whole.seen == single.seen == 600


def test_a_shingle_is_the_latest_readings_side_by_side():
    x = noise(120)
    points = np.lib.stride_tricks.sliding_window_view(x, 3)
    forest = RandomCutForest(1, 2000, 128, shingle=3).update(x[:100])
    assert np.array_equal(forest.sample(0)[0], points[:98])
    flat = RandomCutForest(3, 2000, 128).update(points[:98])
    assert forest.score(x[100:]) == pytest.approx(flat.score(points[98:]), rel=0.15)


def test_attribution_adds_up_to_the_score_and_names_the_dimension_and_lag():
    forest = RandomCutForest(3, shingle=2).update(noise(1000, 3))
    X = np.array([[0, 15, 0], [0, 0, 0.0]])
    shares, scores = forest.attribution(X, by_lag=True), forest.score(X)
    assert forest.attribution(X).sum(axis=1) == pytest.approx(scores)
    assert shares[0, 1, 1] > 0.9 * scores[0]
    assert shares[1, 0, 1] > 0.9 * scores[1]


def test_codisp_sees_a_cluster_that_masks_displacement():
    forest = RandomCutForest(1).update(noise(250)).update(30 + noise(3) / 100)
    assert forest.displacement([30]) < 4
    assert forest.score([30]) > 40


def test_very_deep_trees_are_scored_like_any_other():
    x = 2.0 ** -np.arange(400)
    forest = RandomCutForest(1, 40, 400).update(x)
    at = [1e-115, 0.3, 7]
    assert forest.depths(at)[0].min() > 100
    assert forest.score(at) == pytest.approx(forest.attribution(at)[:, 0])


def test_forgetting_an_outage_makes_it_anomalous_again():
    x = noise(1200)
    x[1000:1100] += 10
    forest = RandomCutForest(1).update(x, times=5000 + np.arange(1200))
    assert forest.score([10]) < 15
    assert forest.forget(6000, 6099) > 90
    assert forest.score([10]) > 100
    assert forest.forget(6000, 6099) == 0


@pytest.mark.parametrize("readings", [43, 100])
def test_forgetting_removes_a_reading_from_every_shingle(readings):
    x = noise(200)
    x[40:43] = 99
    forest = RandomCutForest(1, shingle=4).update(x[:readings])
    forest.forget(40, 42)
    forest.update(x[readings:])
    assert forest.sample(0)[0].max() < 99
    assert len(forest.sample(0)[0]) == 197 - 6
    assert np.array_equal(RandomCutForest.from_bytes(forest.to_bytes()).sample(0)[0], forest.sample(0)[0])


def test_fit_starts_again():
    X = noise(500, 2)
    assert RandomCutForest(2).update(X + 9).fit(X).to_bytes() == RandomCutForest(2).fit(X).to_bytes()
    assert RandomCutForest(2, seed=1).fit(X).score([0, 0]) != RandomCutForest(2).fit(X).score([0, 0])


def test_arrays_of_any_layout_and_type_give_the_same_scores():
    X = (noise(50, 2) * 9).round()
    frozen = X.copy()
    frozen.flags.writeable = False
    forms = [X.tolist(), np.asfortranarray(X), X.astype(np.int8), X.astype(">f4"), X.repeat(2, axis=0)[::2], frozen]
    scores = RandomCutForest(2).score_and_update(X)
    assert all(np.array_equal(RandomCutForest(2).score_and_update(form), scores) for form in forms)


@pytest.mark.parametrize(
    ("X", "times", "message"),
    [
        ([[0, 0], [0, np.nan]], None, r"X\[1, 1\] is NaN"),
        (np.array([[0, 0], [-np.inf, 0]]), None, r"X\[1, 0\] is infinite"),
        ([[0, 0], [None, 0]], None, "is NaN"),
        (np.ma.masked_equal([[0, 1]], 1), None, "is NaN"),
        ([[0, 1e305]], None, "beyond the limit"),
        ([], None, "empty"),
        (np.empty((0, 2)), None, "empty"),
        ([1, 2, 3, 4], None, r"shape \(4,\); give shape \(n, 2\)"),
        (np.zeros((2, 2, 2)), None, "shape"),
        ([[1, 2], [3]], None, "not an array of numbers"),
        ([["1", "2"]], None, "not an array of numbers"),
        ([[1j, 2]], None, "not an array of numbers"),
        ([[0, 0], [1, 1]], [1, 2, 3], "times has 3 values for 2 points"),
        ([[0, 0], [1, 1]], [1, np.nan], r"times\[1\] is NaN"),
    ],
)
def test_bad_input_is_explained_and_leaves_the_model_untouched(X, times, message):
    forest = RandomCutForest(2, 5, 16, shingle=2).update(noise(50, 2))
    before = forest.to_bytes()
    for method in (forest.update, forest.score_and_update, forest.fit):
        with pytest.raises(ValueError, match=message):
            method(X, times)
    for method in (forest.score, forest.attribution) if times is None else ():
        with pytest.raises(ValueError, match=message):
            method(X)
    assert forest.to_bytes() == before


@pytest.mark.parametrize(
    "setting",
    [{"trees": 0}, {"sample_size": 2.5}, {"shingle": -1}, {"decay": -1}, {"decay": np.nan}, {"precision": "half"}],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))} is"):
        RandomCutForest(1, **setting)


def test_float32_refuses_what_it_cannot_hold():
    with pytest.raises(ValueError, match=r"beyond the limit of 1e\+30"):
        RandomCutForest(1, precision="float32").update([1e39])


@pytest.mark.parametrize(("start", "end"), [(5, 4), (np.nan, 4), (0, None)])
def test_a_bad_range_is_refused(start, end):
    with pytest.raises(ValueError, match="give a number between"):
        RandomCutForest(1).forget(start, end)


def test_threads_can_share_a_forest():
    forest = RandomCutForest(2, 5, 32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(forest.score_and_update, noise(40, 1000, 2)))
    assert forest.seen == 40_000
    assert_invariants(forest._bank)


def test_many_models_behave_as_separate_forests():
    X = noise(300, 3, 2)
    many = RandomCutForests(3, 2, 5, 16, shingle=2, seed=10)
    scores = np.array([many.score_and_update(points) for points in X])
    many.update(X[0, :2], models=[2, 0])
    many.forget(250, 280, models=[1])
    many = RandomCutForests.from_bytes(many.to_bytes())
    singles = [RandomCutForest(2, 5, 16, shingle=2, seed=10 + model) for model in range(3)]
    for model, single in enumerate(singles):
        assert np.array_equal(single.score_and_update(X[:, model]), scores[:, model])
    singles[2].update(X[0, 0])
    singles[0].update(X[0, 1])
    singles[1].forget(250, 280)
    assert np.array_equal(many.score(X[1]), [f.score(x)[0] for f, x in zip(singles, X[1], strict=True)])
    assert np.array_equal(many.attribution(X[1]), [f.attribution(x)[0] for f, x in zip(singles, X[1], strict=True)])


@pytest.mark.parametrize(
    ("X", "models", "message"),
    [
        ([1, 2], None, "2 points for 3 models"),
        ([1, 2, np.nan], None, "NaN"),
        ([1], [3], "from 0 to 2"),
        ([1], [-1], "from 0 to 2"),
        ([1], [0.5], "whole numbers"),
        ([1, 2], [1, 1], "twice"),
    ],
)
def test_bad_input_leaves_all_of_many_models_untouched(X, models, message):
    many = RandomCutForests(3, 1, 5, 16).update([1, 2, 3])
    before = many.to_bytes()
    with pytest.raises(ValueError, match=message):
        many.score_and_update(X, models=models)
    assert many.to_bytes() == before
