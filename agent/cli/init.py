"""`init`, `sample` and `completion`."""

import os
import re
import secrets
import shlex
import sys
import sysconfig
import time
from pathlib import Path

import click

from ..errors import UserError

UNIT_FILE = "woodward.service"
URL_FILE = "prometheus-url"
PRESETS = "targets", "node-exporter", "nginx", "postgresql", "kubernetes", "requests"


@click.command()
@click.option(
    "-c",
    "--config",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="config.yaml",
    show_default=True,
    help="The config to write.",
)
@click.option("--systemd", is_flag=True, help=f"Also write {UNIT_FILE} beside it. An existing config is used as it is.")
@click.option("--prometheus", "url", metavar="URL", help="Look at this server, and write the presets that fit it.")
@click.option(
    "--preset",
    "presets",
    type=click.Choice(PRESETS),
    multiple=True,
    help="Write this preset whole, without looking at the server. Repeat it for more.",
)
def init(path: Path, systemd: bool, url: str | None, presets: tuple[str, ...]) -> None:
    """Write a config that suits this machine, or a Prometheus. Nothing is overwritten.

    \b
    Examples:
      woodward init
      woodward init --prometheus http://localhost:9090
      sudo woodward init --systemd -c /etc/woodward/config.yaml
    """
    from ..config import load_config
    from ..setup.starter import TOKEN_FILE, starter_config
    from ..setup.unit import unit_for

    unit_path, token = path.absolute().with_name(UNIT_FILE), path.with_name(TOKEN_FILE)
    from_prometheus = url is not None or bool(presets)
    for wanted, place in (systemd, unit_path), (from_prometheus or not systemd, path):
        if wanted and place.exists():
            raise UserError(f"{place} exists already; move it away, or choose another place with -c")
    if not path.exists():
        monitors = _prometheus_monitors(url, presets, path.with_name(URL_FILE)) if from_prometheus else None
        if not token.exists():
            _write_secret(token, secrets.token_urlsafe(24))
        path.write_text(starter_config(systemd, monitors=monitors), encoding="utf-8")
        click.echo(f"Wrote {path}, and the web page's token to {token}.")
    if not systemd:
        click.echo(f"Next: woodward run -c {shlex.quote(str(path))}")
        return
    called = Path(sys.argv[0]).absolute()
    program = called if called.name == "woodward" else Path(sysconfig.get_path("scripts"), "woodward")
    unit = unit_for(load_config(path, plugins=False), program)
    for new in sorted({above for folder in unit.writable for above in (folder, *folder.parents) if not above.exists()}):
        new.mkdir(mode=0o700)
        os.chown(new, path.parent.stat().st_uid, -1)  # the service runs as that folder's owner
    unit_path.write_text(unit.text(), encoding="utf-8")
    for folder in unit.out_of_reach:
        click.echo(
            f"The service will not be able to reach {folder}; move it to a place such as /opt or /srv.", err=True
        )
    click.echo(f"Wrote {unit_path}. Next:\n  sudo cp {shlex.quote(str(unit_path))} /etc/systemd/system/")
    click.echo("  sudo systemctl enable --now woodward")


def _prometheus_monitors(url: str | None, names: tuple[str, ...], url_file: Path) -> str:
    from ..setup import prometheus

    server = prometheus.server_at(prometheus.USUAL_URL if url is None else url)
    address, texts = server.url.get_secret_value(), list[str]()
    for name in dict.fromkeys(names or PRESETS):
        if names:
            texts.append(prometheus.preset(name))
        elif fit := prometheus.fitted(name, server):
            click.echo(f"{name}: {fit.series:,} series")
            texts.append(fit.text)
    if not texts:
        raise UserError("the server has had no targets in the last six hours; name what to watch with --preset")
    if not re.fullmatch(r"[\w:/.\[\]-]*[\w/\]]", address):  # it may hold a password or a token
        if not url_file.exists():
            _write_secret(url_file, address)
        elif url_file.read_text().strip() != address:
            raise UserError(f"{url_file} holds another address; move it away, or choose another folder with -c")
        address = f"${{credential:{url_file.name}}}"
    return "\n".join(texts).replace(prometheus.URL, address)


def _write_secret(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text + "\n")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def sample(file: Path) -> None:
    """Write two weeks of made-up data, ending in an outage, to a new CSV file.

    \b
    Example:
      woodward sample shop.csv && woodward backtest shop.csv
    """
    from ..setup.sample import sample_lines

    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as out:
        out.write("".join(sample_lines(time.time())))
    click.echo(f"Wrote {file}.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands and options.

    \b
    Example, for ~/.bashrc:
      eval "$(woodward completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "woodward", "_WOODWARD_COMPLETE", f"{shell}_source")
