"""Settle whether a column's decimal mark is the point or the comma."""

import polars as pl

from linreg_torch.errors import InputError
from linreg_torch.reading.numbers import decimal_marks, looks_grouped, proved_marks, to_numbers
from linreg_torch.reading.options import Form
from linreg_torch.reading.table import Table

BOTH = {"point", "comma"}
EVIDENCE_CELLS = 1000  # of each column, to settle another that could be read two ways


def file_marks(table: Table) -> set[str]:
    """The marks that the table's columns prove, or the one that is declared."""
    request = table.request
    if request.options.decimal != "auto":
        return {request.options.decimal}
    if table.marks is None:
        texts = [c for name, c in table.columns.items() if c.is_text and request.heeds(name)]
        heads = [part.head(EVIDENCE_CELLS) for c in texts for part in (c.series, c.words)]
        table.marks = table.sampled_marks | (proved_marks(pl.concat(heads)) if heads else set())
    return table.marks


def possible_marks(table: Table, name: str, known: Form | None) -> set[str]:
    """For a column that proves none itself. Empty where there is no reason to doubt a point."""
    marks, precedent, separator = file_marks(table), table.request.precedent, table.separator
    if table.request.options.decimal != "auto":
        return marks
    trained = set(precedent.marks if precedent else ())
    if precedent and trained and precedent.separator == separator and marks <= trained:
        as_trained = {known.decimal} if known and known.decimal else trained
        other = "." if as_trained == {"comma"} else ","
        is_news = separator != "," and not (known and known.has_thousands)
        has_other = is_news and table.columns[name].text.str.contains(other, literal=True).any()
        return BOTH if has_other else as_trained
    # Another column is no proof against this one's own looks.
    is_grouped = looks_grouped(table.columns[name].text.head(EVIDENCE_CELLS))
    if is_grouped and separator not in (",", None):
        return marks if marks == {"comma"} else BOTH
    if marks == {"comma"} and separator != ";" and not is_grouped:
        return BOTH if table.columns[name].text.str.contains(r"\d\.\d").any() else marks
    # Semicolons are the sign of a country where 1.200 may well be twelve hundred.
    return marks or (BOTH if separator == ";" or "comma" in trained else set())


def decimal_mark(table: Table, name: str, bare: pl.Series, possible: set[str]) -> str:
    own = decimal_marks(bare) if table.request.options.decimal == "auto" else set()
    marks = own or possible
    if len(marks) == 1:
        return min(marks)
    if own:  # both marks are proved, so the rarer one's cells will be named as stray
        return min(sorted(own), key=lambda mark: to_numbers(bare, mark).null_count())
    # Where commas part the cells and nothing speaks against it, they are not the decimal mark.
    is_unsure = (
        bare.str.contains("[.,]" if marks else ",") & to_numbers(bare, "point").is_not_null()
    )
    if (table.separator == "," and not marks) or not is_unsure.any():
        return "point"
    row = table.columns[name].spellings.first_row(is_unsure.fill_null(False))
    raise InputError(
        f"{table.place(row, name)}: the mark in {table.columns[name].text[row].strip()!r} may "
        "stand for decimals or for thousands. Use data.decimal=comma or data.decimal=point"
    )
