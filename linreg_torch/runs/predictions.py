"""A saved model's predictions as CSV, with metrics where the rows hold the target."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from linreg_torch.errors import InputError, counted
from linreg_torch.metrics import score
from linreg_torch.reading.numbers import looks_numeric
from linreg_torch.reading.options import ReadOptions
from linreg_torch.reading.table import Table
from linreg_torch.reading.values import read_numbers
from linreg_torch.report.tables import aligned, metric_cells
from linreg_torch.runs.config import load_config
from linreg_torch.runs.saved import SavedModel

SPOILS_INTERVALS = {
    "binary_target",
    "nonlinearity",
    "influential_points",
    "autocorrelation",
    "heteroscedasticity",
    "non_normal",
}


def read_rows(model: SavedModel, arguments: Sequence[str]) -> Table:
    """A file, or one row given as `name=value` pairs. Overrides of reading keys may follow."""
    keys = [f"data.{key}" for key in ReadOptions.model_fields]
    overrides = [argument for argument in arguments if argument.partition("=")[0] in keys]
    reading = load_config({"data": model.reading.model_dump()}, overrides).data
    declared = [*dict.fromkeys(model.reading.na_values + reading.na_values)]
    reading = reading.model_copy(update={"na_values": declared})
    given = [argument for argument in arguments if argument not in overrides]
    if given and ("=" not in given[0] or os.path.lexists(given[0])):
        if len(given) > 1:
            raise InputError(f"{given[1]!r} cannot follow a file. These can: {', '.join(keys)}.")
        return model.table(given[0], reading)
    row = {}
    for argument in given or arguments:
        name, equals, value = argument.partition("=")
        if not equals or name in row:
            raise InputError(f"Cannot use {argument!r}. Give each column once, as name=value.")
        row[name] = value
    return model.table(row, reading, "the command line")


def prediction_csv(
    model: SavedModel, table: Table, keep: Sequence[str], interval: str | None, level: float
) -> tuple[bytes, list[str]]:
    """One row for each row of `table`, in order, and remarks for standard error."""
    prediction, bounds, notes = model.predict_fully(table, interval, level)
    ours, remarks = {"prediction": pl.Series(prediction)}, list(dict.fromkeys(table.notes))
    if interval is not None:
        ours |= {"lower": pl.Series(bounds[0]), "upper": pl.Series(bounds[1])}
        remarks += _doubts(model, table, interval)
    if (y := _targets(model, table, remarks)) is not None:
        ours["residual"] = pl.Series(y - prediction, nan_to_null=True)
        known = ~np.isnan(y)
        if scores := score([(prediction[known], y[known], None)], model.has_intercept):
            rows = {"scored": int(known.sum())}
            remarks.append(aligned(metric_cells({"scored": scores}, rows, model.has_intercept)))
    ours["note"] = pl.Series(notes, dtype=pl.String).replace("", None)
    if flagged := len(notes) - ours["note"].null_count():
        remarks.append(f"Flagged {counted(flagged, 'row')} in the note column.")

    kept: dict[str, pl.Series] = {}
    for name in dict.fromkeys(table.require(name, "--keep") for name in keep):
        heading = _inert(pl.Series([name]))[0]
        while heading in ours or heading in kept:
            heading = f"input_{heading}"
        kept[heading] = _inert(table.cells(name).text)
    return pl.DataFrame(kept | ours).write_csv().encode(), remarks


def _doubts(model: SavedModel, table: Table, interval: str) -> list[str]:
    assert model.inference
    remarks = list(model.inference.notes)
    if codes := [f.code for f in model.findings or [] if f.code in SPOILS_INTERVALS]:
        remarks.append(f"The intervals may mislead. Training found: {', '.join(codes)}.")
    weighting = model.inference.weighting
    if weighting and interval == "prediction" and not table.find(weighting[0]):
        remarks.append(f"With no {weighting[0]!r}, the intervals are for rows of average weight.")
    return remarks


def _targets(model: SavedModel, table: Table, remarks: list[str]) -> np.ndarray | None:
    """Predictions need none, so a fault among them only costs the residuals."""
    try:
        name = table.find(model.target)
        return read_numbers(table, name, model.precedent.target).array if name else None
    except InputError as error:
        remarks.append(f"Not scored. {error}")
        return None


def _inert(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = cells.str.contains(r"(?s)^\s*[=+@\-\uff1d\uff0b\uff0d\uff20].") & ~looks_numeric(
        cells.str.strip_chars()
    )
    return ("'" + cells).zip_with(formula.fill_null(False), cells)
