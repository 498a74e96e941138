"""Tests marked `gpu` compare a real device with the CPU. The others try its logic on the CPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import linreg_torch
from linreg_torch import InputError
from linreg_torch.fitting import descent, feeds, net_descent, runners
from linreg_torch.kernels import graph
from linreg_torch.runs import checkpoint, execute
from linreg_torch.sklearn import LinearRegression, Ridge, base
from linreg_torch.solvers import placed, summary

pytestmark = pytest.mark.filterwarnings("ignore::linreg_torch.errors.TrainingWarning")

DESCENTS = [
    "train.optimizer=sgd",
    "train.optimizer=momentum model.l2=0.1",
    "train.optimizer=adam model.l1=1000",
    "train.optimizer=adamw train.weight_decay=0.01 model.loss=huber",
    "model.hidden=8 model.activation=tanh",
]


def on_hardware(name):
    absent = pytest.mark.skipif(not getattr(torch, name).is_available(), reason=f"no {name} device")
    return pytest.param(name, marks=[pytest.mark.gpu, absent])


CUDA, MPS = on_hardware("cuda"), on_hardware("mps")


@pytest.fixture
def train(sales):
    config = {"data": {"path": sales, "target": "price", "weight": "weight"}}
    config["train"] = {"epochs": 3, "batch_size": 16}
    return lambda *settings, out=False, **more: linreg_torch.train(
        config, *settings, out=out, **more
    )


@pytest.fixture
def same_run(sales):
    def same_run(run, expected, tolerance=1e-4):
        np.testing.assert_allclose(run.predict(sales), expected.predict(sales), 0, tolerance * 5e5)
        assert run.history.train_loss == pytest.approx(expected.history.train_loss, 30 * tolerance)
        assert run.training["max_gradient_difference"] < 1e-5

    return same_run


class Recording(TorchDispatchMode):
    """Like a CUDA graph, it repeats operations on the same memory, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation is not torch.ops.aten._local_scalar_dense.default, "the host waits"
        if operation._schema.is_mutable:
            tensors = (t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor))
            self.overwritten += [(tensor, tensor.clone()) for tensor in tensors]
        result = operation(*args, **kwargs or {})
        if not (operation.is_view or operation.namespace == "profiler"):
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operation, args, kwargs, result in self.operations:
            fresh = operation(*args, **kwargs)
            if not operation._schema.is_mutable:
                for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                    old.copy_(new)


@pytest.fixture
def graphs_on_the_cpu(monkeypatch):
    def record(step, device):
        with Recording() as recording:
            batch = step()
        for tensor, before in reversed(recording.overwritten):
            tensor.detach().copy_(before)
        return recording.replay, batch

    monkeypatch.setattr(graph, "record", record)
    monkeypatch.setattr(graph, "warm_up", lambda step, device: step())
    for module in (descent, net_descent):
        monkeypatch.setattr(module, "wants_a_graph", lambda _, __, machine: machine.device == "cpu")


@pytest.mark.usefixtures("graphs_on_the_cpu")
@pytest.mark.parametrize("settings", DESCENTS)
def test_a_recorded_step_replays_as_the_plain_loop(train, same_run, events, settings):
    recorded = train(*settings.split(), "device=cpu", out="recorded")
    plain = train(*settings.split(), out="plain")
    assert recorded.training["cuda_graph"] and not plain.training["cuda_graph"]
    same_run(recorded, plain)
    ours, theirs = (
        [event.value for event in events(f"{name}/manual").Scalars("optimizer/gradient_norm")]
        for name in ("recorded", "plain")
    )
    assert ours == pytest.approx(theirs, 1e-2)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_graph_resumes(train, same_run, monkeypatch, request, device):
    if device == "cpu":
        request.getfixturevalue("graphs_on_the_cpu")
    settings, save = ("train.optimizer=adam", f"device={device}"), checkpoint.Checkpoint.save

    def save_and_stop(self, state):
        save(self, state)
        if state:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "is_due", True)
        patch.setattr(checkpoint.Checkpoint, "save", save_and_stop)
        train(*settings, out="run")
    same_run(train(*settings, out="run", resume=True), train(*settings), 1e-6)


@pytest.mark.parametrize("settings", DESCENTS)
@pytest.mark.parametrize("device", [CUDA, MPS])
def test_descent_gives_the_cpu_s_answer(train, same_run, device, settings):
    on_cpu = train(*settings.split(), "device=cpu")
    for compile in ("auto", "false"):
        run = train(*settings.split(), f"device={device}", f"train.compile={compile}")
        assert run.training["device"] == device
        assert run.training["cuda_graph"] == (device == "cuda" and compile == "auto")
        same_run(run, on_cpu)


