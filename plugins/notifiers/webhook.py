"""Alerts as HTTP requests."""

import hmac
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from pydantic import Field, field_validator

from .. import Alert, Notifier, SecretStr
from ..alert import SEVERITIES
from ..http import Http
from ..text import json_line

if TYPE_CHECKING:
    from .template import JsonTemplate


class Webhook(Http, Notifier):
    """Sends each alert as JSON to a URL."""

    method: Literal["POST", "PUT", "PATCH"] = "POST"
    """The HTTP method."""
    secret: SecretStr | None = Field(default=None, min_length=1)
    """Sign each request's time and body with this, in `X-Woodward-Signature`."""
    body: Any = None
    """A Jinja template for the JSON to send, as a group of options or as text. Default: the whole alert."""
    max_incidents: int = Field(default=1000, ge=0)
    """Send only the worst so many incidents of an alert, since many servers refuse a body over 1 MB."""

    @field_validator("body")
    @classmethod
    def _renders(cls, body: Any) -> Any:
        if body is not None:
            from .template import check

            check(body)
        return body

    @cached_property
    def _template(self) -> "JsonTemplate":
        from .template import JsonTemplate

        return JsonTemplate(self.body)

    def send(self, alert: Alert) -> None:
        headers = {"Idempotency-Key": quote(alert.id, safe=":/"), "X-Woodward-Incidents": str(len(alert.incidents))}
        if "content-type" not in map(str.lower, self.headers):
            headers["Content-Type"] = "application/json"
        if len(alert.incidents) > self.max_incidents:
            worst = sorted(alert.incidents, key=lambda i: (i.resolved_at is not None, -SEVERITIES.index(i.severity)))
            alert = alert.model_copy(update={"incidents": worst[: self.max_incidents]})
        body = json_line(alert) if self.body is None else self._template.render(alert)
        if self.secret:
            timestamp = str(int(self.context.now()))
            signature = hmac.new(self.secret.get_secret_value().encode(), f"{timestamp}.".encode() + body, "sha256")
            headers |= {"X-Woodward-Timestamp": timestamp, "X-Woodward-Signature": f"sha256={signature.hexdigest()}"}
        self.request(self.method, content=body, headers=headers)
