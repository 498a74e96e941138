"""Figures that were worked out independently of this package. Each holds to its last digit."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import linreg_torch
from linreg_torch import DivergedError, InputError

pytestmark = pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
TEXTBOOK = ("dtype=float64", "train.scaling=none", "train.batch_size=full")


def printed(text):
    return pytest.approx(float(text), abs=10.0 ** Decimal(text).as_tuple().exponent)


def assert_figures(run, figures):
    found = run.coefficients | run.metrics["train"] | {"intercept": run.intercept}
    for name, _, text in (figure.rpartition(":") for figure in figures.split()):
        assert found[name] == printed(text), name


def worked(name, *overrides):
    return linreg_torch.train({"data.builtin": name}, *overrides, out=False)


@pytest.mark.parametrize(
    ("name", "features", "figures"),
    [
        (
            "exam",
            None,
            "hours:9.3378378378 intercept:25.3783783784 mse:4.8621621622 r2:0.9815098792",
        ),
        ("five_points", None, "x:0.8000000000 intercept:0.4000000000 mse:0.48000 r2:0.7272727273"),
        ("house_size", None, "size:174.5928338762 intercept:9934.8534202"),
        ("houses", None, "sqft:100.00000000 bedrooms:50000.000000 age:0.000000 intercept:0.000000"),
        ("marks", "hours", "hours:5.5454545455 intercept:30.4000 mse:0.9854545455 r2:0.9961307686"),
        ("marks", None, "hours:4.7984988453 attendance:0.1645496536 intercept:21.9202078522"),
        ("outlier", None, "x:50.9986859"),
        ("diabetes", "bmi", "bmi:10.2331 intercept:-117.7734 r2:0.3439"),
    ],
)
def test_worked_least_squares(name, features, figures):
    whole = ("train.solver=exact", "split.test=0", "split.validation=0")
    assert_figures(worked(name, *whole, {"data.features": features}), figures)


@pytest.mark.parametrize(
    ("name", "row", "expected", "note"),
    [
        ("house_size", {"size": 1700}, "306742.67101", ""),
        ("houses", {"sqft": 1200, "bedrooms": 3, "age": 8}, "270000.00000", ""),
        ("marks", {"hours": 5.5}, "60.900", ""),
        ("marks", {"hours": 40}, "252.218", "extrapolation: hours was 1 to 10 in training"),
    ],
)
def test_worked_predictions(name, row, expected, note):
    model = worked(name, "train.solver=exact", {"data.features": list(row)}).model
    assert (model.predict(row)[0], model.notes(row)) == (printed(expected), [note])


@pytest.mark.parametrize("compile", [False, True])
def test_worked_descent(root, compile):
    exam = worked(
        "exam", *TEXTBOOK, "train.lr=0.01", "train.epochs=100", {"train.compile": compile}
    )
    assert_figures(exam, "hours:12.7379522545 intercept:7.0390667909")
    assert not exam.training["converged"] and "Not converged" in exam.summary()
    textbook = linreg_torch.train(root / "configs/textbook.yaml", {"train.compile": compile})
    assert_figures(textbook, "x:0.8015522329 intercept:0.3943959466")


@pytest.mark.parametrize(
    ("name", "lr", "limit", "column"),
    [("exam", 1.0, "0.0371886544", "hours"), ("houses", 0.00001, "2.9629387e-07", "sqft")],
)
def test_worked_divergence(name, lr, limit, column):
    with pytest.raises(DivergedError) as error:
        worked(name, *TEXTBOOK, f"train.lr={lr}", "train.epochs=1000")
    run = error.value.run
    assert (run.training["lr_limit"], run.findings[0].columns) == (printed(limit), [column])
    assert run.training["epochs"] < 5


def test_default_descent_on_a_small_table_gets_the_printed_digits():
    assert_figures(worked("exam"), "hours:9.33784 intercept:25.3784")


def test_ex1data1_by_descent(reference):
    overrides = (*TEXTBOOK, "train.solver=descent", "train.lr=0.005", "train.epochs=1500")
    run = linreg_torch.fit(reference / "tables/ex1data1.txt", "column_2", *overrides, out=False)
    assert_figures(run, "intercept:-3.6303 column_1:1.1664")


@pytest.mark.parametrize(
    ("file", "target", "overrides", "figures"),
    [
        ("ex1data1.txt", "column_2", "", "intercept:-3.895781 column_1:1.193034"),
        ("Advertising.csv", "Sales", "", "intercept:2.938889 TV:0.045765 Radio:0.188530 r2:0.8972"),
        ("Auto.csv", "mpg", "data.features=horsepower", "intercept:39.935861 horsepower:-0.157845"),
        (
            "Advertising.csv",
            "Sales",
            "data.features=TV,Radio terms.interactions=TV:Radio",
            "r2:0.968",
        ),
        (
            "Auto.csv",
            "mpg",
            "data.features=horsepower terms.degree=2",
            "intercept:56.9001 horsepower:-0.4662 horsepower^2:0.0012 r2:0.688",
        ),
        (
            "diabetes.data",
            "Y",
            "model.l1=15",
            "BMI:5.336882 BP:0.601359 S3:-0.357841 S5:39.203612 intercept:-209.691586",
        ),
        ("mtcars.csv", "mpg", "data.features=wt,hp", "intercept:37.22727 wt:-3.87783 hp:-0.03177"),
        ("insurance.csv", "charges", "", "intercept:-11938.5 smoker=yes:23848.5 r2:0.7509"),
        ("winequality-red.csv", "quality", "", "alcohol:0.276198 r2:0.360552"),
        ("Concrete_Data.csv", "Concrete compressive strength(MPa, megapascals)", "", "r2:0.615520"),
        (
            "AirQualityUCI.csv",
            "C6H6(GT)",
            "data.features=CO(GT),T,RH data.na_values=-200",
            "intercept:-3.123340 CO(GT):4.796541 T:0.152501 RH:0.009658",
        ),
    ],
)
def test_real_tables(reference, file, target, overrides, figures):
    run = linreg_torch.fit(reference / "tables" / file, target, *overrides.split(), out=False)
    assert_figures(run, figures)


def test_a_real_workbook_and_its_dependency(reference):
    run = linreg_torch.fit(reference / "tables/ENB2012_data.xlsx", "Y1", "data.drop=Y2", out=False)
    assert_figures(run, "r2:0.916202")
    assert list(run.coefficients) == [f"X{i}" for i in range(1, 9)]
    assert "X4 = 0.5 * X2 - 0.5 * X3" in run.summary()


def test_each_of_anscombes_sets_gives_one_line(reference):
    frame = pl.read_csv(path := reference / "tables/anscombe.csv").with_row_index("line", 2)
    for name in frame["dataset"].unique():
        others = {"data.drop_lines": frame.filter(pl.col("dataset") != name)["line"].to_list()}
        assert_figures(
            linreg_torch.fit(path, "y", others, out=False), "intercept:3.00 x:0.500 r2:0.67"
        )


def test_the_lasso_admits_the_diabetes_columns_in_the_published_order():
    run = worked(
        "diabetes", "train.solver=exact", "split.test=0", "split.validation=0", "model.l1=15"
    )
    assert run.path().entry_order == ["bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4", "s2", "age"]
    assert [term for term, value in run.coefficients.items() if value] == ["bmi", "bp", "s3", "s5"]
    assert "sets 6 of 10 terms to 0: age, sex, s1, s2, s4, s6" in run.summary()


def test_auto_does_not_drop_the_penalty_for_a_lucky_lead(reference):
    run = linreg_torch.fit(
        reference / "tables/ames_train.csv", "SalePrice", "model.l1=auto", out=False
    )
    assert run.training["l1"] > 100


def test_mae_does_not_rescue_an_outlier_that_is_extreme_in_x():
    assert_figures(worked("outlier", "train.solver=exact", "model.loss=mae"), "x:50.816")


def test_an_undeclared_missing_code_stops_the_fit(reference):
    with pytest.raises(InputError, match="data.na_values=-200"):
        linreg_torch.fit(reference / "tables/AirQualityUCI.csv", "C6H6(GT)")


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("Advertising.csv", "Sales"),
        ("Credit.csv", "Balance"),
        ("mtcars.csv", "mpg"),
        ("insurance.csv", "charges"),
        ("housing.csv", "median_house_value"),
        ("ames_train.csv", "SalePrice"),
        ("Auto.csv", "mpg"),
        ("diabetes.data", "Y"),
        ("winequality-red.csv", "quality"),
    ],
)
def test_default_descent_reaches_the_optimum_of_real_tables(reference, file, target):
    config = {"data": {"path": reference / "tables" / file, "target": target}}
    descent = linreg_torch.train(config, out=False)
    exact = linreg_torch.train(config, "train.solver=exact", out=False)
    assert descent.metrics["train"]["mse"] <= 1.00001 * exact.metrics["train"]["mse"]
    for part in ("validation", "test"):
        for x, _, _ in exact.dataset.rows(part).blocks():
            apart = descent.model.predictor.predict(x) - exact.model.predictor.predict(x)
            assert np.sqrt(np.mean(apart**2)) < 0.01 * exact.metrics[part]["rmse"]


@pytest.mark.parametrize(
    ("file", "target", "overrides"),
    [
        ("ames_train.csv", "SalePrice", "model.l1=300"),
        ("ames_train.csv", "SalePrice", "model.loss=huber model.l2=0.01"),
        ("housing.csv", "median_house_value", "model.loss=quantile model.quantile=0.9"),
        ("Credit.csv", "Balance", "terms.degree=2 terms.interactions=true model.l1=auto"),
        ("mtcars.csv", "mpg", "model.loss=mae model.l1=0.05"),
    ],
)
def test_default_descent_reaches_any_optimum_of_real_tables(reference, file, target, overrides):
    config = {"data": {"path": reference / "tables" / file, "target": target}}
    run = linreg_torch.train(config, *overrides.split(), "train.gradients=manual", out=False)
    assert run.training["converged"] and run.training["optimum_gap"] < 1e-3
    assert run.history.epochs < 5000


def fitted(reference, name, target, *overrides):
    return linreg_torch.fit(reference / "tables" / name, target, *overrides, out=False)


def codes(run):
    return [finding.code for finding in run.findings]


def test_published_inference_on_advertising(reference):
    inference = fitted(reference, "Advertising.csv", "Sales").result["inference"]
    errors = map(printed, ["0.311908", "0.001395", "0.008611", "0.005871"])
    assert list(inference["standard_errors"].values()) == list(errors)
    assert inference["p_values"]["Newspaper"] == printed("0.8599")
    figures = [inference[key] for key in ("adjusted_r2", "residual_sd", "f_statistic")]
    assert figures == list(map(printed, ["0.8956", "1.686", "570.3"]))
    run, row = (
        fitted(reference, "Advertising.csv", "Sales", "data.drop=Newspaper"),
        {"TV": 100, "Radio": 20},
    )
    assert run.interval(row, "confidence")[:, 0].tolist() == [printed("10.985"), printed("11.528")]
    assert run.interval(row)[:, 0].tolist() == [printed("7.93"), printed("14.58")]
    assert run.findings[0].fix == "terms.interactions=TV:Radio"


def test_published_errors_and_vifs(reference):
    cars = fitted(reference, "mtcars.csv", "mpg", "data.features=wt,hp").inference
    assert list(cars.standard_errors.values()) == list(
        map(printed, ["1.59879", "0.63273", "0.00903"])
    )
    credit = fitted(reference, "Credit.csv", "Balance", "data.features=Age,Rating,Limit")
    vif = {"Age": printed("1.01"), "Rating": printed("160.67"), "Limit": printed("160.59")}
    assert credit.inference.vif == {"(intercept)": None} | vif and "collinearity" in codes(credit)


def test_published_flags(reference):
    auto = fitted(reference, "Auto.csv", "mpg", "data.features=horsepower")
    curved = fitted(reference, "Auto.csv", "mpg", "data.features=horsepower", auto.findings[0].fix)
    assert codes(auto)[0] == "nonlinearity" and "nonlinearity" not in codes(curved)
    ames = fitted(reference, "ames_train.csv", "SalePrice")
    assert ames.inference.leave_one_out["rows_of_leverage_1"] == 26


def test_anscombes_four_sets_get_four_verdicts(reference):
    sets = pl.read_csv(reference / "tables/anscombe.csv").partition_by("dataset", include_key=False)
    runs = [linreg_torch.fit(each, "y", out=False) for each in sets]
    assert list(map(codes, runs)) == [[], ["nonlinearity"], *[["influential_points"]] * 2]
    (bend,), (outlier,), (lone,) = (run.findings for run in runs[1:])
    assert (bend.fix, outlier.fix, lone.fix) == ("terms.degree=2", "data.drop_lines=3", None)
    assert lone.lines == [8] and "leverage of 1," in lone.message
    assert len({run.account().verdict for run in runs}) == 4


def test_worked_flags():
    marks = worked("marks")
    assert marks.inference.vif["hours"] == printed("162.95") and codes(marks) == ["collinearity"]
    for loss in ("mse", "mae"):
        finding = worked("outlier", "train.solver=exact", f"model.loss={loss}").findings[0]
        assert (finding.code, finding.fix) == ("influential_points", "data.drop_lines=6")
    assert "no residual degrees of freedom" in worked("houses").result["no_inference"]
