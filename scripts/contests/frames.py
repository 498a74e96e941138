"""`fit`, `sweep` and `load` on DataFrames, and reading a file. Ours always runs all its checks."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from scipy.special import ndtri
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from statsmodels.stats.outliers_influence import OLSInfluence

import linreg_torch
from contests.contest import Answer, Contest, Entries, Job
from contests.exact import EXACTLY, with_checks
from contests.tables import Settings, csv_file, frame, named, row_weights
from linreg_torch.data.choice import Choice
from linreg_torch.reading.kinds import kind_of
from linreg_torch.reading.options import ReadOptions, Request
from linreg_torch.reading.reader import read_table

STRENGTHS = np.geomspace(1e-4, 10, 12).tolist()
MOST_OF_POLARS = 1.5  # the time that reading may take


def runs(settings: Settings) -> Entries:
    def entry(
        job: str, contest: Callable[..., Contest], shape: tuple[int, int], form: str = ""
    ) -> tuple[str, Callable[[], Contest]]:
        def made() -> Contest:
            levels = {"2 categories of 100 levels": (100, 100), "a category": (12,)}.get(form, ())
            levels = tuple(map(settings.columns, levels))
            return contest(frame(*settings.shape(*shape), levels), form, settings.folder)

        return named(job, *shape, form), made

    for shape in [(200, 5), (1_000_000, 20), (10_000, 500)]:
        yield entry("`fit`", _fit, shape)
    for form in ["weights", "2 categories of 100 levels", "degree 3 and interactions"]:
        yield entry("`fit`", _fit, (100_000, 10), form)
    for shape in [(200, 5), (200_000, 20)]:
        yield entry("`fit` with its report", _report, shape)
        yield entry(f"`sweep` of {len(STRENGTHS)} ridges", _sweep, shape)
    for shape in [(1, 10), (2_000_000, 10)]:
        yield entry("`load(run).predict`", _predict, shape, "a category")


def reading(settings: Settings) -> Entries:
    for rows in (200_000, 2_000_000):
        for form in ("", "3 of them text or dates"):
            yield named("Reading a CSV", rows, 21, form), partial(_read, settings, rows, bool(form))


def _statsmodels(table: pd.DataFrame, form: str = "") -> Any:
    names = [name for name in table if name not in ("y", "w")]
    terms = " + ".join(names)
    if "degree" in form:
        terms = " + ".join([f"({terms}) ** 2", *(f"I({n} ** {p})" for n in names for p in (2, 3))])
    if form in ("", "weights"):  # a formula would only slow it down
        result = sm.WLS(table["y"], sm.add_constant(table[names]), table.get("w", 1.0)).fit()
    else:
        result = smf.ols(f"y ~ {terms}", table).fit()
    result.summary().as_text()
    return result


def _fit(table: pd.DataFrame, form: str, folder: Path) -> Contest:
    more = ["terms.degree=3", "terms.interactions=true"] * ("degree" in form)
    if form == "weights":
        table["w"], more = row_weights(len(table)), ["data.weight=w"]

    def ours() -> Answer:
        run = linreg_torch.fit(table, "y", *more, out=False)
        run.summary()
        return partial(run.predict, table[:1000])

    def theirs(checks: Callable[[Any], Any]) -> Answer:
        return checks(_statsmodels(table, form)).fittedvalues[:1000].copy

    bare, checked = partial(theirs, lambda result: result), partial(theirs, with_checks)
    return Contest({"": ours}, {"statsmodels": bare, "with checks": checked}, EXACTLY)


def _report(table: pd.DataFrame, form: str, folder: Path) -> Contest:
    """The peer draws the same five plots, and writes no page, model or TensorBoard images."""

    def ours() -> Answer:
        run = linreg_torch.fit(table, "y", out=folder / "report", overwrite=True)
        return partial(run.predict, table[:1000])

    def theirs() -> Answer:
        result = _statsmodels(table)
        fitted, influence = result.fittedvalues, OLSInfluence(result)
        errors = influence.resid_studentized_internal
        normal = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
        plots = [(fitted, table["y"]), (fitted, result.resid), (fitted, np.abs(errors) ** 0.5)]
        for points in [*plots, (normal, np.sort(errors)), (influence.hat_matrix_diag, errors)]:
            figure = Figure((4.8, 3.4))
            figure.add_subplot(xlabel="x", ylabel="y").plot(*points, "o", ms=3, alpha=0.6)
            figure.savefig(io.BytesIO(), dpi=160)
        return fitted[:1000].copy

    return Contest({"": ours}, {"statsmodels, matplotlib": theirs}, EXACTLY)


def _sweep(table: pd.DataFrame, form: str, folder: Path) -> Contest:
    """Each candidate's validation RMSE, on the last fifth of the rows."""
    split = {"validation": 0.2, "test": 0, "shuffle": False}
    config = {"data": {"target": "y"}, "train": {"solver": "exact"}, "split": split}
    edge = len(table) - round(0.2 * len(table))

    def ours() -> Answer:
        done = linreg_torch.sweep(config, {"model.l2": STRENGTHS}, table=table, out=False)
        return partial(sorted, [member.score for member in done.members])

    def theirs() -> Answer:
        search = GridSearchCV(
            make_pipeline(StandardScaler(), Ridge()),
            {"ridge__alpha": [edge * strength for strength in STRENGTHS]},
            scoring="neg_root_mean_squared_error",
            cv=[(np.arange(edge), np.arange(edge, len(table)))],
            refit=False,
        ).fit(table.drop(columns="y"), table["y"])
        return partial(sorted, -search.cv_results_["mean_test_score"])

    return Contest({"": ours}, {"GridSearchCV": theirs}, EXACTLY)


def pipeline(table: pd.DataFrame) -> Any:
    categories = [name for name in table if str(name).startswith("c")]
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    columns = make_column_transformer((encoder, categories), remainder="passthrough")
    return make_pipeline(columns, LinearRegression()).fit(table.drop(columns="y"), table["y"])


def _predict(table: pd.DataFrame, form: str, folder: Path) -> Contest:
    training, rows = frame(1000, table.shape[1] - 2, (12,)), table.drop(columns="y")
    linreg_torch.fit(training, "y", report=False, out=folder / "model", overwrite=True)
    model, peer = linreg_torch.load(folder / "model"), pipeline(training)
    return Contest(
        {"": lambda: model.predict(rows).copy},
        {"Pipeline": lambda: peer.predict(rows).copy},
        EXACTLY,
    )


def _read(settings: Settings, rows: int, with_text: bool) -> Contest:
    """Ours checks and types every column. polars leaves categories and dates as text."""
    rows, random = settings.rows(rows), np.random.default_rng(1)
    path = csv_file(settings.folder, rows, 20)
    if with_text:
        table = pl.read_csv(path).with_columns(
            x1=random.choice(["Avon", "Bath Spa", "Cork, south"], rows),
            x2=random.choice([f"shop {i}" for i in range(50)], rows),
            x3=pl.Series(random.integers(18_000, 20_000, rows), dtype=pl.Int32).cast(pl.Date),
        )
        table.write_csv(path := settings.folder / "text.csv")

    def ours() -> Answer:
        table, choice = read_table(path, Request(ReadOptions(stream=False), ["y"])), Choice()
        columns = {name: choice.read(table, name, kind_of(table, name)) for name in table.columns}
        return partial(np.asarray, columns["y"])

    peers: dict[str, Job] = {"polars": lambda: pl.read_csv(path)["y"].to_numpy}
    return Contest({"": ours}, peers, 0, {"": {"polars": 1 / MOST_OF_POLARS}})
