"""The WSGI application: the guard before every request, the headers after it, and errors in between."""

from typing import TYPE_CHECKING

from flask import Flask, Response, g, jsonify, request
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import BadRequest, HTTPException, InternalServerError, NotFound, ServiceUnavailable

from ...store import DamagedError, StoreError
from ..daemon.metrics import exposition
from ..errors import NotFoundError, UserError
from ..service import Service
from . import guards
from .api import api
from .asking import Scrape, query
from .pages import error_page, pages
from .series_metrics import series_exposition

if TYPE_CHECKING:
    from ..daemon.agent import Agent

# An agent takes a command up within a second or two. Past this, the answer is that it is queued.
PATIENCE_SECONDS = 5.0
RETRY_SECONDS = 10
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(agent: "Agent") -> Flask:
    app, web = Flask(__name__), agent.config.file.web
    assert web is not None
    app.register_blueprint(api)
    app.register_blueprint(pages)
    for kind in (HTTPException, UserError, StoreError, DamagedError):
        app.register_error_handler(kind, _explain)

    @app.before_request
    def prepare() -> None:
        g.agent, g.web = agent, web
        guards.admit(web)
        g.service = Service(agent.store, agent.config, in_agent=True, patience=PATIENCE_SECONDS)

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(exposition(agent), content_type=CONTENT_TYPE_LATEST)

    @app.get("/metrics/series")
    def series_metrics() -> Response:
        text = series_exposition(g.service, query(Scrape).monitor, request.args.getlist("match"))
        return Response(text, content_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    def healthz() -> Response:
        return _probe(agent.unhealthy())

    @app.get("/readyz")
    def readyz() -> Response:
        return _probe(agent.unready())

    return app


def _probe(problem: str | None) -> Response:
    """The cause names monitors and the store, so it is only for those who may read."""
    text = "ok" if not problem else problem if guards.may_read(g.web) else "not ok"
    return Response(f"{text}\n", 503 if problem else 200, mimetype="text/plain")


def _explain(error: Exception) -> Response:
    match error:
        case HTTPException():
            failure = error
        case NotFoundError():
            failure = NotFound(str(error))
        case StoreError():
            text = f"the store cannot be used just now ({error}); try again shortly"
            failure = ServiceUnavailable(text, retry_after=RETRY_SECONDS)
        case DamagedError():
            failure = InternalServerError(f"something in the store is damaged: it {error}")
        case _:
            failure = BadRequest(str(error))
    for_program = request.path.startswith("/api/") or request.endpoint in guards.FOR_MACHINES
    response = jsonify(error=failure.description) if for_program else Response(error_page(failure))
    response.status_code = failure.code or 500
    response.headers.extend((name, value) for name, value in failure.get_headers() if name != "Content-Type")
    return response
