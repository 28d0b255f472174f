"""A joint group: its columns, and what each leaves unexplained by the others, as the series of one machine.

A broken correlation shows in the second half while the first stays in range. The group is anomalous while any is.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...plugins.units import HOUR
from ..series.frame import Flags, Floats, Frame
from . import pooling
from .conditions import Condition, Decision, Evidence, History, Scores, Trained, Verdicts
from .expectation import ESTABLISHED
from .models import Arrays, Blocks, Records
from .relations import Relations
from .settings import Policy, Settings
from .singles import Singles

UNRELATED = "it no longer fits the other columns"


class Joint:
    def __init__(self, policy: Policy, name: str, columns: list[str], settings: Settings) -> None:
        if not columns:
            raise ValueError(f"the group {name!r} has no columns; give it two or more")
        self._name, self.columns, self._parts = name, list(columns), Singles(policy)
        self.models, self._relations = self._parts.models, Relations(len(columns))
        for slot in range(2 * len(columns)):
            self.models.add(str(slot), slot, settings)

    def inherit(self, old: "Joint") -> None:
        self.models.monitor["peaks"] = old.models.monitor["peaks"]
        for slot, column in enumerate(self.columns):
            if column in old.columns:
                was = old.columns.index(column)
                self.models.replace(slot, old.models.one(was))
                for name in ("state", "since", "row"):
                    self.models.members[name][slot] = old.models.members[name][was]
                self.models.members["row"]["slot"][slot] = slot

    def observe(self, frame: Frame, learn: Flags) -> Verdicts:
        verdicts, done = Verdicts(Scores.blank(len(learn)), [], []), 0
        while done < len(learn):
            young_for, due_in = ESTABLISHED - self._relations.seen, self._relations.due_in
            rows = slice(done, done := done + (min(due_in, young_for) if young_for > 0 else due_in))
            own = self._observe(frame.take(rows), learn[rows])
            if self._relations.seen == ESTABLISHED:  # the peaks so far are mostly of relations that had not settled
                self.models.monitor["peaks"]["sketch"]["size"] = 0
            for whole, part in zip(verdicts.scores, own.scores, strict=True):
                whole[rows] = part
            verdicts.conditions.extend(own.conditions)
            verdicts.training.extend(own.training)
        return verdicts

    def conditions(self) -> list[Condition]:
        found = sorted(self._parts.conditions(), key=lambda condition: (condition.is_minor, condition.since))
        return [replace(condition, series=self._name, kind="anomaly") for condition in found[:1]]

    def accept(self, _: str) -> list[Decision | Trained]:
        return self._own([event for key in self.models.slots for event in self._parts.accept(key)])

    def rebuild(self, history: History, dry_run: bool) -> list[Decision | Trained]:
        frame, relations = history.frame, Relations(len(self.columns))
        since = history.anomaly.since if history.anomaly else np.inf
        is_normal = history.learn & ~history.trusted & (frame.times < since)
        parts, done, found = np.empty((len(frame.times), 2 * len(self.columns))), 0, list[Decision | Trained]()
        while done < len(parts):
            rows = slice(done, done := done + relations.due_in)
            parts[rows] = np.hstack([frame.values[rows], relations.residuals(frame.values[rows])])
            relations.learn(frame.values[rows], is_normal[rows])
        for key, values in zip(self.models.slots, parts.T, strict=True):
            if (known := ~np.isnan(values)).any():
                own = frame._replace(values=values).take(known)
                refused = None if history.refused is None else history.refused[known]
                part = History(key, own, history.learn[known], history.trusted[known], history.anomaly, refused)
                found += self._parts.rebuild(part, dry_run)
        if not dry_run:
            self._relations = relations
        return self._own(found)

    def restore(self, blocks: Blocks, time: float) -> None:
        self._parts.restore(blocks, dict.fromkeys(self.models.slots, time))
        self._relations.load(blocks("relations"))

    def describe(self) -> Records:
        """It has no ranges, since its columns have no unit in common."""
        parts = self._parts.describe(list(self.models.slots))
        parts["quarantined"], parts["expected"], parts["typical"] = parts["quarantined"].max(), np.nan, np.nan
        return parts[0]

    def dump(self) -> Iterator[tuple[str, Arrays]]:
        yield "relations", self._relations.dump()
        yield from self.models.dump()

    def load(self, blocks: Blocks) -> None:
        self.models.load(blocks)
        self._relations.load(blocks("relations"))

    def _observe(self, frame: Frame, learn: Flags) -> Verdicts:
        """Rows between two fits of the relations."""
        count, residuals = len(learn), self._relations.residuals(frame.values)
        parts = frame.values if np.isnan(residuals).any() else np.hstack([frame.values, residuals])
        rows, states = np.arange(count).repeat(parts.shape[1]), self.models.members["state"].copy()
        slots = np.tile(np.arange(parts.shape[1], dtype=np.int32), count)
        flat = frame._replace(values=frame.times).take(rows)._replace(slots=slots, values=parts.ravel())
        flat = flat._replace(series_counts=np.maximum(flat.series_counts, parts.shape[1]))
        scores, changes, training = self._parts.observe(flat, learn[rows])
        table = Scores._make(column.reshape(count, -1) for column in scores)
        self._relations.learn(frame.values, learn & ~table.is_anomalous.any(axis=1))
        sizes = np.nan_to_num(table.size).clip(max=100)
        weights = np.nan_to_num(table.score).astype(np.float64) * (1 + sizes) + table.is_anomalous
        own = self._most_blamed(frame.values, parts, table, weights)
        conditions = list(self._conditions(frame, own, weights, states, changes))
        return Verdicts(own, conditions, self._own(training))

    def _most_blamed(self, values: Floats, parts: Floats, table: Scores, weights: Floats) -> Scores:
        """A residual's figures are shown in its column's terms."""
        worst = weights.argmax(axis=1)
        rows, column = np.arange(len(values)), (worst % len(self.columns)).astype(np.int32)
        offsets = values[rows, column] - parts[rows, worst]
        expected, low, high = (figures[rows, worst] + offsets for figures in (table.expected, table.low, table.high))
        score, is_anomalous = np.fmax.reduce(table.score, axis=1), np.logical_or.reduce(table.is_anomalous, axis=1)
        return Scores(score, is_anomalous, expected, low, high, table.size[rows, worst], column)

    def _conditions(
        self, frame: Frame, own: Scores, weights: Floats, states: Floats, changes: list[Condition]
    ) -> Iterator[Condition]:
        """`states` are the parts' before these rows."""
        for change in changes:
            part, before = int(change.series), states.max()
            if change.evidence:
                states[part] = pooling.MINOR if change.is_minor else pooling.SENT
            elif change.normal_at is None:
                states[part] = pooling.CALM
            change = replace(change, series=self._name, kind="anomaly")
            if change.evidence and (states.max() > before or change.state == "further"):
                row = int(np.searchsorted(frame.times, change.time))
                yield self._explained(change, change.evidence, part, frame, own, row, weights[row])
            elif change.normal_at is not None or states.max() < before:
                yield change

    def _explained(
        self, change: Condition, found: Evidence, part: int, frame: Frame, own: Scores, row: int, weights: Floats
    ) -> Condition:
        shares = np.bincount(np.arange(len(weights)) % len(self.columns), weights**2)
        blame = dict(zip(self.columns, (shares / (shares.sum() or 1)).tolist(), strict=True))
        finding = UNRELATED if part >= len(self.columns) else found.finding.partition(", and other")[0]
        reading = own.reading(row, change.time, frame.values.item(row, own.column[row]), self.columns)
        return replace(change, evidence=replace(found, finding=finding, blame=blame), reading=reading)

    def _own(self, training: list[Decision | Trained]) -> list[Decision | Trained]:
        """Of what several parts say on one reading, the most."""
        most: dict[object, Decision | Trained] = {}
        for event in sorted(training, key=lambda event: event.readings if isinstance(event, Decision) else 0):
            about = (event.verdict, event.end // HOUR) if isinstance(event, Decision) else event.cause
            most[event.time, about] = replace(event, series=self._name)
        return sorted(most.values(), key=lambda event: event.time)
