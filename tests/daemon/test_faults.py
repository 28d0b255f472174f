"""Short runs of benchmarks/faults.py, which makes its own checks."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest

faults = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "faults.py"))
pytestmark = pytest.mark.usefixtures("kernels", "short_leases")


def test_kills_leave_the_same_readings_incidents_and_model(tmp_path, store_url):
    assert "the same as undisturbed" in faults["kills"](tmp_path, store_url, 4)


def test_kills_reloads_commands_and_changes_of_shards_lose_and_double_nothing(tmp_path, store_url):
    assert "none lost or doubled" in faults["chaos"](tmp_path, store_url, 8)


def test_work_moves_from_a_killed_agent_and_a_frozen_one(tmp_path, postgres):
    assert "work moved" in faults["failover"](tmp_path, postgres)


def test_postgresql_crashing_is_survived(tmp_path, postgres):
    assert "every resumable one kept" in faults["outage"](tmp_path, postgres, 2)


def test_a_full_disk_is_survived(tmp_path):
    if os.geteuid() or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    assert "every resumable one kept" in faults["full_disk"](tmp_path, 2)


def test_the_clock_stepping_either_way_is_survived(tmp_path):
    if not any(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")):
        pytest.skip("libfaketime is not installed")
    assert "live readings kept" in faults["clock"](tmp_path)
