"""What people read of a shard's state: its status, and a row for each series."""

import math
from statistics import median_high

import numpy as np

from ...store import Row
from .state import LASTING_FACTS, State


def status(state: State) -> Row:
    """Cheap enough for every commit."""
    records = state.series.records
    gaps = records["gap"][records["gap"] > 0]
    return {name: getattr(state.facts, name) for name in LASTING_FACTS} | {
        "series": len(state.series),
        "interval": state.watch.interval or (float(np.median(gaps)) if len(gaps) else None),
        **({"clock": state.clock} if np.isfinite(records["last_time"]).any() else {}),
        "rebuilding": len(state.facts.stale),
    }


def summary(state: State) -> list[Row]:
    """A row for each series and joint group: its last reading, and what its model says of itself."""
    slots = np.flatnonzero(state.series.records["id"] >= 0)
    own, keys = state.series.records[slots], [state.series.keys[slot] or "" for slot in slots.tolist()]
    columns = {
        "series": keys,
        "id": own["id"].tolist(),
        "time": map(_finite, own["last_time"].tolist()),
        "value": map(_finite, own["value"].tolist()),
        "score": map(_finite, own["score"].tolist()),
        "readings": own["readings"].tolist(),
        "joint": map([*state.groups, None].__getitem__, own["joint"].tolist()),
        "template": map(state.logs.title, keys) if state.logs else [None] * len(keys),
    }
    rows = state.detector.describe(slots)
    for name, column in columns.items():
        for row, cell in zip(rows, column, strict=True):
            row[name] = cell
    for place, group in enumerate(state.groups.values()):
        if group.detector:
            model = group.detector.describe(np.zeros(1, np.int32))[0]
            for member in np.flatnonzero(own["joint"] == place):
                rows[member] |= {name: model[name] for name in ("warmth", "sample_size")}
            # Its ranges are in the units of whichever column was last blamed, and say nothing of the group.
            latest = {"time": _finite(group.vectors.released), "columns": group.columns}
            rows.append({"series": group.name, **model, "expected": None, "typical": None, **latest})
    return rows


def in_force(summary: list[Row]) -> Row:
    """How warm the shard is, and the durations that hold for its typical series."""
    series = [row for row in summary if "columns" not in row]
    durations = {name: [row[name] for row in series if row[name]] for name in ("absent_after", "accept_after")}
    usual = {name: median_high(values) if values else None for name, values in durations.items()}
    return usual | {"warm": sum(row["warmth"] >= 1 for row in series), "warmth": sum(row["warmth"] for row in series)}


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
