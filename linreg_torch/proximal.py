"""Descent under an L1 penalty: an ordinary step on the smooth part of J, and then a shrink."""

from collections.abc import Iterable

import torch
from torch import Tensor, optim

from linreg_torch.penalties import shrink


class Proximal:
    """Follows each step of an optimizer with a shrink at that step's own rate."""

    def __init__(self, optimizer: optim.Optimizer, weight: Tensor, l1: Tensor) -> None:
        self.optimizer, self.param_groups = optimizer, optimizer.param_groups
        self.weight, self.l1 = weight, l1

    @torch.no_grad()
    def step(self) -> None:
        self.optimizer.step()
        self.weight.copy_(shrink(self.weight, self._rate() * self.l1))

    def _rate(self) -> Tensor | float:
        """How far a steady gradient of 1 moves a weight. Any other would solve another problem."""
        group, state = self.param_groups[0], self.optimizer.state[self.weight]
        if "momentum" in group:
            return group["lr"] / (1 - group["momentum"])
        mean_square = state["exp_avg_sq"] / (1 - group["betas"][1] ** state["step"].to(self.l1))
        return group["lr"] / (mean_square.sqrt() + group["eps"])


class Fista:
    """Coasts on in the direction of travel, further each step, until a step turns against it."""

    def __init__(self, optimizer: optim.Optimizer | Proximal, parameters: Iterable[Tensor]) -> None:
        self.optimizer, self.param_groups = optimizer, optimizer.param_groups
        self.parameters = list(parameters)
        self.landed = self._position()
        self.streak = self.landed.new_zeros(())

    @torch.no_grad()
    def step(self) -> None:
        start = self._position()
        self.optimizer.step()
        landed = self._position()
        travel, self.landed = landed - self.landed, landed
        self.streak = (self.streak + 1) * ((landed - start) @ travel > 0)
        ahead = landed + self.streak / (self.streak + 3) * travel * (landed != 0)  # a 0 stays 0
        sizes = [parameter.numel() for parameter in self.parameters]
        for parameter, values in zip(self.parameters, ahead.split(sizes), strict=True):
            parameter.copy_(values.view_as(parameter))

    def _position(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self.parameters])
