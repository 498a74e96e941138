"""Open the table that a config names."""

from pathlib import Path
from typing import Any, NamedTuple

from linreg_torch.data.options import SOURCES, DataOptions
from linreg_torch.data.synthetic import generate
from linreg_torch.distributed import ALONE, Team
from linreg_torch.errors import InputError
from linreg_torch.reading.files import STANDARD_INPUT
from linreg_torch.reading.options import Request
from linreg_torch.reading.reader import read_table
from linreg_torch.reading.table import Table
from linreg_torch.wording import listing

BUNDLED = Path(__file__).parent / "tables"


class Source(NamedTuple):
    table: Table
    target: str
    truth: dict[str, float] | None  # the weights that generated it, where they are known
    team: Team  # the processes that are to share its rows


def open_source(options: DataOptions, seed: int, given: Any = None, team: Team = ALONE) -> Source:
    """`given` is a table from Python, which stands in for whatever the config names."""
    named = [f"data.{key}" for key in SOURCES if getattr(options, key) is not None]
    if given is None and len(named) != 1:
        found = f"It has {' and '.join(named)}" if named else "It has none"
        found += "" if named else " (from Python, a DataFrame can be given as table=)"
        raise InputError(
            f"The config needs exactly one of data.path, data.builtin and data.synthetic. {found}."
        )
    if team.size > 1 and options.path == STANDARD_INPUT:
        raise InputError("Several processes cannot share standard input. Name a file.")
    truth, target_is_last = None, given is None and options.path is None
    request = Request(options, [] if options.target is None else [options.target])
    if not target_is_last:
        given = options.path if given is None else given
        table = read_table(given, request, "the table", options.categorical, team)
    elif options.synthetic:
        columns, truth = generate(options.synthetic, seed)
        table = read_table(columns, request, "synthetic")
    elif options.builtin == "diabetes":
        table = read_table(_diabetes(), request, "diabetes")
    else:
        table = read_table(BUNDLED / f"{options.builtin}.csv", request)

    if options.target is not None:
        return Source(table, table.require(options.target, "the target"), truth, team)
    if target_is_last:
        return Source(table, list(table.columns)[-1], truth, team)
    names = listing([repr(name) for name in table.columns], 20)
    raise InputError(f"Set data.target to the column to predict. {table.source} has {names}.")


def _diabetes() -> dict[str, Any]:
    """Efron, Hastie, Johnstone and Tibshirani (2004), in its original units."""
    from sklearn.datasets import load_diabetes

    data = load_diabetes(scaled=False)
    return dict(zip(data.feature_names, data.data.T, strict=True)) | {"progression": data.target}
