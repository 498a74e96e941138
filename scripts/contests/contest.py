"""One job done by us and by our peers, timed in turns, with its memory and answers compared."""

import ctypes
import gc
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SHORTEST_TURN = 0.3  # seconds; quick jobs repeat, so that one hiccup does not set their median
REST = 0.2  # lets the last contender's threads go idle
LONG_CALL = 5.0  # seconds, beside which warming up counts for nothing
HEADING = (
    "| Job | Ours | MB | Fastest peer | Its time | MB | Ratio | Other peers, *floors* | Apart |\n"
    "|---|--:|--:|---|--:|--:|--:|---|--:|"
)

Answer = Callable[[], Any]  # numbers, worked out once the clock has stopped
Job = Callable[[], Answer]


@dataclass(frozen=True)
class Process:
    """The answer of a job that ran as a process of its own, and measured itself."""

    seconds: float
    megabytes: float
    answer: Answer

    def __call__(self) -> Any:
        return self.answer()


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    answer: np.ndarray


class Row(NamedTuple):
    text: str
    faults: list[str]


@dataclass(frozen=True)
class Contest:
    ours: dict[str, Job]  # a row for each, with its label after the contest's name
    peers: dict[str, Job]
    within: float  # the most that two answers may lie apart, as a root mean square
    required: dict[str, dict[str, float]] = field(default_factory=dict)  # by label and peer
    most_megabytes: float = np.inf
    floors: dict[str, Job] = field(default_factory=dict)  # work that no contender can do without

    def rows(self, name: str, repeats: int) -> Iterator[Row]:
        """A label with required ratios is held against those peers alone."""
        timings = take_turns(self.ours | self.peers | self.floors, repeats)
        for label in self.ours:
            required = self.required.get(label) or dict.fromkeys(self.peers, 0)
            peers = sorted(required.keys() & self.peers, key=lambda peer: timings[peer].seconds)
            ours, fastest = timings[label], timings[peers[0]]
            ratios = {peer: timings[peer].seconds / ours.seconds for peer in peers}
            apart = max(np.sqrt(np.mean((ours.answer - timings[p].answer) ** 2)) for p in peers)
            faults = [f"under {required[p]:g}x {p}" for p in peers if ratios[p] < required[p]]
            faults += ["another answer"] * (not apart <= self.within)
            faults += ["too much memory"] * (ours.megabytes > self.most_megabytes)
            cells = [", ".join(filter(None, [name, label])), *_cost(ours), peers[0]]
            cells += [*_cost(fastest), _times(ratios[peers[0]])]
            others = [f"{peer} {_times(ratios[peer])}" for peer in peers[1:]]
            others += [f"*{floor}: {_cost(timings[floor])[0]}*" for floor in self.floors]
            cells += [", ".join(others), f"{apart:.0e}"]
            yield Row(f"| {' | '.join(cells)} |", [f"{cells[0]}: {fault}" for fault in faults])


Entries = Iterator[tuple[str, Callable[[], Contest]]]  # by name; making one makes its data


def take_turns(jobs: dict[str, Job], repeats: int) -> dict[str, Timing]:
    """Turns spread any drift of the machine over all. The first is there to import and compile."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    megabytes, answers = {}, {}
    for turn in range(1 + repeats):
        for name, job in jobs.items():
            if sum(seconds[name]) > repeats * LONG_CALL / 2:
                continue
            time.sleep(REST)
            taken, megabytes[name], answer = _call(job)
            answers[name], times = np.array(answer(), float), [taken]
            while turn and sum(times) < SHORTEST_TURN:
                times.append(_timed(job)[0])
            seconds[name] += times if turn or taken > LONG_CALL else []
    return {
        name: Timing(statistics.median(seconds[name]), megabytes[name], answers[name])
        for name in jobs
    }


def _timed(job: Job) -> tuple[float, Answer]:
    start = time.perf_counter()
    answer = job()
    return answer.seconds if isinstance(answer, Process) else time.perf_counter() - start, answer


def _call(job: Job) -> tuple[float, float, Answer]:
    """With the rise in peak resident memory, which only Linux can measure for one call."""
    if sys.platform == "linux":
        gc.collect(0)
        ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be used again unseen
        Path("/proc/self/clear_refs").write_text("5")
    before = _peak_megabytes()
    taken, answer = _timed(job)
    used = answer.megabytes if isinstance(answer, Process) else _peak_megabytes() - before
    return taken, used, answer


def _peak_megabytes() -> float:
    if sys.platform != "linux":
        return np.nan
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024e-6


def _cost(timing: Timing) -> list[str]:
    scale, unit = (1, "s") if timing.seconds >= 0.9995 else (1000, "ms")
    return [f"{scale * timing.seconds:.3g} {unit}", f"{max(timing.megabytes, 0):,.0f}"]


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 9.95 else f"{ratio:.{1 if ratio >= 2 else 2}f}x"
