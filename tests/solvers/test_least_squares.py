import json

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linreg_torch
from linreg_torch.data import rows as rows_module
from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.summary import Summary

seeds = st.integers(0, 10**6)


def solve(rows, intercept):
    return Problem(rows, [], intercept).optimum


def by_mpmath(x, y, weight):
    with mpmath.workdps(60):
        a = mpmath.matrix(x.tolist())
        weighted = a.T * mpmath.diag(weight.tolist())
        return np.array(mpmath.lu_solve(weighted * a, weighted * mpmath.matrix(y.tolist())), float)


@given(seeds, st.integers(1, 5), st.booleans())
def test_weighted_fit_on_columns_of_any_scale_matches_mpmath(seed, d, intercept):
    random = np.random.default_rng(seed)
    scales = 10.0 ** random.integers(-8, 9, d)
    x, y = random.normal(3, 1, (20, d)) * scales, random.normal(size=20)
    weight = random.uniform(0.1, 5, 20)
    line = solve(Rows.of(x, y, weight), intercept).line
    expected = by_mpmath(np.c_[x, np.ones(20)] if intercept else x, y, weight).ravel()
    np.testing.assert_allclose(line.coefficients[0] * scales, expected[:d] * scales, atol=1e-12)
    assert line.intercept[0] == pytest.approx(expected[d] if intercept else 0, abs=1e-11)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("closeness", [1, 1e-2, 1e-6])
def test_large_tables_recover_a_planted_solution(intercept, closeness):
    random = np.random.default_rng(0)
    x, truth = random.normal(2, 1, (60_000, 4)), random.normal(size=(2, 4))
    x[:, 3] = x[:, 0] + closeness * x[:, 3]
    span = np.linalg.qr(np.c_[np.ones(len(x)), x]).Q
    noise = random.normal(0, 1e-3, (len(x), 2))
    noise -= span @ (span.T @ noise)
    optimum = solve(Rows.of(x, x @ truth.T + 7 * intercept + noise), intercept)
    np.testing.assert_allclose(optimum.line.coefficients, truth, atol=1e-7)
    np.testing.assert_allclose(optimum.line.intercept, 7 * intercept, atol=1e-9)
    np.testing.assert_allclose(optimum.losses, (noise**2).mean(0), rtol=1e-6)


@given(seeds, st.sampled_from([30, 40_000]), st.sampled_from([np.float32, np.float64]))
def test_the_later_of_dependent_columns_is_dropped(seed, n, dtype):
    random = np.random.default_rng(seed)
    a, b, c = (
        random.normal(random.choice([0, 100]), 10.0**s, n) for s in random.integers(-1, 4, 3)
    )
    x = np.c_[a, np.full(n, 0.1), b, a / 3 - 7 * b + 2, c, a].astype(dtype)
    optimum = solve(Rows.of(x, random.normal(size=n)), intercept=True)
    assert optimum.independent.tolist() == [True, False, True, False, True, False]


def test_a_constant_column_of_a_large_table_is_redundant():
    x = np.random.default_rng(0).normal(size=(50_000, 3))
    x[:, 1] = 0.1
    optimum = solve(Rows.of(x, x @ [1, 10, 3]), intercept=True)
    assert optimum.independent.tolist() == [True, False, True]
    np.testing.assert_allclose(np.append(*optimum.line), [1, 0, 3, 1], atol=1e-12)


def test_a_dependency_saved_with_15_digits_is_still_one():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 50))
    x = np.vectorize(lambda value: float(f"{value:.15g}"))(np.c_[a, b, (a + b) / 3])
    assert solve(Rows.of(x, a * b), True).independent.tolist() == [True, True, False]


def test_more_columns_than_rows_fit_perfectly():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(5, 12)), random.normal(size=5)
    optimum = solve(Rows.of(x, y), True)
    assert optimum.independent.tolist() == [True] * 4 + [False] * 8
    np.testing.assert_allclose(optimum.line.predict(x)[:, 0], y, atol=1e-12)


@given(seeds, st.integers(1, 30))
def test_weights_equal_repeated_rows_at_any_block_size(seed, block):
    random = np.random.default_rng(seed)
    x, y, repeats = random.normal(size=(25, 3)), random.normal(size=25), random.integers(0, 4, 25)
    repeated = solve(Rows.of(x.repeat(repeats, 0), y.repeat(repeats)), True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows_module, "CELLS_PER_BLOCK", 0)
        patch.setattr(rows_module, "MOST_BLOCK_CELLS", 0)
        patch.setattr(rows_module, "FEWEST_BLOCK_ROWS", block)
        rows = Rows.of(x, y, repeats.astype(float))
        weighted, summary = solve(rows, True), Summary.of(rows)
    np.testing.assert_allclose(weighted.line.predict(x), repeated.line.predict(x), atol=1e-12)

    line = Line(random.normal(size=(1, 3)), random.normal(size=1))
    mse = np.average((line.predict(x)[:, 0] - y) ** 2, weights=repeats)
    assert summary.squared_errors(*line)[0] == pytest.approx(mse, rel=1e-12)
    gap = mse / repeated.losses[0] - 1
    assert Objective(Problem(rows, [])).measure(line)[::2] == pytest.approx((mse, gap), rel=1e-10)


def test_a_shift_of_a_million_deviations_changes_no_prediction():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50_000, 3)), random.normal(size=50_000)
    plain, shifted = (solve(Rows.of(a, y), True).line.predict(a) for a in (x, x + 1e6))
    np.testing.assert_allclose(shifted, plain, atol=1e-9)


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "Longley"])
def test_nist_certified_values(reference, name):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    model = {"intercept": certified["intercept"]}
    run = linreg_torch.fit(reference / f"nist/{name}.csv", "y", model=model, out=False)
    found = [run.intercept] * certified["intercept"] + list(run.coefficients.values())
    assert found == pytest.approx([float(value) for value in certified["coef"]], rel=1e-11)
    assert run.metrics["train"]["r2"] == pytest.approx(float(certified["r2"]), rel=1e-12)
