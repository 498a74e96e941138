"""MSE, RMSE, MAE and R2, gathered block by block in float64."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from linreg_torch.distributed import ALONE, Team
from linreg_torch.losses import Quantile

Scores = dict[str, float | None]


@dataclass(frozen=True)
class Errors:
    """Weighted sums over some rows. Those of two sets of rows add up."""

    rows: int = 0
    total: float = 0.0
    squares: float = 0.0
    absolutes: float = 0.0
    pinball: float = 0.0
    # Sums of y^2 would cancel under a large offset, so y is taken about one of its values.
    origin: float = 0.0
    mean: float = 0.0
    spread: float = 0.0

    @classmethod
    @np.errstate(over="ignore", invalid="ignore")  # a figure that overflows is undefined
    def of(
        cls,
        prediction: np.ndarray | float,
        y: np.ndarray,
        weight: np.ndarray | None,
        quantile: float | None = None,
    ) -> "Errors":
        weight = np.ones(len(y)) if weight is None else weight
        if (total := float(weight.sum())) == 0:
            return cls()
        error, origin = prediction - y, float(y[weight.argmax()])
        pinball = float(weight @ Quantile(quantile).value(error)) if quantile else 0
        mean = float(weight @ (shifted := y - origin)) / total
        sums = (float(weight @ terms) for terms in (error**2, np.abs(error), (shifted - mean) ** 2))
        squares, absolutes, spread = sums
        return cls(len(y), total, squares, absolutes, pinball, origin, mean, spread)

    def __add__(self, other: "Errors") -> "Errors":
        if not (self.total and other.total):
            return self if self.total else other
        share = other.total / (self.total + other.total)
        shift = (other.origin - self.origin) + (other.mean - self.mean)
        return replace(
            self,
            **{name: getattr(self, name) + getattr(other, name) for name in _SUMS},
            mean=self.mean + shift * share,
            spread=self.spread + other.spread + shift * shift * self.total * share,
        )

    @property
    def level(self) -> float:
        """The mean of y."""
        return self.origin + self.mean

    def scores(self, centred: bool = True, quantile: float | None = None) -> Scores | None:
        """None if no row has any weight.

        R2 compares with predicting the mean of these rows, or with predicting 0 if not `centred`.
        It is None where the target does not vary. A `quantile` adds its loss.
        """
        if not (total := self.total):
            return None
        baseline = self.spread if centred else self.spread + total * self.level * self.level
        r2 = 1 - self.squares / baseline if baseline > 0 else None
        mse, mae = self.squares / total, self.absolutes / total
        scores = {"mse": mse, "rmse": math.sqrt(mse), "mae": mae, "r2": r2}
        return scores | ({"quantile_loss": self.pinball / total} if quantile else {})


_SUMS = ("rows", "total", "squares", "absolutes", "pinball")


def score(
    blocks: Iterable[tuple[np.ndarray | float, np.ndarray, np.ndarray | None]],
    centred: bool = True,
    quantile: float | None = None,
    team: Team = ALONE,
) -> Scores | None:
    """Score blocks of (prediction, target, row weight), with those of the other processes."""
    own = sum((Errors.of(*block, quantile) for block in blocks), Errors())
    return team.total(own).scores(centred, quantile)
