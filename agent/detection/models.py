"""The models of series that are judged together: their records in blocks, their pools, and the monitor's thresholds."""

import json
import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...plugins import parse_series
from ...plugins.units import DAY
from ..forests import bank as forests
from ..forests import packing
from ..series.frame import Frame
from . import pooling, series
from .conditions import Condition
from .expectation import ESTABLISHED
from .layout import LEARN, ROW, SERIES, WORK
from .pooling import CHANGE, MACHINE, MEMBER, METRIC, MONITOR, POOL
from .settings import Policy, Settings, counts_errors
from .surprise import FEWEST

Records = NDArray[Any]
Arrays = dict[str, Records]
Blocks = Callable[[str], Arrays]
"""Gives back what `dump` gave under a name."""

BLOCK = 256  # series: few calls for a poll, and little memory for a snapshot
CHUNK = 2**17  # rows judged at a time


class Judged(NamedTuple):
    """Rows from `first` on, as `layout.ROW`, and the `pooling.CHANGE`s that they made."""

    first: int
    rows: Records
    changes: Records


def as_bytes(records: Records) -> NDArray[np.uint8]:
    """numpy copies nested records field by field, which is a hundred times slower."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)


class Models:
    """Series are known by slots, which are small dense numbers."""

    def __init__(self, policy: Policy) -> None:
        self.keys: list[str | None] = []
        self.slots: dict[str, int] = {}
        self.members: Records = np.zeros(0, MEMBER)
        self.monitor: Records = np.zeros(1, MONITOR)
        self.work: Records = np.zeros(1, WORK)
        self._blocks: list[Records] = []
        self._pools: Records = np.zeros(1, POOL)
        self._numbers: dict[object, int] = {}
        """Of the pools, by a metric's name or a machine's labels."""
        self._free: list[int] = []
        self._arranged: pooling.Pools | None = None
        self._bank = forests.new_bank(1, 1, 1, 2)
        self._newcomers: set[int] = set()
        self._began = np.inf
        self.set_policy(policy)

    def set_policy(self, policy: Policy) -> None:
        self.calendar = policy.calendar
        self.work["guard"], self.work["retrain_every"] = policy.guard, policy.retrain_every or np.nan
        self.monitor["false_alarms"], self.monitor["share"] = policy.false_alarms or np.nan, policy.share

    def one(self, slot: int) -> Records:
        """A series as an array of one record."""
        return self._blocks[slot // BLOCK][slot % BLOCK :][:1]

    def add(self, key: str, slot: int, settings: Settings) -> None:
        self._make_room(slot + 1)
        self.keys[slot], self.slots[key], self._arranged = key, slot, None
        as_bytes(self.one(slot))[:], as_bytes(self.members)[slot] = 0, 0
        self._join_pools(slot, key)
        self.members["counted"][slot], self.members["judged"][slot], self.members["peer"][slot] = -1, -1, np.nan
        self.configure(key, settings)
        self._newcomers.add(slot)

    def configure(self, key: str, settings: Settings) -> None:
        own = self.one(self.slots[key])
        own["accept_after"], own["counts_errors"] = settings.accept_after or np.nan, counts_errors(key)

    def remove(self, key: str) -> None:
        if (slot := self.slots.pop(key, None)) is None:
            return
        for name in _pool_names(key):
            self._pools["members"][self._numbers[name]] -= 1
            if not self._pools["members"][self._numbers[name]]:
                self._free.append(self._numbers.pop(name))
        self.keys[slot], self.members["state"][slot], self.members["pools"][slot] = None, pooling.CALM, 0
        self._arranged = None
        self._newcomers.discard(slot)

    def replace(self, slot: int, other: Records) -> None:
        """Give a series another's model. Its settings stay."""
        own = self.one(slot)
        settings = own["accept_after"].item(), own["counts_errors"].item()
        as_bytes(own)[:] = as_bytes(other)
        own["accept_after"], own["counts_errors"] = settings
        self._newcomers.discard(slot)

    def calm(self, slot: int) -> None:
        """Drop a series' condition, and let the next be told at once."""
        self.members["state"][slot], self.members["recent"][slot] = pooling.CALM, 0

    def take_up(self, slot: int, last: Records, anomaly: Condition | None) -> None:
        """After a series has been given another model, which made this of its `last` reading."""
        member, is_open = self.members[slot], self.one(slot)["episode"]["open"].item()
        member["row"], member["row"]["slot"] = last[0], slot
        if not is_open:
            self.calm(slot)
        elif anomaly:
            member["state"] = pooling.MINOR if anomaly.is_minor else pooling.SENT
            member["since"], member["creeps"] = anomaly.since, anomaly.kind == "creep"

    def observe(self, frame: Frame, use: Records) -> Iterator[Judged]:
        self._began = min(self._began, frame.times.min(initial=np.inf))
        arrivals = self._arrivals(frame)
        cuts = sorted({*range(0, len(use), CHUNK), *arrivals, len(use)})
        for first, end in pairwise(cuts):
            if first in arrivals:
                self._inherit(int(frame.slots[first]), float(frame.times[first]))
            rows, pools = self.rows(frame.take(slice(first, end)), use[first:end]), self._arrange()
            pooling.count_rounds(pools, rows)
            # Each series' rows run together, which keeps its state in the cache.
            order = np.argsort(frame.slots[first:end], kind="stable")
            edges = np.searchsorted(frame.slots[first:end][order], np.arange(len(self._blocks) + 1) * BLOCK).tolist()
            for number, block in enumerate(self._blocks):
                if edges[number] < edges[number + 1]:
                    series.advance(block, number * BLOCK, self.work, rows, order[edges[number] : edges[number + 1]])
            yield Judged(first, rows, self._decide(pools, rows))

    def rows(self, frame: Frame, use: Records | int) -> Records:
        rows, local = np.zeros(len(frame.times), ROW), self.calendar.local(frame.times)
        rows["slot"], rows["time"], rows["local"], rows["value"] = frame.slots, frame.times, local, frame.values
        rows["interval"], rows["resumed"], rows["series_count"] = frame.intervals, frame.resumed, frame.series_counts
        rows["special"], rows["date"] = self.calendar.days(local)
        rows["use"], rows["peer"] = use, np.nan
        return rows

    def replay(self, one: Records, rows: Records) -> None:
        """Take one series, which need not be among these, through rows of its own."""
        rows["slot"] = 0
        series.advance(one, 0, self.work, rows, np.arange(len(rows)))

    def compile_pools(self) -> None:
        pooling.count_rounds(self._arrange(), np.zeros(0, ROW))
        pooling.decide(self._arrange(), self._bank, np.zeros(0, ROW), 0, np.zeros(0, CHANGE))

    def blank(self, slot: int) -> Records:
        """A series that has seen nothing, with this one's settings."""
        blank, own = np.zeros(1, SERIES), self.one(slot)
        blank["accept_after"], blank["counts_errors"] = own["accept_after"], own["counts_errors"]
        return blank

    def blocks(self) -> Iterator[tuple[int, Records]]:
        """The first slot of each block, and its series."""
        return ((n * BLOCK, block[: len(self.keys) - n * BLOCK]) for n, block in enumerate(self._blocks))

    def dump(self) -> Iterator[tuple[str, Arrays]]:
        index = json.dumps([self.keys, sorted(self._newcomers), self._began]).encode()
        parts = {"members": self.members[: len(self.keys)], "pools": self._pools, "monitor": self.monitor}
        yield "index", {"json": np.frombuffer(index, np.uint8)} | {name: as_bytes(part) for name, part in parts.items()}
        yield "forest", packing.pack(self._bank)
        for first, block in self.blocks():
            yield f"series/{first // BLOCK}", {"records": as_bytes(block)}

    @staticmethod
    def keys_in(blocks: Blocks) -> list[str | None]:
        return json.loads(blocks("index")["json"].tobytes())[0]

    def load(self, blocks: Blocks) -> None:
        """Into new models of the same policy."""
        index = blocks("index")
        keys, newcomers, self._began = json.loads(index["json"].tobytes())
        self._make_room(len(keys))
        as_bytes(self.members)[: len(keys)], self.keys, self._newcomers = index["members"], keys, set(newcomers)
        self._pools, self._bank = index["pools"].view(POOL)[:, 0], packing.unpack(blocks("forest"))
        self.monitor["peaks"] = index["monitor"].view(MONITOR)[:, 0]["peaks"]
        self.slots = {key: slot for slot, key in enumerate(keys) if key is not None}
        for key, slot in self.slots.items():
            self._numbers |= zip(_pool_names(key), self.members["pools"][slot].tolist(), strict=True)
        self._free = sorted(set(range(1, max(self._numbers.values(), default=0))) - set(self._numbers.values()))
        for first, block in self.blocks():
            as_bytes(block)[:] = blocks(f"series/{first // BLOCK}")["records"]

    def _make_room(self, slots: int) -> None:
        self.keys += [None] * (slots - len(self.keys))
        while len(self._blocks) * BLOCK < slots:  # zeroed memory that no series has touched costs nothing
            self._blocks.append(np.zeros(BLOCK, SERIES))
        self.members = _grown(self.members, slots)

    def _join_pools(self, slot: int, key: str) -> None:
        for kind, name in enumerate(_pool_names(key)):
            if name not in self._numbers:
                self._numbers[name] = number = self._free.pop() if self._free else len(self._numbers) + 1
                self._pools = _grown(self._pools, number + 1)
                as_bytes(self._pools)[number] = 0
            self.members["pools"][slot, kind] = self._numbers[name]
            self._pools["members"][self._numbers[name]] += 1
        metric = key.partition("{")[0].encode(errors="replace")
        self.members["dimension"][slot] = zlib.crc32(metric) % pooling.DIMENSIONS

    def _arrange(self) -> pooling.Pools:
        if self._arranged is None:
            numbers = self.members["pools"].ravel()
            order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=len(self._pools))
            machines = sizes[self.members["pools"][:, MACHINE]][self.members["pools"][:, MACHINE] > 0]
            if self._bank.trees.size == 1 and (machines >= pooling.FEWEST_MEMBERS).any():
                self._bank = forests.new_bank(1, pooling.DIMENSIONS, pooling.TREES, pooling.SAMPLE_SIZE)
            starts = np.concatenate([[0], sizes.cumsum()])
            self._arranged = pooling.Pools(self.monitor, self.members, self._pools, starts, order // 2, 0.0 * order)
        return self._arranged

    def _decide(self, pools: pooling.Pools, rows: Records) -> Records:
        done, found = 0, []
        while done < len(rows):
            changes = np.empty(4 * len(self.members) + 1024, CHANGE)
            done, count = pooling.decide(pools, self._bank, rows, done, changes)
            found.append(as_bytes(changes[:count]))
        return np.concatenate(found).view(CHANGE)[:, 0]

    def _arrivals(self, frame: Frame) -> set[int]:
        """The first rows of series that join a monitor which has been running."""
        if not self._newcomers:
            return set()
        slots, firsts = np.unique(frame.slots, return_index=True)
        firsts = firsts[np.isin(slots, list(self._newcomers))]
        self._newcomers -= set(frame.slots[firsts].tolist())
        return set(firsts[frame.times[firsts] - self._began > ESTABLISHED].tolist())

    def _inherit(self, slot: int, time: float) -> None:
        """A newcomer starts from what a sibling knows, and a count of errors that has none from zero."""
        pools, number, own = self._arrange(), self.members["pools"][slot, METRIC], self.one(slot)
        siblings = (self.one(other) for other in pools.slots[pools.starts[number] : pools.starts[number + 1]])
        for sibling in siblings:
            is_alike = sibling["counts_errors"] == own["counts_errors"]
            if is_alike and sibling["learned"] >= ESTABLISHED and not sibling["episode"]["open"] | sibling["heir"]:
                self.replace(slot, sibling)
                own["heir"], own["window"]["size"] = 0 if own["counts_errors"] else FEWEST, 0
                own["past"] = 0
                return
        interval = self.members["row"]["interval"].max()
        if own["counts_errors"] and 0 < ESTABLISHED * interval < time - self._began:
            times = time - interval * np.arange(max(ESTABLISHED, min(3 * DAY / interval, 4 * ESTABLISHED)), 0, -1)
            zeros = np.zeros(len(times))
            frame = Frame(zeros.astype(np.int32), times, zeros, zeros + interval, zeros > 0, zeros.astype(np.int32))
            self.replay(own, self.rows(frame, LEARN))


def _pool_names(key: str) -> tuple[object, object]:
    name, labels = parse_series(key)
    return tuple(labels.items()), name


def _grown(records: Records, size: int) -> Records:
    if size <= len(records):
        return records
    grown = np.zeros(size + size // 4, records.dtype)
    as_bytes(grown)[: len(records)] = as_bytes(records)
    return grown
