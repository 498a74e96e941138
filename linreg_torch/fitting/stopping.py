"""When descent ends: it has arrived, it has stalled, or it has blown up."""

import math
from dataclasses import dataclass

from linreg_torch.solvers.plan import Plan

EXPLODED, ENDED_WORSE = 1e6, 10  # times the starting loss
PATIENT_EPOCHS, PATIENT_STEPS = 10, 500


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
        # Adam's steps are bounded, so it can come back from any finite loss.
        if not math.isfinite(loss) or (not plan.adaptive and loss > EXPLODED * self.start_loss):
            return True
        if plan.goal is None or gap is None:
            return False
        # Far from the optimum any progress counts. Close to it, a crawl is not worth the wait.
        if gap < self.best_gap * (0.9 if gap <= plan.tolerance else 1):
            self.best_gap, self.best_epoch = gap, self.epochs
        # While the rate still falls, a plateau above the tolerance may yet give way.
        may_stall = plan.schedule == "constant" or gap <= plan.tolerance
        patience = max(PATIENT_EPOCHS, PATIENT_STEPS // plan.steps_per_epoch, self.best_epoch // 2)
        return gap <= plan.goal or (may_stall and self.epochs - self.best_epoch >= patience)

    def diverged(self, gap: float | None) -> bool:
        """The verdict once descent has ended."""
        if not self.loss <= ENDED_WORSE * self.start_loss:
            return True
        # Just past the limit the loss grows slowly, but without bound. A run that has not paid for
        # the curvature looks the limit up only on evidence.
        suspect = self.loss > 2 * self.best_loss if gap is None else gap > self.plan.tolerance
        if suspect and self.plan.schedule == "constant":
            return self.plan.lr > (self.plan.lr_limit or math.inf)
        return False
