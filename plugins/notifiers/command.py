"""Alerts for a program of your own."""

import os
import re
import shlex
from typing import Any

from pydantic import Field, field_validator

from .. import Alert, Notifier, SecretStr
from ..process import run
from ..text import json_line, one_line

# The output is not used. The limit only stops a program that writes without end.
MOST_OUTPUT_BYTES = 16 * 2**20
_SHELL_SYNTAX = re.compile(r"[|&;<>$`]")
_FIELDS = ("id", "status", "kind", "severity", "monitor", "group_key", "title", "url")


class Command(Notifier):
    """Runs a program for each alert, with the alert as JSON on its standard input. Exit status 0 means delivered."""

    command: list[str] = Field(min_length=1)
    """The program and its arguments, as a list or as one line. No shell runs it. It starts in the config's folder."""
    env: dict[str, SecretStr] = Field(default={})
    """Variables to add to the agent's environment."""

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: Any) -> Any:
        if isinstance(command, str) and _SHELL_SYNTAX.search(command):
            raise ValueError('no shell is used; write a list, such as [sh, -c, "jq -r .title | wall"]')
        return shlex.split(command) if isinstance(command, str) else command

    def send(self, alert: Alert) -> None:
        env = dict(os.environ)
        env |= {f"WOODWARD_{name.upper()}": one_line(getattr(alert, name) or "", 2000) for name in _FIELDS}
        env |= {name: value.get_secret_value() for name, value in self.env.items()}
        seconds, folder = self.io_timeout, self.context.folder
        run(self.command, stdin=json_line(alert), env=env, cwd=folder, seconds=seconds, most_bytes=MOST_OUTPUT_BYTES)