@pytest.mark.parametrize("fits", [False, True])
@pytest.mark.parametrize(
    "settings", ["", "data.stream=true", "model.hidden=8 model.activation=tanh"]
)
@pytest.mark.parametrize("device", ["cpu:0", CUDA, MPS])
def test_where_the_rows_wait_changes_nothing(train, same_run, monkeypatch, device, settings, fits):
    """To the code, cpu:0 is another device than cpu."""
    monkeypatch.setattr(placed, "WINDOW_CELLS", 1000)
    expected = train(*settings.split(), "device=cpu")
    monkeypatch.setattr(feeds, "has_room", lambda *_: fits)
    for module in (descent, net_descent):
        monkeypatch.setattr(module, "choose_device", lambda *_: torch.device(device))
    same_run(train(*settings.split()), expected)


def test_a_long_batch_can_be_cut_into_parts(train, same_run, monkeypatch):
    expected, sizes, by_hand = train("train.batch_size=150"), set(), descent.manual_backward
    monkeypatch.setattr(feeds, "most_rows_at_once", lambda _: 64)
    monkeypatch.setattr(descent, "manual_backward", lambda *a: sizes.add(len(a[2])) or by_hand(*a))
    same_run(train("train.batch_size=150"), expected)
    assert max(sizes) == 64


@pytest.mark.parametrize("settings", ["", "model.l1=auto", "data.stream=true data.weight=null"])
@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_exact_solvers_sum_on_the_device(train, monkeypatch, device, settings):
    expected = train("train.solver=exact", *settings.split())
    monkeypatch.setattr(execute, "summing_device", lambda *_: device)
    monkeypatch.delattr(summary, "_products_here")
    run = train("train.solver=exact", *settings.split())
    assert run.coefficients == pytest.approx(expected.coefficients, 1e-10)


@pytest.mark.parametrize("estimator", [LinearRegression, Ridge])
@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_an_estimator_sums_a_tensor_where_it_lies(monkeypatch, device, estimator):
    random = np.random.default_rng(0)
    x, weight = random.normal(1e4, 1, (500, 4)).astype(np.float32), random.integers(0, 3, 500)
    y = x @ [1, 2, 3, 4] + random.normal(size=500)
    expected = estimator().fit(x, y, weight)
    if device == "cpu":
        monkeypatch.setattr(base, "lies_on_gpu", torch.is_tensor)
    monkeypatch.setattr(summary, "CELLS_PER_GPU_BLOCK", 700)
    monkeypatch.delattr(summary, "_products_here")
    tensor = torch.tensor(x, device=device, requires_grad=True)
    np.testing.assert_allclose(estimator().fit(tensor, y, weight).coef_, expected.coef_, 1e-10)
    tensor.data[7, 1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        estimator().fit(tensor, y)


@pytest.mark.parametrize("switch", ["overall", "by backend"])
@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_the_tf32_switch_is_off_in_training_and_put_back(train, monkeypatch, device, switch):
    settings, matmul, seen = ("terms.degree=3", f"device={device}"), torch.backends.cuda.matmul, []
    expected, epoch = train(*settings), runners.PlainRunner.epoch
    monkeypatch.setattr(
        runners.PlainRunner, "epoch", lambda *a: seen.append(matmul.allow_tf32) or epoch(*a)
    )
    try:
        if switch == "overall":
            torch.set_float32_matmul_precision("medium")
        else:
            matmul.fp32_precision = "tf32"
        assert train(*settings).coefficients == expected.coefficients
        assert seen == [False] * 3 and matmul.fp32_precision == "tf32"
        assert switch != "overall" or torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_running_out_of_device_memory_is_explained(train, monkeypatch, device):
    def epoch(*_):
        if device == "cpu":
            raise torch.OutOfMemoryError("CUDA out of memory")
        torch.empty(1 << 45, device=device)

    monkeypatch.setattr(runners.PlainRunner, "epoch", epoch)
    with pytest.raises(InputError, match="The GPU ran out of memory"):
        train(f"device={device}")


@pytest.mark.parametrize("device", [CUDA])
def test_auto_keeps_to_the_plain_loop(train, monkeypatch, device):
    monkeypatch.setattr(descent, "GPU_TABLE_CELLS", 1)
    monkeypatch.setattr(descent, "GPU_BATCH_CELLS", 1)
    training = train().training
    assert training["device"] == device and not training["cuda_graph"]
