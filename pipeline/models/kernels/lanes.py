"""Sixteen float32 as one value in numba, which LLVM maps to any processor's vector registers.

A loop over a few dozen factors that is left to the vectoriser spends most of its time setting up.
Numba's cache of a kernel does not notice an edit to this file: delete `__pycache__` after one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_FLOAT, _VECTOR = ir.FloatType(), ir.VectorType(ir.FloatType(), LANES)


def in_lanes(n_rows: int, width: int) -> np.ndarray:
    """Zeros, in rows that are widened to whole lanes and start on a cache line."""
    width += -width % LANES
    spare = np.zeros(n_rows * width + LANES, np.float32)
    start = -spare.ctypes.data // spare.itemsize % LANES
    return spare[start : start + n_rows * width].reshape(n_rows, width)


def laid_in_lanes(vectors: np.ndarray) -> np.ndarray:
    laid = in_lanes(*vectors.shape)
    laid[:, : vectors.shape[1]] = vectors
    return laid


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, arguments[1:3])
    return builder.bitcast(place, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`"""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(matrix, types.intp, types.intp), code


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), code


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Starts to bring those lanes into the cache."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place, number = _address(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [place.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing, nearest_cache, as_data = number(1), number(3), number(1)
        builder.call(function, [place, for_writing, nearest_cache, as_data])

    return types.void(matrix, types.intp, types.intp), code


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), code


@intrinsic
def added(_: Any, lanes: Any, first: Any, second: Any) -> Any:
    """`lanes + first * second`"""

    def code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[1:], flags=["fast"])
        return builder.fadd(arguments[0], product, flags=["fast"])

    return _lanes(_lanes, _lanes, _lanes), code


@intrinsic
def summed(_: Any, lanes: Any) -> Any:
    def code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind, name = (
            ir.FunctionType(_FLOAT, [_FLOAT, _VECTOR]),
            f"llvm.vector.reduce.fadd.v{LANES}f32",
        )
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [_FLOAT(0), arguments[0]], fastmath=["fast"])

    return types.float32(_lanes), code
