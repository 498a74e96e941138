"""Inference against statsmodels, mpmath, NIST, and refitting without each row."""

import json

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.outliers_influence import variance_inflation_factor

import linreg_torch
from linreg_torch import InputError
from linreg_torch.sklearn import DescentRegressor, Lasso, LinearRegression, Ridge, RobustRegressor
from linreg_torch.stats.survey import Survey


def close(expected, rel=1e-8):
    return pytest.approx(np.asarray(expected, float), rel=rel, abs=1e-300)


def listed(by_term):
    return np.array(list(by_term.values()), float)


def table(seed=0, rows=60, columns=3):
    random = np.random.default_rng(seed)
    x = random.normal(3, 2, (rows, columns)) + random.standard_normal((rows, 1))
    y = (
        1
        + x @ np.resize([2, -1, 0.05], columns)
        + random.standard_normal(rows) * (1 + x[:, 0] ** 2 / 9)
    )
    return x, y, random.uniform(0.5, 8, rows)


def fit(x, y, weight=None, *overrides, **more):
    columns = {f"x{i}": column for i, column in enumerate(x.T)} | {"y": y}
    if weight is not None:
        columns, overrides = columns | {"w": weight}, (*overrides, "data.weight=w")
    return linreg_torch.fit(columns, "y", *overrides, **({"out": False} | more))


def by_run(x, y, weight, intercept):
    return fit(x, y, weight, f"model.intercept={intercept}").inference


def by_file(x, y, weight, intercept):
    return linreg_torch.load(
        fit(x, y, weight, f"model.intercept={intercept}", out=True).folder
    ).inference


def by_estimator(x, y, weight, intercept):
    estimator = LinearRegression(fit_intercept=intercept).fit(x, y, weight)
    return estimator.summary(x, y, weight).inference


def assert_matches_statsmodels(ours, design, y, weight):
    weight = np.ones(len(y)) if weight is None else weight / weight.mean()
    model = sm.WLS(y, design, weight)
    theirs, robust = model.fit(), model.fit(cov_type="HC3", use_t=True)
    assert listed(ours.standard_errors) == close(theirs.bse)
    assert listed(ours.t_values) == close(theirs.tvalues)
    assert listed(ours.p_values) == close(theirs.pvalues)
    assert listed(ours.confidence_intervals(0.9)) == close(theirs.conf_int(0.1))
    assert listed(ours.hc3_standard_errors) == close(robust.bse)
    assert listed(ours.hc3_p_values) == close(robust.pvalues)
    assert listed(ours.confidence_intervals(robust=True)) == close(robust.conf_int())
    figures = ours.r2, ours.adjusted_r2, ours.f_statistic, ours.f_p_value, ours.aic, ours.bic
    expected = theirs.rsquared, theirs.rsquared_adj, theirs.fvalue, theirs.f_pvalue
    assert figures == close([*expected, theirs.aic, theirs.bic])
    assert (ours.residual_sd, ours.df) == close([np.sqrt(theirs.scale), theirs.df_resid])
    return theirs


@pytest.mark.parametrize("door", [by_run, by_file, by_estimator])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_statistic_matches_statsmodels(door, intercept, is_weighted):
    x, y, weight = table()
    weight = weight if is_weighted else None
    ours, design = door(x, y, weight, intercept), sm.add_constant(x) if intercept else x
    theirs = assert_matches_statsmodels(ours, design, y, weight)
    new = theirs.get_prediction(design[:5] * np.r_[[1] * intercept, 2, 2, 2], weights=np.ones(5))
    assert close(new.conf_int()) == ours.bounds_at(2 * x[:5], "confidence").T
    assert close(new.conf_int(True, 0.2)) == ours.bounds_at(2 * x[:5], "prediction", 0.8).T


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(3, 40), st.booleans())
def test_any_shape_matches_statsmodels(seed, columns, spare_rows, is_weighted):
    x, y, weight = table(seed, columns + spare_rows, columns)
    weight = weight if is_weighted else None
    assert_matches_statsmodels(by_estimator(x, y, weight, True), sm.add_constant(x), y, weight)


def test_many_blocks_match_statsmodels_and_rows_of_weight_0_do_not_count():
    x, y, weight = table(rows=30_000, columns=30)
    weight[::3], y[::3], weight[:16_000] = 0, 1e9, 0
    kept = weight > 0
    for door in (by_run, by_estimator):
        ours = door(x, y, weight, True)
        assert_matches_statsmodels(ours, sm.add_constant(x[kept]), y[kept], weight[kept])


