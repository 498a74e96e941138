"""Why descent blew up or stopped short, and which setting to change."""

import math
from itertools import pairwise

import numpy as np

from linreg_torch.solvers.plan import Plan
from linreg_torch.stats.findings import Finding
from linreg_torch.wording import counted

ILL_CONDITIONED = 100  # ratio of the sharpest curvature to the flattest
TIMID = 20  # a rate this many times below a safe one is the first thing to change
NEAR_THE_LIMIT, MOST_OF_THE_GAP = 0.95, 0.3
STRETCHES = 128
LONGEST_SUGGESTED_RUN = 20_000  # steps


def explain_divergence(plan: Plan, epoch: int) -> Finding:
    curvature, scaling, limit = plan.curvature, plan.coordinates.scaling, plan.lr_limit
    column = None
    if plan.objective.cost.is_robust and not plan.adaptive:
        cause = f"lr={plan.lr:g} makes every step too long, however small the errors"
    elif limit is None:
        cause = (
            f"{plan.optimizer} moves each weight by about lr={plan.lr:g} a step, which is too far"
        )
    elif plan.is_past_limit:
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
        cause = f"the values overflowed {curvature.placed.dtype}"
    message = (
        f"Training diverged in epoch {epoch}: {cause} (scaling {scaling}, "
        f"batch size {plan.batch_size})."
    )
    if plan.steps_per_epoch > 1 and plan.safe_lr:
        message += f" An estimate of a safe rate for this batch size is {plan.safe_lr:.3g}."
    fix = plan.options.back_to_auto("lr", "scaling") or "dtype=float64"
    return Finding("diverged", [column] if column else [], message, fix)


def explain_shortfall(plan: Plan, gaps: list[float], parameters: np.ndarray) -> Finding:
    curvature, epochs = plan.curvature, len(gaps)
    lead = _how_far_short(gaps)
    automatic = plan.options.back_to_auto("scaling", "lr", "schedule", "epochs")
    automatic = automatic or f"train.max_epochs={10 * plan.epochs}"

    def finding(cause: str, fix: str = automatic, column: str | None = None) -> Finding:
        return Finding("not_converged", [column] if column else [], f"{lead} {cause}", fix)

    if plan.weight_decay:
        cause = "AdamW's weight decay pulls the weights towards zero, away from the optimum."
        return finding(cause, "train.weight_decay=0")
    if not plan.objective.cost.is_least_squares or plan.optimizer == "fista":
        return finding(*_judged_by_the_curve(plan, gaps, automatic))
    if not _was_still_on_its_way(plan, gaps, parameters):
        if plan.steps_per_epoch > 1:
            cause = (
                f"The cause is batch noise: each batch of {plan.batch_size} pulls the weights its "
                "own way, and only a decaying rate or a larger batch lets them settle."
            )
            return finding(cause, f"{automatic} {plan.options.back_to_auto('batch_size')}".strip())
        if plan.adaptive:
            return finding("The cause is Adam's step, which circles the optimum unless it decays.")
        dtype = curvature.placed.dtype
        cause = f"The cause is rounding: the steps have become too small for {dtype} to take."
        return finding(cause, "dtype=float64" if dtype == np.float32 else "train.tolerance=auto")

    if plan.lr > NEAR_THE_LIMIT * (plan.lr_limit or math.inf):
        return finding(
            f"The cause is overshooting: lr={plan.lr:g} is so near the stable limit of "
            f"{plan.lr_limit:.6g} that each step lands almost as far away on the other side."
        )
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


def _judged_by_the_curve(plan: Plan, gaps: list[float], automatic: str) -> tuple[str, str]:
    """The cause and the fix where J is no plain bowl, so that no formula follows the steps."""
    cost, is_noisy = plan.objective.cost, plan.steps_per_epoch > 1
    keys = ("scaling", "lr", "schedule", "epochs", "optimizer", "batch_size")
    # After all the steps that auto allows, ten times as many would be a long wait for little.
    last_resort = "train.solver=exact" if plan.options.max_epochs == "auto" else automatic
    fix = plan.options.back_to_auto(*keys) or last_resort
    if plan.objective.usual_share < 1 and gaps[-1] * plan.objective.usual_share < plan.tolerance:
        return "That is too far, because a few outliers make up most of the loss.", fix
    if _is_falling(gaps):
        return "The cause is too few steps.", fix
    if cost.has_kink and plan.schedule == "constant":
        return f"The slope of {cost.name} does not fade near the optimum, so the rate must.", fix
    if plan.schedule == "constant" and plan.lr >= (plan.lr_limit or math.inf):
        return (
            f"The cause is overshooting: lr={plan.lr:g} is past the limit of {plan.lr_limit:.6g}.",
            fix,
        )
    if is_noisy:
        return f"The cause is batch noise, at {counted(plan.batch_size, 'row')} a batch.", fix
    if plan.options.lr != "auto":
        return f"The steps of lr={plan.lr:g} have stopped gaining on it.", fix
    return "Its steps have become too short to get further.", "train.solver=exact"


