"""The settings of descent, as the user gave them. `plan` turns each `auto` into a value."""

from typing import Annotated, Literal

from pydantic import Field

from linreg_torch.settings import (
    AnyCase,
    Auto,
    Count,
    Flag,
    Fraction,
    NotNegative,
    Positive,
    Rate,
    Settings,
    Whole,
    setting,
)


class MachineOptions(Settings):
    seed: Whole = setting(0, "a whole number, 0 or more")
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$"), AnyCase] = setting(
        "auto", "auto, cpu, cuda, cuda:N or mps"
    )
    dtype: Annotated[Literal["float32", "float64"], AnyCase] = "float32"


class ModelOptions(Settings):
    intercept: Flag = setting(True, "true or false")
    loss: Annotated[Literal["mse"], AnyCase] = "mse"


class DescentOptions(Settings):
    gradients: Annotated[Literal["both", "manual", "autograd"], AnyCase] = "both"
    optimizer: Annotated[Literal["auto", "sgd", "momentum", "adam", "adamw"], AnyCase] = "auto"
    momentum: Fraction = setting(0.9, "at least 0 and below 1")
    weight_decay: NotNegative = setting(0.0, "a number, 0 or more")
    init: Annotated[Literal["auto", "zeros", "random"], AnyCase] = "auto"
    lr: Rate | Auto = setting("auto", "a number above 0 and at most 1e30, or auto")
    schedule: Annotated[Literal["auto", "constant", "linear", "cosine"], AnyCase] = "auto"
    scaling: Annotated[Literal["auto", "whiten", "standard", "none"], AnyCase] = "auto"
    epochs: Count | Auto = setting("auto", "a whole number above 0, or auto")
    max_epochs: Count = setting(1000, "a whole number above 0")
    tolerance: Positive | Auto = setting("auto", "a number above 0, or auto")
    batch_size: Count | Literal["auto", "full"] = setting(
        "auto", "a whole number above 0, full or auto"
    )
    compile: Flag | Auto = setting("auto", "true, false or auto")


def copy_names(gradients: str) -> list[str]:
    """The copies that train. The first is the one that is kept."""
    return ["manual", "autograd"] if gradients == "both" else [gradients]
