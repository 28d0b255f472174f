"""A shard's state as the blocks of a snapshot, and back."""

from collections.abc import Iterator

from ...store.packing import pack
from ..config.watch import Watch
from ..series.past import Past
from ..series.vectors import Group
from . import groups, membership
from .overview import summary
from .snapshots import Reader, Saved, SavedGroup
from .state import Facts, State


def dump(state: State, with_summary: bool) -> Iterator[tuple[str, bytes]]:
    """One block at a time, so that saving needs little memory of its own."""
    buckets, templates = state.logs.dump() if state.logs else (None, None)
    saved = Saved(
        watch=state.watch.journalled(),
        facts=vars(state.facts),
        clock=state.clock,
        inputs=state.inputs.keys,
        series=state.series.keys,
        courses=state.courses.keys,
        groups=[
            SavedGroup(name=group.name, columns=group.columns, released=group.vectors.released, moved_at=group.moved_at)
            for group in state.groups.values()
        ],
        tracker=state.tracker.dump(),
        buckets=buckets,
        templates=templates,
    )
    arrays = {"inputs": state.inputs.records, "series": state.series.records, "waiting": state.waiting}
    arrays["courses"] = state.courses.records
    for place, group in enumerate(state.groups.values()):
        arrays |= {f"{place}/{name}": array for name, array in group.dump().items()}
    yield "state", pack(saved, arrays)
    for name, arrays in state.detector.dump():
        yield f"detector/{name}", pack(None, arrays)
    if with_summary:
        yield "summary", pack(*summary(state))


def load(past: Past, reader: Reader) -> State:
    state, (saved, arrays) = State(past), reader.state()
    state.facts, state.waiting = Facts(**saved["facts"]), arrays["waiting"]
    state.set_watch(Watch.model_validate(saved["watch"]))
    if "courses" in saved:
        state.courses.load(saved["courses"], arrays["courses"])
    state.inputs.load(saved["inputs"], arrays["inputs"])
    state.series.load(saved["series"], arrays["series"])
    if saved["buckets"] is not None and saved["templates"] is not None:
        state.log_series().load(saved["buckets"], saved["templates"])
    for place, old in enumerate(saved["groups"]):
        group = state.groups[old["name"]] = Group(old["name"], old["columns"], moved_at=old["moved_at"])
        group.load(old["released"], lambda name, place=place: arrays[f"{place}/{name}"])
    if reader.is_released:
        state.series.records["joint"] = -1
        for _, slot in state.series:
            membership.place(state, slot)
        for group in state.groups.values():
            groups.set_columns(state, group, group.columns)
    else:
        state.detector.load(reader.models())
    state.tracker.load(saved["tracker"])
    return state
