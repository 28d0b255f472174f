"""The JSON API, which the page's buttons and charts use too. docs/web.md is its reference."""

from collections.abc import Mapping, Sequence

from flask import Blueprint, Response, g, jsonify

from ..replays.explain import explain
from ..service import actions, catalog, charts, deliveries, inquiry, reports, versions
from ..service.answers import Outcome
from . import asking, guards
from .asking import body, query, service

Json = Mapping[str, object]

api = Blueprint("api", __name__, url_prefix="/api/v1")


@api.get("/status")
def status() -> Json:
    monitors = reports.status(service(), query(asking.OfMonitor).monitor)
    return _listed(monitors) | {"problem": g.agent.unready(), "stalled": deliveries.stalled(service())}


@api.get("/series")
def series() -> Json:
    asked = query(asking.SeriesSearch)
    return catalog.search(service(), asked.monitor, asked.q, asked.order, asked.paging, asked.ranking)


@api.get("/chart")
def chart() -> Json:
    asked = query(asking.OneSeries)
    subject = charts.subject(service(), asked.monitor, asked.series, asked.machine)
    return charts.chart(service(), subject, *asked.times(), asked.width)


@api.get("/explain")
def explain_reading() -> Json:
    asked = query(asking.OneReading)
    subject = charts.subject(service(), asked.monitor, asked.series, asked.machine)
    return explain(service(), subject, service().time(asked.at, asked.monitor) if asked.at else None, asked.replay)


@api.get("/preview")
def preview() -> Json:
    return query(asking.Change).previewed()


@api.get("/incidents")
def incidents() -> Json:
    asked = query(asking.IncidentSearch)
    return inquiry.search(service(), asked.paging, asked.wanted())


@api.get("/incidents/<id>")
def incident(id: str) -> Json:
    query(asking.Asked)
    return inquiry.incident(service(), id)


@api.get("/incidents/<id>/related")
def related(id: str) -> Json:
    query(asking.Asked)
    return inquiry.related(service(), id)


@api.post("/incidents/<id>/ack")
def acknowledge(id: str) -> Json:
    body(asking.Asked)
    return {"acknowledged": actions.acknowledge(service(), id)}


@api.post("/incidents/<id>/accept")
def accept(id: str) -> tuple[Json, int]:
    body(asking.Asked)
    return _ordered(actions.accept(service(), id))


@api.delete("/incidents/<id>/accept")
def undo_accept(id: str) -> tuple[Json, int]:
    return _ordered(actions.undo_accept(service(), id))


@api.get("/versions")
def version_list() -> Json:
    return _listed(versions.listing(service(), query(asking.OfMonitor).monitor))


@api.get("/versions/<int:version>")
def version(version: int) -> Json:
    asked = query(asking.VersionPage)
    shown, paging = versions.show(service(), asked.monitor, version, asked.shard), asked.paging
    return _listed([{**row, "models": paging.over(row["models"])} for row in shown])


@api.get("/versions/diff")
def diff() -> Json:
    asked = query(asking.Comparison)
    changes = versions.diff(service(), asked.monitor, asked.old, asked.new, asked.shard)
    return asked.paging.over(catalog.with_templates(service(), changes))


@api.post("/versions/<int:version>/rollback")
def rollback(version: int) -> tuple[Json, int]:
    asked = body(asking.OfShard)
    return _ordered(versions.rollback(service(), asked.monitor, version, asked.shard))


@api.post("/versions/<int:version>/pin")
def pin(version: int) -> Json:
    asked = body(asking.Pin)
    return _listed(versions.pin(service(), asked.monitor, version, asked.pinned, asked.shard))


@api.post("/retrain")
def retrain() -> tuple[Json, int]:
    asked = body(asking.Retrain)
    return _ordered(actions.retrain(service(), asked.monitor, asked.match, dry_run=False))


@api.post("/forget")
def forget() -> tuple[Json, int]:
    asked = body(asking.Forget)
    start, end = (service().time(text, asked.monitor) for text in (asked.start, asked.end))
    return _ordered(actions.forget(service(), asked.monitor, start, end, asked.match))


@api.get("/decisions")
def decisions() -> Json:
    asked = query(asking.Decisions)
    return _listed(reports.decisions(service(), asked.monitor, asked.series, asked.limit)[::-1])


@api.get("/notices")
def notices() -> Json:
    asked = query(asking.Notices)
    return _listed(reports.notices(service(), asked.monitor, asked.limit)[::-1])


@api.get("/alerts")
def alerts() -> Json:
    asked = query(asking.Alerts)
    return _listed(reports.alerts(service(), [asked.state] if asked.state else [], asked.limit)[::-1])


@api.post("/alerts/resend")
def resend() -> Json:
    return {"resent": actions.resend(service(), body(asking.Resend).ids)}


@api.post("/alerts/retry")
def send_now() -> Json:
    return {"retried": deliveries.send_now(service(), body(asking.SendNow).notifier)}


@api.get("/silences")
def silences() -> Json:
    query(asking.Asked)
    return _listed(reports.silences(service()))


@api.post("/silences")
def silence() -> tuple[Json, int]:
    asked = body(asking.Silence)
    match = (actions.match_of(service(), asked.incident) if asked.incident else {}) | asked.match
    monitor = match["monitor"] if match.get("monitor") in service().config.monitors else None
    start, end = (service().time(text, monitor, ahead=True) for text in (asked.start, asked.until))
    return actions.silence(service(), match, start, end, asked.comment), 201


@api.delete("/silences/<id>")
def end_silence(id: str) -> Json:
    body(asking.Asked)
    actions.end_silence(service(), id)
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


def _listed(items: Sequence[Json]) -> dict[str, object]:
    return {"items": items}


def _ordered(results: Sequence[Outcome]) -> tuple[Json, int]:
    """202 while the holder of some shard has yet to finish."""
    return _listed(results), 202 if any(result["queued"] for result in results) else 200
