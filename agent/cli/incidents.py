"""`incidents`, and the answers to one: `ack`, `silence` and `accept`."""

from typing import TYPE_CHECKING

import click

from ...plugins.options import format_duration
from ...plugins.text import one_line
from ..errors import UserError
from ..text import counted, seconds_of_iso
from .common import limit_option, match_option, monitor_option, parse_matchers, report_results, with_desk
from .output import Row, cell, emit, format_option

if TYPE_CHECKING:
    from ..desk import Desk

COLUMNS = {
    "id": "id",
    "monitor": "monitor",
    "series": "series",
    "opened": "opened_at",
    "lasted": lambda row: _lasted(row),
    "severity": "severity",
    "before": "sparkline",
    "value": "value",
    "expected": "expected",
}
SPARE = "before", "expected", "monitor", "lasted"


@click.command()
@click.argument("id", required=False)
@with_desk()
@monitor_option
@match_option
@click.option("--open", "only_open", is_flag=True, help="Only those still open.")
@click.option("--since", metavar="TIME", help="Only those open at or after this: 2027-01-02T03:10, or 6h for ago.")
@limit_option
@format_option
def incidents(
    desk: "Desk",
    id: str | None,
    monitor: str | None,
    match: dict[str, str],
    only_open: bool,
    since: str | None,
    limit: int | None,
    format: str,
) -> None:
    """List incidents, or explain the one with this ID.

    \b
    Examples:
      woodward incidents --open
      woodward incidents --since 24h --format jsonl
      woodward incidents 3f9a61c07b2e
    """
    from ..desk import reports

    if id is None:
        rows = reports.incidents(
            desk, monitor, match, only_open, desk.time(since, monitor) if since else None, None, limit
        )
        emit(rows, format, COLUMNS | {"note": _note}, "No incidents.", SPARE)
        return
    (row,) = reports.incident_rows(desk, [desk.incident(id)])
    emit([row], format, COLUMNS, spare=SPARE)
    if format == "table":
        sent = [f"{a['notifier']}: {a['kind']} alert {a['state']}" for a in reports.deliveries(desk, row["id"])]
        held = [f"{notifier}: not sent: {why}" for notifier, why in row["suppressed"].items()]
        model = f"Judged by model version {row['model_version']}, on {counted(row['sample_size'], 'reading')}."
        click.echo("\n".join(map(one_line, ["", *row["reasons"], model, "", *sent, *held])).rstrip())


@click.command()
@click.argument("incident")
@with_desk(writes=True)
def ack(desk: "Desk", incident: str) -> None:
    """Stop the reminders for an incident and its group.

    An escalation and the resolve are still sent. INCIDENT may also be an alert's group key.

    \b
    Example:
      woodward ack 3f9a61c07b2e
    """
    from ..desk import actions

    click.echo(f"Acknowledged {counted(len(actions.acknowledge(desk, incident)), 'incident')}.")


@click.command()
@click.argument("matchers", nargs=-1)
@with_desk(writes=True)
@monitor_option
@click.option("--incident", metavar="ID", help="Silence this incident's series.")
@click.option("--for", "duration", metavar="DURATION", help="How long, such as 2h.")
@click.option("--until", metavar="TIME", help="When it ends.")
@click.option("--from", "start", metavar="TIME", default="now", help="When it starts.  [default: now]")
@click.option("--comment", default="", help="Why.")
@click.option("--list", "only_list", is_flag=True, help="List the silences in force, and add none.")
@click.option("--end", metavar="ID", help="End this silence now.")
@format_option
def silence(
    desk: "Desk",
    matchers: tuple[str, ...],
    monitor: str | None,
    incident: str | None,
    duration: str | None,
    until: str | None,
    start: str,
    comment: str,
    only_list: bool,
    end: str | None,
    format: str,
) -> None:
    """Send nothing new about matching incidents for a while.

    A matcher is a pattern for the series' name, label=pattern, or label!=pattern. Incidents are still recorded, an
    alert that has fired still resolves, and one still open at the end is sent then.

    \b
    Examples:
      woodward silence 'disk*' mount=/backup --for 2h --comment "restore test"
      woodward silence -m orders --until 2027-01-04T09:00
      woodward silence --list
    """
    from ..desk import actions, reports

    columns = {"id": "id", "match": _matchers, "starts": "starts_at", "ends": "ends_at", "comment": "comment"}
    if end:
        actions.end_silence(desk, end)
    if end or only_list:
        emit(reports.silences(desk), format, columns, "No silences.")
        return
    if bool(duration) == bool(until):
        raise UserError("a silence needs one end: give --for, such as --for 2h, or --until")
    match = (actions.match_of(desk, incident) if incident else {}) | ({"monitor": monitor} if monitor else {})
    begins = desk.time(start, monitor, ahead=True)
    ends = desk.time(until or duration or "", monitor, ahead=True) + (begins - desk.clock() if duration else 0)
    emit([actions.silence(desk, match | parse_matchers(matchers), begins, ends, comment)], format, columns)


@click.command()
@click.argument("incident")
@with_desk(writes=True)
def accept(desk: "Desk", incident: str) -> None:
    """Say that an incident is normal: learn it, and stop alerting on it.

    INCIDENT may also be a firing alert's group key, for all its incidents. Accepting an absence retires the series.
    `woodward snapshots rollback` undoes what was learned.

    \b
    Example:
      woodward accept 3f9a61c07b2e
    """
    from ..desk import actions

    for result in actions.accept(desk, incident):
        again = f"{incident} is already accepted, so nothing was changed"
        report_results([result], again if result.get("already_accepted") else f"accepted {incident}")


def _lasted(row: Row) -> str:
    if row["resolved_at"] is None:
        return "open"
    return format_duration(seconds_of_iso(row["resolved_at"]) - seconds_of_iso(row["opened_at"]))


def _note(row: Row) -> str:
    notes = [row["kind"] != "anomaly" and row["kind"], row["resolution"] != "recovered" and row["resolution"]]
    notes += [row["acked_at"] and "acked", row["suppressed"] and "suppressed"]
    return cell([note.replace("_", " ") for note in notes if note])


def _matchers(row: Row) -> str:
    return " ".join(f"{label}={pattern}" for label, pattern in row["match"].items())
