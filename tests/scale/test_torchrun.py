"""Real torchrun jobs on loopback give what one process gives."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open

import linreg_torch
from linreg_torch import cli
from linreg_torch.distributed import Team
from linreg_torch.runs.folder import CHECKPOINT

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it finds processes in /proc"),
    pytest.mark.filterwarnings("ignore::linreg_torch.errors.TrainingWarning"),
]

TIMEOUT = 300
EXACT, STREAMED = "train.solver=exact", "data.stream=true data.piece_bytes=5000"
ONE_PIECE, LAST_HAS_NO_TRAINING = "data.stream=true", "split.shuffle=false split.test=0.4"
CASES = {
    "exact": f"{EXACT} data.missing=impute report=true",
    "refined": f"{EXACT} terms.degree=3 {LAST_HAS_NO_TRAINING}",
    "lasso": f"{EXACT} model.l1=auto {STREAMED}",
    "ridge": f"{EXACT} model.l2=auto {ONE_PIECE}",
    "huber": f"{EXACT} model.loss=huber",
    "descent": "train.batch_size=50",
    "one_term": f"data.features=area train.epochs=2 {LAST_HAS_NO_TRAINING} report=true",
    "autograd": "train.gradients=autograd train.optimizer=adam model.l2=0.1 train.epochs=4",
    "fista": "train.gradients=manual model.l1=2000 model.loss=huber train.epochs=8",
    "net": f"model.hidden=6 train.epochs=3 {LAST_HAS_NO_TRAINING}",
    "diverged": "train.lr=9",
    "streamed": STREAMED,
    "streamed_huber": f"model.loss=huber model.huber_delta=30000 {ONE_PIECE}",
}


def configure(folder, sales):
    data = {"path": str(sales), "target": "price", "weight": "weight"}
    config = {"data": data, "dtype": "float64", "report": False, "device": "cpu"}
    (path := folder / "config.yaml").write_text(json.dumps(config))
    return path


@contextmanager
def torchrun(*arguments, folder="."):
    command = [sys.executable, "-m", "torch.distributed.run", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, **pipes) as job:
        try:
            yield job
        finally:
            job.terminate()


@contextmanager
def two_nodes(*command, only_second=()):
    """Each has a folder of its own, and neither launcher can stop the other's process."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"
    with ExitStack() as stack:
        jobs = []
        for node, more in (("0", ()), ("1", only_second)):
            Path(node).mkdir(exist_ok=True)
            options = "--nnodes=2", f"--node-rank={node}", *meeting, "-m", "linreg_torch"
            jobs.append(stack.enter_context(torchrun(*options, *command, *more, folder=node)))
        yield jobs


