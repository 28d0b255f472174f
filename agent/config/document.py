"""YAML text to plain values, with the line of each key and with `${...}` filled in.

PyYAML's own typing turns `no` into False, `22:00` into 1320 and `1.10` into 1.1, and lets a repeated key win in
silence. So values are built from its node tree, and a scalar stays text unless nothing is lost by converting it.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..errors import UserError

Location = tuple[str | int, ...]

LARGEST_FILE = 8 * 2**20
# Aliases can make a small file expand without bound.
MOST_VALUES = 500_000
DEEPEST = 32
_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_WORDS = {"true": True, "false": False, "null": None, "Null": None, "NULL": None, "~": None, "": None}


class ConfigError(UserError):
    """One line per mistake, each as `file:line: option: cause; fix`."""


@dataclass
class Document:
    path: Path
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    unresolved: dict[Location, str] = field(default_factory=dict)
    """References that could not be filled in, and why."""

    def describe(self, location: Location, problem: str) -> str:
        known = next((location[:n] for n in range(len(location), 0, -1) if location[:n] in self.lines), ())
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
        line = f":{self.lines.get(known, 1)}" if self.lines else ""
        return f"{self.path}{line}: {name and f'{name}: '}{problem}"


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; name the config with -c, or write one: woodward init") from None
    if len(data) > LARGEST_FILE:
        raise ConfigError(f"{path}: larger than {LARGEST_FILE // 2**20} MB; is it the config file?")
    return parse_document(path, data)


def parse_document(path: Path, data: bytes) -> Document:
    document = Document(path)
    try:
        root = yaml.compose(data, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}:{line}: not valid YAML: {error.problem}; {_fix(error, data, line)}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}:{line}: not readable text: {error.reason}; save the file as UTF-8") from None
    except RecursionError:
        raise ConfigError(f"{path}:1: nested too deeply; the limit is {DEEPEST} levels") from None
    document.value = root and _build(document, root, ())
    return document


def _fix(error: yaml.MarkedYAMLError, data: bytes, line: int) -> str:
    if "'\\t'" in str(error.problem):
        return "indent with spaces"
    if "'`'" in str(error.problem):
        return "remove the ``` lines that were copied with it"
    if (pasted := data.find("\N{NO-BREAK SPACE}".encode())) >= 0:
        return f"retype the no-break space on line {len(data[: pasted + 1].splitlines())}"
    start = error.context_mark.line + 1 if error.context_mark else line
    return f"check the indentation, quotes and brackets{f' from line {start} on' if start != line else ''}"


def _build(document: Document, node: yaml.Node, at: Location) -> Any:
    document.lines.setdefault(at, node.start_mark.line + 1)
    if len(at) > DEEPEST or len(document.lines) > MOST_VALUES:
        raise ConfigError(document.describe(at[:3], "nested too deeply or repeated too often; use fewer aliases"))
    if isinstance(node, yaml.SequenceNode):
        return [_build(document, item, (*at, i)) for i, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(document, node, at)
    assert isinstance(node, yaml.ScalarNode)
    if "${" in node.value:
        return _REFERENCE.sub(lambda match: _resolve(document, match, at), node.value)
    return node.value if node.style else _typed(node.value)


def _mapping(document: Document, node: yaml.MappingNode, at: Location) -> dict[str, Any]:
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ConfigError(document.describe(at, "a key must be plain text; quote values that start with {"))
        here = (*at, key.value)
        first, document.lines[here] = document.lines.get(here), key.start_mark.line + 1
        if key.value in own:
            raise ConfigError(document.describe(here, f"already given on line {first}; keep one of the two"))
        if key.value != "<<":
            own[key.value] = _build(document, value, here)
            continue
        bases = _build(document, value, here)
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise ConfigError(document.describe(here, "only a group of options can be merged"))
            merged = base | merged
    return merged | own


def _typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if re.fullmatch(r"-?[1-9][0-9]{0,17}|0", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and repr(float(text)) == text:
        return float(text)
    return text


def _resolve(document: Document, match: re.Match[str], at: Location) -> str:
    escaped, reference = match.groups()
    if escaped:
        return match[0][1:]
    kind, _, name = reference.partition(":")
    try:
        if kind in ("file", "credential") and not name.startswith("-"):
            handed_over = kind == "credential" and os.environ.get("CREDENTIALS_DIRECTORY")
            value = Path(handed_over or document.path.parent, name).read_text("utf-8-sig").rstrip("\r\n")
        elif name.startswith("-") and not os.environ.get(kind):
            return name[1:]
        else:
            value = os.environ[kind if name.startswith("-") else reference]
    except KeyError as error:
        document.unresolved[at] = f"the environment variable {error.args[0]} is not set; set it, or write $${{ for ${{"
    except (OSError, ValueError) as error:
        document.unresolved[at] = f"cannot read {name}: {getattr(error, 'strerror', 'not UTF-8 text')}"
    else:
        document.secrets.add(value)
        return value
    return match[0]
