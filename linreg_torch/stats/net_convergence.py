"""Why a net blew up or stopped short, and which setting to change."""

from linreg_torch.solvers.net_plan import NetPlan
from linreg_torch.solvers.objective import Objective
from linreg_torch.stats.findings import Finding
from linreg_torch.wording import counted

STILL_FALLING = 0.01  # of the loss, over the last tenth of the run
BARELY_LEARNED = 0.05  # of what the line explains, or of a fifth of the variance if that is more


def explain_net_divergence(plan: NetPlan, epoch: int) -> Finding:
    message = (
        f"Training diverged in epoch {epoch}: lr={plan.lr:g} is too large for {plan.optimizer} on "
        f"this net (scaling {plan.coordinates.scaling}, batch size {plan.batch_size})."
    )
    fix = plan.options.back_to_auto("lr", "scaling", "optimizer") or f"train.lr={plan.lr / 10:g}"
    return Finding("diverged", [], message, fix)


def explain_net_shortfall(
    plan: NetPlan, objective: Objective, train_loss: float, watched: list[float], settled: bool
) -> Finding | None:
    """`watched` is the loss that decides stopping, by epoch, and `settled` whether it did."""

    def finding(cause: str, fix: str) -> Finding:
        return Finding("not_converged", [], f"Not converged: {cause}", fix)

    if plan.init == "zeros":
        cause = (
            "from a start at zero every hidden unit puts out 0 and gets no gradient, so only the "
            "last bias can learn."
        )
        return finding(cause, "train.init=auto")
    mean_only = float(objective.mean_only.mean())
    explained = mean_only - float(objective.lowest.mean())
    by_hand = plan.options.back_to_auto("lr", "scaling", "optimizer", "epochs")
    # On its defaults a net also stops this early, and rightly, where there is nothing to learn.
    if by_hand and mean_only - train_loss < BARELY_LEARNED * max(explained, mean_only / 5):
        level = "median" if objective.cost.is_robust else "mean"
        cause = (
            f"the net has learned next to nothing. Its training loss is {train_loss:.4g}, and "
            f"predicting the {level} gives {mean_only:.4g}."
        )
        return finding(cause, by_hand)
    recent = max(len(watched) // 10, 1)
    earlier = min(watched[:-recent], default=float("inf"))
    if not settled and plan.has_fallen(earlier, min(watched), STILL_FALLING):
        cause = f"the loss was still falling after {counted(len(watched), 'epoch')}."
        if plan.stops_early and not objective.problem.held_out:
            return finding(
                f"{cause} Validation rows would say when to stop.", "split.validation=0.2"
            )
        more = f"train.max_epochs={10 * plan.epochs}" if plan.stops_early else "train.epochs=auto"
        return finding(cause, more)
    return None
