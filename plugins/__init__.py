"""What a plugin author imports. See docs/plugins.md."""

from pydantic import SecretStr

from .alert import Alert, Incident, Severity
from .base import Context, Notifier, Source
from .errors import PermanentError, RetryableError
from .items import Batch, Checkpoint, Item, LogLines, Notice, Reading
from .keys import parse_series, series_key
from .options import Duration, Options

__all__ = [
    "Alert",
    "Batch",
    "Checkpoint",
    "Context",
    "Duration",
    "Incident",
    "Item",
    "LogLines",
    "Notice",
    "Notifier",
    "Options",
    "PermanentError",
    "Reading",
    "RetryableError",
    "SecretStr",
    "Severity",
    "Source",
    "parse_series",
    "series_key",
]
