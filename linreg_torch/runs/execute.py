"""Carry out a config, from the table to the run folder. Every door to a run leads here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from linreg_torch.data.dataset import Dataset
from linreg_torch.data.options import ReadOptions
from linreg_torch.data.sources import Source, open_source
from linreg_torch.fitting.solver import choose_solver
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
from linreg_torch.stats.findings import redundant_columns

PARTS = ("train", "validation", "test")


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
        model = config.model
        dataset = Dataset(source, config.data, config.split, config.data_seed, model.intercept)
        validation = dataset.rows("validation") if dataset.counts["validation"] else None
        train, terms = dataset.rows("train"), dataset.encoder.terms
        return cls(config, dataset, Problem(train, terms, model.intercept, model.loss, validation))

    def run(self, out: Path | bool, overwrite: bool = False, progress: bool = False) -> Run:
        config, dataset, problem = self.config, self.dataset, self.problem
        solver = choose_solver(config.train.solver, problem, config.model, config.train, config)
        is_net = bool(config.model.hidden)  # it has no coefficients to leave undetermined
        redundancy = None if is_net else redundant_columns(problem.optimum, problem.names)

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
                saved=outcome.model and self._saved(outcome.model),
                history=outcome.history,
                training=solver.facts(outcome),
                findings=outcome.findings + ([redundancy] if redundancy else []),
                verdict=outcome.verdict,
                baseline=self._saved(problem.optimum.line) if outcome.verdict else None,
            )
            run = scored(run, self.parts)
            if work and board:
                write_results(work, board, run, self.hparams)
        return run

    def _saved(self, model: Line | Net) -> SavedModel:
        optimum, data = self.problem.optimum, self.config.data
        return SavedModel(
            target=self.dataset.target,
            encoder=self.dataset.encoder,
            predictor=optimum.without_redundant(model) if isinstance(model, Line) else model,
            has_intercept=self.problem.intercept,
            dependencies=Dependencies.of(optimum),
            # Declared spellings carry over to new files. Their layout is found afresh.
            reading=ReadOptions(na_values=data.na_values, decimal=data.decimal),
            decimal_commas=self.dataset.decimal_commas,
        )
