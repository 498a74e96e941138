import numpy as np
import pytest
from scipy import stats

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.baseline import judge

# |x|, as relu(x) + relu(-x)
VEE = Net([Line(np.array([[1.0], [-1]]), np.zeros(2)), Line(np.ones((1, 2)), np.zeros(1))], "relu")


def verdict(x, y, weight=None):
    """The line is y = x, and the net is y = |x|."""
    train = Rows.of(np.array([[0.0], [1]]), np.array([0.0, 1]))
    return judge(Problem(train, ["x"], validation=Rows.of(x[:, None], y, weight)), VEE, np.ones(1))


@pytest.mark.parametrize("seed", range(20))
def test_it_is_scipys_paired_t_test_at_one_percent(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=40)
    y = (x + 2 * np.abs(x)) / 3 + random.normal(0, 0.6, 40)
    test = stats.ttest_rel((x - y) ** 2, (np.abs(x) - y) ** 2, alternative="greater")
    found = verdict(x, y)
    assert found.net_wins == (test.pvalue < 0.01)
    assert found.mse_gain - found.noise == pytest.approx(test.confidence_interval(0.99).low)


def test_rows_of_weight_zero_are_no_evidence():
    x, y = np.array([-1.0, -2, -3, -4]), np.array([1.0, 2, 3, 1e9])
    assert verdict(x, y, np.array([1.0, 1, 1, 0])) == verdict(x[:3], y[:3])
    assert verdict(x, y, np.array([1.0, 0, 0, 0])).net_wins is None
