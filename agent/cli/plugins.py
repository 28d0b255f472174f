"""`woodward plugins`: what is installed, each one's options, and a start for a new one."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import config_option
from .output import emit, format_option

if TYPE_CHECKING:
    from ...plugins.discovery import Catalog, Found, Kind


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_explicit = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_explicit else ["list", *args])


@click.group(cls=_ListsByDefault, subcommand_metavar="[NAME | COMMAND]")
def plugins() -> None:
    """List sources and notifiers, show one's options, or start a new one.

    `woodward plugins [NAME] [-c FILE]` is short for `woodward plugins list`.
    """


@plugins.command("list")
@click.argument("name", required=False)
@config_option
@format_option
def list_plugins(name: str | None, config_path: Path, format: str) -> None:
    """List every plugin with its origin, or show the options of NAME."""
    from ...plugins.discovery import Catalog
    from ...plugins.text import did_you_mean

    catalog = Catalog(_folders(config_path))
    for problem in catalog.broken:
        click.echo(problem, err=True)
    rows = [_row(catalog, found) for found in catalog if name in (None, found.name)]
    if name and not rows:
        hint = did_you_mean(name, list({found.name for found in catalog}))
        raise click.ClickException(f'no plugin is named "{name}"; {hint} (-c FILE adds its `plugin_dirs`)')
    if name is None or format == "jsonl":
        about = {"about": lambda row: row["error"] or row["summary"]}
        emit(rows, format, {"kind": "kind", "name": "name", "origin": "origin", **about})
        return
    for row in rows:
        click.echo(f"{row['name']}: {row['kind']}, {row['origin']}\n{row['error'] or row['summary']}\n")
        default = {"default": lambda option: "required" if option["required"] else option["default"]}
        if row["options"]:
            emit(row["options"], format, {"option": "name", "type": "type", **default, "about": "doc"})
            click.echo()


@plugins.command()
@click.argument("kind", type=click.Choice(["source", "notifier"]))
@click.argument("name")
@config_option
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    help="Where to write. Default: the config's first `plugin_dirs`, or ./my_plugins.",
)
def new(kind: "Kind", name: str, config_path: Path, folder: Path | None) -> None:
    """Write a working source or notifier called NAME, and its test. Nothing is overwritten."""
    from ...plugins import PermanentError
    from ...plugins.scaffold import write_plugin

    known = _folders(config_path)
    folder = folder or next(iter(known), Path("my_plugins"))
    try:
        plugin, test = write_plugin(kind, name, folder)
    except PermanentError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Wrote {plugin} and {test}.\n\nTest it with:\n\n    pytest {test}\n\nUse it in your config:\n")
    if folder.resolve() not in [path.resolve() for path in known]:
        click.echo(f"    plugin_dirs: [{folder.resolve()}]")
    if kind == "source":
        click.echo(f"    monitors:\n      {plugin.stem}:\n        source: {{type: {plugin.stem}, path: readings.txt}}")
    else:
        click.echo(f'    notifiers:\n      {plugin.stem}: {{type: {plugin.stem}, url: "${{CHAT_URL}}"}}')


def _folders(config_path: Path) -> list[Path]:
    from ..config import ConfigError, load_config

    try:
        # Without its plugins, since this is where people look when a plugin's options are wrong.
        return load_config(config_path, plugins=False).file.plugin_dirs
    except ConfigError as error:
        if click.get_current_context().get_parameter_source("config_path") != click.core.ParameterSource.DEFAULT:
            raise
        if config_path.exists():
            click.echo(f"Left out the `plugin_dirs` of {config_path}: {error}", err=True)
        return []


def _row(catalog: "Catalog", found: "Found") -> dict[str, Any]:
    from ...plugins import PermanentError
    from ...plugins.describe import options_of, summary

    row = {"kind": found.kind, "name": found.name, "origin": found.origin, "summary": "", "options": [], "error": None}
    try:
        plugin = catalog.load(found.kind, found.name)
    except PermanentError as error:
        return row | {"error": str(error)}
    return row | {"summary": summary(plugin), "options": list(map(asdict, options_of(plugin)))}
