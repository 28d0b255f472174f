"""`snapshots`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...plugins.text import one_line
from .common import monitor_option, report_results, with_service
from .output import Fields, cell, emit, format_option, series_name

if TYPE_CHECKING:
    from ..service import Service
    from ..service.answers import Version

shard_option = click.option("--shard", type=click.IntRange(0), help="Only this shard; each numbers its own versions.")
VERSION = click.IntRange(1)


@click.group()
def snapshots() -> None:
    """List, compare, roll back, pin, export and import model versions.

    With several monitors, name one with --monitor.

    \b
    Examples:
      woodward snapshots list
      woodward snapshots diff 4 5 -m orders
      woodward snapshots rollback 4 -m orders
    """


@snapshots.command("list")
@with_service()
@monitor_option
@format_option
def list_(service: "Service", monitor: str | None, format: str) -> None:
    """List the versions that are kept."""
    from ..service import versions

    _list(service, versions.listing(service, monitor), format)


@snapshots.command()
@click.argument("version", type=VERSION, required=False)
@with_service()
@monitor_option
@shard_option
@format_option
def show(service: "Service", version: int | None, monitor: str | None, shard: int | None, format: str) -> None:
    """Show what a version expects, and the guard's report. Default: the active one."""
    from ..service import versions

    for row in versions.show(service, monitor, version, shard):
        _list(service, [row], format)
        if format == "table":
            click.echo()
            emit(row["models"], format, {"series": "series", "usual range": "typical", "sample": "sample_size"})
            verdicts = ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in row["verdicts"].items())
            report = [f"The guard's verdicts since the version before: {verdicts or 'none'}.", *row["decisions"]]
            click.echo("\n".join(["", *map(one_line, report)]))


@snapshots.command()
@click.argument("old", type=VERSION, required=False)
@click.argument("new", type=VERSION, required=False)
@with_service()
@monitor_option
@shard_option
@format_option
def diff(
    service: "Service", old: int | None, new: int | None, monitor: str | None, shard: int | None, format: str
) -> None:
    """Show how the expected range moved. NEW defaults to the active version, OLD to the one before NEW."""
    from ..service import catalog, versions

    columns = {"series": series_name, "expected before": "before", "expected after": "after", "change": "change"}
    changes = catalog.with_templates(service, versions.diff(service, monitor, old, new, shard))
    emit(changes, format, columns)


@snapshots.command()
@click.argument("version", type=VERSION)
@with_service(writes=True)
@monitor_option
@shard_option
def rollback(service: "Service", version: int, monitor: str | None, shard: int | None) -> None:
    """Make a new version with that one's model. What it undoes is never relearned."""
    from ..service import versions

    report_results(
        versions.rollback(service, monitor, version, shard), f"rolled back to the model of version {version}"
    )


@snapshots.command()
@click.argument("version", type=VERSION, required=False)
@with_service()
@monitor_option
@shard_option
@click.option("--remove", is_flag=True, help="Unpin it.")
def pin(service: "Service", version: int | None, monitor: str | None, shard: int | None, remove: bool) -> None:
    """Keep a version for good, whatever the retention. Default: the active one."""
    from ..service import versions

    _list(service, versions.pin(service, monitor, version, not remove, shard), "table")


@snapshots.command()
@click.argument("version", type=VERSION)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_service()
@monitor_option
@shard_option
def export(service: "Service", version: int, file: Path, monitor: str | None, shard: int | None) -> None:
    """Write a version to a new file."""
    from ..daemon.signals import unwinding
    from ..service import archives

    with unwinding():
        row = archives.export(service, monitor, version, file, shard)
    click.echo(f"Wrote version {row['version']} of {row['monitor']} to {file}.")


@snapshots.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_service(writes=True)
@monitor_option
def import_(service: "Service", file: Path, monitor: str | None) -> None:
    """Make an exported model the active one, as a new version."""
    from ..service import archives

    report_results(archives.import_(service, monitor, file), f"imported {file}")


def _list(service: "Service", rows: Sequence["Version"], format: str) -> None:
    where = {name: name for name in ("machine", "shard") if any(row[name] for row in rows)}
    times = {"created": "created_at", "data up to": "data_time"}
    columns = {"monitor": "monitor", **where, "version": "version", **times, "reason": "reason", "state": _state}
    emit(rows, format, columns, "No model has been trained yet.", monitors=service.config.monitors)


def _state(row: Fields) -> str:
    return cell([word for word, field in (("active",) * 2, ("pinned",) * 2, ("damaged", "damage")) if row[field]])
