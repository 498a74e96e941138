"""Findings on tables whose faults are planted. scripts/simulate.py has the full-size trial."""

import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import f_oneway

import linreg_torch
from linreg_torch.stats import nonlinearity
from linreg_torch.stats.noise import _levene
from linreg_torch.stats.refit import Refit

SIMULATION = runpy.run_path(Path(__file__).parents[2] / "scripts/simulate.py")


def sound(rows=400, seed=1):
    a, b, error = np.random.default_rng(seed).standard_normal((3, rows))
    return {"a": a, "b": b, "y": 20 + 2 * a - b + error}


def findings(table, *overrides):
    return {f.code: f for f in linreg_torch.fit(table, "y", *overrides, out=False).findings}


def test_intervals_cover():
    shares = SIMULATION["coverage"](300)
    assert all(0.91 <= share <= 0.985 for share in shares.values()), shares


@pytest.mark.parametrize(("rows", "tables"), [(50, 40), (1000, 6), (100_000, 1)])
def test_few_sound_tables_get_a_finding(rows, tables):
    makers = SIMULATION["SOUND"].values()
    assert np.mean([SIMULATION["false_alarms"](make, rows, tables)[0] for make in makers]) <= 0.1


@pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
@pytest.mark.parametrize("name", SIMULATION["DEFECTS"])
def test_a_planted_defect_is_found_and_its_fix_works(name):
    tables = 1 if name.endswith("columns") else 3
    found, offered, worked = SIMULATION["detection"](name, tables)
    assert found == tables and worked == offered


def test_a_million_rows_do_not_flag_trifles():
    table = sound(1_000_000)
    error = table["y"] - 20 - 2 * table["a"] + table["b"]
    table["y"] += 0.03 * table["a"] ** 2 + error * 0.05 * table["b"] + 0.05 * np.roll(error, 1)
    table["y"] += 0.02 * error**2
    table["y"][:3] += 9
    table["c"] = table["a"] + 0.25 * np.random.default_rng(2).standard_normal(1_000_000)
    assert findings(table) == {}


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda t, e: t["a"] ** 2, "nonlinearity"),
        (lambda t, e: t["a"] * t["b"], "nonlinearity"),
        (lambda t, e: e * np.exp(t["a"] / 2), "heteroscedasticity"),
        (lambda t, e: 40.0 * (np.arange(400) == 5), "influential_points"),
        (lambda t, e: 15.0 * (np.arange(400) % 12 == 5), "influential_points"),
        (lambda t, e: 3 * np.sign(e), "non_normal"),
    ],
)
def test_one_fault_gives_one_finding(change, code):
    table = sound()
    table["y"] += change(table, table["y"] - 20 - 2 * table["a"] + table["b"])
    assert list(findings(table)) == [code]


def test_only_the_column_that_bends_is_named():
    table = sound()
    table["y"] += 3 * table["a"] ** 2
    finding = findings(table)["nonlinearity"]
    assert (finding.columns, finding.fix) == (["a"], "terms.degree=2")


@pytest.mark.parametrize("seed", range(8))
def test_rows_at_the_end_of_a_bend_are_never_offered_for_dropping(seed):
    table = sound(1000, seed)
    found = findings(table | {"a": np.exp(table["a"])})
    assert [finding.fix for finding in found.values() if finding.fix] == ["terms.log=a"]


def test_an_outlier_is_named_by_its_line_whatever_was_dropped_before_it(write):
    table = sound(200)
    table["y"][150] += 60
    rows = [
        f"{a},{b},{y},{int(i != 40)}"
        for i, (a, b, y) in enumerate(zip(*table.values(), strict=True))
    ]
    rows[3] = "1,,2,1"
    path = write("a,b,y,w\n\n" + "\n".join(rows))
    overrides = ["data.weight=w", "data.drop_lines=9", "split.test=0.1"]
    finding = findings(path, *overrides)["influential_points"]
    assert (finding.lines, finding.fix) == ([153], "data.drop_lines=9,153")
    assert "line 153 lies" in finding.message
    assert "influential_points" not in findings(path, *overrides, finding.fix)


