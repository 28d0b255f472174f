"""A monitor's `logs:` block."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

from ....plugins import Duration, Options

MAX_TEMPLATES = 5000


def _expressions(value: object) -> object:
    patterns = [value] if isinstance(value, str) else value
    for pattern in patterns if isinstance(patterns, list) else ():
        try:
            re.compile(str(pattern))
        except re.error as error:
            raise ValueError(f"{pattern} is not a regular expression: {error}; put \\ before a literal sign") from None
    return patterns


Expressions = Annotated[list[re.Pattern[str]], BeforeValidator(_expressions)]


class LogOptions(Options):
    include: Expressions = Field(default=[])
    """Regular expressions. If any are given, only entries whose message contains a match are counted."""
    exclude: Expressions = Field(default=[])
    """Regular expressions. Entries whose message contains a match are not counted."""
    quantiles: list[Annotated[float, Field(ge=0, le=1)]] = Field(default=[0.5, 0.95])
    """The quantiles watched for each of the source's numeric fields."""
    new_messages: bool = True
    """Alert on a kind of warning or error that has not been seen before."""
    warm_up: Duration = 1800.0
    """How much of the log, history included, must have been seen before a message counts as new."""
    resolve_after: Duration = Field(default=900.0, gt=0)
    """A new message's incident resolves when the message has not come for this long."""
    silence: bool = True
    """Alert when a regular message stops."""
    lateness: Duration = 15.0
    """How long a bucket stays open after its end. A line that comes later counts at the time of reading."""
    show_lines: bool = False
    """Keep one raw line for each template and show it in alerts. The line is then also in the store."""
    max_templates: int = Field(default=MAX_TEMPLATES, ge=10, le=20_000)
    """At this many templates, those seen least make room."""
    max_template_series: int = Field(default=40, ge=0)
    """How many frequent templates get a series of their own. The rest are counted together."""
