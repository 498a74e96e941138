"""Write a run's files: the config first, the logs while it trains, and the result last."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from linreg_torch.data.dataset import Dataset
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.history import Checkpoints
from linreg_torch.fitting.logs import EXACT
from linreg_torch.runs import folder as files
from linreg_torch.runs.checkpoint import Checkpoint, Follower
from linreg_torch.runs.config import Config
from linreg_torch.runs.destination import Claim
from linreg_torch.runs.model_file import to_bytes
from linreg_torch.runs.run import Run
from linreg_torch.stats.survey import Survey

CHARTED_CHOICES = ("solver", "optimizer", "lr", "schedule", "scaling", "batch_size", "epochs")
CHARTED_COSTS = ("loss", "l1", "l2")


@contextmanager
def recording(
    claim: Claim, logs: list[str], config: Config, dataset: Dataset
) -> Iterator[tuple[Board | None, Checkpoints | None]]:
    """Only the leader has a folder. The others keep step with it, and keep nothing."""
    if (team := dataset.team).size > 1:
        _ = dataset.selection.fingerprint  # which needs every share
    if not team.leads:
        yield Board(None, logs), Follower(team.from_leader())
    elif claim.work:
        with _recording(claim, claim.work, logs, config, dataset) as checkpoint:
            team.from_leader(checkpoint.saved)
            yield checkpoint.board, checkpoint
    else:
        yield None, None


@contextmanager
def _recording(
    claim: Claim, folder: Path, logs: list[str], config: Config, dataset: Dataset
) -> Iterator[Checkpoint]:
    """The config comes first, since it marks the folder as a run."""
    checkpoint, text = Checkpoint.fresh(folder, config, dataset), config.to_yaml()
    if claim.is_resumed and not files.unfinished(claim.folder or folder):
        checkpoint.refuse_finished()
    if claim.is_resumed:
        checkpoint.resume()
    else:
        files.write_atomically(folder / files.CONFIG, (files.CONFIG_HEADING + text).encode())
    if not checkpoint.saved:
        checkpoint.save({})  # what it will take to tell whether the data has changed
    with Board(folder, logs) as checkpoint.board:
        if not checkpoint.saved:
            checkpoint.board.text("config", text)
        yield checkpoint


def write_results(
    folder: Path | None, board: Board, run: Run, hparams: Mapping[str, Any], survey: Survey | None
) -> None:
    if folder is None:  # the leader's report needs this process's rows
        return _write_report(None, run, survey)
    keys = CHARTED_CHOICES + CHARTED_COSTS
    settings = {key: run.training[key] for key in keys if run.training.get(key) is not None}
    settings |= {"data": run.dataset.name, "target": run.dataset.target}
    settings |= {"seed": run.config.seed, "hidden": str(run.config.model.hidden)}
    # A sweep's members log only what differs, so that those columns are the ones on show.
    # Two sweeps may each have a member of one name, and TensorBoard would merge them.
    trial = "/".join((run.folder or folder).parts[-2 if hparams else -1 :])
    board.hparams(trial, {**(hparams or settings), "status": run.condition}, _final_scores(run))
    if search := run.cross_validation:
        for step, (l1, l2, loss) in enumerate(zip(search.l1, search.l2, search.loss, strict=True)):
            tried = {"loss": loss, "l1": l1 or None, "l2": l2 or None}
            board.scalars(board.kept, step, {f"cross_validation/{k}": v for k, v in tried.items()})
    _write_files(folder, board, run, survey, with_report=not hparams)


def write_conclusion(folder: Path, run: Run, survey: Survey | None) -> None:
    """Bring the files of a sweep's winner up to date."""
    scores = {tag: value for tag, value in _final_scores(run).items() if "/test_" in tag}
    with Board(folder, [next(iter(run.history.copies), EXACT)]) as board:
        board.scalars(board.kept, 0, scores)
        _write_files(folder, board, run, survey, with_report=True)


def _write_files(
    folder: Path, board: Board, run: Run, survey: Survey | None, with_report: bool
) -> None:
    if run.saved:
        files.write_atomically(folder / files.MODEL, to_bytes(run.saved))
    if with_report:
        _write_report(folder, run, survey, board)
    board.flush()
    files.write_atomically(folder / files.RESULT, run.to_json().encode())


def _write_report(
    folder: Path | None, run: Run, survey: Survey | None, board: Board | None = None
) -> None:
    if not run.config.report:
        return
    from linreg_torch.runs.reporting import Exhibits  # matplotlib takes a while to load

    exhibits = Exhibits(run, survey)
    page = exhibits.page()
    if folder:
        files.write_atomically(folder / files.REPORT, page.html().encode())
    if board:
        for name, png in exhibits.pictures().items():
            board.image(f"plots/{name}", png)


def _final_scores(run: Run) -> dict[str, float | None]:
    return {
        f"result/{part}_{name}": scores[name]
        for part, scores in run.metrics.items()
        for name in ("rmse", "mae", "quantile_loss", "r2")
        if name in scores
    }
