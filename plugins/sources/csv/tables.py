"""Reads the tables of one file in turn, a block at a time, and keeps count of what they do not give."""

from collections.abc import Iterator
from datetime import tzinfo

import numpy as np

from ...items import OffsetSpan
from ..numbers import NumberReader, Units
from ..times import TimeReader
from .cursor import Entry
from .folder import File
from .header import DELIMITERS, Table, find_table, spread
from .merge import RECORD, Merge
from .openings import Opening, openings
from .options import BadFileError, TableOptions
from .roles import assign_roles
from .rows import Dated, RowReader, SeriesNumbers
from .text import COMPRESSED, Position, Row, head_of, open_text, printable, rows_of, tidy

# Each different header costs a look at the top of its table.
MOST_TABLES = 200
SHOWN_ROWS = 3


class Intake:
    """The readings of one poll."""

    def __init__(self, options: TableOptions, zone: tzinfo, is_patient: bool, units: Units) -> None:
        self.options, self.zone, self.is_patient, self.units = options, zone, is_patient, units
        self.merge, self.series = Merge(options.aggregate or "mean"), SeriesNumbers()
        self.passes: list[File] = []
        """The file of each pass, by the number that its readings carry."""
        self.offsets: list[OffsetSpan] = []


class Tables:
    """One pass over a file. `learned` says how its dates and numbers are spelled, if that is known."""

    def __init__(self, file: File, intake: Intake, learned: Entry) -> None:
        self._path, self._intake, self._options = file.path, intake, intake.options
        self._day_first, self._number = learned.day_first, len(intake.passes)
        intake.passes.append(file)
        self.numbers = NumberReader(self._options.decimal, learned.decimal, intake.units)
        self.times: dict[str, TimeReader] = {}
        self.readers: dict[tuple[str, ...], RowReader | None] = {}
        """By header; None for a table that cannot be read."""
        self.rows: RowReader | None = None
        self.start = 0
        """How many characters come before the table that `rows` reads."""
        self.refusals: list[tuple[int, BadFileError]] = []
        self.faults: list[tuple[int, str]] = []
        """The first few bad rows, each with its line and cause."""
        self.good = self.bad = 0
        self._earlier = np.empty(0, RECORD)
        self._aside = False
        """The rows are those of a table without times, after which the one before may go on."""

    def find(self, head: str, start: int) -> Table | None:
        told = self._options.time_format
        return find_table(head, self._options, TimeReader(self._intake.zone, told) if told else None, not start)

    def begin(self, table: Table) -> None:
        try:
            self.rows = self.readers[_key(table.header)] = self._reader(table)
        except BadFileError as error:
            self.refusals.append((table.first_line, error))

    def _reader(self, table: Table) -> RowReader:
        options, intake, path = self._options, self._intake, self._path
        if (times := self.times.get(table.time_format)) is None:
            # Windows' Performance Monitor puts the month first in every country.
            told = False if table.names[0].startswith("(PDH-") and options.day_first is None else options.day_first
            times = self.times[table.time_format] = TimeReader(intake.zone, table.time_format, told)
            times.day_first = self._day_first if told is None else told
        stem = path.with_suffix("").stem if path.suffix.lower() in COMPRESSED else path.stem
        labels = {options.file_label: printable(stem)} if options.file_label else {}
        return RowReader(table, assign_roles(table, options), times, self.numbers, intake.zone, intake.series, labels)

    def recall(self, tail: str, block: str) -> None:
        """Before the first `block` that was appended, find the rows in `tail` that may share a time with its own."""
        if rows := self.rows:
            rows.values(np.array(spread(rows.table.rows), object).reshape(-1, len(rows.table.names)))  # for its units
            new = rows_of(block.split("\n", 100)[:-1], rows.table.delimiter)
            stamps = [cell for _, row in new if len(row) >= rows.needed and (cell := row[rows.table.time[0]].strip())]
            if found := [at for stamp in {*stamps[:1], *sorted(stamps)[:1]} if (at := tail.find(stamp)) >= 0]:
                self._earlier = rows.read(rows.dated(tail[tail.rfind("\n", 0, min(found)) + 1 :] + "\n"))[0]

    def read(self, block: str, position: Position) -> Iterator[None]:
        """Advance `position` through the block, but not over a header that has no rows yet."""
        if dated := self.rows and self.rows.dated(block):
            strays = sorted((line, row) for line, row, _ in dated.strays)
        else:
            strays = rows_of(block.split("\n")[:-1], self._options.delimiter or max(DELIMITERS, key=block.count))
        opened, done = list(openings(strays, self._options)), 0
        lines = [f"{line}\n" for line in block.split("\n")[:-1]] if opened else []
        for opening in opened:
            self._add("".join(lines[done : opening.start]), position)
            done = opening.start
            if (entered := self._enter(opening, position, last := opening.end == len(lines))) is None and last:
                return
            if entered:
                position.advance("".join(lines[done : opening.end]))
                done = opening.end
            yield
        self._add("".join(lines[done:]) if opened else block, position, None if opened else dated)
        yield

    def _enter(self, opening: Opening, position: Position, last: bool) -> bool | None:
        """Whether a table does start here; None if that cannot be told yet."""
        key, now = _key(opening.header), self.rows and self.rows.table
        if key not in self.readers:
            if len(self.readers) + len(self.refusals) >= MOST_TABLES:
                raise BadFileError(f"has over {MOST_TABLES} different headers; save each table as its own file")
            try:
                with open_text(self._path, self._options.encoding) as text:
                    if (table := self.find(head_of(text, position.characters), position.characters)) is None:
                        return None
                # A remark of several cells may stand between the rows of one table.
                if now and not opening.certain and (len(table.names), table.time) == (len(now.names), now.time):
                    name = table.names[table.time[0]]
                    if not table.header or name != now.names[now.time[0]]:
                        return False
                self.readers[key] = self._reader(table)
            except BadFileError as error:
                if last and not opening.certain:
                    return False
                self.refusals.append((position.lines + opening.end - opening.start, error))
                if now and not opening.certain:
                    self._aside = True
                    return True
                self.readers[key] = None
        self._aside = False
        if self.readers[key] is not self.rows:
            self.rows, self.start = self.readers[key], position.characters
        return True

    def _add(self, text: str, position: Position, dated: Dated | None = None) -> None:
        if self.rows and text:
            records, good, faults = self.rows.read(dated or self.rows.dated(text))
            if len(self._earlier):
                old, new = (each["time"] + 1j * each["series"] for each in (self._earlier, records))
                shared = np.isin(old, new)
                records, self._earlier = np.concatenate([self._earlier[shared], records]), self._earlier[~shared]
            self._aside &= not good
            faults = {} if self._aside else faults
            records["file"] = self._number
            self._intake.merge.add(records)
            self.good, self.bad = self.good + good, self.bad + len(faults)
            shown = sorted(faults)[: SHOWN_ROWS - len(self.faults)]
            self.faults += [(position.lines + line + 1, faults[line]) for line in shown]
        position.advance(text)


def _key(header: Row) -> tuple[str, ...]:
    return tuple(tidy(cell).casefold() for cell in header)
