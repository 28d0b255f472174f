"""Reads what is new in one file: all of it, or, if the file is bad, none."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import tzinfo
from typing import IO

from ... import Notice
from ..numbers import NumberReader
from ..times import TimeReader, UnclearTimesError
from .folder import LONGEST_COPY_SECONDS, File
from .header import Table, find_table
from .ledger import Entry, checksum
from .merge import Merge
from .options import BadFileError, TableOptions
from .roles import assign_roles
from .rows import RowReader, SeriesNumbers
from .text import COMPRESSED, DAMAGED, blocks, grid_of, head_of, open_text, resume

# A last line that looks cut short is left until the file has been still for this long.
PATIENCE_SECONDS = 60.0
# Copies and buffered writers stop at multiples of this; a finished file seldom does.
_BUFFER_BYTES = 4096
_FEWEST_TO_COMPARE = 8
# With this many bad rows, and fewer good ones, someone must be told.
_MANY_BAD_ROWS = 20


class Intake:
    """The readings of one poll."""

    def __init__(self, options: TableOptions, zone: tzinfo, is_patient: bool) -> None:
        self.options, self.zone, self.is_patient = options, zone, is_patient
        self.merge, self.series = Merge(), SeriesNumbers()
        self.passes: list[File] = []
        """The file of each pass, by the number that its readings carry."""


class FileReader:
    """After `read`, `entry` is what to remember of the file and `notices` what to say about it."""

    def __init__(self, file: File, before: Entry, intake: Intake) -> None:
        self._file, self._before, self._intake, self._options = file, before, intake, intake.options
        self.entry = replace(before, stamp=file.stamp, again=False, waiting_since=None, refusal=None)
        self.notices: list[Notice] = []
        self._learned: tuple[bool | None, str | None] = (None, None)
        self._guessed = False

    def read(self) -> Iterator[None]:
        """Add the file's readings to the intake, pausing after each block."""
        first, unread = len(self._intake.passes), replace(self.entry)
        try:
            yield from self._pass()
            if self._guessed:
                self._intake.merge.discard(first)
                self.notices.clear()
                yield from self._pass()
        except _UnfinishedError:
            self._drop(first, unread)
            self._wait()
        except (BadFileError, UnclearTimesError, UnicodeError, OSError, *DAMAGED) as error:
            self._drop(first, unread)
            self._refuse(error)
        yield

    @property
    def _is_fresh(self) -> bool:
        return self._intake.is_patient and self._file.age < PATIENCE_SECONDS

    def _drop(self, first: int, unread: Entry) -> None:
        for number in range(first, len(self._intake.passes)):
            self._intake.merge.discard(number)
        self.entry, self.notices = unread, []

    def _pass(self) -> Iterator[None]:
        number, entry = len(self._intake.passes), self.entry
        self._intake.passes.append(self._file)
        with open_text(self._file.path, self._options.encoding) as text:
            table = self._table(text)
            if table is None:
                if not self._before.stamp:
                    self._say("has no rows yet")
                entry.characters = entry.checksum = 0
                return
            position = resume(text, self._before.characters, self._before.checksum)
            start, whole = replace(position), not position.characters
            if whole:
                position.advance("".join(text.readline() for _ in range(table.first_line)))
            rows = self._row_reader(table, whole)
            entry.ended, earlier = True, ""
            for block, complete in blocks(text):
                if not complete:
                    entry.ended, block = block.endswith("\n"), block.removesuffix("\n") + "\n"
                    doubted = (not whole and self._before.ended) or _ends_early(earlier, block, table.delimiter)
                    entry.again = self._is_cut_short(block, table, rows, doubted)
                    if entry.again:
                        entry.ended = not whole and self._before.ended
                        break
                records = rows.read(block, position.lines)
                records["file"] = number
                self._intake.merge.add(records)
                position.advance(earlier := block)
                yield
        if whole and not rows.in_order and self._may_wait():
            raise _UnfinishedError  # its oldest rows may be still to come
        self._conclude(table, rows, whole)
        position = start if rows.clock.in_repeated_hour else position
        entry.characters, entry.checksum = position.characters, position.checksum

    def _table(self, text: IO[str]) -> Table | None:
        options, head = self._options, head_of(text)
        told = TimeReader(self._intake.zone, options.time_format) if options.time_format else None
        lines, _, rest = head.rpartition("\n")
        if rest and lines and self._is_fresh:
            # The first row may have been cut short, and then says nothing about the file.
            try:
                table = find_table(head, options, told)
            except BadFileError:
                table = find_table(lines, options, told)
            self.entry.again = table is None or (all(not row[-1] for row in table.rows) and len(table.rows) < 2)
            return None if self.entry.again else table
        return find_table(head, options, told)

    def _row_reader(self, table: Table, whole: bool) -> RowReader:
        options, intake, name = self._options, self._intake, self._file.path
        day_first, decimal = self._learned
        if not whole and not self._guessed:
            day_first, decimal = self._before.day_first, self._before.decimal
        times = TimeReader(intake.zone, table.time_format, options.day_first)
        if options.day_first is None:
            times.day_first = day_first
        roles = assign_roles(table, options)
        if not self._before.characters:
            for remark in roles.remarks:
                self._say(remark)
        stem = name.with_suffix("").stem if name.suffix.lower() in COMPRESSED else name.stem
        labels = {options.file_label: _printable(stem)} if options.file_label else {}
        numbers = NumberReader(options.decimal, decimal)
        return RowReader(table, roles, times, numbers, intake.zone, intake.series, labels)

    def _is_cut_short(self, last: str, table: Table, rows: RowReader, doubted: bool) -> bool:
        """Whether a last row without a line end is to be left for later."""
        if self._file.is_being_written():
            return True
        short = any(
            len(row) < rows.needed for _, row in grid_of(last, table.delimiter, len(table.names), rows.needed).misfits
        )
        stalled = self._file.status.st_size % _BUFFER_BYTES == 0
        return self._is_fresh and (doubted or short or stalled)

    def _conclude(self, table: Table, rows: RowReader, whole: bool) -> None:
        times, numbers = rows.times, rows.numbers
        times.check_settled()
        # Semicolons are the sign of a country with decimal commas, and commas of one without.
        for separator in {",": "", ";": ".,"}.get(table.delimiter, ","):
            if numbers.mark is None and (doubt := numbers.doubts.get(separator)):
                raise BadFileError(f'"{doubt}" may have a fraction or thousands; set `decimal` to "." or ","')
        self._learned = self.entry.day_first, self.entry.decimal = times.day_first, numbers.mark
        self._guessed = bool((times.doubt and times.day_first) or (numbers.doubts and numbers.mark == ","))
        if rows.bad and not self._guessed:
            faults = "; ".join(f"line {line}: {cause}" for line, cause in rows.faults)
            more = f"; and {rows.bad - len(rows.faults):,} more" if rows.bad > len(rows.faults) else ""
            if whole and not rows.good:
                fix = "; set `time_format`" if "not a time" in faults else ""
                raise BadFileError(f"has no row that can be read: {faults}{more}{fix}")
            counted = f"{rows.bad:,} bad row{'s' * (rows.bad != 1)}"
            self._say(f"{counted}: {faults}{more}", rows.bad, alert=rows.bad >= max(rows.good, _MANY_BAD_ROWS))

    def _may_wait(self) -> bool:
        waited = time.time() - (self._before.waiting_since or time.time())
        return waited < LONGEST_COPY_SECONDS and self._file.is_being_written()

    def _wait(self) -> None:
        self.entry.again, self.entry.waiting_since = True, self._before.waiting_since or time.time()
        if not self._before.waiting_since:
            self._say("is still being written, and will be read when it is finished")

    def _refuse(self, error: Exception) -> None:
        status, told = self._file.status, self._before.refusal
        unreadable = isinstance(error, OSError) and error.errno is not None
        if isinstance(error, FileNotFoundError) and not self._file.path.is_symlink():
            return
        if not unreadable and not told and self._may_wait():
            self._wait()
            return
        if unreadable:
            cause = f"cannot be read: {getattr(error, 'strerror', '')}; give the agent access to it"
        elif isinstance(error, UnicodeError):
            cause = f"is not {self._options.encoding} text; save it as CSV in that encoding, or set `encoding`"
        elif isinstance(error, BadFileError | UnclearTimesError):
            cause = str(error)
        else:
            cause = f"cannot be decompressed: {error}; copy it again"
        self.entry.again = unreadable
        # A file that only grows stays bad in the same way, though the message may quote other rows.
        kind = checksum(cause[:12] if cause[0] != '"' else cause[-24:])
        self.entry.refusal = [kind, status.st_size, status.st_mtime_ns]
        if not (told and told[0] == kind and (unreadable or told == self.entry.refusal or told[1] < status.st_size)):
            self._say(cause, alert=True)

    def _say(self, text: str, skipped: int = 0, alert: bool = False) -> None:
        self.notices.append(Notice(_printable(f"{self._file.path}: {text}"), skipped=skipped, alert=alert))


class _UnfinishedError(Exception):
    """The file is better read when it is whole."""


def _ends_early(earlier: str, last: str, delimiter: str) -> bool:
    """Whether the last row's last cell is shorter than that of any row just before, as a number cut in two is."""
    lines = [*earlier[-_BUFFER_BYTES:].splitlines()[1:], last.strip()]
    *lengths, own = (len(line.rpartition(delimiter)[2]) for line in lines)
    return len(lengths) >= _FEWEST_TO_COMPARE and own < min(lengths)


def _printable(text: str) -> str:
    """File names need not be text, and cells may hold anything."""
    return "".join(character if character.isprintable() else "?" for character in text)
