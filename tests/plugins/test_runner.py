import itertools
import sys
import threading
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from woodward.plugins import (
    Batch,
    Checkpoint,
    Context,
    LogLines,
    Notice,
    Notifier,
    PermanentError,
    Reading,
    RetryableError,
    SecretStr,
    Source,
    runner,
)
from woodward.plugins.page import PageBuilder
from woodward.plugins.runner import NotifierRunner, SourceRunner
from woodward.plugins.testing import poll, sample_alert, send

TOKEN = "a-made-up-token"


def plugin(base, method, function, **options):
    namespace = {method: function, "__annotations__": {"token": SecretStr}, "__module__": __name__}
    return type("Faulty", (base,), namespace)(token=TOKEN, **options)


def source(function, **options):
    return plugin(Source, "poll", lambda self, cursor: function(), **options)


def yielding(*items):
    return source(lambda: items)


def until_failure(source, cursor=None):
    pages = []
    with pytest.raises((PermanentError, RetryableError)) as error:
        for page in SourceRunner(source).pages(cursor):
            pages.append(page)
    return pages, error.value


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0.05)


@pytest.fixture
def release():
    yield (event := threading.Event())
    event.set()


def test_what_was_checkpointed_survives_a_failure_that_names_plugin_and_line():
    def items():
        yield from [Reading("a", 1), Checkpoint(1), Reading("a", 2)]
        raise KeyError(TOKEN)

    [page], error = until_failure(source(items))
    assert (page.values.tolist(), page.cursor) == ([1], 1)
    assert str(error) == f"faulty source: KeyError: '***' (at {__file__}:{items.__code__.co_firstlineno + 2})"
    assert (error.__cause__, error.__context__) == (None, None)


def test_a_live_source_that_fails_commits_nothing():
    assert until_failure(source(lambda: (Reading("a", 1 / n) for n in (1, 0))))[0] == []


@pytest.mark.parametrize(
    ("item", "complaint"),
    [
        (None, "yielded a NoneType; yield Reading"),
        ({"a": 1}, "yielded a dict"),
        (Reading(7, 1), "name must be text"),
        (Reading("a", "1"), "value of a must be a number"),
        (Reading("a", None), "value of a must be a number"),
        (Reading("a", 10**400), "bad Reading"),
        (Reading("a", 1, time="2026-01-01"), "seconds since 1970 or a datetime"),
        (Reading("a", 1, time=date(2026, 1, 1)), "seconds since 1970 or a datetime"),
        (Reading("a", 1, time=1767225600000), "not milliseconds"),
        (Reading("a", 1, labels=["x"]), "labels of a must be a dict"),
        (Reading("a", 1, labels={"x": "y" * 5000}), "more than 4096 characters"),
        (Batch("ab", [1, 2]), "series must be a list of text"),
        (Batch(itertools.repeat("a"), [1]), "series must be a list of text"),
        (Batch(["a", ""], [1, 2]), "has no name"),
        (Batch(["a"], [1, 2]), "values have shape"),
        (Batch(["a"], [1], index=[1]), "index must lie between 0 and 0"),
        (Batch(["a"], [1], [np.inf]), "seconds since 1970"),
        (LogLines("one line"), "messages must be a list of text"),
        (LogLines([b"bytes"]), "messages must be a list of text"),
        (LogLines(["x"], levels=["LOUD"]), "levels must be"),
        (Notice("x", skipped="some"), "bad Notice"),
        (Checkpoint({1, 2}), "must be a JSON value"),
        (Checkpoint(float("nan")), "must be a JSON value"),
    ],
)
def test_rubbish_is_named_and_loses_nothing_before_it(item, complaint):
    [page], error = until_failure(yielding(Reading("a", 1), Checkpoint(1), item))
    assert isinstance(error, PermanentError) and page.values.tolist() == [1]
    assert str(error).startswith("faulty source: ") and complaint in str(error)


