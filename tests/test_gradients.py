from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from linreg_torch import InputError, LinearRegression
from linreg_torch.checking.difference import flat_gradient, gradient_difference
from linreg_torch.gradients import (
    autograd_backward,
    autograd_l2,
    manual_backward,
    manual_l2,
)
from linreg_torch.losses import MAE, MSE, Huber, Quantile
from linreg_torch.penalties import Penalty


@st.composite
def cases(draw):
    n, d, k = draw(st.integers(1, 40)), draw(st.integers(1, 8)), draw(st.integers(1, 3))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 10**6)))

    def normal(*shape):
        return torch.randn(shape, generator=generator, dtype=torch.float64)

    model = LinearRegression(d, k, bias=draw(st.booleans()), dtype=torch.float64)
    for parameter in model.parameters():
        parameter.data = normal(*parameter.shape)
    x = normal(n, d) * 10.0 ** draw(st.integers(-3, 3))
    y = normal(n) if k == 1 and draw(st.booleans()) else normal(n, k)
    return model, x, y, normal(n).abs() if draw(st.booleans()) else None


def gradient(backward, model, *batch):
    model.zero_grad()
    return backward(model, MSE(), *batch), flat_gradient(model)


def plain_loss(model, x, y, weight):
    """J in Python floats, straight from its definition."""
    y, total = y.reshape(len(x), -1), 0.0
    for row, output in product(range(len(x)), range(y.shape[1])):
        pairs = zip(model.weight[output].tolist(), x[row].tolist(), strict=True)
        bias = 0 if model.bias is None else model.bias[output].item()
        error = sum(w * value for w, value in pairs) + bias - y[row, output].item()
        total += error**2 * (1 if weight is None else weight[row].item())
    return total / y.numel()


@given(cases())
def test_hand_written_gradient_equals_autograd(case):
    manual_loss, manual = gradient(manual_backward, *case)
    autograd_loss, autograd = gradient(autograd_backward, *case)
    assert (manual - autograd).norm() <= 1e-12 * autograd.norm()
    assert manual_loss.item() == autograd_loss.item() == pytest.approx(plain_loss(*case), rel=1e-12)
    assert gradient_difference(manual_backward, case[0], MSE(), *case[1:]) <= 1e-12


@given(cases())
def test_hand_written_gradient_passes_finite_differences(case):
    _, manual = gradient(manual_backward, *case)
    differences = []
    for parameter in case[0].parameters():
        for entry in parameter.data.view(-1):
            entry += 0.5  # central differences are exact on a parabola, at any step
            above = plain_loss(*case)
            entry -= 1
            differences.append(above - plain_loss(*case))
            entry += 0.5
    assert (manual - manual.new_tensor(differences)).norm() <= 1e-9 * manual.norm()


@given(cases(), st.sampled_from([MSE(), MAE(), Huber(0.7), Quantile(0.1), Quantile(0.9)]))
def test_every_loss_with_l2_has_autograds_gradient(case, loss):
    model, *batch = case
    penalty, gradients = Penalty(0, torch.linspace(0, 3, model.n_features).double()), []
    for backward, add_l2 in ((manual_backward, manual_l2), (autograd_backward, autograd_l2)):
        model.zero_grad()
        backward(model, loss, *batch)
        add_l2(model, penalty)
        gradients.append(flat_gradient(model))
    torch.testing.assert_close(*gradients, rtol=1e-12, atol=1e-12)


def test_the_losses_are_the_usual_ones_in_their_stated_scale():
    error = torch.tensor([-3, -0.7, -0.2, 0, 0.5, 0.7, 4], dtype=torch.float64, requires_grad=True)
    huber = torch.nn.functional.huber_loss(error, 0 * error.detach(), "none", delta=0.7)
    pinball = torch.maximum(0.9 * -error, 0.1 * error)
    torch.testing.assert_close(Huber(0.7).value(error), 2 * huber)
    torch.testing.assert_close(Quantile(0.9).value(error), 2 * pinball)
    torch.testing.assert_close(Quantile(0.5).value(error), MAE().value(error))
    for loss in (MAE(), Huber(0.7), Quantile(0.9)):  # at the kinks too
        (slope,) = torch.autograd.grad(loss.value(error).sum(), error)
        torch.testing.assert_close(loss.slope(error), slope)


def test_manual_never_calls_autograd_and_autograd_never_calls_slope(monkeypatch):
    model, x, y = LinearRegression(1), torch.tensor([[1.0], [3.0]]), torch.tensor([2.0, 4.0])
    with monkeypatch.context() as patch:
        patch.delattr(torch.autograd, "backward")
        patch.delattr(torch.autograd, "grad")
        assert gradient(manual_backward, model, x, y)[1].tolist() == [-14, -6]
    monkeypatch.delattr(MSE, "slope")
    assert gradient(autograd_backward, model, x, y)[1].tolist() == [-14, -6]


def test_difference_exposes_a_wrong_slope(monkeypatch):
    monkeypatch.setattr(MSE, "slope", lambda self, error: error)
    difference = gradient_difference(
        manual_backward, LinearRegression(1), MSE(), torch.ones(3, 1), torch.ones(3)
    )
    assert difference.item() == pytest.approx(0.5)


@pytest.mark.parametrize("backward", [manual_backward, autograd_backward])
@pytest.mark.parametrize(("outputs", "y_shape"), [(2, (4,)), (1, (4, 2)), (1, (1,)), (1, (1, 4))])
def test_targets_never_broadcast(backward, outputs, y_shape):
    with pytest.raises(InputError, match="y has shape"):
        backward(LinearRegression(3, outputs), MSE(), torch.ones(4, 3), torch.ones(y_shape))
