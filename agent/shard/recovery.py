"""Taking up where something left off: a series' earlier life, or a shard whose newest snapshots are damaged."""

from collections.abc import Sequence

import numpy as np

from ...store import Row, Store
from ...store.packing import Arrays
from . import outcomes
from .orders import judged
from .state import LASTING_FACTS, State


def earlier_lives(state: State, keys: Sequence[str]) -> dict[str, float]:
    """How far each of these series got before, here or in another shard."""
    reached: dict[str, float] = {}
    for life in state.past.lives(keys) if keys else []:
        if (time := life["ended_at"] or life["clock"]) is not None:
            reached[life["key"]] = max(time, reached.get(life["key"], -np.inf))
    return reached


def resuming(store: Store, shard: int, status: Row) -> Row:
    """The entry for `resume`, from what the store knows without any snapshot."""
    incidents = store.incidents.find(shard=shard, only_open=True)
    return {
        "op": "resume",
        "facts": {name: status[name] for name in LASTING_FACTS},
        "clock": status["clock"],
        "open": [{name: value for name, value in row.items() if name != "acked_at"} for row in incidents],
    }


def resume(state: State, entry: Row, _: Arrays) -> None:
    """The journal does not reach back to this state, so its models catch up from history instead."""
    vars(state.facts).update(entry["facts"])
    inputs, records = state.inputs.records, state.series.records
    if entry["clock"] is not None:
        records["last_time"][records["id"] >= 0], records["members"], records["usable"] = entry["clock"], 0, 0
        inputs["last_time"][inputs["slot"] >= 0], inputs["last_value"] = entry["clock"], np.nan
    state.book.open, state.book.unborn, state.book.unconfirmed = {}, {}, {}
    for incident in entry["open"]:
        state.book.open.setdefault(incident["series"], {})[incident["kind"]] = incident
    for key in list(state.book.open):
        state.book.retire(key, state.clock, "retired", "The saved state was lost; it reopens if it goes on.")
    state.facts.stale |= dict.fromkeys(judged(state, {}))
    state.facts.owed = "rebuilt after damage"


def replace_version(state: State, entry: Row, _: Arrays) -> None:
    outcomes.new_version(state, f"replaces damaged version {state.facts.version}")
