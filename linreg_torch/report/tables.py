"""Tables as rows of text, for a terminal or a page. The first row holds the headings."""

import math
import unicodedata
from collections.abc import Mapping

from linreg_torch.wording import figure

METRICS = {"mse": "MSE", "rmse": "RMSE", "mae": "MAE", "quantile_loss": "quantile loss"}

TextTable = list[list[str]]


def metric_cells(
    metrics: Mapping[str, Mapping[str, float | None]], rows: Mapping[str, int], centred: bool
) -> TextTable:
    names = [name for name in METRICS if all(name in scores for scores in metrics.values())]
    table = [["", "rows", *(METRICS[name] for name in names), r2_heading(centred)]]
    for part, scores in metrics.items():
        table.append([part, f"{rows[part]:,}", *(metric_cell(scores, n) for n in (*names, "r2"))])
    return table


def r2_heading(centred: bool) -> str:
    return "R2" if centred else "R2 (about 0)"


def metric_cell(scores: Mapping[str, float | None], name: str) -> str:
    if (value := scores[name]) is None or not math.isfinite(value):
        return "undefined"
    return f"{round(value, 4) + 0:.4f}" if name == "r2" and value > -1e6 else figure(value)


def aligned(table: TextTable) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
