"""HTTP for plugins: auth and TLS options, one deadline for the whole exchange, a size limit, and the right errors."""

import ssl
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
from pydantic import Field, SecretStr, field_validator

from .base import Plugin
from .errors import PermanentError, RetryableError
from .options import Options

# Statuses below 500 that describe the moment and not the request.
_PASSING = {408, 425, 429}


class Tls(Options):
    ca_file: Path | None = None
    """Trust these certificates in place of the system's."""
    cert_file: Path | None = None
    """A client certificate."""
    key_file: Path | None = None
    """Its key, if that is not in `cert_file`."""
    verify: bool = True
    """Check the server's certificate and name."""

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file)
        if not self.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: httpx.Headers
    body: bytes


class Http(Plugin):
    """A second base class for a plugin that speaks HTTP: `class Orders(Http, Source)`."""

    url: SecretStr
    """Kept secret, since URLs often hold tokens."""
    headers: dict[str, SecretStr] = Field(default={})
    """Sent with every request."""
    bearer_token: SecretStr | None = None
    """Sent as `Authorization: Bearer`."""
    username: str | None = None
    """For basic authentication."""
    password: SecretStr | None = None
    """For basic authentication."""
    tls: Tls = Field(default_factory=Tls)
    """`ca_file`, `cert_file`, `key_file` and `verify`."""
    max_response_bytes: int = Field(default=256 * 2**20, gt=0)
    """A larger response, after decompression, is refused."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        try:
            parsed = httpx.URL(url.get_secret_value())
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ValueError("not a URL; write http://host/path or https://host/path")
        return url

    @cached_property
    def client(self) -> httpx.Client:
        headers = {name: value.get_secret_value() for name, value in self.headers.items()}
        if self.bearer_token:
            headers["Authorization"] = f"Bearer {self.bearer_token.get_secret_value()}"
        password = self.password.get_secret_value() if self.password else ""
        auth = (self.username, password) if self.username else None
        return httpx.Client(headers={"User-Agent": "woodward", **headers}, auth=auth, verify=self.tls.context())

    def close(self) -> None:
        if "client" in vars(self):
            self.client.close()

    def request(self, method: str, path: str = "", params: dict[str, Any] | None = None, **options: Any) -> Response:
        """Call `url`, with `path` and `params` added, and return a 2xx response. `options` go to httpx.

        Network failures, 408, 425, 429 and 5xx raise `RetryableError`; other statuses raise `PermanentError`.
        """
        url = httpx.URL(self.url.get_secret_value())
        if path:
            url = url.copy_with(path=f"{url.path.rstrip('/')}/{path.lstrip('/')}")
        if params:
            url = url.copy_merge_params(params)
        server, seconds = url.netloc.decode(), min(self.context.time_left, self.timeout)
        deadline, body = time.monotonic() + seconds, bytearray()
        try:
            with self.client.stream(method, url, timeout=seconds, **options) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > self.max_response_bytes:
                        raise PermanentError(
                            f"{server} sent over {self.max_response_bytes:,} bytes; ask for less or raise "
                            "`max_response_bytes`"
                        )
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("the response was still arriving")
        except httpx.HTTPError as error:
            raise RetryableError(f"no answer from {server}: {type(error).__name__}: {error}") from None
        if response.is_success:
            return Response(response.status_code, response.headers, bytes(body))
        excerpt = " ".join(body[:300].decode(errors="replace").split())
        detail = "redirects are not followed, so set `url` to the final address" if response.is_redirect else excerpt
        message = f"{server} answered {response.status_code} {response.reason_phrase}{detail and f': {detail}'}"
        if response.status_code in _PASSING or response.is_server_error:
            raise RetryableError(message, _retry_after(response.headers.get("Retry-After", "")))
        raise PermanentError(message)


def _retry_after(header: str) -> float | None:
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return max(mktime_tz(date) - time.time(), 0.0) if date else None
