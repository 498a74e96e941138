import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from linreg_torch.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--reports", action="store_true", help="let every run draw its report")


@pytest.fixture(autouse=True)
def reports_only_where_wanted(request, monkeypatch):
    """Drawing one takes longer than most runs do."""
    if not (request.config.getoption("reports") or request.node.get_closest_marker("report")):
        monkeypatch.setattr("linreg_torch.runs.record._write_report", lambda *arguments: None)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("LINREG_REFERENCE_DATA")
    if not folder:
        pytest.skip("LINREG_REFERENCE_DATA does not name the folder of published tables")
    return Path(folder)


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def linreg(capsys):
    def linreg(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return linreg


@pytest.fixture
def events():
    """A TensorBoard folder, as TensorBoard's own reader sees it."""
    return lambda folder: EventAccumulator(str(folder), {"scalars": 0, "tensors": 0}).Reload()


@pytest.fixture
def homes():
    """300 rows with columns of very different scales, and a category."""
    random = np.random.default_rng(5)
    area, year = random.uniform(400, 4000, 300), random.integers(1950, 2020, 300)
    town = random.choice(["Avon", "Bath", "Cork"], 300, p=[0.5, 0.3, 0.2])
    price = 150 * area + 900 * year + 2e4 * (town == "Bath") - 1e4 * (town == "Cork") - 1.7e6
    return {"area": area, "year": year, "town": town, "price": price + random.normal(0, 5e3, 300)}
