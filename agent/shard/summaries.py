"""A shard's overview, and a version's `summary`. An agent writes them often, as columns; people read them as rows."""

from typing import NamedTuple, NotRequired, TypedDict, cast

import numpy as np

from ...store.packing import Arrays, unpack
from ..detection.conditions import Description


class Latest(Description):
    """The latest word on one series or joint group."""

    series: str
    score: float | None
    interval: float | None
    absent_after: float | None
    id: NotRequired[int]
    value: NotRequired[float | None]
    readings: NotRequired[int]
    joint: NotRequired[str | None]
    template: NotRequired[str | None]
    columns: NotRequired[list[str]]
    """A joint group has this in place of the five above."""


class Summary(Latest):
    """A row of a shard's overview, and of a version's `summary`."""

    time: float | None


class Names(TypedDict):
    series: list[str]
    groups: dict[str, list[str]]
    templates: list[str | None] | None


class Table(NamedTuple):
    """What is packed. The columns have the series and then the groups, and what is not finite in them is None."""

    names: Names
    columns: Arrays


def rows(packed: bytes) -> list[Summary]:
    names, columns = unpack(packed)
    if not columns:  # snapshot format 1 has the rows themselves
        return names
    keys, groups, lists = names["series"], [*names["groups"], None], {}
    for name, column in columns.items():
        lists[name] = column.tolist()
        for row in np.flatnonzero(~np.isfinite(column if column.ndim == 1 else column.sum(axis=1))).tolist():
            lists[name][row] = None
    lists["series"], lists["joint"] = [*keys, *names["groups"]], [groups[place] for place in lists["joint"]]
    lists["template"] = [*(names["templates"] or [None] * len(keys)), *groups[:-1]]
    found = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    for row in found[len(keys) :]:
        del row["id"], row["value"], row["readings"], row["joint"], row["template"]
        row["columns"] = names["groups"][row["series"]]
    return cast(list[Summary], found)
