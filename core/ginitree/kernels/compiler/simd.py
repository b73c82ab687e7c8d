"""SIMD vectors: four floats in one CPU register.

In plain Python a vector is a numpy array, and that defines what its operations mean: arithmetic
and `<` work element by element, and a number stands for four copies of itself. Compiled, each
operation is one instruction.

`maximum`, `minimum`, `sqrt`, `exponent` and `mantissa` give a number if all their arguments are
numbers, so a formula that is written with them serves for numbers and vectors alike.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

VECTOR_SIZE = 4
Vector = Any


def load(array: np.ndarray, index: int) -> Vector:
    """Vector number `index` of a flat array of float64, or of uint32 below 2³¹."""
    return array[VECTOR_SIZE * int(index) :][:VECTOR_SIZE].astype(np.float64)


def store(array: np.ndarray, index: int, vector: Vector) -> None:
    array[VECTOR_SIZE * int(index) :][:VECTOR_SIZE] = vector


def take(array: np.ndarray, indexes: Vector) -> Vector:
    return array[indexes.astype(np.int64)]


def broadcast(number: float) -> Vector:
    return np.full(VECTOR_SIZE, number, np.float64)


def vector(first: float, second: float, third: float, fourth: float) -> Vector:
    return np.array([first, second, third, fourth], np.float64)


def maximum(one: Vector, other: Vector) -> Vector:
    return np.maximum(one, other)


def minimum(one: Vector, other: Vector) -> Vector:
    return np.minimum(one, other)


def where(condition: Vector, chosen: Vector, otherwise: Vector) -> Vector:
    """Takes `chosen` where `condition` is above zero."""
    return np.where(np.greater(condition, 0), chosen, otherwise)


def sqrt(vector: Vector) -> Vector:
    return np.sqrt(vector)


def floor(vector: Vector) -> Vector:
    return np.floor(vector)


def exponent(vector: Vector) -> Vector:
    """⌊log₂ x⌋, for normal numbers above zero."""
    return np.frexp(vector)[1] - 1.0


def mantissa(vector: Vector) -> Vector:
    """x / 2^`exponent`, which is from 1 up to just below 2."""
    return np.frexp(vector)[0] * 2.0


def reduce_max(vector: Vector) -> float:
    """The greatest element. No element may be NaN."""
    return float(vector.max())


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR, _INT = _VectorType("ginitree.Vector"), ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), VECTOR_SIZE), ir.VectorType(_INT, VECTOR_SIZE)
_BITS = ir.IntType(64)
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _compile(function: Any, kinds: Sequence[Any], emit: Callable[..., Any], result: Any) -> None:
    """Teach numba to compile `function` for arguments of these kinds.

    `emit` gets an LLVM builder and the arguments, and builds the instructions. An array and an
    index reach it as one pointer. A `result` of None means a vector if any argument is one, and
    a number otherwise.
    """

    def result_type(*given: Any) -> Any:
        if _VECTOR in given:
            return result or _VECTOR
        # An operator on plain numbers is left to numba.
        return (result or types.float64) if function.__module__ == __name__ else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> Any:
        arguments, values = list(zip(given, signature.args, strict=True)), []
        if kinds[0] is types.Array:
            array, index, *arguments = arguments
            values.append(_pointer(context, builder, *array, index))
        for value, kind in arguments:
            if kind != _VECTOR:
                value = context.cast(builder, value, kind, types.float64)
                if signature.return_type != types.float64 and function is not vector:
                    value = _broadcast(builder, value)
            values.append(value)
        return emit(builder, *values)

    # numba takes the number of arguments from the typing function's own signature.
    typers = (
        lambda a: result_type(a),
        lambda a, b: result_type(a, b),
        lambda a, b, c: result_type(a, b, c),
        lambda a, b, c, d: result_type(a, b, c, d),
    )
    type_callable(function)(lambda _context: typers[len(kinds) - 1])
    lower_builtin(function, *kinds)(lower)


def _pointer(context: Any, builder: ir.IRBuilder, value: Any, kind: Any, index: Any) -> Any:
    """The address of an array's vector. `index` is an LLVM value with its numba type."""
    array, number = context.make_array(kind)(context, builder, value), ir.IntType(64)
    first = builder.mul(context.cast(builder, *index, types.int64), number(VECTOR_SIZE))
    if context.enable_boundscheck:
        for item in (first, builder.add(first, number(VECTOR_SIZE - 1))):
            cgutils.do_boundscheck(context, builder, item, array.nitems)
    pointee = _FLOATS if kind.dtype == types.float64 else _INTEGERS
    return builder.bitcast(builder.gep(array.data, [first]), pointee.as_pointer())


