import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from tensorboard.plugin_util import markdown_to_safe_html

import linreg_torch
from linreg_torch.fitting.board import is_logged

SHARED_TAGS = {
    "loss/train",
    "loss/validation",
    "loss/optimum_gap",
    "optimizer/learning_rate",
    "optimizer/gradient_norm",
    "weights/area",
    "weights/town=Bath",
}


def test_both_copies_log_every_step_of_a_short_run_under_the_same_tags(homes, events):
    run = linreg_torch.train({"data.target": "price"}, table=homes)
    assert sorted(p.name for p in run.folder.iterdir() if p.is_dir()) == ["autograd", "manual"]
    manual, autograd = events(run.folder / "manual"), events(run.folder / "autograd")
    steps = run.training["epochs"] * 7
    for tag in SHARED_TAGS:
        for log in (manual, autograd):
            assert [point.step for point in log.Scalars(tag)][-steps:] == [*range(1, steps + 1)]
    for tag, expected in {
        "loss/train": run.metrics["train"]["mse"],
        "loss/validation": run.metrics["validation"]["mse"],
        "loss/optimum_gap": run.training["optimum_gap"],
        "weights/area": run.coefficients["area"],
        "result/test_rmse": run.metrics["test"]["rmse"],
    }.items():
        assert manual.Scalars(tag)[-1].value == pytest.approx(expected, rel=1e-6)
    assert len(manual.Scalars("optimizer/gradient_difference")) == run.training["epochs"]
    assert b"    target: price" in manual.Tensors("config")[0].tensor_proto.string_val[0]


def test_first_step_of_the_textbook_run_logs_the_figures_worked_by_hand(root, events):
    with pytest.warns(linreg_torch.TrainingWarning):
        run = linreg_torch.train(root / "configs/textbook.yaml", "train.epochs=1")
    log = events(run.folder / "manual")
    assert log.Scalars("loss/train")[0].value == pytest.approx(9.6)
    assert log.Scalars("optimizer/gradient_norm")[0].value == pytest.approx(np.hypot(20, 5.6))
    assert (run.coefficients["x"], run.intercept) == pytest.approx((0.2, 0.056))


@pytest.mark.parametrize("total", [1001, 7777, 10**6])
def test_long_runs_are_thinned(total):
    steps = np.arange(1, total + 1)
    assert 128 <= is_logged(steps, total).sum() <= 256
    assert 1000 <= is_logged(steps, None).sum() <= 2500


def test_a_thinned_run_still_logs_its_last_step(events):
    train = {"gradients": "manual", "batch_size": 1, "epochs": 31}
    run = linreg_torch.train({"data.synthetic.rows": 301, "train": train})
    points = events(run.folder / "manual").Scalars("loss/train")
    assert points[-1].step == 211 * 31 and len(points) < 260


def test_the_tensorboard_command_serves_a_run(homes):
    run = linreg_torch.train({"data.target": "price"}, table=homes)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    program = shutil.which("tensorboard", path=Path(sys.executable).parent)
    options = ["--host=127.0.0.1", f"--port={port}", "--load_fast=false", "--reload_interval=0"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def served(route):
        with opener.open(f"http://127.0.0.1:{port}/data/{route}", timeout=30) as reply:
            return json.load(reply)

    with subprocess.Popen([program, "--logdir", run.folder, *options]) as server:
        try:
            tags = {}
            for _ in range(300):
                try:
                    tags = served("plugin/scalars/tags")
                except OSError:
                    tags = {}
                if len(tags) == 2 and "result/test_r2" in tags["manual"]:
                    break
                time.sleep(0.2)
            assert set(tags["manual"]) & set(tags["autograd"]) >= SHARED_TAGS
            plugins = served("plugins_listing")
            assert plugins["hparams"]["enabled"] and plugins["text"]["enabled"]
        finally:
            server.terminate()


def test_a_name_is_neither_markup_nor_a_path_in_tensorboard(events):
    name, target = "../<b>x</b>", "y\u2028# ![](a.png)"
    table = {name: [1, 2, 4], target: [2, 4, 9]}
    run = linreg_torch.train({"data.target": target, "data.features": [name]}, table=table)
    logs = events(run.folder / "manual")
    html = markdown_to_safe_html(logs.Tensors("config")[0].tensor_proto.string_val[0])
    assert html.startswith("<pre><code>") and html.count("<") == 4
    assert "weights/..__b_x__b_" in logs.Tags()["scalars"]
