"""Alerts in the agent's own log."""

import logging

import structlog

from .. import Alert, Notifier
from ..text import one_line

# journald cuts a line at 48 KiB, and a character can take four bytes.
LONGEST_TEXT = 8000


class Log(Notifier):
    """Writes each alert to the agent's log, as one entry."""

    def send(self, alert: Alert) -> None:
        structlog.get_logger().log(
            logging.INFO if alert.kind == "resolved" else logging.WARNING,
            "alert",
            status=alert.status,
            kind=alert.kind,
            severity=alert.severity,
            monitor=one_line(alert.monitor),
            title=one_line(alert.title, 500),
            text=one_line(" | ".join(filter(None, map(str.strip, alert.text.splitlines()))), LONGEST_TEXT),
            incidents=len(alert.incidents),
            group_key=one_line(alert.group_key),
            id=one_line(alert.id),
            **({"url": one_line(alert.url)} if alert.url else {}),
        )
