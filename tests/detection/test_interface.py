"""What the rest of the agent relies on, whatever the detector."""

import itertools
import zlib

import numpy as np
from support.detection import clock, frame, noise, saved

from woodward.agent.detection.conditions import Condition, History
from woodward.agent.detection.detector import Detector
from woodward.agent.detection.layout import SERIES
from woodward.agent.detection.pooling import MEMBER, MONITOR, POOL
from woodward.agent.detection.settings import Policy, Settings
from woodward.agent.series.cadence import paced
from woodward.agent.series.calendar import Calendar
from woodward.agent.series.records import blank_series
from woodward.agent.shard.snapshots import FORMAT

SLOTS = {"a": 0, "b": 5, "c": 300, "d": 7, 'a{x="1"}': 8, 'a{x="2"}': 9, 'a{x="3"}': 10}
POLICY = Policy(calendar=Calendar("America/New_York", ("01-09",)))


def fresh(slots=SLOTS):
    detector = Detector(POLICY)
    for key, slot in slots.items():
        detector.add(key, slot, Settings())
    return detector


def observe(detector, readings):
    return detector.observe(readings, np.ones(len(readings.times), bool))


def test_results_do_not_depend_on_cuts_or_restarts():
    values, slots = noise(17500).reshape(-1, 7), np.tile(np.array([*SLOTS.values()], np.int32), 2500)
    values[1500:1700, 0] += 10
    values[1200:, 2] -= 10
    values[2000:2003] += 5
    rows = paced(blank_series().repeat(301), POLICY.calendar, slots, np.repeat(clock(2500), 7), values.ravel(), 7)
    whole, detector, parts = observe(fresh(), rows), fresh(), []
    for start, end in itertools.pairwise(
        [0, *np.sort(np.random.default_rng(0).integers(0, 14000, 10)), *range(14001, 14020), 17500]
    ):
        parts.append(observe(detector, rows.take(slice(start, end))))
        blocks, detector = saved(detector), Detector(POLICY)
        detector.load(blocks.__getitem__)
    np.testing.assert_array_equal(np.concatenate([part.scores for part in parts], axis=1), whole.scores)
    assert [condition for part in parts for condition in part.conditions] == whole.conditions != []
    assert [event for part in parts for event in part.training] == whole.training != []


def test_the_saved_layout_is_that_of_the_present_format():
    """Records are saved as their bytes. If this fails in a released format, raise the number and migrate."""
    layouts = repr([dtype.descr for dtype in (SERIES, MEMBER, POOL, MONITOR)])
    assert (FORMAT, zlib.crc32(layouts.encode())) == (2, 750507186)


def test_a_warm_series_saves_as_plain_arrays_within_its_size():
    observe(detector := fresh({"a": 0}), frame(clock(6000), noise(6000)))
    arrays = [array for block in saved(detector).values() for array in block.values()]
    assert sum(array.nbytes for array in arrays) <= 30_000
    assert all(array.dtype.kind in "biuf" for array in arrays)


def test_conditions_are_those_of_the_series_that_are_not_normal():
    observe(detector := fresh(), frame(clock(510), np.r_[noise(500), noise(10) + 40]))
    assert [(c.series, c.kind, c.since) for c in detector.conditions()] == [("a", "anomaly", clock(501)[-1])]
    detector.remove("a")
    assert (detector.conditions(), "a" in detector) == ([], False)
    detector.add("e", 0, Settings())
    assert detector.describe(["a", "e"])[1]["sample_size"] == 0


def test_scoring_changes_nothing():
    observe(detector := fresh({"a": 0}), readings := frame(clock(500), noise(500)))
    before, last = saved(detector), readings.take([-1])
    assert [detector.score(last._replace(values=np.array([x]))).scores.score[0] >= 1 for x in (100, 150)] == [
        False,
        True,
    ]
    np.testing.assert_equal(saved(detector), before)


def test_a_new_model_keeps_out_what_is_still_going_on():
    detector, readings = fresh({"a": 0}), frame(clock(900), np.r_[noise(600), noise(300) + 40])
    flags = np.ones(900, bool), np.zeros(900, bool)
    detector.rebuild([History("a", readings, *flags, Condition("a", "anomaly", "anomalous", readings.times[600], 0))])
    assert [condition.since for condition in detector.conditions()] == [readings.times[600]]
    assert detector.describe(["a"])[0]["typical"][1] < 110
