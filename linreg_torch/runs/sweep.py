"""Run a grid of configs on rows that are read once and split once."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from linreg_torch.data.sources import Source, open_source
from linreg_torch.errors import InputError
from linreg_torch.runs import folder as files
from linreg_torch.runs.config import Config
from linreg_torch.runs.execute import PARTS, Job
from linreg_torch.runs.grid import Point
from linreg_torch.runs.ranking import Member, Sweep
from linreg_torch.runs.record import add_test_scores
from linreg_torch.runs.scoring import scored

# These choose among the columns and rows of a table that has been read.
CHOOSING_KEYS = {"features", "drop", "categorical", "weight", "missing", "require", "keep_values"}


def run_sweep(
    points: list[Point], table: Any, out: Path | bool, overwrite: bool, tell: Callable[[str], None]
) -> Sweep:
    files.check_free(out, overwrite, "sweep")
    jobs = _jobs(points, table)
    for note in dict.fromkeys(note for job in jobs for note in job.dataset.selection.notes):
        tell(note)
    part = _part_to_rank_on(points, jobs)
    groups = _groups(jobs, part)
    members = [
        Member(point, point.folder_name(i + 1, len(points)), groups[i], part)
        for i, point in enumerate(points)
    ]

    files.check_free(out, overwrite, "sweep")
    dataset = jobs[0].dataset
    with files.run_folder(out, [Path(dataset.name).stem, dataset.target, "sweep"]) as (
        work,
        folder,
    ):
        _write(work, Sweep(folder, members))  # marks the folder as a sweep, however this one ends
        for i, (job, member) in enumerate(zip(jobs, members, strict=True)):
            job = replace(job, parts=PARTS[:2], hparams=_hparams(member.point, points))
            try:
                run = job.run(work / member.name if work else False)
                members[i] = replace(
                    member, run=replace(run, folder=folder and folder / member.name)
                )
            except InputError as error:  # one corner of a grid may combine settings that clash
                members[i] = replace(member, refusal=str(error))
            tell(f"[{i + 1}/{len(members)}] {member.point}: {members[i].progress}")
        if all(member.refusal for member in members):
            raise InputError(f"No member of the sweep can run. {members[0].refusal}")

        if (best := Sweep(folder, members).best) and best.run:
            winner = scored(best.run, PARTS)
            members[members.index(best)] = replace(best, run=winner)
            if work:
                add_test_scores(work / best.name, winner)
        _write(work, sweep := Sweep(folder, members))
    return sweep


def _jobs(points: list[Point], table: Any) -> list[Job]:
    sources: dict[str, Source] = {}
    shared: dict[str, Job] = {}

    def job_of(config: Config) -> Job:
        data = config.data.model_copy(update={"seed": config.data_seed})
        reading = data.model_dump_json(
            exclude=CHOOSING_KEYS | (set() if data.synthetic else {"seed"})
        )
        if reading not in sources:
            sources[reading] = open_source(data, config.data_seed, table)
        rows = repr((data, config.split, config.model.intercept, config.model.loss))
        if rows not in shared:
            shared[rows] = Job.of(sources[reading], config)
        return replace(shared[rows], config=config)

    jobs = [job_of(point.config) for point in points]
    # A row that one set of features cannot use is left out for all, or their splits would differ.
    costs = [job.dataset.selection.costly for job in jobs]
    if (
        len(sources) == 1
        and "data.missing" not in points[0].values
        and costs.count(costs[0]) < len(costs)
    ):
        jobs = [
            job_of(_requiring(job.config, [name for names in costs for name in names]))
            for job in jobs
        ]
    return jobs


def _requiring(config: Config, columns: list[str]) -> Config:
    require = list(dict.fromkeys(config.data.require + columns))
    return config.model_copy(update={"data": config.data.model_copy(update={"require": require})})


def _part_to_rank_on(points: list[Point], jobs: list[Job]) -> str:
    if all(job.problem.validation_summary for job in jobs):
        return "validation"
    # Members that differ only in how they descend have one optimum, and nearer is better.
    only_descent = all(key.startswith("train.") or "." not in key for key in points[0].values)
    if only_descent and not any(job.config.model.hidden for job in jobs):
        return "train"
    raise InputError(
        "A sweep ranks models on validation rows, and there are none. On its training rows the "
        "largest model would always win. Use split.validation=0.2"
    )


def _groups(jobs: list[Job], part: str) -> list[int]:
    """Members can be compared only if they are scored on the same targets and weights."""
    numbers: dict[bytes, int] = {}
    groups: dict[int, int] = {}
    for dataset in {id(job.dataset): job.dataset for job in jobs}.values():
        targets, weights = hashlib.sha256(), hashlib.sha256()
        for _, y, weight in dataset.columns(part):
            targets.update(y.tobytes())
            weights.update(b"" if weight is None else weight.astype("float32").tobytes())
        groups[id(dataset)] = numbers.setdefault(targets.digest() + weights.digest(), len(numbers))
    return [groups[id(job.dataset)] for job in jobs]


def _hparams(point: Point, points: list[Point]) -> dict[str, Any]:
    """A column is numeric only if all its values are, since TensorBoard gives it one type."""
    return {
        key: value if all(type(p.values[key]) in (int, float) for p in points) else point.texts[key]
        for key, value in point.values.items()
    }


def _write(folder: Path | None, sweep: Sweep) -> None:
    if folder:
        files.write_atomically(folder / files.SWEEP, sweep.to_json().encode())
