"""Who may ask what. Every request passes `admit` before anything else looks at it."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, MisdirectedRequest, Unauthorized

from ..config.schema import Web

COOKIE = "woodward_reader"
# These hold nothing of the store's: the probes, and what the page that asks for the token is made of.
OPEN = {"healthz", "readyz", "static"}
NO_TOKEN = (
    "changes are off, since no token is set; put a secret of 16 characters or more in the config as `web.token`, "
    "and restart the agent"
)


def admit(web: Web) -> None:
    _check_host(web)
    if request.method not in ("GET", "HEAD"):
        _check_origin(web)
        if web.token is None:
            raise Forbidden(NO_TOKEN)
        _require(_has_token(web))
    elif request.endpoint not in OPEN:
        if request.endpoint != "metrics":
            _check_origin(web)
        _require(web.is_loopback or _has_token(web) or _same(request.cookies.get(COOKIE, ""), reader_pass(web)))


def reader_pass(web: Web) -> str:
    """What a browser keeps in its cookie. It allows reading only, and does not give the token away."""
    return hmac.new(_token(web).encode(), b"read", "sha256").hexdigest()


def _check_host(web: Web) -> None:
    """A stranger's site can point its own name at 127.0.0.1, and then read as if it were this one.

    An address cannot be rebound. Off loopback any name will do, since that site has neither token nor cookie.
    """
    name = _host_name(f"//{request.host}")
    if web.is_loopback and name not in ("localhost", _host_name(web.url)) and not _is_address(name):
        raise MisdirectedRequest("this agent does not answer to that host name; if it should, set `web.public_url`")


def _check_origin(web: Web) -> None:
    public = urlsplit(web.url)
    own = {f"http://{request.host}", f"https://{request.host}", f"{public.scheme}://{public.netloc}"}
    if request.origin is not None and request.origin.lower() not in {origin.lower() for origin in own}:
        raise Forbidden("the request comes from another site's page; if that is this agent's, set `web.public_url`")


def _require(allowed: bool) -> None:
    if not allowed:
        raise Unauthorized(
            "the token is missing or wrong; send the config's `web.token` as `Authorization: Bearer TOKEN`",
            www_authenticate=WWWAuthenticate("Bearer"),
        )


def _has_token(web: Web) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    # WSGI hands a header's bytes over as Latin-1.
    return scheme.lower() == "bearer" and _same(given.strip().encode("latin-1").decode(errors="replace"), _token(web))


def _token(web: Web) -> str:
    assert web.token is not None
    return web.token.get_secret_value().strip()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
