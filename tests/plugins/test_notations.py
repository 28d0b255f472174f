"""Series keys, durations, paths and secrets."""

import json
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote, urlencode

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from woodward.plugins import Duration, Options, SecretStr, parse_series, series_key
from woodward.plugins.options import format_duration, parse_duration
from woodward.plugins.secrets import scrub, secrets_of

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
awkward = st.text('ab é{}",=\\\n\0', max_size=6)


@quick
@given(awkward, st.dictionaries(awkward, awkward, max_size=3))
def test_a_key_gives_back_its_name_and_labels_in_whatever_order_they_came(name, labels):
    key = series_key(name, labels)
    assert parse_series(key) == (name, labels)
    assert key == series_key(name, dict(reversed(labels.items()))) and key.isprintable()


@quick
@given(st.text('a{}",=\\', max_size=12))
@example('a{b="\\udce9"}')
def test_any_text_parses_to_a_series_that_can_be_stored(text):
    name, labels = parse_series(text)
    assert json.dumps([name, labels], ensure_ascii=False).encode()
    assert parse_series(series_key(name, labels)) == (name, labels)


def test_keys_are_in_prometheus_notation():
    assert series_key("disk_used", {"mount": "/", "disk": 1}) == 'disk_used{disk="1",mount="/"}'


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (90, 90),
        ("1h30m", 5400),
        ("3 days", 259200),
        ("250ms", 0.25),
        ("1.5 hrs", 5400),
        (1e-5, 1e-5),
        (timedelta(1), 86400),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "5 months", "5M", "-5s", -1.0, "1h30", True, None, "nan", float("inf"), "9" * 400]
)
def test_what_is_no_duration_is_refused(text):
    class Waits(Options):
        wait: Duration

    with pytest.raises(ValidationError):
        Waits(wait=text)


@quick
@given(st.floats(0, 1e9))
@example(1e-5)
def test_a_duration_as_shown_reads_back_closely(seconds):
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds, rel=0.05, abs=0.001)


def test_relative_paths_start_at_the_configs_folder_wherever_they_are():
    class Inner(Options):
        path: Path = Path("default")

    class Outer(Options):
        inner: Inner
        named: dict[str, tuple[Path, ...]]

    outer = Outer.model_validate({"inner": {}, "named": {"a": ["b", "/c", "~/d"]}}, context={"folder": Path("/w")})
    assert (outer.inner.path, outer.named["a"]) == (Path("/w/default"), (Path("/w/b"), Path("/c"), Path.home() / "d"))
    with pytest.raises(ValidationError, match="no home folder"):
        Inner(path="~no-such-user/x")


@quick
@given(st.text("QZ é/+%'\"\\\n&", max_size=8).map(lambda middle: f"QZ{middle}ZQ"))
def test_a_secret_is_removed_however_it_was_quoted(secret):
    forms = [secret, repr(secret), repr(secret.encode()), json.dumps(secret), quote(secret), urlencode({"k": secret})]
    assert not {"Q", "Z"} & set(scrub(" ; ".join(forms), [secret]))


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("https://h.example/services/T1/abcdefghijklmn", "h.example: no abcdefghijklmn", "h.example: no ***"),
        ("https://h.example/a?api_key=short", "bad key short", "bad key ***"),
        ("postgresql://me:p%40ss@db/x", "password p@ss failed", "password *** failed"),
        ("Bearer abc123", "abc123 expired", "*** expired"),
        ("", "redis://me:unknown@db", "redis://me:***@db"),
        ("1", "line 1", "line 1"),
    ],
)
def test_the_private_parts_of_a_secret_are_removed_and_the_rest_is_kept(secret, text, shown):
    assert scrub(text, [secret]) == shown


def test_secrets_are_found_at_any_depth():
    class Login(Options):
        name: str
        password: SecretStr

    class Many(Options):
        logins: dict[str, list[Login]]

    assert list(secrets_of(Many(logins={"a": [{"name": "me", "password": "hunter2"}]}))) == ["hunter2"]
