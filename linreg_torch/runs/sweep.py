"""Run a grid of configs, rank them, and score the winner."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from linreg_torch.errors import InputError
from linreg_torch.runs import folder as files
from linreg_torch.runs.destination import Destination
from linreg_torch.runs.execute import PARTS, Job, concluded
from linreg_torch.runs.grid import Point
from linreg_torch.runs.ranking import Member, Sweep
from linreg_torch.runs.record import write_conclusion
from linreg_torch.runs.sharing import contests, shared_jobs
from linreg_torch.solvers.options import MachineOptions


def run_sweep(
    points: list[Point], table: Any, out: Path | bool, overwrite: bool, tell: Callable[[str], None]
) -> Sweep:
    names = [point.folder_name(number, len(points)) for number, point in enumerate(points, 1)]
    destination = Destination(out, overwrite, members=names)
    destination.prepare()
    jobs = shared_jobs([point.config for point in points], table)
    for note in dict.fromkeys(note for job in jobs for note in job.dataset.selection.notes):
        tell(note)
    part = _part_to_rank_on(points, jobs)
    each_member = zip(points, names, contests(jobs, part), _metrics_to_rank_by(jobs), strict=True)
    members = [Member(point, name, group, part, by) for point, name, group, by in each_member]

    title = [Path(jobs[0].dataset.name).stem, jobs[0].dataset.target, "sweep"]
    with destination.claim(title) as (work, folder, _):
        _write(work, Sweep(folder, members))  # marks the folder as a sweep, however this one ends
        try:
            for i, job in enumerate(jobs):
                job = replace(job, hparams=_hparams(points[i], points))
                members[i] = _run_member(members[i], job, work, folder)
                tell(f"[{i + 1}/{len(members)}] {points[i]}: {members[i].progress}")
            ranking = Sweep(folder, members)
            for leader in ranking.leaders:
                parts = PARTS if leader is ranking.best else PARTS[:2]
                members[members.index(leader)] = _concluded(leader, parts, work)
        finally:
            _write(work, sweep := Sweep(folder, members))
        if all(member.refusal for member in members):
            if work:  # frees the folder for the corrected command
                (work / files.SWEEP).unlink()
            raise InputError(f"No member of the sweep can run. {members[0].refusal}")
    return sweep


def _run_member(member: Member, job: Job, work: Path | None, folder: Path | None) -> Member:
    try:
        run = job.run(Destination(work / member.name if work else False))
    except InputError as error:  # one corner of a grid may combine settings that clash
        return replace(member, refusal=str(error))
    return replace(member, run=replace(run, folder=folder and folder / member.name))


def _concluded(member: Member, parts: tuple[str, ...], work: Path | None) -> Member:
    if member.run is None:
        return member
    run, survey = concluded(member.run, parts)
    if work:
        write_conclusion(work / member.name, run, survey)
    return replace(member, run=run)


def _part_to_rank_on(points: list[Point], jobs: list[Job]) -> str:
    if all(job.problem.held_out for job in jobs):
        return "validation"
    # Members that differ only in how they descend have one optimum, and nearer is better.
    sections = {key.partition(".")[0] for key in points[0].values}
    only_descent = sections <= {"train", *MachineOptions.model_fields}
    if only_descent and not any(job.config.model.hidden for job in jobs):
        return "train"
    raise InputError(
        "A sweep ranks models on validation rows, and there are none. On its training rows the "
        "largest model would always win. Use split.validation=0.2"
    )


def _metrics_to_rank_by(jobs: list[Job]) -> list[str]:
    """RMSE would hand the win to whichever member was pulled furthest by the outliers."""
    models = [job.config.model for job in jobs]
    usual = "rmse" if all(model.loss == "mse" for model in models) else "mae"
    return [usual if model.quantile == 0.5 else "quantile_loss" for model in models]


def _hparams(point: Point, points: list[Point]) -> dict[str, Any]:
    """A column is numeric only if all its values are, since TensorBoard gives it one type."""
    return {
        key: value if all(type(p.values[key]) in (int, float) for p in points) else point.texts[key]
        for key, value in point.values.items()
    }


def _write(folder: Path | None, sweep: Sweep) -> None:
    if folder:
        files.write_atomically(folder / files.SWEEP, sweep.to_json().encode())
