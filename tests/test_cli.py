import csv
import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

EXAM = "hours,score\n2,45\n4,60\n5,72\n6,85\n7,89\n"
TEXTBOOK = ("train.solver=descent", "train.scaling=none")


def result(folder):
    return json.loads(Path(folder, "result.json").read_text(), parse_constant=pytest.fail)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def fit(linreg, write):
    return lambda *more: linreg("fit", write(EXAM), "--target", "score", *more)


@pytest.mark.report
def test_init_then_train_then_repeat_from_the_run_folder(linreg):
    assert linreg("init").code == 0
    done = linreg("train")
    (folder,) = Path("runs").iterdir()
    assert done.code == 0 and folder.name.startswith("diabetes-progression-sgd-")
    assert done.out.endswith(f"tensorboard --logdir runs/{folder.name}\n")
    assert "Training" in done.err and "Training" not in done.out
    assert {path.name for path in folder.iterdir()} == {
        *("config.yaml", "result.json", "model.safetensors", "report.html", "manual", "autograd")
    }
    assert linreg("train", folder / "config.yaml", "--out", "again").code == 0
    assert result("again") == result(folder)
    assert linreg("init").code == 2


@pytest.mark.parametrize("name", ["diabetes", "textbook", "synthetic"])
def test_example_configs_converge(linreg, root, name):
    assert linreg("train", root / f"configs/{name}.yaml", "--out", "run").code == 0
    assert result("run")["training"]["converged"]


def test_fit_prints_the_equation_and_metrics(fit):
    assert fit().out.splitlines()[:6] == [
        "score =",
        "    25.3784",
        "  + 9.33784 * hours",
        "",
        "       rows      MSE     RMSE      MAE      R2",
        "train     5  4.86216  2.20503  1.81622  0.9815",
    ]


@pytest.mark.parametrize("lr", [1, 1e30])
def test_divergence_exits_1_and_keeps_curves_but_no_model(fit, linreg, events, lr):
    fit("--out", "run")
    done = fit(*TEXTBOOK, f"train.lr={lr}", "--out", "run", "--overwrite")
    assert done.code == 1 and "stable limit of 0.0371887, which 'hours' sets" in done.err
    assert (result("run")["status"], result("run")["coefficients"]) == ("diverged", None)
    assert events("run/manual").Scalars("loss/train")
    assert not Path("run/model.safetensors").exists() and not Path("run/exact").exists()
    assert "a run that diverges saves none" in linreg("predict", "run", "hours=1").err


def test_stopping_short_exits_0_and_says_so(fit):
    done = fit(*TEXTBOOK, "train.lr=0.01", "train.epochs=100")
    assert done.code == 0 and "788% above the optimum" in done.err


def test_existing_work_is_never_touched(fit, write):
    fit("--out", "run")
    write("mine: true", "project/config.yaml")
    before = contents("run"), contents("project")
    assert "add --overwrite" in fit("--out", "run").err
    assert "is not a run" in fit("--out", "project", "--overwrite").err
    assert fit("--out", "run", "--overwrite", "data.features=nope").code == 2
    assert fit("--out", "run", "--overwrite", *TEXTBOOK, "train.weight_decay=1").code == 2
    assert (contents("run"), contents("project")) == before
    write("my notes", "run/notes.txt")
    assert fit("--out", "run", "--overwrite").code == 0
    assert Path("run/notes.txt").read_text() == "my notes"


def test_runs_in_the_same_second_get_their_own_folders(fit):
    for _ in range(3):
        fit()
    assert len(list(Path("runs").iterdir())) == 3


