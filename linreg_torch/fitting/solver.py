"""The ways to a model behind one interface. The exact one never loads torch."""

from typing import Any, Protocol

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.history import Checkpoints, History, OnEpoch, Outcome
from linreg_torch.fitting.logs import EXACT
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.options import DescentOptions, MachineOptions, ModelOptions


class Solver(Protocol):
    name: str
    folders: list[str]  # for TensorBoard; the first is that of the model that is kept

    def run(
        self, board: Board | None, on_epoch: OnEpoch | None, checkpoints: Checkpoints | None
    ) -> Outcome: ...

    def facts(self, outcome: Outcome) -> dict[str, Any]: ...


class Exact:
    def __init__(self, objective: Objective) -> None:
        self.solution, self.name, self.folders = objective.solution, EXACT, [EXACT]
        self.device = objective.problem.train.device or "cpu"

    def run(
        self, board: Board | None, on_epoch: OnEpoch | None, checkpoints: Checkpoints | None
    ) -> Outcome:
        return Outcome(self.solution, History())

    def facts(self, outcome: Outcome) -> dict[str, Any]:
        facts = {"solver": "exact", "epochs": 0, "converged": True, "optimum_gap": 0.0}
        return (
            facts
            | {"device": self.device}
            | dict.fromkeys(["lr", "lr_limit", "max_gradient_difference"])
        )


def summing_device(machine: MachineOptions, team: Team = ALONE) -> str | None:
    """The GPU for the exact solvers' sums, if one is named. MPS has no float64."""
    if machine.device in ("auto", "cpu"):
        return None
    from linreg_torch.devices import choose_device

    device = choose_device(machine.device, machine.dtype, False, team)
    return str(device) if device.type == "cuda" else None


def choose_solver(
    name: str,
    objective: Objective,
    model: ModelOptions,
    options: DescentOptions,
    machine: MachineOptions,
) -> Solver:
    if name == "exact" and model.hidden:
        raise InputError(
            "A net has no exact solution: it trains by descent, and needs held-out rows to stop "
            "in time. Use train.solver=descent split.validation=auto split.test=auto"
        )
    if name == "exact":
        return Exact(objective)
    if model.hidden:
        from linreg_torch.fitting.net_descent import NetDescent

        return NetDescent(objective, model, options, machine)
    from linreg_torch.fitting.descent import Descent

    return Descent(objective, options, machine)
