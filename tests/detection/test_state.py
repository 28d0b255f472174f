import itertools
import json

import numpy as np
import pytest
from support.detection import clock, noise, watch

from woodward.agent.detection.detector import BLOCK, Detector
from woodward.agent.detection.settings import Policy, Settings

SLOTS = np.array([0, 5, BLOCK + 1], np.int32)
POLICY = Policy(timezone="America/New_York", holidays=("01-09",))


def interleaved():
    values = noise(3 * 2500).reshape(-1, 3)
    values[1500:1700, 0] += 10
    values[1200:, 2] -= 10
    return np.tile(SLOTS, 2500), np.repeat(clock(2500), 3), values.ravel(), np.full(7500, 3), np.ones(7500, bool)


def fresh():
    detector = Detector(POLICY)
    for slot in SLOTS.tolist():
        detector.add(slot, f"series {slot}", Settings())
    return detector


def test_results_do_not_depend_on_cuts_or_restarts():
    rows = interleaved()
    whole, detector, parts = fresh().observe(*rows), fresh(), []
    cuts = [0, *np.sort(np.random.default_rng(0).integers(0, 7500, 20)), 7500]
    for start, end in itertools.pairwise(cuts):
        parts.append(detector.observe(*(column[start:end] for column in rows)))
        saved, detector = [detector.dump(block) for block in range(detector.blocks)], Detector(POLICY)
        for block, (running, model) in enumerate(saved):
            detector.load(block, running, model)
    np.testing.assert_array_equal(np.concatenate([part.score for part in parts]), whole.score)
    np.testing.assert_array_equal(np.concatenate([part.high for part in parts]), whole.high)
    assert [event for part in parts for event in part.events] == whole.events
    assert len(whole.events) > 10


def test_a_warm_series_saves_as_plain_arrays_within_its_size():
    arrays = [array for part in watch(noise(6000)).detector.dump(0) for array in part.values()]
    assert sum(array.nbytes for array in arrays) <= 48_000
    assert all(array.dtype.kind in "biuf" for array in arrays)


def test_arrays_of_another_format_are_refused_and_change_nothing():
    seen = watch(noise(100))
    before, (running, model) = seen.status(), seen.detector.dump(0)
    del model["tables.counts"]
    with pytest.raises(ValueError, match="another format"):
        seen.detector.load(0, running, model)
    assert seen.status() == before


def test_a_removed_series_retires_its_incidents_and_its_slot_starts_afresh():
    seen = watch(np.r_[noise(500), 200], above=150)
    ended = seen.detector.remove(0, seen.times[-1])
    assert {(event.kind, event.resolution) for event in ended} == {("anomaly", "retired"), ("limit", "retired")}
    with pytest.raises(KeyError):
        seen.detector.configure(0, Settings())
    seen.detector.add(0, "other", Settings())
    assert json.loads(json.dumps(seen.status(), allow_nan=False))["sample_size"] == 0


def test_more_incidents_at_once_than_the_notes_hold_all_arrive():
    detector, slots = Detector(Policy()), np.arange(300, dtype=np.int32)
    for slot in slots.tolist():
        detector.add(slot, str(slot), Settings(interval=60, above=0))
    events = detector.observe(slots, np.zeros(300), np.ones(300), np.full(300, 300), np.ones(300, bool)).events
    assert detector.tick(1, 0) == []
    assert [event.series for event in events] == [event.series for event in detector.tick(999, 0)] == slots.tolist()
