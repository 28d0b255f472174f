"""The `woodward` command. Each module here imports what it needs only when it runs, so that `--help` is quick."""

import gc
import os
import sys
from typing import Any

import click

from ..daemon.signals import EXIT_SECONDS, exit_within
from ..errors import UserError
from . import alerts, backtest, db, explain, incidents, init, models, plugins, run, snapshots, status, templates

SECTIONS = {
    "Run": [init.init, run.check, run.run, backtest.backtest, init.sample],
    "See": [status.status, incidents.incidents, explain.explain, alerts.alerts, status.notices, models.decisions],
    "Respond": [incidents.ack, incidents.silence, incidents.accept],
    "Models": [models.forget, models.retrain, snapshots.snapshots],
    "Set-up and upkeep": [plugins.plugins, alerts.notify_test, templates.templates, db.db, init.completion],
}


class Woodward(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except Exception as error:
            from ...store import DamagedError, LeaseLostError, StoreError

            if isinstance(error, OSError) and error.filename:
                raise click.ClickException(f"{error.filename}: {error.strerror}") from None
            if isinstance(error, UserError | StoreError | LeaseLostError | DamagedError):
                raise click.ClickException(str(error)) from None
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(str(command.name).ljust(11), command.get_short_help_str(70)) for command in commands]
                )


@click.group(
    cls=Woodward,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="woodward")
def woodward() -> None:
    """Learns what is normal in logs, metrics and CSV drops, and tells you when something is not.

    \b
    Examples:
      woodward backtest last_month.csv     what would it have found?
      woodward init && woodward run        watch this machine
    """


def main() -> None:
    # No matrix here is large enough for a thread pool, which costs memory and start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "CACHE_DIRECTORY" in os.environ:  # systemd's, where the package itself is read-only
        os.environ.setdefault("NUMBA_CACHE_DIR", os.environ["CACHE_DIRECTORY"].partition(":")[0])
    gc.set_threshold(50_000)  # imports make a great many objects, and almost no garbage
    try:
        sys.exit(woodward(prog_name="woodward"))
    except SystemExit as end:
        exit_within(EXIT_SECONDS, int(end.code or 0))
        # Garbage may hold a file that a plugin has not closed. Taking the libraries apart too would take half a second.
        gc.collect()
        gc.freeze()
        raise
