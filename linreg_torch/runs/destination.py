"""Where a run or a sweep goes, and how it takes that folder without harming anything in it."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from linreg_torch.errors import InputError
from linreg_torch.reading.files import user_path
from linreg_torch.runs import folder as files
from linreg_torch.runs.folder import CHECKPOINT, CONFIG, LOCK, STAGING, holds
from linreg_torch.runs.replacing import discard, move_in, refuse_obstacles, replace_with_staged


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

    def prepare(self) -> None:
        """Put the folder in order, and refuse it before any data is read. `claim` does so again."""
        if isinstance(self.out, Path):
            with _locked(self.out) if holds(self.out) else nullcontext():
                self._settle(self.out)

    @contextmanager
    def claim(self, name_parts: list[str]) -> Iterator[Claim]:
        """An old run or sweep stays whole until its replacement has ended."""
        if not self.out:
            yield Claim(None, None)
            return
        out = self.out if isinstance(self.out, Path) else _fresh_folder(name_parts)
        is_new = self.out is True or not out.exists()
        out.mkdir(parents=True, exist_ok=True)
        try:
            with _locked(out):
                self._settle(out)
                yield from self._work_in(out)
        finally:
            if is_new and not any(out.iterdir()):
                out.rmdir()

    def _work_in(self, out: Path) -> Iterator[Claim]:
        begun = files.unfinished(out) if self.resume else None
        work = begun or (out / STAGING if holds(out) and self.overwrite else out)
        if work != out and not begun:
            discard(work)
            work.mkdir(exist_ok=True)
        files.remove_partials(work)
        try:
            yield Claim(work, out, self.resume and bool(holds(work)))
        except BaseException:
            if work != out and not holds(work):
                discard(work)
            raise
        if work != out:
            replace_with_staged(out)
        (out / CHECKPOINT).unlink(missing_ok=True)

    def _settle(self, out: Path) -> None:
        kind = "sweep" if self.members else "run"
        if not out.exists() or files.is_bare(out):
            return
        if holds(out) != kind:
            raise InputError(
                f"{out} exists and is not a {kind}. Choose a new or empty folder for --out."
            )
        move_in(out)  # a replacement that was killed as it arrived
        if not (self.overwrite or self.resume):
            going_on = " It has not finished: --resume continues it." * bool(files.unfinished(out))
            raise InputError(
                f"{out} already holds a {kind}. Choose another --out, or add --overwrite.{going_on}"
            )
        refuse_obstacles(out, self.members)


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


def config_and_destination(
    source: Any, out: Path | bool, overwrite: bool, resume: bool
) -> tuple[Any, Destination]:
    """A run's folder serves as its config. To resume, either of them also names the folder."""
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        folder = path.parent if path.name == CONFIG else path
        if holds(folder) == "run":
            if out is True and (resume or (overwrite and path == folder)):
                out = folder
            if resume and out == folder:
                Destination(folder, resume=True).prepare()  # which may bring in a newer config
            begun = files.unfinished(folder) if resume and path == folder else None
            source = (begun or folder) / CONFIG
    return source, Destination(out, overwrite, resume)