def test_powers_products_and_levels_are_stated_as_plain_terms():
    x, y, weight = table(columns=2)
    (a, b), kind = x.T, np.arange(60) % 2
    columns = {"a": a, "b": b, "kind": np.array(["p", "q"])[kind], "y": y, "w": weight}
    terms = ["terms.degree=2", "terms.interactions=a:b,a:kind", "data.weight=w"]
    run = linreg_torch.fit(columns, "y", *terms, out=False)
    design = sm.add_constant(np.c_[a, a**2, b, b**2, kind, a * b, a * kind])
    theirs = assert_matches_statsmodels(run.inference, design, y, weight)
    others = [sm.WLS(c, np.delete(design, j, 1), weight).fit() for j, c in enumerate(design.T)]
    assert listed(run.inference.vif)[1:] == close([1 / (1 - each.rsquared) for each in others[1:]])
    spreads = np.sqrt(np.cov(np.c_[design, y].T, aweights=weight).diagonal()[1:])
    expected = theirs.params[1:] * spreads[:-1] / spreads[-1]
    assert listed(run.inference.standardised_coefficients)[1:] == close(expected)
    new = theirs.get_prediction(design, weights=weight / weight.mean())
    assert close(new.conf_int(obs=True)) == run.interval(columns).T
    assert close(new.conf_int()) == run.interval(columns, "confidence").T


def test_vif_leverage_and_cooks_distance_match_statsmodels():
    x, y, _ = table()
    run, design = fit(x, y), sm.add_constant(x)
    assert listed(run.inference.vif)[1:] == close(
        [variance_inflation_factor(design, j) for j in (1, 2, 3)]
    )
    problem, theirs = run.objective.problem, sm.OLS(y, design).fit().get_influence()
    ours = Survey.of(problem, problem.optimum.line, problem.optimum).influence
    assert ours.leverage == close(theirs.hat_matrix_diag)
    assert ours.standardised == close(theirs.resid_studentized_internal)
    assert ours.cooks_distance == close(theirs.cooks_distance[0])


@pytest.mark.parametrize("is_logged", [False, True])
def test_leave_one_out_equals_refitting_without_each_row(is_logged):
    x, y, weight = table(rows=25)
    y, design, errors = np.exp(y / 9), sm.add_constant(x), []
    for row in range(25):
        rest = np.arange(25) != row
        line = sm.WLS((np.log(y) if is_logged else y)[rest], design[rest], weight[rest]).fit()
        errors.append((np.exp if is_logged else float)(line.params @ design[row]) - y[row])
    unseen = fit(x, y, weight, *["terms.log=y"] * is_logged).inference.leave_one_out
    assert unseen["mse"] == pytest.approx(np.average(np.square(errors), weights=weight), rel=1e-10)
    assert unseen["mae"] == pytest.approx(np.average(np.abs(errors), weights=weight), rel=1e-10)


def test_a_logged_target_has_its_intervals_in_its_own_units():
    x, y, _ = table(columns=1)
    theirs = sm.OLS(y / 9, sm.add_constant(x)).fit().get_prediction([1, 4]).conf_int(obs=True)
    assert close(np.exp(theirs)) == fit(x, np.exp(y / 9), None, "terms.log=y").interval({"x0": 4}).T


def test_a_row_of_leverage_1_is_counted_and_passed_over():
    x, y, _ = table()
    x[:, 2] = np.arange(60) == 7
    run, rest = fit(x, y), np.arange(60) != 7
    without = fit(x[rest, :2], y[rest]).inference
    assert run.inference.hc3_standard_errors == pytest.approx(
        without.hc3_standard_errors | {"x2": None}
    )
    assert run.inference.leave_one_out == pytest.approx(
        without.leave_one_out | {"rows_of_leverage_1": 1}
    )
    assert "pass over 1 row of leverage 1" in run.summary()


@pytest.mark.parametrize("degree", [1, 2])
def test_a_redundant_column_has_no_figures_and_changes_no_others(degree):
    x, y, _ = table()
    doubled = np.c_[x[:, 0], 3 - 2 * x[:, 0], x[:, 1:]]
    folder = fit(doubled, y, None, f"terms.degree={degree}", out=True).folder
    model, alone = linreg_torch.load(folder), fit(x, y, None, f"terms.degree={degree}")
    for name in ("standard_errors", "hc3_standard_errors", "p_values"):
        ours, expected = (listed(getattr(each.inference, name)) for each in (model, alone))
        assert np.isnan(ours).sum() == degree and ours[~np.isnan(ours)] == close(expected)
    rows = [{f"x{i}": column for i, column in enumerate(each.T)} for each in (doubled, x)]
    assert model.interval(rows[0]) == close(alone.interval(rows[1]))


