"""Choose where descent runs."""

import torch

from linreg_torch.errors import InputError


def choose_device(name: str, dtype: str, worth_a_gpu: bool) -> torch.device:
    """The device called `name`, or for `auto` the best one here. Never a silent substitute."""
    if name == "auto":
        if worth_a_gpu and torch.cuda.is_available():
            return torch.device("cuda")
        if worth_a_gpu and dtype == "float32" and torch.backends.mps.is_available():
            return torch.device("mps")
        return torch.device("cpu")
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
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(
            f"device={name} is not available: the last GPU here is cuda:{count - 1}. "
            "Use that, or device=auto."
        )
    return torch.device("cuda", index) if ":" in name else torch.device("cuda")
