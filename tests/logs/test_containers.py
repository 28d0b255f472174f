import gzip
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import logs as made_up
from support.logs import MONDAY, append, source

from woodward.plugins.testing import check_source, poll

STAMP = "2026-03-02T00:00:01.500000000Z"
TRACE = ["ERROR gone", "Traceback (most recent call last):", '  File "a.py", line 1', "KeyError: 7"]


def cri(text, stream="stdout", partial=False):
    return f"{STAMP} {stream} {'P' if partial else 'F'} {text}\n"


def docker(text, stream="stdout", partial=False, time=STAMP):
    return json.dumps({"log": text + "\n" * (not partial), "stream": stream, "time": time}, separators=",:") + "\n"


def spaced(*arguments, **options):
    return json.dumps(json.loads(docker(*arguments, **options))) + "\n"


either_envelope = pytest.mark.parametrize("wrap", [cri, docker, spaced])


def read(path, text, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    append(path, text)
    return poll(source(path, MONDAY + 60, **options))


@either_envelope
@pytest.mark.parametrize("format", ["dated", "syslog", "access", "json", "logfmt"])
def test_the_inner_line_is_read_like_any_other_at_the_envelopes_time(tmp_path, wrap, format):
    text = made_up.text(format, 50)
    bare, wrapped = read(tmp_path / "a.log", text), read(tmp_path / "b.log", "".join(map(wrap, text.splitlines())))
    assert [vars(line) for line in wrapped.lines] == [vars(line) | {"time": MONDAY + 1.5} for line in bare.lines]


@either_envelope
def test_a_stack_trace_stays_whole_among_the_other_streams_lines(tmp_path, wrap):
    text = "".join(wrap(line, "stderr") + wrap("INFO up") for line in TRACE)
    assert read(tmp_path / "a.log", text * 3000).messages.count("\n".join(TRACE)) == 3000


@either_envelope
@pytest.mark.parametrize("seed", range(12))
def test_a_split_line_is_one_entry_wherever_polls_and_rotations_fall(tmp_path, wrap, seed):
    rng, path, cursor, found = random.Random(seed), tmp_path / "0.log", None, []
    records = []
    for number in range(4):
        records += [wrap('{"msg": "lo', partial=True), wrap(f"aside {number}", "stderr"), wrap("ng ", partial=True)]
        records += [wrap(f'{number}", "level": "error"}}')]
    for place, record in enumerate(records):
        if place == 1 + seed:
            path.rename(tmp_path / "0.log.20260302-000001")
        append(path, record)
        if rng.random() < 0.5 or record is records[-1]:
            polled = poll(source(path, MONDAY + 60), cursor)
            cursor, found = polled.cursor, found + polled.messages
    assert found == [f"{word} {number}" for number in range(4) for word in ("aside", "long")]
    assert '"lo' not in json.dumps(cursor)


@pytest.mark.parametrize("polls", [1, 2])
def test_a_containers_last_words_are_not_joined_to_what_it_says_after_a_restart(tmp_path, polls):
    records = [docker("up") + docker("out of ", partial=True) + docker("memory", partial=True)]
    records += [docker("up", time="2026-03-02T00:00:09Z")]
    cursor, found = None, []
    for text in records if polls == 2 else ["".join(records)]:
        append(tmp_path / "a.log", text)
        polled = poll(source(tmp_path / "a.log", MONDAY + 60), cursor)
        cursor, found = polled.cursor, found + [(line.message, line.time - MONDAY) for line in polled.lines]
    assert found == [("up", 1.5), ("out of memory", 1.5), ("up", 9)]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.tuples(st.text('an\\"\r\n\0é,:}', max_size=5), st.sampled_from(["stdout", "stderr"]), st.booleans()))
)
def test_dockers_records_are_read_alike_however_their_json_is_spaced(records):
    one, other = (source("a.log").parser().parse("".join(wrap(*each) for each in records)) for wrap in (docker, spaced))
    assert (one.messages, one.lines.tolist()) == (other.messages, other.lines.tolist())


def test_restarts_within_split_lines_lose_and_repeat_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("woodward.plugins.sources.logs.source.CHUNK", 2048)
    text = "".join(cri("a", partial=True) + cri("b", partial=True) + cri(f" {n}") for n in range(100))
    cut = text.index(cri(" 50"))
    (tmp_path / "0.log.1.gz").write_bytes(gzip.compress(text[:cut].encode()))
    (tmp_path / "0.log").write_text(text[cut:])
    assert check_source(source(tmp_path / "0.log", MONDAY + 60)).messages == [f"ab {n}" for n in range(100)]


@pytest.mark.parametrize("path", ["pods/shop_web-7d_0a1b/app/0.log.1", f"containers/web-7d_shop_app-{'0a' * 32}.log"])
def test_a_kubernetes_path_gives_labels_among_which_one_may_choose(tmp_path, path):
    [line] = read(tmp_path / path, cri("up")).lines
    assert line.labels == {"namespace": "shop", "pod": "web-7d", "container": "app"}
    [line] = read(tmp_path / path, "", labels=["container", "stream"]).lines
    assert line.labels == {"container": "app", "stream": "stdout"}


def test_a_docker_container_is_labelled_by_its_name_or_else_its_id(tmp_path):
    path = tmp_path / f"{'0a' * 32}-json.log"
    assert read(path, docker("up")).lines[0].labels == {"container": "0a" * 6}
    (tmp_path / "config.v2.json").write_text('{"Name": "/web"}')
    assert read(path, "").lines[0].labels == {"container": "web"}


def test_options_that_describe_the_envelope_still_apply(tmp_path):
    assert read(tmp_path / "a.log", cri("up"), pattern=r"\S+ (?P<message>.*)").messages == ["stdout F up"]
    polled = read(tmp_path / "b.log", docker("up"), format="json")
    assert (polled.messages, polled.notices) == (["up"], [])


def test_a_comment_between_envelopes_is_dropped_and_one_within_is_kept(tmp_path):
    assert read(tmp_path / "a.log", f"{docker('up')}# cut\n{docker('# step 2')}").messages == ["up", "# step 2"]
