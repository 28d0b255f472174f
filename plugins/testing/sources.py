"""Restarts a source at each of its checkpoints, and looks for what is then lost or read twice."""

import contextlib
import copy
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from ..base import Source
from ..items import Batch, Checkpoint, Item, LogLines, Reading
from ..keys import series_key
from ..page import Page
from ..runner import SourceRunner
from .leaks import Leaks, no_leaks
from .polling import Polled, gathered

# A source may take a poll or two to trust that a file is complete, so one empty poll does not mean caught up.
IDLE_POLLS = 3
MOST_POLLS = 1000
# Reading on to the end from every checkpoint would take quadratic time, so that is done from this many.
FULL_RESTARTS = 8


class _Datum(NamedTuple):
    series: str
    """Empty for a log line."""
    content: float | str
    time: float | None
    """None if the source gave none."""

    def __str__(self) -> str:
        what = f"{self.series} = {self.content}" if self.series else f"the line {self.content!s:.200}"
        return what if self.time is None else f"{what} at {self.time}"


def check_source(
    source: Source | Callable[[], Source], cursor: Any = None, *, overlap: bool = False, secrets: Iterable[str] = ()
) -> Polled:
    """Raise AssertionError if a restart would lose or repeat data, or a secret leaks. Return all that was read.

    The source is read from `cursor` until it has caught up, and then again by a new instance after every checkpoint,
    so its data must stand still meanwhile, as `context.now()` does. New instances get the same options, or come from
    a function if you pass one.
    With `overlap`, readings that carry a time may repeat, since the agent ignores them the second time.
    A live source must give the same series after a restart, and no log line twice.
    """
    with no_leaks(secrets) as leaks:
        return _Check((lambda: _fresh(source)) if isinstance(source, Source) else source, leaks, overlap).run(cursor)


