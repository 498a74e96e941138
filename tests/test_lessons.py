"""Every command of every lesson runs, and every number on its page is real."""

import ast
import io
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from linreg_torch.cli import main

LESSONS = Path(__file__).parent.parent / "docs/lessons"
PAGES = sorted(LESSONS.glob("[0-9][0-9]-*.md"))
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"

pytestmark = pytest.mark.report


@pytest.fixture(autouse=True)
def checkout(root, tmp_path):
    for folder in ("configs", "docs/lessons", "linreg_torch/data/tables"):
        shutil.copytree(root / folder, tmp_path / folder)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def run(command):
    """The exit status, and both streams as a terminal would show them."""
    program, *arguments = shlex.split(command)
    screen, status = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    with redirect_stdout(screen), redirect_stderr(screen):
        try:
            if program == "linreg":
                main(arguments)
            else:
                runpy.run_path(*arguments, run_name="__main__")
        except SystemExit as stop:
            status = stop.code
        if isinstance(status, str):
            print(status)
    return 1 if isinstance(status, str) else status, screen.buffer.getvalue().decode()


def same_number(shown, real):
    """To one unit in the last digit, or to 1e-4, since rounding differs between processors."""
    unit = 10.0 ** Decimal(shown).as_tuple().exponent if re.search("[.e]", shown) else 0
    return float(real) == pytest.approx(float(shown), abs=1.01 * unit, rel=1e-4 if unit else 0)


def same_line(shown, real):
    ours, theirs = (re.split(NUMBER, " ".join(line.split())) for line in (shown, real))
    return ours[::2] == theirs[::2] and all(map(same_number, ours[1::2], theirs[1::2]))


def matches(shown, real):
    if not shown:
        return not real
    if shown[0] == "...":
        return any(matches(shown[1:], real[skipped:]) for skipped in range(len(real) + 1))
    return bool(real) and same_line(shown[0], real[0]) and matches(shown[1:], real[1:])


def transcripts(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for transcript in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = transcript.splitlines()
            yield command, shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_lesson_prints_what_its_page_says(page, events):
    number, facts = page.name[:2], ""
    for command, shown in transcripts(page):
        status, printed = run(command)
        assert status == command.endswith("exercise.py"), printed
        assert matches(shown, printed.splitlines()), f"{command}\n{printed}"
        facts += f"{command}\n{printed}"
    assert (
        plt.imread(f"runs/lesson{number}/picture.png").shape
        == plt.imread(LESSONS / number / "picture.png").shape
    )

    prose = re.sub(r"```console.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    facts += "".join(file.read_text() for file in (LESSONS / number).glob("*.yaml"))
    facts += (LESSONS / number / "lesson.py").read_text()
    known = [abs(float(value)) for value in re.findall(NUMBER, facts)]
    for value in re.findall(r"\d+\.\d+", prose):
        assert float(value) in [round(k, len(value.partition(".")[2])) for k in known], value

    logs = {file.parent for file in Path(f"runs/lesson{number}").rglob("events.out.*")}
    named = set(re.findall(r"`((?:cross_validation|loss|optimizer|weights|result)/\w+)`", prose))
    assert named and named <= {tag for log in logs for tag in events(log).Tags()["scalars"]}


def solve(number, slip=("", "")):
    """Put the published answer into the exercise, in place of the function of that name."""
    answers = (LESSONS / "answers.md").read_text("utf-8")
    (answer,) = re.findall(rf"## {int(number)}\n.*?```python\n(.*?)```", answers, re.DOTALL)
    answer = answer.replace(*slip)
    path, (function,) = Path(f"docs/lessons/{number}/exercise.py"), ast.parse(answer).body
    tree = ast.parse(path.read_text())
    tree.body = [function if getattr(n, "name", None) == function.name else n for n in tree.body]
    path.write_text(ast.unparse(tree))
    return path.as_posix()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_answer_passes_its_exercise(page):
    status, printed = run(f"python {solve(page.name[:2])}")
    assert status == 0 and printed.startswith("Correct")


@pytest.mark.parametrize(
    ("number", "right", "wrong", "hint"),
    [
        ("01", "np.sum(x * y)", "x * y", "one number"),
        ("03", "1 /", "2 /", "already diverges"),
        ("04", "c - mean @ w", "c", "w is right"),
        ("05", "randperm", "arange", "Shuffle first"),
        ("05", "x[rows], y[rows]", "x[rows.flip(0)], y[rows]", "lost its y"),
        ("05", "yield", "return", "hand out"),
        ("05", "randperm(len(x))", "randperm(len(x)).repeat(2)", "more than once"),
        ("06", "x[:n], y[:n]", "x, y", "fit to all the rows, and score on the validation"),
        ("06", "[n:]", "[:n]", "score on the training rows"),
        ("06", "[:n]", "[n:]", "fit to the validation rows"),
        ("06", "np.sqrt", "", "Take its root"),
        ("06", "np.mean", "", "one number"),
        ("06", "[n:]", "[n + 1 :]", "it should be"),
        ("06", "y[:n], degree", "y[:n], 5", "degree 3"),
        ("07", "1 + l2", "1 + 2 * l2", "The slope of l2"),
        ("07", "l1 / 2", "l1", "Above 0"),
        ("07", "np.clip(a, -l1 / 2, l1 / 2)", "l1 / 2", "Below 0"),
        ("07", "np.clip(a, -l1 / 2, l1 / 2)", "np.sign(a) * l1 / 2", "stops there"),
        ("07", "return shrunk", "return 1e-9 + shrunk", "exactly"),
        ("07", "l1 / 2", "l1 / 2 * (1 + l2)", "With both"),
        ("07", "return ", "", "one number"),
        ("08", "return y - ", "return -y + ", "target minus the prediction"),
        ("08", "np.delete(y, i), 1", "np.delete(y, i), 2", "at x = 30"),
        ("08", "return y - ", "return y @ ", "one number for each row"),
        ("09", " * h1 * (1 - h1)", "", "w1 differs"),
        ("10", "[:, 0]", "", "What shape"),
        ("10", "optimizer.step()", "pass", "never moved"),
    ],
)
def test_a_near_miss_gets_its_hint(number, right, wrong, hint):
    status, printed = run(f"python {solve(number, (right, wrong))}")
    assert status == 1 and hint in printed


def test_the_follow_ups_that_pages_suggest():
    slip, net = (next(c for c, _ in transcripts(p) if "linreg" in c) for p in (PAGES[1], PAGES[-2]))
    solve("02")
    assert "passed check_gradient" in run(slip.replace("slip", "exercise"))[1]
    assert "Keep the line" in run(f"{net} data.synthetic.curvature=0")[1]


def test_the_last_lesson_is_bare_pytorch_and_its_page_quotes_its_loop():
    assert not any("linreg" in file.read_text() for file in (LESSONS / "10").glob("*.py"))
    (loop,) = re.findall(r"```python\n(.*?)```", PAGES[-1].read_text("utf-8"), re.DOTALL)
    assert " ".join(loop.split()) in " ".join((LESSONS / "10/lesson.py").read_text().split())
