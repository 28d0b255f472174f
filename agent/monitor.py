"""One poll of one shard: its source's pages become journal entries, and one commit holds all that they led to."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

import structlog

from ..plugins.errors import PluginError
from ..plugins.page import Page
from ..plugins.runner import SourceRunner
from ..store import Lease, LeaseLostError, ReshardedError, Store, StoreError, TooNewError
from ..store.rows import Position, Shard
from .config import Config, Unusable
from .incidents.records import trouble_key
from .shard.entries import Fail, Notices, Readings, Tick
from .shard.journal import Journal
from .shard.pages import entries_of
from .shard.queue import CommandQueue
from .text import counted

# While the store is away, a source that cannot be read again keeps this many readings in memory, the newest.
MOST_BUFFERED = 1_000_000
# Commands and rebuilding get this long in each poll, and the rest of the time between polls.
COMMAND_SECONDS = 2.0

log = structlog.get_logger()


class Monitor:
    """Used by one thread at a time, but for `read_ahead`. If `poll` raises, the store or the lease has failed."""

    def __init__(
        self,
        store: Store,
        config: Config,
        shard: Shard,
        lease: Lease,
        clock: Callable[[], float] = time.time,
        backtest: bool = False,
    ) -> None:
        self.name = shard["monitor"]
        self.journal = Journal(store, config, shard, lease, clock)
        self.journal.saves, self._backtest = not backtest, backtest
        self.commands = CommandQueue(self.journal)
        self.error: str | None = None
        """Why the last poll of the source failed."""
        self.moved_at = time.monotonic()
        """When work last went forward."""
        self.has_models = True
        """False while their kernels are being compiled. Readings are then stored, and judged by hard limits only."""
        self._recipe = config.sources[self.name]
        self._runner = self._new_runner()
        self._reading = threading.RLock()
        """Held while the source is in use."""
        self._is_live: bool | None = None
        """Whether what the source gives cannot be read again. None until it has given a page."""
        self._buffer: deque[Page] = deque()
        self._taken: list[Page] = []
        """A live source's pages wait in the buffer, and are then kept here until a commit is known to hold them."""
        self._dropped = 0
        self._failure: PluginError | None = None
        """Of the last `read_ahead`."""

    def poll(self, stopping: Callable[[], bool] = bool) -> None:
        started, was_live = time.monotonic(), self._is_live
        if was_live:
            self.read_ahead()  # on time, whatever the store is doing
        try:
            self._poll(started, stopping, is_read=bool(was_live and self._is_live))
        except ReshardedError:
            self._poll(started, stopping, is_read=bool(self._is_live))

    def attend(self, seconds: float) -> bool:
        """Everything but the source: recovery, config, unfinished commits, commands. True if work is left."""
        try:
            return self._attend(seconds)
        except ReshardedError:
            return self._attend(seconds)

    def read_ahead(self) -> None:
        """Poll a live source into memory, from any thread. One with a cursor can wait: it will be read from there."""
        if not self._reading.acquire(blocking=False):
            return
        try:
            self._renew_runner()
            if self._is_live or (self._is_live is None and self._cannot_wait(self.cursor)):
                self._failure = None
                with closing(self._runner.pages([*self._buffer][-1].cursor if self._buffer else self.cursor)) as pages:
                    all(map(self._buffer_if_live, pages))
        except PluginError as error:
            self._failure = error
        finally:
            self._reading.release()

    def close(self, save: bool = True) -> None:
        try:
            if save and self.journal.is_loaded:
                self.attend(0)
                self._take_buffer()
                with suppress(ReshardedError):
                    self.journal.tidy(closing=True)
        finally:
            with self._reading, suppress(PluginError):
                self._runner.close()

    @property
    def cursor(self) -> object:
        """A cursor means nothing to another type of source."""
        shard = {**self.journal.shard, **self.journal.commit.columns}
        return shard.get("cursor") if shard["source"] == self.source_type else None

    @property
    def source_type(self) -> str:
        return self.journal.config.monitors[self.name].source["type"]

    @property
    def can_poll_without_models(self) -> bool:
        """A new, live monitor's models could not judge yet. Merged series and groups reach them by other ways."""
        journal, watch = self.journal, self.journal.config.monitors[self.name]
        return bool(self._is_live) and not (journal.is_loaded or journal.shard["seq"] or watch.merges or watch.joint)

    def _poll(self, started: float, stopping: Callable[[], bool], is_read: bool) -> None:
        journal, caught_up = self.journal, True
        try:
            self.attend(COMMAND_SECONDS)
        except (LeaseLostError, ReshardedError):
            raise
        except Exception as error:
            if not is_read:
                self.read_ahead()
            if isinstance(error, TooNewError) or not isinstance(error, StoreError):
                journal.report(str(error) if isinstance(error, TooNewError) else _fault(error))
            raise
        try:
            self._take_buffer()
            if is_read and self._failure:
                raise self._failure
            if caught_up := is_read or self._read(stopping):
                self._succeeded()
        except PluginError as error:
            self._failed(str(error))
        except (StoreError, LeaseLostError, ReshardedError):
            raise
        except Exception as error:  # a bug here must reach people, as a failing source does
            self._taken.clear()
            self._failed(_fault(error), traceback=True)
        seconds = time.monotonic() - started
        journal.status |= {"polled_at": journal.clock(), "poll_seconds": seconds, "error": self.error}
        self._commit(behind=not caught_up)
        journal.tidy()

    def _attend(self, seconds: float) -> bool:
        if not self.journal.is_loaded:
            self._buffer.extendleft(reversed(self._taken))
            self._taken.clear()
        self._commit()  # a failed commit is repeated just as it was, since it may have landed
        self._renew_runner()
        self.journal.configure(None if self._recipe.kind is Unusable else self._recipe.sample)
        self.moved_at = time.monotonic()
        return self.commands.advance(seconds)

    def _read(self, stopping: Callable[[], bool]) -> bool:
        """Return whether it caught up. After a change of `shards`, each part goes on from where its old shard was."""
        journal = self.journal
        parts = [part.copy() for part in journal.shard.get("positions") or []]
        if journal.shard["source"] != self.source_type or self._runner.plugin.live:
            parts = []
        for part in parts or [None]:
            # Each page is committed once the next has come, so that the last goes with the poll's end.
            with self._reading, closing(self._runner.pages(part["cursor"] if part else self.cursor)) as pages:
                for count, page in enumerate(pages):
                    is_live = self._buffer_if_live(page)
                    if count:
                        self._commit(behind=True)
                        journal.tidy()
                    if is_live:
                        self._take_buffer()
                        continue
                    self._take(page, part)
                    if part:
                        part["cursor"], journal.commit.columns["positions"] = page.cursor, parts
                    if stopping():
                        return False
        if parts:  # the first was read earliest; whatever the others have read beyond it will come again, as repeats
            journal.commit.columns["cursor"] = parts[0]["cursor"]
        if journal.shard.get("positions"):
            journal.commit.columns["positions"] = None
        return True

    def _take(self, page: Page, part: Position | None = None) -> None:
        journal = self.journal
        page.history &= not self._backtest
        try:
            for entry in entries_of(journal.state, page, part, journal.clock(), journal.saves):
                is_early = isinstance(entry, Readings) and not self.has_models
                journal.record(replace(entry, for_models=False) if is_early else entry)
                self.moved_at = time.monotonic()
        except BaseException:
            journal.discard()  # half a page must not be committed under the old cursor
            raise
        if not part and page.cursor != self.cursor:
            journal.commit.columns |= {"cursor": page.cursor, "source": self.source_type}

    def _take_buffer(self) -> None:
        while self._buffer:
            self._taken.append(page := self._buffer.popleft())
            self._take(page)
        if dropped := self._dropped:
            text = f"{counted(dropped, 'reading')} did not fit in memory while the store was away."
            self.journal.record(Notices(dropped, [(text, True)]))
            self._dropped -= dropped

    def _buffer_if_live(self, page: Page) -> bool:
        self._is_live = self._cannot_wait(page.cursor)
        if self._is_live:
            self._buffer.append(page)
            buffered = sum(len(page.values) for page in [*self._buffer])
            while buffered > MOST_BUFFERED and len(self._buffer) > 1:
                lost = len(self._buffer.popleft().values)
                buffered, self._dropped = buffered - lost, self._dropped + lost
        return self._is_live

    def _cannot_wait(self, cursor: object) -> bool:
        return cursor is None or self._runner.plugin.live

    def _commit(self, behind: bool | None = None) -> None:
        if behind is not None:
            self.journal.commit.columns["behind"] = behind
        self.journal.flush()
        self._taken.clear()

    def _succeeded(self) -> None:
        self.journal.record(Tick(self._backtest))
        if self.error:
            log.info("the source works again", monitor=self.name)
        self.error = None

    def _failed(self, error: str, traceback: bool = False) -> None:
        if error != self.error:
            log.error("poll failed", monitor=self.name, error=error, exc_info=traceback)
        self.error = error
        self.journal.record(Fail(error, self._tells_of_failure()))

    def _tells_of_failure(self) -> bool:
        """A monitor has one such incident: that of the shard which has opened it, or else the first that is failing."""
        store, own, now = self.journal.store, self.journal.shard, self.journal.clock()
        if own["count"] == 1:
            return True
        others = [s for s in store.shards.all(self.name) if s["site"] == own["site"] and s["id"] != own["id"]]
        # A shard that has missed two of this one's polls may have no agent, and would never tell.
        lately = now - 2 * abs(now - self.journal.status.get("polled_at", now))
        earlier = [shard["status"] or {} for shard in others if shard["number"] < own["number"]]
        if any(status.get("error") and status.get("polled_at", 0) >= lately for status in earlier):
            return False
        told = store.incidents.find(monitor=self.name, series=[trouble_key("source")], only_open=True)
        return {shard["id"] for shard in others}.isdisjoint(incident["shard"] for incident in told)

    def _renew_runner(self) -> None:
        if self.journal.config.sources[self.name] != self._recipe:
            with self._reading:
                with suppress(PluginError):
                    self._runner.close()
                self._recipe, self._is_live = self.journal.config.sources[self.name], None
                self._runner = self._new_runner()

    def _new_runner(self) -> SourceRunner:
        source = self._recipe.make()
        source.context.now = self.journal.clock
        return SourceRunner(source)


def _fault(error: Exception) -> str:
    return f"a fault in Woodward itself, please report it: {error!r}"
