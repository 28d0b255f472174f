"""Writes a new plugin and its test."""

import keyword
import re
from pathlib import Path

from jinja2 import Template

from ..base import Plugin
from ..discovery import Catalog, Kind
from ..errors import PermanentError

# What the templates import.
_TAKEN = {"Alert", "Checkpoint", "Http", "Notice", "Notifier", "Path", "Reading", "Server", "Source"}


def write_plugin(kind: Kind, name: str, folder: Path) -> list[Path]:
    """Create the plugin's file and its test, and return their paths. Nothing is overwritten."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise PermanentError(f'"{name}" cannot name a plugin; use letters, digits and underscores, as in order_queue')
    class_name = "".join(word[0].upper() + word[1:] for word in re.split("[_-]", name))
    name = type(class_name, (Plugin,), {}).type_name()
    if class_name in _TAKEN or keyword.iskeyword(class_name):
        raise PermanentError(f'"{name}" is a name that the plugin\'s own code needs; choose another, such as my_{name}')
    # The test goes in a subfolder, since the agent imports every file that is beside the plugin.
    files = {folder / f"{name}.py": kind, folder / "tests" / f"test_{name}.py": f"test_{kind}"}
    for path in files:
        if path.exists() or path.is_symlink():
            raise PermanentError(f"{path} already exists; choose another name, or remove it")
    for found in Catalog([folder]):
        if (found.kind, found.name) == (kind, name):
            raise PermanentError(f'there is already a {kind} named "{name}" ({found.origin}); choose another name')
    try:
        (folder / "tests").mkdir(parents=True, exist_ok=True)
        for path, template in files.items():
            text = (Path(__file__).parent / f"{template}.py.jinja").read_text("utf-8")
            with path.open("x", encoding="utf-8") as file:
                file.write(Template(text, keep_trailing_newline=True).render(name=name, class_name=class_name))
    except OSError as error:
        raise PermanentError(f"cannot write {error.filename}: {error.strerror}; choose another folder") from None
    return list(files)
