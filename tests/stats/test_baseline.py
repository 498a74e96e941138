import numpy as np
import pytest
from scipy import stats

from linreg_torch.data.rows import Rows
from linreg_torch.solvers.line import Line
from linreg_torch.solvers.net import Net
from linreg_torch.solvers.objective import Objective
from linreg_torch.solvers.problem import Problem
from linreg_torch.stats.baseline import judge

# |x|, as relu(x) + relu(-x)
VEE = Net([Line(np.array([[1.0], [-1]]), np.zeros(2)), Line(np.ones((1, 2)), np.zeros(1))], "relu")


def verdict(x, y, weight=None):
    """The line is y = x, and the net is y = |x|."""
    train = Rows.of(np.array([[0.0], [1]]), np.array([0.0, 1]))
    return judge(
        Objective(Problem(train, ["x"], validation=Rows.of(x[:, None], y, weight))), VEE, np.ones(1)
    )


@pytest.mark.parametrize("rows", [10, 50, 400])
@pytest.mark.parametrize("seed", range(5))
def test_it_is_scipys_paired_permutation_test(seed, rows):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = (x + np.abs(x)) / 2 + random.normal(1 / rows**0.5, 0.6, rows)
    gains = (x - y) ** 2 - (np.abs(x) - y) ** 2
    expected = stats.permutation_test(
        (gains,), np.mean, permutation_type="samples", alternative="greater", random_state=0
    ).pvalue
    found = verdict(x, y)
    assert found.p_value == pytest.approx(expected, abs=0.05 * expected**0.5 + 1e-3)
    assert found.net_wins == (found.p_value < 0.01)


def test_one_huge_error_of_the_line_does_not_hide_a_net_that_wins_every_row():
    x = -np.r_[np.linspace(0.1, 1, 39), 30]
    found = verdict(x, np.abs(x) + 0.01)
    assert found.net_wins and "most of the line's error" in found.message


def test_rows_of_weight_zero_are_no_evidence():
    x = -np.arange(1.0, 9)
    y = np.r_[-x[:7], 1e9]
    assert verdict(x, y, 1.0 * (x > -8)) == verdict(x[:7], y[:7])
    assert verdict(x, y, 1.0 * (x > -7)).net_wins is None
