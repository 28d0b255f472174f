"""Follows log files. See docs/logs.md."""

from .source import Logs

__all__ = ["Logs"]
