"""TensorBoard's files on disk. Finding them needs no import of tensorboard."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

EVENTS = "events.out.tfevents."
EXACT, BASELINE = "exact", "linear"  # the second is the line that a net is compared with
LOG_FOLDERS = ("manual", "autograd", EXACT, BASELINE)


def log_files(folder: Path, copies: Iterable[str]) -> dict[str, Path]:
    """By their place within `folder`, such as manual/events.out.tfevents.1.2."""
    return {f"{c}/{path.name}": path for c in copies for path in (folder / c).glob(f"{EVENTS}*")}


def rewind(logs: Mapping[str, Path], lengths: Mapping[str, int]) -> None:
    """Cut logs back to `Board.lengths`, so that the steps after that are logged only once."""
    for name, path in logs.items():
        if length := lengths.get(name):
            os.truncate(path, min(length, path.stat().st_size))
        else:
            path.unlink()
