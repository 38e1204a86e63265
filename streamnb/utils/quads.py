"""Four floats that kernels treat as one number, and the processor as one vector.

Numba vectorises only long loops. A quad takes + − × ÷ with another or with a number, and each of
its results is the same, bit for bit, as that of four floats.
"""

# mypy: allow-untyped-calls

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Quad = Any

_VECTOR = ir.VectorType(ir.DoubleType(), 4)


class _QuadType(types.Type):
    def __init__(self) -> None:
        super().__init__("quad")


@register_model(_QuadType)
class _QuadModel(models.PrimitiveModel):
    def __init__(self, manager: Any, quad: Any) -> None:
        super().__init__(manager, quad, _VECTOR)


_QUAD = _QuadType()


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments as vectors: a number stands four times."""

    def spread(value: Any, kind: Any) -> Any:
        vector, number = _VECTOR(ir.Undefined), context.cast(builder, value, kind, types.float64)
        for lane in range(4):
            vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
        return vector

    pairs = zip(arguments, signature.args, strict=True)
    return [value if kind == _QUAD else spread(value, kind) for value, kind in pairs]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the four floats from a place in a contiguous array."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = context.cast(builder, arguments[1], signature.args[1], types.intp)
    for end in (place, builder.add(place, place.type(3))) if context.enable_boundscheck else ():
        cgutils.do_boundscheck(context, builder, end, array.nitems)
    return builder.bitcast(builder.gep(array.data, [place]), _VECTOR.as_pointer())


def _is_flat(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")


@intrinsic
def _load(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_QUAD(array, place), emit) if _is_flat(array) else None


@intrinsic
def _store(_: Any, array: Any, place: Any, quad: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return (types.void(array, place, _QUAD), emit) if _is_flat(array) else None


@intrinsic
def _lane(_: Any, quad: Any, lane: Any) -> Any:
    return types.float64(_QUAD, types.intp), lambda _, builder, __, a: builder.extract_element(*a)


def _function(make: Callable[..., Any]) -> Callable[..., Quad]:
    """Of one or two quads or numbers. `make` takes the builder and the vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return make(builder, *_vectors(context, builder, signature, arguments))

    def named(*_: Any) -> Quad:
        raise TypeError("only kernels have quads")

    type_callable(named)(lambda _: lambda a, b=None: _QUAD)
    lower_builtin(named, types.VarArg(types.Any))(emit)
    return named


def _llvm(name: str) -> Callable[..., Quad]:
    def call(builder: Any, vector: Any) -> Any:
        shape = ir.FunctionType(_VECTOR, [_VECTOR])
        found = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.v4f64")
        return builder.call(found, [vector])

    return _function(call)


def _define(operation: Any, instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, arguments))

    type_callable(operation)(lambda _: lambda a, b: _QUAD if _QUAD in (a, b) else None)
    for kinds in (_QUAD, types.Any), (types.Number, _QUAD), (types.Boolean, _QUAD):
        lower_builtin(operation, *kinds)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)

load = cast(Callable[[Any, int], Quad], _load)
store = cast(Callable[[Any, int, Quad], None], _store)
lane = cast(Callable[[Quad, int], float], _lane)

of = _function(lambda _, vector: vector)
sqrt, absolute, exp, exp2, log = map(_llvm, ["sqrt", "fabs", "exp", "exp2", "log"])
maximum = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
as_singles = _function(
    lambda builder, a: builder.fpext(builder.fptrunc(a, ir.VectorType(ir.FloatType(), 4)), _VECTOR)
)
