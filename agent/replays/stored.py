"""A backtest whose source is the store's own history. It only reads that store."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, cast

from ...plugins import Batch, Checkpoint, Context, Item, PermanentError, Source
from ...plugins.discovery import Catalog
from ...plugins.units import HOUR
from ...store.rows import Shard
from ..backtest import Trial, settings_of
from ..config import Recipe, checked_config
from ..config.document import Document
from ..config.watch import Rule
from ..errors import NotFoundError, UserError
from ..series.past import Past
from ..service import Service
from ..service.charts import USUAL_INTERVAL
from .logs import log_defaults

# History is read about this many readings at a time, but never fewer of a series than a chunk of it holds.
PAGE_READINGS = 1_000_000
FEWEST_OF_EACH = 256
# Inside the agent a replay takes a core from the monitors, so there is one at a time, and of no more than this.
MOST_IN_AGENT = 10_000_000
# So many of the oldest series are read to find where history begins.
PROBED = 8

_replaying = threading.Lock()


class _Stored(Source):
    finite: ClassVar[bool] = True
    continuous: ClassVar[bool] = False
    items: Callable[[], Iterator[Item]]

    def poll(self, cursor: object) -> Iterator[Item]:
        return self.items()


def source_limits(service: Service, monitor: str) -> Mapping[str, float]:
    """The `default_above` of the monitor's own source; none if that plugin has gone."""
    config = service.config
    try:
        kind = (config.catalog or Catalog(config.file.plugin_dirs)).load(
            "source", config.monitors[monitor].source["type"]
        )
    except (KeyError, PermanentError):
        return {}
    return cast(type[Source], kind).default_above


@dataclass
class History:
    """Of one monitor on one machine, up to `end`."""

    service: Service
    shards: list[Shard]
    end: float

    @classmethod
    def of(cls, service: Service, monitor: str | None, machine: str | None = None) -> "History":
        """Up to now. `machine` is empty for a monitor that is of no one machine, and None for this one's."""
        name = service.config.monitor(monitor)
        shards = [s for s in service.shards(name, every_site=machine is not None) if machine in (None, s["site"])]
        if not (clocks := [clock for shard in shards if (clock := (shard["status"] or {}).get("clock"))]):
            raise NotFoundError(f"the store has no readings of {name} yet; run the agent first")
        return cls(service, shards, max(clocks))

    @property
    def monitor(self) -> str:
        return self.shards[0]["monitor"]

    @cached_property
    def keys(self) -> list[str]:
        """Oldest first, with those that have ended."""
        homes, history = self.service.siblings(self.shards[0]), self.service.store.history
        return list(dict.fromkeys(life["key"] for shard in homes for life in history.lives_in(shard)))

    @cached_property
    def start(self) -> float:
        return float(self._past.read(self.keys[:PROBED], {}, -math.inf, self.end).times.min(initial=self.end))

    @cached_property
    def log_defaults(self) -> dict[str, dict[str, object]]:
        return log_defaults(self.service, self.shards[0])

    @property
    def size(self) -> int:
        """About how many readings it has. The agent's own count is of all time, and for a log of lines."""
        spanned = round(len(self.keys) * (self.end - self.start) / self._interval) + len(self.keys)
        return spanned if self.log_defaults else min(spanned, self._total("readings"))

    def trial(self, options: Mapping[str, object]) -> Trial:
        """Under the monitor's config, with `options` over it. What it merges is merged in history already."""
        given = self.service.config.monitors[self.monitor]
        settings = settings_of(given, "ignore_labels", "group_by") | {
            "max_series": max(len(self.keys), given.max_series)
        }
        monitors = {self.monitor: settings | dict(options) | {"shards": 1, "source": {"type": "stored"}}}
        config = checked_config(Document(Path("backtest"), {"monitors": monitors}), plugins=False)
        tried = config.monitors[self.monitor]
        floors = [
            Rule.model_validate({"match": {"key": key}} | {k: v for k, v in own.items() if getattr(tried, k) is None})
            for key, own in self.log_defaults.items()
        ]
        config.monitors[self.monitor] = tried.model_copy(update={"rules": floors + tried.rules})
        source = {"items": lambda: self._items(), "timeout": HOUR}  # a recipe copies its options, but no function

        class Replayed(_Stored):
            default_above = source_limits(self.service, self.monitor)

        config.sources[self.monitor] = Recipe(
            source, Context(self.monitor), Replayed, Replayed.model_validate(source), ""
        )
        return Trial(config)

    def caveats(self) -> list[str]:
        """Why a replay may not come out as the agent's own run did."""
        shards = [self.service.store.shards.get(shard["id"]) for shard in self.shards]
        found = ["A replay starts untrained where history begins, and runs all of it under the present config."]
        if any(shard.get("periods") for shard in shards):
            found.append("What was accepted, forgotten or rolled back is not replayed.")
        if self._total("late") or self._total("restated"):
            found.append("Late and restated readings are replayed in order, at their last values.")
        if len(shards) > 1:
            found.append("The monitor's shards are replayed as one.")
        if self.log_defaults:
            found.append("Logs are replayed as their stored counts, which leaves out new messages and silences.")
        return found

    @contextmanager
    def turn(self) -> Iterator[None]:
        """To be held for a replay. In the agent it refuses one that is too long, or a second."""
        if not self.service.in_agent:
            yield
            return
        if self.size > MOST_IN_AGENT:
            raise UserError(f"the agent replays at most {MOST_IN_AGENT:,} readings; use the command line for more")
        if not _replaying.acquire(blocking=False):
            raise UserError("the agent is busy with another replay; try again shortly")
        try:
            yield
        finally:
            _replaying.release()

    @property
    def _past(self) -> Past:
        return Past(self.service.store, self.shards[0])

    @property
    def _interval(self) -> float:
        return min((shard["status"] or {}).get("interval") or USUAL_INTERVAL for shard in self.shards)

    def _total(self, counter: str) -> int:
        return sum((shard["status"] or {}).get(counter, 0) for shard in self.shards)

    def _items(self) -> Iterator[Item]:
        usual = step = self._interval * max(PAGE_READINGS // len(self.keys), FEWEST_OF_EACH)
        after, until = -math.inf, self.start
        while after < self.end:
            until = min(until + step, self.end)
            found = self._past.read(self.keys, {}, math.nextafter(after, math.inf), until)
            found = found.take(found.times.argsort(kind="stable"))
            yield Batch(self.keys, found.values, found.times, index=found.ids, counter=False)  # rates already
            yield Checkpoint(until)
            after, step = until, usual if len(found.times) else 2 * step
