"""Alerts as Slack messages, through an incoming webhook."""

import html
import re
from typing import Any
from urllib.parse import quote

from .. import Alert, Notifier, SecretStr
from ..http import Http
from ..text import headline, plain

# Slack's limits, in characters.
LONGEST_HEADER = 150
LONGEST_SECTION = 3000


class Slack(Http, Notifier):
    """Posts each alert to a Slack channel."""

    url: SecretStr
    """The incoming webhook's URL."""

    def send(self, alert: Alert) -> None:
        title = headline(alert)
        header = _escaped(title, LONGEST_HEADER)
        text = alert.text if html.unescape(header) == title else f"{headline(alert, 500)}\n{alert.text}"
        # Slack reads neither markup nor mentions in `plain_text`.
        blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain_text(header)}]
        if section := _escaped(plain(text).strip(), LONGEST_SECTION):
            blocks.append({"type": "section", "text": _plain_text(section)})
        link = html.escape(quote(alert.url or "", safe="%/:?#[]@&=+,;"))
        if 0 < len(link) < LONGEST_SECTION - 100:
            element = {"type": "mrkdwn", "text": f"<{link}|Open in Woodward>", "verbatim": True}
            blocks.append({"type": "context", "elements": [element]})
        self.request("POST", json={"text": header, "mrkdwn": False, "unfurl_links": False, "blocks": blocks})


def _plain_text(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str, longest: int) -> str:
    """Cut after escaping and in UTF-16 units, the strictest way to count, but never inside an entity."""
    text = html.escape(text, quote=False)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * longest:
        return text
    return re.sub(r"&\w*$", "", units[: 2 * longest - 2].decode("utf-16-le", errors="ignore")) + "…"
