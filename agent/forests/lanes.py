"""LLVM instructions that numba has no words for: four-lane vectors, prefetching, stack arrays, branchless choice."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from .compiled import Native

# Rows are padded to a multiple of this. One compilation then serves every dimension at the speed of a constant
# one, and sums are taken in the same order on every processor.
LANES = 4


def _instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Any, intrinsic(definition))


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
most = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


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
