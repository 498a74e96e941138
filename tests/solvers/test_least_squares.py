import json
import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import linreg_torch
from linreg_torch.data import rows as rows_module
from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.precise import PreciseMatrix
from linreg_torch.solvers.problem import Problem
from linreg_torch.solvers.refinement import refined
from linreg_torch.solvers.roots import joint_root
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


def correct_digits(found, truth):
    errors = [abs(Fraction(a) / Fraction(b) - 1) for a, b in zip(found, truth, strict=True)]
    return -math.log10(max(*errors, 1e-16))


@pytest.mark.parametrize("name", ["Norris", "NoInt1", "Longley", "Filip", "Wampler1", "Wampler4"])
def test_nist_certified_values(reference, linreg, name):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    model = f"terms.degree={certified['degree']}", f"model.intercept={certified['intercept']}"
    linreg("fit", reference / f"nist/{name}.csv", "--target", "y", *model, "--out", "run")
    result = json.loads(Path("run/result.json").read_text())
    found = [result["intercept"]] * certified["intercept"] + [*result["coefficients"].values()]
    assert correct_digits(found, certified["coef"]) >= 13
    assert result["metrics"]["train"]["r2"] == pytest.approx(float(certified["r2"]), rel=1e-12)


@given(seeds, st.integers(1, 8), st.sampled_from([0, 7, 2000, 10**6]), st.integers(0, 7))
def test_polynomials_match_mpmath_however_far_from_0_and_however_noisy(seed, degree, start, noise):
    random = np.random.default_rng(seed)
    x = start + np.arange(25)
    y = np.round(
        np.polyval(random.normal(size=degree + 1), x - start) + random.normal(0, 10**noise, 25)
    )
    run = linreg_torch.fit({"x": x, "y": y}, "y", {"terms.degree": degree}, out=False)
    with mpmath.workdps(200):
        powers = mpmath.matrix([[int(value) ** p for p in range(degree + 1)] for value in x])
        truth = mpmath.lu_solve(powers.T * powers, powers.T * mpmath.matrix(y.tolist()))
        fitted = [float(value) for value in powers * truth]
    found = [run.intercept, *run.coefficients.values()]
    assert correct_digits(found, [str(value) for value in truth]) >= 13.5
    np.testing.assert_allclose(run.predict({"x": x}), fitted, atol=1e-9 * np.abs(y).max())


