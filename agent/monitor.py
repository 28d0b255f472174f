"""One poll of one shard: source, series, detection, incidents, and one commit."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

import structlog

from ..plugins.errors import PluginError
from ..plugins.page import Page
from ..plugins.runner import SourceRunner
from ..store import Lease, LeaseLostError, Row, Store, StoreError, TooNewError
from .config import Config, Unusable
from .shard import entries
from .shard.commands import Commands
from .shard.ledger import Ledger
from .shard.outcomes import trouble_key
from .text import counted

# While the store is away, a source that cannot be read again keeps this many readings in memory, the newest.
MOST_BUFFERED = 1_000_000
# Commands and rebuilding get this long in each poll, and the rest of the time between polls.
COMMAND_SECONDS = 2.0

log = structlog.get_logger()


class Monitor:
    """Used by one thread at a time. When `poll` raises, the store or the lease has failed, and nothing is lost."""

    def __init__(
        self,
        store: Store,
        config: Config,
        shard: Row,
        lease: Lease,
        clock: Callable[[], float] = time.time,
        backtest: bool = False,
    ) -> None:
        self.name: str = shard["monitor"]
        self.ledger = Ledger(store, config, shard, lease, clock)
        self.ledger.saves, self._backtest = not backtest, backtest
        self.commands = Commands(self.ledger)
        self.error: str | None = None
        """Why the last poll of the source failed."""
        self.moved_at = time.monotonic()
        """When work last went forward."""
        self._recipe = config.sources[self.name]
        self._runner = self._new_runner()
        self._buffer: deque[Page] = deque()
        """Pages of a live source that no commit is known to hold. The ledger has the first `_taken` of them."""
        self._taken = self._dropped = 0

    def poll(self, stopping: Callable[[], bool] = bool) -> None:
        started = time.monotonic()
        try:
            self.attend(COMMAND_SECONDS)
        except LeaseLostError:
            raise
        except Exception as error:
            if isinstance(error, TooNewError) or not isinstance(error, StoreError):
                self.ledger.report(str(error) if isinstance(error, TooNewError) else _fault(error))
            self._read_into_buffer()
            raise
        caught_up = True
        try:
            caught_up = self._read(stopping)
        except PluginError as error:
            self._failed(str(error))
        except (StoreError, LeaseLostError):
            raise
        except Exception as error:  # a bug here must reach people, as a failing source does
            self._buffer.clear()
            self._taken = 0
            self._failed(_fault(error), traceback=True)
        polled = {"polled_at": self.ledger.clock(), "poll_seconds": time.monotonic() - started, "error": self.error}
        self.ledger.status |= polled
        self._commit(behind=not caught_up)
        self.ledger.tidy()

    def attend(self, seconds: float) -> bool:
        """Everything but the source: recovery, config, unfinished commits, commands. True if work is left."""
        ledger = self.ledger
        if not ledger.is_loaded:
            self._taken = 0
        self._commit()  # a failed commit is repeated just as it was, since it may have landed
        self._configure()
        for page in self._buffer:
            self._take(page)
            self._taken += 1
        if self._dropped:
            text = f"{counted(self._dropped, 'reading')} did not fit in memory while the store was away."
            ledger.record({"op": "notices", "skipped": self._dropped, "notices": [(text, True)]})
            self._dropped = 0
        self._commit()
        self.moved_at = time.monotonic()
        return self.commands.advance(seconds)

    def close(self, save: bool = True) -> None:
        try:
            if save and self.ledger.is_loaded:
                self.attend(0)
                self.ledger.tidy(closing=True)
        finally:
            with suppress(PluginError):
                self._runner.close()

    @property
    def cursor(self) -> object:
        """A cursor means nothing to another type of source."""
        shard = self.ledger.shard | self.ledger.commit.columns
        return shard["cursor"] if shard["source"] == self._source_type else None

    @property
    def _source_type(self) -> str:
        return self.ledger.config.monitors[self.name].source["type"]

    def _read(self, stopping: Callable[[], bool]) -> bool:
        """Each page is committed once the next has come, so that the last goes with the poll's end."""
        with closing(self._runner.pages(self.cursor)) as pages:
            for count, page in enumerate(pages):
                if self._is_live(page.cursor):
                    self._buffer.append(page)
                if count:
                    self._commit(behind=True)
                    self.ledger.tidy()
                self._take(page)
                self._taken = len(self._buffer)
                if stopping() and not self._is_live(page.cursor):
                    return False
        self.ledger.record({"op": "tick", "backtest": self._backtest})
        if self.error:
            log.info("the source works again", monitor=self.name)
        self.error = None
        return True

    def _take(self, page: Page) -> None:
        ledger = self.ledger
        page.history &= not self._backtest
        try:
            for entry, arrays in entries.of_page(ledger.state, page, ledger.clock(), ledger.saves):
                ledger.record(entry, arrays)
                self.moved_at = time.monotonic()
        except BaseException:
            ledger.discard()  # half a page must not be committed under the old cursor
            raise
        if page.cursor != self.cursor:
            ledger.commit.columns |= {"cursor": page.cursor, "source": self._source_type}

    def _commit(self, behind: bool | None = None) -> None:
        if behind is not None:
            self.ledger.commit.columns["behind"] = behind
        self.ledger.flush()
        for _ in range(self._taken):
            self._buffer.popleft()
        self._taken = 0

    def _failed(self, error: str, traceback: bool = False) -> None:
        if error != self.error:
            log.error("poll failed", monitor=self.name, error=error, exc_info=traceback)
        self.error = error
        self.ledger.record({"op": "fail", "error": error, "tells": self._tells_of_failure()})

    def _tells_of_failure(self) -> bool:
        """A monitor has one such incident: that of the shard which has opened it, or else the first that is failing."""
        ledger, own, now = self.ledger, self.ledger.shard, self.ledger.clock()
        if ledger.state.watch.shards == 1:
            return True
        others = [s for s in ledger.store.shards.all(self.name) if s["site"] == own["site"] and s["id"] != own["id"]]
        # A shard that has missed two of this one's polls may have no agent, and would never tell.
        lately = now - 2 * abs(now - ledger.status.get("polled_at", now))
        earlier = [shard["status"] or {} for shard in others if shard["number"] < own["number"]]
        if any(status.get("error") and status.get("polled_at", 0) >= lately for status in earlier):
            return False
        told = ledger.store.incidents.find(monitor=self.name, series=[trouble_key("source")], only_open=True)
        return {shard["id"] for shard in others}.isdisjoint(incident["shard"] for incident in told)

    def _configure(self) -> None:
        if (recipe := self.ledger.config.sources[self.name]) != self._recipe:
            with suppress(PluginError):
                self._runner.close()
            self._recipe = recipe
            self._runner = self._new_runner()
        self.ledger.configure(None if recipe.kind is Unusable else recipe.sample.continuous)

    def _new_runner(self) -> SourceRunner:
        source = self._recipe.make()
        source.context.now = self.ledger.clock
        return SourceRunner(source)

    def _is_live(self, cursor: object) -> bool:
        return cursor is None or self._runner.plugin.live

    def _read_into_buffer(self) -> None:
        """A source with a cursor can wait: it will be read from there."""
        if not self._is_live(self.cursor):
            return
        with suppress(PluginError), closing(self._runner.pages(None)) as pages:
            if (page := next(pages, None)) and self._is_live(page.cursor):
                self._buffer.append(page)
        buffered = sum(len(page.values) for page in self._buffer)
        while buffered > MOST_BUFFERED and len(self._buffer) > self._taken + 1:
            lost = len(self._buffer[self._taken].values)
            del self._buffer[self._taken]
            buffered, self._dropped = buffered - lost, self._dropped + lost


def _fault(error: Exception) -> str:
    return f"a fault in Woodward itself, please report it: {error!r}"
