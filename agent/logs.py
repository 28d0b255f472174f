"""The agent's own log, on stderr. Every line carries `agent=woodward`, by which log sources leave it out."""

import logging
import os
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from ..plugins.text import one_line

_PRIORITIES = {"debug": 7, "info": 6, "warning": 4, "error": 3, "critical": 2}
# At lower levels these libraries log whole URLs and payloads, or a line for every run of every job.
_LIBRARIES = {"apscheduler": logging.ERROR, "waitress.queue": logging.ERROR}


def configure_logging(level: str = "info", format: str = "text") -> None:
    processors: list[Processor] = [structlog.processors.add_log_level, structlog.processors.format_exc_info]
    timestamp = structlog.processors.TimeStamper("iso", key="time")
    if format == "json":
        processors += [timestamp, _signed, structlog.processors.JSONRenderer()]
    elif sys.stderr.isatty():
        console = structlog.dev.ConsoleRenderer(pad_event_to=0, pad_level=False)
        processors += [structlog.processors.TimeStamper("%H:%M:%S", utc=False), _printable, console]
    elif _is_journal():
        processors += [_signed, _printable, _for_journal]
    else:
        processors += [timestamp, _signed, _printable, _logfmt]
    structlog.configure(
        processors,
        structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Bridge()], force=True)
    for name, least in _LIBRARIES.items():
        logging.getLogger(name).setLevel(least)


class _Bridge(logging.Handler):
    """What libraries log through the standard module."""

    def emit(self, record: logging.LogRecord) -> None:
        level = min(max(record.levelno // 10 * 10, logging.DEBUG), logging.CRITICAL)
        structlog.get_logger().log(level, record.getMessage(), logger=record.name, exc_info=record.exc_info)


_logfmt = structlog.processors.LogfmtRenderer(
    key_order=["time", "level", "event"], drop_missing=True, bool_as_flag=False
)


def _signed(_: Any, __: str, event: EventDict) -> EventDict:
    return {**event, "agent": "woodward"}


def _printable(_: Any, __: str, event: EventDict) -> EventDict:
    """Series names and errors hold other people's text, which must not drive the terminal."""
    return {k: "\n".join(map(one_line, v.split("\n"))) if isinstance(v, str) else v for k, v in event.items()}


def _for_journal(logger: Any, method: str, event: EventDict) -> str:
    return f"<{_PRIORITIES.get(event.pop('level'), 6)}>{_logfmt(logger, method, event)}"


def _is_journal() -> bool:
    """The variable is inherited, so it counts only if it names this very stream."""
    try:
        stream = os.fstat(sys.stderr.fileno())
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
