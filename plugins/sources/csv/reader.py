"""Reads what is new in one file: all of it, or, if the file is bad, none."""

import time
from collections.abc import Iterator
from dataclasses import replace

from ... import Notice
from ..times import UnclearTimesError
from ..vocabulary import TELLING_ROWS
from .cursor import Entry, checksum
from .folder import LONGEST_COPY_SECONDS, File
from .header import Table
from .options import BadFileError
from .rows import RowReader
from .tables import Intake, Tables
from .text import DAMAGED, blocks, grid_of, head_of, open_text, printable, resume

# A last line that looks cut short is left until the file has been still for this long.
PATIENCE_SECONDS = 60.0
# Copies and buffered writers stop at multiples of this; a finished file seldom does.
_BUFFER_BYTES = 4096
# With this many bad rows, and fewer good ones, someone must be told.
_MANY_BAD_ROWS = 20


class FileReader:
    """After `read`, `entry` is what to remember of the file and `notices` what to say about it."""

    def __init__(self, file: File, before: Entry, intake: Intake) -> None:
        self._file, self._before, self._intake, self._options = file, before, intake, intake.options
        self.entry = replace(before, stamp=file.stamp, again=False, waiting_since=None, refusal=None)
        self.notices: list[Notice] = []
        self._guessed = False

    def read(self) -> Iterator[None]:
        """Add the file's readings to the intake, pausing after each block."""
        first, unread = len(self._intake.passes), replace(self.entry)
        try:
            yield from self._pass()
            if self._guessed:
                self._intake.merge.discarded.append(first)
                self.notices.clear()
                yield from self._pass()
        except (_UnfinishedError, BadFileError, UnclearTimesError, UnicodeError, OSError, *DAMAGED) as error:
            self._intake.merge.discarded += range(first, len(self._intake.passes))
            self.entry, self.notices = unread, []
            self._refuse(error)
        yield

    @property
    def _is_fresh(self) -> bool:
        return self._intake.is_patient and self._file.age < PATIENCE_SECONDS

    def _pass(self) -> Iterator[None]:
        entry, before = self.entry, self._before
        with open_text(self._file.path, self._options.encoding) as text:
            head = head_of(text, before.table)
            position, tail = resume(text, before.characters, before.checksum)
            start, whole = replace(position), not position.characters
            head = head_of(text, 0) if whole and before.table else head
            tables = Tables(self._file, self._intake, entry if self._guessed or not whole else Entry())
            tables.start = entry.table = 0 if whole else before.table
            entry.characters, entry.checksum = start.characters, start.checksum
            try:
                if (table := self._table(tables, head)) is None:
                    if not before.stamp:
                        self._say("has no rows yet")
                    return
                tables.begin(table)
                position.advance("".join(text.readline() for _ in range(table.first_line * whole)))
            except BadFileError:
                if not tables.start:  # of a later table, that has been said
                    raise
            entry.ended, earlier = True, ""
            for block, complete in blocks(text):
                if not complete:
                    entry.ended, block = block.endswith("\n"), block.removesuffix("\n") + "\n"
                    entry.again = self._is_cut_short(earlier, block, tables.rows, not whole and before.ended)
                    if entry.again:
                        entry.ended = not whole and before.ended
                        break
                if not whole and not earlier:
                    tables.recall(tail[before.table - before.characters :], block)
                end = position.characters + len(earlier := block)
                yield from tables.read(block, position)
                if position.characters < end:
                    break
        readers = [rows for rows in tables.readers.values() if rows]
        if whole and not all(rows.in_order for rows in readers) and self._may_wait():
            raise _UnfinishedError  # its oldest rows may be still to come
        self._conclude(tables, readers, whole)
        for rows in readers:
            self._intake.series.join(rows.series)
            self._intake.offsets += [] if self._guessed else rows.offsets
        if tables.rows and tables.rows.clock.in_repeated_hour:
            position, tables.start = start, entry.table
        entry.characters, entry.checksum, entry.table = position.characters, position.checksum, tables.start

    def _table(self, tables: Tables, head: str) -> Table | None:
        lines, _, rest = head.rpartition("\n")
        if not (rest and lines and self._is_fresh):
            return tables.find(head, tables.start)
        # The first row may have been cut short, and then says nothing about the file.
        try:
            table = tables.find(head, tables.start)
        except BadFileError:
            table = tables.find(lines, tables.start)
        self.entry.again = table is None or (all(not row[-1] for row in table.rows) and len(table.rows) < 2)
        return None if self.entry.again else table

    def _is_cut_short(self, earlier: str, last: str, rows: RowReader | None, doubted: bool) -> bool:
        """Whether a last row without a line end is to be left for later."""
        if self._file.is_being_written():
            return True
        if rows is None or not self._is_fresh:
            return self._is_fresh
        delimiter = rows.table.delimiter
        misfits = grid_of(last, delimiter, len(rows.table.names), rows.needed).misfits
        # A number that is cut in two is shorter than those just above it.
        lines = [*earlier[-_BUFFER_BYTES:].splitlines()[1:], last.strip()]
        *lengths, own = (len(line.rpartition(delimiter)[2]) for line in lines)
        short = any(len(row) < rows.needed for _, row in misfits) or (
            len(lengths) >= TELLING_ROWS and own < min(lengths)
        )
        return doubted or short or self._file.status.st_size % _BUFFER_BYTES == 0

    def _conclude(self, tables: Tables, readers: list[RowReader], whole: bool) -> None:
        numbers, dates = tables.numbers, tables.times.get("text")
        if whole and not readers:
            raise tables.refusals[0][1]
        if dates:
            dates.check_settled()
        # Semicolons are the sign of a country with decimal commas, and commas of one without.
        for separator in {",": "", ";": ".,"}.get(readers[0].table.delimiter if readers else ",", ","):
            if numbers.mark is None and (doubt := numbers.doubts.get(separator)):
                raise BadFileError(f'"{doubt}" may have a fraction or thousands; set `decimal` to "." or ","')
        self.entry.day_first, self.entry.decimal = dates.day_first if dates else None, numbers.mark
        self._guessed = bool((dates and dates.doubt and dates.day_first) or (numbers.doubts and numbers.mark == ","))
        for remark in dict.fromkeys(remark for rows in readers for remark in rows.roles.remarks):
            if not self._before.characters:
                self._say(remark)
        for line, error in tables.refusals:
            self._say(f"left out the table at line {line}: {error}")
        if (bad := tables.bad) and not self._guessed:
            faults = "; ".join(f"line {line}: {cause}" for line, cause in tables.faults)
            more = f"; and {bad - len(tables.faults):,} more" if bad > len(tables.faults) else ""
            if whole and not tables.good:
                fix = "; set `time_format`" if "not a time" in faults else ""
                raise BadFileError(f"has no row that can be read: {faults}{more}{fix}")
            alert = bad >= max(tables.good, _MANY_BAD_ROWS)
            self._say(f"{bad:,} bad row{'s' * (bad != 1)}: {faults}{more}", bad, alert)

    def _may_wait(self) -> bool:
        waited = time.time() - (self._before.waiting_since or time.time())
        return waited < LONGEST_COPY_SECONDS and self._file.is_being_written()

    def _refuse(self, error: Exception) -> None:
        status, told = self._file.status, self._before.refusal
        unreadable = isinstance(error, OSError) and error.errno is not None
        if isinstance(error, FileNotFoundError) and not self._file.path.is_symlink():
            return
        if isinstance(error, _UnfinishedError) or (not unreadable and not told and self._may_wait()):
            self.entry.again, self.entry.waiting_since = True, self._before.waiting_since or time.time()
            if not self._before.waiting_since:
                self._say("is still being written, and will be read when it is finished")
            return
        if unreadable:
            cause = f"cannot be read: {getattr(error, 'strerror', '')}; give the agent access to it"
        elif isinstance(error, UnicodeError):
            cause = f"is not {self._options.encoding} text; save it as CSV in that encoding, or set `encoding`"
        elif isinstance(error, BadFileError | UnclearTimesError):
            cause = f"{error}{'; a log needs the source `type: logs`' * ('.log' in self._file.path.suffixes)}"
        else:
            cause = f"cannot be decompressed: {error}; copy it again"
        self.entry.again = unreadable
        # A file that only grows stays bad in the same way, though the message may quote other rows.
        kind = checksum(cause[:12] if cause[0] != '"' else cause[-24:])
        self.entry.refusal = [kind, status.st_size, status.st_mtime_ns]
        if not (told and told[0] == kind and (unreadable or told == self.entry.refusal or told[1] < status.st_size)):
            self._say(cause, alert=True)

    def _say(self, text: str, skipped: int = 0, alert: bool = False) -> None:
        self.notices.append(Notice(printable(f"{self._file.path}: {text}"), skipped=skipped, alert=alert))


class _UnfinishedError(Exception):
    """The file is better read when it is whole."""
