"""`retrain`, `forget` and `decisions`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ..text import counted
from .common import limit_option, match_option, monitor_option, report_results, with_service
from .output import emit, format_option

if TYPE_CHECKING:
    from ..service import Service
    from ..service.answers import Outcome

COLUMNS = ["time", "monitor", "series", "verdict", "reason"]


@click.command()
@with_service(writes=True)
@monitor_option
@match_option
@click.option("--dry-run", is_flag=True, help="Say what would be left out, and change nothing.")
@format_option
def retrain(service: "Service", monitor: str | None, match: dict[str, str], dry_run: bool, format: str) -> None:
    """Rebuild the models from history, leaving out what would hide a repeat.

    \b
    Examples:
      woodward retrain --dry-run
      woodward retrain -m orders
    """
    from ..service import actions

    _report(
        actions.retrain(service, monitor, match, dry_run), format, "nothing was changed" if dry_run else "retrained"
    )


@click.command()
@with_service(writes=True)
@click.option("--from", "start", metavar="TIME", required=True, help="2027-01-02T03:10, or 6h for six hours ago.")
@click.option("--to", "end", metavar="TIME", required=True, help="The same, or now.")
@monitor_option
@match_option
@format_option
def forget(service: "Service", start: str, end: str, monitor: str | None, match: dict[str, str], format: str) -> None:
    """Unlearn a period, now and in every later retraining.

    Times without a zone are in the monitor's. The readings stay in charts.

    \b
    Example:
      woodward forget -m orders --from 2027-01-02T03:10 --to 2027-01-02T06:45
    """
    from ..service import actions

    results = actions.forget(service, monitor, service.time(start, monitor), service.time(end, monitor), match)
    _report(results, format, "forgot the period")


@click.command()
@with_service()
@monitor_option
@click.option("--series", "key", metavar="KEY", help="Only this series.")
@limit_option
@format_option
def decisions(service: "Service", monitor: str | None, key: str | None, limit: int | None, format: str) -> None:
    """List what the guard learned or left out, and why.

    \b
    Example:
      woodward decisions -m orders -n 20
    """
    from ..service import reports

    rows = reports.decisions(service, monitor, key, limit)
    emit(rows, format, COLUMNS, "The guard has had nothing to decide.", monitors=service.config.monitors)


def _report(results: Sequence["Outcome"], format: str, done: str) -> None:
    if format == "jsonl":
        emit(results, format, [])
        return
    decided = [decision for result in results for decision in result["decisions"]]
    emit(decided, format, COLUMNS[1:], "The guard found nothing to leave out.")
    for result in results:
        report_results([result], f"{counted(result.get('series', 0), 'series')}: {done}")
