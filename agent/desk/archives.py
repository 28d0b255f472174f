"""A model version as a file: exported, and imported into another monitor or store."""

import json
import secrets
import zipfile
import zlib
from pathlib import Path

from ...store import DamagedError, Row
from ...store.packing import unpack
from ...store.snapshots import verified
from ..errors import UserError
from ..shard.blocks import check_format
from .desk import Desk
from .versions import find, intact, version_row

MANIFEST = "manifest.json"
_EXPORTED = ("format", "version", "created_at", "data_time", "reason", "fingerprint", "series", "report", "checksums")
_NOT_AN_EXPORT = zipfile.BadZipFile, zlib.error, DamagedError, KeyError, ValueError, TypeError, NotImplementedError


def export(desk: Desk, monitor: str | None, version: int | None, path: Path, shard: int | None = None) -> Row:
    """A zip of `manifest.json` and the snapshot's blocks, readable only by its owner."""
    (own, manifest), *others = find(desk, monitor, version, shard)
    if others:
        raise UserError(f"{own['monitor']} has several shards; export each, with --shard")
    about = {"monitor": own["monitor"], **{name: manifest[name] for name in _EXPORTED}}
    with intact(desk, manifest) as reader:
        reader.verify()
        path.touch(mode=0o600, exist_ok=False)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(MANIFEST, json.dumps(about, indent=1))
            for name in manifest["checksums"]:
                archive.writestr(name, reader.raw(name))
    return version_row(own, manifest)


def import_(desk: Desk, monitor: str | None, path: Path) -> list[Row]:
    """Make an exported model the active one, for the series that it has."""
    snapshots, orders = desk.store.snapshots, []
    try:
        with zipfile.ZipFile(path) as archive:
            about = json.loads(archive.read(MANIFEST))
            check_format(about)
            for block in dict(about["checksums"]):
                verified(about, block, archive.read(block))
            unpack(archive.read("state"))
            name = monitor or (about["monitor"] if about["monitor"] in desk.config.monitors else None)
            for shard in _shards_to_seed(desk, desk.config.monitor(name)):
                staged = {key: about[key] for key in _EXPORTED} | {"version": None, "created_at": desk.clock()}
                staged |= {"id": secrets.token_hex(8), "shard": shard["id"], "seq": -1, "bytes": 0}
                snapshots.add(staged)
                snapshots.write_blocks(
                    None, shard["id"], staged["id"], ((n, archive.read(n)) for n in staged["checksums"])
                )
                reason = f"import of {about['monitor']} version {about['version']}"
                orders.append((shard, {"op": "restore", "snapshot": staged["id"], "reason": reason}))
    except _NOT_AN_EXPORT as error:
        raise UserError(f"{path} is damaged or is not an exported snapshot ({error}); nothing was changed") from None
    return desk.order(orders)


def _shards_to_seed(desk: Desk, monitor: str) -> list[Row]:
    count = desk.config.monitors[monitor].shards
    return desk.shards(monitor, every_site=False) or desk.store.shards.register(monitor, count, None)
