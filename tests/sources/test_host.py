import shutil
from types import SimpleNamespace

import psutil
import pytest

from woodward.plugins.sources import host
from woodward.plugins.sources.host import Host
from woodward.plugins.testing import check_source, poll


@pytest.fixture(autouse=True)
def short_cpu_period(monkeypatch):
    monkeypatch.setattr(host, "SHORTEST_CPU_SECONDS", 0.05)


def test_reads_this_machine():
    polled = check_source(Host())
    values, space = polled.values, shutil.disk_usage("/")
    assert {"cpu_used_percent", "memory_used_percent", "load_5m"} <= set(values)
    assert values['disk_used_percent{mount="/"}'] == pytest.approx(
        [100 * space.used / (space.used + space.free)], abs=1
    )
    assert all(0 <= reading.value <= 100 for reading in polled.readings if reading.name.endswith("_percent"))
    assert all(r.counter == r.name.endswith(("_bytes", "_errors")) for r in polled.readings)


def test_cpu_use_is_that_of_the_last_period_from_the_first_reading_on(monkeypatch):
    times = iter([(1000, 9000, 0), (1003, 9001, 0), (1004, 9003, 1)])
    monkeypatch.setattr(
        host, "_cpu_times", lambda: (0, dict(zip(("user", "idle", "iowait"), next(times), strict=True)))
    )
    source = Host(include="cpu_*")
    assert poll(source).values == {"cpu_used_percent": [75], "cpu_iowait_percent": [0]}
    assert poll(source).values == {"cpu_used_percent": [25], "cpu_iowait_percent": [25]}


def test_leaves_out_what_comes_and_goes_with_containers(monkeypatch, tmp_path):
    counts = SimpleNamespace(bytes_recv=1, bytes_sent=1, errin=0, errout=0)
    monkeypatch.setattr(
        psutil, "net_io_counters", lambda **_: dict.fromkeys(["lo", "ens99", "veth1a", "docker0"], counts)
    )
    (tmp_path / "bound").mkdir()
    (tmp_path / "snap").mkdir()
    mounts = [("a", tmp_path, "ext4"), ("a", tmp_path / "bound", "ext4"), ("b", tmp_path / "snap", "squashfs")]
    parts = [SimpleNamespace(device=device, mountpoint=str(path), fstype=kind) for device, path, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda: parts)
    assert set(poll(Host(include=["network_errors", "disk_used*"])).values) == {
        'network_errors{interface="ens99"}',
        'disk_used_percent{mount="/"}',
        f'disk_used_percent{{mount="{tmp_path}"}}',
    }


def test_interfaces_can_be_asked_for_and_series_excluded():
    source = Host(interfaces="lo", include="network_*", exclude=["*errors", 'network_sent_bytes{interface="lo"}'])
    assert list(poll(source).values) == ['network_received_bytes{interface="lo"}']


def test_a_part_that_cannot_be_read_is_reported_once_and_costs_no_other(monkeypatch):
    def hidden():
        raise FileNotFoundError("/proc/meminfo")

    monkeypatch.setattr(psutil, "virtual_memory", hidden)
    source = Host()
    first, second = poll(source), poll(source)
    assert "memory" in first.notices[0].text and not second.notices
    assert "load_5m" in second.values
