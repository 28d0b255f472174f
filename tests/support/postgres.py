"""A real, throwaway PostgreSQL server on loopback.

@pytest.fixture(scope="module")
def server():
    with Postgres() as server:      # skips the test where PostgreSQL is not installed
        yield server

url = server.fresh_database()       # postgresql+psycopg://postgres@127.0.0.1:PORT/test_1
"""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

# The server refuses to run as root.
UNPRIVILEGED = "nobody"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    def __enter__(self):
        self._psycopg = pytest.importorskip("psycopg", reason="psycopg is not installed")
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        if not installed:
            pytest.skip("PostgreSQL is not installed (Debian's package is postgresql)")
        self.programs = installed[-1].parent
        self._user = UNPRIVILEGED if os.geteuid() == 0 else None
        self._numbers, self._databases = itertools.count(1), []
        self._folder = Path(tempfile.mkdtemp(prefix="woodward-postgres-"))
        self.port = free_port()
        try:
            if self._user:
                shutil.chown(self._folder, self._user)
            self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    @property
    def running(self):
        return (self._folder / "data" / "postmaster.pid").exists()

    def start(self):
        """Start the server, always on the same port, and wait until it answers."""
        if not self.running:
            settings = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c shared_buffers=16MB"
            self._run("pg_ctl", "start", "--wait", f"--log={self._folder / 'log'}", f"--options={settings}")

    def stop(self, mode="fast"):
        """Stop the server and drop its connections. The mode `immediate` is a crash."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def fresh_database(self, encoding="UTF8"):
        """The SQLAlchemy URL of a new, empty database."""
        self._databases.append(name := f"test_{next(self._numbers)}")
        self._execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        return f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/{name}"

    def drop_databases(self):
        """Each is 300 files, which are far quicker to delete before they have reached the disk."""
        self.start()
        while self._databases:
            self._execute(f"DROP DATABASE {self._databases.pop()} WITH (FORCE)")

    def _execute(self, statement):
        with self._psycopg.connect(host="127.0.0.1", port=self.port, user="postgres", autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [self.programs / program, f"--pgdata={self._folder / 'data'}", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True, timeout=120)
        log = self._folder / "log"
        assert done.returncode == 0, done.stdout + done.stderr + (log.read_text() if log.exists() else "")