def result(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_three_processes_give_one_process_s_results(sales, tmp_path, same_result):
    config = configure(tmp_path, sales)
    commands = [
        ["train", str(config), *case.split(), "--out", name] for name, case in CASES.items()
    ]
    Path("commands.json").write_text(json.dumps(commands))
    program = Path(__file__).with_name("many_runs.py")
    with torchrun("--standalone", "--nproc-per-node=3", program, "commands.json") as job:
        printed = job.communicate(timeout=TIMEOUT)[0]
    assert job.returncode == 0 and printed.count("Run folder") == len(CASES), printed

    assert result("diverged")["status"] == "diverged"
    for name in CASES.keys() - {"diverged"}:
        alone, shared = linreg_torch.train(config, *CASES[name].split(), out=False), result(name)
        expected = json.loads(alone.to_json())
        assert shared["fingerprint"] == expected["fingerprint"]
        if name.startswith("streamed"):
            objective, line = alone.objective, linreg_torch.load(name).predictor
            assert objective.value(line) == pytest.approx(objective.lowest, rel=1e-3)
            continue
        for each in (shared, expected):
            assert (each["training"].pop("max_gradient_difference") or 0) < 1e-12
            each["training"]["compiled"] = None
        tight = {key: expected[key] for key in ("intercept", "coefficients", "metrics")}
        same_result(shared, tight, 1e-10 if EXACT in CASES[name] else 1e-8)
        same_result(shared, expected, 1e-6)
    assert result("ridge")["shares"][1:] == [0, 0] and len(set(result("lasso")["shares"])) > 1
    assert all(len(list(logs.iterdir())) == 1 for logs in Path("descent").glob("*/"))
    assert Path("one_term/report.html").is_file()


def test_a_killed_process_ends_the_job_and_it_resumes(sales, tmp_path):
    def epochs_saved():
        if not (path := Path("0/run", CHECKPOINT)).exists():
            return 0
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return int(file.get_tensor("stopping/epochs")) if names else 0

    config, settings = configure(tmp_path, sales), ("train.epochs=120", "train.optimizer=momentum")
    command = "train", config, *settings, "--out", "run", "--resume"
    with two_nodes(*command) as (first, second):
        while not epochs_saved():
            assert first.poll() is None, first.communicate()[0]
            time.sleep(0.01)
        (victim,) = Path(f"/proc/{second.pid}/task/{second.pid}/children").read_text().split()
        os.kill(int(victim), signal.SIGKILL)
        printed = first.communicate(timeout=TIMEOUT)[0]
    assert first.returncode and "Another process of this job has died" in printed
    assert not Path("0/run/result.json").exists() and not any(Path("1").iterdir())

    saved, launch = epochs_saved(), ("--standalone", "--nproc-per-node=2", "-m", "linreg_torch")
    with torchrun(*launch, *command, folder="0") as job:
        printed = job.communicate(timeout=TIMEOUT)[0]
    assert job.returncode == 0 and f"after epoch {saved}." in printed, printed
    alone = linreg_torch.train(config, *settings, out=False)
    assert result("0/run")["coefficients"] == pytest.approx(alone.coefficients, rel=1e-8)
    assert np.isclose(
        result("0/run")["training"]["optimum_gap"], alone.training["optimum_gap"], 1e-5, 0
    )


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="NCCL needs two GPUs")
def test_two_gpus_give_the_cpu_s_answer(sales, tmp_path):
    config = configure(tmp_path, sales)
    command = "-m", "linreg_torch", "train", config, "device=cuda"
    with torchrun("--standalone", "--nproc-per-node=2", *command, "--out", "run") as job:
        printed = job.communicate(timeout=TIMEOUT)[0]
    assert job.returncode == 0 and result("run")["training"]["device"] == "cuda:0", printed
    alone = linreg_torch.train(config, out=False)
    assert result("run")["coefficients"] == pytest.approx(alone.coefficients, rel=1e-8)


def test_a_bad_row_in_one_share_ends_both_nodes_with_its_cause(sales, write):
    path = write(sales.read_text() + "1,2,3\n1,2000,Avon,2021-01-01,1,5\n")
    with two_nodes("fit", path, "--target", "price", *STREAMED.split()) as jobs:
        printed = [job.communicate(timeout=TIMEOUT)[0] for job in jobs]
    assert all(text.count("table.csv, line 602: found 3 cells") == 1 for text in printed), printed
    assert all(job.returncode for job in jobs) and not any(Path().glob("[01]/*"))


def test_a_node_that_stops_without_a_message_ends_the_other(sales):
    with two_nodes("fit", sales, "--target", "price", only_second=["--overwite"]) as jobs:
        first, second = (job.communicate(timeout=TIMEOUT)[0] for job in jobs)
    assert "Process 1 stopped with exit code 2" in first and "--overwite" in second


@pytest.mark.parametrize(
    ("command", "theirs", "message"),
    [
        ("fit - --target y", None, "cannot share standard input"),
        ("fit a.csv --target y", "another", "have read different tables"),
        ("fit a.csv --target y data.stream=true", [("a.csv", 3)], "find different files"),
        ("predict run a.csv", None, "predict takes one process"),
    ],
)
def test_what_cannot_be_shared_is_refused(write, monkeypatch, command, theirs, message):
    write("x,y\n1,2\n2,3\n3,5\n", "a.csv")
    monkeypatch.setattr(Team, "gather", lambda team, value: [value, theirs][: team.size])
    assert message in cli._command(command.split(), Team(0, 2)).cause
