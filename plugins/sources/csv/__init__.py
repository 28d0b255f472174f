"""CSV files in a drop folder."""

import csv
import glob
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from ... import Batch, Checkpoint, Item, Notice, Source, series_key


class Csv(Source):
    """Reads wide files whose first column is an ISO time."""

    path: Path
    """A file, a folder or a glob."""

    local = True
    continuous = False
    finite = True

    def poll(self, cursor: Any) -> Iterator[Item]:
        done = dict(cursor or {})
        pattern = self.path / "*.csv" if self.path.is_dir() else self.path
        for path in [pattern] if pattern.is_file() else sorted(map(Path, glob.glob(str(pattern)))):  # noqa: PTH207
            stamp = [path.stat().st_size, path.stat().st_mtime_ns]
            if done.get(str(path)) != stamp:
                try:
                    yield self._read(path)
                except (OSError, ValueError, csv.Error) as error:
                    yield Notice(f"{path}: {error}", alert=True)
                done[str(path)] = stamp
                yield Checkpoint(done)

    def _read(self, path: Path) -> Batch:
        lines = path.read_text("utf-8-sig").splitlines() or [""]
        header, *rows = csv.reader(lines, delimiter=";" if ";" in lines[0] else ",")
        moments = [datetime.fromisoformat(row[0]) for row in rows]
        times = np.array([m.replace(tzinfo=m.tzinfo or self.context.timezone).timestamp() for m in moments])
        order, count = np.argsort(times, kind="stable"), len(header) - 1
        values = np.array([[cell or "nan" for cell in row[1:]] for row in rows], float)[order].ravel()
        index = np.tile(np.arange(count), len(rows))
        return Batch([series_key(name) for name in header[1:]], values, times[order].repeat(count), index=index)
