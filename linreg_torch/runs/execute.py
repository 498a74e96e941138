"""Carry out a config, from the table to the run folder. Every door to a run leads here."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from linreg_torch.data.dataset import Dataset
from linreg_torch.data.sources import Source, open_source
from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.fitting.history import Checkpoints
from linreg_torch.fitting.solver import choose_solver, summing_device
from linreg_torch.fitting.tuning import settle, settle_for_descent
from linreg_torch.reading.options import ReadOptions
from linreg_torch.runs import folder as files
from linreg_torch.runs.assessment import UNCHECKED, assess
from linreg_torch.runs.checkpoint import newest_unfinished
from linreg_torch.runs.config import Config
from linreg_torch.runs.destination import Claim, Destination
from linreg_torch.runs.progress import progress_bar, showing_passes
from linreg_torch.runs.record import recording, write_results
from linreg_torch.runs.run import Run
from linreg_torch.runs.saved import Dependencies, SavedModel
from linreg_torch.runs.scoring import scored
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.relations import Relations
from linreg_torch.stats.survey import Survey
from linreg_torch.wording import shell_word

PARTS = ("train", "validation", "test")
MOST_EXPANDED_CELLS = 500_000_000  # 4 GB in float64

Tell = Callable[[str], None]


def execute(
    config: Config,
    table: Any,
    destination: Destination,
    progress: bool = False,
    tell: Tell = lambda note: None,
    team: Team = ALONE,
) -> Run:
    if destination.resume and destination.out is False:
        raise InputError("resume=True continues a run in its folder, so it cannot have out=False.")
    if destination.resume and destination.out is True:
        destination = replace(destination, out=newest_unfinished(config))
    destination.prepare()
    with showing_passes(progress):
        # The source is let go at once: cells as text take several times the memory of the numbers.
        job = Job.of(open_source(config.data, config.data_seed, table, team), config)
        notes = job.dataset.selection.notes
        for note in notes:
            tell(note)
        run = job.run(destination, progress, tell)
    for note in run.notes[len(notes) :]:
        tell(note)
    return run


@dataclass(frozen=True)
class Job:
    """A config with its rows made ready. The members of a sweep share them."""

    config: Config
    dataset: Dataset
    problem: Problem
    hparams: Mapping[str, Any] = field(default_factory=dict)  # the swept keys, if it is a member

    @classmethod
    def of(cls, source: Source, config: Config) -> "Job":
        intercept, options = config.model.intercept, (config.data, config.split, config.terms)
        dataset = Dataset(source, *options, config.data_seed, intercept, config.centres_terms)
        return cls(config, dataset, Problem.of(dataset))

    def run(
        self, destination: Destination, progress: bool = False, tell: Tell = lambda note: None
    ) -> Run:
        config, dataset, is_exact = self.config, self.dataset, self.config.train.solver == "exact"
        _refuse_too_large(config, dataset)
        device = summing_device(config, dataset.team)  # members of a sweep may differ in it
        problem = Problem.of(dataset, device) if device else self.problem
        objective, search = (settle if is_exact else settle_for_descent)(problem, config.model)
        # A penalty settles every coefficient. Otherwise this solves least squares, for all to use.
        relations = None if objective.cost.is_penalised else Relations(objective.problem)
        solver = choose_solver(config.train.solver, objective, config.model, config.train, config)
        name = [Path(dataset.name).stem, dataset.target, solver.name]
        with (
            destination.claim(name) as claim,
            _saying_how_to_go_on(claim, tell),
            recording(claim, solver.folders, config, dataset) as (board, checkpoint),
        ):
            if destination.resume:
                tell(_resumption(claim, checkpoint))
            with progress_bar(config.train.epochs, progress and not is_exact) as on_epoch:
                outcome = solver.run(board, on_epoch, checkpoint)
            line = objective.solution if outcome.verdict else None
            saved = outcome.model and self._saved(outcome.model, objective, relations)
            run = Run(
                config=config,
                folder=claim.folder,
                dataset=dataset,
                objective=objective,
                outcome=outcome,
                saved=saved and replace(saved, findings=outcome.findings or None),
                training=solver.facts(outcome) | objective.cost.facts(),
                cross_validation=search,
                findings=outcome.findings,
                baseline=line and self._saved(line, objective, relations),
            )
            run, survey = (scored(run, PARTS[:2]), None) if self.hparams else concluded(run)
            if board:
                write_results(claim.work, board, run, self.hparams, survey)
        return run

    def _saved(
        self, model: Line | Net, objective: Objective, relations: Relations | None
    ) -> SavedModel:
        data, stated = self.config.data, None
        if isinstance(model, Line) and relations:
            model = relations.optimum.without_redundant(model)
            stated = relations.stated(model)
        elif isinstance(model, Line):
            stated = model.flat
        none = Dependencies.none(self.dataset.width)
        return SavedModel(
            target=self.dataset.target,
            log_target=self.dataset.log_target,
            encoder=self.dataset.encoder,
            predictor=model,
            stated=stated,
            has_intercept=self.problem.intercept,
            dependencies=Dependencies.of(relations.optimum) if relations else none,
            reading=ReadOptions(na_values=data.na_values, date_format=data.date_pattern or "auto"),
            precedent=self.dataset.precedent,
            quantile=objective.cost.aim,
            no_inference=UNCHECKED,
        )


def concluded(run: Run, parts: tuple[str, ...] = PARTS) -> tuple[Run, Survey | None]:
    """With its inference, findings and scores. A sweep does this only for its leaders."""
    trust = assess(run)
    saved = run.saved and replace(
        run.saved,
        inference=trust.inference,
        no_inference=trust.no_inference,
        findings=trust.findings,
    )
    run = replace(run, saved=saved, findings=trust.findings, is_checked=bool(trust.survey))
    return scored(run, parts), trust.survey


@contextmanager
def _saying_how_to_go_on(claim: Claim, tell: Tell) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        if isinstance(error, OSError) and not error.filename:  # a write names no file
            error.filename = str(claim.folder)
        if claim.folder and claim.work and files.holds(claim.work):
            out = shell_word(claim.folder.as_posix())
            tell(f"Stopped. To go on, repeat the command with --out {out} --resume")
        raise


def _resumption(claim: Claim, checkpoint: Checkpoints | None) -> str:
    if checkpoint and checkpoint.saved:
        return f"Resuming {claim.folder} after epoch {len(checkpoint.saved['history/train_loss'])}."
    return f"{claim.folder} holds no trained state, so the run starts from the beginning."


def _refuse_too_large(config: Config, dataset: Dataset) -> None:
    """The exact solvers of the MSE expand one block of rows at a time, as does streamed descent."""
    is_streamed, is_exact = dataset.selection.is_streamed, config.train.solver == "exact"
    holds_rows = config.model.loss != "mse" if is_exact else not is_streamed
    is_expanded = dataset.width > len(dataset.selection.features)
    rows = dataset.counts["train"]
    if holds_rows and (is_expanded or is_streamed) and rows * dataset.width > MOST_EXPANDED_CELLS:
        streaming = " data.stream=true" * bool(config.data.path and not is_streamed)
        way_out = f"train.solver=descent{streaming}" if config.data.path else None
        raise InputError(
            f"{rows:,} rows of {dataset.width:,} terms are {rows * dataset.width:,} values to hold "
            f"in memory, and the limit is {MOST_EXPANDED_CELLS:,}. Choose fewer terms, or use "
            f"{way_out or 'train.solver=exact model.loss=mse'}"
        )
