"""The kinds of value that a setting may take, and what to say when it takes another."""

import difflib
import re
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo

from linreg_torch.wording import did_you_mean

# What other libraries call our keys.
OTHER_NAMES = {
    "learning_rate": "lr",
    "num_epochs": "epochs",
    "training": "train",
    "random_state": "seed",
    "file": "path",
    "label": "target",
    "delimiter": "separator",
    "sep": "separator",
    "val": "validation",
    "bias": "intercept",
    "tol": "tolerance",
    "layers": "hidden",
    "hidden_layer_sizes": "hidden",
    "lasso": "l1",
    "ridge": "l2",
    "epsilon": "huber_delta",
    "delta": "huber_delta",
    "q": "quantile",
    "tau": "quantile",
    "cv": "folds",
    "poly": "degree",
}
OTHER_PENALTIES = ("alpha", "lambda", "l1_ratio", "penalty", "regularization", "regularisation")
OTHER_LOSSES = {
    "lad": "mae",
    "l1": "mae",
    "median": "mae",
    "absolute_error": "mae",
    "l2": "mse",
    "squared_error": "mse",
    "pinball": "quantile",
}


class Settings(BaseModel):
    """Unknown keys, NaN, and booleans in place of numbers are all refused."""

    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, frozen=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _plain_values(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given  # a section with nothing under it
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}


def _number(value: Any) -> Any:
    """A number in quotes is still that number."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _whole(value: Any) -> Any:
    value = _number(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _lower(value: Any) -> Any:
    if isinstance(value, type) or type(value).__name__ in ("device", "dtype"):  # torch's or NumPy's
        value = getattr(value, "__name__", str(value)).removeprefix("torch.")
    return value.strip().lower() if isinstance(value, str) else value


def _text(value: Any) -> Any:
    """YAML reads a column called 2020 as a number."""
    return str(value) if type(value) in (int, float) else value


def split_names(text: str) -> list[str]:
    """At commas, but not those within the brackets of a name such as `strength (MPa, dry)`."""
    return re.split(r",(?![^()]*\))", text)


def file_and_name(function: str) -> tuple[str, str]:
    """Of `my.py:grad`. A Windows path has a colon of its own."""
    file, _, name = function.rpartition(":")
    return file, name


def _texts(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in split_names(value)]
    if hasattr(value, "__iter__") and not isinstance(value, dict):
        return [_text(item.item() if isinstance(item, np.generic) else item) for item in value]
    return [] if value is None else [_text(value)]


AnyCase = BeforeValidator(_lower)
Auto = Literal["auto"]
Flag = Annotated[bool, Field(strict=False)]  # YAML 1.2 leaves yes and no as text
Whole = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
Rate = Annotated[float, Field(gt=0, le=1e30), BeforeValidator(_number)]  # float32 must hold it
Number = Annotated[float, BeforeValidator(_number)]
NotNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_number)]
Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[str], BeforeValidator(_texts)]
Counts = Annotated[list[Count], BeforeValidator(_texts)]


def setting(default: Any, must_be: str) -> Any:
    return Field(default, description=must_be)


def complaint(schema: type[Settings], error: ValidationError) -> tuple[tuple[str, ...], str]:
    """The key of the first thing wrong, and a sentence that says how to put it right."""
    first = error.errors()[0]
    fields, key, value = dict(dotted_fields(schema)), tuple[str, ...](), first["input"]
    for part in map(str, first["loc"]):  # past the key, pydantic names the member of a union
        key += (part,)
        if not any(name.startswith(".".join(key) + ".") for name in fields):
            break
    name = ".".join(key)
    if name not in fields:
        return key, f"unknown key {name!r}.{_suggest_key(name, list(fields))}"
    words = _choices(fields[name].annotation)
    must_be = fields[name].description or "one of " + ", ".join(words)
    hint = (
        did_you_mean(OTHER_LOSSES.get(value.lower(), value), words)
        if isinstance(value, str)
        else ""
    )
    shown = str(value).lower() if isinstance(value, bool) else reprlib.repr(value)
    shown = "empty" if value is None else shown
    return key, f"{name} is {shown}. It must be {must_be}.{hint}"


def dotted_fields(schema: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in schema.model_fields.items():
        yield prefix + name, field
        for kind in get_args(field.annotation) or [field.annotation]:
            if isinstance(kind, type) and issubclass(kind, Settings):
                yield from dotted_fields(kind, f"{prefix}{name}.")


def _suggest_key(name: str, keys: list[str]) -> str:
    section, _, last = name.rpartition(".")
    if last.lower() in OTHER_PENALTIES and section in ("", "model"):
        return (
            " The penalties are model.l1 and model.l2, each a number or auto. On standardised "
            "columns, Lasso's alpha is l1 / 2, and Ridge's is l2 times the number of rows."
        )
    last = OTHER_NAMES.get(last.lower(), last)
    by_last = {key.rpartition(".")[2]: key for key in keys}
    beside = [key for key in keys if key.rpartition(".")[0] == section]
    by_last |= {key.rpartition(".")[2]: key for key in beside}
    if close := difflib.get_close_matches(last.lower(), by_last, n=1, cutoff=0.7):
        return f" Did you mean {by_last[close[0]]!r}?"
    return f" The keys here are {', '.join(beside)}."


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for member in get_args(annotation) for word in _choices(member)]
