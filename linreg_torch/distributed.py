"""The processes of a torchrun job: what they exchange, and how they end together.

Every process runs the same code on its own share of the rows. So each must reach every exchange,
in the same order, and none may depend on what only one of them knows.
"""

import os
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:  # one process alone never loads torch for this
    from torch import Tensor

Value = TypeVar("Value")

LOST = 3  # the exit code
HEARTBEAT_SECONDS = 0.2
SILENCE = timedelta(minutes=2)  # after which a machine counts as gone
PATIENCE = timedelta(days=1)  # for a process that is alive, but has more to do


class LostContact(ConnectionError):
    def __init__(self) -> None:
        super().__init__(
            "Another process of this job has died, or cannot be reached. Its own machine's log "
            "has the cause. To go on, repeat the command with --resume"
        )


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # on its own machine

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, value: Value) -> list[Value]:
        """Each process's value, in the order of their shares."""
        return [value] if self.size == 1 else _gathered(value, self.size)

    def joined(self, values: list[Value]) -> list[Value]:
        return [value for each in self.gather(values) for value in each]

    def total(self, value: Value) -> Value:
        """Of anything that adds up, such as numbers or arrays."""
        return reduce(add, self.gather(value))

    def from_leader(self, value: Any = None) -> Any:
        """The first process's value. The others need give none."""
        return self.gather(value if self.leads else None)[0]

    def add_up(self, tensor: "Tensor") -> None:
        """In place: by NCCL on a GPU, and otherwise by gloo."""
        if self.size > 1:
            sums = tensor if tensor.is_cuda else tensor.cpu()  # gloo knows no MPS
            with _talking(is_gloo=not tensor.is_cuda) as dist:
                dist.all_reduce(sums)
            tensor.copy_(sums)


ALONE = Team()


class Ending(NamedTuple):
    code: int
    cause: str = ""  # of a failure


def run_as_team(work: Callable[[Team], Ending], tell: Callable[[str], None]) -> int:
    """Under torchrun, all end when the leader does or any one fails. Returns the exit code."""
    size = int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1
    if size == 1:
        code, cause = work(ALONE)
        if cause:
            tell(cause)
        return code
    watch = _Watch(Team(int(os.environ["RANK"]), size, int(os.environ["LOCAL_RANK"])), tell)
    watch.start()
    try:
        watch.report(work(watch.team))
    except BaseException as error:
        watch.report(Ending(LOST, "".join(traceback.format_exception(error))))
    if watch.code == 0:
        with _talking() as dist:
            dist.destroy_process_group()
    return watch.code


class _Watch(threading.Thread):
    """Asks after the others several times a second, even while this process is busy or waiting."""

    def __init__(self, team: Team, tell: Callable[[str], None]) -> None:
        import torch
        import torch.distributed as dist

        super().__init__(daemon=True)
        has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", timeout=PATIENCE)
        self.group = dist.new_group(backend="gloo", timeout=SILENCE)
        self.team, self.tell, self.code = team, tell, LOST
        self.ending: Ending | None = None
        self.has_ended = threading.Event()

    def report(self, ending: Ending) -> None:
        if ending.code and not (ending.cause or self.team.leads):  # as after Ctrl-C
            cause = f"Process {self.team.rank} stopped with exit code {ending.code}."
            ending = ending._replace(cause=cause)
        self.ending = ending
        self.has_ended.set()
        self.join()

    def run(self) -> None:
        self.code, cause = self._outcome()
        if cause and (self.team.local_rank == 0 or cause == str(LostContact())):
            self.tell(cause)
        with suppress(LostContact):  # torchrun stops a machine's processes once one has gone
            _gathered(None, self.team.size, self.group)
        if self.code == LOST or not self.has_ended.wait(HEARTBEAT_SECONDS):
            os._exit(self.code)  # the main thread may be waiting for an exchange that never comes

    def _outcome(self) -> Ending:
        while True:
            self.has_ended.wait(HEARTBEAT_SECONDS)
            try:
                endings = _gathered(self.ending, self.team.size, self.group)
            except LostContact as error:
                return Ending(LOST, str(error))
            if failures := [ending for ending in endings if ending and ending.cause]:
                return failures[0]
            if endings[0]:
                return endings[0]


def _gathered(value: Value, size: int, group: Any = None) -> list[Value]:
    values: list[Any] = [None] * size
    with _talking() as dist:
        dist.all_gather_object(values, value, group)
    return values


@contextmanager
def _talking(is_gloo: bool = True) -> Iterator[Any]:
    import torch.distributed as dist

    try:
        yield dist
    except RuntimeError as error:  # which is all that gloo raises
        if not is_gloo:  # NCCL fails for many reasons, and names them
            raise
        raise LostContact from error
