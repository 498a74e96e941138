"""The file that holds a model or a checkpoint: JSON and arrays, with a checksum and no pickle."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from linreg_torch.errors import InputError

KEY = "linreg_torch"
Arrays = dict[str, np.ndarray]


def sealed(description: Mapping[str, Any], arrays: Arrays) -> bytes:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    description = {**description, "sha256": _checksum(description, arrays)}
    return safetensors.numpy.save(arrays, {KEY: json.dumps(description)})


@contextmanager
def unsealed(
    path: Path, kind: str, newest: int, first_sealed: int = 1, advice: str = ""
) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Whatever the body finds missing or misshapen is reported as damage too."""
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()[KEY])
        if description["format"] > newest:
            raise InputError(
                f"{path} is in format {description['format']}, and this version reads up to "
                f"{newest}. Upgrade linreg_torch."
            )
        arrays = safetensors.numpy.load(path.read_bytes())
        is_sealed = description["format"] >= first_sealed or "sha256" in description
        if is_sealed and description.pop("sha256") != _checksum(description, arrays):
            raise ValueError("checksum")
        yield description, arrays
    except InputError:
        raise
    except (SafetensorError, KeyError, IndexError, TypeError, ValueError):
        message = f"{path} is damaged, or is not a linreg_torch {kind}. {advice}"
        raise InputError(message.strip()) from None


def _checksum(description: Mapping[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode() + array.tobytes())
    return digest.hexdigest()
