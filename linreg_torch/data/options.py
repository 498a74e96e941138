"""The settings that say which rows and columns to use."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from linreg_torch.reading.options import ReadOptions
from linreg_torch.settings import (
    AnyCase,
    Auto,
    Count,
    Flag,
    Fraction,
    NotNegative,
    Number,
    Settings,
    Text,
    Texts,
    Whole,
    setting,
    split_names,
)

Builtin = Literal["diabetes", "exam", "five_points", "house_size", "houses", "marks", "outlier"]
SOURCES = ("path", "builtin", "synthetic")
HIGHEST_DEGREE = 50
_NAMES = "a list of column names"


def _builtin(value: Any) -> Any:
    return value.lower().removesuffix(".csv") if isinstance(value, str) else value


class SyntheticOptions(Settings):
    rows: Count = setting(1000, "a whole number above 0")
    features: Count = setting(5, "a whole number above 0")
    noise: NotNegative = setting(1.0, "a number, 0 or more")
    curvature: Number = setting(0.0, "a number")
    outliers: Fraction = setting(0.0, "a share of the rows, at least 0 and below 1")
    correlation: Fraction = setting(0.0, "at least 0 and below 1")


class _Sources(Settings):
    path: Text | None = setting(None, "the path of a file")
    builtin: Annotated[Builtin | None, BeforeValidator(_builtin)] = None
    synthetic: Annotated[
        SyntheticOptions | None, BeforeValidator(lambda given: {} if given is True else given)
    ] = setting(None, "a section with keys such as rows and features")
    target: Text | None = setting(None, "the name of one column")
    features: Texts | None = setting(None, _NAMES)
    drop: Texts = setting([], _NAMES)
    categorical: Texts = setting([], _NAMES)
    weight: Text | None = setting(None, "the name of one column")
    missing: Annotated[Literal["auto", "drop", "impute", "error"], AnyCase] = "auto"
    require: Texts = setting([], _NAMES)
    keep_values: Texts = setting([], "a list of numbers")
    seed: Whole | None = setting(None, "a whole number, 0 or more")


class DataOptions(ReadOptions, _Sources):
    """The `data:` section. Pydantic lists the last base's keys first."""


class SplitOptions(Settings):
    validation: Fraction | Auto = setting("auto", "a share of the rows, such as 0.1, or auto")
    test: Fraction | Auto = setting("auto", "a share of the rows, such as 0.2, or auto")
    folds: Annotated[Count, Field(ge=2)] = setting(5, "a whole number, 2 or more")
    shuffle: Flag = setting(True, "true or false")


def _pairs(given: Any) -> Any:
    """`a:b,c:d`, `[a:b, c:d]` and `[[a, b], [c, d]]` mean the same. `[a, b]` is one pair."""
    if isinstance(given, str):
        switch = {"true": True, "yes": True, "all": True, "false": False, "no": False}
        given = switch.get(given.strip().lower(), split_names(given))
    if not isinstance(given, list | tuple):
        return given or False
    if all(not isinstance(item, list | tuple | dict) and ":" not in str(item) for item in given):
        given = [given] if given else []
    given = [next(iter(item.items()), ()) if isinstance(item, dict) else item for item in given]
    return [re.split(r"\s*:\s*", item.strip()) if isinstance(item, str) else item for item in given]


class TermOptions(Settings):
    degree: Annotated[Count, Field(le=HIGHEST_DEGREE)] = setting(
        1, f"a whole number from 1 to {HIGHEST_DEGREE}"
    )
    interactions: Annotated[
        Flag | list[Annotated[Texts, Field(min_length=2, max_length=2)]], BeforeValidator(_pairs)
    ] = setting(
        False, "true, false, or pairs of columns, two at a time: a:b,c:d or [[a, b], [c, d]]"
    )
    log: Texts = setting([], _NAMES)
