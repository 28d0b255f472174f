"""Nested records as flat dictionaries of plain arrays, and back."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def _leaves(records: NDArray[Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name in records.dtype.names or ():
        field = records[name]
        yield from _leaves(field, f"{prefix}{name}.") if field.dtype.names else [(prefix + name, field)]


def flatten(records: NDArray[Any], without: str = "\0") -> Arrays:
    return {name: field.copy() for name, field in _leaves(records) if not name.startswith(without)}


def fill(records: NDArray[Any], arrays: Mapping[str, NDArray[Any]], without: str = "\0") -> None:
    fill_arrays(((name, field) for name, field in _leaves(records) if not name.startswith(without)), arrays)


def fill_arrays(targets: Iterable[tuple[str, NDArray[Any]]], arrays: Mapping[str, NDArray[Any]]) -> None:
    for name, target in targets:
        if name not in arrays or np.shape(arrays[name]) != target.shape:
            raise ValueError(f"the saved state has no {name!r} of shape {target.shape}; it is of another format")
        target[...] = arrays[name]


def prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
