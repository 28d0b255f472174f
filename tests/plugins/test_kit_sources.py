import itertools
import logging
import subprocess
import sys

import pytest

from woodward.plugins import Batch, Checkpoint, LogLines, Notice, PermanentError, Reading, SecretStr, Source
from woodward.plugins.testing import Line, check_source, poll

ROWS = 20


def source_of(poll, **options):
    """A source whose `poll` is this function."""
    hints = {"token": SecretStr | None}
    return type("Rows", (Source,), {"poll": poll, "token": None, "__annotations__": hints})(**options)


def row(i):
    return Reading("rows", i % 3, time=1000.0 + i)


def sound(self, cursor):
    for i in range(cursor or 0, ROWS):
        yield row(i)
        yield Checkpoint(i + 1)


def one_page_a_poll(self, cursor):
    yield from itertools.islice(sound(self, cursor), 6)


def checkpoints_first_without_moving(self, cursor):
    yield Checkpoint(cursor)
    yield from sound(self, cursor)


def waits_a_poll(self, cursor):
    if getattr(self, "waited", False):
        yield from sound(self, cursor)
    self.waited = True


def with_a_gauge(self, cursor):
    yield Reading("up", 1)
    yield Checkpoint(cursor)
    yield from sound(self, cursor)


def identical_lines(self, cursor):
    for i in range(cursor or 0, ROWS):
        yield LogLines(["ping"])
        yield Checkpoint(i + 1)


def counts_polls_in_its_cursor(self, cursor):
    done, polls = cursor or (0, 0)
    for i in range(done, ROWS):
        yield row(i)
        yield Checkpoint([i + 1, polls])
    yield Checkpoint([ROWS, polls + 1])


@pytest.mark.parametrize(
    "poll",
    [
        sound,
        one_page_a_poll,
        checkpoints_first_without_moving,
        waits_a_poll,
        with_a_gauge,
        identical_lines,
        counts_polls_in_its_cursor,
    ],
)
def test_a_sound_source_passes_and_all_of_it_is_returned(poll):
    polled = check_source(source_of(poll))
    assert len(polled.values.get("rows", polled.lines)) == ROWS


def checkpoints_ahead(self, cursor):
    for i in range(cursor or 0, ROWS):
        yield Checkpoint(i + 1)
        yield row(i)
    yield Checkpoint(ROWS)


def skips_at_one_checkpoint(self, cursor):
    yield from sound(self, 14 if cursor == 13 else cursor)


def rereads_the_last_row(self, cursor):
    yield from sound(self, cursor and cursor - 1)


def ignores_the_cursor(self, cursor):
    yield from sound(self, None)


def keeps_its_place_in_memory(self, cursor):
    for i in range(getattr(self, "place", 0), ROWS):
        self.place = i + 1
        yield row(i)
        yield Checkpoint(i + 1)


def forgets_the_last_checkpoint(self, cursor):
    yield from sound(self, cursor)
    yield row(ROWS)


def sums_in_memory(self, cursor):
    for i in range(cursor or 0, ROWS):
        self.total = getattr(self, "total", 0) + 1
        yield Reading("total", self.total, time=1000.0 + i)
        yield Checkpoint(i + 1)


def lines_without_checkpoints(self, cursor):
    if not hasattr(self, "done"):
        self.done = True
        yield LogLines(["started"])


def names_series_for_the_instance(self, cursor, numbers=itertools.count()):  # noqa: B008 (shared on purpose)
    self.number = getattr(self, "number", None) or next(numbers) + 1
    yield Reading("up", 1, labels={"instance": self.number})


def never_ends(self, cursor):
    yield row(cursor or 0)
    yield Checkpoint((cursor or 0) + 1)


def logs_its_token(self, cursor):
    logging.getLogger(__name__).debug("using %s", self.token.get_secret_value())
    yield from sound(self, cursor)


