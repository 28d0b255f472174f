"""Carries out the commands queued for a shard. Long ones go on over several polls, a few seconds at a time."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ...store import DamagedError, LeaseLostError, ReshardedError, StoreError, TooNewError
from ...store.history import BLOCK
from ...store.rows import DecisionNote, Request, Result
from .commands import is_accepted
from .entries import Accept, Forget, Rebuild, Restore, Retrain, UndoAccept, from_json
from .journal import Journal
from .snapshots import Reader
from .training import rehearse

MOST_DECISIONS_RETURNED = 1000
# Rebuilt in one entry, in about half a second. Each entry also costs a look at the whole shard.
READINGS_AT_ONCE, MOST_BLOCKS_AT_ONCE = 2**18, 16


class CommandQueue:
    """A command stays queued until its result is committed. After a crash it starts again, which does no harm."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._running: dict[int, Iterator[Result | None]] = {}

    def advance(self, seconds: float) -> bool:
        """Work for about this long, and return whether work is left."""
        journal, deadline = self._journal, time.monotonic() + seconds
        journal.flush()
        try:
            for command in journal.store.shards.queued([journal.shard["id"]]):
                steps = self._running.setdefault(command["id"], self._steps(command["request"]))
                if (result := _step_until(steps, deadline)) is not None:
                    journal.commit.results[command["id"]] = result
                    del self._running[command["id"]]
                    journal.flush(closing=True)
            while journal.state.facts.stale and time.monotonic() < deadline:
                self._rebuild_some()
        except BaseException:
            self._running.clear()
            raise
        return bool(self._running or journal.state.facts.stale)

    def _steps(self, request: Request) -> Iterator[Result | None]:
        """Yields None after each piece of work, and at last the result."""
        journal, command, decisions, result = self._journal, from_json(request), list[DecisionNote](), Result()
        keys = journal.state.modelled(command.match) if isinstance(command, Forget | Retrain) else []
        match command:
            case Restore() if problem := self._unusable(command.snapshot):
                yield Result(error=problem)
            case Retrain(dry_run=True):
                for at in range(0, len(keys), BLOCK):
                    decisions += rehearse(journal.state, keys[at : at + BLOCK])
                    yield None
            case Forget() | Retrain():
                if keys:
                    journal.record(command)
                while keys and journal.state.facts.stale:
                    decisions += self._rebuild_some()
                    yield None
            case Accept():
                result["already_accepted"] = all(is_accepted(journal.state, one) for one in command.incidents)
                decisions += [] if result["already_accepted"] else journal.record(command).decisions
            case UndoAccept() if not any(is_accepted(journal.state, one) for one in command.incidents):
                yield Result(error="it is not accepted, so there is nothing to undo")
            case _:
                decisions += journal.record(command).decisions
        yield result | {
            "version": journal.state.facts.version,
            "series": len(keys),
            "verdicts": Counter(decision["kind"] for decision in decisions),
            "decisions": sorted(decisions, key=lambda d: d["kind"] == "safe")[:MOST_DECISIONS_RETURNED],
        }

    def _rebuild_some(self) -> list[DecisionNote]:
        state = self._journal.state
        longest = int(state.series.records["readings"].max(initial=0)) or READINGS_AT_ONCE  # unknown in a new shard
        count = BLOCK * min(max(READINGS_AT_ONCE // (BLOCK * longest), 1), MOST_BLOCKS_AT_ONCE)
        return self._journal.record(Rebuild(list(islice(state.facts.stale, count)))).decisions

    def _unusable(self, snapshot: str) -> str | None:
        store = self._journal.store
        if (manifest := store.snapshots.get(snapshot)) is None:
            return "that version is no longer kept"
        try:
            Reader(store, manifest).verify()
        except DamagedError as error:
            store.snapshots.mark(snapshot, damage=str(error))
            return f"that version is damaged and has been set aside: {error}"
        except TooNewError as error:
            return str(error)
        return None


def _step_until(steps: Iterator[Result | None], deadline: float) -> Result | None:
    try:
        while (result := next(steps)) is None and time.monotonic() < deadline:
            pass
    except (StoreError, LeaseLostError, ReshardedError):
        raise
    except Exception as error:  # left in the queue, it would stop every later poll
        return Result(error=f"the command failed: {error!r}")
    return result
