"""An estimator's inference and summary. It keeps no rows, so what needs them asks for them."""

from dataclasses import dataclass, replace

import numpy as np

from linreg_torch.data.encoding import Encoder
from linreg_torch.data.features import NumberFeature
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.errors import InputError
from linreg_torch.report.account import Account
from linreg_torch.solvers.cost import Cost
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.optimum import Optimum
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.case import Case
from linreg_torch.stats.covariance import Solved, no_intervals
from linreg_torch.stats.diagnosis import diagnose
from linreg_torch.stats.inference import Inference
from linreg_torch.stats.survey import Survey
from linreg_torch.stats.words import Words
from linreg_torch.wording import listing

USUAL_RANGE = 3  # standard deviations, in place of a range that is not known
SAME, ROUNDING = 1e-5, 1e-12  # of a spread, to which float32 copies agree, and of a mean


@dataclass(frozen=True, eq=False)
class Output:
    """One output of a fitted line."""

    target: str
    names: list[str]
    line: Line
    has_intercept: bool
    solved: Solved | str  # or why there is no inference
    quantile: float | None  # that it follows, if not the mean

    def account(self, rows: Problem | None, level: float, robust: bool) -> Account:
        """`rows` are the training rows."""
        if isinstance(solved := self.solved, str):
            unknown = np.zeros(len(self.names))
            return Account(
                self._words(self._encoder(unknown, unknown, unknown)), None, solved, None
            )
        centre, reach = solved.optimum.x_centre, USUAL_RANGE * solved.optimum.x_spread
        if rows is None:
            words = self._words(self._encoder(centre, centre - reach, centre + reach))
            return Account(words, self.inference(), None, None, level, robust)

        _require_same(solved, rows)
        x = rows.training.whole.x
        encoder, optimum = self._encoder(centre, x.min(axis=0), x.max(axis=0)), rows.optimum
        survey = Survey.of(rows, optimum.line, optimum)
        inference = self.inference(survey)
        numbers = 1 + survey.numbers
        case = Case(
            rows, Cost(), optimum.line, survey, encoder, self.target, solved.totals, numbers
        )
        # A fix is an override of a config, and an estimator has none.
        findings = [replace(f, fix=None) for f in diagnose(case)]
        return Account(self._words(encoder), inference, None, findings, level, robust)

    def inference(self, survey: Survey | None = None) -> Inference:
        if isinstance(solved := self.solved, str):
            raise no_intervals(solved)
        inference = solved.inference(self.names, self.line, survey)
        if redundant := np.array(self.names)[~solved.optimum.independent].tolist():
            inference.notes.append(
                f"Other columns determine {listing(redundant)}. Here the others carry the effect, "
                "while coef_ shares it out."
            )
        return inference

    def _encoder(self, *ranges: np.ndarray) -> Encoder:
        each = zip(self.names, *(values.tolist() for values in ranges), strict=True)
        return Encoder([NumberFeature(*feature) for feature in each], [])

    def _words(self, encoder: Encoder) -> Words:
        line, solved = self.line, self.solved
        known = np.ones(len(self.names), bool)
        if isinstance(solved, Solved):
            line, known = solved.optimum.without_redundant(line), solved.optimum.independent
        values: dict[str, float | None] = {}
        if self.has_intercept:
            values[INTERCEPT] = float(line.intercept[0])
        for name, value, is_known in zip(self.names, line.coefficients[0], known, strict=True):
            values[name] = float(value) if is_known else None
        return Words(self.target, False, encoder, line, values, self.quantile)


def _require_same(solved: Solved, rows: Problem) -> None:
    ours, theirs = solved.optimum, rows.optimum
    spreads = np.append(ours.x_spread, ours.y_spread)
    sizes = np.r_[spreads, spreads, spreads[:-1] * spreads[-1]]
    is_same = np.isclose(_marks(ours), _marks(theirs), ROUNDING, SAME * sizes).all()
    if not (is_same and len(rows.training.whole.x) == solved.totals.rows):
        raise InputError("summary takes the X, y and sample_weight that fit was given, or none.")


def _marks(it: Optimum) -> np.ndarray:
    """The means, the spreads, and each column's covariance with the target."""
    return np.r_[it.x_centre, it.y_centre, it.x_spread, it.y_spread, it.explained[:, 0] @ it.root]
