"""`alerts` and `notify-test`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...plugins.text import did_you_mean, one_line
from ..errors import NotFoundError, UserError
from ..text import counted
from .common import config_option, limit_option, with_service
from .output import emit, format_option

if TYPE_CHECKING:
    from ..service import Service


@click.command()
@click.argument("ids", nargs=-1)
@with_service()
@click.option("--unsent", is_flag=True, help="Only those waiting or undeliverable.")
@click.option("--resend", is_flag=True, help="Queue undeliverable alerts again: those with these IDS, or all.")
@limit_option
@format_option
def alerts(
    service: "Service", ids: tuple[str, ...], unsent: bool, resend: bool, limit: int | None, format: str
) -> None:
    """List alerts and how their delivery went, or send failed ones again.

    \b
    Examples:
      woodward alerts --unsent
      woodward alerts --resend
    """
    from ..service import actions, reports

    if resend:
        click.echo(f"Queued {counted(actions.resend(service, ids), 'alert')} for the agent to send again.")
        return
    rows = reports.alerts(service, ["pending", "failed"] if unsent else [], limit)
    columns = ["id", "created_at", "notifier", "state", "attempts", "title", "error"]
    rows = [row for row in rows if not ids or row["id"] in ids]
    emit(rows, format, columns, "No alerts.", monitors=service.config.monitors)


@click.command("notify-test")
@click.argument("names", metavar="[NOTIFIER]...", nargs=-1)
@config_option
def notify_test(names: tuple[str, ...], config_path: Path) -> None:
    """Send a test alert, and its resolve, through some or all notifiers.

    The alert is critical, so it pages wherever a real one would.

    \b
    Example:
      woodward notify-test ops
    """
    from ...plugins.errors import PluginError
    from ...plugins.runner import NotifierRunner
    from ..alerting.messages import test_alerts
    from ..config import load_config
    from ..logs import configure_logging

    configure_logging()
    config, failed = load_config(config_path), False
    if not config.notifiers:
        raise UserError(f"{config_path} has no notifiers; add one under `notifiers`")
    for name in set(names) - config.notifiers.keys():
        raise NotFoundError(f'no notifier is named "{name}"; {did_you_mean(name, list(config.notifiers))}')
    for name in names or config.notifiers:
        runner = NotifierRunner(config.notifiers[name].make())
        try:
            for alert in test_alerts(config):
                runner.send(alert)
            runner.close()
        except PluginError as error:
            failed = True
            click.echo(f"{name}: failed: {one_line(str(error))}")
        else:
            click.echo(f"{name}: delivered a test alert and its resolve.")
    if failed:
        raise click.exceptions.Exit(1)
