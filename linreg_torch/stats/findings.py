"""Things that a user should know about a fit, each with a fix that can be pasted."""

from dataclasses import dataclass

BEYOND_ROUNDING = 0.01  # as a difference between the two gradients


@dataclass(frozen=True)
class Finding:
    code: str
    columns: list[str]
    message: str
    fix: str | None  # overrides, separated by spaces

    def __str__(self) -> str:
        return self.message + (f" Use {self.fix}" if self.fix else "")


def gradients_disagree(difference: float | None) -> Finding | None:
    if difference is None or not difference >= BEYOND_ROUNDING:  # NaN is overflow, not a slip
        return None
    message = (
        f"The hand-written gradient is wrong: in training it differed from autograd's by up to "
        f"{difference:.2g} of its size, which rounding does not explain."
    )
    return Finding("wrong_gradient", [], message, None)
