"""Score a run's model on the parts of its table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linreg_torch.metrics import score
from linreg_torch.runs.assessment import UNCHECKED
from linreg_torch.runs.run import Run
from linreg_torch.runs.saved import SavedModel
from linreg_torch.solvers.huber import SMALLEST_DELTA
from linreg_torch.stats.thinning import notes_on_thinning
from linreg_torch.wording import counted

FLAG_NOTES = {
    "unseen": "a level unseen in training, which takes the average effect",
    "dependency": "values that break a dependency between training columns",
}


def scored(run: Run, parts: Sequence[str]) -> Run:
    """The run with its metrics, its baseline's, and all its notes."""
    dataset = run.dataset
    metrics, flagged = _evaluate(run, run.saved, parts) if run.saved else ({}, [])
    baseline = _evaluate(run, run.baseline, parts)[0] if run.baseline else {}
    notes = dataset.selection.notes + flagged + _on_samples(run)
    if run.config.model.huber_delta == "auto" and run.objective.delta_share < 2 * SMALLEST_DELTA:
        notes.append("Most rows fit exactly, so Huber's delta is next to 0: in effect this is mae.")
    return replace(run, metrics=metrics, baseline_metrics=baseline, notes=notes)


def _on_samples(run: Run) -> list[str]:
    notes, training, is_net = [], run.objective.problem.training, bool(run.config.model.hidden)
    if run.objective.cost.is_robust and run.history.epochs and training.is_sampled:
        notes.append(
            f"{'The line to beat' if is_net else 'The optimum that descent is measured against'} "
            f"was solved on a sample of {training.sample.count:,} rows, and refined on all. Any "
            "auto of the model comes from that sample."
        )
    if run.saved and run.saved.no_inference == UNCHECKED:
        return [*notes, f"Not checked: {UNCHECKED}."]
    return notes + notes_on_thinning(training.rows.count if run.saved else 0)


def _evaluate(
    run: Run, model: SavedModel, parts: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """Each part's metrics, and notes on held-out rows that training did not prepare for."""
    dataset, quantile, flagged = run.dataset, run.training["quantile"], Counter[str]()

    def scored_blocks(part: str) -> Any:
        for columns, y, weight in dataset.columns(part):
            x = model.encoder.encode(columns)
            flags = [] if part == "train" else list(model.flags(columns, x))
            for kind in FLAG_NOTES:
                rows = [flag.rows for flag in flags if flag.kind == kind]
                flagged[kind] += int(np.any(rows, axis=0).sum())
            yield model.predict_terms(x), y, weight

    parts = [part for part in parts if dataset.split.sizes[part]]
    centred, team = model.has_intercept, dataset.team
    scores = {part: score(scored_blocks(part), centred, quantile, team) for part in parts}
    counts = team.total(flagged)
    notes = [
        f"Found {counted(counts[kind], 'held-out row')} with {what}."
        for kind, what in FLAG_NOTES.items()
        if counts[kind]
    ]
    return {part: found for part, found in scores.items() if found}, notes