def _is_falling(gaps: list[float]) -> bool:
    recent = gaps[-max(4, len(gaps) // 10) :]
    return bool(np.mean(np.diff(recent) < 0) > 0.9) if len(recent) > 1 else True


def blame_gradient(
    epochs: int, gaps: list[float], autograd_gaps: list[float], diverged: bool
) -> Finding:
    """A wrong gradient makes every other cause a guess."""
    lead = f"Training diverged in epoch {epochs}." if diverged else _how_far_short(gaps)
    for gap in autograd_gaps[-1:]:
        lead += f" On the same batches, autograd's copy ended {_percent(gap)} above the optimum."
    message = f"{lead} Put the hand-written gradient right first."
    return Finding("diverged" if diverged else "not_converged", [], message, None)


def _how_far_short(gaps: list[float]) -> str:
    return (
        f"Not converged: after {counted(len(gaps), 'epoch')} the training loss is "
        f"{_percent(gaps[-1])} above the optimum."
    )


def _was_still_on_its_way(plan: Plan, gaps: list[float], parameters: np.ndarray) -> bool:
    """Whether the same steps, free of noise and rounding, would have left much of this gap."""
    if plan.adaptive:
        # No formula follows Adam. But jitter shows in the sharp directions, and goes up and down.
        flat = plan.curvature.eigenvalues < plan.curvature.largest / ILL_CONDITIONED
        if plan.curvature.gap_by_direction(parameters)[flat].sum() >= MOST_OF_THE_GAP * gaps[-1]:
            return True
        return _is_falling(gaps)
    shrink = _noise_free_shrink(plan, len(gaps) * plan.steps_per_epoch)
    noise_free = plan.curvature.gap_by_direction(plan.start()) @ shrink**2
    return bool(noise_free >= MOST_OF_THE_GAP * gaps[-1])


def _noise_free_shrink(plan: Plan, steps: int) -> np.ndarray:
    """The share of each direction's starting error that full-batch steps would have left."""
    state = np.array([[1.0], [0.0]])  # error and velocity
    # Rates change slowly, so the middle one of each stretch stands for all of it.
    for first, stop in pairwise(
        np.linspace(0, steps, min(steps, STRETCHES) + 1).round().astype(int)
    ):
        epoch, step = divmod((first + stop) // 2, plan.steps_per_epoch)
        state = (
            np.linalg.matrix_power(_one_step(plan, plan.rates(epoch)[step]), stop - first) @ state
        )
    return state[:, 0, 0]


def _one_step(plan: Plan, lr: float) -> np.ndarray:
    """(directions, 2, 2): how a full-batch step maps the error and velocity along each."""
    bend = plan.curvature.eigenvalues
    carry = np.full_like(bend, plan.momentum)
    return np.array([[1 - lr * bend, -lr * carry], [bend, carry]]).transpose(2, 0, 1)


def _epochs_needed(plan: Plan, parameters: np.ndarray, done: int) -> int | None:
    """The epochs that a full batch at a constant rate needs, rounded up to two digits."""
    if plan.adaptive or plan.schedule != "constant" or plan.steps_per_epoch > 1:
        return None
    left = plan.curvature.gap_by_direction(parameters)
    factor = np.abs(np.linalg.eigvals(_one_step(plan, plan.lr))).max(axis=1)
    shrink = 2 * np.log(factor.clip(min=np.finfo(float).tiny))
    more = np.geomspace(1, 1e15, 1000)
    enough = more[np.exp(more[:, None] * shrink) @ left <= plan.tolerance / 2]
    if not len(enough):
        return None
    total = math.ceil(done + enough[0])
    unit = 10 ** max(len(str(total)) - 2, 0)
    return -(-total // unit) * unit


def _times(ratio: float) -> str:
    if math.isclose(ratio, 1, rel_tol=1e-8):
        return "exactly"
    return f"{ratio:.3g} times" if ratio >= 1.05 else "just above"


def _percent(gap: float) -> str:
    return f"{100 * gap:,.0f}%" if gap >= 1 else f"{100 * gap:.2g}%"
