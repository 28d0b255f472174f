"""pydantic's validation errors, in the user's words and with a fix."""

from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from ...plugins.describe import groups_in
from ...plugins.text import did_you_mean
from .document import Location

_PHRASES = {
    "missing": "is required; add it",
    "dict_type": "must be a group of options, indented below it or in {braces}",
    "model_type": "must be a group of options, indented below it or in {braces}",
    "list_type": "must be a list; write it as [a, b]",
    "string_type": "must be text; put it in quotes",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
    "string_pattern_mismatch": "is not in the expected form; see docs/configuration.md",
}


def mistakes(error: ValidationError, model: type[BaseModel]) -> Iterator[tuple[Location, str]]:
    details = error.errors()
    hints = {d["loc"]: _unknown(model, d["loc"]) for d in details if d["type"] == "extra_forbidden"}
    for detail in details:
        at = detail["loc"]
        if at in hints:
            yield at, hints[at]
        elif detail["type"] == "missing" and any(h[:-1] == at[:-1] and f'"{at[-1]}"' in hints[h] for h in hints):
            continue  # it is there, misspelt
        elif detail["input"] is None and detail["type"].endswith("_type"):
            yield at, "has no value; give one, or remove the line"
        else:
            message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
            yield at, _PHRASES.get(detail["type"], message)


def _unknown(model: type[BaseModel], at: Location) -> str:
    for part in at[:-1]:
        if isinstance(part, str) and part in model.model_fields:
            model = next((group for _, group in groups_in(model.model_fields[part].annotation)), model)
    return f"unknown option; {did_you_mean(str(at[-1]), list(model.model_fields))}"
