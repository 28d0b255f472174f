"""A shard's state as the store has it: the newest snapshot that is whole, the journal after it, and then the tables."""

from collections.abc import Callable
from typing import cast

from ...store import DamagedError
from ...store.rows import Counters, Manifest
from ..series.past import Past
from . import released, saving
from .applying import apply
from .entries import Adopt, Cause, Entry, Notices, Replace, Resume, decode
from .snapshots import Reader
from .state import Changes, State


def load(past: Past, replayed: Callable[[Changes], None]) -> tuple[State, list[Entry]]:
    """The state, and the entries to record first: they bring it into line with the store.

    Damaged snapshots are marked on the way. `replayed` hears what each entry did, all of which is stored already.
    """
    store, shard, problems = past.store, past.shard, list[str]()

    def checked(manifest: Manifest, use: Callable[[Reader], State | None]) -> State | None:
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
    is_released = start["format"] == released.FORMAT if start else released.is_released(shard)
    try:
        _replay(state, start["seq"] if start else 0, is_released, replayed)
    except DamagedError as error:
        problems.append(f"The state could not be replayed ({error}), so the models are rebuilt from history.")
        state = saving.load(past, Reader(store, start)) if start else State(past)
        due: list[Entry] = [_resume(state, "rebuilt after damage")]
    else:
        due = [_resume(state, "upgrade")] if is_released else _catching_up(state)
        due += [Replace()] if active and active["damage"] else []
    return state, due + ([Notices(0, [(" ".join(problems), True)])] if problems else [])


def _replay(state: State, after: int, is_released: bool, replayed: Callable[[Changes], None]) -> None:
    store, shard = state.past.store, state.past.shard
    journal = store.shards.entries(shard["id"], after, shard["seq"])
    ids = state.series.records["id"].tolist()
    found = released.entries(store, shard, journal, ids, state.facts.next_id) if is_released else map(decode, journal)
    for seq, (entry, now) in enumerate(found, after + 1):
        replayed(apply(state, seq, entry, now))
        state.past.unsaved.clear()


def _catching_up(state: State) -> list[Entry]:
    """The number of shards may have changed, the monitor been taken out of the config, or the detector's rules."""
    store, shard = state.past.store, state.past.shard
    if state.facts.epoch != shard["epoch"]:
        return [_resume(state, "config change")]
    stored = store.incidents.find(shards=[shard["id"]], only_open=True)
    held, wanted = ({(row["id"], row["revision"]) for row in rows} for rows in (state.tracker.open, stored))
    return [] if held == wanted else [Adopt(stored)]


def _resume(state: State, cause: Cause) -> Resume:
    store, shard = state.past.store, state.past.shard
    lives, status = store.history.lives_in(shard["id"]), shard["status"] or {}
    ids = {life["key"]: life["id"] for life in lives if life["ended_at"] is None}
    reached = state.past.reached(list(ids))
    counters = cast(Counters, {name: status.get(name, 0) for name in Counters.__annotations__})
    counters["next_id"] = max(status.get("next_id", 0), lives[-1]["id"] + 1 if lives else 0)
    series = [(key, id, reached.get(key)) for key, id in ids.items() if key in reached or key in state.series.row_of]
    periods = state.facts.periods if (stored := shard.get("periods")) is None else stored
    incidents = store.incidents.find(shards=[shard["id"]], only_open=True)
    return Resume(cause, shard["epoch"], counters, periods, series, incidents)
