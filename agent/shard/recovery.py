"""Taking up where something left off: a series' earlier life, or a shard whose newest snapshots are damaged."""

from collections.abc import Sequence

import numpy as np

from ...store import Row
from ...store.packing import Arrays
from . import outcomes
from .orders import judged
from .state import State

# What a shard's row repeats of its facts, so that they outlive its snapshots.
LASTING_FACTS = ("readings", "skipped", "late", "restated", "refused", "next_id", "version")


def earlier_lives(state: State, keys: Sequence[str]) -> dict[str, float]:
    """How far each of these series got before, here or in another shard."""
    reached: dict[str, float] = {}
    for life in state.past.lives(keys) if keys else []:
        if (time := life["ended_at"] or life["clock"]) is not None:
            reached[life["key"]] = max(time, reached.get(life["key"], -np.inf))
    return reached


def resume(state: State, entry: Row, _: Arrays) -> None:
    """The journal does not reach back to this state, so its models catch up from history instead."""
    vars(state.facts).update(entry["facts"])
    inputs, records = state.inputs.records, state.series.records
    if entry["clock"] is not None:
        records["last_time"][records["id"] >= 0], records["members"], records["usable"] = entry["clock"], 0, 0
        inputs["last_time"][inputs["slot"] >= 0], inputs["last_value"] = entry["clock"], np.nan
    state.book.open, state.book.unborn = {}, {}
    for incident in entry["open"]:
        state.book.open.setdefault(incident["series"], {})[incident["kind"]] = incident
    for key in list(state.book.open):
        state.book.retire(key, state.clock, "retired", "The saved state was lost; it reopens if it goes on.")
    state.facts.stale |= dict.fromkeys(judged(state, {}))
    state.facts.owed = "rebuilt after damage"


def replace_version(state: State, entry: Row, _: Arrays) -> None:
    outcomes.new_version(state, f"replaces damaged version {state.facts.version}")
