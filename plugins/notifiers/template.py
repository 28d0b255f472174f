"""Jinja templates that give valid JSON whatever the alert holds.

A template is a YAML structure whose strings are rendered one by one, or JSON text in which each `{{ }}` is escaped
for where it stands: as part of a string between quotes, and as a whole JSON value elsewhere.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, TemplateSyntaxError, Undefined, meta
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import ImmutableSandboxedEnvironment

from .. import Alert, PermanentError
from ..testing import sample_alert

Render = Callable[[dict[str, Any]], Any]
_LONE_EXPRESSION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)\}\}", re.DOTALL)


class JsonTemplate:
    def __init__(self, template: Any, undefined: type[Undefined] = ChainableUndefined) -> None:
        is_text = isinstance(template, str)
        self._jinja = ImmutableSandboxedEnvironment(undefined=undefined, extensions=[_Escaping] if is_text else [])
        self._jinja.filters |= {"in_string": lambda value: _dumps(_as_text(value))[1:-1], "as_value": _dumps}
        if is_text:
            # Escaping is automatic, so that `tojson` has nothing left to do.
            self._jinja.filters["tojson"] = lambda value, indent=None: value
            text = self._compile_text(template)
            self._render: Render = lambda names: json.loads(text(names), strict=False)
        else:
            self._jinja.finalize = _as_text
            self._render = self._compile(template)

    def render(self, alert: Alert) -> bytes:
        fields = json.loads(alert.model_dump_json())
        for holder in (fields, *fields["incidents"]):
            holder["labels"] = _Labels(holder["labels"])
        try:
            return _dumps(self._render({**fields, "alert": fields})).encode()
        except json.JSONDecodeError as error:
            raise PermanentError(f"`body` does not give JSON: {error}; check its quotes and commas") from None
        except Exception as error:
            raise PermanentError(f"`body` cannot be rendered: {error}") from None

    def _compile(self, part: Any) -> Render:
        if isinstance(part, dict):
            pairs = [(self._compile_text(str(key)), self._compile(value)) for key, value in part.items()]
            return lambda names: {key(names): value(names) for key, value in pairs}
        if isinstance(part, list):
            items = [self._compile(item) for item in part]
            return lambda names: [item(names) for item in items]
        if not isinstance(part, str):
            return lambda names: part
        text, lone = self._compile_text(part), _LONE_EXPRESSION.fullmatch(part)
        return self._jinja.compile_expression(lone[1].strip("-+"), undefined_to_none=False) if lone else text

    def _compile_text(self, source: str) -> Render:
        if unknown := meta.find_undeclared_variables(self._jinja.parse(source)) - {"alert", *Alert.model_fields}:
            raise ValueError(f'an alert has no "{min(unknown)}"; choose from {", ".join(Alert.model_fields)}')
        return self._jinja.from_string(source).render


def check(template: Any) -> None:
    """Raise ValueError now for a template that would fail on some kind of alert later."""
    if not isinstance(template, str | dict | list):
        raise ValueError('must be a template, such as {text: "{{ title }}"}')
    try:
        strict, lenient = JsonTemplate(template, StrictUndefined), JsonTemplate(template)
    except TemplateSyntaxError as error:
        raise ValueError(f"line {error.lineno} of the template: {error.message}") from None
    firing = sample_alert(incidents=3, url="https://woodward.example/incidents")
    silent = firing.incidents[0].model_copy(update={"kind": "absence", "value": None, "expected": None})
    for case, renderer, alert in [
        ("a firing alert", strict, firing),
        ("a resolved alert", lenient, sample_alert("resolved")),
        ("data that stopped, where `value` and `expected` are null", lenient, sample_alert(incidents=[silent])),
        ("a notice, which has no incidents", lenient, sample_alert("notice", incidents=0)),
    ]:
        try:
            renderer.render(alert)
        except PermanentError as error:
            raise ValueError(f"for {case}, {error}") from None


class _Labels(dict[str, str]):
    """Which labels there are differs from alert to alert, so a missing one is never a mistake."""

    def __missing__(self, name: str) -> Undefined:
        return ChainableUndefined(name=name)


class _Escaping(Extension):
    """Turns each `{{ x }}` into `{{ (x) | in_string }}` or `{{ (x) | as_value }}`."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        quoted = False
        for token in stream:
            if token.type == "data":
                quoted ^= re.findall(r'\\.|"', token.value).count('"') % 2 == 1
            if token.type == "variable_end":
                for kind, value in ("rparen", ")"), ("pipe", "|"), ("name", "in_string" if quoted else "as_value"):
                    yield Token(token.lineno, kind, value)
            yield token
            if token.type == "variable_begin":
                yield Token(token.lineno, "lparen", "(")


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


def _dumps(value: object) -> str:
    return json.dumps(value, allow_nan=False, default=_undefined_as_text)


def _undefined_as_text(value: object) -> str:
    if callable(value) and not isinstance(value, Undefined):
        raise TypeError('a method is not a value; call it, or write a label of that name as labels["items"]')
    return str(value)