def stores_its_token(self, cursor):
    if cursor is None:
        yield row(0)
        yield Checkpoint(f"/next?key={self.token.get_secret_value()}")


@pytest.mark.parametrize(
    ("poll", "complaint"),
    [
        (checkpoints_ahead, "gap: "),
        (skips_at_one_checkpoint, "gap: .* rows = 1.0 at 1013.0"),
        (rereads_the_last_row, "repeat: .* at 1019.0 again"),
        (ignores_the_cursor, "repeat: "),
        (keeps_its_place_in_memory, "repeat: |gap: "),
        (forgets_the_last_checkpoint, "gap: .* after the last Checkpoint"),
        (sums_in_memory, "gap: "),
        (lines_without_checkpoints, "repeat: .*started.* yield a Checkpoint"),
        (names_series_for_the_instance, "a restart changes the series"),
        (never_ends, "has not caught up"),
        (lambda self, cursor: [], "nothing to check"),
        (logs_its_token, "a secret appears in the log: using <the secret>"),
        (stores_its_token, "a secret appears in a cursor"),
    ],
)
def test_a_faulty_source_fails(poll, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_source(source_of(poll, token="hunter2-hunter2"))


def test_overlap_allows_repeated_readings_but_not_gaps():
    def overlapping(self, cursor):
        yield from [row(cursor - 1)] if cursor else []
        yield from sound(self, cursor)
        yield Checkpoint(ROWS)

    with pytest.raises(AssertionError, match="repeat"):
        check_source(source_of(overlapping))
    assert check_source(source_of(overlapping), overlap=True).cursor == ROWS
    with pytest.raises(AssertionError, match="gap"):
        check_source(source_of(skips_at_one_checkpoint), overlap=True)


def test_a_live_source_passes_although_its_values_change():
    values = itertools.count()
    assert check_source(source_of(lambda self, cursor: [Reading("load", next(values))])).values == {"load": [0.0]}


def test_every_instance_is_closed():
    open_now = set()

    class Connected(Source):
        def poll(self, cursor):
            open_now.add(id(self))
            return sound(self, cursor)

        def close(self):
            open_now.discard(id(self))

    assert check_source(Connected).cursor == ROWS
    assert not open_now


def test_poll_takes_every_kind_of_item_apart():
    def everything(self, cursor):
        yield Batch(['a{x="1"}', "b"], [1, float("nan")], 5.0, counter=[True, False])
        yield Checkpoint(1, history=True)
        yield LogLines(["up", "down"], [6, 7], levels=["info", None], fields={"ms": [3, float("nan")]})
        yield Notice("two rows skipped", skipped=2)
        yield Checkpoint({"at": 2})
        yield Reading("dropped", 1)

    polled = poll(source_of(everything))
    assert polled.readings == polled.history == [Reading("a", 1.0, 5.0, {"x": "1"}, counter=True)]
    assert polled.lines == [Line("up", 6.0, "info", fields={"ms": 3.0}), Line("down", 7.0)]
    assert (polled.notices, polled.not_finite) == ([Notice("two rows skipped", skipped=2)], 1)
    assert polled.cursor == {"at": 2}


def test_poll_keeps_the_cursor_when_nothing_is_new_and_raises_the_agents_error():
    assert poll(source_of(sound), ROWS).cursor == ROWS
    with pytest.raises(PermanentError, match="rows source: yielded a tuple"):
        poll(source_of(lambda self, cursor: [("rows", 1)]))


def test_the_kit_and_the_notifiers_import_no_test_framework_and_nothing_heavy():
    names = ["alertmanager", "apprise", "command", "email", "file", "log", "pagerduty", "slack", "webhook"]
    code = f"""
import importlib, sys, woodward.plugins.testing
for name in {names}: importlib.import_module("woodward.plugins.notifiers." + name)
print(sorted({{"pytest", "apprise", "jinja2", "numba", "sqlalchemy", "woodward.agent"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
