import json
import time
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner
from support.exporters import Fleet, prometheus_with
from support.postgres import free_port
from support.project import Project

from woodward.agent.cli import woodward
from woodward.agent.cli.init import PRESETS
from woodward.agent.config import load_config
from woodward.agent.setup import prometheus as presets
from woodward.plugins.testing import Reply, Server, poll


@pytest.fixture(scope="module")
def now():
    return time.time() // 60 * 60


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, now):
    """`lost` has been down for an hour. `gone` was, until it was taken out 20 minutes ago, and so was `deleted`."""
    fleet = Fleet(minutes := now - 60.0 * np.arange(90, -1, -1))
    fleet.machine("a:9100")
    fleet.service("api", "http_requests_total", "code", "http_request_duration_seconds")
    fleet.service("java", "http_server_requests_seconds_count", "status", "http_server_requests_seconds")
    fleet.service("mesh", "istio_requests_total", "response_code", "istio_request_duration_milliseconds", 1000)
    fleet.service("flask", "http_requests_total", "status", "http_request_duration_seconds")
    fleet.counter("http_client_requests_total", 7, {"job": "java", "code": "200"})
    fleet.service("control", "apiserver_request_total", "code", "apiserver_request_duration_seconds")
    fleet.counter("http_requests_total", 0.01, {"job": "idle", "code": "500"})
    fleet.deployment("cart")
    fleet.deployment("deleted", available=0)
    for name in "lost", "gone":
        fleet.series[f'up{{job="node",instance="{name}"}}'] = (minutes < now - 3600) * 1.0
    for key, values in fleet.series.items():
        if "gone" in key or "deleted" in key:
            values[-20:] = np.nan
    with prometheus_with(fleet, tmp_path_factory.mktemp("prometheus")) as url:
        yield url


def init(folder, *words):
    return CliRunner().invoke(woodward, ["init", "-c", str(folder / "config.yaml"), *words], catch_exceptions=False)


def latest(config, monitor):
    source = config.sources[monitor].make()
    source.backfill = 300
    return {key: values[-1] for key, values in poll(source).values.items()}


def test_only_what_the_server_has_is_written_and_requests_are_found_by_any_name(prometheus, tmp_path):
    assert "node-exporter: 9 series" in init(tmp_path, "--prometheus", prometheus).stdout
    config = load_config(tmp_path / "config.yaml")
    assert list(config.monitors) == ["targets", "node-exporter", "kubernetes", "requests"]
    wanted = {"requests": 50, "errors_percent": 2, "latency_p95_seconds": 0.925}
    jobs = "api", "flask", "java", "mesh"
    wanted = {f'{name}{{job="{job}"}}': value for name, value in wanted.items() for job in jobs}
    wanted |= {'requests{job="idle"}': 0.01, 'errors_percent{job="idle"}': 10}
    assert latest(config, "requests") == pytest.approx(wanted, rel=0.3)
    disks = {key: value for key, value in latest(config, "node-exporter").items() if "mountpoint" in key}
    assert list(disks.values()) == pytest.approx([40, 10])
    assert latest(config, "kubernetes")['cpu{container="cart",namespace="shop"}'] == pytest.approx(0.6, rel=0.3)


def test_a_dead_target_alerts_and_what_is_removed_closes_its_incident(prometheus, now, tmp_path):
    with Project(tmp_path) as project:
        project.path.unlink()
        init(tmp_path, "--prometheus", prometheus)
        project.path.write_text(project.path.read_text().replace("15d", "30m").replace("state/alerts", "alerts"))
        for project.now in now - 60 * np.arange(45.0, -1, -15):
            project.poll()
        found = {row["series"]: row for row in project.store.incidents.find(without_minor=True)}
        assert {key: (row["severity"], bool(row["resolved_at"])) for key, row in found.items()} == {
            'up{instance="lost",job="node"}': ("critical", False),
            'up{instance="gone",job="node"}': ("critical", True),
            'unavailable_replicas_percent{deployment="deleted",namespace="shop"}': ("critical", True),
        }
        assert {alert["kind"] for alert in project.alerts()} <= {"opened", "updated", "resolved"}


def test_a_query_without_series_goes_with_its_rule_and_many_series_take_a_longer_step(prometheus, monkeypatch):
    whole = presets.preset("node-exporter")
    monkeypatch.setattr(presets, "preset", lambda _: whole.replace("node_filesystem_files_free", "nothing"))
    monkeypatch.setattr(presets, "MOST_BY_THE_MINUTE", 7)
    text, series = presets.fitted("node-exporter", presets.server_at(prometheus))
    assert (series, whole.count("\n") - text.count("\n")) == (8, 4)
    assert "inodes" not in text and "step: 5m" in text


def test_every_preset_can_be_written_unseen_and_is_valid_promql(prometheus, now, tmp_path):
    init(tmp_path, *(f"--preset={name}" for name in PRESETS))
    config = load_config(tmp_path / "config.yaml")
    assert tuple(config.monitors) == PRESETS
    for monitor in config.monitors.values():
        assert [rule.match["series"] for rule in monitor.rules] == list(monitor.source["queries"])
        for query in monitor.source["queries"].values():
            presets.server_at(prometheus).evaluate(query, now, now, 60, [])


def test_a_password_stays_out_of_the_config(prometheus, tmp_path):
    url = prometheus.replace("//", "//me:hunter2@")
    said = init(tmp_path, "--prometheus", url).output
    assert "hunter2" not in said + (tmp_path / "config.yaml").read_text()
    assert (tmp_path / "prometheus-url").stat().st_mode & 0o777 == 0o600
    assert load_config(tmp_path / "config.yaml").monitors["targets"].source["url"] == url


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("localhost:9090", "not a URL"),
        ("http://127.0.0.1:{port}", "no answer from"),
        (Reply(401), "401"),
        (Reply(body="<html>"), "not JSON"),
        (Reply(body=json.dumps({"status": "success", "data": {"result": []}})), "no targets"),
    ],
)
def test_a_server_that_cannot_be_used_leaves_nothing_behind(answer, cause, tmp_path):
    with ExitStack() as stack:
        url = (
            answer.format(port=free_port())
            if isinstance(answer, str)
            else stack.enter_context(Server(lambda _: answer)).url
        )
        result = init(tmp_path, "--prometheus", url)
    assert result.exit_code == 1 and cause in result.stderr
    assert not list(tmp_path.iterdir())