@pytest.mark.parametrize("rows", [64, 2**16])
@pytest.mark.parametrize(("closeness", "offset"), [(1, 2**24), (2**-8, 0), (2**-30, 5)])
def test_an_exactly_planted_solution_comes_back_to_the_last_digit(rows, closeness, offset):
    """Each row comes twice, with opposite errors, so the planted line is the exact optimum."""
    random = np.random.default_rng(0)
    x = random.integers(-99, 99, (rows // 2, 4)).astype(float)
    x[:, 3] = x[:, 0] + closeness * x[:, 3]
    x, error = np.tile(x + offset, (2, 1)), np.kron([1, -1], random.integers(0, 999, rows // 2))
    line = solve(Rows.of(x, x @ [3, -2, 1, 5] + 1 + error), intercept=True).line
    np.testing.assert_allclose(
        np.append(*line), [3, -2, 1, 5, 1], rtol=1e-13 if rows < 99 else 1e-10
    )


@given(seeds, st.integers(1, 300))
def test_precise_products_keep_thirty_more_bits(seed, size):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(3, size)) * [[1e-9], [1], [1e12]]
    vector = random.normal(size=(size, 1))
    high, low = PreciseMatrix(matrix).times(vector, 0 * vector)
    for row, parts in zip(matrix, np.c_[high, low], strict=True):
        truth = sum(Fraction(a) * Fraction(b) for a, b in zip(row, vector[:, 0], strict=True))
        size_of_terms = np.abs(row).max() * np.abs(vector).max()
        assert abs(sum(map(Fraction, parts)) - truth) < 2.0**-83 * size_of_terms


def test_refinement_keeps_the_line_that_it_had_if_the_factor_misleads_it():
    random = np.random.default_rng(0)
    rows = Rows.of(random.normal(size=(30, 3)), random.normal(size=30))
    optimum = solve(rows, True)
    start = Line(optimum.line.coefficients + 0.1, optimum.line.intercept)
    misled = refined(replace(optimum, line=start, inverse=3 * optimum.inverse), rows, True)
    mse = np.mean((start.predict(rows.whole.x) - rows.whole.y) ** 2)
    assert misled.line is start and misled.losses == pytest.approx([mse])


def test_a_summary_is_the_same_bits_on_any_number_of_threads():
    random = np.random.default_rng(0)
    rows = Rows.of(random.normal(9, 1, (90_000, 20)), random.normal(size=90_000))
    with threadpool_limits(1):
        alone = Summary.of(rows)
    with threadpool_limits(2):
        shared = Summary.of(rows)
        assert {blas["num_threads"] for blas in threadpool_info()} == {2}
    np.testing.assert_array_equal(shared.cross, alone.cross)
    np.testing.assert_allclose(shared.cross[:20, :20], 90_000 * np.cov(rows.whole.x.T, ddof=0))


@settings(max_examples=120)
@given(
    st.integers(0, 999),
    st.lists(st.sampled_from(["sum", "copy", "levels", "constant", 1e-3, 1e-7]), min_size=1),
    st.sampled_from([0, 1e-9, 1]),
    st.booleans(),
    st.booleans(),
)
def test_a_large_table_s_second_pass_agrees_with_qr(seed, more, noise, intercept, weighted):
    random = np.random.default_rng(seed)
    columns = list(random.normal(3, 1, (4, 600)) * 10.0 ** random.integers(-3, 4, (4, 1)))
    for kind in more[:4]:
        first, second = (columns[i] for i in random.choice(4, 2, replace=False))
        exact = {"sum": [first + first.std() / second.std() * second], "copy": [first]}
        exact |= {"levels": np.eye(3)[:, random.integers(0, 3, 600)], "constant": [0 * first + 7]}
        columns += (
            [*exact[kind]] if kind in exact else [first * (1 + kind * random.normal(size=600))]
        )
    x = np.array(columns).T[:, random.permutation(len(columns))]
    y = x / np.abs(x).max(axis=0) @ random.normal(size=len(columns))
    weights = random.integers(0, 3, 600).astype(float) if weighted else None
    rows = Rows.of(x, y + noise * random.normal(size=600), weights)
    by_qr = solve(rows, intercept)
    with patch("linreg_torch.solvers.roots.MOST_QR_CELLS", 0):
        found = solve(rows, intercept)
    assert found.independent.tolist() == by_qr.independent.tolist()
    assert found.line.predict(x) == pytest.approx(by_qr.line.predict(x), abs=1e-7)
    errors = [np.linalg.norm(each.whitener, axis=1) for each in (found, by_qr)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-6)


def test_a_large_table_with_a_redundant_column_needs_no_qr_of_its_rows(monkeypatch):
    monkeypatch.setattr("linreg_torch.solvers.roots._root_of_block", None)
    x = np.random.default_rng(0).normal(50, 1, (60_000, 5))
    x[:, 3], x[:, 4] = x[:, 0] - 2 * x[:, 1], x[:, 2] + 1e-4 * x[:, 4]
    twice, misses = np.vstack([x, x]), np.repeat([-1, 1], len(x))  # which cancel exactly
    line = solve(Rows.of(twice, twice @ [1, 2, 3, 0, 5] + 6 + misses), True).line
    assert line.flat == pytest.approx([1, 2, 3, 0, 5, 6], abs=1e-9)


def test_the_second_pass_repairs_the_rounding_of_the_first(monkeypatch):
    monkeypatch.setattr("linreg_torch.solvers.roots.MOST_QR_CELLS", 0)
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 4))
    x[:, 3] = x[:, 0] + 1e-9 * x[:, 3]
    rows = Rows.of(x, random.normal(size=500))
    moments = Problem(rows, list("abcd")).moments
    moments.products[[0, 3], [3, 0]] *= 1 - 1e-9  # as a very long sum might leave it
    expected = np.linalg.qr(np.c_[np.ones(500), x, rows.whole.y], mode="r")[1:, 1:] / 500**0.5
    root = joint_root(rows, moments)[1]
    assert np.abs(root.diagonal()) == pytest.approx(np.abs(expected.diagonal()), rel=1e-4)
