"""The settings of descent, as the user gave them. `plan` turns each `auto` into a value."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer

from linreg_torch.errors import InputError
from linreg_torch.settings import (
    AnyCase,
    Auto,
    Count,
    Counts,
    Flag,
    Fraction,
    NotNegative,
    Positive,
    Rate,
    Settings,
    Whole,
    setting,
)

ADAMS = ("adam", "adamw")
Strength = Annotated[NotNegative, Field(le=1e100)]
FunctionInFile = Annotated[str, Field(pattern=r"^.+\.py:\w+$")]


class MachineOptions(Settings):
    seed: Whole = setting(0, "a whole number, 0 or more")
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$"), AnyCase] = setting(
        "auto", "auto, cpu, cuda, cuda:N or mps"
    )
    dtype: Annotated[Literal["float32", "float64"], AnyCase] = "float32"


class ModelOptions(Settings):
    intercept: Flag = setting(True, "true or false")
    loss: Annotated[Literal["mse", "mae", "huber", "quantile"], AnyCase] = "mse"
    huber_delta: Positive | Auto = setting("auto", "a number above 0, or auto")
    quantile: Annotated[Positive, Field(lt=1)] = setting(0.5, "above 0 and below 1")
    l1: Strength | Auto = setting(0.0, "a number, 0 or more, or auto")
    l2: Strength | Auto = setting(0.0, "a number, 0 or more, or auto")
    hidden: Counts = setting([], "a list of layer widths above 0, such as [64, 64]")
    activation: Annotated[Literal["relu", "tanh"], AnyCase] = "relu"

    @property
    def is_penalised(self) -> bool:
        return bool(self.l1 or self.l2)

    def refuse_ignored(self) -> None:
        """A setting that would silently do nothing is refused."""
        if (
            self.quantile != ModelOptions.model_fields["quantile"].default
            and self.loss != "quantile"
        ):
            raise InputError(f"{self.loss} ignores model.quantile. Use model.loss=quantile")
        if self.huber_delta != "auto" and self.loss != "huber":
            raise InputError(f"{self.loss} ignores model.huber_delta. Use model.loss=huber")
        if self.hidden and self.is_penalised:
            raise InputError(
                "model.l1 and model.l2 price a line's coefficients, and a net has none. For a net, "
                "use model.l1=0 model.l2=0 train.optimizer=adamw train.weight_decay=0.01"
            )


class DescentOptions(Settings):
    gradients: Annotated[Literal["both", "manual", "autograd"], AnyCase] = "both"
    gradient_fn: FunctionInFile | Callable[..., Any] | None = setting(
        None, "a file and a function in it, such as my.py:grad, or from Python the function itself"
    )
    optimizer: Annotated[Literal["auto", "sgd", "momentum", "adam", "adamw", "fista"], AnyCase] = (
        "auto"
    )
    momentum: Fraction = setting(0.9, "at least 0 and below 1")
    weight_decay: NotNegative = setting(0.0, "a number, 0 or more")
    init: Annotated[Literal["auto", "zeros", "random"], AnyCase] = "auto"
    lr: Rate | Auto = setting("auto", "a number above 0 and at most 1e30, or auto")
    schedule: Annotated[Literal["auto", "constant", "linear", "cosine"], AnyCase] = "auto"
    scaling: Annotated[Literal["auto", "whiten", "standard", "none"], AnyCase] = "auto"
    epochs: Count | Auto = setting("auto", "a whole number above 0, or auto")
    max_epochs: Count | Auto = setting("auto", "a whole number above 0, or auto")
    tolerance: Positive | Auto = setting("auto", "a number above 0, or auto")
    batch_size: Count | Literal["auto", "full"] = setting(
        "auto", "a whole number above 0, full or auto"
    )
    compile: Flag | Auto = setting("auto", "true, false or auto")

    def settled_optimizer(self, auto: str) -> str:
        """The optimizer that runs. A setting that it would silently ignore is refused."""
        optimizer = auto if self.optimizer == "auto" else self.optimizer
        if self.weight_decay and optimizer != "adamw":
            raise InputError("train.weight_decay belongs to AdamW. Use train.optimizer=adamw")
        # Beside Adam by name it may stay, as in a sweep that compares the two.
        is_idle = self.optimizer not in ("momentum", *ADAMS)
        if is_idle and self.momentum not in (0, DescentOptions().momentum):
            name = {"sgd": "Plain SGD", "fista": "FISTA"}.get(optimizer, "Adam")
            raise InputError(f"{name} ignores train.momentum. Use train.optimizer=momentum")
        return optimizer

    def back_to_auto(self, *keys: str) -> str:
        """The overrides that undo those of `keys` that were set by hand."""
        by_hand = [key for key in keys if getattr(self, key) not in ("auto", "whiten")]
        return " ".join(f"train.{key}=auto" for key in by_hand)

    @field_serializer("gradient_fn")
    def _written(self, given: Any) -> str | None:
        """A function cannot be saved. Its name stays, so that a repeat asks for it again."""
        return (
            f"{getattr(given, '__name__', 'function')} (from Python)" if callable(given) else given
        )


def copy_names(gradients: str) -> list[str]:
    """The copies that train. The first is the one that is kept."""
    return ["manual", "autograd"] if gradients == "both" else [gradients]
