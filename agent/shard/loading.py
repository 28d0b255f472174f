"""A shard's state as the store has it: the newest snapshot that is whole, and the journal after it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ...store import DamagedError, Row
from ...store.packing import unpack
from . import entries, saving
from .blocks import Reader
from .past import Past
from .state import Changes, State


@dataclass
class Loaded:
    state: State
    is_current: bool = True
    """False if the journal could not be replayed, so that the state is only the snapshot's."""
    active_is_damaged: bool = False
    problems: list[str] = field(default_factory=list)
    """Sentences for the operator."""


def load(past: Past, replayed: Callable[[Changes], None]) -> Loaded:
    """Damaged snapshots are marked on the way. `replayed` hears what each entry did, all of which is stored already."""
    store, shard, problems = past.store, past.shard, list[str]()

    def checked(manifest: Row, use: Callable[[Reader], State | None]) -> State | None:
        try:
            return use(Reader(store, manifest))
        except DamagedError as error:
            manifest["damage"] = str(error)
            store.snapshots.mark(manifest["id"], damage=str(error))
            name = f"Version {manifest['version']}" if manifest["version"] else "A saved state"
            problems.append(f"{name} is damaged and was set aside: {error}. The last good snapshot is used.")
            return None

    manifests = [m for m in store.snapshots.of([shard["id"]]) if m["seq"] >= 0 and not m["damage"]]
    active = next((m for m in manifests if m["version"] == shard["version"]), None)
    state, start = State(past), None
    for manifest in manifests:
        if whole := checked(manifest, lambda reader: saving.load(past, reader)):
            state, start = whole, manifest
            break
    if active and active is not start and not active["damage"]:
        checked(active, Reader.verify)
    try:
        after = start["seq"] if start else 0
        for seq, data in enumerate(store.shards.entries(shard["id"], after, shard["seq"]), after + 1):
            replayed(entries.apply(state, seq, *unpack(data)))
            past.unsaved.clear()
    except DamagedError as error:
        problems.append(f"The state could not be replayed ({error}), so the models are rebuilt from history.")
        return Loaded(saving.load(past, Reader(store, start)) if start else State(past), False, problems=problems)
    return Loaded(state, active_is_damaged=bool(active and active["damage"]), problems=problems)
