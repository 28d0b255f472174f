"""The manual says what the code does."""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import pytest
import yaml

from woodward.agent.cli import woodward
from woodward.agent.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        if page.parent.name != "guides" and page.name != "plugins.md"  # these are run by tests of their own
        for number, block in enumerate(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text()))
    ]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_generated_pages_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "docs" / "generate.py", tmp_path], check=True)
    current = {page.name: page.read_text() == (ROOT / "docs" / page.name).read_text() for page in tmp_path.iterdir()}
    assert current and all(current.values()), f"run `make docs`: {current}"


def test_every_option_has_a_meaning():
    assert [line for line in (ROOT / "docs" / "options.md").read_text().splitlines() if line.endswith("|  |")] == []


@pytest.mark.parametrize("text", blocks("yaml"))
def test_configs_are_valid(text, tmp_path, monkeypatch):
    given = yaml.safe_load(text)
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "https://example.com/0123456789abcdef" if re.search("URL|HOOK", name) else "0" * 32)
    for name in re.findall(r"\$\{(?:file|credential):([^}]+)\}", text):
        text = text.replace(name, f"secret-{Path(name).name}")
        (tmp_path / f"secret-{Path(name).name}").write_text("https://example.com/x" if "url" in name else "0" * 32)
    if "source" in given:
        text = "monitors:\n  m:\n" + textwrap.indent(text, "    ")
    elif "monitors" not in given:
        text += "monitors: {m: {source: {type: host}}}\n"
    (tmp_path / "config.yaml").write_text(text)
    assert load_config(tmp_path / "config.yaml").sources


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    unknown = []
    for line in re.findall(r"(?m)(?:^|`)woodward ([a-z][^`|\n#]*)", page.read_text()):
        command, words = woodward, line.split()
        while isinstance(command, click.Group) and words and words[0] in command.commands:
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        if command is woodward or set(re.findall(r"(?<![\w-])--[a-z-]+", line)) - options:
            unknown.append(line)
    assert unknown == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    assert [page for page in PAGES[1:] if f"({page.relative_to(index.parent)})" not in index.read_text()] == [index]


def test_every_metric_is_documented_and_the_rules_are_valid():
    code = "".join((ROOT / "agent" / name).read_text() for name in ("daemon/metrics.py", "web/series_metrics.py"))
    metrics = set(re.findall(r'"(woodward_\w+)"', code))
    rules = ROOT / "packaging" / "prometheus-rules.yaml"
    for path, relation in (ROOT / "docs/operating.md", set.__eq__), (rules, set.__le__):
        assert relation(
            {name.removesuffix("_total") for name in re.findall(r"woodward_\w+", path.read_text())}, metrics
        )
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    subprocess.run(["promtool", "check", "rules", rules], check=True, capture_output=True)
