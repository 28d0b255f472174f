"""A shard's view of history, as it stood when the entry being applied was made."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...store import Row, Store
from ...store.readings import Readings


class Past:
    def __init__(self, store: Store, shard: Row) -> None:
        self.store, self.shard = store, shard
        self.seq: int | None = None
        """Of the entry being applied."""
        self.unsaved: list[Readings] = []
        """What earlier entries added and no commit has yet stored."""

    def lives(self, keys: Sequence[str]) -> list[Row]:
        return self.store.history.lives(self.shard["monitor"], self.shard["site"], keys)

    def read(self, keys: Sequence[str], own: Mapping[str, int], start: float, end: float) -> Readings:
        """Readings whose `ids` are places in `keys`. `own` gives the ids that those series have here and now."""
        place, here = {key: i for i, key in enumerate(keys)}, self.shard["id"]
        homes: dict[int, dict[int, int]] = {}
        for life in self.lives(keys):
            homes.setdefault(life["shard"], {})[life["id"]] = place[life["key"]]
        homes[here] = homes.pop(here, {}) | {id: place[key] for key, id in own.items()}
        parts = []
        for shard, places in homes.items():
            ids, at = np.array(sorted(places.items()), np.int64).reshape(-1, 2).T
            found = [self.store.history.read(shard, ids, start, end, self.seq if shard == here else None)]
            if shard == here:
                found += [p.take((p.times >= start) & (p.times <= end) & np.isin(p.ids, ids)) for p in self.unsaved]
            parts += [part._replace(ids=at[np.searchsorted(ids, part.ids)]) for part in found]
        return Readings.joined(parts).settled()
