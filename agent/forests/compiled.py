"""What every kernel builds on: how it is compiled, random numbers, and four-lane vectors.

Kernels allocate nothing and count no references (`_nrt=False`): counting the arrays of a named tuple at every
call costs more than the work. They check nothing either; the public classes do.
"""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, typeof
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_jitable, register_model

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


def summing(function: Function) -> Function:
    """A `step` whose sums may be reordered into vectors."""
    return cast(Function, cast(Any, register_jitable)(fastmath={"reassoc"}, **_OPTIONS)(function))


def entry(function: Function, *arguments: Native) -> Function:
    """A kernel compiled for arguments of just these types. Calls skip the microsecond that finding the types takes."""
    return cast(Any, function).compile(tuple(map(typeof, arguments)))


def _instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Any, intrinsic(definition))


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


# Rows are padded to a multiple of this. One compilation then serves every dimension at the speed of a constant
# one, and sums are taken in the same order on every processor.
LANES = 4


class _Vector(types.Type):
    def __init__(self, dtype: Native) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Native, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def _address(context: Native, builder: Native, signature: Native, args: Native) -> Native:
    """Where element `args[1]` of the contiguous array `args[0]` is, counted across its rows."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [context.cast(builder, args[1], signature.args[1], types.intp)])


@_instruction
def load(_: Native, array: Native, offset: Native) -> Native:
    def emit(context: Native, builder: Native, signature: Native, args: Native) -> Native:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(_address(context, builder, signature, args), pointer), align=4)

    return _Vector(array.dtype)(array, offset), emit


@_instruction
def store(_: Native, array: Native, offset: Native, vector: Native) -> Native:
    def emit(context: Native, builder: Native, signature: Native, args: Native) -> None:
        pointer = builder.bitcast(_address(context, builder, signature, args), args[2].type.as_pointer())
        builder.store(args[2], pointer, align=4)

    return types.void(array, offset, vector), emit


@_instruction
def prefetch(_: Native, array: Native, offset: Native) -> Native:
    """Start fetching an element into the cache. Any offset is safe."""

    def emit(context: Native, builder: Native, signature: Native, args: Native) -> None:
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        builder.call(function, [pointer, word(0), word(3), word(1)])  # to read, keep close, data

    return types.void(array, offset), emit


@_instruction
def scratch(_: Native, dtype: Native, size: Native) -> Native:
    """An array of constant size on the stack. It lasts until the calling function returns."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def emit(context: Native, builder: Native, signature: Native, args: Native) -> Native:
        item = context.get_data_type(dtype.dtype)
        room = cgutils.alloca_once(builder, item, size=size.literal_value)
        room.align = 64
        array = context.make_array(signature.return_type)(context, builder)
        length, stride = cgutils.intp_t(size.literal_value), cgutils.intp_t(context.get_abi_sizeof(item))
        context.populate_array(array, data=room, shape=[length], strides=[stride], itemsize=stride, meminfo=None)
        return array._getvalue()

    return types.Array(dtype.dtype, 1, "C")(dtype, size), emit


def _lanewise(operation: Callable[[Native, Native, Native], Native]) -> Callable[..., Any]:
    def define(_: Native, a: Native, b: Native) -> Native:
        return a(a, b), lambda context, builder, signature, args: operation(builder, *args)

    return _instruction(define)


plus = _lanewise(lambda builder, a, b: builder.fadd(a, b))
minus = _lanewise(lambda builder, a, b: builder.fsub(a, b))
least = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
larger = most = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@_instruction
def totals(_: Native, a: Native, b: Native) -> Native:
    """The sums of the lanes of two vectors, as float64."""

    def emit(context: Native, builder: Native, signature: Native, args: Native) -> Native:
        def pick(x: Native, y: Native, *lanes: int) -> Native:
            return builder.shuffle_vector(x, y, ir.Constant(ir.VectorType(cgutils.int32_t, len(lanes)), list(lanes)))

        pairs = builder.fadd(pick(args[0], args[1], 0, 4, 2, 6), pick(args[0], args[1], 1, 5, 3, 7))
        both = builder.fadd(pick(pairs, pairs, 0, 1), pick(pairs, pairs, 2, 3))
        sums = [builder.extract_element(both, cgutils.int32_t(lane)) for lane in (0, 1)]
        wide = [context.cast(builder, value, a.dtype, types.float64) for value in sums]
        return context.make_tuple(builder, signature.return_type, wide)

    return types.UniTuple(types.float64, 2)(a, b), emit


@_instruction
def choose(_: Native, condition: Native, a: Native, b: Native) -> Native:
    """`a if condition else b` without a branch, for conditions that no processor can predict."""

    def emit(context: Native, builder: Native, signature: Native, args: Native) -> Native:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.float64 if isinstance(a, types.Float) else types.int64
    return kind(types.boolean, kind, kind), emit