def test_times_and_numbers_are_taken_as_authors_have_them():
    noon = datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp()
    sample = yielding(
        Reading("a", Decimal("1.5"), datetime.fromisoformat("2026-01-01T13:00")),
        Batch(np.array(["a"]), [2], np.array(["2026-01-01T12:00"], "datetime64[m]")),
        Reading("a", True, np.datetime64("2026-01-01T12:00:00.000000000"), {1: 2}),
        Reading("a", np.float32(4)),
    )
    sample.context = Context(timezone=ZoneInfo("Europe/Berlin"), now=lambda: noon)
    assert [(r.value, r.time) for r in poll(sample).readings] == [(1.5, noon), (2, noon), (1, noon), (4, noon)]


def test_text_that_no_store_would_take_is_spelled_out():
    odd = "caf\udce9\0"
    items = Reading(odd, 1), Batch([odd], [2]), LogLines([odd], labels={"f": odd}), Notice(f"{odd}\n{TOKEN}")
    [page] = SourceRunner(yielding(*items)).pages(None)
    assert set(page.series) == {r'"caf\\udce9\u0000"'}
    assert page.logs[0].messages == [page.logs[0].labels["f"]] == ["caf\\udce9\0"]
    assert page.notices[0].text == "caf\\udce9  ***"


def test_a_source_may_go_on_changing_what_it_yielded():
    def items():
        cursor, values = {"at": 1}, np.ones(1)
        yield from [Batch(["a"], values), Checkpoint(cursor)]
        cursor["at"] = values[0] = 9

    polled = poll(source(items))
    assert (polled.cursor, polled.values) == ({"at": 1}, {"a": [1]})


def test_pages_end_at_checkpoints_keep_their_order_and_part_history_from_the_present():
    def items():
        for i in range(0, 12, 2):
            yield from [Batch(["a"], [i]), Reading("a", i + 1), Checkpoint(i, history=i < 6)]

    pages = [(p.values.tolist(), p.cursor, p.history) for p in SourceRunner(source(items), page_items=4).pages(None)]
    assert pages == [([0, 1, 2, 3], 2, True), ([4, 5], 4, True), ([6, 7, 8, 9], 8, False), ([10, 11], 10, False)]


def test_a_flood_of_notices_is_summed_up():
    notices = poll(yielding(*[Notice("bad row", skipped=1)] * 5000, Notice("last", alert=True))).notices
    assert (len(notices), sum(notice.skipped for notice in notices), notices[-1].alert) == (101, 5000, True)


def test_a_hung_source_holds_one_thread_and_is_used_again_once_it_returns(release):
    calls = []

    def items():
        calls.append(threading.current_thread())
        yield from [Reading("a", 1), Checkpoint(1)]
        release.wait()
        yield from [Reading("a", 2), Checkpoint(2)]

    hung = SourceRunner(source(items, timeout=0.3))
    pages = hung.pages(None)
    assert next(pages).cursor == 1
    with pytest.raises(RetryableError, match=r"faulty source: poll\(\) did not finish within 0.3s"):
        next(pages)
    with pytest.raises(RetryableError, match="an earlier call is still running"):
        next(hung.pages(1))
    release.set()
    calls[0].join()
    assert ([page.cursor for page in hung.pages(1)][-1], len(calls)) == (2, 2)


def test_a_source_that_yields_for_ever_is_stopped_and_keeps_its_progress():
    def items():
        for i in itertools.count(1):
            yield from [Reading("a", i), Checkpoint(i)]

    pages, error = until_failure(source(items, timeout=0.3))
    assert "did not finish within" in str(error)
    assert np.concatenate([page.values for page in pages]).tolist() == list(range(1, pages[-1].cursor + 1))


