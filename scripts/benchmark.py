"""Time each feature beside its peers, compare their memory and answers, and print Markdown.

The exit status is 1 if any row misses its required ratio or gives another answer.
"""

import argparse
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from contests import commands, descent, exact, frames
from contests.contest import HEADING, Entries
from contests.tables import Settings

from linreg_torch.devices import choose_device
from linreg_torch.errors import InputError

Sections = dict[str, Callable[[Settings], Entries]]

ON_CPU: Sections = {
    "Exact estimators": exact.fits,
    "Predictions and inference": exact.after_fitting,
    "Descent on a line": descent.lines,
    "Nets": descent.nets,
    "Torch API": descent.modules,
    "Runs from Python": frames.runs,
    "Reading": frames.reading,
    "Command line": commands.commands,
    "Beyond memory": commands.beyond_memory,
}
ON_MPS: Sections = {"Descent on a GPU": descent.on_gpu}
ON_CUDA: Sections = ON_MPS | {"Exact estimators on a GPU": exact.on_gpu}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for sections or jobs, such as Lasso")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="a GPU has jobs of its own")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this")
    given = parser.parse_args()
    try:
        device = choose_device(given.device, "float32", worth_a_gpu=False)
    except InputError as error:
        parser.error(str(error))
    sections = {"cpu": ON_CPU, "mps": ON_MPS, "cuda": ON_CUDA}[device.type]
    print(HEADING)
    # Few contenders converge in so few epochs, and they say so.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        settings = Settings(given.shrink, given.device, Path(folder))
        faults = list(run(sections, settings, given.only, given.repeats))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


def run(sections: Sections, settings: Settings, only: str, repeats: int) -> Iterator[str]:
    """Print the rows, and yield their faults."""
    for title, entries in sections.items():
        chosen = [each for each in entries(settings) if re.search(only, f"{title}: {each[0]}")]
        if chosen:
            print(f"| **{title}** |{' |' * 8}")
        for name, contest in chosen:
            for text, faults in contest().rows(name, repeats):
                print(text, flush=True)
                yield from faults


if __name__ == "__main__":
    sys.exit(main())
