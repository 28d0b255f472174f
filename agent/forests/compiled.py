"""What every kernel builds on: how it is compiled, random numbers, and the steps that both forests take.

Kernels allocate nothing and count no references (`_nrt=False`): counting the arrays of a named tuple at every
call costs more than the work. They check nothing either; the public classes do.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, typeof
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
# Annotates what numba types by itself at each call: integers of any width, records, vectors.
Native = Any

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _edition(folder: Path) -> int:
    """A hash of the code that a kernel in this folder may call: the folder's own, and the forests'."""
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return zlib.crc32(b"".join(map(Path.read_bytes, files)))


def kernel(function: Function) -> Function:
    """Compile at first use, for calls from Python or from other kernels."""
    # numba's cache notices edits to a kernel's own file only, and would run stale steps. It files kernels by name.
    function.__qualname__ += f"_{_edition(Path(function.__code__.co_filename).parent)}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder for the cache is writable
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile into the kernels that call it. Without an entry from Python, that takes half the time."""
    return cast(Function, cast(Any, register_jitable)(forceinline=True, **_OPTIONS)(function))


def part(function: Function) -> Function:
    """A `step` that is not copied into each caller: for long ones, where that would only slow the compiling."""
    return cast(Function, cast(Any, register_jitable)(**_OPTIONS)(function))


def summing(function: Function) -> Function:
    """A `step` whose sums may be reordered into vectors."""
    return cast(Function, cast(Any, register_jitable)(fastmath={"reassoc"}, **_OPTIONS)(function))


def entry(function: Function, *arguments: Native) -> Function:
    """A kernel compiled for arguments of just these types. Calls skip the microsecond that finding the types takes."""
    return cast(Any, function).compile(tuple(map(typeof, arguments)))


@step
def mix(key: Native, counter: Native) -> Native:
    """Output number `counter` of the SplitMix64 stream `key`. It has no state, and can key a further stream."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@step
def uniform(key: Native, counter: Native) -> Native:
    """`mix` as a number strictly between 0 and 1."""
    return (np.int64(mix(key, counter) >> np.uint64(12)) + 0.5) * 2.0**-52


@step
def within(X: Native, limit: float) -> bool:
    """Whether every value of a contiguous array is a number of at most this size."""
    good = True
    for value in X.flat:
        good &= abs(value) <= limit
    return good


@step
def partition(points: Native, members: Native, axis: Native, cut: Native) -> int:
    """Move the members that go left to the front, without a branch, and count them."""
    left = 0
    for index in range(len(members)):
        member = members[index]
        members[index], members[np.uint64(left)] = members[np.uint64(left)], member
        left += points[member, axis] <= cut
    return left
