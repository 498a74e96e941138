"""Of very many rows the survey keeps a sample and the extremes, while its sums cover all."""

import re

import numpy as np
import pytest

import linreg_torch
from linreg_torch.data import rows
from linreg_torch.stats import survey, thinning


@pytest.fixture
def fits(monkeypatch):
    def fits(table, *settings):
        whole = linreg_torch.fit(table, "y", *settings, out=False)
        _ = whole._exhibits.survey
        limits = {
            "MOST_KEPT_WHOLE": 3000,
            "FAIR_ROWS": 1000,
            "EXTREME_ROWS": 30,
            "SAMPLE_ROWS": 600,
        }
        for name, value in limits.items():
            monkeypatch.setattr(thinning, name, value)
        monkeypatch.setattr(survey, "MOST_WAITING_ROWS", 3000)
        monkeypatch.setattr(rows, "CELLS_PER_BLOCK", 1)
        return whole, linreg_torch.fit(table, "y", *settings, out=False)

    return fits


@pytest.fixture
def table():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 30_000))
    return {"a": a, "b": b, "w": np.arange(30_000) % 4, "y": 10 + a - 2 * b + noise / 3}


def test_errors_cover_every_row_and_the_sample_says_so(fits, table):
    whole, thinned = fits(table, "data.weight=w")
    for key in ("standard_errors", "hc3_standard_errors", "leave_one_out"):
        assert thinned.result["inference"][key] == pytest.approx(
            whole.result["inference"][key], 1e-10
        )
    kept, every = thinned._exhibits.survey, whole._exhibits.survey
    assert len(kept.y) < 1500 and kept.stands_for.sum() == pytest.approx(22_500)
    assert set(every.numbers[np.argsort(-np.abs(every.residual))[:30]]) <= set(kept.numbers)
    assert "use a sample" in thinned.notes[-1] and not whole.notes
    assert "of 22,500 rows: a sample" in thinned._exhibits.chart("residuals").caption


def test_a_sound_table_has_no_finding_and_a_straight_qq_plot(fits, table):
    _, thinned = fits(table, "data.drop=w", "model.l2=0.001")
    assert not thinned.findings
    np.testing.assert_allclose(*thinned._exhibits.chart("qq").points, atol=0.6)


def test_one_wrong_row_is_found_and_measured_as_among_all(fits, table):
    table["y"][12_345] += 40
    whole, thinned = fits(table, "data.drop=w")
    assert thinned.findings == whole.findings and thinned.findings[0].lines == [12_346]


def test_extreme_rows_do_not_count_as_if_they_were_sampled(fits, table):
    table["y"][::1500] += 6
    whole, thinned = (run._exhibits.survey for run in fits(table, "data.drop=w"))
    mse = [np.average(each.residual**2, weights=each.mass) for each in (whole, thinned)]
    assert mse[1] == pytest.approx(mse[0], rel=0.1)


def test_more_outliers_than_are_kept_have_their_full_share(fits, table):
    table["y"][::20] += 30
    messages = [
        next(f for f in run.findings if f.lines).message for run in fits(table, "data.drop=w")
    ]
    shares = [int(re.search(r"(\d+)% of the squared", message)[1]) for message in messages]
    assert shares[1] == pytest.approx(shares[0], abs=20)
    count = re.search(r"about ([\d,]+) in all", messages[1])[1]
    assert int(count.replace(",", "")) == pytest.approx(1500, rel=0.25)


def test_a_target_is_binary_only_if_it_is_so_in_every_row(fits, table):
    table["y"] = 1.0 * (table["a"] > 0)
    assert fits(table)[1].findings[0].code == "binary_target"
    table["y"][np.argmin(np.abs(table["a"]))] = 0.5
    assert "binary_target" not in {finding.code for finding in fits(table)[1].findings}
