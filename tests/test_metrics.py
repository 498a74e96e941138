import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from linreg_torch.metrics import score


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([0, 1e9]))
def test_blocks_of_any_size_match_scikit_learn(seed, pieces, offset):
    random = np.random.default_rng(seed)
    y, weight = random.normal(offset, 1, 50), random.integers(0, 4, 50).astype(float)
    prediction = y + random.normal(0, 0.5, 50)
    got = score(zip(*(np.array_split(a, pieces) for a in (prediction, y, weight)), strict=True))
    mse = mean_squared_error(y, prediction, sample_weight=weight)
    assert (got["mse"], got["rmse"]) == pytest.approx((mse, mse**0.5), rel=1e-12)
    assert got["mae"] == pytest.approx(mean_absolute_error(y, prediction, sample_weight=weight))
    assert got["r2"] == pytest.approx(r2_score(y, prediction, sample_weight=weight), rel=1e-10)


def test_r2_is_undefined_for_a_constant_target_and_nothing_is_scored_without_weight():
    y = np.full(7, 0.1)
    assert score([(y + 1, y, None)])["r2"] is None
    assert score([(y, y, np.zeros(7))]) is None
