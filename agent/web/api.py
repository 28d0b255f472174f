"""The JSON API, which the page's buttons and charts use too. Rows have the fields of `--format jsonl`.

- A GET takes its parameters in the query, and a POST as a JSON object of up to 64 kB. An unknown one is an error.
- Lists are `{"items": [...]}`, and paged ones add `total`. `size` is at most 1,000, and `limit` 10,000.
- `monitor` narrows a list. Where one monitor is meant, it may be left out if there is only one.
- Times come as ISO 8601 in UTC. They are taken as ISO 8601, by default in `zone` or the monitor's; as `now`; or as a
  duration such as `6h`, which is before now, but for a silence after it. A query's bare date as `to` takes in its day.
- `match` is a pattern for the series' name, or an object of labels and patterns, as in the config.
- Accept, rollback, retrain and forget answer with a row for each shard, which has the new `version`. After five
  seconds they answer 202, the row says `queued`, and the work goes on.
- An error is `{"error": "the cause, and the fix"}`: 400 for a bad request, 401 for a missing or wrong token, 403 if
  `Host` or `Origin` is refused or no token is configured, 404 for no such thing, and 503 while the store is away.
  413 and 431 (headers over 32 kB) are plain text.
"""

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
    """A row for each monitor, the `problem` that makes this agent unready, and the notifiers that are `stalled`."""
    monitors = reports.status(service(), query(asking.OfMonitor).monitor)
    return _listed(monitors) | {"problem": g.agent.unready(), "stalled": deliveries.stalled(service())}


@api.get("/series")
def series() -> Json:
    """Series and joint groups, with the `severity` of their worst open incident.

    Every word of `q` must be in the key, template, monitor or machine. `order` is `unusual`, `name` or `warmth`. Later
    pages keep the order of the first, whose `ranking` the agent that made it holds for half an hour.
    """
    asked = query(asking.SeriesSearch)
    return catalog.search(service(), asked.monitor, asked.q, asked.order, asked.paging, asked.ranking)


@api.get("/chart")
def chart() -> Json:
    """The series whose whole key is `series`, by default its last 576 intervals, thinned to about `width` points.

    `times`, `values`, `low` and `high` are columns, the last two null where nothing was expected. `readings` is their
    length before thinning, and `breaks` the places that follow a gap. `incidents` have `id`, `kind`, `severity`,
    `minor`, `from` and `to`. `periods` have `from`, `to`, `reason`, and a `state` of `quarantined`, `left_out` or
    `learned`.
    """
    asked = query(asking.OneSeries)
    subject = charts.subject(service(), asked.monitor, asked.series, asked.machine)
    return charts.chart(service(), subject, *asked.times(), asked.width)


@api.get("/explain")
def explain_reading() -> Json:
    """The reading nearest to `at`, or the last: its `value`, `expected`, `score`, `incidents`, `reasons`, `caveats`.

    `cause` is `incident`, `normal`, `young`, `routine`, `unknown`, or the option that stopped it. Without `replay`,
    `to_replay` is how many readings its score would take.
    """
    asked = query(asking.OneReading)
    subject = charts.subject(service(), asked.monitor, asked.series, asked.machine)
    return explain(service(), subject, service().time(asked.at, asked.monitor) if asked.at else None, asked.replay)


@api.get("/preview")
def preview() -> Json:
    """The `alerts` and the count of `incidents` in stored history, under the `present` config and the `changed` one."""
    return query(asking.Change).previewed()


@api.get("/incidents")
def incidents() -> Json:
    """Newest first, or with `open` the most severe; with `all` the `minor` ones too. `severity` is the least.

    Every word of `q` must start the id, be `label=pattern`, or be in the monitor, key, `template` or `headline`.
    """
    asked = query(asking.IncidentSearch)
    return inquiry.search(service(), asked.paging, asked.wanted())


@api.get("/incidents/<id>")
def incident(id: str) -> Json:
    """One, with its `deliveries`, the notifiers still `waiting`, its `silences` and `periods`, and what to `chart`.

    The start of an id will do.
    """
    query(asking.Asked)
    return inquiry.incident(service(), id)


@api.get("/incidents/<id>/related")
def related(id: str) -> Json:
    """Up to 20 `incidents` that opened then, and series that `moved`; `compared` of all `series` were read."""
    query(asking.Asked)
    return inquiry.related(service(), id)


@api.post("/incidents/<id>/ack")
def acknowledge(id: str) -> Json:
    """Stops reminders for its group, and lists the incidents `acknowledged`."""
    body(asking.Asked)
    return {"acknowledged": actions.acknowledge(service(), id)}


@api.post("/incidents/<id>/accept")
def accept(id: str) -> tuple[Json, int]:
    """Learns it as normal. A result with `already_accepted` changed nothing."""
    body(asking.Asked)
    return _ordered(actions.accept(service(), id))


