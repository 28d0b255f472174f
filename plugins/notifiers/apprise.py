"""Alerts for the many services that the Apprise library knows."""

import logging
import re
from typing import Any

from pydantic import field_validator

from .. import Alert, Notifier, RetryableError, SecretStr
from ..secrets import scrub
from ..text import headline, plain

TYPES = {"info": "info", "warning": "warning", "critical": "failure"}
# Apprise passes mentions through, and Discord, Matrix and Mattermost act on them even in plain text.
_MENTION = re.compile(r"(?<=@)(?=[\w&!])|(?<=<)(?=[!#@])")
# Any part of an Apprise URL can be a token, its host included.
_URL_PART = re.compile(r"[^/:@?&=#]{6,}")


class Apprise(Notifier):
    """Sends each alert through Apprise: Telegram, Teams, Discord, ntfy, SMS and more. Needs `woodward[apprise]`."""

    url: SecretStr
    """One Apprise URL, such as `tgram://TOKEN/CHAT`. For a second destination, add a second notifier."""

    @field_validator("url")
    @classmethod
    def _is_known(cls, url: SecretStr) -> SecretStr:
        _client(url)
        return url

    def send(self, alert: Alert) -> None:
        client = _client(self.url)
        service = client[0]
        seconds = max(self.io_timeout, 0.001)
        service.socket_connect_timeout = service.socket_read_timeout = seconds
        if service.overflow_mode == "upstream":  # the default, under which the service refuses a long message
            service.overflow_mode = type(service.overflow_mode)("truncate")
        title, link = _inert(headline(alert, 200)), f"\n{alert.url}" if alert.url else ""
        room = max(min(service.body_maxlen, 8000) - len(title) - len(link) - 10, 100)
        result = client.notify(
            body=(plain(_inert(alert.text.strip()), room) or title) + link,
            title=title,
            notify_type="success" if alert.kind == "resolved" else TYPES[alert.severity],
            body_format="text",
        )
        if not result:
            said = "; ".join(entry.message for entry in getattr(result, "logs", tuple)())  # Apprise 1 gives a bool
            said = scrub(said, _URL_PART.findall(self.url.get_secret_value().partition("://")[2]))
            raise RetryableError(f"{service.service_name} did not take the alert{said and f': {said}'}")


def _client(url: SecretStr) -> Any:
    try:
        import apprise
    except ImportError:
        raise ValueError('needs Apprise; run: pip install "woodward[apprise]"') from None
    # Its log holds tokens at every level.
    logger = logging.getLogger("apprise")
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    client = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Woodward", app_desc="Woodward", async_mode=False))
    if not client.add(url.get_secret_value().strip()):
        raise ValueError("not a URL that Apprise knows; try it with `apprise --dry-run -v URL`")
    if len(client) > 1:
        raise ValueError("holds several URLs, so a retry for one would repeat the others; give each its own notifier")
    return client


def _inert(text: str) -> str:
    return _MENTION.sub("\N{ZERO WIDTH SPACE}", text)
