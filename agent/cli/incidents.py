"""`incidents`, and the answers to one: `ack`, `silence` and `accept`."""

from typing import TYPE_CHECKING

import click

from ...plugins.alert import SEVERITIES, Severity
from ...plugins.options import format_duration
from ...plugins.text import one_line
from ..errors import UserError
from ..text import counted, seconds_of_iso
from .common import all_option, limit_option, match_option, monitor_option, parse_matchers, report_results, with_service
from .output import Fields, cell, emit, format_option

if TYPE_CHECKING:
    from ..service import Service

COLUMNS = {
    "id": "id",
    "monitor": "monitor",
    "series": "series",
    "opened": "opened_at",
    "lasted": lambda row: _lasted(row),
    "severity": lambda row: "minor" if row["minor"] else row["severity"],
    "before": "sparkline",
    "value": "value",
    "expected": "expected",
}
SPARE = "before", "expected", "monitor", "lasted"


@click.command()
@click.argument("id", required=False)
@with_service()
@monitor_option
@match_option
@click.option("--open", "only_open", is_flag=True, help="Only those still open.")
@click.option("--since", metavar="TIME", help="Only those open at or after this: 2027-01-02T03:10, or 6h for ago.")
@click.option("--until", metavar="TIME", help="Only those open at or before this. A bare date takes in its whole day.")
@click.option("--severity", type=click.Choice(SEVERITIES), help="Only those this severe, or more.")
@click.option(
    "--search", metavar="WORDS", default="", help="The start of an id, label=pattern, or words of the headline."
)
@all_option
@limit_option
@format_option
def incidents(
    service: "Service",
    id: str | None,
    monitor: str | None,
    match: dict[str, str],
    only_open: bool,
    since: str | None,
    until: str | None,
    severity: Severity | None,
    search: str,
    with_minor: bool,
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
    from ..service import deliveries, finding, reports

    if id is None:
        period = service.period(since, until, monitor)
        wanted = finding.Wanted(monitor, match, search, severity, None, only_open, with_minor, *period)
        rows = reports.incident_rows(service, finding.find(service, wanted, limit)[0][::-1])
        emit(rows, format, COLUMNS | {"note": _note}, "No incidents.", SPARE, service.config.monitors)
        return
    (row,) = reports.incident_rows(service, [own := service.incident(id)])
    emit([row], format, COLUMNS, spare=SPARE, monitors=service.config.monitors)
    if format == "table":
        sent = deliveries.in_words(deliveries.handling(service, own), row["suppressed"])
        model = f"Judged by model version {row['model_version']}, on {counted(row['sample_size'], 'reading')}."
        click.echo("\n".join(map(one_line, ["", *row["reasons"], model, "", *sent])).rstrip())


@click.command()
@click.argument("incident")
@with_service(writes=True)
def ack(service: "Service", incident: str) -> None:
    """Stop the reminders for an incident and its group.

    An escalation and the resolve are still sent. INCIDENT may also be an alert's group key.

    \b
    Example:
      woodward ack 3f9a61c07b2e
    """
    from ..service import actions

    click.echo(f"Acknowledged {counted(len(actions.acknowledge(service, incident)), 'incident')}.")


@click.command()
@click.argument("matchers", nargs=-1)
@with_service(writes=True)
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
    service: "Service",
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
    from ..service import actions, reports

    columns = {"id": "id", "match": _matchers, "starts": "starts_at", "ends": "ends_at", "comment": "comment"}
    if end:
        actions.end_silence(service, end)
    if end or only_list:
        emit(reports.silences(service), format, columns, "No silences.", monitors=service.config.monitors)
        return
    if bool(duration) == bool(until):
        raise UserError("a silence needs one end: give --for, such as --for 2h, or --until")
    match = (actions.match_of(service, incident) if incident else {}) | ({"monitor": monitor} if monitor else {})
    begins = service.time(start, monitor, ahead=True)
    ends = service.time(until or duration or "", monitor, ahead=True) + (begins - service.clock() if duration else 0)
    made = actions.silence(service, match | parse_matchers(matchers), begins, ends, comment)
    emit([made], format, columns, monitors=service.config.monitors)
    click.echo(one_line(made["reach"]), err=format != "table")


@click.command()
@click.argument("incident")
@click.option("--undo", is_flag=True, help="Take it back, for this incident's series alone.")
@with_service(writes=True)
def accept(service: "Service", incident: str, undo: bool) -> None:
    """Say that an incident is normal: learn it, and stop alerting on it.

    INCIDENT may also be a firing alert's group key, for all its incidents. Accepting an absence retires the series.
    It excuses the incident's own level, and no other.

    \b
    Examples:
      woodward accept 3f9a61c07b2e
      woodward accept --undo 3f9a61c07b2e
    """
    from ..service import actions

    if undo:
        report_results(actions.undo_accept(service, incident), f"{incident} is no longer accepted")
        return
    for result in actions.accept(service, incident):
        again = f"{incident} is already accepted, so nothing was changed"
        report_results([result], again if result.get("already_accepted") else f"accepted {incident}")


def _lasted(row: Fields) -> str:
    if row["resolved_at"] is None:
        return "open"
    return format_duration(seconds_of_iso(row["resolved_at"]) - seconds_of_iso(row["opened_at"]))


def _note(row: Fields) -> str:
    notes = [row["kind"] != "anomaly" and row["kind"], row["resolution"] != "recovered" and row["resolution"]]
    notes += [row["acked_at"] and "acked", row["suppressed"] and "suppressed"]
    return cell([note.replace("_", " ") for note in notes if note])


def _matchers(row: Fields) -> str:
    return " ".join(f"{label}={pattern}" for label, pattern in row["match"].items())
