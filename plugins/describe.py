"""The options of a plugin, or of any `Options` model, in users' words. They come from its fields."""

import inspect
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AliasChoices, BaseModel, SecretStr
from pydantic.fields import FieldInfo

from .options import format_duration, parse_duration

_WORDS: dict[object, str] = {
    Any: "anything",
    str: "text",
    bool: "true or false",
    int: "whole number",
    float: "number",
    Path: "path",
    SecretStr: "secret",
    date: "date",
    datetime: "time",
    list: "list",
    dict: "map",
}


@dataclass(frozen=True)
class Option:
    name: str
    type: str
    required: bool
    default: str | None
    """As it would be written in YAML; None where there is none to show."""
    doc: str


def summary(model: type[BaseModel]) -> str:
    """The first paragraph of the class's own docstring."""
    return " ".join(inspect.cleandoc(model.__doc__ or "").split("\n\n")[0].split())


def options_of(model: type[BaseModel], words: Mapping[Any, str] | None = None) -> list[Option]:
    """Required options first, then the class's own before inherited ones.

    A group's options follow it, as `tls.ca_file` or `rules[].match`. `words` names types that have a notation of their
    own: `{Rate: "rate"}`.
    """
    return list(_options(model, words or {}, {model}))


def _options(model: type[BaseModel], words: Mapping[Any, str], above: set[type]) -> Iterator[Option]:
    model.model_rebuild(raise_errors=False)
    fields = model.model_fields
    own_first = [name for owner in model.__mro__ for name in inspect.get_annotations(owner) if name in fields]
    for name in sorted(dict.fromkeys([*own_first, *fields]), key=lambda name: not fields[name].is_required()):
        field = fields[name]
        hint = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        kind = _in_words(hint, words)
        yield Option(_key(name, field), kind, field.is_required(), _default(field, kind), _doc(model, name))
        for joint, group in groups_in(hint):
            if group not in above:
                for inner in _options(group, words, above | {group}):
                    yield replace(inner, name=f"{_key(name, field)}{joint}.{inner.name}")


def _key(name: str, field: FieldInfo) -> str:
    alias = field.validation_alias
    alias = alias.choices[0] if isinstance(alias, AliasChoices) else alias
    return alias if isinstance(alias, str) else name


def _doc(model: type[BaseModel], name: str) -> str:
    """An option that is declared again, only to change its default, keeps its parent's docstring."""
    fields = (owner.model_fields.get(name) for owner in model.__mro__ if issubclass(owner, BaseModel))
    return next((" ".join(field.description.split()) for field in fields if field and field.description), "")


def _in_words(hint: Any, words: Mapping[Any, str]) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if known := next((word for kind, word in words.items() if _is(hint, kind)), None):
        return known
    if origin is Annotated:
        is_duration = any(getattr(part, "func", None) is parse_duration for part in arguments[1:])
        return "duration" if is_duration else _in_words(arguments[0], words)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_in_words(part, words) for part in arguments if part is not NoneType))
    if origin is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
        *first, last = map(_yaml, arguments or list(hint))
        return f"{', '.join(first)} or {last}" if first else last
    if origin and arguments:
        is_map = isinstance(origin, type) and issubclass(origin, Mapping)
        return f"{'map to' if is_map else 'list of'} {_in_words(arguments[-1 if is_map else 0], words)}"
    return "options" if _is_group(hint) else _WORDS.get(hint) or getattr(hint, "__name__", str(hint))


def _is(hint: Any, kind: Any) -> bool:
    """Whether `hint` is `kind`, perhaps with further constraints."""
    if get_origin(hint) is Annotated and get_origin(kind) is Annotated:
        return all(part in get_args(hint) for part in get_args(kind))
    return hint == kind


def _is_group(hint: Any) -> bool:
    return isinstance(hint, type) and not get_args(hint) and issubclass(hint, BaseModel)


def groups_in(hint: Any, joint: str = "") -> Iterator[tuple[str, type[BaseModel]]]:
    """The groups of options in a type, each with what stands before its names: nothing, `[]` or `.NAME`."""
    if _is_group(hint):
        yield joint, hint
    for argument in get_args(hint):
        yield from groups_in(argument, joint + {list: "[]", dict: ".NAME"}.get(get_origin(hint) or object, ""))


def _default(field: FieldInfo, kind: str) -> str | None:
    if field.is_required() or field.default_factory_takes_validated_data:
        return None
    value = field.get_default(call_default_factory=True)
    if value is None or isinstance(value, BaseModel | SecretStr) or "secret" in kind or value in ([], {}, (), ""):
        return None
    return format_duration(value) if "duration" in kind and isinstance(value, int | float) else _yaml(value)


def _yaml(value: Any) -> str:
    value = value.value if isinstance(value, Enum) else value
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, str) and (value != value.strip() or not value.isprintable()):
        return json.dumps(value)
    return json.dumps(value, default=str) if isinstance(value, bool | dict | NoneType) else str(value)
