"""Run several commands in one torchrun job, since starting a job takes longer than they do."""

import json
import sys
from pathlib import Path

from linreg_torch import cli
from linreg_torch.distributed import run_as_team
from linreg_torch.solvers import part, placed


def work(team):
    part.MOST_SAMPLE_ROWS, placed.WINDOW_CELLS = 200, 1000
    for command in json.loads(Path(sys.argv[1]).read_text()):
        if (ending := cli._command(command, team)).cause:
            break
    return ending


sys.exit(run_as_team(work, print))
