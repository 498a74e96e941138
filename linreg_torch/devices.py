"""Choose where work runs, and get rows there."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError

ROWS_SHARE = 0.4  # of a device's free memory; a step on a full batch may copy them
# Beyond these, torch on MPS is reported to gather zeros, and to get products wrong.
MOST_MPS_BYTES, MOST_MPS_ROWS = 2**33 - 1, 32_000
OUT_OF_MEMORY = "out of memory|Invalid buffer size|ALLOC_FAILED"
MATRIX_PRODUCTS = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]


def choose_device(name: str, dtype: str, worth_a_gpu: bool, team: Team = ALONE) -> torch.device:
    """The device called `name`, or for `auto` the best one here. Never a silent substitute."""
    if name == "auto":
        has_gpu = worth_a_gpu and torch.cuda.is_available()
        if all(team.gather(has_gpu and team.local_rank < torch.cuda.device_count())):
            name = "cuda"
        elif worth_a_gpu and dtype == "float32" and team.size == 1:
            return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
        else:
            return torch.device("cpu")
    if name.startswith("cuda") and team.size > 1:
        if name != "cuda":
            raise InputError("Under torchrun each process takes its own GPU. Use device=cuda")
        torch.cuda.set_device(device := _cuda_device(f"cuda:{team.local_rank}"))
        return device
    if name.startswith("cuda"):
        return _cuda_device(name)
    if name == "mps" and not torch.backends.mps.is_available():
        raise InputError(
            "device=mps needs an Apple GPU, and torch finds none here. Use device=auto."
        )
    if name == "mps" and dtype == "float64":
        raise InputError("device=mps has no float64. Use dtype=float32 or device=cpu.")
    return torch.device(name)


def _cuda_device(name: str) -> torch.device:
    if not torch.cuda.is_available():
        cause = "torch finds no NVIDIA GPU here"
        if not torch.backends.cuda.is_built():
            cause = f"this torch ({torch.__version__}) was built without CUDA"
        raise InputError(f"device={name} is not available: {cause}. Use device=auto.")
    if ":" not in name:
        return torch.device("cuda")
    if (index := int(name.partition(":")[2])) >= (count := torch.cuda.device_count()):
        raise InputError(
            f"device={name} is not available: the last GPU here is cuda:{count - 1}. "
            "Use that, or device=auto."
        )
    return torch.device("cuda", index)


def has_room(device: torch.device, size: int) -> bool:
    """For rows of `size` bytes."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return size <= ROWS_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
    if device.type == "mps":
        return size <= min(ROWS_SHARE * torch.mps.recommended_max_memory(), MOST_MPS_BYTES)
    return True


def most_rows_at_once(device: torch.device) -> int:
    return MOST_MPS_ROWS if device.type == "mps" else sys.maxsize


def prefetched(
    blocks: Iterable[tuple[Tensor, ...]], device: torch.device
) -> Iterator[tuple[Tensor, ...]]:
    """From pinned memory a copy does not hold up the host, so each is sent one block early."""
    sent, is_pinned = None, device.type == "cuda"
    for block in blocks:
        pinned = (tensor.pin_memory() if is_pinned else tensor for tensor in block)
        ready, sent = sent, tuple(tensor.to(device, non_blocking=is_pinned) for tensor in pinned)
        if ready:
            yield ready
    if sent:
        yield sent


@contextmanager
def memory_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # MPS and cuBLAS have no class for it
        if not (isinstance(error, torch.OutOfMemoryError) or re.search(OUT_OF_MEMORY, str(error))):
            raise
        raise InputError(
            "The GPU ran out of memory. Close other programs that use it, lower "
            "train.batch_size or model.hidden, or use device=cpu"
        ) from None


@contextmanager
def full_precision() -> Iterator[None]:
    """Other code may have let float32 products round to TF32 or bfloat16, for the whole process."""
    before, overall = [backend.fp32_precision for backend in MATRIX_PRODUCTS], "highest"
    if {*before} <= {"none", "ieee"}:
        yield
        return
    with suppress(RuntimeError):  # which it raises if only the backends were set
        overall = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(overall)
        for backend, precision in zip(MATRIX_PRODUCTS, before, strict=True):
            backend.fp32_precision = "none"  # which follows torch.backends' own setting
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision


@memory_explained()
def products_on(
    device: str, x: np.ndarray | Tensor, y: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The centre of `[x y]`, and the weighted products of `[[x y] - centre, 1]`, in float64."""
    d = x.shape[1]
    joint = torch.ones(len(x), d + y.shape[1] + 1, dtype=torch.float64, device=device)
    joint[:, :d], joint[:, d:-1] = _sent(x, device), _sent(y, device)
    shares = joint[:, -1] if weight is None else _sent(weight, device)
    centre = shares @ joint[:, :-1] / shares.sum().clamp(min=torch.finfo(joint.dtype).tiny)
    joint[:, :-1] -= centre
    if weight is not None:
        joint *= shares.sqrt()[:, None]
    return centre.numpy(force=True), (joint.T @ joint).numpy(force=True)


def _sent(values: np.ndarray | Tensor, device: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    return torch.tensor(values.copy() if min(values.strides) < 0 else values, device=device)
