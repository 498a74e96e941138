"""Time reading, solvers, inference and epochs beside their peers, and compare the answers.

The exit status is 1 if any row misses its required ratio or gives another answer.
"""

import argparse
import sys

import benchmark_epochs
import benchmark_inference
import benchmark_reading
import benchmark_solvers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["reading", "solvers", "inference", "epochs"])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="for the epochs")
    parser.add_argument("--shrink", type=int, default=1, help="divide the rows by this")
    given, failures = parser.parse_args(), 0
    if given.only in (None, "reading"):
        failures += benchmark_reading.run(given.repeats, given.shrink)
    if given.only in (None, "solvers"):
        failures += benchmark_solvers.run(given.repeats, given.shrink)
    if given.only in (None, "inference"):
        failures += benchmark_inference.run(given.repeats, given.shrink)
    if given.only in (None, "epochs"):
        failures += benchmark_epochs.run(given.epochs, given.repeats, given.device, given.shrink)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