def _take(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> Any:
    array, numbers = context.make_array(signature.args[0])(context, builder, given[0]), []
    for element in range(VECTOR_SIZE):
        index = builder.fptosi(builder.extract_element(given[1], _INT(element)), ir.IntType(64))
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        numbers.append(builder.load(builder.gep(array.data, [index])))
    return _vector(builder, *numbers)


def _broadcast(builder: ir.IRBuilder, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), number, _INT(0))
    return builder.shuffle_vector(first, first, _INTEGERS([0] * VECTOR_SIZE))


def _vector(builder: ir.IRBuilder, *numbers: Any) -> Any:
    made = _FLOATS(None)
    for index, number in enumerate(numbers):
        made = builder.insert_element(made, number, _INT(index))
    return made


def _load(builder: ir.IRBuilder, pointer: Any) -> Any:
    found = builder.load(pointer, align=4)
    return found if found.type == _FLOATS else builder.sitofp(found, _FLOATS)


def _store(builder: ir.IRBuilder, pointer: Any, vector: Any) -> None:
    integers = pointer.type.pointee == _INTEGERS
    builder.store(builder.fptosi(vector, _INTEGERS) if integers else vector, pointer, align=4)


def _less(builder: ir.IRBuilder, one: Any, other: Any) -> Any:
    return builder.fcmp_ordered("<", one, other)


def _like(value: Any, element: Any) -> Any:
    """The type with these elements, which is a vector if `value` is one."""
    return ir.VectorType(element, VECTOR_SIZE) if value.type == _FLOATS else element


def _exponent(builder: ir.IRBuilder, value: Any) -> Any:
    bits, integers = _like(value, _BITS), _like(value, _INT)
    biased = builder.trunc(builder.lshr(builder.bitcast(value, bits), bits(52)), integers)
    return builder.sitofp(builder.sub(biased, integers(1023)), value.type)


def _mantissa(builder: ir.IRBuilder, value: Any) -> Any:
    bits = _like(value, _BITS)
    fraction = builder.and_(builder.bitcast(value, bits), bits(2**52 - 1))
    return builder.bitcast(builder.or_(fraction, bits(1023 << 52)), value.type)


def _intrinsic(name: str, result: Any = None, *flags: str) -> Callable[..., Any]:
    """Calls a built-in function of LLVM. By default its result has the type of its argument."""

    def emit(builder: ir.IRBuilder, value: Any) -> Any:
        kind = ir.FunctionType(result or value.type, [value.type])
        suffix = f"v{VECTOR_SIZE}f64" if value.type == _FLOATS else "f64"
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, [value], fastmath=flags)

    return emit


_ANY, _ITEM = types.Any, (types.Array, types.Integer)
_OPERATORS = {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.lt: lambda b, x, y: b.uitofp(_less(b, x, y), _FLOATS),
}
_OPERANDS = ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType))
for _operator, _emit in _OPERATORS.items():
    for _kinds in _OPERANDS:
        _compile(_operator, _kinds, _emit, _VECTOR)
_compile(load, _ITEM, _load, _VECTOR)
type_callable(take)(lambda _context: lambda _array, _indexes: _VECTOR)
lower_builtin(take, types.Array, _VectorType)(_take)
_compile(store, (*_ITEM, _ANY), _store, types.void)
_compile(broadcast, [_ANY], lambda _, vector: vector, _VECTOR)
_compile(vector, [_ANY] * VECTOR_SIZE, _vector, _VECTOR)
_compile(maximum, [_ANY] * 2, lambda b, x, y: b.select(_less(b, y, x), x, y), None)
_compile(minimum, [_ANY] * 2, lambda b, x, y: b.select(_less(b, x, y), x, y), None)
_compile(where, [_ANY] * 3, lambda b, c, x, y: b.select(_less(b, _FLOATS(None), c), x, y), _VECTOR)
_compile(sqrt, [_ANY], _intrinsic("sqrt"), None)
_compile(floor, [_ANY], _intrinsic("floor"), _VECTOR)
_compile(exponent, [_ANY], _exponent, None)
_compile(mantissa, [_ANY], _mantissa, None)
_reduce_max = _intrinsic("vector.reduce.fmax", ir.DoubleType(), "nnan", "nsz")
_compile(reduce_max, [_VectorType], _reduce_max, types.float64)
