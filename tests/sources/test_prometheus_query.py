import subprocess
import time

import pytest
from pydantic import ValidationError
from support.metrics import installed, said, serving, triples, within

from woodward.plugins import PermanentError, RetryableError
from woodward.plugins.sources import prometheus_query
from woodward.plugins.sources.prometheus_query import PrometheusQuery
from woodward.plugins.testing import Reply, Server, check_source, poll

# Four hours of minutes, recent enough to be within any retention.
START, MINUTES = (int(time.time()) // 7200 - 6) * 7200, 240
BOTH = ['depth{queue="a"}', 'depth{queue="b"}']


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    lines = [f"{key} {n} {START + 60 * n}\n" for key in [*BOTH, "sent_total"] for n in range(MINUTES)]
    (folder / "history").write_text("".join(lines) + "# EOF\n")
    (folder / "config.yml").write_text("{}")
    load = [installed("promtool"), "tsdb", "create-blocks-from", "openmetrics", folder / "history", folder / "data"]
    subprocess.run(load, check=True, capture_output=True)
    places = [f"--config.file={folder / 'config.yml'}", f"--storage.tsdb.path={folder / 'data'}"]
    with serving("prometheus", *places, "--query.max-samples=5000", ready="/-/ready") as url:
        yield url


def source(url, minute, every=60, **options):
    """A source whose newest reading is that of `minute`."""
    now = START + 60 * (minute + 1) + 7
    return within(PrometheusQuery(url=url, **options), name="jobs", every=every, now=lambda: now)


def test_history_is_learned_at_first_start_and_downtime_is_caught_up_as_news(prometheus):
    first = poll(source(prometheus, 99, query="depth"))
    assert triples(first) == [(START + 60 * n, key, n) for n in range(100) for key in BOTH]
    assert first.history == first.readings
    assert not poll(source(prometheus, 99, query="depth"), first.cursor).readings
    later = poll(source(prometheus, 200, query="depth"), first.cursor)
    assert (later.values, later.history) == ({key: list(range(100, 201)) for key in BOTH}, [])


def test_a_restart_during_backfill_loses_and_repeats_nothing(prometheus, monkeypatch):
    monkeypatch.setattr(prometheus_query, "SAMPLES_A_REQUEST", 50)
    polled = check_source(source(prometheus, 99, query="depth", backfill="1h", bearer_token="very-secret-token"))
    assert polled.values == {key: list(range(40, 100)) for key in BOTH} and polled.history == polled.readings


def test_a_range_beyond_the_servers_limits_is_asked_for_in_parts(prometheus):
    polled = poll(source(prometheus, 200, query="sum(depth)", step=1, backfill=11_500))
    last = START + 200 * 60 + 7
    assert [reading.time for reading in polled.readings] == list(range(last - 11_499, last + 1))
    assert list(polled.values) == ["jobs"]


def test_several_queries_names_and_counters(prometheus):
    queries = {"deepest": "max(depth)", "undefined": "0 / 0"}
    polled = poll(source(f"{prometheus}/api/v1/", 9, query="sent_total", queries=queries, backfill=0))
    assert [(r.name, r.value, r.counter) for r in polled.readings] == [("sent_total", 9, True), ("deepest", 9, False)]
    assert (polled.not_finite, polled.history) == (0, [])


def test_a_bad_query_shows_the_servers_reason(prometheus):
    with pytest.raises(PermanentError, match=r"400.*parse error"):
        poll(source(prometheus, 9, query="sum("))
    with pytest.raises(ValidationError, match="set `query`"):
        PrometheusQuery(url=prometheus)


def test_warnings_and_native_histograms_are_reported_once():
    result = [{"metric": {}, "histograms": [[START, {}]]}]
    answer = {"status": "success", "warnings": ["partial data"], "data": {"resultType": "matrix", "result": result}}
    with Server(lambda request: Reply(body=answer)) as server:
        polled = poll(source(server.url, 9, query="x"))
    assert len(server.requests) > 2 and len(polled.notices) == 2
    assert "partial data" in said(polled) and "histogram_quantile" in said(polled)


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (Reply(503, "<html>upstream timed out"), RetryableError, "503"),
        (Reply(body="<html>Log in"), RetryableError, "not JSON"),
        (Reply(body={"hello": 1}), PermanentError, "not that of a Prometheus"),
    ],
)
def test_an_answer_from_another_layer_is_named(reply, error, message):
    with Server(lambda request: reply) as server, pytest.raises(error, match=message):
        poll(source(server.url, 9, query="x"))
