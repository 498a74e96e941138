"""A run's folder: where it goes, and how it is written without harming anything else."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from linreg_torch.errors import InputError
from linreg_torch.solvers.options import BASELINE

CONFIG, RESULT, MODEL = "config.yaml", "result.json", "model.safetensors"
LOG_FOLDERS = ("manual", "autograd", "exact", BASELINE)
CONFIG_HEADING = "# The settings of a linreg run. `linreg train` on this file repeats it.\n"
SWEEP = "sweep.json"
_MARKS = {"run": (CONFIG, CONFIG_HEADING[:-1]), "sweep": (SWEEP, '{\n  "linreg_sweep": ')}


def holds(folder: Path) -> str | None:
    """Whether a run or a sweep has marked this folder as its own."""
    for kind, (name, start) in _MARKS.items():
        if (folder / name).is_file() and (folder / name).read_bytes().startswith(start.encode()):
            return kind
    return None


def check_free(out: Path | bool, overwrite: bool, kind: str = "run") -> None:
    """Refuse a folder that holds anything but a run, or a sweep, that may be replaced."""
    if isinstance(out, bool) or not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if holds(out) != kind:
        raise InputError(
            f"{out} exists and is not a {kind}. Choose a new or empty folder for --out."
        )
    if not overwrite:
        raise InputError(f"{out} already holds a {kind}. Choose another --out, or add --overwrite.")


def check_free_for_sweep(out: Path | bool, overwrite: bool, members: list[str]) -> None:
    check_free(out, overwrite, "sweep")
    if isinstance(out, Path) and holds(out):
        for name in sorted(set(members) - _member_names(out)):
            if (out / name).exists():
                raise InputError(f"{out / name} is in the way. Move it, or choose another --out.")


@contextmanager
def run_folder(
    out: Path | bool, name_parts: list[str]
) -> Iterator[tuple[Path | None, Path | None]]:
    """Yields where to write, and where that will stand. An old run or sweep stays until the end."""
    if not isinstance(out, Path):
        folder = _fresh_folder(name_parts) if out else None
        yield folder, folder
    elif not holds(out):
        out.mkdir(parents=True, exist_ok=True)
        yield out, out
    else:
        with tempfile.TemporaryDirectory(prefix="replacement-", dir=out) as staging:
            yield Path(staging), out
            (_clear_run if holds(out) == "run" else _clear_members)(out)
            _move_in(out, Path(staging))


def _fresh_folder(name_parts: list[str]) -> Path:
    words = [re.sub(r"[^a-z0-9]+", "_", part.lower())[:24].strip("_") for part in name_parts]
    name = "-".join([*filter(None, words), time.strftime("%Y%m%d-%H%M%S")])
    Path("runs").mkdir(exist_ok=True)
    folder, attempt = Path("runs", name), 1
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        attempt += 1
        folder = Path("runs", f"{name}-{attempt}")


def _clear_run(old: Path) -> None:
    """Only a run's own files go. The result goes first and comes last, so it marks a whole run."""
    logs = [old / name for name in LOG_FOLDERS if (old / name).is_dir()]
    events = [file for folder in logs for file in folder.glob("events.out.tfevents.*")]
    for file in (old / RESULT, old / MODEL, *events):
        file.unlink(missing_ok=True)
    for folder in logs:
        if not any(folder.iterdir()):
            folder.rmdir()


def _member_names(sweep: Path) -> set[str]:
    try:
        return {member["folder"] for member in json.loads((sweep / SWEEP).read_bytes())["members"]}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{sweep / SWEEP} is damaged. Choose another --out.") from None


def _clear_members(sweep: Path) -> None:
    names = _member_names(sweep)
    for member in sweep.iterdir():
        if member.name in names and not member.is_symlink() and holds(member) == "run":
            _clear_run(member)
            (member / CONFIG).unlink()
            if not any(member.iterdir()):
                member.rmdir()


def _move_in(old: Path, new: Path) -> None:
    files = filter(Path.is_file, new.rglob("*"))
    for file in sorted(files, key=lambda file: (file.name == SWEEP, file.name == RESULT)):
        destination = old / file.relative_to(new)
        destination.parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)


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
