"""Processor instructions that numba has no name for. Each takes an array and a flat index."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

ROWS_AHEAD = 16  # shuffled rows come from main memory, so each is asked for early
CELLS_PER_LINE = 16  # of float32. A stride from itemsize, unknown when compiling, is slower


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading an element into the cache. An index out of range is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, every_cache_level, as_data = int32(0), int32(3), int32(1)
        builder.call(function, [address, for_reading, every_cache_level, as_data])

    return types.void(array, types.intp), generate


@intrinsic
def atomic_read(typing: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def atomic_increment(typing: Any, counters: Any, index: Any) -> Any:
    """Add 1 to a counter, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "acq_rel")

    return types.int64(counters, types.intp), generate


@intrinsic
def atomic_claim(typing: Any, counters: Any, index: Any, expected: Any) -> Any:
    """Add 1 to a counter if it still equals `expected`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        following = builder.add(arguments[2], ir.IntType(64)(1))
        outcome = builder.cmpxchg(address, arguments[2], following, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64), generate


@register_jitable(forceinline=True)
def fetch_ahead(
    x: np.ndarray, y: np.ndarray, weight: np.ndarray, order: np.ndarray, i: int
) -> None:
    """Ask for the row that comes a little after place `i` of the order."""
    row, d = order[np.uint64(min(i + ROWS_AHEAD, len(order) - 1))], x.shape[1]
    cell = row * d
    while cell < row * d + d:
        prefetch(x, cell)
        cell += CELLS_PER_LINE
    prefetch(x, row * d + d - 1)
    prefetch(y, row * y.shape[1])
    if len(weight):
        prefetch(weight, row)
