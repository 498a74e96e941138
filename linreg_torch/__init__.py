"""Linear regression as a PyTorch module, with hand-written and autograd gradients side by side."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linreg_torch.checking.check import check_gradient as check_gradient
    from linreg_torch.errors import DivergedError as DivergedError
    from linreg_torch.errors import InputError as InputError
    from linreg_torch.errors import TrainingWarning as TrainingWarning
    from linreg_torch.fitting.module import train_module as train_module
    from linreg_torch.model import LinearRegression as LinearRegression
    from linreg_torch.network import MLP as MLP
    from linreg_torch.runs.api import fit as fit
    from linreg_torch.runs.api import sweep as sweep
    from linreg_torch.runs.api import train as train
    from linreg_torch.runs.model_file import load as load

# Names load on first use, so that a command which needs no torch does not wait for it.
_HOMES = {
    "DivergedError": "errors",
    "InputError": "errors",
    "LinearRegression": "model",
    "MLP": "network",
    "TrainingWarning": "errors",
    "check_gradient": "checking.check",
    "fit": "runs.api",
    "load": "runs.model_file",
    "sweep": "runs.api",
    "train": "runs.api",
    "train_module": "fitting.module",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
