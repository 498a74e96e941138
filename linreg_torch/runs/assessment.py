"""How far a run's model can be trusted: its inference and its findings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linreg_torch.data.dataset import Dataset
from linreg_torch.runs.run import Run
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.objective import Objective
from linreg_torch.stats.case import Case
from linreg_torch.stats.covariance import Solved, Weighing, why_no_inference
from linreg_torch.stats.diagnosis import MOST_TERMS_TO_REFIT, diagnose
from linreg_torch.stats.findings import Finding, ranked
from linreg_torch.stats.inference import Inference
from linreg_torch.stats.relations import Relations
from linreg_torch.stats.survey import Survey
from linreg_torch.wording import counted

UNCHECKED = "a sweep checks only its winner. Repeat this run by itself, with linreg train"


class Assessment(NamedTuple):
    inference: Inference | None
    no_inference: str | None  # why there is none
    findings: list[Finding]
    survey: Survey | None  # if the checks needed one


def assess(run: Run) -> Assessment:
    config, dataset, objective, outcome = run.config, run.dataset, run.objective, run.outcome
    problem, cost, is_net = objective.problem, objective.cost, bool(config.model.hidden)
    relations, search = None if cost.is_penalised else Relations(problem), run.cross_validation
    found = [*outcome.findings, relations.finding() if relations and not is_net else None]
    obstacle = why_no_inference(cost, is_net, converged=outcome.shortfall is None)
    if outcome.shortfall or outcome.model is None:  # its residuals would show only that
        return Assessment(None, obstacle, ranked(found), None)

    # What converged descent leaves of its gap is no pattern in the data.
    model = outcome.model if is_net else objective.solution
    survey, solved = surveyed(dataset, objective, model)
    obstacle, inference = obstacle or (solved.obstacle if solved else None), None
    if solved and relations and isinstance(outcome.model, Line) and not obstacle:
        restating = relations, dataset.basis
        inference = solved.inference(problem.names, outcome.model, survey, restating)
        inference = _with_provenance(inference, dataset)
    lines, is_filled = _lines_and_fillings(dataset, survey)
    case = Case(
        problem,
        cost,
        model,
        survey,
        dataset.encoder,
        dataset.target,
        solved.totals if solved else None,
        lines=lines,
        is_filled=is_filled,
        row_word="line" if dataset.precedent.separator else "row",
        log_target=dataset.log_target,
        has_logarithm=dataset.has_logarithm,
        has_fixed_epochs=config.train.epochs != "auto",
        holds_out_the_end=not config.split.shuffle,
        tuned_loss=float(search.loss.min()) if search else None,
        data=config.data,
        terms=config.terms,
    )
    found += diagnose(case)
    return Assessment(inference, obstacle, ranked(found), survey)


def surveyed(
    dataset: Dataset, objective: Objective, model: Line | Net
) -> tuple[Survey, Solved | None]:
    """Least squares shows the leverage of rows under any cost, but is not worth a long solve."""
    problem = objective.problem
    is_costly = problem.train.is_wide or dataset.width > MOST_TERMS_TO_REFIT
    if isinstance(model, Net) or (objective.cost.is_penalised and is_costly):
        return Survey.of(problem, model, None), None
    solved = Solved.of(problem.optimum, problem.intercept, _weighing(dataset))
    optimum = None if solved.obstacle else solved.optimum
    return Survey.of(problem, model, optimum, dataset.log_target), solved


def _weighing(dataset: Dataset) -> Weighing:
    if (weight := dataset.selection.weight) is None:
        return Weighing(dataset.counts["train"])
    return Weighing.of((block for (block,) in dataset.values("train", weight)), dataset.team)


def _filled_cells(dataset: Dataset) -> dict[str, int]:
    decisions = dataset.selection.decisions.items()
    return {name: column["imputed"] for name, column in decisions if column.get("imputed")}


def _lines_and_fillings(dataset: Dataset, survey: Survey) -> tuple[np.ndarray, np.ndarray | None]:
    """Each surveyed row's line, and whether it has an imputed cell, if any row has."""
    filled = [dataset.selection.features[name] for name in _filled_cells(dataset)]
    lines, *columns = dataset.at_training_rows(survey.numbers, dataset.selection.lines, *filled)
    gaps = [strip.is_missing(values) for strip, values in zip(filled, columns, strict=True)]
    return lines, np.any(gaps, axis=0) if gaps else None


def _with_provenance(inference: Inference, dataset: Dataset) -> Inference:
    selection, notes, weighting = dataset.selection, list(inference.notes), None
    if filled := sum(_filled_cells(dataset).values()):
        notes.append(
            "Tests and intervals are approximate: they treat "
            f"{counted(filled, 'filled-in cell')} as measured."
        )
    if selection.weight is not None:
        weighting = selection.weight_name, _weighing(dataset).mean_weight
    return replace(inference, notes=notes, weighting=weighting)