def test_a_page_that_is_being_cut_as_the_deadline_falls_is_kept(monkeypatch):
    take = PageBuilder.take

    def slow_take(*arguments):
        time.sleep(0.4)
        return take(*arguments)

    monkeypatch.setattr(PageBuilder, "take", slow_take)
    pages = SourceRunner(source(lambda: [Reading("a", 1), Checkpoint(1)], timeout=0.2)).pages(None)
    assert next(pages).values.tolist() == [1]
    with pytest.raises(RetryableError, match="did not finish"):
        next(pages)


@pytest.mark.parametrize("item", [Reading("a", 1), LogLines(["x" * 99_999]), Batch([], []), Notice("x")])
def test_one_that_never_checkpoints_is_stopped_before_it_fills_the_memory(item, monkeypatch):
    monkeypatch.setattr(runner, "MOST_UNCOMMITTED_BYTES", 2**20)
    assert "over 1 MB without a Checkpoint" in str(until_failure(source(lambda: itertools.repeat(item)))[1])


def test_only_a_finite_source_gets_its_time_again_at_each_checkpoint():
    def deadlines(finite):
        def items(self, cursor):
            for i in range(3):
                yield from [Reading("deadline", self.context.deadline), Checkpoint(i)]

        return set(poll(type("Long", (Source,), {"poll": items, "finite": finite})()).values["deadline"])

    assert (len(deadlines(True)), len(deadlines(False))) == (3, 1)


def test_leaving_early_runs_the_sources_cleanup_without_waiting_on_it_for_ever(release):
    cleaned = threading.Event()

    def items():
        try:
            yield from [Checkpoint(1), Checkpoint(2)]
        finally:
            cleaned.set()
            release.wait()

    pages = SourceRunner(source(items, timeout=0.3), page_items=0).pages(None)
    next(pages)
    pages.close()
    assert cleaned.wait(5)


async def asynchronous(*arguments): ...


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError


def raising(error):
    def function(*arguments):
        raise error

    return function


@pytest.mark.parametrize(
    ("function", "complaint"), [(lambda: None, "returned a NoneType; it must yield"), (asynchronous, "is async")]
)
def test_a_poll_that_cannot_be_read_is_explained(function, complaint):
    with pytest.raises(PermanentError, match=complaint):
        poll(source(function))


@pytest.mark.parametrize(
    ("function", "kind", "complaint"),
    [
        (asynchronous, PermanentError, r"send\(\) is async"),
        (lambda self, alert: (yield), PermanentError, r".* remove the yield"),
        (lambda self, alert: False, RetryableError, ".* returned False"),
        (lambda self, alert: sys.exit(0), RetryableError, "SystemExit"),
        (lambda self: None, RetryableError, "TypeError: .* positional"),
        (raising(UnprintableError()), RetryableError, r"UnprintableError: \(no message\)"),
        (raising(PermanentError(f"\x1b[2J\n{TOKEN}{'x' * 9999}")), PermanentError, r" \[2J \*\*\*x{900,999}…$"),
    ],
)
def test_a_send_that_did_not_deliver_never_passes_for_one_that_did(function, kind, complaint):
    with pytest.raises(kind, match=f"^faulty notifier: {complaint}"):
        send(plugin(Notifier, "send", function))


@pytest.mark.parametrize(("given", "taken"), [(7, 7), ("7", 7), (-1, 0), ("soon", None), (float("nan"), None)])
def test_a_wait_is_passed_on_as_seconds_or_not_at_all(given, taken):
    with pytest.raises(RetryableError) as error:
        send(plugin(Notifier, "send", raising(RetryableError("busy", given))))
    assert error.value.retry_after == taken


def test_a_hung_notifier_does_not_hold_up_another(release):
    hung, got = NotifierRunner(plugin(Notifier, "send", lambda self, alert: release.wait(), timeout=0.05)), []
    with pytest.raises(RetryableError, match=r"faulty notifier: send\(\) did not finish"):
        hung.send(sample_alert())
    send(plugin(Notifier, "send", lambda self, alert: got.append(alert)))
    assert len(got) == 1
