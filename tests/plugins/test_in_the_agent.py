"""Faulty plugins and failing receivers beside sound ones, in a real run of the agent."""

import subprocess

import pytest
from support.project import WOODWARD, Project
from support.receivers import refusing_port

from woodward.plugins.testing import Reply, Server

TOKEN = "madeUpToken0123456789"
PLUGINS = """
import itertools, threading
from woodward.plugins import *

class Sound(Source):
    def poll(self, cursor):
        yield Notice("the disk was replaced", alert=True)

class Raises(Source):
    token: SecretStr
    def poll(self, cursor):
        raise KeyError(self.token.get_secret_value())

class Hangs(Source):
    def poll(self, cursor):
        threading.Event().wait()

class Rubbish(Source):
    def poll(self, cursor):
        yield "depth", 17

class Endless(Source):
    def poll(self, cursor):
        yield from itertools.repeat(Reading("depth", 17))

class Stuck(Notifier):
    def send(self, alert):
        threading.Event().wait()
"""
MISTAKES = [
    "raises source: KeyError: '***'",
    "hangs source: poll() did not finish",
    "rubbish source: yielded a tuple",
    "endless source: ",
    "stuck notifier: send() did not finish",
    "webhook notifier: no answer from 127.0.0.1",
    "slack notifier: 127.0.0.1",
]


@pytest.mark.usefixtures("kernels")
def test_each_harms_only_itself_and_no_secret_is_shown_or_stored(tmp_path):
    echo = Server(lambda request: Reply(404, f"no such hook: {request.target}"))
    with Project(tmp_path) as project, refusing_port() as port, echo:
        (tmp_path / "plugins/faulty.py").write_text(PLUGINS)
        sources = {"sound": {}, "raises": {"token": TOKEN}, "rubbish": {}}
        sources |= {name: {"timeout": 0.2} for name in ("hangs", "endless")}
        project.write(
            monitors={name: {"source": {"type": name, **options}} for name, options in sources.items()},
            notifiers={
                "ops": {"type": "file", "path": "alerts.jsonl"},
                "stuck": {"type": "stuck", "timeout": 0.2},
                "down": {"type": "webhook", "url": f"http://127.0.0.1:{port}/{TOKEN}"},
                "gone": {"type": "slack", "url": f"{echo.url}/services/{TOKEN}"},
            },
        )
        command = [*WOODWARD, "run", "--once", "--log-level", "debug", "-c", project.path]
        run = subprocess.run(command, capture_output=True, text=True, timeout=200)
        assert run.returncode == 1
        assert [mistake for mistake in MISTAKES if mistake not in run.stderr] == []
        assert "sound: the disk was replaced" in [alert["title"] for alert in project.alerts()]

        shown = [project.cli(*words, "--format", "jsonl") for words in (["alerts"], ["status"], ["incidents"])]
        assert "no such hook" in shown[0]
        stored = [path.read_bytes().decode("latin-1") for path in (tmp_path / "state").iterdir() if path.is_file()]
        assert not [text for text in [run.stdout, run.stderr, *shown, *stored] if TOKEN in text]
