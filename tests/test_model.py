import pytest
import torch

from linreg_torch import InputError, LinearRegression


@pytest.mark.parametrize("bias", [True, False])
def test_state_dict_loads_into_nn_linear_and_predicts_the_same(bias):
    model, stock = LinearRegression(3, 2, bias), torch.nn.Linear(3, 2, bias)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    stock.load_state_dict(model.state_dict())
    x = torch.randn(5, 3)
    assert torch.equal(model(x), stock(x))


def test_starts_at_zero_and_returns_a_column():
    assert LinearRegression(2)(torch.ones(4, 2)).tolist() == [[0]] * 4


@pytest.mark.parametrize("shape", [(5,), (5, 2), (5, 1, 1)])
def test_wrong_shape_is_explained(shape):
    with pytest.raises(InputError, match=r"takes \(rows, 1\)"):
        LinearRegression(1)(torch.ones(shape))
