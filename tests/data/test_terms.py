from itertools import combinations

import numpy as np
import pytest

import linreg_torch
from linreg_torch import InputError
from linreg_torch.runs.config import load_config


def fit(table, *overrides):
    return linreg_torch.fit(table, "price", *overrides, out=False)


def by_hand(homes):
    """The terms of degree 2 with every interaction, as ordinary columns."""
    area, year = np.log(homes["area"]), homes["year"] - 1900.0
    towns = {f"town={town}": 1.0 * (homes["town"] == town) for town in ("Bath", "Cork")}
    columns = {"log(area)": area, "log(area)^2": area**2, "year": year, "year^2": year**2} | towns
    for a, b in combinations([{"log(area)": area}, {"year": year}, towns], 2):
        columns |= {f"{i}:{j}": a[i] * b[j] for i in a for j in b}
    return columns


@pytest.mark.parametrize(
    "model",
    [
        "model.l2=0",
        "model.l2=0.01",
        "model.l1=30",
        "model.loss=huber",
        "model.intercept=false model.l2=1",
    ],
)
def test_terms_are_the_columns_that_their_names_say(homes, model):
    columns, table = by_hand(homes), homes | {"year": homes["year"] - 1900}
    if "intercept" in model:
        columns = {name: column for name, column in columns.items() if "town" not in name}
        del table["town"]
    terms = {"terms": {"degree": 2, "interactions": True, "log": ["area"]}}
    run = fit(table, terms, *model.split())
    expected = fit(columns | {"price": homes["price"]}, *model.split())
    assert list(run.coefficients) == list(columns)
    assert run.coefficients == pytest.approx(expected.coefficients, rel=1e-6)
    assert run.intercept == pytest.approx(expected.intercept, rel=1e-6)
    np.testing.assert_allclose(run.predict(table), expected.predict(columns), rtol=1e-8)
    path, expected_path = (each.path("l2", [0.5]).coefficients for each in (run, expected))
    assert path == {term: pytest.approx(values, rel=1e-6) for term, values in expected_path.items()}


def test_descent_reports_and_charts_plain_powers(events):
    x = np.linspace(10, 14, 40)
    table = {"x": x, "y": 3 - 2 * x + 0.5 * x**2}
    run = linreg_torch.train({"data.target": "y", "terms.degree": 2}, table=table, dtype="float64")
    assert (run.intercept, *run.coefficients.values()) == pytest.approx((3, -2, 0.5), rel=1e-5)
    assert events(run.folder / "manual").Scalars("weights/x")[-1].value == pytest.approx(-2, 1e-4)


@pytest.mark.parametrize(
    "move", [lambda x: x * 1e-8, lambda x: x * 1e8, lambda x: x + 1e6 * x.std()]
)
def test_units_and_offsets_change_no_prediction_of_a_curve(homes, move):
    terms, moved = (
        ("terms.degree=4", "terms.interactions=true"),
        homes | {"area": move(homes["area"])},
    )
    np.testing.assert_allclose(
        fit(moved, *terms).predict(moved), fit(homes, *terms).predict(homes), atol=1e-3
    )


def test_a_logged_target_comes_back_in_its_own_units(homes, linreg):
    run = linreg_torch.fit(homes, "price", "terms.log=PRICE")
    of_logs = fit(homes | {"price": np.log(homes["price"])})
    expected = np.exp(of_logs.predict(homes))
    assert run.coefficients == of_logs.coefficients and run.summary().startswith("log(price) =")
    np.testing.assert_allclose(linreg_torch.load(run.folder).predict(homes), expected)
    np.testing.assert_allclose(run.residuals, homes["price"] - expected, atol=1e-6)
    assert run.metrics["train"]["mae"] == pytest.approx(np.abs(homes["price"] - expected).mean())


def test_redundant_powers_are_named_in_plain_terms():
    random = np.random.default_rng(0)
    a, b, flag = random.integers(10, 30, 50), random.integers(5, 9, 50), random.integers(1, 3, 50)
    price = a + 2 * (a + b) ** 2 + 3 * flag + 4
    run = fit({"a": a, "b": b, "sum": a + b, "flag": flag, "price": price}, "terms.degree=2")
    truth = {"a": 1, "a^2": 0, "b": 0, "b^2": 0, "sum": None, "sum^2": 2, "flag": 3, "flag^2": None}
    assert run.coefficients == pytest.approx(truth, abs=1e-9) and run.intercept == pytest.approx(4)
    assert "sum = a + b; flag^2 = 3 * flag - 2." in run.summary()


def test_a_small_coefficient_of_a_large_power_is_printed():
    x = np.arange(1, 21) * 150_000
    run = fit({"x": x, "price": 1 + 1e-6 * x - 3e-15 * x**2}, "terms.degree=2", "model.l2=1e-30")
    assert "- 3e-15 * x^2" in run.summary()


@pytest.mark.parametrize(
    "given",
    [
        "area:town",
        "area,town",
        "[area, town]",
        "[[area, town]]",
        "[area:town]",
        "[area: town]",
        "'area : town'",
    ],
)
def test_a_pair_can_be_written_as_users_would(given):
    assert load_config({}, [f"terms.interactions={given}"]).terms.interactions == [["area", "town"]]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            "terms.log=x",
            r"line 4, column 'x': 0 has no logarithm, and 1 more.* data.drop_lines=4,5$",
        ),
        ("terms.log=kind", "is a category"),
        ("terms.log=xx", "Did you mean 'x'"),
        ("terms.log=big data.drop=big", "neither a feature nor the target"),
        ("terms.interactions=x:x", "with itself"),
        ("terms.interactions=x:price", "not a feature"),
        ("terms.interactions=x:kind:big", "two at a time"),
        ("terms.interactions=x", "pairs of columns"),
        ("terms.degree=9", "its power 9 is beyond float64"),
        ("terms.degree=1000000", "from 1 to 50"),
    ],
)
def test_terms_that_cannot_be_formed_are_refused(write, overrides, message):
    path = write("x,kind,big,price\n9,a,3,\n1,a,1e20,1\n0,b,2e20,2\n-1,a,4e20,4\n2,b,3e20,3\n")
    with pytest.raises(InputError, match=message):
        fit(path, *overrides.split())


def test_columns_are_found_under_the_names_that_users_see(homes):
    table = {"area (m2, net)": homes["area"], "town": homes["town"], "price": homes["price"]}
    run = fit(table, "terms.log=area (m2, net)", "terms.interactions=log(area (m2, net)):town")
    assert list(run.coefficients)[-1] == "log(area (m2, net)):town=Cork"


def test_more_terms_than_rows_is_named_as_the_cause(homes):
    few = {name: column[:8] for name, column in homes.items()}
    cause, redundancy = fit(few, "terms.degree=5").findings
    assert "passes through every row" in cause.message and "too many terms" in redundancy.message
    assert not fit(few, "terms.degree=5", redundancy.fix).findings


def test_a_new_row_with_no_logarithm_is_refused(homes):
    with pytest.raises(InputError, match="row 2, column 'area': -5 has no logarithm"):
        fit(homes, "terms.log=area").predict({"area": [1, -5], "year": [1, 1], "town": ["a", "b"]})


@pytest.mark.parametrize(
    ("rows", "features", "message"),
    [(20, 3000, "4,501,500 terms.* Name the pairs"), (170_000, 95, "values to hold in memory")],
)
def test_an_expansion_too_large_is_refused_before_it_is_formed(rows, features, message):
    config = {"data.synthetic": {"rows": rows, "features": features}, "terms.interactions": True}
    with pytest.raises(InputError, match=message):
        linreg_torch.train(config, out=False)
