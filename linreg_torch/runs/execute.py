"""Carry out a config, from the table to the run folder. Every door to a run leads here."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from linreg_torch.data.dataset import Dataset
from linreg_torch.data.options import DataOptions, ReadOptions
from linreg_torch.data.sources import open_source
from linreg_torch.errors import counted
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.solver import choose_solver
from linreg_torch.metrics import score
from linreg_torch.runs import folder as files
from linreg_torch.runs.config import Config
from linreg_torch.runs.progress import progress_bar
from linreg_torch.runs.run import Run
from linreg_torch.runs.saved import Dependencies, SavedModel
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.findings import redundant_columns

FLAG_NOTES = {
    "unseen": "a level unseen in training, which takes the average effect",
    "dependency": "values that break a dependency between training columns",
}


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
    source = open_source(config.data, config.seed, table)
    dataset = Dataset(source, config.data, config.split, config.seed, config.model.intercept)
    del source  # the cells as text take several times the memory of the numbers
    for note in dataset.selection.notes:
        tell(note)
    validation = dataset.rows("validation") if dataset.counts["validation"] else None
    model, terms = config.model, dataset.encoder.terms
    problem = Problem(dataset.rows("train"), terms, model.intercept, model.loss, validation)
    solver = choose_solver(config.train.solver, problem, config.train, config)
    redundancy = redundant_columns(problem.optimum, terms)

    files.check_free(out, overwrite)  # again, since reading may have taken long
    name = [Path(dataset.name).stem, dataset.target, solver.name]
    with (
        files.run_folder(out, name) as (work, folder),
        _open_board(work, solver.copies, config) as board,
    ):
        with progress_bar(config.train.epochs, progress and solver.name != "exact") as on_epoch:
            outcome = solver.run(board, on_epoch)
        saved = outcome.line and _saved_model(dataset, problem, outcome.line, config.data)
        metrics, flagged = _evaluate(dataset, saved) if saved else ({}, [])
        findings = [finding for finding in (outcome.finding, redundancy) if finding]
        facts, notes = solver.facts(outcome), dataset.selection.notes + flagged
        run = Run(config, folder, dataset, saved, outcome.history, facts, metrics, findings, notes)
        if work and board:
            _write_results(work, board, run)
    for note in flagged:
        tell(note)
    return run


@contextmanager
def _open_board(folder: Path | None, copies: list[str], config: Config) -> Iterator[Board | None]:
    """Start a run's files. The config comes first, since it marks the folder as a run."""
    if folder is None:
        yield None
        return
    text = config.to_yaml()
    files.write_atomically(folder / files.CONFIG, (files.CONFIG_HEADING + text).encode())
    with Board(folder, copies) as board:
        board.text("config", text)
        yield board


def _saved_model(dataset: Dataset, problem: Problem, line: Line, data: DataOptions) -> SavedModel:
    return SavedModel(
        target=dataset.target,
        encoder=dataset.encoder,
        line=problem.optimum.without_redundant(line),
        has_intercept=problem.intercept,
        dependencies=Dependencies.of(problem.optimum),
        # Declared spellings carry over to new files. Their layout may differ, and is found afresh.
        reading=ReadOptions(na_values=data.na_values, decimal=data.decimal),
        decimal_commas=dataset.decimal_commas,
    )


def _evaluate(dataset: Dataset, model: SavedModel) -> tuple[dict[str, Any], list[str]]:
    """Each part's metrics, and notes on held-out rows that training did not prepare for."""
    flagged = Counter[str]()

    def scored_blocks(part: str) -> Any:
        for columns, y, weight in dataset.columns(part):
            x = model.encoder.encode(columns)
            flags = [] if part == "train" else list(model.flags(columns, x))
            for kind in FLAG_NOTES:
                rows = [flag.rows for flag in flags if flag.kind == kind]
                flagged[kind] += int(np.any(rows, axis=0).sum())
            yield model.line.predict(x)[:, 0], y, weight

    parts = [part for part, size in dataset.split.sizes.items() if size]
    scores = {part: score(scored_blocks(part), model.has_intercept) for part in parts}
    notes = [
        f"Found {counted(count, 'held-out row')} with {FLAG_NOTES[kind]}."
        for kind, count in flagged.items()
        if count
    ]
    return {part: asdict(scored) for part, scored in scores.items() if scored}, notes


def _write_results(folder: Path, board: Board, run: Run) -> None:
    chosen = ("solver", "optimizer", "lr", "schedule", "scaling", "batch_size", "epochs")
    settings = {key: run.training[key] for key in chosen if run.training.get(key) is not None}
    settings |= {"data": run.dataset.name, "target": run.dataset.target, "status": run.status}
    metrics = {
        f"result/{part}_{name}": scores[name]
        for part, scores in run.metrics.items()
        for name in ("rmse", "r2")
    }
    board.hparams((run.folder or folder).name, settings | {"seed": run.config.seed}, metrics)
    if run.saved:
        files.write_atomically(folder / files.MODEL, run.saved.to_bytes())
    files.write_atomically(folder / files.RESULT, run.to_json().encode())
