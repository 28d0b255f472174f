"""Templates, and how values are shown in them. Whatever is not marked as markup is escaped."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from ...plugins.options import format_duration
from ...plugins.text import one_line
from ..config import MonitorConfig
from ..text import counted, duration, heights, number, seconds_of_iso

NOTHING = "\N{EN DASH}"
# The sparkline's box, as the template draws it.
SPARK_WIDTH, SPARK_HEIGHT = 96, 20
_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d(?::\d\d)?) UTC")
# The end of a period leaves out a date that is the start's.
_UNDATED_END = re.compile(rf"{_UTC_TIME.pattern} to (?=\d\d:\d\d UTC)")


def render(template: str, **values: Any) -> str:
    return _environment.get_template(f"{template}.html.jinja").render(values)


def named_zone(monitors: Iterable[MonitorConfig]) -> str | None:
    """The one zone that their configs name. Where there is none, the browser shows times in its own."""
    zones = {monitor.timezone for monitor in monitors if "timezone" in monitor.model_fields_set}
    return zones.pop() if len(zones) == 1 else None


def _printable(value: object) -> object:
    """Control characters and direction overrides in other people's text must not rearrange the page."""
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@pass_context
def _clock(context: Context, time: str) -> str:
    when = datetime.fromisoformat(time).astimezone(ZoneInfo(context["zone"] or "UTC"))
    return f"{when:%a %Y-%m-%d %H:%M:%S}" if when.second else f"{when:%a %Y-%m-%d %H:%M}"


def _timed(text: str) -> Markup:
    """Marks the times in a stored sentence, for the browser to put in the page's zone."""
    dated = _UNDATED_END.sub(r"\g<0>\1 ", str(escape(one_line(text))))
    return Markup(_UTC_TIME.sub(r'<time datetime="\1T\2Z">\g<0></time>', dated))


def _breakable(key: str) -> Markup:
    """A narrow column breaks it before its labels and between them, rather than within a name."""
    return Markup("<wbr>").join(re.split(r"(?={)|(?<=,)", one_line(key)))


def _ago(time: str, now: float) -> str:
    passed = round(now - seconds_of_iso(time))
    return f"{duration(max(passed, 1))} ago" if passed >= 0 else f"in {duration(-passed)}"


def _between(ends: Sequence[float] | None) -> str:
    return " to ".join(dict.fromkeys(map(number, ends))) if ends else NOTHING


def _spark_points(values: Sequence[float]) -> str:
    step = SPARK_WIDTH / max(len(values) - 1, 1)
    points = enumerate(heights(values, flat=0.5))
    return " ".join(f"{place * step:.0f},{(1 - height) * SPARK_HEIGHT:.1f}" for place, height in points)


_environment = Environment(
    loader=PackageLoader(__name__.rpartition(".")[0]),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_environment.filters |= {
    "ago": _ago,
    "between": _between,
    "breakable": _breakable,
    "clock": _clock,
    "counted": counted,
    "duration": lambda seconds: format_duration(seconds) if seconds is not None else NOTHING,
    "exact": lambda value: NOTHING if value is None else f"{value:,.15g}",
    "number": lambda value: NOTHING if value is None else number(value),
    "percent": lambda share: f"{share:.0%}",
    "seconds": seconds_of_iso,
    "sentence": lambda text: text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else "."),
    "spark_points": _spark_points,
    "timed": _timed,
    "words": lambda name: name.replace("_", " "),
}