def test_what_a_row_does_to_a_coefficient_is_told_truly():
    table = sound(30) | {"w": np.linspace(1, 3, 30)}
    table["a"][4] = 12
    without = linreg_torch.fit(table, "y", "data.weight=w", "data.drop_lines=5", out=False)
    message = findings(table, "data.weight=w")["influential_points"].message
    assert (
        f"Without row 5, the coefficient of 'a' would be {without.coefficients['a']:.3g}" in message
    )


def test_rows_that_imputation_threw_off_are_blamed_on_it(homes):
    homes["area"][::20] = np.nan
    finding = linreg_torch.fit(homes, "price", "data.missing=impute", out=False).findings[0]
    assert finding.fix == "data.missing=drop" and {*finding.lines} <= {*range(1, 300, 20)}


def test_a_robust_loss_disarms_an_outlier_in_y_but_not_one_in_x():
    table = sound()
    table["y"][:20] += 50
    assert findings(table)["influential_points"].fix == "model.loss=huber"
    assert findings(table, "model.loss=huber") == {}
    table = sound()
    table["a"][0] = 3000
    for loss in ("mse", "mae"):
        assert (
            findings(table, f"model.loss={loss}")["influential_points"].fix == "data.drop_lines=1"
        )


def test_an_uneven_spread_does_not_hide_outliers_that_stand_apart():
    table = sound(1000)
    table["y"] += (table["y"] - 20 - 2 * table["a"] + table["b"]) * (table["a"] > 0)
    table["y"][7::100] += 30
    found = findings(table)
    assert sorted(found["influential_points"].lines) == list(range(8, 1000, 100))
    assert "heteroscedasticity" in found


@pytest.mark.parametrize(("every", "factor"), [(100, 100), (33, 20)])
def test_rows_in_other_units_are_not_taken_for_a_bend(every, factor):
    a, b = np.random.default_rng(0).uniform(1, 10, (2, 1000))
    table = {"a": a.copy(), "b": b, "y": a + b + sound(1000)["a"]}
    table["a"][::every] *= factor
    (finding,) = findings(table).values()
    assert finding.columns == ["a"] and {*finding.lines} <= {*range(1, 1001, every)}
    fixed = linreg_torch.fit(table, "y", finding.fix, out=False)
    assert fixed.coefficients["a"] > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_high_powers_are_not_offered_where_new_rows_would_lie_far_beyond(seed):
    table = sound(1000, seed)
    tail = np.exp(table["a"]) * (table["b"] > -1.3)
    assert findings({"a": tail, "y": 4 * tail**0.5 + table["b"] / 2})["nonlinearity"].fix is None
    time = {"t": np.arange(1000.0), "y": 2 * np.sin(np.arange(1000) / 90) + table["a"]}
    assert findings(time)["nonlinearity"].fix == "terms.degree=9"
    ordered = findings(time, "split.shuffle=false", "split.test=0.2")["nonlinearity"]
    assert ordered.fix in (None, "terms.degree=2")


def test_codes_that_stand_for_levels_are_offered_as_a_category():
    table, codes = sound(), np.arange(400) * 7 % 8
    table |= {"code": codes, "y": table["y"] + np.array([0, 5, -2, 4, 0, -3, 6, 1])[codes]}
    assert findings(table)["nonlinearity"].fix == "data.categorical=code"


def test_a_small_noisy_group_and_noisy_levels_are_uneven_errors():
    table, noise = sound(1000), 4 * sound(1000, seed=2)["a"]
    few, kind = np.arange(1000) % 28 == 0, np.arange(1000) % 30
    group = findings(table | {"g": 1.0 * few, "y": table["y"] + noise * few})
    levels = findings(
        table | {"g": kind.astype(str), "y": table["y"] + noise * (kind < 8)}, "data.categorical=g"
    )
    assert group["heteroscedasticity"].columns == levels["heteroscedasticity"].columns == ["g"]


def test_a_rounded_target_rare_levels_and_one_strong_cause_are_sound():
    random = np.random.default_rng(0)
    x, error = random.integers(0, 2, (3, 1000)), random.standard_normal(1000)
    rounded = dict(zip("abc", x, strict=True)) | {"y": np.round(20 + [1, -1, 0.7] @ x + error / 2)}
    assert "heteroscedasticity" not in findings(rounded)
    assert findings(sound() | {"kind": ["rare", *np.resize(["p", "q"], 399)]}) == {}
    table = sound()
    assert findings(table | {"y": table["y"] + 60 * table["a"] + 3 * table["b"]}) == {}


