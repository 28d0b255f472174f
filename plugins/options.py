"""Typed options, as written in YAML."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, field_validator

from .units import DAY, HOUR, MINUTE, WEEK

_SECONDS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1.0, "ms": 0.001}
_WORDS = {"week": "w", "day": "d", "hour": "h", "hr": "h", "minute": "m", "min": "m", "second": "s", "sec": "s"}
_TERM = re.compile(rf"(\d+(?:\.\d+)?) *(?:({'|'.join(_WORDS)})s?|(ms|[wdhms])) *")


def parse_duration(value: object) -> float:
    """Seconds, from a number of seconds or from text such as `90s`, `1h30m` or `3 days`."""
    if isinstance(value, float) and value >= 0:
        return value
    text = str(value.total_seconds() if isinstance(value, timedelta) else value).strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _TERM.sub("", text):
        raise ValueError("not a duration; write a number and a unit, such as 30s, 5m, 1h30m, 3d or 2w")
    return sum(float(number) * _SECONDS[unit or _WORDS[word]] for number, word, unit in _TERM.findall(text))


def format_duration(seconds: float) -> str:
    """The two largest units of a duration, in the form that `parse_duration` reads."""
    if seconds < 60:
        return f"{round(seconds, 4):.3g}s"
    left, terms = round(seconds), []
    for unit in "dhms":
        count, left = divmod(left, int(_SECONDS[unit]))
        if count or terms:
            terms.append(f"{count}{unit}" if count else "")
    return "".join(terms[:2])


Duration = Annotated[float, BeforeValidator(parse_duration)]
Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""Marks a list of which a single item may stand alone."""
Names = Annotated[list[str], Listed]


class Options(BaseModel):
    """A group of options. Unknown keys are errors, and a relative `Path` starts at the config file's folder."""

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        validate_default=True,
        defer_build=True,
    )

    @field_validator("*")
    @classmethod
    def _anchor_paths(cls, value: Any, info: ValidationInfo) -> Any:
        return _anchored(value, (info.context or {}).get("folder", Path()))


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        try:
            return folder / value.expanduser()
        except RuntimeError:
            raise ValueError(f"no home folder is known for {value.parts[0]}; write the path in full") from None
    if type(value) is dict:
        return {key: _anchored(item, folder) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(_anchored(item, folder) for item in value)
    return value
