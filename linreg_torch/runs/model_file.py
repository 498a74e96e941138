"""A saved model's file, in every format. It holds no pickle and runs no code."""

import os
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from linreg_torch.data.encoding import Encoder
from linreg_torch.errors import InputError
from linreg_torch.reading.files import user_path
from linreg_torch.reading.options import Precedent, ReadOptions
from linreg_torch.runs.folder import MODEL, RESULT, holds, unfinished
from linreg_torch.runs.saved import Dependencies, SavedModel
from linreg_torch.runs.sealed import sealed, unsealed
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import BENDS, Net
from linreg_torch.stats.findings import Finding
from linreg_torch.stats.inference import Inference

FORMAT, FIRST_SEALED_FORMAT = 5, 4

Findings = list[Finding] | None


def to_bytes(model: SavedModel) -> bytes:
    net = model.predictor if isinstance(model.predictor, Net) else Net([model.predictor], "")
    layer = {"kind": "linear", "bias": model.has_intercept}
    description = {
        "format": FORMAT,
        "target": model.target,
        "log_target": model.log_target,
        "layers": [layer | {"activation": net.activation} for _ in net.layers[1:]] + [layer],
        "encoder": TypeAdapter(Encoder).dump_python(model.encoder, exclude_defaults=True),
        "reading": model.reading.model_dump(exclude_defaults=True),
        "precedent": asdict(model.precedent),
        "quantile": model.quantile,
        "no_inference": model.no_inference,
        "findings": TypeAdapter(Findings).dump_python(model.findings),
    }
    arrays = {f"dependencies.{name}": a for name, a in model.dependencies._asdict().items()}
    arrays |= {} if model.stated is None else {"coefficients": model.stated}
    for depth, (weight, bias) in enumerate(net.layers):
        arrays |= {f"layers.{depth}.weight": weight, f"layers.{depth}.bias": bias}
    if model.inference:
        description["inference"], its_arrays = model.inference.stored()
        arrays |= {f"inference.{name}": array for name, array in its_arrays.items()}
    return sealed(description, arrays)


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
        stated = arrays["coefficients"] if description["format"] >= 3 else predictor.flat
        stated = stated.reshape(len(encoder.terms) + 1)
    model = SavedModel(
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
    if description["format"] < 5:
        return model
    inference = None
    if described := description.get("inference"):
        its_arrays = {name.removeprefix("inference."): array for name, array in arrays.items()}
        inference = Inference.from_stored(encoder.terms, described, its_arrays)
    findings = TypeAdapter(Findings).validate_python(description["findings"])
    return replace(
        model,
        quantile=description["quantile"],
        inference=inference,
        no_inference=description["no_inference"],
        findings=findings,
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
