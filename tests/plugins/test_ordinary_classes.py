from __future__ import annotations

import re
import sqlite3
import threading
import warnings
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import pytest
from pydantic import ValidationError

from woodward.plugins import Duration, Notifier, Reading, SecretStr, Source
from woodward.plugins.testing import poll


class Quiet(Source):
    def poll(self, cursor):
        return []


def test_constants_helpers_and_state_work_as_in_any_class():
    class Busy(Source):
        SCALE = 10
        pattern = re.compile(r"\d+")
        _LOCK = threading.Lock()
        Error = KeyError
        local = True

        path: Path
        token: SecretStr | None = None
        connection: sqlite3.Connection | None = None

        @staticmethod
        def double(value):
            return 2 * value

        @cached_property
        def seen(self):
            return []

        def poll(self, cursor):
            with Busy._LOCK:
                self.polls = getattr(self, "polls", 0) + 1
                self._last = self.connection = None
                self.seen.append(self.pattern.findall("a1"))
            yield Reading("n", self.double(self.polls * self.SCALE))

    source = Busy(path="x", token=123456)
    assert [poll(source).values for _ in range(2)] == [{"n": [20]}, {"n": [40]}]
    assert (Busy.SCALE, Busy.local, Quiet.local, len(source.seen)) == (10, True, False, 2)
    assert source.token.get_secret_value() == "123456"
    with pytest.raises(ValidationError, match="SCALE"):
        Busy(path="x", SCALE=3)


def test_an_inherited_option_takes_a_new_default_without_an_annotation():
    class Slow(Notifier):
        timeout = "2m"
        min_severity = "warning"

        def send(self, alert): ...

    class Slower(Slow): ...

    assert (Slow().timeout, Slow().min_severity, Slow(timeout="5s").timeout) == (120, "warning", 5)
    assert (Slower().timeout, Quiet().timeout) == (120, 30)


def test_options_may_be_named_like_pydantics_methods():
    with warnings.catch_warnings():
        warnings.simplefilter("error")

        class Table(Quiet):
            schema: str
            json: bool = False
            copy: int = 1
            fields: list[str] = []  # noqa: RUF012 (each instance gets a copy)
            model_name: str = "m"
            timeout: int = 5

    table = Table(schema="public", json=True)
    assert (table.schema, table.json, table.copy, table.timeout) == ("public", True, 1, 5)
    with pytest.raises(ValidationError, match="schema\n  Field required"):
        Table()


class Bare(Quiet):
    path: Path

    def __init__(self):
        self.made = [self.path]


class CallsSuper(Quiet):
    path: Path

    def __init__(self, **options):
        super().__init__(**options)
        self.made = [self.path]


class Named(Quiet):
    path: Path
    wait: Duration = 60

    def __init__(self, path, wait=1):
        super().__init__()
        self.path, self.made = path, [path] * int(wait / 60)


class Inherits(Bare):
    def __init__(self):
        super().__init__()
        self.made = list(self.made)


@pytest.mark.parametrize("plugin", [Bare, CallsSuper, Named, Inherits])
def test_init_runs_once_the_options_are_set_and_paths_are_anchored(plugin):
    assert plugin.model_validate({"path": "x"}, context={"folder": Path("/etc/w")}).made == [Path("/etc/w/x")]
    assert plugin(path="x").made == [Path("x")]


def test_an_init_parameter_that_is_no_option_says_how_to_declare_it():
    with pytest.raises(TypeError, match=r"declare it in the class body, as in `host: str`"):

        class Db(Quiet):
            def __init__(self, host):
                self.host = host


@pytest.mark.parametrize("name", ["context", "close", "poll", "type"])
def test_an_option_that_the_agent_needs_is_refused_by_name(name):
    with pytest.raises(TypeError, match=f"option named `{name}`.*rename it"):
        type("Kube", (Quiet,), {"__annotations__": {name: str}})


def test_a_dataclass_is_told_to_drop_the_decorator():
    with pytest.raises(TypeError, match="remove @dataclass from Decorated"):

        @dataclass
        class Decorated(Quiet):
            path: Path


def test_a_timeout_that_is_not_seconds_is_refused():
    class Odd(Quiet):
        timeout: timedelta | None = None

    with pytest.raises(ValidationError, match="declare it as a Duration, or rename yours"):
        Odd()
