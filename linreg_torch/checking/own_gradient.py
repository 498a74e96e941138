"""A learner's own gradient, in the place of `manual_backward`."""

from typing import Any

import torch
from torch import Tensor

from linreg_torch.checking.calling import BadAnswer, call
from linreg_torch.checking.check import check_gradient
from linreg_torch.checking.loading import Function, failure, file_of, load_function
from linreg_torch.errors import InputError
from linreg_torch.losses import Loss, as_columns, error_of, mean_loss
from linreg_torch.wording import counted

TAKES_NO_WEIGHTS = "gradient_fn takes (x, y, w, b), so it cannot use row weights."


class OwnGradient:
    """A wrong one trains. One that gives no usable step is refused before training starts."""

    def __init__(self, given: str | Function, model: Any) -> None:
        """`model` is a line like the one that is to be trained."""
        self.function = load_function(given)
        self.name = getattr(self.function, "__name__", "the function")
        n_outputs, n_features = model.weight.shape
        if n_outputs > 1 or not n_features:
            raise InputError(
                f"gradient_fn takes one target and at least one feature that varies, but this "
                f"model has {n_outputs} and {n_features}."
            )
        self.check = check_gradient(self.function, n_features, model.weight.dtype)
        self.has_surplus = False
        if not self.check.ok:
            x = model.weight.new_ones(n_features + 2, n_features)
            self._gradient(model, x, x[:, 0])

    @property
    def complaint(self) -> str:
        remark = "\nTo take a step at all, its surplus values were averaged." * self.has_surplus
        return f"The gradient from {self.name} has a slip.\n{self.check.message}{remark}"

    @torch.no_grad()
    def __call__(
        self, model: Any, loss: Loss, x: Tensor, y: Tensor, row_weight: Tensor | None = None
    ) -> Tensor:
        value = mean_loss(loss, error_of(model(x), y), row_weight)
        gradients = self._gradient(model, x, y, row_weight)
        for parameter, gradient in zip((model.weight, model.bias), gradients, strict=True):
            if parameter is not None and parameter.requires_grad:
                parameter.grad = gradient
        return value

    def _gradient(
        self, model: Any, x: Tensor, y: Tensor, row_weight: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        # A short last batch may count for less, but all its rows count alike.
        share = 1 if row_weight is None else row_weight.flatten()[0]
        if row_weight is not None and (row_weight != share).any():
            raise InputError(TAKES_NO_WEIGHTS)
        w, b = model.weight[0], x.new_zeros(()) if model.bias is None else model.bias[0]
        try:
            dw, db = call(self.function, self.check.form.arguments([x, as_columns(y)[:, 0], w, b]))
            dw = self._fitted(dw.to(w), len(w))
            db = w.new_zeros(1) if db is None else self._fitted(db.to(w), 1)
        except Exception as error:
            cause = (
                error if isinstance(error, BadAnswer) else failure(error, file_of(self.function))
            )
            why = cause if self.check.ok else self.check.message
            raise InputError(f"{self.name} gives no gradient to train with.\n{why}") from None
        return share * dw.expand(1, len(w)), share * db

    def _fitted(self, gradient: Tensor, size: int) -> Tensor:
        """Broadcasting leaves an axis too many, which is averaged so that training can go on."""
        if gradient.numel() in (1, size):
            return gradient.flatten()
        if (
            self.check.ok
            or "swapped" in self.check.slips
            or (size > 1 and size not in gradient.shape)
        ):
            raise BadAnswer(f"It gave shape {tuple(gradient.shape)} for {counted(size, 'value')}.")
        self.has_surplus = True
        by_weight = gradient.movedim(gradient.shape.index(size), 0) if size > 1 else gradient
        return by_weight.reshape(size, -1).mean(1)
