"""Check an estimator's arguments and its data at the door."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from scipy.sparse import issparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_array

from linreg_torch.data.rows import Fold, Folds, Rows
from linreg_torch.errors import InputError
from linreg_torch.settings import Settings, complaint

Options = TypeVar("Options", bound=Settings)

FLOATS = (np.float64, np.float32)
ARGUMENT_OF = {"intercept": "fit_intercept", "seed": "random_state"}
SUPPORTED = {
    "fit_intercept": (True, False),
    "positive": (False,),
    "selection": ("cyclic",),
    "solver": ("auto", "cholesky", "svd"),
    "gcv_mode": (None, "auto", "svd", "eigen"),
}


def refuse_unsupported(given: Mapping[str, Any]) -> None:
    for name in SUPPORTED.keys() & given.keys():
        if given[name] not in SUPPORTED[name]:
            choices = " or ".join(map(repr, SUPPORTED[name]))
            raise InputError(f"{name}={given[name]!r} is not supported. It must be {choices}.")


def options(group: type[Options], given: Mapping[str, Any]) -> Options:
    """The estimator's arguments that are keys of a config's section, checked as those are."""
    names = {key: ARGUMENT_OF.get(key, key) for key in group.model_fields}
    try:
        return group.model_validate(
            {key: given[name] for key, name in names.items() if name in given}
        )
    except ValidationError as error:
        (key,), text = complaint(group, error)
        raise InputError(text.replace(key, names[key], 1)) from None


def numbers(name: str, given: Any, low: float = 0, high: float = np.inf) -> np.ndarray:
    """One number or several, as a flat array."""
    values = np.ravel(as_array(given))
    is_numeric = values.size and values.dtype.kind in "iuf" and np.isfinite(values).all()
    if not (is_numeric and low <= values.min() and values.max() <= high):
        limits = f"from {low:g} to {high:g}" if high < np.inf else f"finite, and {low:g} or more"
        raise InputError(f"{name} is {given!r}. It must be numeric, {limits}.")
    return values.astype(float)


def number(name: str, given: Any, low: float = 0, high: float = np.inf) -> float:
    if np.ndim(given):
        raise InputError(f"{name} is {given!r}. It must be one number.")
    return float(numbers(name, given, low, high)[0])


def lies_on_gpu(values: Any) -> bool:
    is_table = getattr(values, "is_cuda", False) and values.ndim == 2 and len(values)
    return bool(is_table and values.is_floating_point() and values.element_size() >= 4)


def as_array(values: Any) -> Any:
    """A tensor as a NumPy array on the same memory. Anything else is left to scikit-learn."""
    if issparse(values):
        raise TypeError(
            "Sparse input is not supported. Use X.toarray(), or in a pipeline "
            "OneHotEncoder(sparse_output=False) or ColumnTransformer(sparse_threshold=0)."
        )
    if not hasattr(type(values), "requires_grad"):
        return values
    return (values.float() if values.element_size() < 4 else values).numpy(force=True)


def row_weights(given: Any, count: int) -> np.ndarray | None:
    if given is None:
        return None
    given = np.full(count, given) if np.isscalar(given) else as_array(given)
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {count} rows.")
    if weights.min() < 0 or weights.max() == 0:
        raise InputError("sample_weight must hold no negative weight, and cannot be all zero.")
    return weights


def folds_of(cv: Any, rows: Rows) -> Folds:
    x, y, _ = rows.gathered()
    every, times_held_out = np.arange(rows.count), np.zeros(rows.count, int)
    members, is_partition = [], True
    for split in check_cv(cv).split(x, y[:, 0] if rows.n_outputs == 1 else y):
        train, held_out = (every[part] for part in split)
        if not (len(train) and len(held_out)):
            raise InputError("cv gave a split with no rows on one of its sides.")
        trains, holds = (np.bincount(part, minlength=rows.count) for part in (train, held_out))
        is_partition &= bool((trains + holds == 1).all())
        times_held_out += holds
        members.append(Fold(rows.subset(train), rows.subset(held_out)))
    if not members:
        raise InputError("cv gave no splits. A generator runs dry after one fit, so pass a list.")
    return Folds(members, is_partition and bool((times_held_out == 1).all()))


def in_python(message: str) -> str:
    """An override in a message, as the argument that stands for it."""
    message = message.replace("train.solver=exact", "RobustRegressor with the same loss")
    message = re.sub(r"\b(train|model)\.(\w+=)([a-z]\w*)", _quoted, message)
    return re.sub(r"\b(train|model)\.(?=\w)", "", message)


def _quoted(override: re.Match[str]) -> str:
    return override[2] + repr({"null": None, "false": False}.get(override[3], override[3]))
