"""`python scripts/train.py CONFIG [key=value ...]` is the same call as `linreg train`."""

import sys

from linreg_torch.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
