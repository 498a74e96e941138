"""TensorBoard logs. Each copy gets a folder and the same tags, so their curves share charts.

This writes through the tensorboard package itself. That needs no torch, and lets one event carry
all the values of a step, which is several times faster than one `add_scalar` for each.
"""

import math
import os
import struct
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from linreg_torch.fitting.history import History
from linreg_torch.fitting.logs import EVENTS, log_files

SHORT_RUN_STEPS = 1000
FEWEST_POINTS = 128


def is_logged(step: Any, total_steps: int | None) -> Any:
    """Every step of a short run, and evenly thinned steps of a long one. Takes arrays too.

    While the length of the run is unknown, the spacing grows with the steps taken so far.
    """
    length = np.maximum(step, total_steps or 0)
    stride = 2 ** np.log2(np.maximum(length // FEWEST_POINTS, 1)).astype(np.int64)
    return (length <= SHORT_RUN_STEPS) | (step % stride == 0)


class Board:
    def __init__(self, folder: Path | None, copies: list[str]) -> None:
        """With no folder it writes nothing, for a process that only keeps step with the leader."""
        self.folder, self.kept = folder, copies[0]
        self.files, self.writers = list[IO[bytes]](), dict[str, Any]()
        if folder is None:
            return
        for copy in copies:
            (folder / copy).mkdir(parents=True, exist_ok=True)
            path = folder / copy / f"{EVENTS}{time.time_ns()}.{os.getpid()}"
            self.files.append(path.open("xb"))
            self.writers[copy] = RecordWriter(self.files[-1])
            self._write(copy, file_version="brain.Event:2")

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stack:  # on a full disk each one fails, and all must still close
            for file in self.files:
                stack.callback(file.close)

    def flush(self) -> None:
        for file in self.files:
            file.flush()

    def lengths(self) -> dict[str, int]:
        """The bytes of each log so far, which are then safely on the disk."""
        self.flush()
        for file in self.files:
            os.fsync(file.fileno())
        logs = log_files(self.folder, self.writers) if self.folder else {}
        return {name: path.stat().st_size for name, path in logs.items()}

    def scalars(self, copy: str, step: int, values: Mapping[str, float | None]) -> None:
        drawable = [
            Summary.Value(tag=tag, simple_value=value)
            for tag, value in values.items()
            if value is not None and abs(value) <= float(np.finfo(np.float32).max)
        ]
        self._write(copy, step=step, summary=Summary(value=drawable))

    def step(self, copy: str, step: int, lr: float, norm: float, more: Mapping[str, Any]) -> None:
        values = {"optimizer/learning_rate": lr, "optimizer/gradient_norm": norm}
        self.scalars(copy, step, {**values, **more})

    def end_epoch(self, step: int, history: History) -> None:
        for difference in history.gradient_difference[-1:]:
            self.scalars(self.kept, step, {"optimizer/gradient_difference": difference})
        self.flush()

    def histogram(self, copy: str, step: int, tag: str, values: np.ndarray) -> None:
        if values.size and math.isfinite(values.sum()):
            self._write(copy, step=step, summary=histogram_pb(tag, values))

    def image(self, tag: str, png: bytes) -> None:
        width, height = struct.unpack_from(">II", png, 16)
        image = Summary.Image(height=height, width=width, colorspace=4, encoded_image_string=png)
        self._write(self.kept, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def text(self, tag: str, text: str) -> None:
        # Indented, Markdown shows it as a code block and interprets none of it.
        block = "".join(f"    {line}\n" for line in text.splitlines())
        self._write(self.kept, summary=text_pb(tag, block))

    def hparams(
        self, trial: str, settings: Mapping[str, Any], metrics: Mapping[str, float | None]
    ) -> None:
        """One row in the HParams view, for the copy that is kept."""
        self._write(self.kept, summary=hparams_pb(dict(settings), trial_id=trial))
        self.scalars(self.kept, 0, metrics)

    def _write(self, copy: str, **fields: Any) -> None:
        if self.folder:
            self.writers[copy].write(Event(wall_time=time.time(), **fields).SerializeToString())
