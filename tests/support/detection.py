"""Series for the detection tests, and a detector with some of them."""

import numpy as np

from woodward.agent.detection.conditions import Decision, History
from woodward.agent.detection.detector import Detector
from woodward.agent.detection.settings import Policy, Settings
from woodward.agent.series.cadence import paced
from woodward.agent.series.calendar import Calendar
from woodward.agent.series.records import blank_series

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
MONDAY = 1767571200.0  # 2026-01-05 in UTC


def clock(count, interval=300, start=MONDAY):
    return start + interval * np.arange(float(count))


def noise(count, seed=0):
    return 100 + np.random.default_rng(seed).normal(size=count)


def frame(times, values, crowd=1, record=None, calendar=None):
    """Of one series. `record` carries its cadence from one call to the next."""
    record, slots = blank_series() if record is None else record, np.zeros(len(times), np.int32)
    return paced(record, calendar or Calendar(), slots, np.array(times, float), np.array(values, float), crowd)


def saved(detector):
    return {name: {key: array.copy() for key, array in arrays.items()} for name, arrays in detector.dump()}


class Watch:
    """Feeds one series, several `keys` (a column each, NaN for no reading) or a joint group of `columns`."""

    def __init__(self, policy=None, keys=("series",), columns=None, **settings):
        self.policy, self.keys, self.group = policy or Policy(), list(keys), columns and "group"
        self.detector, self.records = Detector(self.policy), blank_series().repeat(len(keys))
        self.times, self.values, self.scores, self.conditions, self.training = np.empty(0), [], [], [], []
        if columns:
            self.detector.add_group("group", columns, Settings(**settings))
        for slot, key in enumerate(() if columns else keys):
            self.detector.add(key, slot, Settings(**settings))

    def feed(self, times, values, learn=True):
        times, table = np.array(times, float), np.array(values, float).reshape(len(times), -1)
        rows, slots = np.nonzero(~np.isnan(table[:, :1] if self.group else table))
        readings, count = table if self.group else table[rows, slots], len(self.keys)
        own = paced(self.records, self.policy.calendar, slots.astype(np.int32), times[rows], readings, count)
        scores, conditions, training = self.detector.observe(own, np.full(len(rows), learn), self.group)
        self.times, self.values, self.scores = (
            np.r_[self.times, times],
            [*self.values, readings],
            [*self.scores, scores],
        )
        self.conditions += conditions
        self.training += training
        return self

    def figure(self, name):
        return np.concatenate([getattr(scores, name) for scores in self.scores])

    def sent(self, start=0, end=None):
        """The conditions worth sending that began in a range of rows."""
        first, last = self.times[start], self.times[(end or 0) - 1]
        return [c for c in self.conditions if c.reading and not c.is_minor and first <= c.time <= last]

    def opened(self, start=0, end=None):
        return sorted(set(np.searchsorted(self.times, [c.time for c in self.sent(start, end)]).tolist()))

    def decisions(self, start=0):
        return [event for event in self.training if isinstance(event, Decision) and event.end >= self.times[start]]

    def verdicts(self, start=0):
        return [decision.verdict for decision in self.decisions(start)]

    def alerting(self):
        """For a single series or group."""
        is_open = np.zeros(len(self.times), bool)
        for condition in (c for c in self.conditions if c.normal_at is None):
            is_open[np.searchsorted(self.times, condition.time) :] = bool(condition.reading) and not condition.is_minor
        return is_open

    @property
    def key(self):
        return self.group or self.keys[0]

    def status(self):
        return self.detector.describe([self.key])[0]

    def accept(self):
        self.training += self.detector.accept(self.key)
        return self

    def rebuild(self, learn=True, trusted=False, values=None, **options):
        flags = (np.broadcast_to(flag, self.times.shape) for flag in (learn, trusted))
        own = frame(
            self.times, np.concatenate(self.values) if values is None else values, calendar=self.policy.calendar
        )
        history = History(self.key, own, *flags, next(iter(self.detector.conditions()), None))
        return self.detector.rebuild([history], **options)

    def restore(self, blocks):
        assert self.detector.restore(blocks.__getitem__, {self.key: self.times[-1]}) == [self.key]
        return self


def watch(values, interval=300, **options):
    return Watch(**options).feed(clock(len(values), interval), values)
