"""From `key=a,b,c` to one checked config for each combination."""

import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from linreg_torch.errors import InputError
from linreg_torch.runs.config import Config, Override, leaves, load_config
from linreg_torch.runs.yaml_text import yaml_value

MOST_MEMBERS = 1000


@dataclass(frozen=True)
class Point:
    """One combination."""

    values: dict[str, Any]  # of the swept keys alone, as plain data
    config: Config

    @property
    def texts(self) -> dict[str, str]:
        """Each value as it would be typed."""
        return {
            key: value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            for key, value in self.values.items()
        }

    def __str__(self) -> str:
        return " ".join(f"{key}={text}" for key, text in self.texts.items())

    def folder_name(self, number: int, count: int) -> str:
        texts = (re.sub(r'[\[\]"]', "", text)[-24:] or "none" for text in self.texts.values())
        pairs = (f"{key.rpartition('.')[2]}={t}" for key, t in zip(self.values, texts, strict=True))
        words = re.sub(r"[^A-Za-z0-9=.,+-]+", "_", "-".join(pairs))[:60].rstrip("._")
        return f"{number:0{len(str(count))}}-{words}"


def make_grid(
    source: str | os.PathLike[str] | Mapping[str, Any],
    arguments: Sequence[Override],
    settings: Mapping[str, Any] | None = None,
    has_table: bool = False,
) -> list[Point]:
    """Every config is checked here, so that a typo shows before the first member trains."""
    fixed: list[Override] = [settings or {}]
    axes: dict[str, list[Any]] = {}
    for argument in arguments:
        for key, values in _axes(argument, fixed).items():
            if key in axes:
                raise InputError(f"{key} is swept twice. Give all its values in one list.")
            axes[key] = values
    _refuse_repeats(axes, fixed)
    count = math.prod(map(len, axes.values()))
    if not axes or not count:
        load_config(source, fixed)  # a list that could not be read is the likelier cause
        raise InputError("Nothing is swept. Give a key several values, as in train.lr=0.1,0.01")
    if count > MOST_MEMBERS:
        raise InputError(f"This grid has {count:,} members, and the limit is {MOST_MEMBERS:,}.")

    combinations = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if "seed" in axes:  # the seed then varies the training, and all members keep one split
        first = load_config(source, [*fixed, {k: v[0] for k, v in axes.items() if k != "seed"}])
        fixed.append({"data.seed": first.data_seed})
    configs = [load_config(source, [*fixed, values]) for values in combinations]
    return [
        Point(
            {key: _setting(config, key) for key in axes},
            config.without_source() if has_table else config,
        )
        for config in configs
    ]


def _refuse_repeats(axes: dict[str, list[Any]], fixed: list[Override]) -> None:
    single = {each.partition("=")[0].strip() for each in fixed if isinstance(each, str)}
    single |= {
        ".".join(key) for each in fixed if isinstance(each, Mapping) for key, _ in leaves(each)
    }
    for key, values in axes.items():
        if key in single:
            raise InputError(f"{key} is both swept and given one value. Keep one of the two.")
        if len(set(map(repr, values))) < len(values):
            raise InputError(
                f"{key} has the same value twice. In a sweep, commas separate members, so one "
                'value that is a list needs brackets: "model.hidden=[64,64]"'
            )


def _axes(argument: Override, fixed: list[Override]) -> dict[str, list[Any]]:
    """The keys that `argument` gives several values. Whatever has only one is added to `fixed`."""
    if isinstance(argument, str):
        key, _, text = (part.strip() for part in argument.partition("="))
        if len(values := _values(key, text)) > 1:
            return {key: values}
        fixed.append(argument)
        return {}
    axes = {}
    for parts, value in leaves(argument):
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
            axes[".".join(parts)] = list(value)
        else:
            fixed.append({".".join(parts): value})
    return axes


def _values(key: str, text: str) -> list[Any]:
    values = yaml_value(f"[{text}]", otherwise=[])
    if not isinstance(values, list):
        return []
    if len(values) == 1 and isinstance(values[0], list):
        try:
            load_config({key: values[0]})
        except InputError:  # no one value, so the brackets hold the values to try
            return list(values[0])
    return values


def _setting(config: Config, key: str) -> Any:
    value = config.model_dump()
    for part in key.split("."):
        value = value[part]
    return value
