"""The WSGI application."""

from typing import TYPE_CHECKING

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST

from ..daemon.metrics import exposition
from .guards import admit

if TYPE_CHECKING:
    from ..daemon.agent import Agent


def create_app(agent: "Agent") -> Flask:
    app, web = Flask(__name__), agent.config.file.web
    assert web is not None
    app.before_request(lambda: admit(web))

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(exposition(agent), content_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    def healthz() -> Response:
        return _probe(agent.unhealthy())

    @app.get("/readyz")
    def readyz() -> Response:
        return _probe(agent.unready())

    return app


def _probe(problem: str | None) -> Response:
    return Response(f"{problem or 'ok'}\n", 503 if problem else 200, mimetype="text/plain")
