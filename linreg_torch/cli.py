"""The `linreg` command. Each command imports what it needs, so that help is instant."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from linreg_torch.distributed import LOST, Ending, LostContact, Team, run_as_team
from linreg_torch.errors import AlreadyFinished, InputError
from linreg_torch.wording import printable, shell_word

DIVERGED, BAD_INPUT = 1, 2
OBJECTS_BETWEEN_COLLECTIONS = 30_000
STARTER = Path("config.yaml")

app = typer.Typer(
    help="Linear regression in PyTorch, with hand-written and autograd gradients side by side.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...", help="Settings to change, such as terms.degree=2 or model.l2=auto"
    ),
]
Out = Annotated[Path | None, typer.Option(help="The run's folder. Default: a fresh one in runs/")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")]


@app.callback()
def _only_training_is_shared(context: typer.Context) -> None:
    if context.obj.size > 1 and (command := context.invoked_subcommand) not in ("train", "fit"):
        raise InputError(f"{command} takes one process. Run it without torchrun.")


@app.command()
def train(
    context: typer.Context,
    config: Annotated[str, typer.Argument(help="A YAML config, or a run's folder.")] = str(STARTER),
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Train the model that a YAML config describes."""
    _run(context.obj, partial(_config_and_rest, config, overrides or []), out, overwrite, resume)


@app.command()
def fit(
    context: typer.Context,
    data: Annotated[
        Path, typer.Argument(help="CSV, Parquet or Excel, a quoted 'parts/*.csv', or -.")
    ],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
) -> None:
    """Solve exactly on all the rows of a table, with no config. The default is least squares."""
    from linreg_torch.runs.config import fit_config

    config = fit_config(target) | {"data.path": data}
    _run(context.obj, lambda: (config, overrides or []), out, overwrite, resume)


@app.command()
def predict(
    run: Annotated[Path, typer.Argument(help="A run's folder, or its model file.")],
    data: Annotated[list[str], typer.Argument(help="A file, -, or a row of name=value pairs.")],
    interval: Annotated[
        str | None,
        typer.Option(help="prediction, for a new row's target, or confidence, for the mean."),
    ] = None,
    level: Annotated[float | None, typer.Option(help="Of the interval. Default: 0.95")] = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy. Repeatable.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
) -> None:
    """Predict new rows with a saved model, as CSV."""
    from linreg_torch.reading.files import matching, user_path
    from linreg_torch.runs.folder import CONFIG, MODEL, REPORT, RESULT, write_atomically
    from linreg_torch.runs.model_file import load
    from linreg_torch.runs.predictions import PredictionWriter, read_rows
    from linreg_torch.runs.progress import showing_passes
    from linreg_torch.stats.inference import LEVEL

    if out and out.exists():
        path, of_run = user_path(data[0]), [run / name for name in (MODEL, RESULT, CONFIG, REPORT)]
        inputs = [path, *(file.content for file in matching(path)), run, *of_run]
        if any(out.samefile(str(each)) for each in inputs if os.path.isfile(each)):  # noqa: PTH113
            raise InputError(f"--out {out} would replace an input. Choose another name.")
    if level is not None and interval is None:
        raise InputError("--level belongs to an interval. Add --interval prediction")
    writer = PredictionWriter(load(run), keep or [], interval, LEVEL if level is None else level)
    with showing_passes(bool(out) or not sys.stdout.isatty()):
        parts = writer.csv(read_rows(writer.model, data))
        if out:
            write_atomically(out, parts)
        for part in () if out else parts:
            if not _say(printable(part.decode().rstrip("\n")) if sys.stdout.isatty() else part):
                return
    for remark in writer.remarks:
        _tell(remark)


@app.command()
def sweep(
    config: Annotated[str, typer.Argument(help="A YAML config.")] = str(STARTER),
    grid: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=A,B,C...", help="Values to try, such as train.lr=0.1,0.01"),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The sweep's folder. Default: in runs/")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a sweep there.")] = False,
) -> None:
    """Run every combination of some settings on one split, and rank them on validation rows."""
    from linreg_torch.runs.grid import make_grid
    from linreg_torch.runs.sweep import run_sweep

    members = make_grid(*_config_and_rest(config, grid or []))
    done = run_sweep(members, None, out or True, overwrite, _tell)
    _say(f"{done.summary()}\n")
    if done.winner and done.winner.folder:
        _say(f"Winner:     {printable(done.winner.folder.as_posix())}")
        _say_report(done.winner.folder)
    _say_where(done.folder)
    if not any(member.score is not None for member in done.members):
        raise typer.Exit(DIVERGED)


