"""The files of a run's folder, and how each is written whole or not at all."""

import os
import re
from contextlib import suppress
from pathlib import Path

from linreg_torch.solvers.options import BASELINE

RUNS = Path("runs")
CONFIG, RESULT, MODEL = "config.yaml", "result.json", "model.safetensors"
CHECKPOINT, SWEEP, LOCK = "checkpoint.safetensors", "sweep.json", ".linreg.lock"
STAGING = "unfinished-replacement"
LOG_FOLDERS = ("manual", "autograd", "exact", BASELINE)
CONFIG_HEADING = "# The settings of a linreg run. `linreg train` on this file repeats it.\n"
_MARKS = {"run": (CONFIG, CONFIG_HEADING[:-1]), "sweep": (SWEEP, '{\n  "linreg_sweep": ')}
_PARTIAL = re.compile(rf"\.({CONFIG}|{RESULT}|{MODEL}|{CHECKPOINT}|{SWEEP})\.\d+\.partial")


def holds(folder: Path) -> str | None:
    """Whether a run or a sweep has marked this folder as its own."""
    for kind, (name, start) in _MARKS.items():
        if (folder / name).is_file() and (folder / name).read_bytes().startswith(start.encode()):
            return kind
    return None


def unfinished(folder: Path) -> Path | None:
    """Where the run that was begun in `folder`, and has not ended, keeps its files."""
    if holds(folder / STAGING) == "run":
        return folder / STAGING
    return folder if holds(folder) == "run" and not (folder / RESULT).exists() else None


def is_litter(path: Path) -> bool:
    """What a killed process leaves behind."""
    return path.name == LOCK or bool(_PARTIAL.fullmatch(path.name))


def remove_partials(folder: Path) -> None:
    for path in folder.iterdir():
        if _PARTIAL.fullmatch(path.name):
            path.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either all of its old content or all of the new."""
    target = path.resolve()  # a link stays a link
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            path.write_bytes(content)
            return
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()
