"""Options that many commands share."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..service import Service
    from ..service.answers import Outcome

CONFIG_PATHS = Path("config.yaml"), Path("/etc/woodward/config.yaml"), Path("config.example.yaml")

config_option = click.option(
    "-c",
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    default=lambda: default_config(),
    help="The config file.  [default: $WOODWARD_CONFIG, or the first that exists of ./config.yaml, "
    "/etc/woodward/config.yaml and ./config.example.yaml]",
)
monitor_option = click.option("-m", "--monitor", metavar="NAME", help="Only this monitor.")
all_option = click.option(
    "--all", "with_minor", is_flag=True, help="Add the minor anomalies, which stayed under the monitor's threshold."
)
limit_option = click.option("-n", "--limit", type=click.IntRange(1), help="Only the newest this many.")


def parse_matchers(words: Sequence[str]) -> dict[str, str]:
    from ..matching import parse_matcher

    match = {}
    for word in words:
        label, pattern = parse_matcher(word)
        if label in match:
            raise click.UsageError(
                f"{word}: all matchers must fit at once, so give one for each label, or use two commands"
            )
        match[label] = pattern
    return match


match_option = click.option(
    "--match",
    metavar="PATTERN",
    multiple=True,
    callback=lambda _, __, words: parse_matchers(words),
    help="Only series that match: a pattern for the name, or label=pattern. Repeat it for further labels.",
)


@contextmanager
def opened(config_path: Path, writes: bool = False) -> Iterator["Service"]:
    from ...store import Store
    from ..config import load_config
    from ..service import Service

    config = load_config(config_path, plugins=False)
    if writes:
        from ..logs import configure_logging

        configure_logging("warning")
    with Store(config.file.store.get_secret_value(), config.folder, create=writes) as store:
        yield Service(store, config)


def default_config() -> Path:
    return Path(os.environ.get("WOODWARD_CONFIG") or next(filter(Path.exists, CONFIG_PATHS), CONFIG_PATHS[0]))


def with_service(writes: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds `-c`, and passes the command a `Service`. Only a command that `writes` makes a store where there is none."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @config_option
        @wraps(command)
        def run(config_path: Path, **options: Any) -> None:
            with opened(config_path, writes) as service:
                command(service, **options)

        return run

    return decorate


def report_results(results: Sequence["Outcome"], done: str) -> None:
    for result in results:
        where = result["monitor"] + (f" shard {result['shard']}" if result["shard"] else "")
        if result["queued"]:
            click.echo(f"{where}: queued; the agent that holds it is still at work, and will finish it.")
        else:
            click.echo(f"{where}: {done}; version {result.get('version')} is active.")
