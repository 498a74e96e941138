"""Things that a user should know about a fit, each with a fix that can be pasted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from linreg_torch.wording import listing

BEYOND_ROUNDING = 0.01  # as a difference between the two gradients
MOST_LINES = 100

UNFINISHED = ("diverged", "not_converged")
OF_TRAINING = ("diverged", "wrong_gradient", "not_converged")  # the worst outcome first

# From the gravest down. An earlier one can be the cause of later ones, so it is put right first.
TITLES = {
    "wrong_gradient": "The gradient is wrong",
    "diverged": "Training diverged",
    "not_converged": "Training stopped short",
    "leakage": "The fit is too good to trust",
    "binary_target": "The target is a yes or no",
    "nonlinearity": "The pattern is not a straight line",
    "influential_points": "Outliers pull on the line",
    "too_few_rows": "There are too few rows",
    "no_signal": "The model is no better than the mean",
    "overfitting": "The model does worse on rows it has not seen",
    "underfitting": "The penalty is too strong",
    "autocorrelation": "Neighbouring rows err alike",
    "heteroscedasticity": "The errors are uneven",
    "redundant_column": "Some columns repeat others",
    "collinearity": "Some columns move together",
    "non_normal": "The errors are not bell-shaped",
}


@dataclass(frozen=True)
class Finding:
    code: str
    columns: list[str]
    message: str
    fix: str | None  # overrides, separated by spaces
    lines: list[int] = field(default_factory=list)  # of the source, the gravest first
    title: str = ""  # by default, that of its code

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or TITLES[self.code])

    def __str__(self) -> str:
        return self.message + (f" Use {self.fix}" if self.fix else "")


def quoted(names: Sequence[str]) -> str:
    return listing([repr(name) for name in names], 6)


def chance(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def percent(share: float) -> str:
    """Never rounded up to all, or down to nothing."""
    if share > 0.995:
        return "over 99%" if share < 1 else "100%"
    return f"{100 * share:.{0 if share >= 0.095 else 1}f}%" if share >= 5e-4 else "under 0.1%"


def ranked(findings: Iterable[Finding | None]) -> list[Finding]:
    return sorted(filter(None, findings), key=lambda finding: list(TITLES).index(finding.code))


def gradients_disagree(difference: float | None) -> Finding | None:
    if difference is None or not difference >= BEYOND_ROUNDING:  # NaN is overflow, not a slip
        return None
    message = (
        f"The hand-written gradient is wrong: in training it differed from autograd's by up to "
        f"{difference:.2g} of its size, which rounding does not explain."
    )
    return Finding("wrong_gradient", [], message, None)
