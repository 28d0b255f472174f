"""`backtest`."""

import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...plugins.text import one_line
from ..errors import UserError
from ..text import counted, seconds_of_iso
from .common import all_option, default_config, opened
from .incidents import COLUMNS, SPARE
from .output import emit, format_option

if TYPE_CHECKING:
    from ..backtest import Outcome, Trial
    from ..shard.state import Changes
    from ..web.report import Report

# Progress appears only once the work has turned out to be long.
PROGRESS_SECONDS = 2.0
# About a third of the work holds the GIL.
MOST_THREADS = 4


def _pairs(_: click.Context, __: click.Parameter, words: tuple[str, ...]) -> dict[str, Any]:
    """Each `key=value`, with the value read as it would be in the config."""
    if not words:
        return {}
    from ..config.document import parse_document

    if lone := [word for word in words if "=" not in word]:
        raise click.BadParameter(f"write {lone[0]}=VALUE")
    pairs = [word.split("=", 1) for word in words]
    return {key: parse_document(Path(key), v.encode()).value if v.startswith(("[", "{")) else v for key, v in pairs}


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False))
@click.option(
    "-c", "--config", "config_path", type=click.Path(path_type=Path), help="Take a monitor's settings from here."
)
@click.option("-m", "--monitor", metavar="NAME", help="That monitor. Without FILES, its own source is read.")
@click.option("--stored", is_flag=True, help="Replay the readings in the store, and leave the source alone.")
@click.option("--joint", is_flag=True, help="Judge each file's columns together, as one vector.")
@click.option("--false-alarms", metavar="RATE", help="The budget, such as 1/day.")
@click.option("--set", "options", metavar="KEY=VALUE", multiple=True, callback=_pairs, help="Any monitor option.")
@click.option("--source", metavar="KEY=VALUE", multiple=True, callback=_pairs, help="Any option of the source.")
@click.option("--scores", type=click.Path(dir_okay=False, path_type=Path), help="Write every reading's score, as CSV.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write charts, and the alerts that other budgets would have raised, as one HTML file.",
)
@all_option
@format_option
def backtest(
    files: tuple[str, ...],
    config_path: Path | None,
    monitor: str | None,
    stored: bool,
    joint: bool,
    false_alarms: str | None,
    options: dict[str, Any],
    source: dict[str, Any],
    scores: Path | None,
    report: Path | None,
    with_minor: bool,
    format: str,
) -> None:
    """Replay past data, and list the incidents that it would have raised.

    Each file is a monitor of its own, and no config is needed. Files are read as CSV, or as logs if all are named
    `.log`. Nothing is stored or sent.

    \b
    Examples:
      woodward backtest last_month.csv --report report.html
      woodward backtest sensors.csv --joint --scores scores.csv
      woodward backtest sales.csv --source day_first=true --set timezone=Europe/Berlin
      woodward backtest -c config.yaml --monitor orders
      woodward backtest -c config.yaml --monitor orders --stored --set false_alarms=1/month
    """
    from multiprocessing.pool import ThreadPool

    from ..backtest import trials
    from ..config import load_config
    from ..logs import configure_logging
    from ..scores import ScoreFile

    if stored and (files or source):
        raise click.UsageError("--stored reads the store, so it takes neither files nor --source")
    config_path = config_path or (default_config() if stored else None)
    if not config_path and (monitor or not files):
        raise click.UsageError("give CSV files, or a config with -c and a monitor with --monitor")
    for path in filter(None, (scores, report)):
        if path.exists() and any(path.samefile(read) for read in (*files, config_path) if read and Path(read).exists()):
            raise UserError(f"{path} is one of the files to read; write to another")
        if not path.parent.is_dir():
            raise UserError(f"{path} cannot be written, since there is no folder {path.parent}; create it first")
    if scores and report and scores.resolve() == report.resolve():
        raise UserError(f"{report} is named for both the scores and the report; give each a file of its own")
    configure_logging("warning")
    options = options | ({"joint": True} if joint else {}) | ({"false_alarms": false_alarms} if false_alarms else {})
    if stored and config_path:
        planned = [_stored_trial(config_path, monitor, options)]
    else:
        planned = trials(files, config_path and load_config(config_path), monitor, options, source)
    progress, outcomes = _Progress(len(planned)), list["Outcome"]()
    page = _new_report(len(planned), with_minor) if report else None

    def show_progress(changes: "Changes") -> None:
        progress.show(len(outcomes), changes.work)

    with ExitStack() as stack:
        writer = scores and ScoreFile(stack.enter_context(scores.open("w", newline="", encoding="utf-8")))

        def replay(trial: "Trial") -> "Outcome":
            def listen(changes: "Changes") -> None:
                show_progress(changes)
                if writer:
                    writer.write(trial.file or trial.name, changes.judged)

            return page.run(trial, listen, show_progress) if page else trial.run(listen)

        # Files are independent, and the kernels release the GIL; but a score file or a report is written in order.
        pool = stack.enter_context(
            ThreadPool(1 if writer or page else min(len(planned), os.cpu_count() or 1, MOST_THREADS))
        )
        outcomes.extend(pool.imap(replay, planned))
    progress.clear()
    if page and report:
        report.write_text(page.html(), "utf-8")
        click.echo(f"Wrote {one_line(str(report))}.", err=True)
    _print(planned, outcomes, with_minor, format)


