"""Where a run or a sweep goes, and how it takes that folder without harming anything in it."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from linreg_torch.errors import InputError
from linreg_torch.fitting.board import EVENTS
from linreg_torch.reading.files import user_path
from linreg_torch.runs import folder as files
from linreg_torch.runs.folder import CHECKPOINT, CONFIG, LOCK, RESULT, STAGING, SWEEP, holds

ARRIVING = ".finished-replacement"


class Claim(NamedTuple):
    work: Path | None  # where to write
    folder: Path | None  # where that will stand
    is_resumed: bool = False


@dataclass(frozen=True)
class Destination:
    out: Path | bool = True  # True for a fresh folder under runs/, and False for none
    overwrite: bool = False
    resume: bool = False
    members: Sequence[str] = ()  # the folders of a sweep

    def check(self) -> None:
        """A quick refusal, before any data is read. `claim` checks again."""
        if isinstance(self.out, Path):
            with _locked(self.out) if holds(self.out) else nullcontext():
                self._refuse_taken(self.out)

    @contextmanager
    def claim(self, name_parts: list[str]) -> Iterator[Claim]:
        """An old run or sweep stays whole until its replacement has ended."""
        if not self.out:
            yield Claim(None, None)
            return
        self.check()
        out = self.out if isinstance(self.out, Path) else _fresh_folder(name_parts)
        is_new = self.out is True or not out.exists()
        out.mkdir(parents=True, exist_ok=True)
        try:
            with _locked(out):
                self._refuse_taken(out)
                _move_in(out)  # a replacement that was killed as it arrived
                yield from self._work_in(out)
        finally:
            if is_new and not any(out.iterdir()):
                out.rmdir()

    def _work_in(self, out: Path) -> Iterator[Claim]:
        begun = files.unfinished(out) if self.resume else None
        work = begun or (out / STAGING if holds(out) and self.overwrite else out)
        if work != out and not begun:
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir()
        files.remove_partials(work)
        try:
            yield Claim(work, out, self.resume and bool(holds(work)))
        except BaseException:
            if work != out and not (work / CHECKPOINT).exists():
                shutil.rmtree(work, ignore_errors=True)
            raise
        if work != out:
            (_clear_run if holds(out) == "run" else _clear_members)(out)
            work.rename(out / ARRIVING)
            _move_in(out)
        (out / CHECKPOINT).unlink(missing_ok=True)

    def _refuse_taken(self, out: Path) -> None:
        kind = "sweep" if self.members else "run"
        if not out.exists() or (out.is_dir() and all(map(files.is_litter, out.iterdir()))):
            return
        if holds(out) != kind:
            raise InputError(
                f"{out} exists and is not a {kind}. Choose a new or empty folder for --out."
            )
        if not (self.overwrite or self.resume):
            going_on = " It has not finished: --resume continues it." * bool(files.unfinished(out))
            raise InputError(
                f"{out} already holds a {kind}. Choose another --out, or add --overwrite.{going_on}"
            )
        for name in sorted(set(self.members) - _member_names(out)) if self.members else []:
            if (out / name).exists():
                raise InputError(f"{out / name} is in the way. Move it, or choose another --out.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however that comes about."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{folder} is in use by another run. Wait for it, or choose another --out."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()


def _fresh_folder(name_parts: list[str]) -> Path:
    words = [re.sub(r"[^a-z0-9]+", "_", part.lower())[:24].strip("_") for part in name_parts]
    name = "-".join([*filter(None, words), time.strftime("%Y%m%d-%H%M%S")])
    files.RUNS.mkdir(exist_ok=True)
    folder, attempt = files.RUNS / name, 1
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        attempt += 1
        folder = files.RUNS / f"{name}-{attempt}"


def _clear_run(old: Path) -> None:
    """Only a run's own files go. The result goes first and comes last, so it marks a whole run."""
    logs = [old / name for name in files.LOG_FOLDERS if (old / name).is_dir()]
    events = [file for folder in logs for file in folder.glob(f"{EVENTS}*")]
    for file in (old / RESULT, old / files.MODEL, old / CHECKPOINT, *events):
        file.unlink(missing_ok=True)
    files.remove_partials(old)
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
            (member / LOCK).unlink(missing_ok=True)
            if not any(member.iterdir()):
                member.rmdir()


def _move_in(out: Path) -> None:
    """Each file is renamed, so this needs no room on the disk, and can be done again."""
    new = out / ARRIVING
    (new / CHECKPOINT).unlink(missing_ok=True)
    arriving = filter(Path.is_file, new.rglob("*"))
    for file in sorted(arriving, key=lambda file: (file.name == SWEEP, file.name == RESULT)):
        destination = out / file.relative_to(new)
        destination.parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
    shutil.rmtree(new, ignore_errors=True)


def config_and_destination(
    source: Any, out: Path | bool, overwrite: bool, resume: bool
) -> tuple[Any, Destination]:
    """A run's folder serves as its config. To resume, either of them also names the folder."""
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        folder = path.parent if path.name == CONFIG else path
        if holds(folder) == "run":
            begun = files.unfinished(folder) if resume and path == folder else None
            source, out = (begun or folder) / CONFIG, folder if resume and out is True else out
    return source, Destination(out, overwrite, resume)
