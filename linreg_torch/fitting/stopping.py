"""When descent ends: it has arrived, it has stalled, or it has blown up."""

import math
from dataclasses import dataclass, field

from linreg_torch.solvers.net_plan import NetPlan
from linreg_torch.solvers.plan import Plan

PATIENT_EPOCHS, PATIENT_STEPS = 10, 500
PLATEAU_EPOCHS, PLATEAU_STEPS = 5, 60
RATE_CUT, PLATEAUS = 0.3, 3


def blew_up(loss: float, start_loss: float, at_end: bool) -> bool:
    """While training goes on, a spike may still die down, so it takes a far larger one."""
    return not math.isfinite(loss) or loss > (10 if at_end else 1e6) * start_loss


@dataclass
class Stopping:
    plan: Plan
    start_loss: float
    gradient_is_right: bool = True  # a wrong one voids every promise of the plan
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
        is_polishing = gap <= plan.tolerance / 100
        if gap < self.best_gap * (0.5 if is_polishing else 0.9 if gap <= plan.tolerance else 1):
            self.best_gap, self.best_epoch = gap, self.epochs
        # While the rate still falls, a plateau above the tolerance may yet give way.
        may_stall = (
            plan.schedule == "constant" or gap <= plan.tolerance or not self.gradient_is_right
        )
        wanders = plan.steps_per_epoch > 1 or plan.optimizer != "sgd" or plan.has_bounded_steps
        steps = PATIENT_STEPS if wanders else 0
        earned = 0 if is_polishing else self.best_epoch // 2
        patience = max(PATIENT_EPOCHS, steps // plan.steps_per_epoch, earned)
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
        if plan.has_bounded_steps:
            return at_end
        # Momentum can overshoot far, but on a full batch below the limit it always returns.
        return plan.steps_per_epoch > 1 or plan.is_past_limit or not self.gradient_is_right


@dataclass
class Plateau:
    """A net has no known optimum, so it trains until the loss that is watched stops falling."""

    plan: NetPlan
    losses: list[float] = field(default_factory=list)
    kept_epoch: int = 0
    plateaus: int = 0
    lowest: float = math.inf
    mark: float = math.inf  # the loss at the last real progress
    waited: int = 0

    def is_worth_keeping(self, loss: float) -> bool:
        """Take note of one more epoch."""
        plan, is_best = self.plan, loss < self.lowest
        self.lowest = min(self.lowest, loss)
        self.losses.append(loss)
        self.waited += 1
        if plan.has_fallen(self.mark, loss, plan.tolerance):
            self.mark, self.waited = loss, 0
        if self.waited >= max(PLATEAU_EPOCHS, PLATEAU_STEPS / plan.steps_per_epoch):
            self.plateaus, self.waited = self.plateaus + 1, 0
        if is_best if plan.stops_early else len(self.losses) == plan.epochs:
            self.kept_epoch = len(self.losses)
        return self.kept_epoch == len(self.losses)

    @property
    def rate_share(self) -> float:
        return RATE_CUT**self.plateaus if self.plan.schedule == "plateau" else 1.0

    @property
    def has_settled(self) -> bool:
        return self.plan.stops_early and self.plateaus >= PLATEAUS

    @property
    def overflowed(self) -> bool:
        return not all(map(math.isfinite, self.losses[-1:]))

    @property
    def is_over(self) -> bool:
        return self.has_settled or self.overflowed or len(self.losses) == self.plan.epochs
