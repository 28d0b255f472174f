"""`status` and `notices`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ...plugins.options import format_duration
from ..text import counted
from .common import limit_option, match_option, monitor_option, with_service
from .output import Fields, cell, emit, format_option, say, series_name, zone_of

if TYPE_CHECKING:
    from ..service import Service
    from ..service.answers import MonitorStatus

# With no more series than this, the table of monitors is followed by one of their series.
FEW_SERIES = 30
RECENT_NOTICES = 3
MOST_DRAWN = 200


@click.command()
@with_service()
@monitor_option
@click.option("--series", "by_series", is_flag=True, help="A line for each series, with how warm it is.")
@match_option
@format_option
def status(service: "Service", monitor: str | None, by_series: bool, match: dict[str, str], format: str) -> None:
    """Show what is watched, how warm it is, and the values in force.

    \b
    Examples:
      woodward status
      woodward status --series --match 'disk*'
    """
    from ..service import catalog, deliveries, reports

    show = partial(emit, format=format, monitors=service.config.monitors)
    if by_series or match:
        rows = catalog.series(service, monitor, match)
        drawn = format == "table" and len(rows) <= MOST_DRAWN
        show(
            catalog.with_sparklines(service, rows) if drawn else rows,
            columns=_SERIES,
            empty="No series yet.",
            spare=_SPARE,
        )
        return
    monitors = reports.status(service, monitor)
    show(
        monitors,
        columns=_MONITORS,
        spare=["model", "last poll", "accept after", "absent after", "readings", "interval"],
    )
    if format != "table":
        return
    if 0 < sum(row["series"] for row in monitors) <= FEW_SERIES:
        click.echo()
        show(catalog.with_sparklines(service, catalog.series(service, monitor)), columns=_SERIES, spare=_SPARE)
    remarks = [f"{row['monitor']}: {remark}" for row in monitors for remark in _remarks(row)]
    remarks += [f"{row['notifier']} is not getting through: {row['error']}" for row in deliveries.stalled(service)]
    remarks += [
        f"{n['monitor']}: {cell(n['time'], zone_of(n, service.config.monitors))}: {n['text']}"
        for n in reports.notices(service, monitor, RECENT_NOTICES)
    ]
    if remarks:
        say(["", *remarks])


@click.command()
@with_service()
@monitor_option
@limit_option
@format_option
def notices(service: "Service", monitor: str | None, limit: int | None, format: str) -> None:
    """List bad files and rows, restatements and other notices.

    \b
    Example:
      woodward notices -m orders -n 20
    """
    from ..service import reports

    emit(
        reports.notices(service, monitor, limit),
        format,
        ["time", "monitor", "text"],
        "No notices.",
        monitors=service.config.monitors,
    )


def _remarks(row: "MonitorStatus") -> list[str]:
    remarks = [f"the last poll failed: {row['error']}"] if row["error"] else []
    if odd := [f"{row[fate]:,} {fate}" for fate in ("skipped", "late", "restated", "refused") if row[fate]]:
        remarks.append(f"readings: {', '.join(odd)}")
    if row["rebuilding"]:
        remarks.append(f"{counted(row['rebuilding'], 'series')} still to be rebuilt from history")
    for state, words in ("pending", "waiting to be sent"), ("failed", "undeliverable"):
        if count := row[f"{state}_alerts"]:
            remarks.append(f"{counted(count, 'alert')} {words}; see `woodward alerts`")
    return remarks


def _duration(name: str, otherwise: str | None = None) -> Any:
    def shown(row: Fields) -> str | None:
        return format_duration(row[name]) if row[name] else otherwise if row["interval"] else None

    return shown


_MONITORS = {
    "monitor": "monitor",
    "series": "series",
    "warm": lambda row: f"{row['warmth']:.0%}",
    "readings": "readings",
    "open": "open_incidents",
    "interval": _duration("interval"),
    "budget": "false_alarms",
    "absent after": _duration("absent_after", "never"),
    "accept after": _duration("accept_after", "never"),
    "model": "model_version",
    "last poll": "polled_at",
    "agent": lambda row: row["agents"] or "not running",
}
_SERIES = {
    "monitor": "monitor",
    "series": series_name,
    "warm": lambda row: f"{row['warmth']:.0%}",
    "sample": "sample_size",
    "interval": _duration("interval"),
    "recent": "sparkline",
    "value": "value",
    "expected": "expected",
    "at": "time",
}
_SPARE = "at", "interval", "sample", "monitor", "recent"
