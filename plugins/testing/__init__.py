"""Tests for plugins, through the runner that the agent itself uses. It needs no test framework. See docs/plugins.md."""

from .loading import load_plugin
from .notifiers import check_notifier, send
from .polling import Line, Polled, poll
from .samples import HOSTILE_TEXT, sample_alert
from .server import Reply, Request, Server
from .sources import check_source

__all__ = [
    "HOSTILE_TEXT",
    "Line",
    "Polled",
    "Reply",
    "Request",
    "Server",
    "check_notifier",
    "check_source",
    "load_plugin",
    "poll",
    "sample_alert",
    "send",
]
