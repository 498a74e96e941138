"""What a finished run holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linreg_torch.data.dataset import Dataset
from linreg_torch.errors import InputError
from linreg_torch.fitting.history import History, Outcome
from linreg_torch.fitting.tuning import Search
from linreg_torch.report.account import Account, SummaryText
from linreg_torch.runs.config import Config
from linreg_torch.runs.display import MOST_TERMS_SHOWN, describe
from linreg_torch.runs.penalty_paths import PenaltyPath, penalty_path
from linreg_torch.runs.saved import SavedModel
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.baseline import Verdict
from linreg_torch.stats.findings import OF_TRAINING, Finding
from linreg_torch.stats.inference import LEVEL, Inference
from linreg_torch.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from linreg_torch.runs.reporting import Exhibits

RESULT_FORMAT = 1
ScoresByPart = dict[str, dict[str, float | None]]  # by part, and then by metric


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    config: Config
    folder: Path | None
    dataset: Dataset
    objective: Objective
    saved: SavedModel | None  # None after divergence
    outcome: Outcome
    training: dict[str, Any]
    cross_validation: Search | None  # if a penalty was auto
    findings: list[Finding]
    baseline: SavedModel | None  # the line that a net is held against
    metrics: ScoresByPart = field(default_factory=dict)
    baseline_metrics: ScoresByPart = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_checked: bool = False  # for findings beyond those of training

    @property
    def history(self) -> History:
        """Empty for the exact solver."""
        return self.outcome.history

    @property
    def verdict(self) -> Verdict | None:
        return self.outcome.verdict

    @property
    def status(self) -> str:
        return "ok" if self.saved else "diverged"

    @property
    def condition(self) -> str:
        """The worst thing that happened in training, or ok."""
        found = {finding.code for finding in self.findings}
        return next((code for code in OF_TRAINING if code in found), "ok")

    @property
    def model(self) -> SavedModel:
        if self.saved is None:
            raise InputError("This run diverged, so it has no model. Its curves are in .history.")
        return self.saved

    @property
    def coefficients(self) -> dict[str, float | None] | None:
        return self.model.coefficients

    @property
    def intercept(self) -> float | None:
        return self.model.intercept

    @property
    def inference(self) -> Inference | None:
        return self.saved.inference if self.saved else None

    @cached_property
    def residuals(self) -> np.ndarray:
        """Target minus prediction, for the training rows in the table's order."""
        model, blocks = self.model, self.dataset.columns("train")
        return np.concatenate(
            [y - model.predict_terms(model.encoder.encode(c)) for c, y, _ in blocks]
        )

    def path(self, penalty: str = "l1", strengths: Sequence[float] | None = None) -> PenaltyPath:
        """The exact line on the training rows at each strength of `l1` or `l2`."""
        objective = self.objective
        if objective.problem.plain:
            objective = Objective(Problem.of(self.dataset.uncentred()), objective.cost)
        return penalty_path(objective, penalty, strengths)

    def predict(self, table: Any) -> np.ndarray:
        return self.model.predict(table)

    def interval(self, table: Any, kind: str = "prediction", level: float = LEVEL) -> np.ndarray:
        return self.model.interval(table, kind, level)

    @property
    def result(self) -> dict[str, Any]:
        """The content of result.json."""
        return self._facts | {"fingerprint": self.dataset.selection.fingerprint}

    @property
    def _facts(self) -> dict[str, Any]:
        return {
            "format": RESULT_FORMAT,
            "status": self.status,
            "target": self.dataset.target,
            "rows": self.dataset.counts,
            "streamed": self.dataset.selection.is_streamed,
            "shares": self.dataset.selection.shares,
            "columns": self.dataset.selection.decisions,
            "intercept": self.intercept if self.saved else None,
            "coefficients": self.coefficients if self.saved else None,
            "true_coefficients": self.dataset.truth,
            "metrics": self._by_part(self.metrics),
            "baseline": self._baseline_result(),
            "training": self.training,
            "cross_validation": self.cross_validation and self.cross_validation.facts(),
            "inference": self.inference and self.inference.facts(),
            "no_inference": self.account().no_inference,
            "checked": self.is_checked,
            "findings": [asdict(finding) for finding in self.findings],
            "notes": self.notes,
        }

    def to_json(self) -> str:
        return strict_json(self.result)

    def account(self, level: float = LEVEL, robust: bool = False) -> Account:
        if self.saved:
            return self.saved.account(level, robust)
        return Account(None, None, "training diverged", self.findings)

    def summary(self, level: float = LEVEL, robust: bool = False) -> SummaryText:
        """All that the command prints. With `robust`, tests and intervals use HC3's errors."""
        return SummaryText.of(self.account(level, robust), describe(self._facts, self.saved))

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.text(), *map(printable, map(str, self.findings))]))

    def text(self) -> str:
        """The results, with a long model cut short."""
        parts = [describe(self._facts, self.saved), self.account().text(MOST_TERMS_SHOWN)]
        return printable("\n\n".join(parts)) if self.saved else ""

    def plots(self) -> "dict[str, Figure]":
        """Every plot that this run has, by name."""
        return {name: self.plot(name) for name in self._exhibits.makers}

    def plot(self, name: str, axes: "Axes | None" = None) -> "Figure":
        """One plot, in a figure of its own or on the given `axes`."""
        from linreg_torch.report.drawing import draw

        return draw(self._exhibits.chart(name), axes)

    @cached_property
    def _exhibits(self) -> "Exhibits":
        from linreg_torch.runs.reporting import Exhibits

        return Exhibits(self)

    def _by_part(self, scores: ScoresByPart) -> dict[str, Any]:
        return {part: scores.get(part) for part in self.dataset.split.sizes}

    def _baseline_result(self) -> dict[str, Any] | None:
        if self.verdict is None:
            return None
        return asdict(self.verdict) | {"metrics": self._by_part(self.baseline_metrics)}


def strict_json(content: Any) -> str:
    # JSON has no NaN or infinity: passing through the parser turns them into null.
    strict = json.loads(json.dumps(content), parse_constant=lambda _: None)
    return json.dumps(strict, indent=2) + "\n"
