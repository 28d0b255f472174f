"""A group of columns as a block of one series. Both of its forests are grown afresh, often, from one guarded sample."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..forests import bank as forests
from ..forests import isolation_trees
from ..forests.compiled import kernel
from . import guard, notes, relations, saving
from .blocks import Block
from .joint_views import COUNTS, MEAN, MOST_SMOOTHED, ONE_SIDED, QUARANTINE, ROW, SAMPLE, Group, advance, smoothed_rows
from .layout import SERIES, Record

TREES, SAMPLE_SIZE = 24, 128  # for each forest
FIRST_FIT = 16  # rows, and twice the columns
REFIT_SHARE = 8  # the sample grows by one part in so many between fits
LONGEST_BETWEEN_FITS = 1024  # rows
_NEW_NORMAL = (notes.TRAINED_NEW_NORMAL, notes.TRAINED_BY_OPERATOR)
_MODEL = ("sample", "centre", "gains", "units", "grown_on")
_RUNNING = ("quarantine", "window")


@kernel
def _grow(bank: Record, points: Record, seed: int) -> None:
    forests.reset(bank, 0, seed)
    for point in points:
        forests.update(bank, 0, point, 0.0)


class JointBlock(Block):
    def __init__(self, columns: int) -> None:
        self._columns, width = columns, 1 + 2 * columns
        self.series = np.zeros(1, SERIES)
        self.bank = forests.new_bank(1, columns, TREES, SAMPLE_SIZE, 0.0)
        self._grove = isolation_trees.new_grove(TREES, SAMPLE_SIZE, columns)
        shapes = (SAMPLE, width), (QUARANTINE, width), (MOST_SMOOTHED, columns), width, columns
        fitted = (2, 2 * columns, columns), 2 * columns, (2, 2 * columns), columns, (SAMPLE, 2 * columns)
        self.group = Group(np.zeros(1, COUNTS), *(np.zeros(shape) for shape in (*shapes, *fitted)))

    def blank(self) -> Self:
        return type(self)(self._columns)

    def start(self, place: int, seed: int) -> None:
        super().start(place, seed)
        self.series["joint"], self.series["one_sided"] = True, ONE_SIDED
        self.group.counts[:] = 0
        self.group.counts["stride"], self.group.counts["refit_at"] = 1, FIRST_FIT + 2 * self._columns

    def advance(self, work: NDArray[Any], rows: NDArray[Any], values: Any, results: NDArray[Any], first: int) -> int:
        done = advance(self.series, self.group, self.bank, self._grove, work, rows, values, results)
        self.settle(work)
        return done

    def settle(self, work: NDArray[Any]) -> None:
        """Do with the quarantined rows what the guard did with the tables, and fit again if it is time."""
        counts, written = self.group.counts[0], work["notes"]["what"][0, : work["noted"][0]].tolist()
        if any(what in notes.LEARNED + notes.LEFT_OUT + _NEW_NORMAL for what in written):
            held = self.group.quarantine[: min(counts["quarantined"], QUARANTINE)]
            held, counts["quarantined"] = held[np.argsort(held[:, 0])], 0
            if any(what in _NEW_NORMAL for what in written) and len(held) >= FIRST_FIT:
                # Relations cannot be fitted across a shift, and what the tables know was measured by the old ones.
                counts["sampled"], counts["stride"], counts["offered"], counts["refit_at"] = 0, 1, len(held), 0
                self.series["model"]["tables"], self.series["model"]["clusters"]["readings"] = 0, 0
            if not any(what in notes.LEFT_OUT for what in written):
                self._add(held[:: counts["stride"]])
        if counts["sampled"] == SAMPLE:
            self._make_room()
        if counts["offered"] >= counts["refit_at"]:
            self._fit()

    def _add(self, kept: NDArray[np.float64]) -> None:
        counts = self.group.counts[0]
        if counts["sampled"] + len(kept) >= SAMPLE:
            self._make_room()
        kept = kept[: SAMPLE - 1 - counts["sampled"]]
        self.group.sample[counts["sampled"] :][: len(kept)] = kept
        counts["sampled"] += len(kept)

    def _make_room(self) -> None:
        """Keep every other row until the sample spans the series' memory, and from then on the newer ones."""
        counts, sample = self.group.counts[0], self.group.sample[: self.group.counts[0]["sampled"]]
        if sample[-1, 0] - sample[0, 0] < guard.memory(self.series.view(np.recarray)[0]):
            kept, counts["stride"] = sample[::2], 2 * counts["stride"]
        else:
            kept = sample[len(sample) // 4 :]
        sample[: len(kept)], counts["sampled"] = kept.copy(), len(kept)

    def _fit(self) -> None:
        group, counts = self.group, self.group.counts[0]
        rows = group.sample[: counts["sampled"], 1:].reshape(-1, 2, self._columns)
        stride = int(counts["stride"])
        smoothed = smoothed_rows(float(self.series["rhythm"]["interval"][0]))
        group.centre[:], group.gains[:], group.units[:] = relations.fit(rows[:, ROW], rows[:, MEAN], smoothed, stride)
        group.grown_on[: len(rows)], counts["fitted"] = self._features(rows[:, ROW]), len(rows)
        counts["refit_at"] = counts["offered"] + np.clip(counts["offered"] // REFIT_SHARE, 1, LONGEST_BETWEEN_FITS)
        self._grow_forests()

    def _features(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        return (rows - self.group.centre) @ self.group.gains[ROW].T

    def _grow_forests(self) -> None:
        points, seed = self.group.grown_on[: self.group.counts[0]["fitted"]], int(self.series["seed"][0])
        if len(points):
            isolation_trees.fit(self._grove, points[:, : self._columns].copy(), seed, SAMPLE_SIZE)
            _grow(self.bank, points[:, self._columns :].copy(), seed)

    def accept_readings(self, times: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
        features = self._features(values)
        self.series["model"]["origin"], self.series["model"]["unit"] = 0, 1
        self._add(np.column_stack([times, values, values])[:: self.group.counts[0]["stride"]])
        return features[np.arange(len(values)), np.abs(features).argmax(axis=1)]

    def take_forests(self, place: int, other: Block, other_place: int) -> None:
        """A block that was only loaded from a model has seen no rows, and leaves the window and quarantine alone."""
        assert isinstance(other, JointBlock)
        mine, theirs = self.group.counts[0], other.group.counts[0]
        running = bool(other.series["used"][0])
        for name in _MODEL + _RUNNING * running:
            getattr(self.group, name)[:] = getattr(other.group, name)
        for name in COUNTS.names or ():
            if running or name not in ("rows", "quarantined"):
                mine[name] = theirs[name]
        self._grow_forests()

    def dump(self) -> tuple[saving.Arrays, saving.Arrays]:
        running, model = ({name: getattr(self.group, name).copy() for name in names} for names in (_RUNNING, _MODEL))
        model |= saving.flatten(self.series["model"]) | saving.flatten(self.group.counts)
        return saving.flatten(self.series, without="model.") | saving.prefixed("group.", running), model

    def load_model(self, model: Mapping[str, NDArray[Any]]) -> None:
        saving.fill(self.series["model"], model)
        saving.fill(self.group.counts, model)
        saving.fill_arrays(((name, getattr(self.group, name)) for name in _MODEL), model)

    def load_running(self, running: Mapping[str, NDArray[Any]]) -> None:
        super().load_running(running)
        saving.fill_arrays(((f"group.{name}", getattr(self.group, name)) for name in _RUNNING), running)
        self._grow_forests()
