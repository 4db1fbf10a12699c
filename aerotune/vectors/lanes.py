"""A SIMD vector of float32 as a Numba type, so that a kernel reads as the arithmetic of one sample.

Each lane carries one sample of a minibatch. Lanes never mix in a forward pass, so a sample's
prediction is the same, bit for bit, whichever samples share its vector. LLVM maps the vectors to
whatever registers the CPU has.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

REGISTER = 16 if "+avx512f" in (config.CPU_FEATURES or codegen.get_host_cpu_features()) else 8
# Four gates times two registers make eight independent sums, enough to keep the FMA units busy.
LANES = 2 * REGISTER

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"float32x{width}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.width))


_LANES, _REGISTER = _Vector(LANES), _Vector(REGISTER)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _spread(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    """`value` as a vector: a scalar is copied to every lane."""
    if isinstance(kind, _Vector):
        return value
    empty = ir.Constant(ir.VectorType(_FLOAT, width), ir.Undefined)
    single = builder.insert_element(empty, context.cast(builder, value, kind, types.float32), _INT(0))
    return _shuffle(builder, single, empty, [0] * width)


def _lanewise(function: Callable[..., Any], arity: int, emit: Callable[..., Any]) -> None:
    """Teach Numba `function` on vectors, and on vectors mixed with scalars."""

    def result(*kinds: Any) -> _Vector | None:
        return next((kind for kind in kinds if isinstance(kind, _Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, signature.return_type.width) for pair in pairs))

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b), 3: lambda a, b, c: result(a, b, c)}
    type_callable(function)(lambda _: typers[arity])
    for last_vector in range(arity):
        kinds = [types.Any] * last_vector + [_Vector] + [types.Number] * (arity - last_vector - 1)
        lower_builtin(function, *kinds)(lower)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    vector = arguments[0].type
    kind = ir.FunctionType(vector, [vector] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{vector.count}f32")
    return builder.call(function, arguments)


def _emit_fma(builder: Any, *arguments: Any) -> Any:
    return _call(builder, "fmuladd", *arguments)


def _emit_max(builder: Any, value: Any, floor: Any) -> Any:
    # An ordered comparison lets NaN through, so a diverged fit cannot look healthy.
    return builder.select(builder.fcmp_ordered("<", value, floor), floor, value)


def _emit_where_positive(builder: Any, sign: Any, value: Any) -> Any:
    zero = ir.Constant(sign.type, None)
    return builder.select(builder.fcmp_ordered(">", sign, zero), value, zero)


def _emit_exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2**n * exp(r), with |r| <= ln(2) / 2 and a Taylor polynomial: about 2e-7 relative error."""
    floats, integers = x.type, ir.VectorType(_INT, x.type.count)

    def constant(value: float) -> Any:
        return ir.Constant(floats, [value] * floats.count)

    x = _emit_max(builder, x, constant(-80))
    x = builder.select(builder.fcmp_ordered(">", x, constant(80)), constant(80), x)
    # Adding 1.5 * 2**23 rounds to an integer and leaves it, with the exponent's bias, in the low bits.
    rounder = constant(1.5 * 2**23 + 127)
    shifted = _emit_fma(builder, x, constant(1.4426950408889634), rounder)
    n = builder.fsub(shifted, rounder)
    r = _emit_fma(builder, n, constant(-0.6931471805599453), x)
    polynomial = constant(1 / 720)
    for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1):
        polynomial = _emit_fma(builder, polynomial, r, constant(coefficient))
    exponent = builder.shl(builder.bitcast(shifted, integers), ir.Constant(integers, [23] * floats.count))
    return builder.fmul(polynomial, builder.bitcast(exponent, floats))


def _emit_sigmoid(builder: Any, x: Any) -> Any:
    one = ir.Constant(x.type, [1.0] * x.type.count)
    return builder.fdiv(one, builder.fadd(one, _emit_exp(builder, builder.fneg(x))))


def _emit_tanh(builder: Any, x: Any) -> Any:
    one = ir.Constant(x.type, [1.0] * x.type.count)
    grown = _emit_exp(builder, builder.fadd(x, x))
    return builder.fdiv(builder.fsub(grown, one), builder.fadd(grown, one))


