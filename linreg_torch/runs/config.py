"""A run's settings: read from YAML or a dict, changed by overrides, and checked at the door."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from ruamel.yaml import YAML

from linreg_torch.data.options import SOURCES, DataOptions, SplitOptions, TermOptions
from linreg_torch.errors import InputError
from linreg_torch.reading.files import STANDARD_INPUT, several_files, user_path
from linreg_torch.runs.yaml_text import DEEPEST_KEY, MOST_DEPTH, Key, read_yaml, yaml_value
from linreg_torch.settings import AnyCase, Flag, Settings, complaint, file_and_name, setting
from linreg_torch.solvers.options import DescentOptions, MachineOptions, ModelOptions

Override = str | Mapping[str, Any]  # "train.lr=0.1", {"train.lr": 0.1} or {"train": {"lr": 0.1}}

# As YAML, a name such as "rate #2" or a separator such as | would lose its meaning.
TEXT_KEYS = {
    "data.path",
    "data.target",
    "data.weight",
    "data.separator",
    "data.sheet",
    "data.date_format",
    "train.gradient_fn",
}
NAME_LIST_KEYS = {
    "data.features",
    "data.drop",
    "data.categorical",
    "data.require",
    "data.na_values",
    "data.keep_values",
    "terms.log",
    "terms.interactions",
}
_SECTION = "a section, with its keys indented on the lines below"


class _Solver(Settings):
    solver: Annotated[Literal["descent", "exact"], AnyCase] = "descent"


class TrainOptions(DescentOptions, _Solver):
    pass


class Config(MachineOptions):
    report: Flag = setting(True, "true or false")
    data: DataOptions = Field(default_factory=DataOptions, description=_SECTION)
    split: SplitOptions = Field(default_factory=SplitOptions, description=_SECTION)
    terms: TermOptions = Field(default_factory=TermOptions, description=_SECTION)
    model: ModelOptions = Field(default_factory=ModelOptions, description=_SECTION)
    train: TrainOptions = Field(default_factory=TrainOptions, description=_SECTION)

    @property
    def data_seed(self) -> int:
        return self.seed if self.data.seed is None else self.data.seed

    @property
    def centres_terms(self) -> bool:
        """Whether nothing but the accuracy depends on the point that powers are formed about."""
        sees_terms = self.train.solver == "descent" and self.train.scaling in ("none", "standard")
        return self.model.intercept and not (self.model.is_penalised or sees_terms)

    def without_source(self) -> "Config":
        data = self.data.model_copy(update=dict.fromkeys(SOURCES))
        return self.model_copy(update={"data": data})

    def to_yaml(self) -> str:
        yaml, text = YAML(typ="safe", pure=True), io.StringIO()
        yaml.default_flow_style, yaml.width = False, 1 << 16
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(self.model_dump(), text)
        return text.getvalue()


def fit_config(target: str) -> dict[str, Any]:
    """What `fit` means: the exact solver, and no rows held out."""
    return {"data.target": target, "train.solver": "exact", "split.validation": 0, "split.test": 0}


def load_config(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Sequence[Override] = ()
) -> Config:
    values: dict[str, Any] = {}
    origins: dict[Key, str] = {}
    if isinstance(source, Mapping):
        layers = [(leaves(source), "the config", Path.cwd())]
    elif not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A config is a YAML file or a dict, not a {type(source).__name__}. For a table, use "
            "fit(table, target) or train(config, table=table)."
        )
    else:
        path = user_path(source)
        document, origins = read_yaml(path)
        layers = [(leaves(document), str(path), path.parent)]
    for override in overrides:
        if isinstance(override, str):
            layers.append((leaves(_parse(override)), f"override {override!r}", Path.cwd()))
        else:
            layers.append((leaves(override), "the arguments", Path.cwd()))

    for layer, (pairs, origin, folder) in enumerate(layers):
        for key, value in pairs:
            if key == ("data", "path") and isinstance(value, str | os.PathLike):
                value = str(value) if str(value) == STANDARD_INPUT else _absolute(value, folder)
            if key == ("train", "gradient_fn") and isinstance(value, str) and ".py:" in value:
                file, function = file_and_name(value)
                value = f"{_absolute(file, folder)}:{function}"
            _assign(values, key, value, replaces_source=layer > 0)
            for depth in range(1, len(key) + 1):
                origins.setdefault(key[:depth], origin)
            origins[key] = origin if layer else origins[key]
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        key, text = complaint(Config, error)
        raise InputError(f"{origins.get(key, layers[0][1])}: {text}") from None


def _absolute(path: str | os.PathLike[str], folder: Path) -> str:
    return os.path.abspath(folder / user_path(path))  # noqa: PTH100


def _parse(override: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not key:
        advice = several_files(override) or " Write key=value, as in train.lr=0.01"
        raise InputError(f"{override!r} is not an override.{advice}")
    is_yaml = text.startswith(("'", '"')) or text in ("null", "")
    if not is_yaml and (key in TEXT_KEYS or (key in NAME_LIST_KEYS and not text.startswith("["))):
        return {key: text}
    return {key: yaml_value(text, otherwise=text)}


def leaves(mapping: Mapping[Any, Any], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in mapping.items():
        key = (*above, *str(name).split(".", MOST_DEPTH))
        if isinstance(value, Mapping) and value and len(key) < DEEPEST_KEY:
            yield from leaves(value, key)
        else:
            yield key, dict(value) if isinstance(value, Mapping) else value


def _assign(values: dict[str, Any], key: Key, value: Any, replaces_source: bool) -> None:
    for depth, part in enumerate(key, 1):
        if replaces_source and value is not None and key[:depth] in [("data", s) for s in SOURCES]:
            values.update({source: None for source in SOURCES if source != part})
        if depth == len(key):
            if not (isinstance(value, dict) and isinstance(values.get(part), dict)):
                values[part] = value
        elif not isinstance(values.get(part), dict):
            values[part] = {}
        values = values[part]
