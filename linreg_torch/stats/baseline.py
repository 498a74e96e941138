"""Whether a net beats the least-squares line on validation rows by more than noise."""

import math
from dataclasses import dataclass

import numpy as np

from linreg_torch.errors import counted
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.problem import Problem

# Stricter than the usual 95%, because these same rows chose the net's best epoch.
CONFIDENCE = 0.99


@dataclass(frozen=True)
class Verdict:
    net_wins: bool | None  # None without validation rows to tell by
    mse_gain: float | None  # the line's validation MSE minus the net's
    noise: float | None  # the gain that luck alone rarely exceeds
    message: str

    def __str__(self) -> str:
        return self.message


def judge(problem: Problem, net: Net, y_scale: np.ndarray) -> Verdict:
    """A paired t-test: both models meet the same rows, so what makes a row hard cancels out."""
    from scipy.special import stdtrit

    weight, line_losses, net_losses = _row_losses(problem, [problem.optimum.line, net], y_scale)
    rows = int(np.count_nonzero(weight))
    if rows < 2:
        message = (
            "There are too few validation rows to tell whether the net beats the line, and a "
            "closer fit to the training rows is no evidence. Use split.validation=0.2"
        )
        return Verdict(None, None, None, message)
    share = weight / weight.sum()
    line_mse, net_mse = float(share @ line_losses), float(share @ net_losses)
    gain = line_mse - net_mse
    # Unequal weights leave fewer rows' worth of evidence.
    freedom = max(1 / float(share @ share) - 1, 1.0)
    spread = math.hypot(*(share * (line_losses - net_losses - gain)).tolist())
    noise = float(stdtrit(freedom, CONFIDENCE)) * spread * math.sqrt(1 + 1 / freedom)

    figures = (
        f"On {counted(rows, 'validation row')} the net's RMSE is {_figure(net_mse)} and the "
        f"line's is {_figure(line_mse)}"
    )
    if gain <= 0:
        return Verdict(False, gain, noise, f"Keep the line: the net is no better. {figures}.")
    lower = f"{100 * (1 - math.sqrt(net_mse / line_mse)):.2g}% lower".replace("1e+02", "over 99")
    if gain > noise:
        lead = "The net beats the line by more than noise."
    else:
        lead = "Keep the line: the net's lead is within noise."
    return Verdict(gain > noise, gain, noise, f"{lead} {figures} ({lower}).")


def _row_losses(problem: Problem, models: list[Line | Net], y_scale: np.ndarray) -> np.ndarray:
    """(1 + models, n): each validation row's weight, and its loss under each model."""
    balance = np.mean(y_scale**2) / y_scale**2 / len(y_scale)  # outputs count as in training
    parts = [np.empty((1 + len(models), 0))]
    for block in problem.validation.blocks() if problem.validation else ():
        x, y, _ = block = block.take(block.weights > 0)
        parts.append(
            np.array([block.weights, *((m.predict(x) - y) ** 2 @ balance for m in models)])
        )
    return np.concatenate(parts, axis=1)


def _figure(mse: float) -> str:
    rmse = math.sqrt(mse)
    return f"{rmse:.0f}" if 1e4 <= rmse < 1e12 else f"{rmse:.4g}"
