"""The presets, cut to fit what a Prometheus has.

A preset is one monitor, edited here as text so that its comments and layout reach the user. So each query has one
rule, on one line, that matches its name.
"""

import re
import time
from collections.abc import Iterable
from importlib.resources import files
from textwrap import dedent, indent
from typing import NamedTuple

import yaml
from pydantic import ValidationError

from ...plugins.errors import PluginError
from ...plugins.sources.prometheus_query import PrometheusQuery
from ...plugins.units import HOUR
from ..errors import UserError

URL, USUAL_URL = "${PROMETHEUS_URL}", "http://localhost:9090"
# A service may be idle just now, and then has no share of errors and no latency.
LOOK_BACK, LOOK_STEP = 6 * HOUR, HOUR / 2
# Beyond this, two weeks by the minute would keep the server and the first start busy for too long.
MOST_BY_THE_MINUTE = 200

# What the `requests` preset is written for, and what client libraries and proxies have in its place.
_COUNTER, _STATUS, _BUCKETS = "http_requests_total", "code", "http_request_duration_seconds_bucket"
_STATUSES = "code", "status", "status_code", "response_code", "http_status_code", "http_response_status_code"
_OF_REQUESTS = r"\\w*(http|request)\\w*_(total|count|(milli)?seconds_bucket)"
_OF_MONITORING = "(promhttp|prometheus|alertmanager|pushgateway|nginx_http)_.*|.*exporter.*"
_OF_SOMETHING_ELSE = ".*(client|bytes|size|error|fail|exception).*"
# Their histograms have tens of thousands of series, which the backfill would make the server read.
_CONTROL_PLANE = ".*(apiserver|kubelet|etcd).*"


class Fit(NamedTuple):
    text: str
    series: int


class _Metric(NamedTuple):
    job: str
    name: str
    status: str
    """The label that holds its HTTP status, if any."""


def preset(name: str) -> str:
    return (files(__package__ or "") / "presets" / f"{name}.yaml").read_text(encoding="utf-8")


def server_at(url: str) -> PrometheusQuery:
    try:
        return PrometheusQuery.model_validate({"url": url, "query": "up"})
    except ValidationError:
        raise UserError(f"--prometheus: not a URL; write one like {USUAL_URL}") from None


def fitted(name: str, server: PrometheusQuery) -> Fit | None:
    """The preset with only the queries that give series, if any does."""
    text, series = preset(name), 0
    queries: dict[str, str] = yaml.safe_load(text)[name]["source"]["queries"]
    if name == "requests":
        for query, terms in _in_local_names(text, server).items():
            queries[query] = "\nor ".join(terms)
            text = _query(query).sub(rf"\1{indent(queries[query], ' ' * 8)}\n", text)
    for query, promql in queries.items():
        if found := len(_labels(server, promql)) if promql else 0:
            series += found
        else:
            text = re.sub(rf"(?m)^ +- {{match: {query},.*\n", "", _query(query).sub("", text))
    if series > MOST_BY_THE_MINUTE and name != "targets":
        text = text.replace("step: 1m", "step: 5m")
    return Fit(text, series) if series else None


def _query(name: str) -> re.Pattern[str]:
    """Its first line, and those that follow."""
    return re.compile(rf"(?m)^( {{6}}{name}:.*\n)((?: {{8}}.*\n)*)")


def _labels(server: PrometheusQuery, promql: str) -> list[dict[str, str]]:
    now = time.time()
    try:
        return [found["metric"] for found in server.evaluate(promql, now - LOOK_BACK, now, LOOK_STEP, [])]
    except PluginError as error:
        raise UserError(
            f"--prometheus: {error}\nTo write a config without looking at the server, name each --preset."
        ) from None


def _in_local_names(text: str, server: PrometheusQuery) -> dict[str, list[str]]:
    """Each query of `requests`, once for every metric that stands for some job's requests."""
    unwanted = f"{_OF_MONITORING}|{_OF_SOMETHING_ELSE}|{_CONTROL_PLANE}"
    selector = f'{{__name__=~"{_OF_REQUESTS}", __name__!~"{unwanted}", job!~"{_CONTROL_PLANE}"}}'
    found = [
        _Metric(labels.get("job", ""), labels["__name__"], _status_label(labels))
        for labels in _labels(server, f"count by (__name__, job, {', '.join(_STATUSES)}) ({selector})")
    ]
    counters = [m for m in found if not m.name.endswith("_bucket") and (m.status or "http" in m.name)]
    jobs = {counter.job for counter in counters}
    counted, timed = _plainest(counters), _plainest(m for m in found if m.name.endswith("_bucket") and m.job in jobs)

    def written(query: str) -> str:
        return dedent(_query(query).findall(text)[0][1]).strip()

    return {
        "requests": [written("requests").replace(_COUNTER, name) for name in dict(counted)],
        "errors_percent": [
            written("errors_percent").replace("{" + _STATUS, "{" + status).replace(_COUNTER, name)
            for name, status in counted
            if status
        ],
        "latency_p95_seconds": [
            written("latency_p95_seconds").replace(_BUCKETS, name) + (" / 1000" if "_milliseconds_" in name else "")
            for name in dict(timed)
        ],
    }


def _status_label(labels: dict[str, str]) -> str:
    return next((label for label in _STATUSES if re.fullmatch(r"[1-5](\d\d|xx)", labels.get(label, ""))), "")


def _plainest(metrics: Iterable[_Metric]) -> list[tuple[str, str]]:
    """The name and status label of each job's shortest metric, if possible among those that have a status."""
    best: dict[str, tuple[str, str]] = {}
    for job, name, status in sorted(metrics, key=lambda metric: (not metric.status, len(metric.name), metric)):
        best.setdefault(job, (name, status))
    return list(dict.fromkeys(best.values()))
