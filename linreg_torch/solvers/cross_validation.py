"""Score paths of penalties on rows that they were not fitted to."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from operator import add
from typing import TypeVar

from linreg_torch.data.rows import Folds
from linreg_torch.errors import InputError
from linreg_torch.solvers.part import Part
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.summary import Summary
from linreg_torch.solvers.threads import in_parallel

Score = TypeVar("Score")

MOST_SUMMARY_CELLS = 100_000_000  # with more folds than this holds, each summarises its own rows


def cross_validate(
    problem: Problem, folds: Folds
) -> tuple[Problem, Callable[[Callable[[Problem], Score]], list[Score]]]:
    """The problem again, with what the folds found out about it, and a `map` over the folds.

    Each fold is a problem of its own, so it learns its own centres and standard deviations.
    """
    members, width = folds.members, problem.train.n_features + problem.train.n_outputs
    held_out: list[Summary] = []
    is_tall = not any(fold.train.is_wide for fold in members)
    if folds.is_partition and is_tall and len(members) * width**2 <= MOST_SUMMARY_CELLS:
        held_out = [Summary.of(fold.held_out) for fold in members]
    # Taking a fold off the total would cancel, and leave noise in a column that only it varies.
    onward = list(accumulate(reversed(held_out), add))[::-1]
    whole = replace(problem, summaries=(onward[0], None)) if held_out else problem

    def problems() -> Iterator[Problem]:
        earlier: list[Summary] = []
        for i, (train, validation) in enumerate(members):
            others = [*earlier, *onward[i + 1 : i + 2]]
            summaries = (sum(others[1:], others[0]), held_out[i]) if held_out else (None, None)
            earlier = [sum(earlier, held_out[i])] if held_out and members[i + 1 :] else []
            if not Part(train, summaries[0]).weight > 0:
                raise InputError("A fold leaves no row of any weight to train on. Use other folds.")
            yield replace(problem, train=train, validation=validation, summaries=summaries)

    def over_folds(score: Callable[[Problem], Score]) -> list[Score]:
        cells = width * min(width, problem.train.count)
        at_once = len(members) if problem.train.team.size == 1 else 1  # exchanges keep one order
        return list(in_parallel(score, problems(), at_once, cells))

    return whole, over_folds