def test_predict_gives_one_row_per_input_row(fit, linreg, write):
    fit("--out", "run")
    new = write("who;HOURS;score\n=1+1;3;50\n-2;40;\nc;;70\n", "new.csv")
    done = linreg("predict", "run", new, "--keep", "who")
    rows = list(csv.DictReader(io.StringIO(done.out)))
    assert [row["who"] for row in rows] == ["'=1+1", "-2", "c"]
    assert [float(row["prediction"]) for row in rows] == pytest.approx([53.39189, 398.8919, 70.2])
    assert (float(rows[0]["residual"]), rows[1]["residual"]) == (pytest.approx(-3.391892), "")
    assert [row["note"].partition(":")[0] for row in rows] == ["", "extrapolation", "imputed"]
    assert "RMSE" in done.err

    assert linreg("predict", "run", "hours=3", "--out", "one.csv").out == ""
    assert Path("one.csv").read_text().startswith("prediction,note\n53.39189")
    assert "would replace an input" in linreg("predict", "run", new, "--out", new).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "linreg init"),
        ("train table.csv", "linreg fit"),
        ("fit tabel.csv --target score", "Did you mean 'table.csv'"),
        ("fit . --target score", "is a folder"),
        ("fit table.csv --target score device=tpu", "auto, cpu, cuda, cuda:N or mps"),
        ("fit table.csv --target score --out table.csv/run", "table.csv"),
        ("fit table.csv --target score data.encoding=morse", "cannot be read as 'morse'"),
        ("predict nowhere hours=1", "no model at nowhere"),
        ("predict run hour=1", "no column 'hours'"),
        ("predict run hours=many", "'many' is not a number"),
        ("predict run table.csv hours=1", "cannot follow a file"),
    ],
)
def test_a_mistake_exits_2_with_a_message(fit, linreg, arguments, message):
    fit("--out", "run")
    done = linreg(*arguments.split())
    assert (done.code, done.out) == (2, "") and message in done.err


def test_names_stay_text_through_a_windows_pipe(root, write):
    write("[red]x\x1b[2J,../价格\n1,2\n2,5\n4,6\n")
    write("data:\n  path: table.csv\n  target: ../价格\n", "my.yaml")
    done = subprocess.run(
        [sys.executable, root / "scripts/train.py", "my.yaml"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert rb"* [red]x\x1b[2J" in done.stdout and b"\x1b" not in done.stdout + done.stderr
    assert [path.name[:10] for path in Path("runs").iterdir()] == ["table-sgd-"]


def test_help_exact_fits_and_predictions_never_load_torch(write):
    write(EXAM)
    for arguments in ("--help", "fit table.csv --target score --out run", "predict run hours=1"):
        command = [sys.executable, "-X", "importtime", "-m", "linreg_torch", *arguments.split()]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "typer" in modules and "torch" not in modules


def test_an_interrupted_overwrite_leaves_the_old_run(fit, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    fit("--out", "run")
    before = contents("run")
    monkeypatch.setattr("linreg_torch.training.Learner.step", interrupt)
    assert fit(*TEXTBOOK, "--out", "run", "--overwrite").code == 130
    assert contents("run").items() > before.items()


def test_a_closed_pipe_is_not_taken_for_divergence(write):
    command = [sys.executable, "-m", "linreg_torch", "fit", write(EXAM), "--target", "score"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "content",
    [
        "x,y\ncm,kg\n1,2\n2,4\n4,8\n",
        "x,y\n1,2\n[x],3\n2,4\n4,8\n",
        'x,y\n1,2\n"no, sorry",3\n2,4\n4,8\n',
        "x,y\n1,2\n2,4\npage two\n4,8\n",
        "who,x,y\na,1,2\nb,2,4\nc,4,8\nTotal,1,14\n",
        "Taken in May, by hand\n1,2,2\n2,2,4\n4,2,8\n",
    ],
)
def test_the_suggested_override_works_when_pasted(linreg, write, content):
    command = ["fit", write(content), "--target", "y" if "y\n" in content else "column_3"]
    fix = re.search(r"'data\.\w+=.*'|data\.\w+=\S+", linreg(*command).err)[0]
    assert "+ 2 * " in linreg(*command, *shlex.split(fix)).out


def test_reading_keys_apply_to_a_typed_row(fit, linreg):
    fit("--out", "run")
    assert "data.decimal=comma" in linreg("predict", "run", "hours=3,000").err
    assert "53.39189" in linreg("predict", "run", "hours=3,000", "data.decimal=comma").out


def test_a_huge_negative_intercept_keeps_its_exponent(linreg, write):
    table = write("x,y\n1,-1e13\n2,1e13\n3,3e13\n")
    assert "  - 3e+13\n  + 2e+13 * x" in linreg("fit", table, "--target", "y").out
