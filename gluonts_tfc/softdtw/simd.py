"""A vector type for numba: `WIDTH` floats that add, multiply and compare at once.

numba's own vectoriser falls back to scalar code without a word whenever it cannot prove two rows
distinct. These operations are LLVM vector instructions by construction, on any processor.
numba's cache does not watch this file: after editing it, touch the files that import it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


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


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _add_to_bits(builder: Any, value: Any, amount: Any) -> Any:
    total = builder.add(builder.bitcast(value, _INTEGERS), builder.fptosi(amount, _INTEGERS))
    return builder.bitcast(total, value.type)


def _significand(builder: Any, value: Any) -> Any:
    field = builder.and_(builder.bitcast(value, _INTEGERS), _INTEGERS([2**23 - 1] * WIDTH))
    return builder.bitcast(builder.or_(field, _INTEGERS([127 << 23] * WIDTH)), value.type)


def _exponent_bits(builder: Any, value: Any) -> Any:
    field = builder.and_(builder.bitcast(value, _INTEGERS), _INTEGERS([0xFF << 23] * WIDTH))
    return builder.sitofp(builder.sub(field, _INTEGERS([127 << 23] * WIDTH)), value.type)


_lanewise(ir.IRBuilder.fadd, operator.add)
_lanewise(ir.IRBuilder.fsub, operator.sub)
_lanewise(ir.IRBuilder.fmul, operator.mul)
multiply_add = _lanewise(_llvm("fmuladd"))
rint = _lanewise(_llvm("rint"))
sqrt = _lanewise(_llvm("sqrt"))
log2 = _lanewise(_llvm("log2"))
absolute = _lanewise(_llvm("fabs"))
# Both give their second operand where either is NaN.
minimum = _lanewise(_choose("<"))
maximum = _lanewise(_choose(">"))
# For float32 alone, whose bits count 2**23 for each doubling.
add_to_bits = _lanewise(_add_to_bits)
significand = _lanewise(_significand)
exponent_bits = _lanewise(_exponent_bits)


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


@intrinsic
def lane_of(typing: Any, vector: Any, lane: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


def _conversion(dtype: types.Float, instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def convert(typing: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return instruction(builder, values[0], context.get_value_type(Vector(dtype)))

        return Vector(dtype)(vector), lower

    return convert


to_single = _conversion(types.float32, ir.IRBuilder.fptrunc)
to_double = _conversion(types.float64, ir.IRBuilder.fpext)
