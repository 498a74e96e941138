"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, $1,234, (12), 45%, 3 kg, TRUE."""

import re
from collections.abc import Iterable

import polars as pl

# Spellings of "missing", in lower case. The second kind can be an honest level of a category.
SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
ALWAYS_MISSING = frozenset({"", "?", "n/a", "nan", "null", "<na>", "\\n", *SPREADSHEET_ERRORS})
SOMETIMES_MISSING = frozenset(
    {"na", "n.a.", "nat", "none", "nil", "missing", ".", "..", "-", "--", "\u2013", "\u2014"}
)
_ANY_MISSING = ALWAYS_MISSING | SOMETIMES_MISSING

LONGEST_NUMBER = 100  # characters; matching takes the square of that
_SYMBOL = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿₫₱]"
_CODE = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?|zł|Kč"
CURRENCY = rf"{_SYMBOL}|{_CODE}"
_BEFORE = rf"^([+-]?) *({_SYMBOL}|%|{_CODE}) *"
_LETTER = r"[^\x00-@\[-`{-\x7f]"
_AFTER = rf"([0-9.]) *(%|{CURRENCY}|{_LETTER}(?:{_LETTER}|[/ .]){{0,9}}|(?:m|cm|km|ft)[23])$"
_GROUP_MARK = "[ '\u00a0\u202f\u2019]"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # the decimal mark, then the thousands mark
_FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,+-%"}
_PLAIN_FORMS = _FULL_WIDTH | {"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " "}


def _pattern(decimal: str) -> str:
    point, group = _MARKS[decimal]
    grouped = rf"[1-9]\d{{0,2}}(({group}\d\d)*({group}\d{{3}})+|({_GROUP_MARK}\d{{3}})+)"
    number = rf"(({grouped}|\d+)({point}\d*)?|{point}\d+)([eE][+-]?\d+)?"
    return number.replace(r"\d", "[0-9]")  # the digits of every script are slow to compile


_SIGNS = "[-+(\u2212\u2013 \u00a0\u202f]*"
_NUMBER = (
    rf"^((?i:true|false)|({_SYMBOL}) *-|- *({_SYMBOL})|{_SIGNS}({_SYMBOL}|%|{_CODE})?{_SIGNS}"
    rf"({_pattern('point')}|{_pattern('comma')})[) \u00a0\u202f]*-? ?(%|{CURRENCY})?\)?)$"
)


def looks_numeric(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_NUMBER)


def kind_of_cell(cell: str) -> str:
    cell = cell.strip()
    if len(cell) <= LONGEST_NUMBER and re.match(_NUMBER, cell):
        return "number"
    return "missing" if cell.lower() in _ANY_MISSING else "word"


def looks_grouped(cells: Iterable[str | None]) -> bool:
    """Whether points can only be found as in 950, 1.200 and 12.500. Decimals are seldom so."""
    marked, has_plain = [], False
    for cell in filter(None, cells):
        if number := re.fullmatch(r"\D*([1-9]\d{0,2}(\.\d{3})?|0)\D*", cell):
            marked += [number[1]] * bool(number[2])
            has_plain |= not number[2]
        elif kind_of_cell(cell) != "missing":
            return False
    return bool(marked) and (has_plain or all(cell.endswith("0") for cell in marked))


def without_units(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Stripped cells as bare digits, marks and signs, and the unit that each has lost."""
    if not cells.str.contains("[^0-9.,+-]").any():
        return _leading_minus(cells), pl.repeat("", len(cells), eager=True)
    cells = cells.str.replace_many(_PLAIN_FORMS).str.replace(r"\(([^()]*)\)", "-$1")
    cells = cells.str.replace(rf"^({_SYMBOL}) *-$|^- *({_SYMBOL})$", "${1}0${2}")  # a ledger's zero
    cells = _leading_minus(cells)
    before, after = (cells.str.extract(side, 2).fill_null("") for side in (_BEFORE, _AFTER))
    bare = cells.str.replace(_BEFORE, "$1").str.replace(_AFTER, "$1").str.to_lowercase()
    after = after.str.replace("^([a-z]{3,})s$", "$1")  # 1 year, 2 years
    return bare.replace({"true": "1", "false": "0"}), before.str.strip_chars() + after


def _leading_minus(cells: pl.Series) -> pl.Series:
    """Accounting systems write -12.5 as 12.5-."""
    is_trailing = cells.str.contains("[0-9]-($| )").any()
    return cells.str.replace("^([^-]*[0-9])-($| )", "-$1$2") if is_trailing else cells


def to_numbers(bare: pl.Series, decimal: str) -> pl.Series:
    """Float64 values, and null for each cell that is not a number."""
    digits = bare.str.replace_all(f"{_MARKS[decimal][1]}|{_GROUP_MARK}", "")
    values = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(~_is_written_with(bare, decimal).fill_null(False), None)


def decimal_marks(bare: pl.Series) -> set[str]:
    """The marks that some cell proves: 1.5 proves `point`, 1,5 `comma`, and 1,234 neither."""
    point, comma = (_is_written_with(bare, mark) for mark in _MARKS)
    proofs = {"point": point & ~comma, "comma": comma & ~point}
    return {mark for mark, proof in proofs.items() if proof.any()}


def proved_marks(cells: pl.Series) -> set[str]:
    """The same, of any text."""
    cells = cells.str.strip_chars()
    if not cells.str.contains("[0-9],|,[0-9]").any() and cells.str.contains(r"^-?0\.[0-9]+$").any():
        return {"point"}  # the usual case, and much quicker
    return decimal_marks(without_units(cells.filter(looks_numeric(cells)))[0])


def _is_written_with(bare: pl.Series, decimal: str) -> pl.Series:
    return bare.str.contains(f"^[+-]?{_pattern(decimal)}$")