@pytest.mark.parametrize(("unit", "offset"), [(1e-90, 0), (1e90, 0), (1, 1e8)])
def test_units_and_offsets_change_no_test(unit, offset):
    x, y, _ = table()
    x, y = x.round(3), y.round(3)
    plain, moved = fit(x, y).inference, fit(x * unit + offset, y / unit**0.5 + offset).inference
    for name in ("t_values", "hc3_p_values", "vif"):
        assert listed(getattr(moved, name))[1:] == close(listed(getattr(plain, name))[1:], 1e-5)


def test_high_powers_of_a_year_match_mpmath():
    year = np.arange(1980.0, 2021)
    y = np.random.default_rng(0).standard_normal(41).cumsum()
    with mpmath.workdps(90):
        design = mpmath.matrix([[mpmath.mpf(t) ** p for p in range(7)] for t in year])
        inverse = (design.T * design) ** -1
        rest = mpmath.matrix(y) - design * (inverse * (design.T * mpmath.matrix(y)))
        expected = [mpmath.sqrt((rest.T * rest)[0] / 34 * inverse[j, j]) for j in range(7)]
    errors = fit(year[:, None], y, None, "terms.degree=6").inference.standard_errors
    assert listed(errors) == close(expected, 1e-10)


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "Longley", "Filip", "Wampler1", "Wampler4"])
def test_nist_certified_errors_hold_to_10_digits(reference, name):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    overrides = f"terms.degree={certified['degree']}", f"model.intercept={certified['intercept']}"
    ours = linreg_torch.fit(reference / f"nist/{name}.csv", "y", *overrides, out=False).inference
    errors, coefficients = (np.array(certified[key], float) for key in ("stderr", "coef"))
    allowed = 1e-10 * np.where(errors, errors, np.abs(coefficients))
    assert (np.abs(listed(ours.standard_errors) - errors) <= allowed).all()
    if errors.any():
        assert (ours.residual_sd, ours.f_statistic) == close(
            [certified["residual_sd"], certified["f"]], 1e-10
        )


@pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
@pytest.mark.parametrize(
    ("rows", "overrides", "reason"),
    [
        (60, ["model.l2=0.1"], "a penalty"),
        (60, ["model.loss=huber"], "the loss is huber"),
        (60, ["train.solver=descent", "train.lr=1e-4", "train.epochs=1"], "has not converged"),
        (60, ["train.solver=descent", "model.hidden=4", "train.epochs=2"], "a net"),
        (4, [], "no residual degrees of freedom"),
        (3, [], "no residual degrees of freedom"),
    ],
)
def test_where_the_formulas_do_not_hold_the_reason_stands_in_their_place(rows, overrides, reason):
    x, y, _ = table(rows=rows)
    run = fit(x, y, None, *overrides, out=True)
    assert run.result["inference"] is None and reason in run.result["no_inference"]
    assert reason in linreg_torch.load(run.folder).summary()
    for each in (run, linreg_torch.load(run.folder)):
        assert "std error" not in each.summary()
        with pytest.raises(InputError, match=f"no intervals: .*{reason}"):
            each.interval({"x0": 1, "x1": 1, "x2": 1})


def test_filled_in_cells_make_it_approximate():
    x, y, _ = table()
    assert not fit(x, y).inference.notes
    x[:2, 0] = np.nan
    assert (
        "approximate: they treat 2 filled-in cells"
        in fit(x, y, None, "data.missing=impute").summary()
    )
    assert "approximate" not in fit(x, y).summary()


def test_converged_descent_gets_the_optimums_figures_and_says_how_far_it_is():
    x, y, _ = table()
    exact, near = (
        fit(x, y),
        fit(
            x,
            y,
            None,
            "train.solver=descent",
            "train.tolerance=0.01",
            "train.epochs=6",
            "train.lr=0.2",
            "train.batch_size=full",
        ),
    )
    assert near.inference.confidence_intervals() == exact.inference.confidence_intervals()
    distance = np.sqrt(56 * near.training["optimum_gap"])
    assert f"within {distance:.2g} standard errors" in near.summary()
    off = (listed(near.model.values) - listed(exact.model.values)) / listed(
        exact.inference.standard_errors
    )
    assert 0 < np.abs(off).max() <= distance


