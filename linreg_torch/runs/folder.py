"""The files of a run's folder, and how each is written whole or not at all."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from linreg_torch.fitting.logs import LOG_FOLDERS, log_files

RUNS = Path("runs")
CONFIG, RESULT, MODEL = "config.yaml", "result.json", "model.safetensors"
REPORT = "report.html"
CHECKPOINT, SWEEP, LOCK = "checkpoint.safetensors", "sweep.json", ".linreg.lock"
STAGING, ARRIVING = "unfinished-replacement", ".finished-replacement"
CONFIG_HEADING = "# The settings of a linreg run. `linreg train` on this file repeats it.\n"
_PARTIAL = re.compile(rf"\.({CONFIG}|{RESULT}|{MODEL}|{REPORT}|{CHECKPOINT}|{SWEEP})\.\d+\.partial")


def holds(folder: Path) -> str | None:
    """Whether a run or a sweep has marked this folder as its own."""
    if _starts(folder / SWEEP, '{\n  "linreg_sweep": '):
        return "sweep"
    if not _starts(folder / CONFIG, CONFIG_HEADING[:-1]):
        return None
    # A run's config that was copied into a project does not make that a run.
    others = {path.name for path in folder.iterdir() if not _is_litter(path)} - {CONFIG}
    is_whole = {RESULT, MODEL} <= others or log_files(folder, LOG_FOLDERS)
    return "run" if is_whole or not others or others & {CHECKPOINT, STAGING, ARRIVING} else None


def _starts(file: Path, text: str) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(text)) == text.encode()


def unfinished(folder: Path) -> Path | None:
    """Where the run that was begun in `folder`, and has not ended, keeps its files."""
    if holds(folder / STAGING) == "run":
        return folder / STAGING
    return folder if holds(folder) == "run" and not (folder / RESULT).exists() else None


def is_bare(folder: Path) -> bool:
    return folder.is_dir() and all(map(_is_litter, folder.iterdir()))


def _is_litter(path: Path) -> bool:
    """What a killed process leaves behind."""
    return path.name == LOCK or bool(_PARTIAL.fullmatch(path.name))


def remove_partials(folder: Path) -> None:
    for path in folder.iterdir():
        if _PARTIAL.fullmatch(path.name):
            path.unlink()


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Whatever happens, `path` holds either all of its old content or all of the new."""
    target = path.resolve()  # a link stays a link
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    parts = [content] if isinstance(content, bytes) else content
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as file:
                file.writelines(parts)
            return
        with partial.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        is_ours = error.filename in (None, str(partial), partial)  # and not of a file being read
        raise OSError(
            error.errno, error.strerror, str(path) if is_ours else error.filename
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
