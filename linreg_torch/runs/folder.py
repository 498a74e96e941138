"""A run's folder: where it goes, and how it is written without harming anything else."""

import itertools
import os
import re
import time
from pathlib import Path

from linreg_torch.errors import InputError

CONFIG, RESULT, MODEL = "config.yaml", "result.json", "model.safetensors"
CONFIG_HEADING = "# The settings of a linreg run. `linreg train` on this file repeats it.\n"


def check_free(out: Path, overwrite: bool) -> None:
    """Refuse a folder that holds anything but a run that may be replaced."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    config = out / CONFIG
    if not (config.is_file() and config.read_bytes().startswith(CONFIG_HEADING.encode()[:-1])):
        raise InputError(f"{out} exists and is not a run. Choose a new or empty folder for --out.")
    if not overwrite:
        raise InputError(f"{out} already holds a run. Choose another --out, or add --overwrite.")


def claim(out: Path | None, overwrite: bool, name_parts: list[str]) -> Path:
    """An empty run folder: `out`, or a fresh one under runs/."""
    if out is not None:
        check_free(out, overwrite)
        out.mkdir(parents=True, exist_ok=True)
        logs = [out / name for name in ("manual", "autograd", "exact") if (out / name).is_dir()]
        events = [file for folder in logs for file in folder.glob("events.out.tfevents.*")]
        # The result goes first, so that a half-cleared folder never passes for a finished run.
        for old in (out / RESULT, out / MODEL, *events):
            old.unlink(missing_ok=True)
        for folder in logs:
            if not any(folder.iterdir()):
                folder.rmdir()
        return out
    words = [re.sub(r"[^a-z0-9]+", "_", part.lower())[:24].strip("_") for part in name_parts]
    name = "-".join([*filter(None, words), time.strftime("%Y%m%d-%H%M%S")])
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", name if attempt == 1 else f"{name}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either all of its old content or all of the new."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
