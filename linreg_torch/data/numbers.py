"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, $1,234, (12), 45%, TRUE."""

import polars as pl

# Spellings of "missing", in lower case. The second kind can be an honest level of a category.
ALWAYS_MISSING = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n"})
SOMETIMES_MISSING = frozenset(
    {"na", "n.a.", "none", "nil", "missing", ".", "..", "-", "--", "\u2013", "\u2014"}
)

_SIGNS = r"\s*[$€£¥₹%]\s*"
_GROUP_MARK = "[ '\u00a0\u202f\u2019]"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal mark, then the thousands mark


def _pattern(decimal: str) -> str:
    point, group = _MARKS[decimal]
    grouped = rf"[1-9]\d{{0,2}}(({group}\d\d)*({group}\d{{3}})+|({_GROUP_MARK}\d{{3}})+)"
    number = rf"^[+-]?(({grouped}|\d+)({point}\d*)?|{point}\d+)(e[+-]?\d+)?$"
    return number.replace(r"\d", "[0-9]")  # the digits of every script are slow to compile


def _bare(cells: pl.Series) -> pl.Series:
    """Lower-case cells without currency or percent signs, and with a plain minus."""
    cells = cells.str.replace(r"^[$€£¥₹]\s*-$|^-\s*[$€£¥₹]$", "0")  # an accountant's zero
    cells = cells.str.to_lowercase().str.replace_all(_SIGNS, "").str.replace("\u2212", "-")
    return cells.str.replace(r"^\((.*)\)$", "-$1").replace({"true": "1", "false": "0"})


def to_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Float64 values of stripped cells, and null for each that is not a number."""
    cells = _bare(cells)
    digits = cells.str.replace_all(f"{_MARKS[decimal][1]}|{_GROUP_MARK}", "").str.replace(",", ".")
    valid = cells.str.contains(_pattern(decimal)).fill_null(False)
    return digits.cast(pl.Float64, strict=False).set(~valid, None)


def decimal_marks(cells: pl.Series) -> set[str]:
    """The marks that some cell proves: 1.5 proves `point`, 1,5 `comma`, and 1,234 neither."""
    cells = _bare(cells)
    point, comma = (cells.str.contains(_pattern(mark)) for mark in _MARKS)
    proofs = {"point": point & ~comma, "comma": comma & ~point}
    return {mark for mark, proof in proofs.items() if proof.any()}


def looks_numeric(cells: pl.Series) -> pl.Series:
    return _bare(cells).str.contains("|".join(map(_pattern, _MARKS)))
