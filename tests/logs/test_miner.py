import gzip
import json
import random
import re

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import logs as made_up

from woodward.agent.cli.templates import templates
from woodward.agent.errors import UserError
from woodward.agent.series.logs.miner import OTHER, Miner


def mined(messages, miner=None):
    miner = miner or Miner()
    return [miner.template_of(row) for row in miner.mine(messages).tolist()]


def texts(*messages):
    miner = Miner()
    return [miner.text(template) for template in dict.fromkeys(mined(messages, miner))]


@pytest.mark.parametrize(
    ("message", "template"),
    [
        ("took 12.5 ms for order-77", "took <*> for <*>"),
        ("from 10.0.0.1:443 and fe80::abcd:ef via aa:bb:cc:dd:ee:ff now", "from <*> and <*> via <*> now"),
        ("mail to josé.smith@example.org bounced", "mail to <*> bounced"),
        ("lookup of db.example.com failed", "lookup of <*> failed"),
        ('login user=alice name="Alice \\" Smith" role = admin', "login user=<*> name=<*> role = <*>"),
        ('got {"name": "Alice Smith"}', 'got {"name": <*>}'),
        ("sent Authorization: Bearer abcXYZ", "sent Authorization: <*> <*>"),
        ("bad password: hunter and password=ab,cd and token:swordfish", "bad password: <*> and <*> and <*>"),
        ("ran mysql --password hunter --no-token -v now", "ran mysql --password <*> --no-token -v now"),
        ("""password "hunter" and secret: 'a swordfish' refused""", "password <*> and secret: <*> <*> refused"),
        ("key sk_live_QwErTyUiOpAsDfGh or deadbeefcafe or xkcdqwrtzpl", "key <*> or <*> or <*>"),
        ("open /home/alice/notes or C:\\Users\\alice", "open <*> or C:<*>"),
        ("GET https://bob:pw@host/a?b=c done", "GET https:<*> done"),
        ("I/O error in getUserByIdOrThrow at Sun Jul 17 15:09:16 2005", "I/O error in getUserByIdOrThrow at <*>"),
        ("set role => admin  and\tmore ", "set role =<*> <*> and more"),
        ("read 1, 2, 3 as 4 5 6 7 and 8 9", "read <*> as <*> and <*> <*>"),
        ("x " * 90 + "\nKeyError: y", "x " * 78 + "| KeyError"),
        ("用户123登录", "用户 <*> 登录"),
        ("gone\nTraceback\n  x = 'secret'\nKeyError: 'alice'", "gone | KeyError"),
    ],
)
def test_a_template_seen_once_holds_no_values(message, template):
    miner = Miner()
    assert miner.text(mined([message], miner)[0]) == template
    assert not re.search("alice|hunter|swordfish|example", json.dumps(miner.dump()), re.IGNORECASE)


@settings(derandomize=True, deadline=None)
@given(st.text("7o#é", max_size=23))
def test_exactly_the_words_with_digits_are_masked(message):
    assert texts(message) == [re.sub(r"\w*7\w*", "<*>", message)]


PIECES = [*"a7 =\"'\\\n\r\0\1\2\3.:/\ud800用", "token", "KeyError", "failed ", "Jan ", "x " * 79, "用😀" * 500]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=1))
def test_any_text_is_mined_alike_alone_and_matches_its_saved_pattern(messages):
    whole, single = Miner(), Miner()
    rows = whole.mine(messages).tolist()
    assert [single.mine([message])[0] for message in messages] == rows
    single.load(made_up.through_json(single.dump()))
    assert single.mine(messages).tolist() == rows
    assert single.dump() == whole.dump()


def test_more_kinds_than_the_tables_first_hold_are_all_kept():
    rng, miner = random.Random(0), Miner(20_000)
    messages = [" ".join(made_up.word(rng) for _ in range(20)) for _ in range(10_000)]
    assert [miner.text(template) for template in mined(messages * 2, miner)] == messages * 2


