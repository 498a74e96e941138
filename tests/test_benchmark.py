"""The benchmark runs, and notices a wrong answer or a slow one. Nothing here is timed."""

import importlib
import math
import re

import pytest
import torch


@pytest.fixture
def benchmark(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "scripts")
    monkeypatch.setattr("contests.contest.REST", 0)
    monkeypatch.setattr("contests.contest.SHORTEST_TURN", 0)
    monkeypatch.setattr("contests.contest.LONG_CALL", math.inf)  # so that the clock decides nothing
    monkeypatch.setattr("contests.descent._has_jax", lambda: False)
    return importlib.import_module("benchmark")


@pytest.mark.report
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("only", "shrink"),
    [
        ("^Exact|^Predictions|^Reading", 100),
        ("^Runs.* (200|1|100,000) x", 100),
        ("linreg predict`, 1 x", 1),
        (r"^(Descent|Nets|Torch).* (2,000|200|1,000) x (3|10)\b", 1),  # it needs steps to arrive
    ],
)
def test_contenders_agree(benchmark, tmp_path, capsys, only, shrink):
    torch.manual_seed(0)
    settings = benchmark.Settings(shrink, "cpu", tmp_path)
    faults = list(benchmark.run(benchmark.ON_CPU, settings, only, 1))
    assert re.search(r"\dx \|", capsys.readouterr().out)
    assert [fault for fault in faults if ": under " not in fault] == []


@pytest.mark.filterwarnings("ignore")
def test_the_gpu_s_rows_compare_answers(benchmark, tmp_path, capsys):
    torch.manual_seed(0)
    faults = list(
        benchmark.run(benchmark.ON_CUDA, benchmark.Settings(1000, "cpu", tmp_path), "", 1)
    )
    printed = capsys.readouterr().out
    assert "lstsq" in printed and "stock" in printed
    assert not any("answer" in fault for fault in faults)


def test_faults_are_named(benchmark):
    from contests.contest import Contest, Process

    ours, peer = (lambda: Process(2, 900, lambda: 1.0)), (lambda: Process(3, 1, lambda: 1.5))
    (row,) = Contest({"": ours}, {"peer": peer}, 0.1, {"": {"peer": 2}}, 500).rows("job", 1)
    assert row.text == "| job | 2 s | 900 | peer | 3 s | 1 | 1.50x |  | 5e-01 |"
    assert row.faults == ["job: under 2x peer", "job: another answer", "job: too much memory"]
