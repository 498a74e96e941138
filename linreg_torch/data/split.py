"""Which rows train, which validate and which are kept for the test."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from linreg_torch.data.shuffle import shuffled_places
from linreg_torch.errors import InputError
from linreg_torch.wording import counted

Share = float | Literal["auto"]

FEWEST_ROWS_TO_HOLD_OUT = 100
AUTO_VALIDATION, AUTO_TEST = 0.1, 0.2


@dataclass(frozen=True)
class Split:
    sizes: dict[str, int]  # train, validation and test, in that order
    seed: int
    shuffle: bool

    @classmethod
    def of(cls, count: int, validation: Share, test: Share, seed: int, shuffle: bool) -> "Split":
        def size(share: Share, auto: float) -> int:
            if share == "auto":
                return round(auto * count) if count >= FEWEST_ROWS_TO_HOLD_OUT else 0
            return max(1, round(share * count)) if share else 0

        held_out = {"validation": size(validation, AUTO_VALIDATION), "test": size(test, AUTO_TEST)}
        train = count - sum(held_out.values())
        if train < 1:
            raise InputError(
                f"Holding out {held_out['validation']} validation and {held_out['test']} test rows "
                f"of {counted(count, 'row')} leaves none to train on. Lower split.validation or "
                "split.test."
            )
        return cls({"train": train, **held_out}, seed, shuffle)

    def members(self, part: str, rows: slice) -> np.ndarray | slice:
        """Those of `rows` that belong to `part`."""
        return self.placed_in(rows, [self.places(part)])

    def places(self, part: str) -> range:
        """Where `part` lies once the rows are shuffled."""
        sizes, index = list(self.sizes.values()), list(self.sizes).index(part)
        return range(sum(sizes[:index]), sum(sizes[: index + 1]))

    def folds(self, count: int) -> list[tuple[list[range], list[range]]]:
        """The places that each fold trains on, and those it holds out. A fold has a row or more."""
        if (train := self.sizes["train"]) < 2:
            raise InputError(
                "Cross-validation needs more than 1 sample. Give the penalty as a number."
            )
        edges = [train * fold // min(count, train) for fold in range(min(count, train) + 1)]
        return [([range(a), range(b, train)], [range(a, b)]) for a, b in pairwise(edges)]

    def placed_in(self, rows: slice, spans: list[range]) -> np.ndarray | slice:
        """Those of `rows` that the shuffle puts in one of `spans`."""
        count = sum(self.sizes.values())
        if sum(map(len, spans)) == count:
            return rows
        numbers = np.arange(rows.start, rows.stop)
        places = shuffled_places(numbers, count, self.seed) if self.shuffle else numbers
        return numbers[np.any([(s.start <= places) & (places < s.stop) for s in spans], axis=0)]
