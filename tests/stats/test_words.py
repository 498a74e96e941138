"""Each sentence is held against what the model really predicts."""

import re

import numpy as np
import pytest

import linreg_torch


def sentences(columns, *overrides):
    run = linreg_torch.fit(columns, list(columns)[-1], *overrides, out=False)
    return run, run.account().sentences


def amount(sentence):
    size, way = re.search(r"goes with ([\d.e+-]+)%? (more|less)", sentence).groups()
    return float(size) * (1 if way == "more" else -1)


def test_numbers_levels_and_an_intercept_outside_the_data(homes):
    run, said = sentences(homes)
    assert said["area"] == "1 more area goes with 150 more price."
    assert said["town=Cork"].startswith("town=Cork, in place of Avon, goes with")
    assert amount(said["town=Cork"]) == pytest.approx(run.coefficients["town=Cork"], abs=0.5)
    assert "where area is 0, year is 0 and town is Avon" in said["(intercept)"]
    assert "outside the data for area, year" in said["(intercept)"]
    assert "held fixed" in run.summary() and "need not be a cause" in run.summary()


def test_an_intercept_inside_the_data_gets_no_warning():
    _, said = sentences({"x": [-1, 0, 1, 2], "y": [1, 3.1, 4.9, 7]})
    assert said["(intercept)"] == "The intercept puts y at 3.01 where x is 0."


@pytest.mark.parametrize("logged", ["area", "price", "area,price"])
def test_logs_are_told_in_percent(homes, logged):
    run, said = sentences(homes, f"terms.log={logged}")
    step = 1100 if "area" in logged else 1001
    before, after = run.predict({"area": [1000, step], "year": [2000] * 2, "town": ["Avon"] * 2})
    change = 100 * (after / before - 1) if "price" in logged else after - before
    sentence = said["log(area)" if "area" in logged else "area"]
    assert amount(sentence) == pytest.approx(change, rel=5e-3)
    assert sentence.count("%") == len(logged.split(","))


def test_a_column_in_powers_and_products_is_told_at_an_average_row(homes):
    homes["price"] = homes["price"] + homes["area"] ** 2 * (homes["year"] - 1940) / 1e3
    run, said = sentences(homes, "terms.degree=3", "terms.interactions=true")
    area, year = homes["area"].mean(), homes["year"].mean()
    low, high = run.predict(
        {"area": [area - 0.5, area + 0.5], "year": [year] * 2, "town": ["?x"] * 2}
    )
    assert amount(said["area"]) == pytest.approx(high - low, rel=5e-3)
    avon, bath = run.predict({"area": [area] * 2, "year": [year] * 2, "town": ["Avon", "Bath"]})
    assert amount(said["town=Bath"]) == pytest.approx(bath - avon, rel=5e-3)
    assert "at an average row" in said["area"] and "without the other powers" in said["area^2"]
    assert said["area:town=Bath"].startswith("Where town=Bath, the coefficient of area is")


def test_doubt_small_units_dates_and_terms_without_a_coefficient():
    random, days = np.random.default_rng(0), np.arange(40)
    share, idle = random.uniform(0, 0.05, 40), random.standard_normal(40)
    columns = {"share": share, "idle": idle, "twice": 2 * idle}
    columns["when"] = (np.datetime64("2024-01-01") + days).astype(str)
    _, said = sentences(columns | {"y": 300 * share - 2 * days + random.normal(0, 0.01, 40)})
    assert said["share"] == "0.01 more share goes with 3 more y."
    assert said["when"] == "A day later in when goes with 2 less y."
    assert "but it could be" in said["idle"] and "no coefficient" in said["twice"]


def test_a_quantile_is_named_also_by_a_loaded_model(homes):
    run = linreg_torch.fit(homes, "price", "model.loss=quantile", "model.quantile=0.9")
    assert "for the 0.9 quantile of the target" in linreg_torch.load(run.folder).summary()


def test_a_level_beyond_float64_is_told_as_a_log():
    days = np.arange(30)
    table = {"when": (np.datetime64("2024-01-01") + days).astype(str), "y": np.exp(9 - days / 20)}
    _, said = sentences(table, "terms.log=y")
    assert "puts log(y) at 995 where when is 1970-01-01" in said["(intercept)"]
