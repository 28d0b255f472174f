"""A shard's state as the blocks of a snapshot, and back."""

from collections.abc import Iterator

from ...store.packing import pack
from ..config.watch import Watch
from .blocks import Reader
from .judging import set_columns
from .overview import summary
from .past import Past
from .state import Facts, Group, State

_VECTOR_ARRAYS = ("carried", "reached", "waiting")


def dump(state: State, with_summary: bool) -> Iterator[tuple[str, bytes]]:
    """One block at a time, so that saving needs little memory of its own."""
    groups = list(state.groups.values())
    buckets, templates = state.logs.dump() if state.logs else (None, None)
    saved = {
        "watch": state.watch.journalled(),
        "facts": vars(state.facts),
        "clock": state.clock,
        "inputs": state.inputs.keys,
        "series": state.series.keys,
        "book": state.book.dump(),
        "buckets": buckets,
        "templates": templates,
        "blocks": state.detector.blocks,
        "groups": [
            {"name": g.name, "columns": g.columns, "released": g.vectors.released, "moved_at": g.moved_at}
            for g in groups
        ],
    }
    vectors = {f"{i}/{name}": getattr(g.vectors, name) for i, g in enumerate(groups) for name in _VECTOR_ARRAYS}
    yield (
        "state",
        pack(
            saved, {"inputs": state.inputs.records, "series": state.series.records, "waiting": state.waiting, **vectors}
        ),
    )
    for block in range(state.detector.blocks):
        running, model = state.detector.dump(block)
        yield f"running/{block}", pack(None, running)
        yield f"model/{block}", pack(None, model)
    for place, group in enumerate(groups):
        if group.detector:
            running, model = group.detector.dump(0)
            yield f"joint/{place}/running", pack(None, running)
            yield f"joint/{place}/model", pack(None, model)
    if with_summary:
        yield "summary", pack(summary(state))


def load(past: Past, reader: Reader) -> State:
    state, (saved, arrays) = State(past), reader.state()
    state.watch, state.facts = Watch.model_validate(saved["watch"]), Facts(**saved["facts"])
    state.inputs.load(saved["inputs"], arrays["inputs"])
    state.series.load(saved["series"], arrays["series"])
    state.waiting = arrays["waiting"]
    if saved["buckets"] is not None:
        state.log_series().load(saved["buckets"], saved["templates"])
    state.detector.set_policy(state.watch.policy())
    for block in range(saved["blocks"]):
        state.detector.load(block, reader.arrays(f"running/{block}"), reader.arrays(f"model/{block}"))
    for place, old in enumerate(saved["groups"]):
        group = state.groups[old["name"]] = Group(old["name"], moved_at=old["moved_at"])
        set_columns(state, group, old["columns"])
        group.vectors.released = old["released"]
        for name in _VECTOR_ARRAYS:
            setattr(group.vectors, name, arrays[f"{place}/{name}"])
        if group.detector:
            group.detector.load(0, reader.arrays(f"joint/{place}/running"), reader.arrays(f"joint/{place}/model"))
    state.book.load(saved["book"])
    return state
