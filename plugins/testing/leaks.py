"""Looks for a plugin's secrets in everything that it says."""

import base64
import contextlib
import io
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from structlog.testing import capture_logs

from ..base import Plugin
from ..secrets import secrets_of, spellings

_SECRET_NAME = re.compile(r"(^|_)(token|password|passphrase|secret|(api|routing|access|private)_?key)$")


@dataclass
class Leaks:
    secrets: set[str] = field(default_factory=set)
    said: list[tuple[str, str]] = field(default_factory=list)
    """Where, and what."""

    def watch(self, plugin: Plugin) -> None:
        for name in type(plugin).model_fields:
            if _SECRET_NAME.search(name) and isinstance(getattr(plugin, name), str):
                raise AssertionError(f"`{name}` is plain text, so errors can show it; declare it `{name}: SecretStr`")
        self.secrets |= {*secrets_of(plugin), *plugin.context.secrets}


@contextlib.contextmanager
def no_leaks(secrets: Iterable[str]) -> Iterator[Leaks]:
    """Fail if a secret is logged at any level, printed, or added to `said` within the block."""
    leaks, logged, printed = Leaks(set(secrets)), io.StringIO(), io.StringIO()
    root, handler = logging.getLogger(), logging.StreamHandler(logged)
    level = root.level
    root.addHandler(handler)
    root.setLevel(logging.NOTSET)
    try:
        with capture_logs() as entries, contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            yield leaks
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
    leaks.said += [("the log", line) for line in [*logged.getvalue().splitlines(), *map(str, entries)]]
    leaks.said += [("printed output", line) for line in printed.getvalue().splitlines()]
    encoded = {base64.b64encode(secret.encode()).decode() for secret in leaks.secrets if secret}
    for spelling in spellings(leaks.secrets | encoded):
        for where, text in leaks.said:
            if (at := text.find(spelling)) >= 0:
                shown = text[max(at - 80, 0) :].replace(spelling, "<the secret>")[:200]
                raise AssertionError(f"a secret appears in {where}: {shown}")
