"""A drop-in plugin's class, loaded as the agent loads it."""

from pathlib import Path
from typing import Any

from ..discovery import Catalog
from ..errors import PermanentError


def load_plugin(path: Path | str, name: str | None = None) -> Any:
    """The class in the file at `path`. If that holds several, `name` is the `type` of the one you want."""
    path = Path(path).parent.resolve() / Path(path).name
    catalog = Catalog([path.parent])
    if broken := [problem for problem in catalog.broken if problem.startswith(f"{path}:")]:
        raise PermanentError(broken[0])
    inside = [found for found in catalog if found.origin == str(path)]
    chosen = [found for found in inside if name in (None, found.name)]
    if len(chosen) != 1:
        names = ", ".join(found.name for found in inside)
        raise PermanentError(f"{path} holds {names}; name one of them" if names else f"there is no plugin in {path}")
    return catalog.load(chosen[0].kind, chosen[0].name)
