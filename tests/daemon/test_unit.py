import re
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from woodward.agent.cli import woodward
from woodward.agent.config import load_config
from woodward.agent.setup.starter import starter_config
from woodward.agent.setup.unit import Unit

MOST_EXPOSURE = 2.5


def analyze(*words):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    done = subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + "".join(line for line in done.stderr.splitlines(True) if "woodward" in line)


def exposure(unit):
    return float(re.search(r"exposure level.*: ([\d.]+)", analyze("security", "--offline=true", unit))[1])


def init(*words):
    return CliRunner().invoke(woodward, ["init", *map(str, words)], catch_exceptions=False)


def test_the_packaged_unit_is_current_and_hardened(request):
    unit = request.config.rootpath / "packaging" / "woodward.service"
    assert unit.read_text() == Unit().text()
    assert exposure(unit) <= MOST_EXPOSURE


def test_init_writes_a_config_and_a_unit_that_verify(tmp_path):
    folder = tmp_path / "100% my configs"
    assert init("--systemd", "-c", folder / "config.yaml").exit_code == 0
    assert "host" in load_config(folder / "config.yaml").sources
    assert (folder / "web-token").stat().st_mode & 0o077 == 0
    unit = folder / "woodward.service"
    assert "DynamicUser=yes" in unit.read_text()
    assert re.findall("(?m)^LoadCredential=([^:]+)", unit.read_text()) == ["web-token"]
    assert analyze("verify", unit) == ""
    assert exposure(unit) <= MOST_EXPOSURE


def test_a_unit_for_an_existing_config_may_write_where_that_does(project):
    before = project.path.read_text()
    assert init("--systemd", "-c", project.path).exit_code == 0
    assert project.path.read_text() == before
    unit = project.folder / "woodward.service"
    assert f"BindPaths={project.folder}/state\n" in unit.read_text()
    assert analyze("verify", unit) == ""
    assert exposure(unit) <= MOST_EXPOSURE


def test_init_overwrites_nothing(project):
    before = project.path.read_text()
    assert "exists already" in init("-c", project.path).stderr
    assert project.path.read_text() == before


def test_the_starter_config_watches_the_logs_that_exist(tmp_path):
    (tmp_path / "var/log/nginx").mkdir(parents=True)
    (tmp_path / "var/log/syslog").touch()
    (tmp_path / "web-token").write_text("x" * 20)
    (tmp_path / "config.yaml").write_text(starter_config(False, tmp_path))
    assert list(load_config(tmp_path / "config.yaml").sources) == ["host", "syslog", "nginx"]
