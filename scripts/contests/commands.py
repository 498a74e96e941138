"""`linreg` as a whole process, beside the script that a user would write for the same job."""

import compileall
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import linreg_torch
from contests.contest import Answer, Contest, Entries, Job, Process
from contests.exact import TO_ITS_TOLERANCE
from contests.frames import STRENGTHS, pipeline
from contests.tables import Settings, csv_file, frame, named

MOST_MEGABYTES, MANY_THREADS = 1000, 64
THREAD_COUNTS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
WHOLE = ["split.validation=0", "split.test=0"]

# A child starts with its parent's peak, so a small process stands between them.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
peak *= 1e-6 if sys.platform == "darwin" else 1024e-6
print(time.perf_counter() - start, peak, file=sys.stderr)
"""
READ = "import sys, pandas\nx = pandas.read_csv(sys.argv[1])\ny = x.pop('y')\n"
STATSMODELS = f"""{READ}import statsmodels.api as sm
fit = sm.OLS(y, sm.add_constant(x)).fit()
fit.summary()
print(fit.params.tolist())
"""
SKLEARN = f"""{READ}from sklearn.linear_model import *
fit = ESTIMATOR.fit(x, y)
print([float(fit.intercept_), *fit.coef_.tolist()])
"""
SEARCH = f"""{READ}from sklearn import linear_model, model_selection, pipeline, preprocessing
edge = len(x) - round(0.2 * len(x))
search = model_selection.GridSearchCV(
    pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()),
    dict(ridge__alpha=[edge * strength for strength in {STRENGTHS}]),
    scoring="neg_root_mean_squared_error",
    cv=[(range(edge), range(edge, len(x)))],
).fit(x, y)
print(sorted((-search.cv_results_["mean_test_score"]).tolist()))
"""
STOCK = f"""{READ}import torch
from torch.utils.data import DataLoader, TensorDataset
from torch.utils.tensorboard import SummaryWriter
rows = TensorDataset(torch.tensor(x.to_numpy("f")), torch.tensor(y.to_numpy("f"))[:, None])
model, board = torch.nn.Linear(x.shape[1], 1), SummaryWriter(sys.argv[2])
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for epoch in range(int(sys.argv[3])):
    for features, targets in DataLoader(rows, 64, shuffle=True):
        optimizer.zero_grad()
        (loss := torch.nn.functional.mse_loss(model(features), targets)).backward()
        optimizer.step()
    board.add_scalar("loss", loss.item(), epoch)
