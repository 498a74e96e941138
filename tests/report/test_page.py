"""The report as a file, and as Chromium shows it."""

import re
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from scipy.spatial import KDTree

import linreg_torch
from linreg_torch.stats.landscape import landscape
from linreg_torch.stats.scatter import CELLS, MOST_POINTS, points_to_draw, smooth

pytestmark = pytest.mark.report

TEXTBOOK = {"data.builtin": "five_points", "dtype": "float64"}
RAW = ("train.scaling=none", "train.batch_size=full", "train.lr=0.05")
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</script>$\\bad{$",
    "面積_" + "long" * 50,
    "{{ 7 * 7 }}\x07",
]


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Opens a run's report. The test fails on any complaint, dialog or request of the page's."""
    page, trouble = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, trouble.append)
    page.on(
        "request", lambda r: r.is_navigation_request() or r.url[:5] == "data:" or trouble.append(r)
    )

    def opened(run, width=1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((run.folder / "report.html").resolve().as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield opened
    page.close()
    assert trouble == []


def test_the_slider_replays_training(opened):
    page = opened(linreg_torch.train(TEXTBOOK, *RAW, "train.epochs=1000"))

    def heights():
        return [float(page.get_attribute("#line", end)[:-1]) for end in ("y1", "y2")]

    assert page.inner_text("#readout") == "Step 1,000: slope 0.8, intercept 0.4, loss 0.48"
    last = heights()
    page.fill("#step", "0")
    assert page.inner_text("#readout") == "Step 0: slope 0, intercept 0, loss 9.6"
    assert heights()[0] == heights()[1] > last[0] > last[1]
    start = float(page.get_attribute("#dot", "cx")[:-1])
    page.press("#step", "ArrowRight")
    # One step from zero is lr * 2 * mean(x y) and lr * 2 * mean(y).
    assert page.inner_text("#readout").startswith("Step 1: slope 1, intercept 0.28,")
    assert float(page.get_attribute("#dot", "cx")[:-1]) > start + 30
    assert len(page.get_attribute("#path", "points").split()) == 2
    page.click("#play")
    page.wait_for_selector("#readout:not(:has-text('Step 1:'))")


def test_the_verdict_comes_first_and_fits_a_phone(opened, homes):
    homes["price"] = homes["price"] + (homes["area"] - 2000) ** 2 / 30
    page = opened(linreg_torch.train({"data.target": "price"}, table=homes), width=360)
    sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert sections == ["verdict", "equation", "coefficients", "metrics", "plots", "method"]
    assert page.inner_text("h1") == "The pattern is not a straight line"
    assert page.inner_text("#verdict code") == "terms.degree=2"
    assert "test, the mean" in page.inner_text("#metrics") and page.locator(".bar").count() == 4
    figures = page.eval_on_selector_all("figure", "all => all.map(each => each.id)")
    assert figures == ["fit", "residuals", "scale_location", "qq", "leverage", "loss"]


@pytest.mark.parametrize(("columns", "penalty"), [(2, 0), (4, 0), (4, 0.1)])
def test_names_stay_text(opened, columns, penalty):
    values = np.random.default_rng(0).standard_normal((columns, 50))
    table, target = dict(zip(HOSTILE, values, strict=False)), HOSTILE[1]
    run = linreg_torch.train({"data.target": target, "model.l2": penalty}, table=table)
    page = opened(run, width=360)
    assert HOSTILE[0] in page.inner_text("#coefficients") and target in page.title()
    assert "<img" not in run.summary()._repr_html_()


@pytest.mark.parametrize("lr", [0.1, 1e30])
def test_a_diverged_run_shows_its_divergence(opened, lr):
    with pytest.raises(linreg_torch.DivergedError) as stop:
        linreg_torch.train(TEXTBOOK, *RAW, f"train.lr={lr}")
    page = opened(stop.value.run)
    page.fill("#step", page.get_attribute("#step", "max"))
    assert page.inner_text("h1") == "Training diverged" and page.locator("#loss img").count() == 1
    losses = stop.value.run.plot("loss").axes[0].lines[0].get_ydata()
    assert losses[-1] > 1000


def test_the_report_goes_with_its_setting_and_its_plots_to_tensorboard(homes, events, linreg):
    run = linreg_torch.fit(homes, "price", out="run")
    log = events(run.folder / "exact")
    assert log.Tags()["images"] == ["plots/fit", "plots/residuals", "plots/qq"]
    (image,) = log.Images("plots/fit")
    assert (image.width, image.height) == (528, 374) and image.encoded_image_string[1:4] == b"PNG"
    linreg_torch.fit(homes, "price", "report=false", out="run", overwrite=True)
    assert not (run.folder / "report.html").exists() and not events("run/exact").Tags()["images"]


def test_only_a_sweeps_winner_is_checked_and_reported(homes):
    config = {"data.target": "price", "train.solver": "exact"}
    grid = linreg_torch.sweep(config, "model.l2=9,0", table=homes)
    winner, other = (member.run.folder for member in grid.members)
    assert "test, the mean" in (winner / "report.html").read_text("utf-8")
    alone = linreg_torch.train(config, table=homes, out=False)
    assert linreg_torch.load(winner).summary() == alone.model.summary()
    assert grid.winner.result == alone.result and not (other / "report.html").exists()
    summary = linreg_torch.load(other).summary()
    assert "checks only its winner" in summary and "Verdict" not in summary
    assert [member.run.result["checked"] for member in grid.members] == [True, False]
    assert grid.members[1].run.notes[-1].startswith("Not checked")


def test_plots_are_matplotlib_figures_of_the_right_numbers(homes):
    run = linreg_torch.fit(homes, "price", "data.features=area", out=False)
    plots = run.plots()
    assert all(isinstance(figure, Figure) for figure in plots.values()) and not plt.get_fignums()
    points, line = plots["fit"].axes[0].lines
    assert (points.get_xydata() == np.c_[homes["area"], homes["price"]]).all()
    assert line.get_ydata() == pytest.approx(run.predict({"area": line.get_xdata()}))
    band = plots["fit"].axes[0].collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(run.interval({"area": homes["area"].max()})[1, 0])
    axes = Figure().add_subplot()
    assert run.plot("residuals", axes) is axes.figure
    assert axes.lines[0].get_ydata() == pytest.approx(run.residuals)
    with pytest.raises(linreg_torch.InputError, match="no plot 'loss'. It has fit, residuals"):
        run.plot("loss")


@pytest.mark.parametrize("override", ["model.l1=3000", "model.l2=0.3", "model.l2=1e4"])
def test_the_path_passes_through_the_model(homes, override):
    run = linreg_torch.fit(homes, "price", override, out=False)
    axes, chosen = run.plot("path").axes[0], run.training["l1"] or run.training["l2"]
    strengths, effects = axes.lines[0].get_xydata()[::-1].T
    drawn = np.interp(np.log(chosen), np.log(strengths), effects)
    assert drawn == pytest.approx(run.coefficients["area"] * homes["area"].std(), rel=0.02)


@pytest.mark.parametrize("overrides", [[], ["model.l2=0.5"], ["model.loss=mae"]])
def test_the_contours_are_of_the_objective(overrides):
    run = linreg_torch.fit({"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 3, 5]}, "y", *overrides, out=False)
    land = landscape(run.objective, run._exhibits.survey, np.zeros((1, 2)), at=3)
    error = land.height[..., None] + land.slope[..., None] * np.arange(-2, 3) - [1, 3, 2, 3, 5]
    loss = (np.abs(error) if "model.loss=mae" in overrides else error**2).mean(axis=-1)
    assert land.loss == pytest.approx(loss + run.training["l2"] * 2 * land.slope**2)


def test_the_diagnostic_plots_and_the_mean_baseline_hold_the_right_numbers(homes):
    homes["area"][40], homes["price"][40] = 9000, 0
    run = linreg_torch.fit(
        homes, "price", "data.features=area", "split.test=0.2", "split.shuffle=false", out=False
    )
    x, y = homes["area"][:240], homes["price"][:240]
    theirs = sm.OLS(y, sm.add_constant(x)).fit().get_influence()
    standardised = theirs.resid_studentized_internal
    assert run.plot("scale_location").axes[0].lines[0].get_ydata() == pytest.approx(
        np.abs(standardised) ** 0.5
    )
    points, *curves, ring = run.plot("leverage").axes[0].lines
    assert points.get_xydata() == pytest.approx(np.c_[theirs.hat_matrix_diag, standardised])
    assert ring.get_xydata() == pytest.approx(points.get_xydata()[40:41])
    leverage, residual = curves[-1].get_data()
    assert residual**2 * leverage / (2 * (1 - leverage)) == pytest.approx(1)

    (row,) = [row for row in run._exhibits._metrics() if row[0] == "test, the mean"]
    assert float(row[2]) == pytest.approx(np.mean((homes["price"][240:] - y.mean()) ** 2), rel=1e-5)
    (low, middle, high), (lower, upper) = (
        run.account().bars["area"],
        run.inference.confidence_intervals()["area"],
    )
    assert np.array([low, middle, high]) - 50 == pytest.approx(
        48 / upper * np.array([lower, run.coefficients["area"], upper]), abs=0.1
    )


def test_a_large_table_gives_a_small_report_that_shows_its_outlier():
    x, error = np.random.default_rng(0).standard_normal((2, 300_000))
    error[123_456] = 30
    run = linreg_torch.fit({"x": x, "y": x + error}, "y")
    assert (run.folder / "report.html").stat().st_size < 1e6
    for name in ("fit", "residuals", "qq", "leverage"):
        heights = run.plot(name).axes[0].lines[0].get_ydata()
        assert len(heights) < 10_000 and heights.max() > 25


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([1, 3, 100]))
def test_thinning_leaves_no_point_far_from_a_drawn_one(seed, tails):
    points = np.random.default_rng(seed).standard_t(tails, (5 * MOST_POINTS, 2))
    kept = points[points_to_draw(*points.T)]
    assert (kept.min(axis=0) == points.min(axis=0)).all() and (
        kept.max(axis=0) == points.max(axis=0)
    ).all()
    cell = np.ptp(points, axis=0) / CELLS
    assert KDTree(kept / cell).query(points / cell, p=np.inf)[0].max() <= 1.001


def test_the_smooth_follows_a_line_and_a_bend():
    x = np.random.default_rng(0).uniform(-1, 1, 500)
    places, heights = smooth(x, 3 * x + 1)
    assert heights == pytest.approx(3 * places + 1)
    assert smooth(x, x**2)[1] == pytest.approx(places**2, abs=0.2)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    ("table", "overrides"),
    [
        ({"x": [1, 2], "y": [3, 5]}, []),
        ({"x": [1, 2, 3, 4], "y": [7, 7, 7, 7]}, []),
        ({"x": [1, 2, 3, 4], "y": [0, 0, 0, 0]}, ["model.l1=auto"]),
        ({"x": [1e-90, 2e-90, 4e-90, 5e-90], "y": [1e60, 3e60, 2e60, 9e60]}, []),
        ({"x": ["a", "b", "a", "b"], "y": [1, 2, 3, 5]}, []),
        ({"x": ["2024-01-01", "2024-03-01", "2025-01-05", "2026-01-01"], "y": [1, 2, 3, 5]}, []),
        (
            {"x": [1, None, 3, 9, 20], "y": [1, 2, 3, 5, 9]},
            ["terms.log=x,y", "data.missing=impute"],
        ),
        (
            {"x": [1, 2, 3, 4], "y": [1, 2, 3, 5]},
            ["model.loss=mae", "model.l2=0.1", "model.intercept=false"],
        ),
        ({"x": [1, 2, 3, 4], "y": [1, 2, 3, 5]}, ["model.hidden=4", "train.epochs=300"]),
    ],
)
def test_odd_tables_get_a_report(table, overrides):
    run = linreg_torch.train({"data.target": "y", "dtype": "float64"}, *overrides, table=table)
    page = (run.folder / "report.html").read_text("utf-8")
    assert page.count("<figure") >= 5 and not re.search(
        r"\b(NaN|nan|Infinity)\b", re.sub('src="[^"]*"', "", page)
    )
