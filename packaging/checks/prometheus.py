"""Woodward beside a real Prometheus: `init --prometheus`, warm series, the scores scraped, and the dashboard's queries.

The server has 15 days of a made-up fleet, which it goes on scraping. It also scrapes a real node-exporter, and a real
nginx and PostgreSQL through their exporters.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import psutil
import yaml
from common import ROOT, eventually, passed, run

sys.path.append(str(ROOT / "tests"))
from support.exporters import Fleet, dashboard_queries, prometheus_with
from support.metrics import serving
from support.postgres import Postgres, free_port
from support.project import WOODWARD
from support.servers import listening

from woodward.agent.daemon.compiling import ensure_compiled
from woodward.agent.setup.prometheus import preset
from woodward.plugins import parse_series
from woodward.plugins.testing import Reply, Server

WARM_WITHIN = 120
# Debian's postgres_exporter is older than this metric.
TOO_NEW = {"replication_lag_seconds"}
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http { access_log off; server { listen %s; location / { stub_status; } } }
"""


def real_exporters(stack: ExitStack, folder: Path) -> dict[str, str]:
    """Their addresses, by the name of their preset."""
    nginx, of_nginx = (f"127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "nginx.conf").write_text(NGINX % nginx)
    stack.enter_context(listening(nginx, "nginx", "-p", folder, "-c", "nginx.conf"))
    options = f"-web.listen-address={of_nginx}", f"-nginx.scrape-uri=http://{nginx}/"
    stack.enter_context(listening(of_nginx, "prometheus-nginx-exporter", *options))
    database = stack.enter_context(Postgres()).fresh_database()
    os.environ["DATA_SOURCE_NAME"] = database.replace("+psycopg", "") + "?sslmode=disable"
    programs = {"node-exporter": "prometheus-node-exporter", "postgresql": "prometheus-postgres-exporter"}
    urls = {name: stack.enter_context(serving(program, ready="/")) for name, program in programs.items()}
    return {"nginx": of_nginx} | {name: url.removeprefix("http://") for name, url in urls.items()}


def main(stack: ExitStack, folder: Path, machines: int) -> None:
    ensure_compiled()
    fleet, faults = Fleet(time.time() // 60 * 60 + 60.0 * np.arange(-15 * 1440, 60)), {}
    for number in range(machines):
        fleet.machine(f"machine-{number}:9100")
    fleet.service("api", "http_requests_total", "code", "http_request_duration_seconds")
    fleet.deployment("cart")

    def page(_) -> Reply:
        now = {key: np.interp(time.time(), fleet.times, values) for key, values in fleet.series.items()} | faults
        text = "".join(f"{key} {value}\n" for key, value in now.items())
        return Reply(body=text, headers={"Content-Type": "text/plain; version=0.0.4"})

    real, agent = real_exporters(stack, folder), f"127.0.0.1:{free_port()}"
    targets = real | {"fleet": stack.enter_context(Server(page)).url.removeprefix("http://"), "woodward": agent}
    jobs = [
        {"job_name": name, "honor_labels": True, "static_configs": [{"targets": [address]}]}
        for name, address in targets.items()
    ]
    jobs[-1]["metrics_path"] = "/metrics/series"
    url = stack.enter_context(prometheus_with(fleet, folder, time.time(), jobs))

    def ask(query: str, **span: float) -> list:
        answer = httpx.get(f"{url}/api/v1/query{'_range' * bool(span)}", params={"query": query, **span}, timeout=60)
        return answer.raise_for_status().json()["data"]["result"]

    eventually(lambda: len(ask('count_over_time(up{job=~"nginx|postgresql|node-exporter"}[1m]) > 2')) == len(real))
    for name, address in real.items():
        for query, promql in yaml.safe_load(preset(name))[name]["source"]["queries"].items():
            assert query in TOO_NEW or address in [found["metric"]["instance"] for found in ask(promql)], query
    passed(f"the real exporters answer their presets' queries, but for {', '.join(TOO_NEW)}")

    (server,) = (child for child in psutil.Process().children() if child.name() == "prometheus")
    config, began, before = folder / "config.yaml", time.monotonic(), sum(server.cpu_times()[:2])
    print(run(*WOODWARD, "init", "--prometheus", url, "-c", config))
    config.write_text(config.read_text().replace("127.0.0.1:9477", agent))
    running = stack.enter_context(subprocess.Popen([*WOODWARD, "run", "-c", config]))
    stack.callback(running.terminate)
    eventually(lambda: ask('up{job="woodward"} == 1'))

    def warm() -> dict[str, float] | None:
        time.sleep(1)
        lines = httpx.get(f"http://{agent}/metrics", timeout=60).text.splitlines()
        pairs = (line.split() for line in lines if line.startswith("woodward_warm_series"))
        counts = {parse_series(key)[1]["monitor"]: float(count) for key, count in pairs}
        # The real exporters have no history, and what has only a hard limit has no model.
        wanted = {"node-exporter": 8 * machines, "kubernetes": 3, "requests": 3}
        return counts if all(counts.get(monitor) == count for monitor, count in wanted.items()) else None

    counts, seconds = eventually(warm), time.monotonic() - began
    own, theirs = sum(psutil.Process(running.pid).cpu_times()[:2]), sum(server.cpu_times()[:2]) - before
    assert own + theirs < WARM_WITHIN, (own, theirs)
    took = f"{seconds:.0f} s; CPU time was {own:.0f} s for the agent and {theirs:.0f} s for Prometheus"
    passed(f"{sum(counts.values()):.0f} series are warm after {took}")

    faults['node_filesystem_avail_bytes{job="node",instance="machine-0:9100",mountpoint="/",fstype="ext4"}'] = 1e9
    (incident,) = eventually(lambda: ask('woodward_incident_severity{series="disk_used_percent", instance=~"mach.*"}'))
    labels = ",".join(f"{name}={json.dumps(value)}" for name, value in incident["metric"].items() if name != "__name__")
    alerts = folder / "state" / "alerts.jsonl"
    eventually(lambda: alerts.exists() and "machine-0:9100" in alerts.read_text())
    passed(f"a full disk is alerted, and scraped as {labels}")
    for query in dashboard_queries(labels):
        assert ask(query) and ask(query, start=time.time() - 300, end=time.time(), step=15), query
    passed(f"Prometheus answers the dashboard's {len(dashboard_queries(labels))} queries with series")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=10)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as exits:
        main(exits, Path(temporary), parser.parse_args().machines)