@pytest.mark.parametrize("seed", range(10))
def test_rounding_is_no_pattern(seed):
    u, z = np.random.default_rng(seed).uniform(1, 10, (2, 60))
    assert list(findings({"x": u + 1.7e9, "y": u})) == ["leakage"]
    assert list(findings({"x": u, "y": np.exp(1e-6 * u)}, "terms.log=y")) == ["leakage"]
    assert list(findings({"x": u, "z": z, "y": 2.54 * u + z}, "model.intercept=false")) == [
        "leakage"
    ]


def test_collinearity_under_a_robust_loss_and_a_column_whose_power_matters():
    table = sound()
    table["near"] = table["a"] + 0.1 * sound(seed=2)["a"]
    assert findings(table)["collinearity"].fix == "data.drop=near"
    assert findings(table, "model.loss=huber")["collinearity"].fix == "model.l2=auto"
    table["y"] += 5 * table["near"] ** 2
    assert findings(table, "terms.degree=2")["collinearity"].fix == "model.l2=auto"


def test_a_token_penalty_hides_nothing_and_a_net_without_validation_is_doubted():
    noise = np.random.default_rng(0).standard_normal((61, 80))
    table = {f"z{i}": column for i, column in enumerate(noise[1:])} | {"y": noise[0]}
    for penalty in ("l1", "l2"):
        assert (
            findings(table, f"model.{penalty}=0.001")["overfitting"].fix == f"model.{penalty}=auto"
        )
    net = findings(table, "train.solver=descent", "model.hidden=16", "train.gradients=manual")
    assert net["too_few_rows"].fix == "split.validation=0.2" and "leakage" not in net


def test_figures_say_which_rows_they_leave_out():
    table = sound()
    table["y"] += table["a"] ** 2 / 2 + 60 * (np.arange(400) == 9)
    assert findings(table)["nonlinearity"].message.startswith(
        "Nonlinearity, apart from 1 outlying row:"
    )


def test_weights_that_explain_uneven_errors_clear_the_finding():
    table = sound()
    spread = np.exp(table["a"])
    table["y"] += spread * 5 * np.random.default_rng(3).standard_normal(400)
    table["w"] = 1 / (1 + 25 * spread**2)
    assert "heteroscedasticity" in findings(table, "data.drop=w")
    assert findings(table, "data.weight=w") == {}


def test_a_table_sorted_by_its_target_is_not_autocorrelated():
    table = sound()
    order = np.argsort(table["y"])
    assert findings({name: column[order] for name, column in table.items()}) == {}


def test_powers_and_levels_are_not_collinear_by_design():
    table = sound()
    table |= {
        "a": table["a"] + 50,
        "kind": np.where(np.arange(400) < 6, "a", np.resize([*"bcd"], 400)),
    }
    run = linreg_torch.fit(table, "y", "terms.degree=3", out=False)
    assert run.inference.vif["a"] > 1e4 and run.inference.vif["kind=b"] > 10 and not run.findings


@pytest.mark.parametrize("name", ["floor area", "a:b", "size (m2, net)", "it's", "x,y", "面積"])
def test_a_fix_pastes_whatever_the_names(name):
    plain = sound()
    product = {name: plain["a"], "b": plain["b"], "y": plain["y"] + plain["a"] * plain["b"]}
    leak = plain | {name: 3 * plain["y"]}
    for table, code in ((product, "nonlinearity"), (leak, "leakage")):
        (override,) = shlex.split(findings(table)[code].fix)
        assert findings(table, override) == {}


def test_a_fix_keeps_what_was_set_and_never_asks_for_the_log_of_a_held_out_0():
    table = sound(1000)
    table = {"a": np.exp(table["a"]), "b": np.exp(table["b"]), "y": table["y"]}
    assert findings(table, "terms.log=a")["nonlinearity"].fix == "terms.log=a,b"
    table["b"][-1] = 0
    overrides = ["terms.log=a", "split.test=0.1", "split.shuffle=false"]
    assert "log" not in (findings(table, *overrides)["nonlinearity"].fix or "")


