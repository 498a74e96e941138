import copy

import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam, lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

from linreg_torch import InputError, LinearRegression, TrainingWarning, train_module
from linreg_torch.data.loader import gathering


@pytest.fixture
def rows():
    x = torch.randn(50, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return x, x @ x.new_tensor([2, -3]) + 1


@pytest.mark.parametrize("kind", [LinearRegression, nn.Linear])
def test_a_line_learns_beside_its_twin_on_a_shuffled_loader(rows, kind, events):
    model, loader = kind(2, 1, dtype=torch.float64), DataLoader(TensorDataset(*rows), 8, True)
    optimizer = SGD(model.parameters(), 0.1)
    history = train_module(model, loader, optimizer, epochs=20, validation=[rows], log_dir="logs")
    assert [*model.weight[0].tolist(), model.bias.item()] == pytest.approx([2, -3, 1])
    assert history.train_loss == pytest.approx(history["autograd"].train_loss, abs=1e-14)
    assert history.validation_loss[-1] < 1e-12 and history.max_gradient_difference < 1e-12
    for name in ("manual", "autograd"):
        assert [p.step for p in events(f"logs/{name}").Scalars("loss/batch")] == [*range(1, 141)]


@pytest.mark.parametrize(
    ("make_scheduler", "per_batch"),
    [
        (lambda o: lr_scheduler.StepLR(o, 1, 0.5), False),
        (lambda o: lr_scheduler.OneCycleLR(o, 0.1, total_steps=21), True),
    ],
)
@pytest.mark.parametrize(
    "make_model",
    [lambda: nn.Linear(2, 1), lambda: nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 1))],
)
def test_it_is_the_usual_loop(rows, make_model, make_scheduler, per_batch):
    loader = DataLoader(TensorDataset(*rows, torch.linspace(0, 2, 50).double()), 8)
    model = make_model().double()
    stock = copy.deepcopy(model)
    optimizer, stock_optimizer = Adam(model.parameters(), 0.05), Adam(stock.parameters(), 0.05)
    history = train_module(model, loader, optimizer, epochs=3, scheduler=make_scheduler(optimizer))

    scheduler = make_scheduler(stock_optimizer)
    for _ in range(3):
        total = 0
        for x, y, weight in loader:
            stock_optimizer.zero_grad()
            loss = (weight * (stock(x)[:, 0] - y) ** 2).mean()
            loss.backward()
            stock_optimizer.step()
            total += loss.item() * len(x)
            if per_batch:
                scheduler.step()
        if not per_batch:
            scheduler.step()
    torch.testing.assert_close(model.state_dict(), stock.state_dict(), rtol=0, atol=1e-12)
    for curves in history.copies.values():
        assert curves.train_loss[-1] == pytest.approx(total / 50, rel=1e-12)


def test_frozen_parameters_stay_and_batches_take_the_models_dtype(rows):
    model = LinearRegression(2)
    model.bias.requires_grad_(False)
    train_module(model, [rows], SGD(model.parameters(), 0.1), epochs=3)
    assert model.bias.item() == 0 != model.weight[0, 0].item()


def test_divergence_stops_early_with_a_warning(rows):
    model = LinearRegression(2)
    with pytest.warns(TrainingWarning, match="diverged"):
        history = train_module(model, [rows], SGD(model.parameters(), 5), epochs=500)
    assert history.diverged and history.epochs < 10


def test_mistakes_are_named(rows):
    line, net = LinearRegression(2), nn.Sequential(nn.Linear(2, 1))
    for message, model, loader, owner, more in [
        ("covers LinearRegression, nn.Linear and MLP", net, [rows], net, {"gradients": "both"}),
        ("none of this model's parameters", line, [rows], net, {}),
        ("no batches in epoch 2", line, iter([rows]), line, {}),
        ("Each batch must be", line, [rows[0]], line, {}),
        ("Did you mean 'mse'", line, [rows], line, {"loss": "MSE"}),
    ]:
        with pytest.raises(InputError, match=message):
            train_module(model, loader, SGD(owner.parameters(), 0.1), epochs=2, **more)


@pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
@pytest.mark.parametrize(
    ("top", "batch_size", "lr", "epochs", "diverged"),
    [(1, 1, 0.01, 3, False), (5, 1, 0.1, 3, True), (1, 100, 0.85, 30, True)],
)
def test_divergence_is_not_judged_by_an_easy_first_batch(top, batch_size, lr, epochs, diverged):
    x, model = torch.linspace(0, top, 100)[:, None], LinearRegression(1)
    loader = DataLoader(TensorDataset(x, 100 * x), batch_size)
    history = train_module(model, loader, SGD(model.parameters(), lr), epochs=epochs)
    assert history.diverged is diverged


def test_validation_runs_without_dropout_and_drives_a_plateau_scheduler(rows):
    model = nn.Sequential(nn.Linear(2, 1), nn.Dropout(0.5)).double()
    optimizer = SGD(model.parameters(), 0.01)
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
    x, y = rows
    history = train_module(
        model, [rows], optimizer, epochs=3, validation=[(x, -y)], scheduler=scheduler
    )
    expected = ((model[0](x)[:, 0] + y) ** 2).mean().item()
    assert history.validation_loss[-1] == pytest.approx(expected)
    assert history.lr == pytest.approx([0.01, 0.01, 0.001])


def test_squeezed_outputs_sequences_and_losses_with_no_slope(rows):
    class Squeezed(nn.Linear):
        def forward(self, x):
            return super().forward(x).squeeze()

    class OnlyValue:
        def value(self, error):
            return error**2

    x, y = rows
    for model, loader, more in [
        (Squeezed(2, 1), DataLoader(TensorDataset(x, y), 49), {}),
        (nn.Linear(2, 1), [(x.view(5, 10, 2), y.view(5, 10, 1), torch.ones(5))], {}),
        (nn.Linear(2, 1), [rows], {"loss": OnlyValue()}),
    ]:
        with torch.no_grad():
            train_module(model, loader, SGD(model.parameters(), 0.1), epochs=80, **more)
        assert model.weight[0].tolist() == pytest.approx([2, -3], abs=1e-3)


@pytest.mark.parametrize("how", [{"shuffle": True, "drop_last": True}, {"sampler": [3, -1, 0, 3]}])
@pytest.mark.parametrize("is_split", [False, True])
def test_a_plain_loader_is_sped_up_with_the_same_batches(how, is_split):
    rows = TensorDataset(torch.randn(50, 2), torch.arange(50))
    rows = torch.utils.data.random_split(rows, [30, 20])[0] if is_split else rows
    loader, seen = DataLoader(rows, 3, **how), []
    assert gathering(loader) is not loader
    for each in (loader, gathering(loader)):
        torch.manual_seed(0)
        seen.append([[t.tolist() for t in batch] for _ in range(2) for batch in each])
        seen[-1].append(torch.rand(1).item())  # later draws are as they would have been
    assert seen[0] == seen[1]


def test_a_loader_with_ways_of_its_own_is_left_alone():
    class Noisy(TensorDataset):
        pass

    rows = torch.zeros(4, 1), torch.zeros(4)
    for loader in (
        DataLoader(Noisy(*rows), 2),
        DataLoader(TensorDataset(*rows), 2, collate_fn=list),
        DataLoader(TensorDataset(*rows), None),
    ):
        assert gathering(loader) is loader
