"""Replays data through the very code that the daemon runs, on a store in memory, sending nothing."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..store import TEMPORARY, Store
from ..store.rows import DecisionNote, IncidentRow, Status
from ..store.shards import shard_lease
from .config import Config, MonitorConfig, checked_config
from .config.document import Document
from .incidents.records import TROUBLE
from .monitor import Monitor
from .service.answers import PublicIncident
from .service.reports import public_row
from .shard.state import Changes

NO_PAST = "its source gives only present readings; add --stored to replay those that the agent has kept"


class Found(PublicIncident):
    file: str | None


@dataclass
class Outcome:
    monitor: str
    file: str | None
    incidents: list[Found] = field(default_factory=list)
    minor: list[Found] = field(default_factory=list)
    rows: list[IncidentRow] = field(default_factory=list)
    """Both of those as the store has them, oldest first."""
    decisions: list[DecisionNote] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    status: Status = field(default_factory=Status)
    templates: dict[str, str] = field(default_factory=dict)
    """The message behind each log series."""


@dataclass(frozen=True)
class Trial:
    """One monitor to replay: the only one in `config`."""

    config: Config
    file: str | None = None

    @property
    def name(self) -> str:
        return next(iter(self.config.monitors))

    def run(self, listener: Callable[[Changes], None] | None = None) -> Outcome:
        """`listener` is told what each stretch of readings led to, scores included."""
        outcome = Outcome(self.name, self.file)

        def listen(changes: Changes) -> None:
            outcome.errors += changes.alerts
            outcome.decisions += changes.decisions
            if listener:
                listener(changes)

        with Store(TEMPORARY) as store:
            (shard,) = store.shards.register(self.name, 1, None)
            lease = store.leases.acquire(shard_lease(shard))
            assert lease is not None
            monitor = Monitor(store, self.config, shard, lease, backtest=True)
            monitor.journal.listener = listen
            monitor.poll()
            state = monitor.journal.state
            if logs := state.logs:
                outcome.templates = {key: text for key, _ in state.series if (text := logs.title(key))}
            is_live = monitor.cursor is None or self.config.sources[self.name].sample.live
            if is_live and len(state.series) and state.series.records["readings"].max() <= 1:
                outcome.errors.append(f"{self.name}: {NO_PAST}")
            monitor.close(save=False)
            found = store.incidents.find()
        outcome.rows = [row for row in found if row["kind"] != TROUBLE]
        for row in outcome.rows:
            (outcome.minor if row["minor"] else outcome.incidents).append({**public_row(row), "file": self.file})
        outcome.errors += [row["details"]["reasons"][0] for row in found if row["kind"] == TROUBLE]
        outcome.errors += [monitor.error] if monitor.error else []
        outcome.status = monitor.journal.status
        return outcome

    def with_options(self, **options: Any) -> "Trial":
        """The same data under other monitor options, which must be valid already."""
        monitor = self.config.monitors[self.name].model_copy(update=options)
        return replace(self, config=replace(self.config, monitors={self.name: monitor}))


def trials(
    files: Sequence[str],
    config: Config | None,
    monitor: str | None,
    options: Mapping[str, Any],
    source: Mapping[str, Any],
) -> list[Trial]:
    """Each file as a monitor of its own, or with none the monitor's own source. `options` and `source` override."""
    name = config and config.monitor(monitor)
    settings = settings_of(config.monitors[name]) if config and name else {}
    settings = settings | dict(options) | {"shards": 1}
    if config and name and not files:
        own = settings | {"source": config.monitors[name].source | dict(source)}
        whole = {"plugin_dirs": list(map(str, config.file.plugin_dirs)), "monitors": {name: own}}
        return [Trial(checked_config(Document(config.path, whole, secrets=set(config.sources[name].context.secrets))))]
    reader: dict[str, Any] = {"type": "csv"}
    if config and name and config.monitors[name].source["type"] in ("csv", "logs"):
        reader = config.monitors[name].source
    elif all(".log" in Path(file).suffixes for file in files):
        reader = {"type": "logs"}
    if source.get("type", reader["type"]) != reader["type"]:
        reader = {"type": source["type"]}
    reader = reader | ({"settle": 0} if reader["type"] == "csv" else {})
    files = list(dict.fromkeys(files))
    stems = Counter(Path(file).stem for file in files)
    names = {file: (name if len(files) == 1 else None) or _name(file, stems) for file in files}
    monitors = {
        names[f]: settings | {"source": reader | dict(source) | {"path": str(Path(f).absolute())}} for f in files
    }
    together = checked_config(Document(Path("backtest"), {"monitors": monitors}))
    return [Trial(replace(together, monitors={names[file]: together.monitors[names[file]]}), file) for file in files]


def settings_of(monitor: MonitorConfig, *without: str) -> dict[str, Any]:
    """The options that it sets, but for its source and notifiers."""
    return monitor.model_dump(mode="json", exclude_unset=True, exclude={"source", "notify", *without})


def _name(file: str, stems: Mapping[str, int]) -> str:
    return (Path(file).stem if stems[Path(file).stem] == 1 else file)[-100:]
