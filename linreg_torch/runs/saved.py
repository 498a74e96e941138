"""A trained model that takes raw rows, and its file. The file holds no pickle and runs no code."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from linreg_torch.data.encoding import Columns, Encoder, take
from linreg_torch.data.features import Flag
from linreg_torch.data.rows import block_slices
from linreg_torch.errors import InputError, printable
from linreg_torch.reading.files import user_path
from linreg_torch.reading.options import Precedent, ReadOptions, Request
from linreg_torch.reading.reader import read_table
from linreg_torch.reading.table import Table
from linreg_torch.runs.folder import MODEL, RESULT, holds, unfinished
from linreg_torch.runs.sealed import sealed, unsealed
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import BENDS, Net
from linreg_torch.solvers.optimum import Optimum

if TYPE_CHECKING:
    from torch import Tensor

    from linreg_torch.model import LinearRegression
    from linreg_torch.network import MLP

FORMAT, FIRST_SEALED_FORMAT = 4, 4
DEPENDENCY_SLACK = 1e-6  # of the size of the terms in a relation


class Dependencies(NamedTuple):
    """On every training row, `x[~independent] = x[independent] @ factors + constants`."""

    independent: np.ndarray  # (d,)
    factors: np.ndarray  # (rank, redundant)
    constants: np.ndarray
    tolerances: np.ndarray

    @classmethod
    def of(cls, optimum: Optimum) -> "Dependencies":
        kept, factors, centre = optimum.independent, optimum.relations, optimum.x_centre
        size = np.hypot(centre, optimum.x_spread)
        tolerances = DEPENDENCY_SLACK * (size[~kept] + size[kept] @ np.abs(factors))
        return cls(kept, factors, centre[~kept] - centre[kept] @ factors, tolerances)

    @classmethod
    def none(cls, width: int) -> "Dependencies":
        return cls(np.ones(width, bool), np.zeros((width, 0)), np.zeros(0), np.zeros(0))

    def broken_by(self, x: np.ndarray) -> np.ndarray:
        if self.independent.all():
            return np.zeros(len(x), bool)
        expected = x[:, self.independent] @ self.factors + self.constants
        return (np.abs(x[:, ~self.independent] - expected) > self.tolerances).any(axis=1)


@dataclass(frozen=True, repr=False, eq=False)
class SavedModel:
    target: str
    log_target: bool
    encoder: Encoder
    predictor: Line | Net  # of the encoded terms, whose powers and products may be centred
    stated: np.ndarray | None  # a line's coefficients of the plain terms, and then its intercept
    has_intercept: bool
    dependencies: Dependencies
    reading: ReadOptions  # the spellings that were declared for the training file
    precedent: Precedent

    @property
    def intercept(self) -> float | None:
        return None if self.stated is None else float(self.stated[-1])

    @property
    def coefficients(self) -> dict[str, float | None] | None:
        """By term, in the data's own units: None if earlier terms determine it. A net has none."""
        if self.stated is None:
            return None
        values, known = self.stated.tolist(), self.dependencies.independent
        return {term: values[i] if known[i] else None for i, term in enumerate(self.encoder.terms)}

    @cached_property
    def module(self) -> "LinearRegression | MLP":
        """The float64 torch module, which takes `encode(table)`. A logged target stays logged."""
        return self.predictor.module(self.has_intercept)

    def table(
        self, given: Any, reading: ReadOptions | None = None, source: str = "the table"
    ) -> Table:
        """Open new rows in the light of how the training file was written."""
        if isinstance(given, Table):
            return given
        wanted = [feature.name for feature in self.encoder.features]
        return read_table(given, Request(reading or self.reading, wanted, self.precedent), source)

    def encode(self, table: Any) -> "Tensor":
        import torch

        return torch.from_numpy(
            self.encoder.encode(self.encoder.read(self.table(table)))
        ).contiguous()

    def predict(self, table: Any) -> np.ndarray:
        """One prediction for each row of a DataFrame, a dict of columns, row dicts or a file."""
        parts = [self.predict_terms(x) for _, x in self._blocks(self.table(table))]
        return np.concatenate([np.empty(0), *parts])

    def predict_terms(self, x: np.ndarray) -> np.ndarray:
        """From encoded rows to the target's own units."""
        prediction = self.predictor.predict(x)[:, 0]
        with np.errstate(over="ignore"):  # far outside the training range, which is flagged
            return np.exp(prediction) if self.log_target else prediction

    def notes(self, table: Any) -> list[str]:
        """For each row, why its prediction deserves less trust. Empty if there is no reason."""
        return self.predict_with_notes(table)[1]

    def predict_with_notes(self, table: Any) -> tuple[np.ndarray, list[str]]:
        """`predict` and `notes` from one pass over the rows."""
        parts, notes = [np.empty(0)], list[str]()
        for columns, x in self._blocks(self.table(table)):
            parts.append(self.predict_terms(x))
            texts = np.full(len(x), "", dtype=object)
            for flag in self.flags(columns, x):
                if flag.rows.any():
                    texts[flag.rows] += printable(flag.text) + "; "
            notes += [text[:-2] for text in texts]
        return np.concatenate(parts), notes

    def flags(self, columns: Columns, x: np.ndarray) -> Iterator[Flag]:
        yield from self.encoder.flags(columns)
        text = "breaks a dependency between columns that held in training"
        yield Flag("dependency", text, self.dependencies.broken_by(x))

    def to_bytes(self) -> bytes:
        net = self.predictor if isinstance(self.predictor, Net) else Net([self.predictor], "")
        layer = {"kind": "linear", "bias": self.has_intercept}
        description = {
            "format": FORMAT,
            "target": self.target,
            "log_target": self.log_target,
            "layers": [layer | {"activation": net.activation} for _ in net.layers[1:]] + [layer],
            "encoder": TypeAdapter(Encoder).dump_python(self.encoder, exclude_defaults=True),
            "reading": self.reading.model_dump(exclude_defaults=True),
            "precedent": asdict(self.precedent),
        }
        arrays = {f"dependencies.{name}": a for name, a in self.dependencies._asdict().items()}
        arrays |= {} if self.stated is None else {"coefficients": self.stated}
        for depth, (weight, bias) in enumerate(net.layers):
            arrays |= {f"layers.{depth}.weight": weight, f"layers.{depth}.bias": bias}
        return sealed(description, arrays)

    def __repr__(self) -> str:
        features = [feature.name for feature in self.encoder.features]
        return f"SavedModel(target={self.target!r}, features={features})"

    def _blocks(self, table: Table) -> Iterator[tuple[Columns, np.ndarray]]:
        columns = self.encoder.read(table)
        for span in block_slices(len(table), len(self.dependencies.independent)):
            block = take(columns, span)
            yield block, np.ascontiguousarray(self.encoder.encode(block))


