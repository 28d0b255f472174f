"""The blocks of a snapshot, each a `store.packing` blob.

| Block | Holds |
|---|---|
| `state` | The config, counters, series and inputs, open incidents, log buckets and templates |
| `detector/NAME` | The detector's own arrays |
| `summary` | What each series' model expects, in words and numbers; only in versions |
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from ...store import DamagedError, Store, TooNewError
from ...store.packing import Arrays, unpack
from ...store.rows import Manifest
from . import released, summaries

if TYPE_CHECKING:  # it loads the forests
    from ..incidents.tracker import SavedTracker

# Raise this whenever a block's or a journal entry's content changes, and teach `released` the older one.
FORMAT = 2


class SavedGroup(TypedDict):
    name: str
    columns: list[str]
    released: float
    moved_at: float


class Saved(TypedDict):
    """The JSON of the block `state`. Each part is read only by the class that wrote it."""

    watch: Mapping[str, object]
    facts: dict[str, Any]
    clock: float
    inputs: list[str | None]
    series: list[str | None]
    courses: NotRequired[list[str | None]]
    groups: list[SavedGroup]
    tracker: "SavedTracker"
    buckets: dict[str, Any] | None
    templates: dict[str, Any] | None


def check_format(format: int) -> None:
    if format > FORMAT:
        raise TooNewError(
            f"a snapshot has format {format}, from a newer release of Woodward than this one, which reads "
            f"up to {FORMAT}; it was left untouched. Upgrade Woodward"
        )


class Reader:
    """Gives blocks in the present format. It checks each against its checksum, and raises `DamagedError`."""

    def __init__(self, store: Store, manifest: Manifest) -> None:
        check_format(manifest["format"])
        if manifest["damage"]:
            raise DamagedError(manifest["damage"])
        self._store, self._manifest = store, manifest
        self.is_released = manifest["format"] == released.FORMAT

    def raw(self, name: str) -> bytes:
        return self._store.snapshots.block(self._manifest, name)

    def verify(self) -> None:
        for name in self._manifest["checksums"]:
            self.raw(name)

    def state(self) -> tuple[Saved, Arrays]:
        saved, arrays = unpack(self.raw("state"))
        return released.state(saved, arrays) if self.is_released else (saved, arrays)

    def models(self) -> Callable[[str], Arrays]:
        """The detector's blocks. Of an older format they serve only to restore its models, not to go on from."""
        if self.is_released:
            return released.models(unpack(self.raw("state"))[0], lambda name: unpack(self.raw(name))[1])
        return lambda name: unpack(self.raw(f"detector/{name}"))[1]

    def summary(self) -> list[summaries.Summary]:
        return summaries.rows(self.raw("summary"))