@pytest.mark.parametrize(
    "overrides",
    [
        ["model.l1=auto"],
        ["model.l2=0.1"],
        ["model.loss=mae"],
        ["train.solver=descent", "model.hidden=8", "split.validation=0.2"],
    ],
)
def test_no_signal_under_any_model(overrides):
    table = sound(1000)
    assert findings(table, *overrides) == {}
    assert "no_signal" in findings(table | {"y": sound(1000, seed=2)["y"]}, *overrides)


def test_a_penalty_or_a_missing_intercept_can_be_what_hides_the_signal():
    assert findings(sound(), "model.l1=50")["no_signal"].fix == "model.l1=auto"
    assert findings(sound(), "model.intercept=false")["nonlinearity"].fix == "model.intercept=true"


def test_validation_rows_are_asked_and_test_rows_never():
    table = sound()
    table["y"][300:] += 5
    found = findings(table, "split.shuffle=false", "split.validation=0.25")["overfitting"]
    assert "validation rows" in found.message and found.fix is None
    assert findings(table, "split.shuffle=false", "split.test=0.25") == {}


@pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
def test_unconverged_descent_is_not_blamed_on_the_data():
    assert list(findings(sound(), "train.solver=descent", "train.lr=1e-5", "train.epochs=1")) == [
        "not_converged"
    ]


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1e-90, 1e-3, 1e90]))
def test_units_change_no_finding(seed, unit):
    table = sound(80, seed)
    table["y"] += table["a"] ** 2 * (seed % 2) + 20 * (np.arange(80) == seed % 160)
    scaled = {"a": (table["a"] + 100) * unit, "b": table["b"] / unit, "y": table["y"] * unit}
    assert {c: f.lines for c, f in findings(scaled).items()} == {
        c: f.lines for c, f in findings(table).items()
    }


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(
        st.tuples(*[st.sampled_from([0, 0, 1, 1, 2, 3.5, 1000])] * 3), min_size=1, max_size=40
    ),
    st.sampled_from(
        ["seed=0", "terms.degree=3", "model.intercept=false", "model.loss=mae", "model.l2=1"]
    ),
)
def test_any_small_table_is_judged_or_refused_in_words(rows, override):
    try:
        run = linreg_torch.fit(
            dict(zip("aby", zip(*rows, strict=True), strict=True)), "y", override, out=False
        )
    except linreg_torch.InputError:
        return
    assert not {"nan", "inf"} & set(run.summary().replace(",", " ").replace(".", " ").split())


@pytest.mark.parametrize("seed", range(4))
class TestTextbookCases:
    @pytest.fixture(autouse=True)
    def draw(self, seed):
        self.a, self.b, self.error = np.random.default_rng(seed).standard_normal((3, 1000))

    def fixes(self, **table):
        return {finding.fix for finding in findings(table).values()} - {None}

    def test_a_log_linear_law(self):
        y = np.exp(1 + self.a / 2 + 0.3 * self.b + self.error / 2)
        assert self.fixes(a=self.a, b=self.b, y=y) == {"terms.log=y"}

    def test_a_power_law(self):
        x = np.exp(self.a)
        assert self.fixes(x=x, y=x**0.5 * np.exp(self.error / 2)) == {"terms.log=x,y"}

    def test_a_fan_gets_no_log_that_would_bend_it_and_loses_no_rows(self):
        x = np.exp(self.a)
        assert self.fixes(x=x, y=5 + 2 * x + 0.2 * x * self.error) <= {"terms.log=x,y"}

    def test_a_parabola_in_a_long_tail(self):
        x = np.exp(self.a)
        assert self.fixes(x=x, y=x + 0.3 * x**2 + self.error) == {"terms.degree=2"}

    def test_wandering_errors_are_no_bend_in_time(self):
        time, error = np.arange(1000) / 100, lfilter([1], [1, -0.8], self.error)
        assert list(findings({"t": time, "y": time + error})) == ["autocorrelation"]

    def test_one_precise_cause_among_idle_columns_is_no_leak(self):
        assert findings({"a": self.a, "b": self.b, "y": 16 * self.a + self.error}) == {}

    def test_outliers_do_not_excuse_a_lack_of_signal(self):
        y = self.error[::-1] + 20 * (np.arange(1000) < 5)
        assert "no_signal" in findings({"a": self.a, "b": self.b, "y": y})

    def test_a_cluster_of_bad_leverage_points(self):
        y = 2 * self.a - self.b + self.error
        self.a[:20] = 6 + 0.3 * self.error[:20]
        assert self.fixes(a=self.a, b=self.b, y=y) == {
            "data.drop_lines=" + ",".join(map(str, range(1, 21)))
        }
        assert not self.fixes(a=self.a, b=self.b, y=2 * self.a - self.b + self.error[::-1])

    def test_a_wave_in_a_few_sorted_rows(self):
        x = np.linspace(0, 9, 40)
        assert "nonlinearity" in findings({"x": x, "y": np.sin(x) + self.error[:40] / 20})


