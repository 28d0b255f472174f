"""Carries out the commands queued for a shard. Long ones go on over several polls, a few seconds at a time."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ...store import DamagedError, LeaseLostError, Row, StoreError, TooNewError
from ...store.history import BLOCK
from ...store.notes import NOTICE
from .blocks import Reader
from .ledger import Ledger
from .orders import is_accepted, judged
from .rebuilding import rehearse

MOST_DECISIONS_RETURNED = 1000


class Commands:
    """A command stays queued until its result is committed. After a crash it starts again, which does no harm."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._running: dict[int, Iterator[Row | None]] = {}

    def advance(self, seconds: float) -> bool:
        """Work for about this long, and return whether work is left."""
        ledger, deadline = self._ledger, time.monotonic() + seconds
        ledger.flush()
        try:
            for command in ledger.store.shards.queued([ledger.shard["id"]]):
                steps = self._running.setdefault(command["id"], self._steps(command["request"]))
                if (result := _step_until(steps, deadline)) is not None:
                    ledger.commit.results[command["id"]] = result
                    del self._running[command["id"]]
                    ledger.flush(closing=True)
            while ledger.state.facts.stale and time.monotonic() < deadline:
                self._rebuild_some()
        except BaseException:
            self._running.clear()
            raise
        return bool(self._running or ledger.state.facts.stale)

    def _steps(self, request: Row) -> Iterator[Row | None]:
        """Yields None after each piece of work, and at last the result."""
        ledger, decisions = self._ledger, list[Row]()
        keys = judged(ledger.state, request["match"]) if "match" in request else []
        if request["op"] == "restore" and (problem := self._unusable(request["snapshot"])):
            yield {"error": problem}
        unchanged = request["op"] == "accept" and all(is_accepted(ledger.state, i) for i in request["incidents"])
        if request.get("dry_run"):
            for at in range(0, len(keys), BLOCK):
                decisions += rehearse(ledger.state, keys[at : at + BLOCK])
                yield None
        elif not unchanged and (keys or "match" not in request):
            decisions += ledger.record(request).notes
            while keys and ledger.state.facts.stale:
                decisions += self._rebuild_some()
                yield None
        decisions = [decision for decision in decisions if decision["kind"] != NOTICE]
        yield {
            "version": ledger.state.facts.version,
            **({"already_accepted": unchanged} if request["op"] == "accept" else {}),
            "series": len(keys),
            "verdicts": Counter(decision["kind"] for decision in decisions),
            "decisions": sorted(decisions, key=lambda d: d["kind"] == "safe")[:MOST_DECISIONS_RETURNED],
        }

    def _rebuild_some(self) -> list[Row]:
        return self._ledger.record({"op": "rebuild", "keys": list(islice(self._ledger.state.facts.stale, BLOCK))}).notes

    def _unusable(self, snapshot: str) -> str | None:
        store = self._ledger.store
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


def _step_until(steps: Iterator[Row | None], deadline: float) -> Row | None:
    try:
        while (result := next(steps)) is None and time.monotonic() < deadline:
            pass
    except (StoreError, LeaseLostError):
        raise
    except Exception as error:  # left in the queue, it would stop every later poll
        return {"error": f"the command failed: {error!r}"}
    return result
