"""What people read of a shard's state: its status, and a row for each series."""

from typing import cast

import numpy as np

from ...store.packing import Arrays
from ...store.rows import Counters, Status
from ..detection.conditions import FIGURES
from ..series.absence import absent_after
from ..series.frame import Floats
from .state import State
from .summaries import Names, Table


def status(state: State) -> Status:
    """Cheap enough for every commit."""
    records = state.series.records
    intervals = records["interval"][records["interval"] > 0]
    found = cast(Status, {name: getattr(state.facts, name) for name in Counters.__annotations__})
    found |= {"series": len(state.series), "rebuilding": len(state.facts.stale)}
    found["interval"] = state.watch.interval or (float(np.median(intervals)) if len(intervals) else None)
    return found | {"clock": state.clock} if np.isfinite(records["last_time"]).any() else found


def summary(state: State) -> Table:
    """Each series' and joint group's last reading, and what its model says of itself."""
    slots, groups = np.flatnonzero(state.series.records["id"] >= 0), state.groups.values()
    keys, records = [key for key in state.series.keys if key is not None], state.series.records
    figures = state.detector.describe([*keys, *state.groups])
    columns: Arrays = {name: figures[name] for name in FIGURES.names or ()}
    for name in ("id", "value", "score", "interval", "readings", "joint"):
        columns[name] = np.concatenate([records[name][slots], *(group.record[name] for group in groups)])
    columns["time"] = np.r_[records["last_time"][slots], [group.vectors.released for group in groups]]
    columns["absent_after"] = np.r_[absent_after(records)[slots], [np.nan] * len(groups)]
    columns["interval"][columns["interval"] == 0] = np.nan
    rows = np.flatnonzero(columns["joint"] >= 0)
    for name in ("warmth", "sample_size"):
        columns[name][rows] = columns[name][len(slots) + columns["joint"][rows]]
    templates = list(map(state.logs.title, keys)) if state.logs else None
    return Table(Names(series=keys, groups={g.name: g.columns for g in groups}, templates=templates), columns)


def in_force(table: Table) -> Status:
    """How warm the shard is, and the durations that hold for its typical series."""
    warmth = table.columns["warmth"][: len(table.names["series"])]
    return Status(
        absent_after=_typical(table.columns["absent_after"]),
        accept_after=_typical(table.columns["accept_after"]),
        warm=int(np.count_nonzero(warmth >= 1)),
        warmth=float(warmth.sum()),
    )


def _typical(seconds: Floats) -> float | None:
    known = seconds[np.isfinite(seconds) & (seconds > 0)]
    return float(np.quantile(known, 0.5, method="higher")) if len(known) else None
