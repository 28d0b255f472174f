import time

import psutil
import pytest
from pydantic import ValidationError
from support.metrics import said, triples

from woodward.plugins import PermanentError, RetryableError
from woodward.plugins.process import run
from woodward.plugins.runner import SourceRunner
from woodward.plugins.sources.command import Command
from woodward.plugins.testing import check_source, poll


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("  42\n", {"value": [42]}),
        ("a 1\r\nqueue.mail-out\t2.5", {"a": [1], "queue.mail-out": [2.5]}),
        ("a=1\nb: 2\nc = 3\n", {"a": [1], "b": [2], "c": [3]}),
        ('depth{queue="a=b: c"} 3\n', {'depth{queue="a=b: c"}': [3]}),
        ('{"a.b",c="d"} 3\n', {'a.b{c="d"}': [3]}),
        ('{"jobs": {"waiting": 3}}', {"jobs.waiting": [3]}),
        ('{"name": "a", "n": 1}\n{"name": "b", "n": 2}\n', {'n{name="a"}': [1], 'n{name="b"}': [2]}),
    ],
)
def test_reads_the_usual_outputs(output, values):
    polled = check_source(Command(command=["printf", "%s", output]))
    assert (polled.values, said(polled)) == (values, "")


def test_timestamps_may_be_seconds_or_milliseconds():
    polled = poll(Command(command=["printf", "a 1 1700000060\nb 2 1700000000000\n"]))
    assert triples(polled) == [(1700000000, "b", 2), (1700000060, "a", 1)]


def test_records_own_offsets_are_passed_on():
    output = '[{"time": "2023-11-15T07:13:20+09:00", "n": 1}, {"time": "2023-11-15T07:14:20+09:00", "n": 2}]'
    [page] = SourceRunner(Command(command=["printf", "%s", output])).pages(None)
    assert page.offsets == [(1700000000, 1700000060, 9 * 3600)]


def test_a_bad_line_is_counted_and_the_rest_kept():
    polled = poll(Command(command=["printf", "warning: low on tea\nsent_total 1\nb 2\n"], counters="b"))
    assert [(r.name, r.counter) for r in polled.readings] == [("sent_total", True), ("b", True)]
    assert [notice.skipped for notice in polled.notices] == [1]


def test_runs_in_the_configs_folder_with_its_variables_and_no_shell(tmp_path):
    script = tmp_path / "count"
    script.write_text('#!/bin/sh\necho "$((${#1} + EXTRA))"\n')
    script.chmod(0o700)
    options = {"command": ["./count", "$(x); *"], "env": {"EXTRA": 100}, "name": "length"}
    assert poll(Command.model_validate(options, context={"folder": tmp_path})).values == {"length": [107]}


def test_a_command_in_one_string_is_refused_with_the_fix():
    with pytest.raises(ValidationError, match="write a list"):
        Command(command="ls | wc -l")


@pytest.mark.parametrize(
    ("command", "error", "message"),
    [
        (["sh", "-c", "echo 1; seq 9000 >&2; echo no disk >&2; exit 3"], RetryableError, "status 3: .*9000 no disk$"),
        (["sh", "-c", "kill -9 $$"], RetryableError, "signal 9"),
        (["no-such-program"], PermanentError, "cannot run no-such-program: No such file"),
        (["yes"], PermanentError, "wrote over 1,000 bytes"),
        (["true"], PermanentError, "printed nothing"),
        (["echo", "all is well"], PermanentError, "found no metrics; line 1 is 'all is well'"),
    ],
)
def test_failures_name_their_cause(command, error, message):
    with pytest.raises(error, match=message):
        poll(Command(command=command, max_output_bytes=1000))


def test_a_timeout_kills_the_programs_children_too(tmp_path):
    source = Command(command=["sh", "-c", "sleep 60 & echo $! > child; wait"], cwd=tmp_path, timeout=0.5)
    with pytest.raises(RetryableError, match="killed after"):
        poll(source)
    child = int((tmp_path / "child").read_text())
    deadline = time.monotonic() + 5
    while _runs(child) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not _runs(child)


def _runs(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_input_larger_than_a_pipe_passes_through_or_may_be_ignored():
    data = bytes(range(256)) * 4000
    assert run(["cat"], stdin=data, seconds=10, most_bytes=len(data)) == data
    assert run(["true"], stdin=data, seconds=10, most_bytes=1) == b""


def test_a_child_left_running_does_not_hold_up_the_result():
    child = psutil.Process(int(run(["sh", "-c", "sleep 60 & echo $!"], seconds=30, most_bytes=100)))
    assert _runs(child.pid)
    child.kill()
