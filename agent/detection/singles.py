"""Series that are judged each by itself, and in their pools. This turns the kernels' rows into verdicts."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..series.frame import Flags, Frame
from . import explanations, layout, pooling, rebuilding, series, status
from .conditions import Condition, Decision, History, Kind, Scores, Trained, Verdicts
from .models import BLOCK, Blocks, Judged, Models, Records, as_bytes
from .settings import Policy

_SCORED = "score", "expected", "low", "high", "size"


class Singles:
    def __init__(self, policy: Policy) -> None:
        self.models = Models(policy)

    def observe(self, frame: Frame, learn: Flags) -> Verdicts:
        verdicts = Verdicts(Scores.blank(len(learn)), [], [])
        for judged in self.models.observe(frame, learn.astype(np.int8)):
            self._tell(judged, verdicts)
        return verdicts

    def score(self, frame: Frame) -> Verdicts:
        rows, verdicts = self.models.rows(frame, layout.JUDGE_ONLY), Verdicts(Scores.blank(len(frame.slots)), [], [])
        for row, slot in enumerate(frame.slots.tolist()):
            self.models.replay(as_bytes(self.models.one(slot)).copy().view(layout.SERIES)[0], rows[row:][:1])
        rows["slot"], changes = frame.slots, np.zeros(len(rows), pooling.CHANGE)
        pooling.score_alone(self.models.monitor, rows)
        changes["row"], changes["since"], changes["kind"] = rows, rows["time"], pooling.ALONE
        changes["what"] = np.where(rows["score"] >= 1, pooling.OPENED, pooling.OPENED_MINOR)
        rows["verdict"] = rows["trained"] = 0
        self._tell(Judged(0, rows, changes[rows["state"] == layout.ANOMALOUS]), verdicts)
        return verdicts

    def conditions(self) -> list[Condition]:
        found = []
        for slot in np.flatnonzero(self.models.members["state"]).tolist():
            member = self.models.members[slot]
            times = member["since"].item(), member["row"]["time"].item()
            is_minor = member["state"].item() == pooling.MINOR
            found.append(Condition(self._key(slot), _kind(member), "anomalous", *times, is_minor=is_minor))
        return found

    def accept(self, key: str) -> list[Decision | Trained]:
        slot = self.models.slots[key]
        one, last = self.models.one(slot), self.models.members["row"][slot:][:1].copy()
        self.models.calm(slot)
        if not one["episode"]["open"]:
            return []
        last["trained"] = 0
        series.accept(one, self.models.work, last)
        return explanations.training(key, last[0], self.models.calendar)

    def rebuild(self, history: History, dry_run: bool) -> list[Decision | Trained]:
        return rebuilding.rebuild(self.models, self.models.slots[history.series], history, dry_run)

    def restore(self, blocks: Blocks, reached: Mapping[str, float]) -> list[str]:
        keys, restored = Models.keys_in(blocks), list[str]()
        for first in range(0, len(keys), BLOCK):
            here = {row: key for row, key in enumerate(keys[first:][:BLOCK]) if key in self.models.slots}
            old = blocks(f"series/{first // BLOCK}")["records"].view(layout.SERIES) if here else np.empty(0)
            for row, key in here.items():
                rebuilding.restore(self.models, self.models.slots[key], old[row], reached[key])
                restored.append(key)
        return restored

    def describe(self, keys: Sequence[str]) -> Records:
        return status.describe(self.models).take([self.models.slots.get(key, -1) for key in keys])

    def _key(self, slot: int) -> str:
        return self.models.keys[slot] or ""

    def _tell(self, judged: Judged, verdicts: Verdicts) -> None:
        first, rows, changes = judged
        for name in _SCORED:
            getattr(verdicts.scores, name)[first:][: len(rows)] = rows[name]
        verdicts.scores.is_anomalous[first:][: len(rows)] = rows["state"] == layout.ANOMALOUS
        verdicts.conditions.extend(map(self._condition, changes))
        for row in map(rows.__getitem__, np.flatnonzero(rows["verdict"] | rows["trained"])):
            verdicts.training.extend(explanations.training(self._key(int(row["slot"])), row, self.models.calendar))

    def _condition(self, change: Records) -> Condition:
        row, what = change["row"], change["what"]
        about = self._key(int(row["slot"])), _kind(change)
        times = change["since"].item(), row["time"].item()
        if what == pooling.WARNED:
            return Condition(*about, "anomalous", *times, normal_at=row["until"].item())
        if what == pooling.ENDED:
            state = "new_normal" if row["verdict"] == layout.NEW_NORMAL else "recovered"
            return Condition(*about, state, *times, routine=explanations.routine(row))
        state = "further" if what == pooling.FURTHER else "anomalous"
        evidence, reading = explanations.evidence(change), explanations.reading(row)
        return Condition(*about, state, *times, evidence, reading, is_minor=bool(what == pooling.OPENED_MINOR))


def _kind(record: Records) -> Kind:
    return "creep" if record["creeps"] else "anomaly"