class _Check:
    def __init__(self, make: Callable[[], Source], leaks: Leaks, overlap: bool) -> None:
        self._make, self._leaks, self._overlap = make, leaks, overlap
        self._now: float | None = None
        self._checkpoints = False
        self._unsaved = 0
        self._gauges: set[_Datum] = set()
        """Readings of the present, which come with every poll although the cursor stands still."""

    def run(self, cursor: Any) -> Polled:
        with self._started() as runner:
            pages = self._to_the_end(runner, cursor)
        whole, expected = gathered(pages, cursor), self._data(pages)
        if not (whole.readings or whole.lines):
            said = "; ".join(dict.fromkeys(notice.text for notice in whole.notices)) or "give it data"
            raise AssertionError(f"the source gave no readings or lines, so there is nothing to check; {said}")
        self._leaks.said += [("a cursor, which is stored", json.dumps(page.cursor)) for page in pages]
        self._leaks.said += [("a series' name or labels", key) for key in {datum.series for datum in expected}]
        if not self._checkpoints:
            self._check_live()
            return whole
        for datum, count in expected.items():
            if count > 1 and datum.series and datum.time is not None and not self._overlap:
                raise AssertionError(f"repeat: {datum} came {count} times; if that is meant, pass overlap=True")
        # A cursor that holds the time of day moves for ever, so the restarts need a bound of their own.
        stepped = self._restarting(cursor, most=2 * len(pages) + IDLE_POLLS)
        self._compare(expected, self._data(stepped), "when restarted at every checkpoint")
        for i in range(0, len(pages), -(-len(pages) // FULL_RESTARTS)):
            with self._started() as runner:
                rest = self._to_the_end(runner, pages[i].cursor)
            self._compare(expected, self._data(pages[: i + 1] + rest), f"after a restart at {_shown(pages[i].cursor)}")
        return whole

    @contextlib.contextmanager
    def _started(self, clock_runs: bool = False) -> Iterator[SourceRunner]:
        """A new instance, with a page for each checkpoint. The clock stands still, so that runs can be compared."""
        source = self._make()
        self._leaks.watch(source)
        now = self._now = source.context.now() if self._now is None else self._now
        source.context = replace(source.context, now=source.context.now if clock_runs else lambda: now)
        poll = source.poll
        source.poll = lambda cursor: self._watched(items) if isinstance(items := poll(cursor), Iterable) else items
        runner = SourceRunner(source, page_items=0)
        yield runner
        runner.close()

    def _watched(self, items: Iterable[Item]) -> Iterator[Item]:
        self._unsaved = 0
        for item in items:
            yield item
            if isinstance(item, Checkpoint):
                self._checkpoints, self._unsaved = True, 0
            elif isinstance(item, Batch | LogLines):
                self._unsaved += len(item.messages) if isinstance(item, LogLines) else np.size(item.values)
            elif isinstance(item, Reading):
                self._unsaved += 1

    def _to_the_end(self, runner: SourceRunner, cursor: Any) -> list[Page]:
        pages: list[Page] = []
        seen: set[_Datum] = set()
        idle = 0
        for _ in range(MOST_POLLS):
            new = list(runner.pages(cursor))
            data = self._data(new)
            if not self._checkpoints and cursor is None and data:
                return new
            moved = bool(new) and new[-1].cursor != cursor
            if not moved:
                self._gauges.update(datum for datum in data if datum.series and datum.time is None)
            for datum in data.keys() & seen:
                # Past a new checkpoint, the same line or value may well be a new one.
                if not moved and not self._may_repeat(datum):
                    raise AssertionError(f"repeat: the poll from {_shown(cursor)} gave {datum} again")
            idle = 0 if data and moved else idle + 1
            pages, cursor = pages + new, new[-1].cursor if new else cursor
            seen.update(data)
            if idle == IDLE_POLLS:
                if self._unsaved:
                    raise AssertionError(
                        f"gap: {self._unsaved} items come after the last Checkpoint, and are never committed; "
                        "end the poll with a Checkpoint"
                    )
                return pages
        raise AssertionError(f"the source has not caught up after {MOST_POLLS} polls; give it data that ends")

    def _restarting(self, cursor: Any, most: int) -> list[Page]:
        """Everything, read by instances that each stop at the first checkpoint that gets anywhere."""
        pages: list[Page] = []
        visited = {json.dumps(cursor)}
        for _ in range(most):
            with self._started() as runner:
                new = self._one_step(runner, cursor)
            pages += new
            if not new or new[-1].cursor == cursor:
                break
            if (reached := json.dumps(new[-1].cursor)) in visited:
                raise AssertionError(f"repeat: a restart at {_shown(cursor)} goes back to {_shown(new[-1].cursor)}")
            visited.add(reached)
            cursor = new[-1].cursor
        return pages

    def _one_step(self, runner: SourceRunner, cursor: Any) -> list[Page]:
        pages: list[Page] = []
        for _ in range(IDLE_POLLS):
            with contextlib.closing(runner.pages(cursor)) as polled:
                for page in polled:
                    pages.append(page)
                    if page.cursor != cursor:
                        return pages
        return pages

    def _check_live(self) -> None:
        lives: list[Counter[_Datum]] = []
        for _ in range(2):
            with self._started(clock_runs=True) as runner:
                lives.append(self._data(page for _ in range(2) for page in runner.pages(None)))
        first, second = ({str(datum.content) for datum in life if not datum.series} for life in lives)
        if repeated := first & second:
            raise AssertionError(f"repeat: the line {min(repeated):.200} comes again on restart; yield a Checkpoint")
        first, second = ({datum.series for datum in life if datum.series} for life in lives)
        if first != second:
            raise AssertionError(f"gap: a restart changes the series, such as {min(first ^ second)}; keep names stable")

    def _compare(self, expected: Counter[_Datum], found: Counter[_Datum], when: str) -> None:
        if lost := [datum for datum in expected - found if not (found[datum] and self._may_repeat(datum))]:
            raise AssertionError(f"gap: {when}, {len(lost)} items were lost, such as {lost[0]}")
        if extra := [datum for datum in found - expected if not (expected[datum] and self._may_repeat(datum))]:
            kind = "repeat" if expected[extra[0]] else "difference"
            raise AssertionError(f"{kind}: {when}, there were {len(extra)} items too many, such as {extra[0]}")

    def _may_repeat(self, datum: _Datum) -> bool:
        return bool(datum.series) and (datum in self._gauges if datum.time is None else self._overlap)

    def _data(self, pages: Iterable[Page]) -> Counter[_Datum]:
        polled = gathered(pages)
        rows = [(series_key(r.name, r.labels), r.value, cast(float, r.time)) for r in polled.readings]
        lines = [("", f"{line.message!r} {line.labels or ''}".strip(), line.time) for line in polled.lines]
        return Counter(_Datum(key, what, None if time == self._now else time) for key, what, time in [*rows, *lines])


def _fresh(source: Source) -> Source:
    options = {name: getattr(source, name) for name in source.model_fields_set}
    fresh = type(source).model_validate(copy.deepcopy(options), by_name=True)
    fresh.context = source.context
    return fresh


def _shown(cursor: Any) -> str:
    return f"Checkpoint({json.dumps(cursor):.200})"
