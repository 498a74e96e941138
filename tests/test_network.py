import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from linreg_torch import MLP, InputError, LinearRegression
from linreg_torch.checking.difference import flat_gradient
from linreg_torch.gradients import manual_backward
from linreg_torch.losses import LOSSES, MSE
from linreg_torch.network import ACTIVATIONS, backpropagate


class LogCosh:
    def value(self, error):
        return error.cosh().log()

    def slope(self, error):
        return error.tanh()


class Absolute:
    def value(self, error):
        return error.abs()

    def slope(self, error):
        return error.sign()


@settings(max_examples=300)
@given(
    hidden=st.lists(st.integers(1, 9), max_size=8),
    activation=st.sampled_from(sorted(ACTIVATIONS)),
    loss=st.sampled_from([*LOSSES.values(), LogCosh(), Absolute()]),
    shape=st.tuples(st.integers(1, 30), st.integers(1, 6), st.integers(1, 3)),
    bias=st.booleans(),
    has_weights=st.booleans(),
    seed=st.integers(0, 10**6),
)
def test_backpropagation_equals_autograd_on_torchs_own_layers(
    hidden, activation, loss, shape, bias, has_weights, seed
):
    (n, d, k), generator = shape, torch.Generator().manual_seed(seed)
    model = MLP(d, hidden, k, activation, bias, generator).double()
    x, y, weight = torch.randn(n, d + k + 1, generator=generator).double().split([d, k, 1], dim=1)
    weight = weight.abs() if has_weights else torch.ones_like(weight)

    stock = nn.Sequential()
    for layer in model.layers:
        stock.append(nn.Linear(layer.n_features, layer.n_outputs, bias).double())
        stock[-1].load_state_dict(layer.state_dict())
        stock.append({"relu": nn.ReLU, "tanh": nn.Tanh}[activation]())
    expected = (weight * loss.value(stock[:-1](x) - y)).mean()
    expected.backward()

    value = backpropagate(model, loss, x, y, weight[:, 0] if has_weights else None)
    assert value.item() == pytest.approx(expected.item(), rel=1e-12)
    for ours, theirs in zip(model.parameters(), stock.parameters(), strict=True):
        assert (ours.grad - theirs.grad).norm() <= 1e-10 * theirs.grad.norm() + 1e-15


def test_with_no_hidden_layer_it_is_the_linear_gradient_and_never_calls_autograd(monkeypatch):
    monkeypatch.delattr(torch.autograd, "backward")
    monkeypatch.delattr(torch.autograd, "grad")
    net, line, x, y = MLP(3, []), LinearRegression(3), torch.randn(9, 3), torch.randn(9)
    line.load_state_dict(net.layers[0].state_dict())
    assert backpropagate(net, MSE(), x, y) == manual_backward(line, MSE(), x, y)
    assert flat_gradient(net).equal(flat_gradient(line))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(((2, hidden), "list of widths") for hidden in (8, [8, 0], [4.5], "64")),
        ((0, [8]), "above 0"),
        ((2, [8], 1, "gelu"), "relu or tanh"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        MLP(*arguments)