def test_a_word_becomes_a_value_once_enough_messages_differ_in_it():
    messages = [f"queue {name} is drained" for name in ("mail", "sms", "push", "fax")]
    assert texts(*messages[:3]) == messages[:3]
    assert texts(*messages) == ["queue <*> is drained"]
    assert texts("closed for user ann", "closed for user bob") == ["closed for user <*>"]


def test_a_name_before_a_colon_and_many_words_at_once_become_values_too():
    rng = random.Random(0)
    queues = [f"queue {made_up.word(rng)}: drained in time" for _ in range(30)]
    assert texts(*queues[:29]) == queues[:29]
    assert texts(*queues) == ["queue <*> drained in time"]
    sentence = "job {} ran {} on {} for {} by {} at {}"
    jobs = [sentence.format(*(made_up.word(rng) for _ in range(6))) for _ in range(4)]
    assert texts(*jobs) == [sentence.replace("{}", "<*>")]


def test_outcomes_and_causes_stay_apart():
    events = [f"nightly backup job {what}" for what in ("started", "paused", "resumed", "finished")]
    assert texts(*events) == events
    names = [f"result of check is {name}" for name in ("red", "green", "blue", "grey", "failed")]
    assert texts(*names) == ["result of check is <*>", "result of check is failed"]
    assert len(texts(*(f"request gone\n  at x\n{name}Error: y" for name in "ABCDEFGHIJKLMN"))) == 14


WORDS = ["user", "ann", "bob", "cy", "di", "7", "is", "failed", "a.com"]
MESSAGES = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=2), max_size=60).map(
    lambda rows: [f"job of {' '.join(row)} ran well" for row in rows]
)


@settings(derandomize=True, deadline=None)
@given(MESSAGES, st.integers(1, 20), st.sampled_from([10, 100]))
def test_batches_restarts_and_replays_change_nothing(messages, step, most):
    whole, pieces, replayed = Miner(most), Miner(most), Miner(most)
    rows, again = whole.mine(messages).tolist(), []
    for start in range(0, len(messages), step):
        again += pieces.mine(messages[start : start + step]).tolist()
        pieces.load(made_up.through_json(pieces.dump()))
    for change in whole.changes * 2:
        replayed.apply(change)
    assert again == rows
    assert pieces.dump() == replayed.dump() == whole.dump()
    # Merged or not, every message still matches what it matched.
    assert replayed.mine(messages).tolist() == rows


def test_a_full_miner_keeps_what_it_knows():
    rng, miner = random.Random(0), Miner(10)
    found = mined([made_up.word(rng) for _ in range(15)], miner)
    assert len(miner.templates) == 10
    assert found[10:] == [OTHER] * 5


def run(*arguments):
    return CliRunner().invoke(templates, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("format", ["dated", "syslog", "json", "logfmt"])
def test_the_command_finds_the_kinds_of_message(tmp_path, format):
    (tmp_path / "app.log.gz").write_bytes(gzip.compress(made_up.text(format, 1000).rstrip().encode()))
    rows = [json.loads(row) for row in run(tmp_path / "app.log.gz", "--format", "jsonl").output.splitlines()]
    assert len(rows) == 6
    assert sum(row["count"] for row in rows) == 1000
    assert rows[0]["template"].endswith("Handled request <*> from <*> in <*>")
    assert "2026-03-02T00:00:00Z" in [row["first_seen"] for row in rows]


def test_the_command_gives_each_line_its_final_template(tmp_path):
    (tmp_path / "app.log").write_text("bye to user ann\n\nERROR gone\n  at x\nbye to user bob\n")
    table = [row.split(None, 2) for row in run(tmp_path / "app.log", "--lines").output.splitlines()[1:]]
    assert [(row[0], row[2]) for row in table] == [
        ("1", "bye to user <*>"),
        ("3", "ERROR gone"),
        ("5", "bye to user <*>"),
    ]


def test_the_command_names_what_is_wrong(tmp_path):
    (tmp_path / "app.log").write_text("hello", encoding="utf-16")
    assert "no named group" in run(tmp_path / "app.log", "--pattern", "x").output
    with pytest.raises(UserError, match="UTF-16"):
        run(tmp_path / "app.log")
