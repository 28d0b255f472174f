"""The detector of one shard: all that the rest of the agent knows of detection, with `conditions` and `settings`."""

import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...plugins.units import DAY, WEEK
from ..series.frame import Flags, Frame
from .conditions import Condition, Decision, History, Trained, Verdicts
from .joint import Joint
from .layout import ROW, SERIES
from .models import Arrays, Blocks, Models, Records
from .settings import Policy, Settings
from .singles import Singles


def history_span(interval: float) -> float:
    """The seconds of history that `rebuild` wants: a memory's worth, and for slow data up to two years."""
    return min(max(4 * WEEK + 4 * DAY, 4096 * interval), 730 * DAY)


def compile_series() -> None:
    """With `compile_pools`, the two kernels that take long to compile."""
    Models(Policy()).replay(np.zeros(1, SERIES), np.zeros(0, ROW))


def compile_pools() -> None:
    Models(Policy()).compile_pools()


class Detector:
    """Results do not depend on how readings are cut into frames, nor on a `dump` and `load` between two."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._singles = policy, Singles(policy)
        self._groups: dict[str, Joint] = {}

    def __contains__(self, series: str) -> bool:
        return series in self._singles.models.slots or series in self._groups

    def set_policy(self, policy: Policy) -> None:
        """The models stay. After a change of time zone, `rebuild` them."""
        self._policy = policy
        for part in (self._singles, *self._groups.values()):
            part.models.set_policy(policy)

    def add(self, series: str, slot: int, settings: Settings) -> None:
        """Start a model, which frames know by `slot`."""
        self._singles.models.add(series, slot, settings)

    def add_group(self, name: str, columns: list[str], settings: Settings) -> None:
        """If there is such a group already, the columns that stay keep their models."""
        group = Joint(self._policy, name, columns, settings)
        if name in self._groups:
            group.inherit(self._groups[name])
        self._groups[name] = group

    def configure(self, series: str, settings: Settings) -> None:
        models = self._part(series).models
        for key in models.slots if series in self._groups else [series]:
            models.configure(key, settings)

    def remove(self, series: str) -> None:
        """Drop the model of a series or joint group, if it has one."""
        self._groups.pop(series, None)
        self._singles.models.remove(series)

    def observe(self, frame: Frame, learn: Flags, group: str | None = None) -> Verdicts:
        """Judge readings of any series, or vectors of one joint `group`, and learn those that may be learned."""
        return (self._groups[group] if group else self._singles).observe(frame, learn)

    def score(self, frame: Frame) -> Verdicts:
        """As if each reading, one a series at most, came next and alone. Nothing changes."""
        return self._singles.score(frame)

    def conditions(self) -> list[Condition]:
        """Of every series and joint group that is not normal."""
        return [condition for part in (self._singles, *self._groups.values()) for condition in part.conditions()]

    def accept(self, series: str) -> list[Decision | Trained]:
        """The operator calls normal what is going on. For something that is over, `rebuild` with it trusted."""
        return self._part(series).accept(series)

    def rebuild(self, histories: Sequence[History], dry_run: bool = False) -> list[Decision | Trained]:
        """Train new models, guard and all. One that is worse than the old is `rejected`, and the old one stays."""
        return [event for history in histories for event in self._part(history.series).rebuild(history, dry_run)]

    def restore(self, blocks: Blocks, reached: Mapping[str, float]) -> list[str]:
        """Go on with the models of another `dump`, for the series that both have, and return those.

        `reached` is the time of each series' last reading. What is anomalous stays so, until these models differ.
        """
        restored = self._singles.restore(blocks, reached)
        for place, (name, columns) in enumerate(_groups_in(blocks).items()):
            if name in self._groups and self._groups[name].columns == columns:
                self._groups[name].restore(_of_group(blocks, place), reached[name])
                restored.append(name)
        return restored

    def describe(self, series: Sequence[str]) -> Records:
        """`FIGURES` of these series and joint groups; `UNJUDGED` for one that has no model."""
        figures = self._singles.describe(series)
        for name in self._groups.keys() & series if self._groups else ():
            figures[series.index(name)] = self._groups[name].describe()
        return figures

    def dump(self) -> Iterator[tuple[str, Arrays]]:
        """Named blocks, which are views: use each before asking for the next."""
        columns = json.dumps({name: group.columns for name, group in self._groups.items()})
        yield "groups", {"json": np.frombuffer(columns.encode(), np.uint8)}
        yield from self._singles.models.dump()
        for place, group in enumerate(self._groups.values()):
            yield from ((f"joint/{place}/{name}", arrays) for name, arrays in group.dump())

    def load(self, blocks: Blocks) -> None:
        """Into a new detector of the same policy."""
        self._singles.models.load(blocks)
        for place, (name, columns) in enumerate(_groups_in(blocks).items()):
            self.add_group(name, columns, Settings())
            self._groups[name].load(_of_group(blocks, place))

    def _part(self, series: str) -> Singles | Joint:
        return self._groups.get(series) or self._singles


def _groups_in(blocks: Blocks) -> dict[str, list[str]]:
    return json.loads(blocks("groups")["json"].tobytes())


def _of_group(blocks: Blocks, place: int) -> Blocks:
    return lambda name: blocks(f"joint/{place}/{name}")
