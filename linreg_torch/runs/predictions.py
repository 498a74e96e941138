"""A saved model's predictions as CSV, with metrics where the rows hold the target."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.metrics import Errors
from linreg_torch.reading.files import matching, several_files, user_path
from linreg_torch.reading.numbers import looks_numeric
from linreg_torch.reading.options import ReadOptions
from linreg_torch.reading.table import Table
from linreg_torch.reading.values import read_numbers
from linreg_torch.report.tables import aligned, metric_cells
from linreg_torch.runs.config import load_config
from linreg_torch.runs.saved import SavedModel
from linreg_torch.wording import counted

SPOILS_INTERVALS = {
    "binary_target",
    "nonlinearity",
    "influential_points",
    "autocorrelation",
    "heteroscedasticity",
    "non_normal",
}


def read_rows(model: SavedModel, arguments: Sequence[str]) -> Iterator[Table]:
    """Files, or one row given as `name=value` pairs. Overrides of reading keys may follow."""
    keys = [f"data.{key}" for key in ReadOptions.model_fields]
    overrides = [argument for argument in arguments if argument.partition("=")[0] in keys]
    reading = load_config({"data": model.reading.model_dump()}, overrides).data
    declared = [*dict.fromkeys(model.reading.na_values + reading.na_values)]
    reading = reading.model_copy(update={"na_values": declared})
    given = [argument for argument in arguments if argument not in overrides]
    if given and (
        "=" not in given[0] or os.path.lexists(given[0]) or matching(user_path(given[0]))
    ):
        if len(given) > 1:
            advice = several_files(given[1]) or f" These can: {', '.join(keys)}."
            raise InputError(f"{given[1]!r} cannot follow a file.{advice}")
        return model.tables(given[0], reading)
    row = {}
    for argument in given or arguments:
        name, equals, value = argument.partition("=")
        if not equals or name in row:
            raise InputError(f"Cannot use {argument!r}. Give each column once, as name=value.")
        row[name] = value
    return model.tables(row, reading, "the command line")


@dataclass
class PredictionWriter:
    """One row for each row of the tables, in order. `remarks` are then for standard error."""

    model: SavedModel
    keep: Sequence[str]
    interval: str | None
    level: float
    has_residuals: bool | None = None  # settled by the first table
    is_scored: bool = True
    errors: Errors = field(default_factory=Errors)
    flagged: int = 0
    seen: Table | None = None  # the notes of them all
    doubts: list[str] = field(default_factory=list)

    def csv(self, tables: Iterable[Table]) -> Iterator[bytes]:
        for number, table in enumerate(tables):
            ours, kept = self._columns(table), dict[str, pl.Series]()
            for name in dict.fromkeys(table.require(name, "--keep") for name in self.keep):
                heading = _inert(pl.Series([name]))[0]
                while heading in ours or heading in kept:
                    heading = f"input_{heading}"
                kept[heading] = _inert(table.cells(name).text)
            yield pl.DataFrame(kept | ours).write_csv(include_header=not number).encode()

    @property
    def remarks(self) -> list[str]:
        assert self.seen is not None
        remarks = list(dict.fromkeys(self.seen.notes + self.seen.omissions + self.doubts))
        if self.is_scored and (scores := self.errors.scores(centred := self.model.has_intercept)):
            rows = {"scored": self.errors.rows}
            remarks.append(aligned(metric_cells({"scored": scores}, rows, centred)))
        if self.flagged:
            remarks.append(f"Flagged {counted(self.flagged, 'row')} in the note column.")
        return remarks

    def _columns(self, table: Table) -> dict[str, pl.Series]:
        prediction, bounds, notes = self.model.predict_fully(table, self.interval, self.level)
        if self.seen is None:
            self.seen = Table(table.source, table.lines, table.request)
        self.seen.take_notes(table)
        ours = {"prediction": pl.Series(prediction)}
        if self.interval is not None:
            ours |= {"lower": pl.Series(bounds[0]), "upper": pl.Series(bounds[1])}
            self.doubts += _doubts(self.model, table, self.interval)
        y = self._targets(table)
        self.has_residuals = y is not None if self.has_residuals is None else self.has_residuals
        if y is not None and not self.has_residuals:
            self.doubts.append(f"Not scored: the first rows have no {self.model.target!r}.")
        if self.has_residuals:
            y = np.full(len(table), np.nan) if y is None else y
            ours["residual"], known = pl.Series(y - prediction, nan_to_null=True), ~np.isnan(y)
            self.errors += Errors.of(prediction[known], y[known], None)
        ours["note"] = pl.Series(notes, dtype=pl.String).replace("", None)
        self.flagged += ours["note"].count()
        return ours

    def _targets(self, table: Table) -> np.ndarray | None:
        """Predictions need none, so a fault among them only costs the residuals."""
        try:
            name = self.is_scored and table.find(self.model.target)
            return read_numbers(table, name, self.model.precedent.target).array if name else None
        except InputError as error:
            self.doubts.append(f"Not scored. {error}")
            self.is_scored = False
            return None


def _doubts(model: SavedModel, table: Table, interval: str) -> list[str]:
    assert model.inference
    remarks = list(model.inference.notes)
    if codes := [f.code for f in model.findings or [] if f.code in SPOILS_INTERVALS]:
        remarks.append(f"The intervals may mislead. Training found: {', '.join(codes)}.")
    weighting = model.inference.weighting
    if weighting and interval == "prediction" and not table.find(weighting[0]):
        remarks.append(f"With no {weighting[0]!r}, the intervals are for rows of average weight.")
    return remarks


def _inert(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = cells.str.contains(r"(?s)^\s*[=+@\-\uff1d\uff0b\uff0d\uff20].") & ~looks_numeric(
        cells.str.strip_chars()
    )
    return ("'" + cells).zip_with(formula.fill_null(False), cells)
