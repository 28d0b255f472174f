"""The JSON API, which the page's buttons and charts use too. docs/web.md is its reference."""

from collections.abc import Sequence

from flask import Blueprint, Response, g, jsonify

from ...store import Row
from ..desk import actions, catalog, charts, inquiry, reports, versions
from . import asking, guards
from .asking import body, desk, query

api = Blueprint("api", __name__, url_prefix="/api/v1")


@api.get("/status")
def status() -> Row:
    return _listed(reports.status(desk(), query(asking.OfMonitor).monitor)) | {"problem": g.agent.unready()}


@api.get("/series")
def series() -> Row:
    asked = query(asking.SeriesSearch)
    return catalog.search(desk(), asked.monitor, asked.q, asked.order, asked.paging)


@api.get("/chart")
def chart() -> Row:
    asked = query(asking.OneSeries)
    subject = charts.subject(desk(), asked.monitor, asked.series, asked.machine)
    return charts.chart(desk(), subject, *asked.times(), asked.width)


@api.get("/incidents")
def incidents() -> Row:
    asked = query(asking.IncidentSearch)
    return inquiry.search(desk(), asked.paging, asked.monitor, asked.q, asked.open)


@api.get("/incidents/<id>")
def incident(id: str) -> Row:
    query(asking.Asked)
    return inquiry.incident(desk(), id)


@api.get("/incidents/<id>/related")
def related(id: str) -> Row:
    query(asking.Asked)
    return inquiry.related(desk(), id)


@api.post("/incidents/<id>/ack")
def acknowledge(id: str) -> Row:
    body(asking.Asked)
    return {"acknowledged": actions.acknowledge(desk(), id)}


@api.post("/incidents/<id>/accept")
def accept(id: str) -> tuple[Row, int]:
    body(asking.Asked)
    return _ordered(actions.accept(desk(), id))


@api.get("/versions")
def version_list() -> Row:
    return _listed(versions.listing(desk(), query(asking.OfMonitor).monitor))


@api.get("/versions/<int:version>")
def version(version: int) -> Row:
    asked = query(asking.VersionPage)
    shown, paging = versions.show(desk(), asked.monitor, version, asked.shard), asked.paging
    return _listed([row | {"models": paging.over(row["models"])} for row in shown])


@api.get("/versions/diff")
def diff() -> Row:
    asked = query(asking.Comparison)
    return asked.paging.over(versions.diff(desk(), asked.monitor, asked.old, asked.new, asked.shard))


@api.post("/versions/<int:version>/rollback")
def rollback(version: int) -> tuple[Row, int]:
    asked = body(asking.OfShard)
    return _ordered(versions.rollback(desk(), asked.monitor, version, asked.shard))


@api.post("/versions/<int:version>/pin")
def pin(version: int) -> Row:
    asked = body(asking.Pin)
    return _listed(versions.pin(desk(), asked.monitor, version, asked.pinned, asked.shard))


@api.post("/retrain")
def retrain() -> tuple[Row, int]:
    asked = body(asking.Retrain)
    return _ordered(actions.retrain(desk(), asked.monitor, asked.match, dry_run=False))


@api.post("/forget")
def forget() -> tuple[Row, int]:
    asked = body(asking.Forget)
    start, end = (desk().time(text, asked.monitor) for text in (asked.start, asked.end))
    return _ordered(actions.forget(desk(), asked.monitor, start, end, asked.match))


@api.get("/decisions")
def decisions() -> Row:
    asked = query(asking.Decisions)
    return _listed(reports.decisions(desk(), asked.monitor, asked.series, asked.limit)[::-1])


@api.get("/notices")
def notices() -> Row:
    asked = query(asking.Notices)
    return _listed(reports.notices(desk(), asked.monitor, asked.limit)[::-1])


@api.get("/alerts")
def alerts() -> Row:
    asked = query(asking.Alerts)
    return _listed(reports.alerts(desk(), [asked.state] if asked.state else [], asked.limit)[::-1])


@api.post("/alerts/resend")
def resend() -> Row:
    return {"resent": actions.resend(desk(), body(asking.Resend).ids)}


@api.get("/silences")
def silences() -> Row:
    query(asking.Asked)
    return _listed(reports.silences(desk()))


@api.post("/silences")
def silence() -> tuple[Row, int]:
    asked = body(asking.Silence)
    match = (actions.match_of(desk(), asked.incident) if asked.incident else {}) | asked.match
    monitor = match["monitor"] if match.get("monitor") in desk().config.monitors else None
    start, end = (desk().time(text, monitor, ahead=True) for text in (asked.start, asked.until))
    return actions.silence(desk(), match, start, end, asked.comment), 201


@api.delete("/silences/<id>")
def end_silence(id: str) -> Row:
    body(asking.Asked)
    actions.end_silence(desk(), id)
    return {"ended": id}


@api.post("/session")
def sign_in() -> Response:
    response = jsonify(signed_in=True)
    guards.let_read(response, g.web, body(asking.Session).remember)
    return response


@api.delete("/session")
def sign_out() -> Response:
    response = jsonify(signed_in=False)
    response.delete_cookie(guards.cookie_name(g.web))
    return response


def _listed(items: Sequence[Row]) -> Row:
    return {"items": items}


def _ordered(results: Sequence[Row]) -> tuple[Row, int]:
    """202 while the holder of some shard has yet to finish."""
    return _listed(results), 202 if any(result["queued"] for result in results) else 200