def test_one_far_row_is_no_bend_and_is_named_though_others_could_match_its_error():
    table = sound(200, seed=5)
    table["a"][0], table["y"][0] = 12, 20 + 24 - table["b"][0] + 5
    found = findings(table)
    assert list(found) == ["influential_points"] and found["influential_points"].lines == [1]


def test_a_far_row_in_a_late_block_is_explained():
    table = sound(500_000)
    table["b"][-7] = 1e5
    finding = findings(table)["influential_points"]
    assert (finding.lines, finding.columns) == ([499_994], ["b"])
    assert float(finding.message.partition("'b' would be ")[2].split()[0]) == pytest.approx(
        -1, abs=0.01
    )


def test_levenes_test_matches_scipys_analysis_of_variance():
    size, group = np.abs(sound()["a"]), np.arange(400) % 4
    expected = f_oneway(*(size[group == g] ** 0.5 for g in range(4))).pvalue
    assert _levene(group, size, 1)[1] == pytest.approx(expected)


def test_a_category_is_collinear_by_its_generalised_vif():
    table, kind = sound(), np.arange(400) % 3
    table |= {"a": 30 * kind + table["a"], "kind": np.array([*"pqr"])[kind]}
    run = linreg_torch.fit(table | {"y": table["y"] + 2 * kind}, "y", out=False)
    # Its two terms share the VIF of a between them, so each has about the root of that.
    assert run.inference.vif["a"] > 400 and run.findings[-1].columns == ["a", "kind"]
    run = linreg_torch.fit(table | {"a": 7 * kind + sound()["a"]}, "y", out=False)
    assert 30 < run.inference.vif["a"] < 50 and run.findings[-1].columns == ["a"]


def test_a_firm_ridge_on_many_columns_is_not_overfitting():
    z = np.random.default_rng(0).standard_normal((152, 200))
    table = {f"z{i}": z[-1] + column / 10 for i, column in enumerate(z[:150])}
    assert findings(table | {"y": 2 * z[-1] + z[-2]}, "model.l2=1") == {}


def test_errors_that_fan_out_are_seldom_taken_for_a_bend():
    alarms = 0
    for seed in range(60):
        a, error = np.random.default_rng(seed).standard_normal((2, 150))
        alarms += "nonlinearity" in findings({"a": a, "y": 9 * a + a**2 * error})
    assert alarms <= 10  # the F test alone gives about 25


def test_of_fixes_that_do_about_as_well_the_one_with_fewer_terms_is_offered(root):
    run = linreg_torch.fit(root / "docs/lessons/08/harvest.csv", "harvest", out=False)
    assert run.findings[0].fix == "terms.degree=2"


def test_a_bend_s_p_value_is_the_f_test_s_when_errors_are_even():
    x, even = np.linspace(-1, 1, 16), np.tile([1, -1, -1, 1], 4)
    y = x + 1.5 * x**2 + 0.25 * even
    straight, bent = (sm.OLS(y, x[:, None] ** np.arange(n)).fit() for n in (2, 3))
    least = bent.compare_f_test(straight)[1]
    refit = Refit.of(x[:, None], y, np.ones(16), True)
    gain, p, _ = nonlinearity._test(refit, x[:, None] ** 2, level=1.01 * least)
    assert gain == pytest.approx(1 - bent.ssr / straight.ssr) and least <= p < 1e-3
    assert nonlinearity._test(refit, x[:, None] ** 2, level=0.99 * least)[1] == 1
