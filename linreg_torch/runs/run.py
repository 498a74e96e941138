"""What a finished run holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from linreg_torch.data.dataset import Dataset
from linreg_torch.errors import InputError
from linreg_torch.fitting.history import History
from linreg_torch.fitting.tuning import Search
from linreg_torch.runs.config import Config
from linreg_torch.runs.display import describe
from linreg_torch.runs.paths import PenaltyPath, penalty_path
from linreg_torch.runs.saved import SavedModel
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.baseline import Verdict
from linreg_torch.stats.findings import Finding

RESULT_FORMAT = 1
Scores = dict[str, dict[str, float | None]]  # by part, and then by metric


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    config: Config
    folder: Path | None
    dataset: Dataset
    objective: Objective
    saved: SavedModel | None  # None after divergence
    history: History  # empty for the exact solver
    training: dict[str, Any]
    cross_validation: Search | None  # if a penalty was auto
    findings: list[Finding]
    verdict: Verdict | None  # of a net against the line
    baseline: SavedModel | None  # that line
    metrics: Scores = field(default_factory=dict)
    baseline_metrics: Scores = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "ok" if self.saved else "diverged"

    @property
    def condition(self) -> str:
        """The worst thing that happened in training, or ok."""
        found = {finding.code for finding in self.findings}
        return next(
            (c for c in ("diverged", "wrong_gradient", "not_converged") if c in found), "ok"
        )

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

    @property
    def result(self) -> dict[str, Any]:
        """The content of result.json."""
        return {
            "format": RESULT_FORMAT,
            "status": self.status,
            "target": self.dataset.target,
            "rows": self.dataset.counts,
            "columns": self.dataset.selection.decisions,
            "fingerprint": self.dataset.fingerprint,
            "intercept": self.intercept if self.saved else None,
            "coefficients": self.coefficients if self.saved else None,
            "true_coefficients": self.dataset.truth,
            "metrics": self._by_part(self.metrics),
            "baseline": self._baseline_result(),
            "training": self.training,
            "cross_validation": self.cross_validation and self.cross_validation.facts(),
            "findings": [asdict(finding) for finding in self.findings],
            "notes": self.notes,
        }

    def to_json(self) -> str:
        return strict_json(self.result)

    def summary(self) -> str:
        """The equation, the metrics and how training went, as the command prints them."""
        return "\n\n".join([describe(self.result, self.saved), *map(str, self.findings)]).strip()

    __repr__ = summary

    def _by_part(self, scores: Scores) -> dict[str, Any]:
        return {part: scores.get(part) for part in self.dataset.split.sizes}

    def _baseline_result(self) -> dict[str, Any] | None:
        if self.verdict is None:
            return None
        return asdict(self.verdict) | {"metrics": self._by_part(self.baseline_metrics)}


def strict_json(content: Any) -> str:
    # JSON has no NaN or infinity: passing through the parser turns them into null.
    strict = json.loads(json.dumps(content), parse_constant=lambda _: None)
    return json.dumps(strict, indent=2) + "\n"