def test_a_row_of_leverage_nearly_1_blanks_every_hc3_error_that_it_sways():
    x, y, _ = table(rows=12)
    x[0, 1] = 123_456
    inference = fit(x, y).inference
    assert inference.leave_one_out["rows_of_leverage_1"] == 1
    assert set(inference.hc3_standard_errors.values()) == {None}


def test_a_perfect_fit_tests_nothing_and_shows_rounding_as_0():
    x, _, _ = table()
    run = fit(x, 2 * x[:, 0] + 1)
    assert set(run.inference.p_values.values()) == {None}
    assert [row[1] for row in run.account().table[1:]] == ["1", "2", "0", "0"]
    assert "x1 plays no part" in run.summary()


class TestEstimators:
    def test_intervals_go_by_column_names_and_weights(self):
        x, y, weight = table()
        frame = pd.DataFrame(x, columns=[*"abc"])
        fitted, design = LinearRegression().fit(frame, y, weight), sm.add_constant(x)
        theirs = sm.WLS(y, design, weight).fit().get_prediction(design, weights=weight)
        assert close(theirs.conf_int(obs=True)) == fitted.interval(frame, sample_weight=weight).T
        assert close(theirs.conf_int()) == fitted.interval(frame, "confidence").T
        with pytest.raises(ValueError, match="feature names should match"):
            fitted.interval(frame[[*"cba"]])
        with pytest.raises(InputError, match="no intervals: a penalty"):
            Ridge().fit(x, y).interval(x)

    def test_its_own_rows_are_accepted_however_ill_conditioned(self):
        x, y, _ = table()
        x[:, 2], y = (x[:, 0] + x[:, 1]).round(11), y + 1e11
        assert "HC3" in LinearRegression().fit(x, y).summary(x, y)

    def test_without_rows_there_are_classical_errors_only(self):
        x, y, _ = table()
        summary = (
            LinearRegression()
            .fit(pd.DataFrame(x, columns=[*"abc"]), pd.Series(y, name="cost"))
            .summary()
        )
        assert listed(summary.inference.standard_errors) == close(
            sm.OLS(y, sm.add_constant(x)).fit().bse
        )
        assert "1 more a goes with" in summary and "more cost" in summary
        assert "HC3" not in summary and "Verdict" not in summary and summary.findings is None
        with pytest.raises(InputError, match="HC3 needs the training rows"):
            LinearRegression().fit(x, y).summary(robust=True)

    def test_with_rows_there_are_findings_and_no_overrides(self):
        x, y, _ = table()
        y[9] += 500
        findings = LinearRegression().fit(x, y).summary(x, y).findings
        assert (findings[0].lines, findings[0].fix) == ([10], None)

    def test_other_rows_are_refused(self):
        x, y, weight = table()
        fitted = LinearRegression().fit(x, y)
        for rows in [(x[:50], y[:50]), (x, y[::-1]), (x, y + 1), (x, -y), (x, y, weight), (x,)]:
            with pytest.raises(InputError, match="summary takes"):
                fitted.summary(*rows)

    def test_each_output_has_its_own(self):
        x, y, weight = table()
        both = np.c_[y, weight]
        fitted = LinearRegression().fit(x, both)
        assert_matches_statsmodels(
            fitted.summary(x, both, output=1).inference, sm.add_constant(x), weight, None
        )
        with pytest.raises(InputError, match="from 0 to 1"):
            fitted.summary(output=2)
        named = LinearRegression().fit(x, pd.DataFrame(both, columns=["cost", "load"]))
        assert named.summary(output="load").startswith("For load. output= chooses among the 2")

    @pytest.mark.parametrize(
        ("estimator", "says"),
        [
            (Ridge(), "a penalty"),
            (Lasso(), "a penalty"),
            (RobustRegressor(), "the loss is huber"),
            (DescentRegressor(lr=1e-4, epochs=1), "has not converged"),
            (DescentRegressor(lr=1e-4, epochs=1, scaling="none"), "did not measure"),
            (DescentRegressor(hidden=[2], epochs=1), "a net has no coefficients"),
            (DescentRegressor(), "std error"),
            (Ridge(0), "std error"),
        ],
    )
    def test_every_estimator_says_what_it_can(self, estimator, says):
        summary = estimator.fit(*table()).summary()
        assert says in summary and says in summary._repr_html_()

    def test_a_refit_forgets_the_last_one(self):
        ridge = Ridge(0).fit(*table())
        assert "a penalty" in ridge.set_params(alpha=1).fit(*table()).summary()
        line = LinearRegression().fit(*table()).fit(*table(rows=3))
        assert "no residual degrees of freedom" in line.summary()