def _declare(arity: int, emit: Callable[..., Any]) -> Callable[..., Any]:
    def compiled_only(*_: Any) -> Any:
        raise TypeError("vector functions exist only inside compiled kernels")

    _lanewise(compiled_only, arity, emit)
    return compiled_only


_lanewise(operator.add, 2, ir.IRBuilder.fadd)
_lanewise(operator.sub, 2, ir.IRBuilder.fsub)
_lanewise(operator.mul, 2, ir.IRBuilder.fmul)
_lanewise(operator.truediv, 2, ir.IRBuilder.fdiv)
fma = _declare(3, _emit_fma)  # a * b + c
maximum = _declare(2, _emit_max)
where_positive = _declare(2, _emit_where_positive)  # the second, or 0 where the first is not positive
exp = _declare(1, _emit_exp)
sigmoid = _declare(1, _emit_sigmoid)
tanh = _declare(1, _emit_tanh)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> Any:
    """A pointer to `width` floats of the first argument, an array, from the index in the second."""
    array_kind, index_kinds = signature.args[:2]
    array = context.make_array(array_kind)(context, builder, arguments[0])
    given = zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    index += [context.get_constant(types.intp, 0)] * (array_kind.ndim - len(index))
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, index)
    return builder.bitcast(pointer, ir.VectorType(_FLOAT, width).as_pointer())


def _loader(vector: _Vector) -> Any:
    def typed(_: Any, array: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, vector.width), align=4)

        return vector(array, index), lower

    return intrinsic(typed)


def _filler(vector: _Vector) -> Any:
    def typed(_: Any, scalar: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _spread(context, builder, arguments[0], signature.args[0], vector.width)

        return vector(scalar), lower

    return intrinsic(typed)


load, load_register = _loader(_LANES), _loader(_REGISTER)  # load(array, index tuple)
fill, fill_register = _filler(_LANES), _filler(_REGISTER)  # fill(scalar)


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector.width), align=4)

    return types.void(array, index, vector), lower


def _emit_totals(builder: Any, vectors: Any) -> Any:
    """A vector of the sum of each vector's lanes. Their number is a power of two."""

    def add_neighbours(first: Any, second: Any, length: int) -> Any:
        even, odd = (_shuffle(builder, first, second, list(range(at, length, 2))) for at in (0, 1))
        return builder.fadd(even, odd)

    level = cgutils.unpack_tuple(builder, vectors)
    count = len(level)
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=True)
        level = [add_neighbours(first, second, 2 * first.type.count) for first, second in pairs]
    sums = level[0]
    while sums.type.count > count:
        sums = add_neighbours(sums, sums, sums.type.count)
    return sums


def _totals(_: Any, vectors: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = _emit_totals(builder, arguments[0])
        each = [builder.extract_element(sums, _INT(at)) for at in range(vectors.count)]
        return context.make_tuple(builder, signature.return_type, each)

    return types.UniTuple(types.float32, vectors.count)(vectors), lower


def _add_totals(_: Any, array: Any, index: Any, vectors: Any) -> Any:
    """Add the sum of each vector's lanes to consecutive elements."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vectors.count)
        sums = builder.fadd(builder.load(address, align=4), _emit_totals(builder, arguments[2]))
        builder.store(sums, address, align=4)

    return types.void(array, index, vectors), lower


def _any_nonzero(_: Any, vector: Any) -> Any:
    """NaN counts."""

    def lower(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], ir.Constant(arguments[0].type, None))
        bits = ir.IntType(vector.width)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(vector), lower


def _flush_denormals(_: Any, flush: Any) -> Any:
    """Say whether the thread rounds denormals to zero; returns the former setting.

    Gradients fade along a sequence until they are denormal, where some x86 CPUs run 100 times slower.
    """

    def lower(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return arguments[0]
        bits, slot = _INT(0x8040), cgutils.alloca_once(builder, _INT)
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse.stmxcsr"), [slot])
        before = builder.load(slot)
        cleared = builder.and_(before, builder.not_(bits))
        builder.store(builder.select(arguments[0], builder.or_(before, bits), cleared), slot)
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse.ldmxcsr"), [slot])
        return builder.icmp_unsigned("!=", before, cleared)

    return types.boolean(types.boolean), lower


store = intrinsic(_store)
totals = intrinsic(_totals)
any_nonzero = intrinsic(_any_nonzero)
add_totals = intrinsic(_add_totals)
flush_denormals = intrinsic(_flush_denormals)
