"""CSV files, as people really save them, in a drop folder."""

import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ... import Batch, Checkpoint, Duration, Item, Notice, Source
from .folder import File, MissingFolderError, find_files, wait_for
from .ledger import Entry, Ledger, checksum
from .merge import Records, Restated
from .options import TableOptions
from .reader import FileReader, Intake

# Every file is read before the first reading can be given. A checkpoint this often shows the agent that work goes on.
PULSE_SECONDS = 1.0
MOST_NOTICES = 20


class Csv(TableOptions, Source):
    """Reads new files, and new rows of old ones. It never changes, moves or deletes a file."""

    path: Path
    """A file, a glob, or a folder, of which the .csv and .tsv files are read, compressed or not."""
    settle: Duration = Field(default=1.0, ge=0)
    """How long a file that ends in mid-line must stay unchanged before that line is taken; 0 never waits."""

    local = True
    continuous = False
    finite = True

    def poll(self, cursor: Any) -> Iterator[Item]:
        try:
            listed_at, files = time.time(), find_files(self.path)
        except MissingFolderError as error:
            if cursor is not None:  # it has been there, so a disk or a share has gone
                raise
            yield Notice(str(error))
            return
        options = self.model_dump(include=set(TableOptions.model_fields), exclude_defaults=True)
        ledger = Ledger(cursor, checksum(options), files)
        if interrupted := ledger.interrupted:
            # Finish with the files that were there then, so that each reading is given once.
            earlier = [file for file in ledger.due() if file.stamp[0] <= interrupted["newest"]]
            yield from self._read(earlier, ledger, interrupted["newest"], listed_at)
            due = [file for file in ledger.due() if file.stamp[0] > interrupted["newest"]]
        else:
            due = ledger.due()
        if due or not interrupted:
            yield from self._read(due, ledger, max((file.stamp[0] for file in files), default=0), listed_at)

    def _read(self, files: list[File], ledger: Ledger, newest: int, listed_at: float) -> Iterator[Item]:
        entries: dict[str, Entry] = {}
        notices: list[Notice] = []
        if files:
            wait_for(files, min(self.settle, self.context.time_left / 2))
            intake, cursor, pulse = (
                Intake(self, self.context.timezone, self.settle > 0),
                ledger.cursor(),
                time.monotonic(),
            )
            with closing(intake.merge):
                for file in sorted(files, key=lambda file: (file.status.st_mtime_ns, file.name)):
                    reader = FileReader(file, ledger.entries.get(file.name, Entry()), intake)
                    for _ in reader.read():
                        if time.monotonic() > pulse + min(PULSE_SECONDS, self.timeout / 4):
                            yield Checkpoint(cursor | {"interrupted": ledger.interrupted})
                            pulse = time.monotonic()
                    entries[file.name] = reader.entry
                    notices += reader.notices
                content = checksum([(name, entry.stamp, entry.checksum) for name, entry in entries.items()])
                yield from self._in_order(intake, cursor, ledger.interrupted, {"newest": newest, "content": content})
                notices = _fewer(notices)
                if intake.merge.restated:
                    notices.append(_restatement(intake.merge.restated, intake))
        yield from notices
        ledger.record(entries, listed_at)
        yield Checkpoint(ledger.cursor())

    def _in_order(
        self, intake: Intake, cursor: dict[str, Any], interrupted: dict[str, Any] | None, merge: dict[str, Any]
    ) -> Iterator[Item]:
        given = interrupted["through"] if interrupted and interrupted["content"] == merge["content"] else -np.inf
        counter = np.array([self.is_counter(name) for name in intake.series.names], bool)
        through = None
        for records in intake.merge.slices():
            if through is not None:
                yield Checkpoint(cursor | {"interrupted": merge | {"through": through}})
            through = max(float(records["time"][-1]), given)
            if through > given:
                yield _batch(records[np.searchsorted(records["time"], given, "right") :], intake.series.keys, counter)


def _batch(records: Records, keys: list[str], counter: Any) -> Batch:
    present = np.zeros(len(keys), bool)
    present[records["series"]] = True
    used, index = np.flatnonzero(present), (present.cumsum() - 1)[records["series"]]
    return Batch([keys[n] for n in used], records["value"], records["time"], index=index, counter=counter[used])


def _fewer(notices: list[Notice]) -> list[Notice]:
    """The first few, and one that stands for the rest. Alerts are counted apart, so that none hides behind bad rows."""
    kept = []
    for alert in (False, True):
        alike = [notice for notice in notices if notice.alert == alert]
        kept += alike[:MOST_NOTICES]
        if rest := alike[MOST_NOTICES:]:
            text = f"{len(rest):,} more reports like these, the last of them on {rest[-1].text}"
            kept.append(Notice(text, skipped=sum(notice.skipped for notice in rest), alert=alert))
    return kept


def _restatement(restated: Restated, intake: Intake) -> Notice:
    old, new = restated.old, restated.new
    when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(new["time"]))
    earlier, later = (ascii(intake.passes[record["file"]].name)[1:-1] for record in (old, new))
    hint = "; if these rows are different series, set `labels`" if earlier == later else ""
    return Notice(
        f"{restated.times:,} restated value{'s' * (restated.times != 1)}, where the newest wins: "
        f"{intake.series.keys[new['series']]} at {when:%Y-%m-%d %H:%M:%S} UTC was {old['value']:.15g} in {earlier} "
        f"and is {new['value']:.15g} in {later}{hint}"
    )
