"""Put a new run or sweep in the place of an old one. A kill at any point loses neither."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from linreg_torch.errors import InputError
from linreg_torch.fitting.logs import LOG_FOLDERS, log_files
from linreg_torch.runs import folder as files
from linreg_torch.runs.folder import (
    ARRIVING,
    CHECKPOINT,
    CONFIG,
    LOCK,
    RESULT,
    STAGING,
    SWEEP,
    holds,
)


def refuse_obstacles(out: Path, members: Sequence[str]) -> None:
    """Whatever would stop the new files from moving in, after the old ones have gone."""
    strangers = sorted(set(members) - _member_names(out)) if members else []
    obstacles = [out / name for name in strangers if (out / name).exists()]
    folders = filter(Path.exists, (out / name for name in LOG_FOLDERS))
    obstacles += [path for path in folders if not (path.is_dir() and os.access(path, os.W_OK))]
    if (staging := out / STAGING).exists() and not (holds(staging) or files.is_bare(staging)):
        obstacles.append(staging)
    if obstacles:
        raise InputError(f"{obstacles[0]} is in the way. Move it, or choose another --out.")


def discard(folder: Path) -> None:
    """A run or a sweep, but nothing else that its folder holds."""
    if kind := holds(folder):
        _clear(folder)
        (folder / (CONFIG if kind == "run" else SWEEP)).unlink()
        (folder / LOCK).unlink(missing_ok=True)
    with suppress(OSError):
        files.remove_partials(folder)
        folder.rmdir()


def replace_with_staged(out: Path) -> None:
    _clear(out)
    (out / STAGING).rename(out / ARRIVING)
    move_in(out)


def move_in(out: Path) -> None:
    """Each file is renamed, so this needs no room on the disk, and can be done again."""
    new = out / ARRIVING
    (new / CHECKPOINT).unlink(missing_ok=True)
    arriving = filter(Path.is_file, new.rglob("*"))
    for file in sorted(arriving, key=lambda file: (file.name == SWEEP, file.name == RESULT)):
        destination = out / file.relative_to(new)
        destination.parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
    shutil.rmtree(new, ignore_errors=True)


def _clear(old: Path) -> None:
    """The result goes first and comes last, so it marks a whole run."""
    if holds(old) == "sweep":
        names = _member_names(old)
        for member in old.iterdir():
            if member.name in names and not member.is_symlink() and holds(member) == "run":
                discard(member)
        return
    events = log_files(old, LOG_FOLDERS).values()
    for file in (old / RESULT, old / files.MODEL, old / files.REPORT, old / CHECKPOINT, *events):
        file.unlink(missing_ok=True)
    files.remove_partials(old)
    for folder in (old / name for name in LOG_FOLDERS):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _member_names(sweep: Path) -> set[str]:
    try:
        return {member["folder"] for member in json.loads((sweep / SWEEP).read_bytes())["members"]}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{sweep / SWEEP} is damaged. Choose another --out.") from None
