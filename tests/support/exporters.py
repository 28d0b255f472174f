"""Made-up readings under the names that exporters use, and a real Prometheus that has them as its history."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from support.metrics import installed, serving

DASHBOARD = Path(__file__).parents[2] / "packaging" / "grafana-dashboard.json"


class Fleet:
    """`series` has an array for each key, with a value for each of `times`."""

    def __init__(self, times):
        self.times, self.series, self._random = times, {}, np.random.default_rng(0)

    def gauge(self, name, level, labels, steady=False):
        daily = 1 + 0.2 * np.sin(2 * np.pi * self.times / 86400) + 0.03 * self._random.normal(size=len(self.times))
        key = name + "{" + ",".join(f'{label}="{value}"' for label, value in labels.items()) + "}"
        self.series[key] = level * (np.ones(len(self.times)) if steady else daily)
        return key

    def counter(self, name, rate, labels):
        key = self.gauge(name, rate, labels)
        self.series[key] = np.cumsum(self.series[key] * np.gradient(self.times))

    def target(self, job, instance):
        self.gauge("up", 1, labels := {"job": job, "instance": instance}, steady=True)
        return labels

    def machine(self, instance):
        own = self.target("node", instance)
        for mode, share in ("idle", 0.6), ("iowait", 0.02):
            self.counter("node_cpu_seconds_total", share, own | {"cpu": "0", "mode": mode})
        self.gauge("node_load5", 1.5, own)
        self.gauge("node_memory_MemAvailable_bytes", 8e9, own)
        self.gauge("node_memory_MemTotal_bytes", 16e9, own, steady=True)
        for mount, kind, free in ("/", "ext4", 0.6), ("/snap/core", "squashfs", 0):
            for name, size in {"size_bytes": 1e11, "avail_bytes": 1e11 * free, "files": 1e6, "files_free": 9e5}.items():
                self.gauge(f"node_filesystem_{name}", size, own | {"mountpoint": mount, "fstype": kind}, steady=True)
        self.counter("node_disk_io_time_seconds_total", 0.1, own | {"device": "sda"})
        for way in "receive", "transmit":
            self.counter(f"node_network_{way}_bytes_total", 2e6, own | {"device": "eth0"})
        self.counter("promhttp_metric_handler_requests_total", 0.1, own | {"code": "200"})

    def service(self, job, counter, status, histogram, per_second=1):
        own = self.target(job, f"{job}:8080")
        for code, rate in ("200", 49), ("500", 1):
            self.counter(counter, rate, own | {status: code})
        for bound, rate in (0.1 * per_second, 20), (1.0 * per_second, 50), ("+Inf", 50):
            key = self.gauge(f"{histogram}_bucket", rate, own | {"le": bound}, steady=True)
            self.series[key] = self.series[key] * (self.times - self.times[0])

    def deployment(self, name, available=2):
        own = {"namespace": "shop", "deployment": name}
        self.gauge("kube_deployment_spec_replicas", 2, own, steady=True)
        self.gauge("kube_deployment_status_replicas_available", available, own, steady=True)
        for number in range(2):
            pod = {"namespace": "shop", "pod": f"{name}-{number}"}
            self.gauge("kube_pod_status_phase", 0, pod | {"phase": "Pending"})
            self.counter("kube_pod_container_status_restarts_total", 0, pod | {"container": name})
            for own in pod, pod | {"container": name}:
                self.gauge("container_memory_working_set_bytes", 2e8, own)
                for metric, rate in ("usage_seconds", 0.3), ("cfs_periods", 10), ("cfs_throttled_periods", 0.5):
                    self.counter(f"container_cpu_{metric}_total", rate, own)


@contextmanager
def prometheus_with(fleet, folder, until=np.inf, jobs=()):
    """Gives its URL. NaN is no sample, and `jobs` are its `scrape_configs`."""
    with (folder / "history").open("w") as file:
        for key, values in fleet.series.items():
            kept = ~np.isnan(values) & (fleet.times <= until)
            pairs = zip(values[kept].tolist(), fleet.times[kept].tolist(), strict=True)
            file.writelines(f"{key} {value:.3f} {time:.0f}\n" for value, time in pairs)
        file.write("# EOF\n")
    load = "tsdb", "create-blocks-from", "--max-block-duration=500h", "openmetrics", "history", "data"
    subprocess.run([installed("promtool"), *load], cwd=folder, check=True, capture_output=True)
    settings = {"global": {"scrape_interval": "5s"}, "scrape_configs": list(jobs)}
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    places = f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'data'}"
    with serving("prometheus", *places, ready="/-/ready") as url:
        yield url


def dashboard_queries(labels):
    """Every query of the Grafana dashboard, with its variables filled in."""
    dashboard = json.loads(DASHBOARD.read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        query = re.sub(r"^label_values\((.*), (\w+)\)$", r"count by (\2) (\1)", variable["query"])
        queries.append(re.sub(r"^query_result", "", query))
    values = {"monitor": ".+", "series": ".+", "labels:raw": labels, "__range": "6h", "__rate_interval": "1m"}
    return [re.sub(r"\$(?:(\w+)|\{([\w:]+)\})", lambda found: values[found[1] or found[2]], query) for query in queries]
