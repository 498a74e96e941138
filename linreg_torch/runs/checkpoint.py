"""A run's checkpoint: written as it trains, and checked before it is allowed to go on."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from linreg_torch.data.dataset import Dataset
from linreg_torch.errors import START_AGAIN, AlreadyFinished, InputError
from linreg_torch.fitting.board import Board
from linreg_torch.fitting.logs import LOG_FOLDERS, log_files, rewind
from linreg_torch.runs import folder as files
from linreg_torch.runs.config import Config, leaves
from linreg_torch.runs.sealed import Arrays, sealed, unsealed
from linreg_torch.runs.yaml_text import read_yaml
from linreg_torch.settings import file_and_name
from linreg_torch.wording import listing

FORMAT = 1
SECONDS_APART = 1.0
TRAINING_PER_WRITING = 50  # so that a large net on a slow disk loses 2% of its time at most


@dataclass
class Checkpoint:
    """When one is written is a matter of timing, but what training does next is not."""

    path: Path
    identity: dict[str, Any]
    saved: Arrays = field(default_factory=dict)
    board: Board | None = None
    due_at: float = 0.0

    @classmethod
    def fresh(cls, folder: Path, config: Config, dataset: Dataset) -> "Checkpoint":
        identity = {
            "config": _settings(config.model_dump()),
            "data": dataset.selection.fingerprint,
            "gradient_fn": _gradient_digest(config),
        }
        return cls(folder / files.CHECKPOINT, identity)

    def resume(self) -> None:
        """Take up what the folder holds, and cut its logs back to that moment."""
        folder, logs = self.path.parent, dict[str, int]()
        if self.path.is_file():
            with unsealed(self.path, "checkpoint", FORMAT, advice=START_AGAIN) as (
                description,
                self.saved,
            ):
                logs = description["logs"]
                self._refuse_changes(description)
        else:
            self._refuse_changes(_identity_on_file(folder))
        rewind(log_files(folder, LOG_FOLDERS), logs)

    def refuse_finished(self) -> None:
        self._refuse_changes(_identity_on_file(self.path.parent))
        self.path.unlink(missing_ok=True)  # a kill may have come just before it was removed
        raise AlreadyFinished(self.path.parent)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.due_at

    def save(self, state: Arrays) -> None:
        start = time.monotonic()
        logs = self.board.lengths() if self.board and state else {}
        description = {"format": FORMAT, **self.identity, "logs": logs}
        files.write_atomically(self.path, sealed(description, state))
        now = time.monotonic()
        self.due_at = now + max(SECONDS_APART, TRAINING_PER_WRITING * (now - start))

    def _refuse_changes(self, before: dict[str, Any]) -> None:
        now, lead = self.identity, f"{self.path.parent} cannot be resumed"
        advice = f"Undo the change. {START_AGAIN}"
        if changes := _changes(before["config"], now["config"]):
            raise InputError(f"{lead}: the config has changed. {listing(changes, 4)}. {advice}")
        for key, what in (("data", "its data"), ("gradient_fn", "the file of train.gradient_fn")):
            if before.get(key, now[key]) != now[key]:
                raise InputError(f"{lead}: {what} has changed. {advice}")


@dataclass
class Follower:
    """The checkpoints of a process that starts from the leader's, and writes none."""

    saved: Arrays
    is_due: bool = False

    def save(self, state: Arrays) -> None:
        """Nothing: the leader has the same state."""


def newest_unfinished(config: Config) -> Path:
    """For --resume without --out."""
    settings = _settings(config.model_dump())
    alike: dict[Path, tuple[bool, int]] = {}
    for path in files.RUNS.glob("*"):
        with suppress(InputError):  # another run's damage is no concern of this one
            if work := files.unfinished(path):
                stored = dict(leaves(document := read_yaml(work / files.CONFIG)[0]))
                if not _changes(_settings(document), settings):
                    is_same_file = stored.get(("data", "path")) == config.data.path
                    alike[path] = is_same_file, (work / files.CONFIG).stat().st_mtime_ns
    if not alike:
        raise InputError(
            f"No unfinished run in {files.RUNS}/ has this config. Name the run's folder with --out."
        )
    return max(alike, key=alike.__getitem__)


def _identity_on_file(folder: Path) -> dict[str, Any]:
    identity = {"config": _settings(read_yaml(folder / files.CONFIG)[0])}
    if (result := folder / files.RESULT).is_file():
        try:
            facts = dict(json.loads(result.read_bytes()))
        except (TypeError, ValueError):
            raise InputError(f"{result} is damaged. {START_AGAIN}") from None
        identity |= {"data": facts["fingerprint"]} if "fingerprint" in facts else {}
    return identity


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Without the places of files, which may move as long as they hold the same, or `report`."""
    free = [("data", "path"), ("report",)]
    settings = {".".join(key): value for key, value in leaves(config) if key not in free}
    if function := settings.get("train.gradient_fn"):
        settings["train.gradient_fn"] = file_and_name(str(function))[1]
    return settings


def _changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [
        f"{key} was {json.dumps(value, default=str)} and is {json.dumps(now.get(key))}"
        for key, value in before.items()
        if now.get(key) != value
    ]


def _gradient_digest(config: Config) -> str | None:
    given = config.train.gradient_fn
    if not isinstance(given, str) or config.train.solver == "exact":
        return None
    return hashlib.sha256(Path(file_and_name(given)[0]).read_bytes()).hexdigest()
