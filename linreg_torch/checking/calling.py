"""Call a learner's `fn(x, y, w, b)`, whether it is written in torch or in NumPy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from linreg_torch.checking.loading import Function


class BadAnswer(Exception):
    """What came back is not a pair of gradients."""


class Convention(NamedTuple):
    """How the arguments are handed over."""

    library: str
    dtype: torch.dtype

    def arguments(self, tensors: Sequence[Tensor]) -> list[Any]:
        """Copies, so that nothing the function does can reach the data or the model."""
        copies = [tensor.detach().to(dtype=self.dtype, copy=True) for tensor in tensors]
        return copies if self.library == "torch" else [c.numpy(force=True)[()] for c in copies]


def forms(dtype: torch.dtype) -> list[Convention]:
    """In the order to try them. Torch refuses to mix its own float32 tensors with float64."""
    other = torch.float32 if dtype == torch.float64 else torch.float64
    return [Convention("torch", dtype), Convention("NumPy", dtype), Convention("torch", other)]


def call(function: Function, arguments: Sequence[Any]) -> tuple[Tensor, Tensor | None]:
    """`(dw, db)` as tensors of our own. `db` is None if the function gave none."""
    with torch.enable_grad(), np.errstate(all="ignore"):
        answer = function(*arguments)
    if answer is None:
        raise BadAnswer("It returns nothing. End it with `return dw, db`.")
    if not isinstance(answer, tuple | list):
        answer = [answer]
    if len(answer) not in (1, 2):
        raise BadAnswer(f"It returns {len(answer)} values. It must return two: `return dw, db`.")
    dw, db = [*answer, None][:2]
    return _tensor(dw, "dw"), None if db is None else _tensor(db, "db")


def _tensor(value: Any, name: str) -> Tensor:
    if isinstance(value, Tensor):
        return value.detach().clone()
    try:
        if value is not None:
            return torch.from_numpy(np.array(value, dtype=float))
    except (TypeError, ValueError, RuntimeError):
        pass
    raise BadAnswer(
        f"{name} is a {type(value).__name__}, not a number or an array. End with `return dw, db`."
    )
