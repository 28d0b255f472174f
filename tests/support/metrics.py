"""What the tests of the metric sources share."""

import contextlib
import os
import shutil
import subprocess
import time
from datetime import UTC, datetime

import httpx
import pytest
from support.postgres import free_port

from woodward.plugins import Context, series_key


def at(text):
    """Seconds since 1970, from an ISO time in UTC."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def within(source, **context):
    source.context = Context(**context)
    return source


def triples(polled):
    return [(reading.time, series_key(reading.name, reading.labels), reading.value) for reading in polled.readings]


def said(polled):
    return " | ".join(notice.text for notice in polled.notices)


def drop(path, content, age=3600):
    """Write a file that was finished `age` seconds ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (time.time() - age,) * 2)
    return path


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed (Debian's package is named after it)")


@contextlib.contextmanager
def serving(program, *arguments, ready):
    """Run one of Prometheus's programs on loopback, and give its URL once the path `ready` answers."""
    address = f"127.0.0.1:{free_port()}"
    command = [installed(program), f"--web.listen-address={address}", "--log.level=error", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, httpx.Client() as client:
        try:
            deadline = time.monotonic() + 60
            while True:
                assert server.poll() is None, server.stderr.read()
                assert time.monotonic() < deadline, f"{program} did not start"
                with contextlib.suppress(httpx.TransportError):
                    if client.get(f"http://{address}{ready}").is_success:
                        break
                time.sleep(0.05)
            yield f"http://{address}"
        finally:
            server.kill()
