"""Make a grid's jobs from rows that are read once, split once and held once."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from linreg_torch.data.dataset import Dataset
from linreg_torch.data.sources import Source, open_source
from linreg_torch.errors import InputError
from linreg_torch.reading.spool import Stored
from linreg_torch.runs.config import Config
from linreg_torch.runs.execute import Job

# These choose among the columns and rows of a table that has been read.
CHOOSING_KEYS = {"features", "drop", "categorical", "weight", "missing", "require", "keep_values"}


def shared_jobs(configs: list[Config], table: Any) -> list[Job]:
    store = _Store(table)
    tables = {(store.reading_key(config), config.data.missing) for config in configs}
    choices = {repr((config.data.features, config.data.drop)): config for config in configs}
    if len(tables) == 1 and len(choices) > 1:
        configs = _on_common_rows(configs, list(choices.values()), store)
    return [store.job(config) for config in configs]


def contests(jobs: list[Job], part: str) -> list[int]:
    """A number for each job. Equal ones have the same rows, targets, weights and quantile."""
    datasets = {id(job.dataset): job.dataset for job in jobs}
    prints = {key: _fingerprint(dataset, part) for key, dataset in datasets.items()}
    aims = [(prints[id(job.dataset)], job.config.model.quantile) for job in jobs]
    distinct = list(dict.fromkeys(aims))
    return [distinct.index(aim) for aim in aims]


class _Store:
    def __init__(self, table: Any) -> None:
        self.table = table
        self.sources: dict[str, Source] = {}
        self.jobs: dict[str, Job] = {}
        self.columns: dict[tuple[Any, ...], Any] = {}

    def reading_key(self, config: Config) -> str:
        seed = config.data_seed if config.data.synthetic else None
        return repr((config.data.model_dump(exclude=CHOOSING_KEYS | {"seed"}), seed))

    def fresh_job(self, config: Config) -> Job:
        source = self.sources.get(key := self.reading_key(config))
        if not (source and source.table.keeps_text_of(config.data.categorical)):
            self.sources[key] = open_source(config.data, config.data_seed, self.table)
        return Job.of(self.sources[key], config)

    def job(self, config: Config) -> Job:
        encoding = (config.terms, config.centres_terms, config.model.intercept)
        key = repr((config.data, config.data_seed, config.split, encoding))
        if key not in self.jobs:
            job = self.jobs[key] = self.fresh_job(config)
            selection = job.dataset.selection
            rows = (self.reading_key(config), _digest(selection.lines.parts))
            for name, column in selection.features.items():  # dropping rows made each a copy
                selection.features[name] = self.columns.setdefault(
                    (rows, name, column.levels is None), column
                )
        return replace(self.jobs[key], config=config)


def _on_common_rows(configs: list[Config], choices: list[Config], store: _Store) -> list[Config]:
    """Rows that one set of features cannot use are left out for all, or the splits would differ."""
    selections = (store.fresh_job(config).dataset.selection for config in choices)
    costs = [(selection.costly, selection.count) for selection in selections]
    if all(columns == costs[0][0] for columns, _ in costs):
        return configs
    costly = [name for columns, _ in costs for name in columns]
    common = [_with(c, require=list(dict.fromkeys(c.data.require + costly))) for c in configs]
    if configs[0].data.missing != "auto":
        return common
    try:
        left = store.fresh_job(common[0]).dataset.selection.count
    except InputError:  # no row is left at all
        left = 0
    # As in a single run, auto would sooner fill the gaps than lose half of the rows.
    keeps_half = 2 * left >= max(count for _, count in costs)
    agrees = keeps_half and len({store.job(c).dataset.selection.count for c in common}) == 1
    return common if agrees else [_with(config, missing="impute") for config in configs]


def _with(config: Config, **data: Any) -> Config:
    return config.model_copy(update={"data": config.data.model_copy(update=data)})


def _fingerprint(dataset: Dataset, part: str) -> bytes:
    selection = dataset.selection
    strips = filter(None, (selection.lines, selection.y, selection.weight))
    return b"".join(_digest(block for (block,) in dataset.values(part, s)) for s in strips)


def _digest(arrays: Iterable[Stored]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array[:].tobytes())
    return digest.digest()
