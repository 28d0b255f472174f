"""Input checks of the public classes and functions. Each error names the thing, the cause and the fix."""

import operator
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
# Differences and their sums must stay finite.
LIMIT = 1e300
_FLOAT64 = np.dtype(np.float64)


def whole(name: str, value: int, least: int = 1, most: float = np.inf) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} is {value!r}; give a whole number") from None
    if not least <= number <= most:
        raise ValueError(f"{name} is {number}; give at {f'least {least}' if number < least else f'most {most}'}")
    return number


def between(name: str, value: float, low: float, high: float, closed: bool = False) -> float:
    number = numbers(name, value)
    if number.ndim or not (low <= number <= high if closed else low < number < high):
        raise ValueError(f"{name} is {value!r}; give a number {'' if closed else 'strictly '}between {low} and {high}")
    return float(number)


def seed_bits(seed: int) -> int:
    """Any integer as the int64 with the same low bits."""
    return (whole("seed", seed, -(2**127)) + 2**63) % 2**64 - 2**63


def numbers(name: str, values: ArrayLike | None) -> Floats:
    """A float64 copy. Kernels then see one type of array, and compile once."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"its type is {array.dtype}")
        copy = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} is not an array of numbers ({error}); give real numbers in equal rows") from None
    if array is not values and isinstance(values, np.ma.MaskedArray):
        copy[np.ma.getmaskarray(values)] = np.nan
    return copy


def rows(values: ArrayLike, dimensions: int | None) -> Floats:
    """X as (n, dimensions). A flat X is n values if there is one dimension, and otherwise one point."""
    if (
        type(values) is np.ndarray and values.dtype is _FLOAT64 and values.size and values.flags.carray
    ):  # no copy needed
        if values.ndim == 2 and dimensions in (values.shape[1], None):
            return values
        if values.shape == (dimensions,):
            return values[None]
    X = numbers("X", values)
    if X.size == 0:
        raise ValueError(f"X is empty, with shape {X.shape}; give at least one point")
    shape = X.shape
    if len(shape) < 2:
        X = X.reshape((-1, 1) if dimensions is None or dimensions == 1 else (1, -1))
    if len(shape) > 2 or (X.shape[1] != dimensions and dimensions is not None):
        raise ValueError(f"X has shape {shape}; give shape (n, {dimensions or 'dimensions'}), with a point in each row")
    return X


def line(name: str, values: ArrayLike) -> Floats:
    """At least one finite value, as shape (n,)."""
    array = numbers(name, values)
    if array.size == 0:
        raise ValueError(f"{name} is empty; give at least one value")
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} has shape {array.shape}; give values of one dimension, with shape (n,)")
    return finite(name, array.reshape(-1))


def finite(name: str, array: Floats, limit: float = LIMIT) -> Floats:
    if array.size and not -limit <= array.min() <= array.max() <= limit:
        reject(name, array, limit)
    return array


def reject(name: str, array: Floats, limit: float = LIMIT) -> NoReturn:
    """Name the first value that is not within the limit."""
    place = np.argwhere(~(np.abs(array) <= limit))[0].tolist()
    value = array[tuple(place)]
    if np.isfinite(value):
        raise ValueError(f"{name}{place} is {value:g}, beyond the limit of {limit:g} either way; scale it down")
    raise ValueError(f"{name}{place} is {'NaN' if np.isnan(value) else 'infinite'}; drop it or give a finite number")
