import json
import subprocess
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal

import pytest
from click.testing import CliRunner
from pydantic import AfterValidator, Field

from woodward.agent.cli.plugins import plugins
from woodward.agent.config import load_config
from woodward.plugins import Duration, Options, SecretStr
from woodward.plugins.describe import options_of, summary
from woodward.plugins.discovery import Catalog


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(plugins, arguments, catch_exceptions=False)


def test_options_are_described_in_users_words():
    class Colour(Enum):
        RED = "red"
        BLUE = "blue"

    Rate = Annotated[str, AfterValidator(str.strip)]

    class Rule(Options):
        above: float = 2.0
        rules: "list[Rule]" = Field(default=[])

    class Model(Options):
        wait: Duration = Field(default=90, gt=0)
        """How long
        to wait."""
        path: Path
        pause: Duration | Literal["never"] | None = None
        token: SecretStr = SecretStr("built-in-token")
        colours: list[Colour] = Field(default_factory=lambda: [Colour.RED])
        rate: Rate = "1/week"
        rules: list[Rule] = Field(default=[], alias="with")

    options = options_of(Model, words={Rate: "rate"})
    assert [(o.name, o.type, o.default) for o in options] == [
        ("path", "path", None),
        ("wait", "duration", "1m30s"),
        ("pause", "duration or never", None),
        ("token", "secret", None),
        ("colours", "list of red or blue", "[red]"),
        ("rate", "rate", "1/week"),
        ("with", "list of options", None),
        ("with[].above", "number", "2"),
        ("with[].rules", "list of options", None),
    ]
    assert (options[0].required, options[1].required, options[1].doc) == (True, False, "How long to wait.")


def test_every_built_in_notifier_documents_itself_and_each_option():
    catalog = Catalog()
    classes = [catalog.load("notifier", found.name) for found in catalog if found.kind == "notifier"]
    assert len(classes) >= 9 and all(map(summary, classes))
    assert [(each, option.name) for each in classes for option in options_of(each) if not option.doc] == []


def test_a_plugins_options_are_shown():
    output = " ".join(run("pagerduty").output.split())
    assert "pagerduty: notifier, built in" in output and "routing_key secret required" in output
    assert "min_severity info, warning or critical critical Only incidents" in output
    assert 'did you mean "pagerduty"' in run("pagerdooty").output


def test_the_list_has_origins_and_works_while_the_config_is_wrong_about_a_plugin(tmp_path):
    run("new", "source", "mine")
    Path("my_plugins/bad.py").write_text("import not_installed")
    Path("w.yaml").write_text("plugin_dirs: [my_plugins]\nmonitors: {m: {source: {type: mine, pth: '${NOT_SET}'}}}")
    result = run("-c", "w.yaml", "--format", "jsonl")
    origins = {row["name"]: row["origin"] for row in map(json.loads, result.stdout.splitlines())}
    assert (origins["slack"], origins["mine"]) == ("built in", str(tmp_path / "my_plugins/mine.py"))
    assert "bad.py:1: cannot be imported" in result.stderr
    assert "The file to read." in run("mine", "-c", "w.yaml").output


def test_new_plugins_pass_their_tests_and_run_with_the_config_that_was_printed(monkeypatch):
    source, notifier = run("new", "source", "queue").output, run("new", "notifier", "Team-chat").output
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "my_plugins"], capture_output=True, text=True)
    assert "4 passed" in tests.stdout
    monkeypatch.setenv("CHAT_URL", "http://127.0.0.1:1")
    lines = [*source.partition("config:\n")[2].splitlines(), *notifier.splitlines()[-2:]]
    Path("w.yaml").write_text("\n".join(lines))
    config = load_config(Path("w.yaml"))
    assert (list(config.sources), list(config.notifiers), config.unusable) == (["queue"], ["team_chat"], [])


@pytest.mark.parametrize("existing", ["my_plugins/mine.py", "my_plugins/tests/test_mine.py"])
def test_new_overwrites_nothing_and_leaves_no_half(existing):
    Path(existing).parent.mkdir(parents=True)
    Path(existing).write_text("# mine")
    result = run("new", "source", "mine")
    assert result.exit_code == 1 and "already exists" in result.output
    assert [(str(path), path.read_text()) for path in Path().rglob("*.py")] == [(existing, "# mine")]


@pytest.mark.parametrize("name", ["../up", "9lives", "source", "none", "csv", ""])
def test_new_refuses_a_name_that_would_not_work(name):
    assert run("new", "source", name).exit_code == 1
    assert not list(Path().iterdir())
