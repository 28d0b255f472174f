"""Each guide is followed as it is written: its files are saved, its commands run, and its output looked for.

Only the outside is changed: addresses lead to servers on loopback, `run` stops once it has caught up, and Prometheus
has a short history. In output, … stands for anything.
"""

import json
import re
import shlex
import subprocess
import time
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

import holidays
import numpy as np
import pytest
from click.testing import CliRunner
from support.exporters import Fleet, prometheus_with
from support.metrics import drop, installed
from support.project import WOODWARD

from woodward.agent.cli import woodward
from woodward.agent.text import iso
from woodward.plugins.testing import Server

GUIDES = Path(__file__).parents[1] / "docs" / "guides"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, kernels):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WOODWARD_CONFIG", "config.yaml")


def cli(*words):
    if words[0] == "run":  # it takes over signals and logging
        done = subprocess.run([*WOODWARD, "run", "--once"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr
    result = CliRunner().invoke(woodward, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def rows(*words):
    return [json.loads(line) for line in cli(*words, "--format", "jsonl").splitlines() if line.startswith("{")]


def follow(name, outside=()):
    """Gives each command's output, in order."""
    text, said = (GUIDES / f"{name}.md").read_text(), []
    for written, here in dict(outside).items():
        assert written in text
        text = text.replace(written, str(here))
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if language == "yaml":
            Path(block.split()[1]).write_text(block)
        for line in block.splitlines():
            if language == "sh":
                program, *words = shlex.split(line, comments=True)
                assert program == "woodward"
                said.append(cli(*(rows("incidents")[-1]["id"] if word == "INCIDENT" else word for word in words)))
            elif language == "text":
                assert re.search(".*".join(map(re.escape, line.split("…"))), "".join(said)), said
    return said


def sent():
    return [json.loads(line) for line in Path("alerts.jsonl").read_text().splitlines()]


def test_every_guide_has_a_test():
    assert {f"test_{page.stem.replace('-', '_')}" for page in GUIDES.iterdir()} <= globals().keys()


def test_host():
    assert "memory_used_percent" in follow("host")[-1]


def test_prometheus(tmp_path):
    fleet = Fleet(time.time() // 60 * 60 - 60.0 * np.arange(120, 0, -1))
    fleet.machine("a:9100")
    (tmp_path / "server").mkdir()
    with prometheus_with(fleet, tmp_path / "server") as url:
        follow("prometheus", {"http://localhost:9090": url})
    assert [bool(row["expected"]) for row in rows("status", "--match", "cpu*")] == [True, True]
    subprocess.run([installed("promtool"), "check", "config", "prometheus.yml"], check=True, capture_output=True)


def test_logs(tmp_path):
    start = time.time() - 7200
    lines = [f"{iso(start + 10 * n)} INFO order {n} took {n % 7} ms\n" for n in range(700)]
    lines[600] = f"{iso(start + 6000)} ERROR connection to 10.0.0.7 refused\n"
    drop(tmp_path / "shop" / "app.log", "".join(lines))
    assert "699" in follow("logs", {"/var/log/shop": tmp_path / "shop"})[0]
    assert rows("status")[0]["readings"] >= 700 and not Path("alerts.jsonl").exists()


def test_daily_export(tmp_path):
    noise, lines = np.random.default_rng(0), ["date,region,orders\n"]
    last = holidays.country_holidays("DE").get_nth_working_day(date.today(), -2)  # noqa: DTZ011  # in any zone
    for day in (last - timedelta(ago) for ago in range(400, -1, -1)):
        for region in "north", "south":
            orders = noise.normal(600 if day.weekday() < 5 else 400, 10)
            orders /= 20 if (day, region) == (last, "north") else 1
            lines.append(f"{day},{region},{orders:.0f}\n")
    drop(tmp_path / "exports" / "2026.csv", "".join(lines))
    follow("daily-export")
    assert [alert["incidents"][0]["series"] for alert in sent()] == ['orders{region="north"}']


def test_pager(monkeypatch):
    with ExitStack() as stack:
        pager, chat, switch = (stack.enter_context(Server()) for _ in range(3))
        for name, value in {"PAGERDUTY_KEY": "k" * 32, "SLACK_URL": chat.url, "HEARTBEAT_URL": switch.url}.items():
            monkeypatch.setenv(name, value)
        follow("pager", {"type: pagerduty": f'type: pagerduty, url: "{pager.url}"'})
    assert [request.json()["event_action"] for request in pager.requests] == ["trigger", "resolve", "trigger"]
    assert pager.requests[-1].json()["links"][0]["href"] == "https://wiki.example.com/shop"
    assert len(chat.requests) >= 3 and switch.requests


def test_noisy_series():
    *_, before, after = follow("noisy-series")
    slow_spell = rows("incidents", "--match", "checkout_ms", "--since", "3d", "--until", "2d")[0]["opened_at"][:10]
    assert slow_spell in before and "orders" in after
    assert not [line for line in after.splitlines() if "checkout_ms" in line and slow_spell in line]


def test_no_alert():
    follow("no-alert")
    assert not rows("incidents", "--open")