def load(run: str | os.PathLike[str]) -> SavedModel:
    """Open the model in a run folder, or a model file itself."""
    if not isinstance(run, str | os.PathLike):
        raise InputError(
            f"load takes a run's folder, not {type(run).__name__}. See also run.model."
        )
    path = user_path(run)
    path = path / MODEL if path.is_dir() else path
    if not path.is_file():
        if holds(path.parent) == "sweep" and path.name == MODEL:
            raise InputError(f"{path.parent} is a sweep. Name one of the runs inside it.")
        if (path.parent / RESULT).is_file() and path.name == MODEL:
            raise InputError(f"{path.parent} holds no model: a run that diverges saves none.")
        if unfinished(path.parent) and path.name == MODEL:
            raise InputError(f"{path.parent} has not finished. Continue it with --resume.")
        raise InputError(
            f"There is no model at {run}. Name the folder that a finished run printed."
        )
    with unsealed(path, "model", FORMAT, FIRST_SEALED_FORMAT) as (description, arrays):
        return _model(description, arrays)


def _model(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> SavedModel:
    encoder = TypeAdapter(Encoder).validate_python(description["encoder"])
    predictor, stated = _predictor(description["layers"], arrays, len(encoder.terms)), None
    if isinstance(predictor, Line):  # before format 3, every term was plain
        stated = arrays["coefficients"] if description["format"] >= 3 else np.append(*predictor)
        stated = stated.reshape(len(encoder.terms) + 1)
    return SavedModel(
        target=description["target"],
        log_target=description["format"] >= 3 and description["log_target"],
        encoder=encoder,
        predictor=predictor,
        stated=stated,
        has_intercept=description["layers"][0]["bias"],
        dependencies=Dependencies(*(arrays[f"dependencies.{f}"] for f in Dependencies._fields)),
        reading=ReadOptions.model_validate(description["reading"]),
        precedent=_precedent(description),
    )


def _precedent(description: dict[str, Any]) -> Precedent:
    if description["format"] < 4:
        return Precedent(marks=["comma"] if description["decimal_commas"] else [])
    return TypeAdapter(Precedent).validate_python(description["precedent"])


def _predictor(layers: list[Any], arrays: dict[str, np.ndarray], inputs: int) -> Line | Net:
    """Each reshape fails unless the layers fit together and end in one output."""
    lines = []
    for depth in range(len(layers)):
        bias = arrays[f"layers.{depth}.bias"].reshape(-1 if layers[depth + 1 :] else 1)
        lines.append(Line(arrays[f"layers.{depth}.weight"].reshape(len(bias), inputs), bias))
        inputs = len(bias)
    if len(lines) == 1:
        return lines[0]
    (activation,) = {layer["activation"] for layer in layers[:-1]} & BENDS.keys()
    return Net(lines, activation)
