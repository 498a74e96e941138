"""How wrong a prediction is. A loss acts on each error alone and knows nothing of `x`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from linreg_torch.errors import InputError

if TYPE_CHECKING:  # the exact solvers call these formulas on NumPy arrays, and never load torch
    from torch import Tensor


class Loss(Protocol):
    def value(self, error: Tensor) -> Tensor:
        """The cost of each error."""

    def slope(self, error: Tensor) -> Tensor:
        """d value / d error, derived by hand."""


@dataclass(frozen=True)
class MSE:
    """The squared error, with no one half. Its mean over the rows is the mean squared error."""

    def value(self, error: Tensor) -> Tensor:
        return error * error

    def slope(self, error: Tensor) -> Tensor:
        return 2 * error


@dataclass(frozen=True)
class MAE:
    """The absolute error. Every row pulls equally hard, so the line aims at the median."""

    def value(self, error: Tensor) -> Tensor:
        return abs(error)

    def slope(self, error: Tensor) -> Tensor:
        return error.sign()


@dataclass(frozen=True)
class Huber:
    """Squared within delta of the target and linear beyond, so outliers pull less."""

    delta: float = 1.0

    def value(self, error: Tensor) -> Tensor:
        inner = error.clip(-self.delta, self.delta)
        return inner * (2 * error - inner)

    def slope(self, error: Tensor) -> Tensor:
        return 2 * error.clip(-self.delta, self.delta)


@dataclass(frozen=True)
class Quantile:
    """MAE, tilted so that the share `quantile` of the targets ends up below the line."""

    quantile: float = 0.5

    def value(self, error: Tensor) -> Tensor:
        return abs(error) + (1 - 2 * self.quantile) * error

    def slope(self, error: Tensor) -> Tensor:
        return error.sign() + (1 - 2 * self.quantile)


LOSSES: dict[str, Loss] = {"mse": MSE(), "mae": MAE(), "huber": Huber(), "quantile": Quantile()}


def error_of(prediction: Tensor, y: Tensor) -> Tensor:
    """`prediction - y`, of shape (n, k).

    Subtracting (n,) from (n, 1) would silently give (n, n), so both become columns first.
    """
    prediction, y = as_columns(prediction), as_columns(y)
    if prediction.shape != y.shape:
        raise InputError(
            f"The model predicts shape {tuple(prediction.shape)}, but y has shape "
            f"{tuple(y.shape)}. Give the model one output for each column of y."
        )
    return prediction - y


def weighted(terms: Tensor, row_weight: Tensor | None) -> Tensor:
    """Multiply each row of `terms` (n, k) by its weight (n,), if rows have weights."""
    return terms if row_weight is None else terms * row_weight.reshape(len(terms), 1)


def mean_loss(loss: Loss, error: Tensor, row_weight: Tensor | None = None) -> Tensor:
    """J, the one number that training lowers."""
    return weighted(loss.value(error), row_weight).mean()


def as_columns(values: Tensor) -> Tensor:
    return values if values.ndim == 2 else values.reshape(len(values) if values.ndim else 1, -1)
