"""`woodward templates`: the kinds of message in a log."""

from pathlib import Path

import click

from .output import emit, format_option


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--lines", is_flag=True, help="Print each entry's line number and template, in place of the totals.")
@click.option(
    "--log-format",
    type=click.Choice(["auto", "json", "logfmt", "syslog", "access", "dated", "plain"]),
    default="auto",
    show_default=True,
    help="As the `format` of a logs source.",
)
@click.option("--pattern", help="As the `pattern` of a logs source.")
@click.option("--time-format", help="As the `time_format` of a logs source.")
@click.option("--max-templates", type=click.IntRange(10, 20_000), help="Further kinds are counted as `other`.")
@format_option
def templates(
    files: tuple[Path, ...],
    lines: bool,
    log_format: str,
    pattern: str | None,
    time_format: str | None,
    max_templates: int | None,
    format: str,
) -> None:
    """Show the kinds of message in log files, the commonest first."""
    from pydantic import ValidationError

    from ...plugins.sources.logs import Logs
    from ..series.logs.census import Census
    from ..series.logs.options import MAX_TEMPLATES

    try:
        options = {"path": list(files), "format": log_format, "pattern": pattern, "time_format": time_format}
        source = Logs.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise click.BadParameter(problem, param_hint="--pattern") from None
    census = Census(source, max_templates or MAX_TEMPLATES, keep_lines=lines)
    for path in files:
        for warning in census.read(path):
            click.echo(warning, err=True)
    if lines:
        emit(census.lines(), format, ["file"] * (len(files) > 1) + ["line", "id", "template"], "No log entries.")
    else:
        emit(census.totals(), format, ["id", "count", "level", "template"], "No log entries.")
