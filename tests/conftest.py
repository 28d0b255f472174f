import gc
import logging
import os
import sys
from pathlib import Path

import pytest
import structlog
from hypothesis import settings
from support.postgres import Postgres
from support.project import Project

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
os.environ.pop("COLUMNS", None)  # tables are cut to it, and pytest's workers inherit one from readline
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each subprocess would parse the whole package again
sys.dont_write_bytecode = False
gc.set_threshold(50_000)  # as the command does


def pytest_collection_modifyitems(items):
    """Workers start at even distances along this list. So the first compiles the agent's kernels, while the others
    run the tests that need none. The daemons come first, since they mostly wait, which costs nothing beside other work.
    """
    judging = {item.path for item in items if "kernels" in item.fixturenames or item.path.parent.name == "detection"}
    items.sort(key=lambda item: (item.path.parent.name != "daemon", item.path not in judging))
    gc.freeze()


@pytest.fixture(autouse=True)
def _plain_logging():
    """Commands configure logging for the whole process."""
    handlers = logging.root.handlers[:]
    yield
    logging.root.handlers[:] = handlers
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def _postgres_server():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(_postgres_server):
    _postgres_server.drop_databases()
    return _postgres_server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state/woodward.db"
    return request.getfixturevalue("postgres").fresh_database()


@pytest.fixture(scope="session")
def kernels():
    """Compiled once and cached, so that no daemon spends its deadline compiling, and no two workers do it at once."""
    from woodward.agent.daemon.compiling import ensure_compiled

    ensure_compiled()


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr("support.project.WOODWARD", [sys.executable, Path(__file__).parent / "support/hurried.py"])


@pytest.fixture
def project(tmp_path, kernels):
    with Project(tmp_path) as project:
        yield project


@pytest.fixture
def on_each_store(tmp_path, store_url, kernels):
    with Project(tmp_path, store=store_url) as project:
        yield project