@app.command()
def init(path: Annotated[Path, typer.Argument(help="The file to write.")] = STARTER) -> None:
    """Write a commented config that runs as it is."""
    from linreg_torch.runs.folder import write_atomically

    if path.exists():
        raise InputError(f"{path} exists already. Name another file: linreg init other.yaml")
    write_atomically(path, (Path(__file__).parent / "runs" / "starter.yaml").read_bytes())
    _say(f"Wrote {path}. Run it with: linreg train {shell_word(path.as_posix())}")


def _config_and_rest(first: str, rest: list[str]) -> tuple[str, list[str]]:
    if "=" in first and not Path(first).exists():
        first, rest = str(STARTER), [first, *rest]
    if first == str(STARTER) and not STARTER.exists():
        raise InputError(f"There is no {STARTER} here. Name a config, or write one: linreg init")
    return first, rest


def _run(
    team: Team,
    given: Callable[[], tuple[Any, list[str]]],
    out: Path | None,
    overwrite: bool,
    resume: bool,
) -> None:
    """`given` names the config and its overrides. Only the leader reads those, or writes."""
    from linreg_torch.runs.config import load_config
    from linreg_torch.runs.destination import Destination, config_and_destination
    from linreg_torch.runs.execute import execute

    if not team.leads:
        execute(team.from_leader(), None, Destination(False), team=team)
        return
    source, overrides = given()
    source, destination = config_and_destination(source, out or True, overwrite, resume)
    config = team.from_leader(load_config(source, overrides))
    try:
        run = execute(config, None, destination, True, _tell, team)
    except AlreadyFinished as finished:  # which is all that --resume asks for
        _tell(str(finished))
        return _say_where(finished.folder)
    if run.saved:
        _say(f"{run.text()}\n")
    for finding in run.findings:
        _tell(f"{finding}\n")
    _say_where(run.folder)
    if not run.saved:
        raise typer.Exit(DIVERGED)


def _say_report(folder: Path) -> None:
    from linreg_torch.runs.folder import REPORT

    if (folder / REPORT).is_file():
        _say(f"Report:     {printable((folder / REPORT).as_posix())}")


def _say_where(path: Path | None) -> None:
    folder = Path(path or "").as_posix()
    _say_report(Path(folder))
    _say(f"Run folder: {printable(folder)}")
    _say(f"Curves:     tensorboard --logdir {printable(shell_word(folder))}")


def _say(result: str | bytes) -> bool:
    """Whether anyone is still reading."""
    try:
        if isinstance(result, bytes):
            sys.stdout.buffer.write(result)
        else:
            print(result)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit fails too
        if not isinstance(error, BrokenPipeError):  # a reader, such as head, may have seen enough
            raise OSError(error.errno, error.strerror, "Standard output") from None
        return False
    return True


def _tell(text: str) -> None:
    with suppress(OSError):  # a note that cannot be shown is no reason to stop
        print(printable(text), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # searching the libraries' objects for garbage takes a fifth of a run
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a column's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run_as_team(partial(_command, arguments), _tell))


def _command(arguments: Sequence[str] | None, team: Team) -> Ending:
    try:
        with redirect_stdout(sys.stdout if team.leads else io.StringIO()):
            app(arguments, prog_name="linreg", obj=team)
    except SystemExit as stop:
        return Ending(int(stop.code or 0))
    except InputError as error:
        return Ending(BAD_INPUT, str(error))
    except LostContact as error:
        return Ending(LOST, str(error))
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        return Ending(BAD_INPUT, cause)
    except MemoryError:
        advice = "Use data.stream=true, fewer rows or fewer data.features."
        return Ending(BAD_INPUT, f"The table does not fit in memory. {advice}")
    return Ending(0)