print([model.bias.item(), *model.weight[0].tolist()])
"""
PARSE = "import sys, numpy, polars, scipy.special\nprint(len(polars.read_csv(sys.argv[1])))"
OPTIMIZER = "import torch\nprint(len(torch.optim.SGD([torch.zeros(1)]).state))"
PREDICT = """import pickle, sys, pandas
model = pickle.load(open(sys.argv[1], "rb"))
prediction = model.predict(pandas.read_csv(sys.argv[2]))
pandas.DataFrame(dict(prediction=prediction)).to_csv(sys.stdout, index=False)
"""


def commands(settings: Settings) -> Entries:
    compileall.compile_dir(Path(linreg_torch.__file__).parent, quiet=1)  # as pip did for the peers
    yield "`linreg --help`", _help
    yield named("`linreg fit`", 200, 5), partial(_fit, settings, 200, 5)
    yield named("`linreg fit`", 2_000_000, 20, "400 MB"), partial(_fit, settings, 2_000_000, 20)
    yield named("`linreg fit model.l1=auto`", 20_000, 50), partial(_lasso, settings, 20_000, 50)
    for shape, epochs in [((200, 5), 100), ((200_000, 20), 5)]:
        name = named("`linreg train`", *shape, f"{epochs} epochs")
        yield name, partial(_train, settings, *shape, epochs)
    yield named("`linreg sweep`", 20_000, 50, "12 ridges"), partial(_sweep, settings, 20_000, 50)
    for rows in (1, 2_000_000):
        yield named("`linreg predict`", rows, 10, "a category"), partial(_predict, settings, rows)


def beyond_memory(settings: Settings) -> Entries:
    """It needs 9 GB of temporary disk. The peers would need over 10 GB of memory."""

    def contest() -> Contest:
        small, large = (csv_file(settings.folder, settings.rows(n * 10**6), 20) for n in (2, 20))
        fit = partial(_run, settings, "fit", "--target=y")
        ours = {"": fit(large), f"{MANY_THREADS} threads set": fit(large, threads=MANY_THREADS)}
        required = {"": {"ours on a tenth": 1 / 12}}
        return Contest(ours, {"ours on a tenth": fit(small)}, 0.05, required, MOST_MEGABYTES)

    yield named("`linreg fit`", 20_000_000, 20, "4 GB"), contest


def _process(arguments: list[object], read: Callable[[bytes], object], **env: str) -> Process:
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | env, capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    seconds, megabytes = map(float, done.stderr.splitlines()[-1].split())
    return Process(seconds, megabytes, partial(read, done.stdout))


def _script(code: str, *arguments: object) -> Job:
    return partial(_process, ["-c", code, *arguments], json.loads)


def _run(settings: Settings, *arguments: object, cold: bool = False, threads: int = 0) -> Job:
    """With `cold`, numba finds nothing that it has compiled before."""
    out = settings.folder / f"{arguments[0]}-out"

    def answer(_: bytes) -> list[float]:
        if arguments[0] == "sweep":
            members = json.loads((out / "sweep.json").read_bytes())["members"]
            return [member["metrics"]["validation"]["rmse"] for member in members]
        result = json.loads((out / "result.json").read_bytes())
        return [result["intercept"], *result["coefficients"].values()]

    def job() -> Answer:
        env = dict.fromkeys(THREAD_COUNTS if threads else (), str(threads))
        env |= {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=settings.folder)} if cold else {}
        options = ["report=false", f"--out={out}", "--overwrite"]
        return _process(["-m", "linreg_torch", *arguments, *options], answer, **env)

    return job


def _config(settings: Settings, rows: int, columns: int) -> tuple[Path, Path]:
    table = csv_file(settings.folder, *settings.shape(rows, columns))
    config = table.with_suffix(".yaml")
    config.write_text(f"data: {{path: {table.name}, target: y}}")
    return table, config


def _help() -> Contest:
    ours: Job = partial(_process, ["-m", "linreg_torch", "--help"], lambda text: b"fit" in text)
    return Contest({"": ours}, {"`import torch`": _script("import torch; print(1)")}, 0)


def _fit(settings: Settings, rows: int, columns: int) -> Contest:
    table = csv_file(settings.folder, *settings.shape(rows, columns))
    peers = {
        "statsmodels": _script(STATSMODELS, table),
        "scikit-learn": _script(SKLEARN.replace("ESTIMATOR", "LinearRegression()"), table),
    }
    required = {"statsmodels": 1.5 * (rows > 200), "scikit-learn": 0.0}
    if rows <= 200:  # the import alone has no answer, so it repeats the exact one
        found = peers["statsmodels"]()()
        peers["`import torch`"] = _script(f"import torch; print({found})")
        required["`import torch`"] = 1 / 2.5
    ours = _run(settings, "fit", table, "--target=y")
    floors = {"imports and parse": _script(PARSE, table)}
    return Contest({"": ours}, peers, 1e-9, {"": required}, MOST_MEGABYTES, floors)


def _lasso(settings: Settings, rows: int, columns: int) -> Contest:
    table = csv_file(settings.folder, *settings.shape(rows, columns))
    fit = partial(_run, settings, "fit", table, "--target=y", "model.l1=auto")
    peer = _script(SKLEARN.replace("ESTIMATOR", "LassoCV()"), table)
    return Contest(
        {"": fit(), "cold cache": fit(cold=True)}, {"scikit-learn": peer}, TO_ITS_TOLERANCE
    )


def _train(settings: Settings, rows: int, columns: int, epochs: int) -> Contest:
    table, config = _config(settings, rows, columns)
    steps = ["train.lr=0.01", "train.batch_size=64", f"train.epochs={epochs}", "train.scaling=none"]
    train = partial(_run, settings, "train", config, *WHOLE, *steps)
    ours = {"both": train(), "manual": train("train.gradients=manual")}
    ours["manual, cold cache"] = train("train.gradients=manual", cold=True)
    peers = {"stock": _script(STOCK, table, settings.folder / "board", epochs)}
    return Contest(ours, peers, 0.1, floors={"torch and an optimizer": _script(OPTIMIZER)})


def _sweep(settings: Settings, rows: int, columns: int) -> Contest:
    table, config = _config(settings, rows, columns)
    grid = f"model.l2={','.join(map(str, STRENGTHS))}"
    split = ["split.validation=0.2", "split.test=0", "split.shuffle=false"]
    ours = _run(settings, "sweep", config, grid, "train.solver=exact", *split)
    return Contest({"": ours}, {"GridSearchCV": _script(SEARCH, table)}, 1e-9)


def _predict(settings: Settings, rows: int) -> Contest:
    training, folder = frame(1000, 10, (12,)), settings.folder
    linreg_torch.fit(training, "y", report=False, out=folder / "model", overwrite=True)
    (folder / "pipeline").write_bytes(pickle.dumps(pipeline(training)))
    new = frame(settings.rows(rows), 10, (12,)).drop(columns="y")
    pl.DataFrame(new.to_dict("list")).write_csv(folder / "new.csv", float_precision=6)

    def predictions(text: bytes) -> np.ndarray:
        return pl.read_csv(text, columns=["prediction"]).to_numpy()

    ours: list[object] = ["-m", "linreg_torch", "predict", folder / "model", folder / "new.csv"]
    peer: list[object] = ["-c", PREDICT, folder / "pipeline", folder / "new.csv"]
    return Contest(
        {"": partial(_process, ours, predictions)},
        {"Pipeline": partial(_process, peer, predictions)},
        1e-9,
    )