def _stored_trial(config_path: Path, monitor: str | None, options: dict[str, Any]) -> "Trial":
    from ..replays.stored import History

    history = History.of(click.get_current_context().with_resource(opened(config_path)), monitor)
    trial = history.trial(options)
    click.echo("\n".join(history.caveats()), err=True)
    return trial


def _new_report(trials: int, with_minor: bool) -> "Report":
    from ..web.report import Report  # slow to import

    return Report(trials, with_minor)


def _print(planned: "list[Trial]", outcomes: "list[Outcome]", with_minor: bool, format: str) -> None:
    from ..replays.alerts import new_alerts

    lists = (outcome.incidents + (outcome.minor if with_minor else []) for outcome in outcomes)
    found = [incident for own in lists for incident in sorted(own, key=lambda row: seconds_of_iso(row["opened_at"]))]
    empty = [f"{o.file or o.monitor}: no readings" for o in outcomes if not o.status.get("readings") and not o.errors]
    errors = [error for outcome in outcomes for error in outcome.errors] + empty
    if found or not errors:
        columns = {name: get for name, get in COLUMNS.items() if name != "id"}
        monitors = {trial.name: trial.config.monitors[trial.name] for trial in planned}
        emit(found, format, columns | {"why": lambda row: row["reasons"][0]}, "No incidents.", SPARE, monitors)
        readings, series = (sum(o.status.get(name, 0) for o in outcomes) for name in ("readings", "series"))
        summary = f"{counted(len(found), 'incident')} in {counted(readings, 'reading')} of {counted(series, 'series')}."
        click.echo(summary, err=True)
    if found and format == "table":
        alerts = sum(len(new_alerts(trial.config, done.rows)) for trial, done in zip(planned, outcomes, strict=True))
        click.echo(f"They would have raised {counted(alerts, 'alert')}.", err=True)
    if errors:
        raise UserError("\n".join(map(one_line, errors)))


class _Progress:
    """One line that is rewritten on a terminal; elsewhere a line now and then."""

    def __init__(self, monitors: int) -> None:
        self._monitors, self._readings = monitors, 0
        self._is_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + PROGRESS_SECONDS

    def show(self, done: int, readings: int) -> None:
        self._readings += readings
        if time.monotonic() >= self._due and readings:
            self._due = time.monotonic() + (0.2 if self._is_terminal else PROGRESS_SECONDS)
            files = f", file {done + 1} of {self._monitors}" if self._monitors > 1 else ""
            line = f"Replayed {counted(self._readings, 'reading')}{files}"
            click.echo(f"\r{line}\x1b[K" if self._is_terminal else line, nl=not self._is_terminal, err=True)

    def clear(self) -> None:
        if self._is_terminal:
            click.echo("\r\x1b[K", nl=False, err=True)
