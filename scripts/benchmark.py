"""Time each feature beside its peers, and compare the answers.

The exit status is 1 if any row misses its required ratio or gives another answer.
"""

import argparse
import sys
from functools import partial

import benchmark_epochs
import benchmark_inference
import benchmark_reading
import benchmark_scale
import benchmark_solvers

from linreg_torch.devices import choose_device
from linreg_torch.errors import InputError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["reading", "solvers", "inference", "epochs", "scale"])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="a GPU has rows of its own")
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this")
    given = parser.parse_args()
    sizes, device = (given.repeats, given.shrink), given.device
    try:
        choose_device(device, "float32", worth_a_gpu=False)
    except InputError as error:
        parser.error(str(error))
    epochs = partial(benchmark_epochs.run, given.epochs, given.repeats, device, given.shrink)
    tables = {
        "reading": partial(benchmark_reading.run, *sizes),
        "solvers": partial(benchmark_solvers.run, *sizes),
        "inference": partial(benchmark_inference.run, *sizes),
        "epochs": epochs,
        "scale": partial(benchmark_scale.run, *sizes),
    }
    if device != "cpu":
        tables = {"epochs": epochs}
    if device.startswith("cuda"):
        tables["solvers"] = partial(benchmark_solvers.run_on_gpu, *sizes, device)
    if given.only and given.only not in tables:
        parser.error(f"--only {given.only} does not run on {device}")
    failures = sum(run() for name, run in tables.items() if given.only in (None, name))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
