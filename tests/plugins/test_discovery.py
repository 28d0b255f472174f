import os
import queue
import threading

import pytest

from woodward.plugins import PermanentError, discovery
from woodward.plugins.describe import options_of
from woodward.plugins.discovery import Catalog
from woodward.plugins.testing import load_plugin, poll

SOURCE = '''from __future__ import annotations
from pathlib import Path
from woodward.plugins import *

class Limits(Options):
    most: int = 1

class {name}(Source):
    path: Path | None = None
    """Where it is."""
    limits: Limits | None = None

    def poll(self, cursor):
        yield Reading("n", {value})
'''


def write(path, name="Queue", value=1):
    path.write_text(SOURCE.format(name=name, value=value))
    return path


def test_a_file_is_found_by_its_class_name_and_shadows_no_module(tmp_path):
    write(tmp_path / "queue.py", "HTTPQueueV2")
    plugin = Catalog([tmp_path, tmp_path / ".." / tmp_path.name]).load("source", "http_queue_v2")
    assert poll(plugin(limits={"most": 2})).values == {"n": [1]}
    assert options_of(plugin)[0].doc == "Where it is."
    assert __import__("queue") is queue


def test_a_reload_gets_new_code_only_after_an_edit(tmp_path):
    before = load_plugin(path := write(tmp_path / "a.py"))
    assert load_plugin(path) is before
    stat = path.stat()
    os.utime(write(path, value=2), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert poll(load_plugin(path)()).values == {"n": [2]}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"\ndef (:", "2: cannot be imported: SyntaxError"),
        (b"\n\nimport not_installed", "3: cannot be imported: ModuleNotFoundError"),
        (b"import sys\nsys.exit(0)", "2: cannot be imported: SystemExit"),
        (b"\xff\xfe\0", "1: cannot be imported"),
        (b"from woodward.plugins import *\nclass K(Source):\n  context: str", "2: .* named `context`"),
    ],
)
def test_a_broken_file_is_reported_with_its_line_and_harms_no_other(tmp_path, text, complaint):
    (tmp_path / "bad.py").write_bytes(text)
    write(tmp_path / "good.py")
    catalog = Catalog([tmp_path])
    assert catalog.load("source", "queue")
    with pytest.raises(PermanentError, match=f"unknown source .*bad.py:{complaint}"):
        catalog.load("source", "bad")


def test_a_file_that_hangs_is_left_behind_once(tmp_path, monkeypatch):
    load_plugin(write(tmp_path / "good.py"))
    monkeypatch.setattr(discovery, "IMPORT_SECONDS", 0.3)
    monkeypatch.setattr(queue, "release", release := threading.Event(), raising=False)
    (tmp_path / "hangs.py").write_text("import queue; queue.release.wait()")
    try:
        first, second = Catalog([tmp_path]), Catalog([tmp_path])
    finally:
        release.set()
    assert "still loading" in first.broken[0] and "earlier import is still running" in second.broken[0]
    assert first.load("source", "queue")


def test_a_file_saved_on_windows_loads_and_editors_leftovers_are_ignored(tmp_path):
    text = SOURCE.format(name="Queue", value=1)
    (tmp_path / "a.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / ".#a.py").symlink_to("nowhere")
    (tmp_path / "a.py~").write_text(text)
    catalog = Catalog([tmp_path])
    assert catalog.load("source", "queue") and not catalog.broken


def test_mistakes_in_naming_say_what_to_do(tmp_path):
    write(tmp_path / "a.py", "Host")
    (tmp_path / "b.py").write_text("from woodward.plugins import *\nclass Bell(Notifier):\n  def notify(self): ...")
    catalog = Catalog([tmp_path])
    for kind, name, complaint in [
        ("source", "host", r"two sources .*built in and .*a.py\); rename"),
        ("notifier", "bell", r"needs a send\(\) method"),
        ("notifier", "slak", 'did you mean "slack"'),
    ]:
        with pytest.raises(PermanentError, match=complaint):
            catalog.load(kind, name)
