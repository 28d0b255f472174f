"""The blocks of a snapshot, each a `store.packing` blob.

| Block | Holds |
|---|---|
| `state` | Settings, counters, series and inputs, open incidents, log buckets and templates |
| `running/N`, `model/N` | The detector's arrays for the N-th block of series |
| `joint/N/running`, `joint/N/model` | The same for the N-th joint group |
| `summary` | What each series' model expects, in words and numbers; only in versions |
"""

from typing import Any

from ...store import DamagedError, Row, Store, TooNewError
from ...store.packing import Arrays, unpack

# Raise this whenever a block's content changes, and teach `Reader` to migrate the older ones.
FORMAT = 1


def check_format(manifest: Row) -> None:
    if manifest["format"] > FORMAT:
        raise TooNewError(
            f"a snapshot has format {manifest['format']}, from a newer release of Woodward than this one, which reads "
            f"up to {FORMAT}; it was left untouched. Upgrade Woodward"
        )


class Reader:
    """Checks each block against its checksum as it is read, and raises `DamagedError`."""

    def __init__(self, store: Store, manifest: Row) -> None:
        check_format(manifest)
        if manifest["damage"]:
            raise DamagedError(manifest["damage"])
        self._store, self._manifest = store, manifest

    def raw(self, name: str) -> bytes:
        return self._store.snapshots.block(self._manifest, name)

    def verify(self) -> None:
        for name in self._manifest["checksums"]:
            self.raw(name)

    def state(self) -> tuple[Any, Arrays]:
        return unpack(self.raw("state"))

    def arrays(self, name: str) -> Arrays:
        return unpack(self.raw(name))[1]

    def summary(self) -> list[Row]:
        return unpack(self.raw("summary"))[0]
