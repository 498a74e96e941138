"""Choose where work runs, and get rows there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor

from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError

ROWS_SHARE = 0.5  # of a device's free memory; a step needs the rest
MATRIX_PRODUCTS = (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul)  # type: ignore[attr-defined]


def choose_device(name: str, dtype: str, worth_a_gpu: bool, team: Team = ALONE) -> torch.device:
    """The device called `name`, or for `auto` the best one here. Never a silent substitute."""
    if name == "auto":
        has_gpu = worth_a_gpu and torch.cuda.is_available()
        if all(team.gather(has_gpu and team.local_rank < max(torch.cuda.device_count(), 1))):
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
    return device.type != "mps" or size <= ROWS_SHARE * torch.mps.recommended_max_memory()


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
    except RuntimeError as error:  # MPS has no class for it
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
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
            backend.fp32_precision = precision


@memory_explained()
def products_on(
    device: str, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None, centre: np.ndarray
) -> np.ndarray:
    """The weighted cross-products of `[[x y] - centre, 1]`, in float64."""
    joint = torch.ones(len(x), len(centre) + 1, dtype=torch.float64, device=device)
    for columns, part in ((slice(x.shape[1]), x), (slice(x.shape[1], -1), y)):
        joint[:, columns] = torch.tensor(_forwards(part), device=device)
    joint[:, :-1] -= torch.tensor(centre, device=device)
    if weight is not None:
        joint *= torch.tensor(np.sqrt(weight), device=device)[:, None]
    return (joint.T @ joint).numpy(force=True)


def _forwards(array: np.ndarray) -> np.ndarray:
    """Torch takes no negative strides."""
    return array.copy() if min(array.strides) < 0 else array
