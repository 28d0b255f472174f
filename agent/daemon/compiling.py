"""Compiles the kernels in processes of their own. The compiler's 200 MB would otherwise stay with the daemon for good.

The parts of `rehearsal` run side by side, and a monitor waits only for those that its next poll needs.
"""

import fcntl
import os
import subprocess
import sys
import threading
import zlib
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
import structlog

from ..monitor import Monitor
from ..series.align import cache_folder
from .rehearsal import PARTS

_COMPILED = "forests", "detection", "series"
AT_ONCE = 2  # `series` takes as long as the other parts that an alert needs
_starting = threading.Lock()
log = structlog.get_logger()


def ensure_compiled(parts: Iterable[str] = PARTS) -> None:
    """If this fails, nothing is lost: whatever is not in the cache is compiled where it is first used."""
    wait([_started()[part] for part in parts if part in _started()])


def prepare(monitor: Monitor) -> bool:
    """Wait until it can poll, and return whether its models can run. Hard limits need none, and go ahead."""
    if all(future.done() for future in _started().values()):
        return True
    monitor.read_ahead()
    if monitor.can_poll_without_models:
        ensure_compiled(["readings"])
        return False
    ensure_compiled(PARTS if monitor.source_type in ("logs", "journald") else ["series", "readings", "pools"])
    return True


def _started() -> dict[str, Future[None]]:
    with _starting:
        return _start()


@cache
def _start() -> dict[str, Future[None]]:
    sources = sorted(path for part in _COMPILED for path in (Path(__file__).parents[1] / part).rglob("*.py"))
    edition = zlib.crc32(repr([sys.version, numba.__version__, *(p.stat().st_mtime for p in sources)]).encode())
    marks = {part: folder / f"compiled-{edition:08x}-{part}" for part in PARTS} if (folder := cache_folder()) else {}
    if missing := [part for part, mark in marks.items() if not (mark.exists() and mark.stat().st_size)]:
        log.info("compiling the detector; this happens once, and takes about 20 seconds")
    pool = ThreadPoolExecutor(min(AT_ONCE, len(os.sched_getaffinity(0))))
    return {part: pool.submit(_compile, part, marks[part]) for part in missing}


def _compile(part: str, mark: Path) -> None:
    with suppress(OSError), mark.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # other threads, and other agents on this machine, wait for the first
        if not mark.stat().st_size:
            command = [sys.executable, "-m", f"{__package__}.rehearsal", part]
            file.write(f"{subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode}\n")
