"""Tests for plugins, through the runner that the agent itself uses. It needs no test framework."""

from .samples import HOSTILE_TEXT, sample_alert

__all__ = ["HOSTILE_TEXT", "sample_alert"]
