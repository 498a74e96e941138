"""The loss and the penalties that J is made of, with nothing left to choose."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linreg_torch.losses import LOSSES
from linreg_torch.penalties import Penalty


@dataclass(frozen=True)
class Cost:
    name: str = "mse"
    delta: Any = None  # (k,)  Huber's threshold for each output
    quantile: float = 0.5  # which makes the quantile loss MAE
    l1: float = 0.0
    l2: float = 0.0

    @property
    def is_robust(self) -> bool:
        return self.name != "mse"

    @property
    def has_kink(self) -> bool:
        """Its slope jumps at 0, and does not fade as the error does."""
        return self.name in ("mae", "quantile")

    @property
    def has_corners(self) -> bool:
        """J has flat faces or sharp edges, on which batch noise is slow to settle."""
        return self.is_robust or self.l1 > 0

    @property
    def is_penalised(self) -> bool:
        return bool(self.l1 or self.l2)

    @property
    def is_least_squares(self) -> bool:
        return not (self.is_robust or self.is_penalised)

    @property
    def aim(self) -> float | None:
        """The quantile of the target that the line follows, if not its mean."""
        return self.quantile if self.has_kink else None

    @property
    def best_scaling(self) -> str:
        """Whitening mixes the columns, and L1 has to act on each alone."""
        return "standard" if self.l1 else "whiten"

    @property
    def power(self) -> int:
        """The loss is in the target's units to this power."""
        return 1 if self.has_kink else 2

    @property
    def loss(self) -> Any:
        """The formulas of the reading path, with these settings."""
        settings = {"huber": {"delta": self.delta}, "quantile": {"quantile": self.quantile}}
        return replace(LOSSES[self.name], **settings.get(self.name, {}))  # type: ignore[type-var]

    def facts(self) -> dict[str, Any]:
        return {
            "loss": self.name,
            "huber_delta": None if self.delta is None else float(self.delta[0]),
            "quantile": self.quantile if self.name == "quantile" else None,
            "l1": self.l1,
            "l2": self.l2,
        }

    def penalty(self, units: np.ndarray) -> Penalty:
        """For coefficients that each count multiplied by their column's unit."""
        return Penalty(self.l1 * units, self.l2 * units**2)
