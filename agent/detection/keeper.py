"""What single and joint detectors share: slots in blocks, the policy, ticks, the operator's say, saving."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...plugins.units import DAY
from . import commands, guard, notes, rhythm, saving, trend
from .blocks import BLOCK, Block
from .calendar import Calendar
from .events import Decision, Event, Observations, Resolved
from .explanations import FINDINGS, KINDS, Explainer, Note
from .judging import RESULT, ROW
from .layout import HOLIDAYS, JUDGE_ONLY, LEARN, LEVEL, TRUST
from .rebuilding import adopt, carry_over, open_quarantine, restore
from .settings import Policy, Settings
from .status import describe
from .work import WORK

_DIRECTIONS = {"both": 0.0, "up": 1.0, "down": -1.0}
HISTORY_TIME = 32 * DAY  # so that the weekly view has four weeks from the start
HISTORY_READINGS = 4096


def _or_default(value: float | None) -> float:
    return math.nan if value is None else value


class Keeper:
    """Not safe for two threads at once; two keepers are independent."""

    _findings = FINDINGS

    def __init__(self, policy: Policy) -> None:
        self._blocks: list[Block] = []
        self._work: NDArray[Any] = np.zeros(1, WORK)
        self._policy = policy
        self._restored: tuple[object, Block] | None = None
        self.set_policy(policy)

    def _new_block(self) -> Block:
        return Block()

    def set_policy(self, policy: Policy) -> None:
        """The models stay. After a change of time zone, `rebuild` every series."""
        work = self._work[0]
        work["false_alarms"], work["retrain_every"] = (
            _or_default(policy.false_alarms),
            _or_default(policy.retrain_every),
        )
        work["share"], work["guard"] = policy.share, policy.guard
        for block in self._blocks if policy != self._policy else ():
            block.series["calibrate_in"] = 0
            block.series["stale"] |= policy.timezone != self._policy.timezone
            if policy.retrain_every != self._policy.retrain_every:
                block.series["retrain_at"] = -np.inf
        self._policy, self._calendar = policy, Calendar(policy)
        self._explainer = Explainer(self._calendar, self._findings)

    def _block(self, number: int) -> Block:
        self._blocks.extend(self._new_block() for _ in range(len(self._blocks), number + 1))
        return self._blocks[number]

    def _one(self, slot: int) -> NDArray[Any]:
        """A series as an array of one record."""
        number, place = divmod(slot, BLOCK)
        one = self._blocks[number].series[place : place + 1] if 0 <= number < len(self._blocks) else None
        if one is None or not len(one) or not one["used"][0]:
            raise KeyError(f"slot {slot} holds no series; add one first")
        return one

    def add(self, slot: int, key: str, settings: Settings) -> None:
        """Start a fresh series, whose random streams derive from `key`."""
        seed = int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=7).digest())
        self._block(slot // BLOCK).start(slot % BLOCK, seed)
        self.configure(slot, settings)

    def configure(self, slot: int, settings: Settings) -> None:
        series = self._one(slot)[0]
        if settings.interval is not None and series["rhythm"]["interval"] != settings.interval:
            series["stale"], series["rhythm"]["interval"] = series["rhythm"]["readings"] > 0, settings.interval
        series["settings"] = (
            _or_default(settings.interval),
            _DIRECTIONS[settings.direction],
            settings.min_change,
            settings.min_change_share,
            settings.min_duration,
            _or_default(settings.absent_after),
            _or_default(settings.accept_after),
            settings.above,
            settings.below,
            settings.detect,
        )

    def remove(self, slot: int, time: float) -> list[Event]:
        series = self._one(slot)[0]
        series["used"] = False
        return [
            Resolved(slot, time, KINDS[kind], "retired", "The series is no longer watched.") for kind in _open(series)
        ]

    def _feed(
        self, blocks: list[Block], slots: ArrayLike, times: ArrayLike, values: Any, crowd: ArrayLike, use: ArrayLike
    ) -> Observations:
        slots, times = np.asarray(slots), np.asarray(times, np.float64)
        # Each series' rows run together, which keeps its state in the cache. Series share nothing, so order is free.
        order = np.argsort(slots, kind="stable")
        rows, results = np.zeros(len(order), ROW), np.empty(len(order), RESULT)
        rows["row"], rows["slot"], rows["time"] = order, slots[order], times[order]
        rows["crowd"], rows["use"] = np.asarray(crowd)[order], np.asarray(use)[order]
        rows["local"] = self._calendar.local(times[order])
        rows["day_kind"] = self._calendar.kinds(rows["local"])
        if values.ndim == 1:
            rows["value"] = values[order]
        edges = np.searchsorted(slots[order], np.arange(len(blocks) + 1) * BLOCK).tolist()
        if edges[0] > 0 or edges[-1] < len(rows):
            raise KeyError("a row's slot holds no series; add one first")
        found: list[tuple[int, Event]] = []
        for number, block in enumerate(blocks):
            done, end = edges[number], edges[number + 1]
            if done < end and rows["slot"][end - 1] % BLOCK >= len(block.series):
                raise KeyError(f"slot {rows['slot'][end - 1]} holds no series; add one first")
            while done < end:
                done += block.advance(self._work, rows[done:end], values, results, number * BLOCK)
                found += [(note.row, self._event(block, note)) for note in self._collect()]
        found.sort(key=lambda pair: pair[0])
        score = results["score"].astype(np.float32)
        return Observations(score, results["low"].copy(), results["high"].copy(), [event for _, event in found])

    def _collect(self) -> list[Note]:
        noted = self._work["noted"]
        written, noted[0] = int(noted[0]), 0
        return [Note(*fields) for fields in self._work["notes"][0, :written].copy().tolist()] if written else []

    def _event(self, block: Block, note: Note) -> Event:
        return self._explainer.event(note)

    def _set_clock(self, slot: int, time: float) -> None:
        work = self._work[0]
        work["slot"], work["time"], work["local"] = slot, time, self._calendar.local(np.array([time], np.float64))[0]

    def tick(self, now: float, since: float) -> list[Event]:
        """Open absence incidents, after a successful, caught-up poll. The source has been healthy from `since`."""
        self._set_clock(0, now)
        days = self._calendar.kinds(self._work["local"][0] - np.arange(rhythm.HOLIDAYS_KNOWN + 1) * DAY)
        holidays = sum(1 << back for back in np.flatnonzero(days == HOLIDAYS).tolist())
        events: list[Event] = []
        for number, block in enumerate(self._blocks):
            done = 0
            while done < len(block.series):
                done = rhythm.look_for_absence(block.series, self._work, done, float(since), holidays)
                found = (note._replace(slot=number * BLOCK + note.slot) for note in self._collect())
                events += [self._explainer.event(note) for note in found]
        return events

    def accept(
        self, slot: int, time: float, start: float, end: float | None, times: ArrayLike, values: ArrayLike
    ) -> list[Event]:
        """The operator calls normal the incident that opened at `start`. If it is closed, its readings are learned."""
        one, block = self._one(slot), self._blocks[slot // BLOCK]
        series = one[0]
        self._set_clock(slot, time)
        events: list[Event] = []
        opened = _open(series) if end is None else {}
        for kind in [kind for kind, at in opened.items() if at == start] or list(opened):
            events.append(Resolved(slot, time, KINDS[kind], "accepted", "The operator accepted this as normal."))
            if kind == notes.ANOMALY:
                commands.accept_open(one, self._work)
            elif kind == notes.CREEP:
                series["creep"]["open"] = False
                trend.restart(one.view(np.recarray)[0].model)
            elif kind == notes.LIMIT:
                series["limit"]["accepted"] = True
            else:
                series["rhythm"]["absence_accepted"] = True
        if end is not None and np.size(times):
            levels = block.accept_readings(np.asarray(times, np.float64), np.ascontiguousarray(values, np.float64))
            commands.accept_closed(one, self._work, np.ascontiguousarray(times, np.float64), levels)
        block.settle(self._work)
        return events + [self._explainer.event(note) for note in self._collect()]

    def history_span(self, slot: int) -> float:
        """The seconds of history that `rebuild` wants."""
        interval = float(self._one(slot)["rhythm"]["interval"][0])
        return min(max(HISTORY_TIME, HISTORY_READINGS * interval), guard.MEMORY_RANGE[1])

    def rebuild(
        self,
        slot: int,
        time: float,
        times: ArrayLike,
        values: ArrayLike,
        learn: ArrayLike,
        trusted: ArrayLike,
        dry_run: bool = False,
    ) -> list[Event]:
        """Replay a history through a fresh series, guard and all, and take its model if it passes the replay.

        Readings with `learn` False are never learned and `trusted` ones always; either overrules the replay.
        """
        one, block = self._one(slot), self._blocks[slot // BLOCK]
        series, times, values = one[0], np.asarray(times, np.float64), np.ascontiguousarray(values, np.float64)
        use = np.where(learn, np.where(trusted, TRUST, LEARN), JUDGE_ONLY)
        if not len(times):
            return []
        candidate = block.blank()
        candidate.start(0, int(series["seed"]))
        carry_over(series, candidate.series[0], times[0])
        split = int(np.searchsorted(times, series["incident"]["start"])) if series["incident"]["open"] else len(times)
        replayed = self._replay(candidate, series, times[:split], values[:split], use[:split])
        if series["incident"]["open"]:
            open_quarantine(series, candidate.series[0])
            replayed += self._replay(candidate, series, times[split:], values[split:], use[split:])
        overruled = series["stale"] or (use != LEARN).any() or not self._policy.guard
        start, end = float(times[0]), float(times[-1])
        if not overruled and commands.fails_replay(one, candidate.series):
            return [self._explainer.decision(slot, time, notes.REJECTED, start, end, len(times), 0)]
        events: list[Event] = [
            Decision(slot, time, event.verdict, event.start, event.end, event.readings, event.reason)
            for event in replayed
            if isinstance(event, Decision) and event.verdict != "safe"
        ]
        left_out = sum(event.readings for event in events if isinstance(event, Decision) and event.verdict == "unsafe")
        waiting = candidate.series["incident"]["readings"][0] * candidate.series["incident"]["open"][0]
        kept = max(int((use != JUDGE_ONLY).sum() - left_out - waiting), 0)
        reason = f"retrained on {self._explainer.readings(kept, start, end)}"
        if candidate.series["model"]["tables"]["hold"][0, LEVEL] == 0:
            reason += ", which is too few to judge by until more have come"
        events.append(Decision(slot, time, "safe", start, end, kept, reason))
        if notes.ANOMALY in _open(series) and not candidate.series["incident"]["open"][0]:
            events.append(Resolved(slot, time, "anomaly", "new_normal", "The retrained model finds this normal."))
        if not dry_run:
            adopt(series, candidate.series[0])
            block.take_forests(slot % BLOCK, candidate, 0)
        return events

    def _replay(self, candidate: Block, series: Any, times: Any, values: Any, use: Any) -> list[Event]:
        slots, crowd = np.zeros(len(times), np.int32), np.full(len(times), max(series["crowd"], 1))
        return self._feed([candidate], slots, times, values, crowd, use).events

    def describe(self, slots: Iterable[int]) -> list[dict[str, Any]]:
        wanted = np.fromiter(slots, np.int64)
        found: dict[int, dict[str, Any]] = {}
        for number in np.unique(wanted // BLOCK).tolist():
            here = wanted[wanted // BLOCK == number]
            self._one(int(here.max()))
            found |= zip(here.tolist(), describe(self._blocks[number].series, here % BLOCK), strict=True)
        return [found[slot] for slot in wanted.tolist()]

    @property
    def blocks(self) -> int:
        return len(self._blocks)

    def dump(self, block: int) -> tuple[saving.Arrays, saving.Arrays]:
        """The running state, which includes the settings, and the model. Both are copies."""
        return self._blocks[block].dump()

    def load(self, block: int, running: Mapping[str, NDArray[Any]], model: Mapping[str, NDArray[Any]]) -> None:
        """Raises ValueError, and changes nothing, if the arrays are not those of `dump`."""
        loaded = self._new_block()
        loaded.load_model(model)
        loaded.load_running(running)
        self._block(block)
        self._blocks[block] = loaded

    def restore_model(self, slot: int, time: float, model: Mapping[str, NDArray[Any]], row: int) -> list[Event]:
        """Go on with an old model. An open incident stays open, and ends as any other if this model finds no fault."""
        if self._restored is None or self._restored[0] is not model:  # a rollback asks for every row in turn
            loaded = self._new_block()
            loaded.load_model(model)
            self._restored = model, loaded
        series, old = self._one(slot)[0], self._restored[1]
        restore(series, old.series[row]["model"], time)
        self._blocks[slot // BLOCK].take_forests(slot % BLOCK, old, row)
        return []


def _open(series: Any) -> dict[int, float]:
    """When each announced incident opened, by kind."""
    incident, limit, creep, beat = series["incident"], series["limit"], series["creep"], series["rhythm"]
    kinds = {
        notes.ANOMALY: (incident["open"] and incident["announced"], incident["opened"]),
        notes.LIMIT: (limit["open"] and not limit["accepted"], limit["opened"]),
        notes.ABSENCE: (beat["absent"] and not beat["absence_accepted"], beat["absent_since"]),
        notes.CREEP: (creep["open"], creep["opened"]),
    }
    return {kind: float(opened) for kind, (is_open, opened) in kinds.items() if is_open}
