"""A vector type for numba: `WIDTH` floats that add, multiply and compare at once.

numba's own vectoriser falls back to scalar code without a word whenever it cannot prove two rows
distinct. These operations are LLVM vector instructions by construction, on any processor.
numba's cache does not watch this file: after an edit, touch the files that import it.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)

# Called from compiled code alone, and on arrays that the caller keeps alive: counting references
# to them would cost more than a short row does, and so would passing them in a call.
inner = njit(
    forceinline=True,
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    error_model="numpy",
)


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if given == wanted:
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTEGERS, None))


def _lanewise(emit: Callable[..., Any], function: Any = None) -> Any:
    """Define `function` on vectors of one precision, among which scalars are broadcast."""
    function = function or (lambda *operands: None)

    def result_type(a: Any, b: Any = None, c: Any = None) -> Vector | None:
        vectors = {operand for operand in (a, b, c) if isinstance(operand, Vector)}
        return vectors.pop() if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        wanted = signature.return_type
        return emit(builder, *(_as_vector(context, builder, *each, wanted) for each in operands))

    type_callable(function)(lambda context: result_type)
    lower_builtin(function, Vector, types.VarArg(types.Any))(lower)
    lower_builtin(function, types.Number, Vector)(lower)
    return function


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        kind = ir.FunctionType(vector, [vector] * len(operands))
        full_name = f"llvm.{name}.v{WIDTH}{vector.element.intrinsic_name}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, full_name), operands
        )

    return emit


def _is_set(builder: Any, flag: Any) -> Any:
    return builder.fcmp_ordered(">=", flag, ir.Constant(flag.type, None))


def _extreme(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _add_to_bits(builder: Any, value: Any, amount: Any) -> Any:
    total = builder.add(builder.bitcast(value, _INTEGERS), builder.fptosi(amount, _INTEGERS))
    return builder.bitcast(total, value.type)


def _fields(builder: Any, value: Any) -> tuple[Any, int, int]:
    """The floats as integers, the width of their fraction, and the bias of their exponent."""
    size, width, bias = (32, 23, 127) if value.type.element == ir.FloatType() else (64, 52, 1023)
    return builder.bitcast(value, ir.VectorType(ir.IntType(size), WIDTH)), width, bias


def _significand(builder: Any, value: Any) -> Any:
    bits, width, bias = _fields(builder, value)
    fraction = builder.and_(bits, bits.type([2**width - 1] * WIDTH))
    return builder.bitcast(builder.or_(fraction, bits.type([bias << width] * WIDTH)), value.type)


def _exponent(builder: Any, value: Any) -> Any:
    bits, width, bias = _fields(builder, value)
    field = builder.trunc(builder.lshr(bits, bits.type([width] * WIDTH)), _INTEGERS)
    return builder.sitofp(builder.sub(field, _INTEGERS([bias] * WIDTH)), value.type)


_lanewise(ir.IRBuilder.fadd, operator.add)
_lanewise(ir.IRBuilder.fsub, operator.sub)
_lanewise(ir.IRBuilder.fmul, operator.mul)
_lanewise(ir.IRBuilder.fdiv, operator.truediv)
multiply_add = _lanewise(_llvm("fmuladd"))
rint = _lanewise(_llvm("rint"))
sqrt = _lanewise(_llvm("sqrt"))
absolute = _lanewise(_llvm("fabs"))
# Both give their second operand where either is NaN.
minimum = _lanewise(_extreme("<"))
maximum = _lanewise(_extreme(">"))
# A flag is set where it is at least 0, and so not where it is NaN.
choose = _lanewise(lambda builder, flag, a, b: builder.select(_is_set(builder, flag), a, b))
# For float32 alone, whose bits count 2**23 for each doubling.
add_to_bits = _lanewise(_add_to_bits)
# For positive normal numbers, which are `significand * 2**exponent`.
significand = _lanewise(_significand)
exponent = _lanewise(_exponent)


@inner
def log2(value: Any) -> Any:
    """Of positive normal numbers, to 3e-11. LLVM's own would call the C library for each lane."""
    whole, rest = exponent(value), significand(value)
    large = rest - math.sqrt(2)
    whole, rest = choose(large, whole + 1, whole), choose(large, rest * 0.5, rest)
    z = (rest - 1) / (rest + 1)  # log(rest) = 2 atanh(z)
    s = z * z
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11)))))
    return whole + z * series * (2 / math.log(2))


def _row_address(context: Any, builder: Any, kind: types.Array, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    rows = builder.bitcast(data, context.get_value_type(Vector(kind.dtype)).as_pointer())
    return builder.gep(rows, [row])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous (rows, WIDTH) array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_address(context, builder, array, *values), align=4)

    return Vector(array.dtype)(array, types.intp), lower


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Write a vector, or a scalar in every lane, to a row of a contiguous (rows, WIDTH) array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _as_vector(context, builder, values[2], value, Vector(array.dtype))
        builder.store(vector, _row_address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, value), lower


def _to_precision(dtype: types.Float) -> Any:
    @intrinsic
    def convert(typing: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            cast = builder.fpext if vector.dtype < dtype else builder.fptrunc
            return cast(values[0], context.get_value_type(Vector(dtype)))

        return Vector(dtype)(vector), lower

    return convert


to_single, to_double = _to_precision(types.float32), _to_precision(types.float64)
