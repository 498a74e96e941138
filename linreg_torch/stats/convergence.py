"""Why descent blew up or stopped short, and which setting to change."""

import math

import numpy as np

from linreg_torch.errors import counted
from linreg_torch.solvers.plan import Plan
from linreg_torch.stats.findings import Finding

ILL_CONDITIONED = 100  # ratio of the sharpest curvature to the flattest
TIMID = 20  # a rate this many times below a safe one is the first thing to change
MOST_OF_THE_GAP = 0.3
LONGEST_SUGGESTED_RUN = 20_000  # steps


def explain_divergence(plan: Plan, epoch: int) -> Finding:
    curvature, scaling, limit = plan.curvature, plan.coordinates.scaling, plan.lr_limit
    column = None
    if limit is None:
        cause = (
            f"{plan.optimizer} moves each weight by about lr={plan.lr:g} a step, which is too far"
        )
    elif plan.lr > limit:
        column = curvature.sharpest_column()
        cause = f"lr={plan.lr:g} is {_times(plan.lr / limit)} the stable limit of {limit:.6g}"
        cause += f", which {column!r} sets" if column else ", which all whitened columns share"
    elif plan.steps_per_epoch > 1:
        column = curvature.extreme_column()
        cause = (
            f"lr={plan.lr:g} is below the full-batch limit of {limit:.6g}, but a batch that holds "
            f"an extreme value of {column!r} overshoots"
        )
    else:
        cause = f"the values overflowed {curvature.placed.x.dtype}"
    message = (
        f"Training diverged in epoch {epoch}: {cause} (scaling {scaling}, "
        f"batch size {plan.batch_size})."
    )
    if plan.steps_per_epoch > 1 and plan.safe_lr:
        message += f" An estimate of a safe rate for this batch size is {plan.safe_lr:.3g}."
    fix = _back_to_auto(plan, "lr", "scaling") or "dtype=float64"
    return Finding("diverged", [column] if column else [], message, fix)


def explain_shortfall(plan: Plan, gaps: list[float], parameters: np.ndarray) -> Finding:
    curvature, epochs = plan.curvature, len(gaps)
    lead = (
        f"Not converged: after {counted(epochs, 'epoch')} the training loss is "
        f"{_percent(gaps[-1])} above the optimum."
    )
    automatic = _back_to_auto(plan, "scaling", "lr", "schedule", "epochs")
    automatic = automatic or f"train.max_epochs={10 * plan.epochs}"

    def finding(cause: str, fix: str = automatic, column: str | None = None) -> Finding:
        return Finding("not_converged", [column] if column else [], f"{lead} {cause}", fix)

    if plan.weight_decay:
        cause = "AdamW's weight decay pulls the weights towards zero, away from the optimum."
        return finding(cause, "train.weight_decay=0")
    if not _was_still_on_its_way(plan, gaps, parameters):
        if plan.steps_per_epoch > 1:
            cause = (
                f"The cause is batch noise: each batch of {plan.batch_size} pulls the weights its "
                "own way, and only a decaying rate or a larger batch lets them settle."
            )
            return finding(cause, f"{automatic} {_back_to_auto(plan, 'batch_size')}".strip())
        if plan.adaptive:
            return finding("The cause is Adam's step, which circles the optimum unless it decays.")
        dtype = curvature.placed.x.dtype
        cause = f"The cause is rounding: the steps have become too small for {dtype} to take."
        return finding(cause, "dtype=float64" if dtype == np.float32 else "train.tolerance=auto")

    needed = _epochs_needed(plan, parameters, epochs)
    forecast = f" At this rate it needs about {needed:,} epochs." if needed else ""
    ratio = curvature.largest / curvature.smallest
    timid = (plan.safe_lr or 0) / plan.lr
    if ratio > ILL_CONDITIONED and timid < TIMID:
        column = curvature.sharpest_column()
        cause = (
            f"The cause is conditioning: the loss bends {ratio:.3g} times more sharply along "
            f"{column!r} than in its flattest direction, so there were too few steps for that one."
        )
        return finding(cause + forecast, column=column)
    cause = "The cause is too few steps"
    if timid >= TIMID:
        return finding(f"{cause}: lr={plan.lr:g} could be {timid:,.0f} times larger.{forecast}")
    if needed and needed <= LONGEST_SUGGESTED_RUN:
        return finding(f"{cause}.{forecast}", f"train.epochs={needed}")
    return finding(f"{cause}.{forecast}")


def _back_to_auto(plan: Plan, *keys: str) -> str:
    by_hand = [key for key in keys if getattr(plan.options, key) not in ("auto", "whiten")]
    return " ".join(f"train.{key}=auto" for key in by_hand)


def _was_still_on_its_way(plan: Plan, gaps: list[float], parameters: np.ndarray) -> bool:
    """Whether the same steps, free of noise and rounding, would have left much of this gap."""
    if plan.adaptive:
        # No formula follows Adam. But jitter shows in the sharp directions, and goes up and down.
        flat = plan.curvature.eigenvalues < plan.curvature.largest / ILL_CONDITIONED
        if plan.curvature.gap_by_direction(parameters)[flat].sum() >= MOST_OF_THE_GAP * gaps[-1]:
            return True
        recent = gaps[-max(4, len(gaps) // 10) :]
        return bool(np.mean(np.diff(recent) < 0) > 0.9) if len(recent) > 1 else True
    left = plan.curvature.gap_by_direction(plan.start())
    # Rates change slowly, so a few hundred evenly spaced ones stand for all.
    sampled = np.concatenate(
        [_spaced(plan.rates(e), 16) for e in _spaced(np.arange(len(gaps)), 32)]
    )
    shrink = np.log(_contraction(plan, sampled[:, None])).mean(axis=0)
    noise_free = left @ np.exp(2 * len(gaps) * plan.steps_per_epoch * shrink)
    return bool(noise_free >= MOST_OF_THE_GAP * gaps[-1])


def _contraction(plan: Plan, lr: np.ndarray | float) -> np.ndarray:
    """The factor by which one full-batch step shrinks the error along each direction."""
    half_trace = (1 + plan.momentum - lr * plan.curvature.eigenvalues) / 2
    spread = np.sqrt((half_trace**2 - plan.momentum).astype(complex))
    factor = np.maximum(np.abs(half_trace + spread), np.abs(half_trace - spread))
    return factor.clip(min=np.finfo(float).tiny)


def _epochs_needed(plan: Plan, parameters: np.ndarray, done: int) -> int | None:
    """The epochs that a full batch at a constant rate needs, rounded up to two digits."""
    if plan.adaptive or plan.schedule != "constant" or plan.steps_per_epoch > 1:
        return None
    left = plan.curvature.gap_by_direction(parameters)
    shrink = 2 * np.log(_contraction(plan, plan.lr))
    more = np.geomspace(1, 1e15, 1000)
    enough = more[np.exp(more[:, None] * shrink) @ left <= plan.tolerance / 2]
    if not len(enough):
        return None
    total = math.ceil(done + enough[0])
    unit = 10 ** max(len(str(total)) - 2, 0)
    return -(-total // unit) * unit


def _spaced(values: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(values))
    return values[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _times(ratio: float) -> str:
    return f"{ratio:.3g} times" if ratio >= 1.05 else "just above"


def _percent(gap: float) -> str:
    return f"{100 * gap:,.0f}%" if gap >= 1 else f"{100 * gap:.2g}%"