@api.delete("/incidents/<id>/accept")
def undo_accept(id: str) -> tuple[Json, int]:
    """Takes that back, for this series alone."""
    return _ordered(actions.undo_accept(service(), id))


@api.get("/versions")
def version_list() -> Json:
    """Versions, oldest first, with the guard's `verdicts` and `decisions`."""
    return _listed(versions.listing(service(), query(asking.OfMonitor).monitor))


@api.get("/versions/<int:version>")
def version(version: int) -> Json:
    """A row for each shard, whose `models` is a page of what each series expects."""
    asked = query(asking.VersionPage)
    shown, paging = versions.show(service(), asked.monitor, version, asked.shard), asked.paging
    return _listed([{**row, "models": paging.over(row["models"])} for row in shown])


@api.get("/versions/diff")
def diff() -> Json:
    """Each series' usual range `before` and `after`, most moved first. By default, of the last change."""
    asked = query(asking.Comparison)
    changes = versions.diff(service(), asked.monitor, asked.old, asked.new, asked.shard)
    return asked.paging.over(catalog.with_templates(service(), changes))


@api.post("/versions/<int:version>/rollback")
def rollback(version: int) -> tuple[Json, int]:
    """Makes a new version with that one's model."""
    asked = body(asking.OfShard)
    return _ordered(versions.rollback(service(), asked.monitor, version, asked.shard))


@api.post("/versions/<int:version>/pin")
def pin(version: int) -> Json:
    """Keeps it whatever the retention, or no longer."""
    asked = body(asking.Pin)
    return _listed(versions.pin(service(), asked.monitor, version, asked.pinned, asked.shard))


@api.post("/retrain")
def retrain() -> tuple[Json, int]:
    """Rebuilds models from history."""
    asked = body(asking.Retrain)
    return _ordered(actions.retrain(service(), asked.monitor, asked.match, dry_run=False))


@api.post("/forget")
def forget() -> tuple[Json, int]:
    """Unlearns a period."""
    asked = body(asking.Forget)
    start, end = (service().time(text, asked.monitor) for text in (asked.start, asked.end))
    return _ordered(actions.forget(service(), asked.monitor, start, end, asked.match))


@api.get("/decisions")
def decisions() -> Json:
    """The guard's decisions, newest first."""
    asked = query(asking.Decisions)
    return _listed(reports.decisions(service(), asked.monitor, asked.series, asked.limit)[::-1])


@api.get("/notices")
def notices() -> Json:
    """Notices, newest first."""
    asked = query(asking.Notices)
    return _listed(reports.notices(service(), asked.monitor, asked.limit)[::-1])


@api.get("/alerts")
def alerts() -> Json:
    """Alerts, newest first. `state` is `pending`, `sent`, `failed` or `suppressed`."""
    asked = query(asking.Alerts)
    return _listed(reports.alerts(service(), [asked.state] if asked.state else [], asked.limit)[::-1])


@api.post("/alerts/resend")
def resend() -> Json:
    """Queues those undeliverable alerts again, or all, and counts them in `resent`."""
    return {"resent": actions.resend(service(), body(asking.Resend).ids)}


@api.post("/alerts/retry")
def send_now() -> Json:
    """Ends the wait before the next attempt at alerts that failed."""
    return {"retried": deliveries.send_now(service(), body(asking.SendNow).notifier)}


@api.get("/silences")
def silences() -> Json:
    """Silences in force or planned."""
    query(asking.Asked)
    return _listed(reports.silences(service()))


@api.post("/silences")
def silence() -> tuple[Json, int]:
    """Adds one for `match` or an `incident`, and answers 201. It takes over from a like one that it outlasts."""
    asked = body(asking.Silence)
    match = (actions.match_of(service(), asked.incident) if asked.incident else {}) | asked.match
    monitor = match["monitor"] if match.get("monitor") in service().config.monitors else None
    start, end = (service().time(text, monitor, ahead=True) for text in (asked.start, asked.until))
    return actions.silence(service(), match, start, end, asked.comment), 201


@api.delete("/silences/<id>")
def end_silence(id: str) -> Json:
    """Ends it now."""
    body(asking.Asked)
    actions.end_silence(service(), id)
    return {"ended": id}


@api.post("/session")
def sign_in() -> Response:
    """Checks the token. Off loopback it sets the reading cookie, with `remember` for 30 days."""
    response = jsonify(signed_in=True)
    guards.let_read(response, g.web, body(asking.Session).remember)
    return response


@api.delete("/session")
def sign_out() -> Response:
    """Removes that cookie."""
    response = jsonify(signed_in=False)
    response.delete_cookie(guards.cookie_name(g.web))
    return response


def _listed(items: Sequence[Json]) -> dict[str, object]:
    return {"items": items}


def _ordered(results: Sequence[Outcome]) -> tuple[Json, int]:
    """202 while the holder of some shard has yet to finish."""
    return _listed(results), 202 if any(result["queued"] for result in results) else 200
