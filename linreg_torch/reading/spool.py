"""Arrays that wait in a temporary file. The system removes it however the process ends."""

import math
import tempfile
import threading
import weakref
from dataclasses import dataclass

import numpy as np


class Spool:
    def __init__(self, on_disk: bool = True) -> None:
        self.on_disk, self.size, self.lock = on_disk, 0, threading.Lock()
        if on_disk:
            self.file = tempfile.TemporaryFile(prefix="linreg-")  # noqa: SIM115
            self.close = weakref.finalize(self, self.file.raw.close)

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        """It lasts as long as its arrays are in use, but a traceback must not keep it."""
        if error and self.on_disk:
            self.close()

    def put(self, array: np.ndarray) -> "Stored":
        if not self.on_disk:
            return array
        array = np.ascontiguousarray(array)
        with self.lock:
            start, self.size = self.size, self.size + array.nbytes
            try:
                self.file.seek(start)
                self.file.write(array.data)
                self.file.flush()
            except OSError as error:
                advice = "Streamed rows wait there. Set TMPDIR to a folder with more room"
                cause = f"{error.strerror}. {advice}"
                raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return Spooled(self, start, array.dtype, array.shape)


@dataclass(frozen=True, eq=False)
class Spooled:
    """Slicing it reads those rows, so `stored[:]` is an array wherever it was kept."""

    spool: Spool
    start: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, span: slice) -> np.ndarray:
        rows, row_bytes = range(len(self))[span], math.prod(self.shape[1:]) * self.dtype.itemsize
        array = np.empty((len(rows), *self.shape[1:]), self.dtype)
        with self.spool.lock:
            self.spool.file.seek(self.start + rows.start * row_bytes)
            self.spool.file.readinto(array.data)
        return array


Stored = np.ndarray | Spooled
