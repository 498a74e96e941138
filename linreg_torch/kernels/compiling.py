"""What it takes for numba to compile the formulas of the reading path, and to cache them."""

import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload_method, register_jitable

from linreg_torch.penalties import Penalty, shrink

# Sums may be reordered so that they vectorise. NaN and inf keep their meaning.
FLAGS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
register_jitable(**FLAGS)(shrink)
l2_slope = register_jitable(**FLAGS)(Penalty.l2_slope)


# The methods of a tensor that the formulas call, for a single number.
@overload_method(types.Float, "clip", jit_options=FLAGS, strict=False)
def _clip(z: Any, low: Any, high: Any) -> Any:
    return lambda z, low, high: low if z < low else (high if z > high else z)


@overload_method(types.Float, "sign", jit_options=FLAGS, strict=False)
def _sign(z: Any) -> Any:
    return lambda z: np.sign(z)


@overload_method(types.Float, "relu", jit_options=FLAGS, strict=False)
def _relu(z: Any) -> Any:
    return lambda z: type(z)(0) if z < 0 else z


@overload_method(types.Float, "tanh", jit_options=FLAGS, strict=False)
def _tanh(z: Any) -> Any:
    return lambda z: math.tanh(z)


def as_records(loss: Any, outputs: int, dtype: np.dtype) -> np.ndarray:
    """A record for each output. It stands in for `self`, whose fields numba can then read."""
    fields = vars(loss) or {"unused": 0}
    records = np.empty(outputs, [(name, dtype) for name in fields])
    for name, value in fields.items():
        records[name] = value
    return records


def fingerprint(*sources: Any) -> str:
    sources += (jit, shrink)
    files = b"".join(Path(inspect.getfile(source)).read_bytes() for source in sources)
    return hashlib.sha256(files).hexdigest()


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(nogil=True, cache=True, **FLAGS)(function)
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(nogil=True, **FLAGS)(function)
