"""All that training has changed so far, as named arrays, so that it can stop and go on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linreg_torch.errors import START_AGAIN, InputError
from linreg_torch.fitting.history import Checkpoints, History
from linreg_torch.proximal import Fista, Proximal
from linreg_torch.training import Learner

# By name, dicts whose numbers, lists of numbers, arrays and tensors are live parts of the state.
Parts = dict[str, dict[str, Any]]


def learner_parts(names: Mapping[str, Any], learners: Sequence[Learner]) -> Parts:
    parts: Parts = {}
    for name, learner in zip(names, learners, strict=True):
        optimizer: Any = learner.optimizer
        parts[f"{name}.model"] = learner.model.state_dict()
        if isinstance(optimizer, Fista):
            parts[f"{name}.fista"] = {"landed": optimizer.landed, "streak": optimizer.streak}
        while isinstance(optimizer, Fista | Proximal):
            optimizer = optimizer.optimizer
        for key, parameter in learner.model.named_parameters():
            parts[f"{name}.optimizer.{key}"] = optimizer.state[parameter]
    return parts


def history_parts(history: History) -> Parts:
    twins = list(history.copies.items())[1:]
    return {"history": vars(history)} | {f"history.{name}": vars(c) for name, c in twins}


class Keeper:
    """Between a training loop and its checkpoints, if it has any."""

    def __init__(self, checkpoints: Checkpoints | None, parts: Callable[[], Parts]) -> None:
        self.checkpoints, self.parts = checkpoints, parts

    def restore(self, device: torch.device) -> bool:
        """Whether there was a state to go on from."""
        if not (self.checkpoints and (saved := self.checkpoints.saved)):
            return False
        parts = self.parts()
        needed = {name for name, array in self._arrays(parts).items() if array.size}
        if needed - {*saved} or any(k.split("/")[0] not in parts for k in saved):
            raise InputError(
                "The checkpoint was made by another kind of loop, as on another device. Go on "
                f"where it began. {START_AGAIN}"
            )
        for name, array in saved.items():
            part, key = name.split("/")
            _put(parts[part], key, array, device)
        return True

    def after_epoch(self) -> None:
        if self.checkpoints and self.checkpoints.is_due:
            self.checkpoints.save(self._arrays(self.parts()))

    @staticmethod
    def _arrays(parts: Parts) -> dict[str, np.ndarray]:
        return {f"{name}/{key}": a for name, part in parts.items() for key, a in _values(part)}


def _values(part: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    for key, value in part.items():
        if isinstance(value, Tensor):
            yield key, value.numpy(force=True)
        elif isinstance(value, int | float | list | np.generic | np.ndarray):
            yield key, np.asarray(value)


def _put(part: dict[str, Any], key: str, array: np.ndarray, device: torch.device) -> None:
    """In place where it can be, since others hold the same list, array or tensor."""
    present = part.get(key)
    if present is None:  # an optimizer makes its state at its first step
        part[key] = torch.tensor(array, device=device)
    elif isinstance(present, Tensor):
        present.copy_(torch.tensor(array))
    elif isinstance(present, list | np.ndarray):
        present[:] = array.tolist()
    else:
        part[key] = array.item()
