"""From a plan to what takes its steps, for a line and a net alike."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from torch import Tensor, nn

from linreg_torch.errors import InputError
from linreg_torch.fitting.feeds import Feed
from linreg_torch.gradients import Backward, autograd_backward
from linreg_torch.losses import Loss
from linreg_torch.solvers.plan import CommonPlan
from linreg_torch.training import Learner, make_optimizer

if TYPE_CHECKING:
    from linreg_torch.kernels.updates import Rule

Compiled = TypeVar("Compiled")


def loss_on_device(plan: CommonPlan, like: Tensor) -> Loss:
    cost = plan.coordinates.cost
    return (cost if cost.delta is None else replace(cost, delta=like.new_tensor(cost.delta))).loss


def make_learners(
    plan: CommonPlan,
    models: Mapping[str, nn.Module],
    by_hand: Backward,
    by_autograd: Backward = autograd_backward,
) -> list[Learner]:
    return [
        Learner(
            model,
            make_optimizer(plan.optimizer, model, plan.lr, plan.momentum, plan.weight_decay),
            by_hand if name == "manual" else by_autograd,
        )
        for name, model in models.items()
    ]


def compiled_if_wanted(
    plan: CommonPlan,
    feed: Feed,
    needs: Mapping[str, bool],
    repays: bool,
    make: Callable[[], Compiled],
) -> Compiled | None:
    """`needs` holds what else the kernel needs, in words, and whether this run has it."""
    needs = {f"the CPU, but this run is on {feed.device}": feed.device.type == "cpu", **needs}
    asked, lacking = plan.options.compile, [need for need, is_met in needs.items() if not is_met]
    if asked is True and lacking:
        raise InputError(f"train.compile=true needs {lacking[0]}. Use train.compile=auto")
    if lacking or not (repays if asked == "auto" else asked):
        return None
    from numba.core.errors import NumbaError

    try:
        return make()
    except NumbaError as error:  # learners edit the formulas, in ways that numba may not know
        cause = "numba cannot compile a formula of the loss or the bend: it takes plain arithmetic."
        if asked is True:
            raise InputError(f"{cause} Use train.compile=false.") from error
        warnings.warn(f"{cause} Using the plain loop.", stacklevel=1)
        return None


def kernel_rule(plan: CommonPlan, has_bias: bool, short_batch_share: float) -> "Rule":
    from linreg_torch.kernels.updates import OPTIMIZERS, Rule

    return Rule(
        batch_size=plan.batch_size,
        short_batch_share=short_batch_share,
        has_bias=has_bias,
        optimizer=OPTIMIZERS.index(plan.optimizer),
        momentum=float(plan.momentum),
        weight_decay=float(plan.weight_decay),
    )
