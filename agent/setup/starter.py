"""A first config that suits this machine."""

import json
import os
import shutil
from pathlib import Path
from textwrap import indent

from .unit import STATE_FOLDER

TOKEN_FILE = "web-token"
_SYSTEM_LOGS = "var/log/syslog", "var/log/messages"
_SERVER_LOGS = {"nginx": "var/log/nginx", "apache": "var/log/apache2", "httpd": "var/log/httpd"}
_JOURNALS = "var/log/journal", "run/log/journal"
_FURTHER = """\
# orders:
#   source: {type: csv, path: "drops/*.csv"}
# node:
#   source: {type: prometheus_scrape, url: "http://127.0.0.1:9100/metrics"}
"""


def _local_monitors(for_systemd: bool, root: Path = Path("/")) -> str:
    """Only logs that exist and can be read: by this user, or under systemd by the groups that the unit is given."""

    def usable(path: Path) -> bool:
        return os.path.exists(path) and (for_systemd or os.access(path, os.R_OK))  # noqa: PTH110  # Path.exists raises

    sources = {"host": "{type: host}"}
    if shutil.which("journalctl") and any(usable(root / path) and any((root / path).iterdir()) for path in _JOURNALS):
        sources["journal"] = "{type: journald}"
    elif system := next((root / path for path in _SYSTEM_LOGS if usable(root / path)), None):
        sources["syslog"] = f"{{type: logs, path: {json.dumps(str(system))}}}"
    for name, folder in _SERVER_LOGS.items():
        if usable(root / folder):
            sources[name] = f"{{type: logs, path: {json.dumps(str(root / folder / '*log'))}}}"
    return "".join(f"{name}:\n  source: {source}\n" for name, source in sources.items()) + _FURTHER


def starter_config(for_systemd: bool, root: Path = Path("/"), monitors: str | None = None) -> str:
    """`monitors` is YAML, by default for this machine and its logs."""
    state = f"{STATE_FOLDER}/" if for_systemd else "state/"
    return f"""\
# Every option is in docs/options.md; `woodward plugins` lists the sources and notifiers.
store: sqlite:///{state}woodward.db

web:
  listen: 127.0.0.1:9477
  token: ${{credential:{TOKEN_FILE}}}

notifiers:
  log: {{type: log}}
  archive: {{type: file, path: {state}alerts.jsonl}}
  # chat: {{type: slack, url: "${{credential:slack-url}}"}}

defaults:
  every: 15s
  false_alarms: 1/week

monitors:
{indent(monitors or _local_monitors(for_systemd, root), "  ")}"""
