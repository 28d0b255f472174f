"""Who may ask what. Every request passes `admit` before anything else looks at it."""

import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from ...plugins.units import DAY
from ..config.schema import Web
from ..config.values import address

# These give away nothing: the probes, and what the page that asks for the token is made of.
OPEN = {"healthz", "readyz", "static"}
FOR_MACHINES = {"healthz", "readyz", "metrics", "series_metrics"}
REMEMBER_SECONDS = 30 * int(DAY)
NO_TOKEN = (
    "changes are off, since no token is set; put a secret of 16 characters or more in the config as web.token, "
    "and restart the agent"
)


def admit(web: Web) -> None:
    # Off loopback, scrapers and load balancers use whatever name they know, and learn nothing without the token.
    if web.is_loopback or request.endpoint not in FOR_MACHINES:
        _check_host(web)
    _check_origin(web)
    if request.method in ("GET", "HEAD"):
        _require(request.endpoint in OPEN or may_read(web))
    elif web.token is None:
        raise Forbidden(NO_TOKEN)
    else:
        _require(_has_token(web))


def may_read(web: Web) -> bool:
    pass_ = request.cookies.get(cookie_name(web), "")
    return web.is_loopback or _has_token(web) or hmac.compare_digest(pass_.encode(), _reader_pass(web).encode())


def let_read(response: Response, web: Web, remember: bool) -> None:
    """A link in an alert cannot carry a header, so reading goes by cookie. Changes never do, so none can be forged."""
    if not web.is_loopback:
        lasting, secure = REMEMBER_SECONDS if remember else None, (request.origin or "").startswith("https:")
        response.set_cookie(cookie_name(web), _reader_pass(web), lasting, secure=secure, httponly=True, samesite="Lax")


def cookie_name(web: Web) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"woodward_{address(web.listen)[1]}"


def _reader_pass(web: Web) -> str:
    return hmac.new(_token(web), b"read", "sha256").hexdigest()


def _check_host(web: Web) -> None:
    """A stranger's site can point its own name at this address, and then read as if it were this page."""
    name, own = _host_name(f"//{request.host}"), {"localhost", _host_name(web.url), address(web.listen)[0].lower()}
    if name not in own and not _is_address(name) and (web.is_loopback or name != socket.gethostname().lower()):
        raise Forbidden("this agent does not answer to that host name; if it should, set web.public_url to it")


def _check_origin(web: Web) -> None:
    public = urlsplit(web.url)
    own = {f"http://{request.host}", f"https://{request.host}", f"{public.scheme}://{public.netloc}"}
    if request.origin is not None and request.origin.lower() not in {origin.lower() for origin in own}:
        raise Forbidden("the request comes from another site's page; if that is this agent's, set web.public_url to it")


def _require(allowed: bool) -> None:
    if not allowed:
        raise Unauthorized(
            "the token is missing or wrong; send the config's web.token in the header Authorization: Bearer TOKEN",
            www_authenticate=WWWAuthenticate("Bearer"),
        )


def _has_token(web: Web) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    # WSGI hands a header's bytes over as Latin-1.
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1").strip(), _token(web))


def _token(web: Web) -> bytes:
    assert web.token is not None
    return web.token.get_secret_value().encode()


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
