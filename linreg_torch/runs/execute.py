"""Carry out a config, from the table to the run folder. Every door to a run leads here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from linreg_torch.data.dataset import Dataset
from linreg_torch.data.options import ReadOptions
from linreg_torch.data.sources import Source, open_source
from linreg_torch.errors import InputError
from linreg_torch.fitting.solver import choose_solver
from linreg_torch.fitting.tuning import settle
from linreg_torch.runs import folder as files
from linreg_torch.runs.config import Config
from linreg_torch.runs.progress import progress_bar
from linreg_torch.runs.record import open_board, write_results
from linreg_torch.runs.run import Run
from linreg_torch.runs.saved import Dependencies, SavedModel
from linreg_torch.runs.scoring import scored
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.relations import Relations

PARTS = ("train", "validation", "test")
MOST_EXPANDED_CELLS = 500_000_000  # 4 GB in float64


def execute(
    config: Config,
    table: Any = None,
    out: Path | bool = True,
    overwrite: bool = False,
    progress: bool = False,
    tell: Callable[[str], None] = lambda note: None,
) -> Run:
    """`out` is a folder, True for a fresh one under runs/, or False to write nothing."""
    files.check_free(out, overwrite)
    # The source is let go at once: cells as text take several times the memory of the numbers.
    job = Job.of(open_source(config.data, config.data_seed, table), config)
    notes = job.dataset.selection.notes
    for note in notes:
        tell(note)
    run = job.run(out, overwrite, progress)
    for note in run.notes[len(notes) :]:
        tell(note)
    return run


@dataclass(frozen=True)
class Job:
    """A config with its rows made ready. The members of a sweep share them."""

    config: Config
    dataset: Dataset
    problem: Problem
    parts: tuple[str, ...] = PARTS  # those to score
    hparams: Mapping[str, Any] = field(default_factory=dict)  # the swept keys, for TensorBoard

    @classmethod
    def of(cls, source: Source, config: Config) -> "Job":
        intercept, options = config.model.intercept, (config.data, config.split, config.terms)
        dataset = Dataset(source, *options, config.data_seed, intercept, config.centres_terms)
        return cls(config, dataset, Problem.of(dataset))

    def run(self, out: Path | bool, overwrite: bool = False, progress: bool = False) -> Run:
        config, dataset = self.config, self.dataset
        _refuse_too_large(config, dataset)
        objective, search = settle(self.problem, config.model)
        solver = choose_solver(config.train.solver, objective, config.model, config.train, config)
        # A penalty settles every coefficient, and a net has none to leave undetermined.
        relations = None if objective.cost.is_penalised else Relations(objective.problem)
        redundancy = relations.finding() if relations and not config.model.hidden else None

        files.check_free(out, overwrite)  # again, since reading may have taken long
        name = [Path(dataset.name).stem, dataset.target, solver.name]
        with (
            files.run_folder(out, name) as (work, folder),
            open_board(work, solver.folders, config) as board,
        ):
            with progress_bar(config.train.epochs, progress and solver.name != "exact") as on_epoch:
                outcome = solver.run(board, on_epoch)
            run = Run(
                config=config,
                folder=folder,
                dataset=dataset,
                objective=objective,
                saved=outcome.model and self._saved(outcome.model, relations),
                history=outcome.history,
                training=solver.facts(outcome) | objective.cost.facts(),
                cross_validation=search,
                findings=outcome.findings + ([redundancy] if redundancy else []),
                verdict=outcome.verdict,
                baseline=self._saved(objective.solution, relations) if outcome.verdict else None,
            )
            run = scored(run, self.parts)
            if work and board:
                write_results(work, board, run, self.hparams)
        return run

    def _saved(self, model: Line | Net, relations: Relations | None) -> SavedModel:
        data, stated = self.config.data, None
        if isinstance(model, Line) and relations:
            model = relations.optimum.without_redundant(model)
            stated = relations.stated(model)
        elif isinstance(model, Line):
            stated = np.append(*model)
        none = Dependencies.none(self.dataset.width)
        return SavedModel(
            target=self.dataset.target,
            log_target=self.dataset.log_target,
            encoder=self.dataset.encoder,
            predictor=model,
            stated=stated,
            has_intercept=self.problem.intercept,
            dependencies=Dependencies.of(relations.optimum) if relations else none,
            # Declared spellings carry over to new files. Their layout is found afresh.
            reading=ReadOptions(na_values=data.na_values, decimal=data.decimal),
            decimal_commas=self.dataset.decimal_commas,
        )


def _refuse_too_large(config: Config, dataset: Dataset) -> None:
    """The exact solvers of the MSE expand one block of rows at a time. All others hold them all."""
    holds_rows = config.train.solver == "descent" or config.model.loss != "mse"
    is_expanded = config.terms.degree > 1 or config.terms.interactions
    rows = dataset.counts["train"]
    if holds_rows and is_expanded and rows * dataset.width > MOST_EXPANDED_CELLS:
        raise InputError(
            f"{rows:,} rows of {dataset.width:,} terms are {rows * dataset.width:,} values to hold "
            f"in memory, and the limit is {MOST_EXPANDED_CELLS:,}. Choose fewer terms, or use "
            "train.solver=exact model.loss=mse"
        )
