"""When descent ends: it has arrived, it has stalled, or it has blown up."""

import math
from dataclasses import dataclass

from linreg_torch.solvers.plan import Plan

PATIENT_EPOCHS, PATIENT_STEPS = 10, 500


def blew_up(loss: float, start_loss: float, at_end: bool) -> bool:
    """While training goes on, a spike may still die down, so it takes a far larger one."""
    return not math.isfinite(loss) or loss > (10 if at_end else 1e6) * start_loss


@dataclass
class Stopping:
    plan: Plan
    start_loss: float
    epochs: int = 0
    loss: float = math.inf
    best_loss: float = math.inf
    best_gap: float = math.inf
    best_epoch: int = 0

    def should_stop(self, loss: float, gap: float | None) -> bool:
        """Take note of one more epoch."""
        plan = self.plan
        self.epochs, self.loss = self.epochs + 1, loss
        self.best_loss = min(self.best_loss, loss)
        if self.epochs == plan.epochs or self._blew_up(at_end=False):
            return True
        if plan.goal is None or gap is None:
            return False
        # Far from the optimum any progress counts. Close to it, a crawl is not worth the wait.
        if gap < self.best_gap * (0.9 if gap <= plan.tolerance else 1):
            self.best_gap, self.best_epoch = gap, self.epochs
        # While the rate still falls, a plateau above the tolerance may yet give way.
        may_stall = plan.schedule == "constant" or gap <= plan.tolerance
        wanders = plan.steps_per_epoch > 1 or plan.optimizer != "sgd"
        steps = PATIENT_STEPS if wanders else 0
        patience = max(PATIENT_EPOCHS, steps // plan.steps_per_epoch, self.best_epoch // 2)
        return gap <= plan.goal or (may_stall and self.epochs - self.best_epoch >= patience)

    def diverged(self, gap: float | None) -> bool:
        """The verdict once descent has ended."""
        plan = self.plan
        if self._blew_up(at_end=True):
            return True
        # Just past the limit the loss grows slowly, but without bound. A run that has not paid for
        # the curvature looks the limit up only if its loss has risen by more than noise explains.
        risen = self.loss > self.best_loss * (2 if plan.steps_per_epoch > 1 else 1.001)
        suspect = risen if gap is None else gap > plan.tolerance
        return suspect and plan.schedule == "constant" and plan.is_past_limit

    def _blew_up(self, at_end: bool) -> bool:
        plan = self.plan
        if not blew_up(self.loss, self.start_loss, at_end):
            return False
        if not math.isfinite(self.loss):
            return True
        if plan.adaptive:  # Adam's steps are bounded, so it can come back from any finite loss
            return at_end
        # Momentum can overshoot far, but on a full batch below the limit it always returns.
        return plan.steps_per_epoch > 1 or plan.is_past_limit
