import numpy as np
import pytest

import linreg_torch
from linreg_torch import DivergedError, network

pytestmark = pytest.mark.filterwarnings("ignore::linreg_torch.TrainingWarning")
COMPILED = ["train.gradients=manual", "train.compile=true"]


@pytest.mark.parametrize(
    "overrides",
    [
        "train.optimizer=sgd model.hidden=1",
        "train.optimizer=momentum model.intercept=false train.batch_size=19",
        "train.optimizer=adam data.weight=year train.batch_size=full model.hidden=3,40,2,9",
        "train.optimizer=adamw train.weight_decay=0.5 train.batch_size=209",
        "model.activation=tanh data.weight=year train.epochs=auto train.max_epochs=40",
    ],
)
def test_compiled_steps_and_logs_equal_autograds(homes, overrides, events):
    config = {"data.target": "price", "model.hidden": [9, 5], "train.epochs": 6, "dtype": "float64"}
    ours, theirs = (
        linreg_torch.train(config, *overrides.split(), *how, table=homes)
        for how in (COMPILED, ["train.gradients=autograd"])
    )
    assert ours.training["compiled"] and not theirs.training["compiled"]
    np.testing.assert_allclose(ours.predict(homes), theirs.predict(homes), rtol=1e-9)
    logs = events(ours.folder / "manual"), events(theirs.folder / "autograd")
    for tag in set(logs[1].Tags()["scalars"]):
        first, second = (np.array([(p.step, p.value) for p in log.Scalars(tag)]) for log in logs)
        np.testing.assert_allclose(first, second, rtol=1e-6, err_msg=tag)


def test_divergence_is_caught():
    config = {"data.synthetic.rows": 200, "model.hidden": [8], "dtype": "float64"}
    with pytest.raises(DivergedError, match="too large"):
        linreg_torch.train(config, *COMPILED, "train.optimizer=sgd", "train.lr=9")


def test_a_bend_that_cannot_compile_falls_back_to_the_plain_loop(monkeypatch):
    class Sigmoid:
        def value(self, z):
            return z.sigmoid()

        def slope(self, value):
            return value * (1 - value)

    monkeypatch.setitem(network.ACTIVATIONS, "tanh", Sigmoid())
    model = {"hidden": [4], "activation": "tanh"}
    train = {"gradients": "manual", "batch_size": 1, "epochs": 3}
    with pytest.warns(UserWarning, match="Using the plain loop"):
        run = linreg_torch.train({"data.synthetic.rows": 300, "model": model, "train": train})
    assert not run.training["compiled"]
