"""The commands and snippets in the docs run, and print what the docs say."""

import re
import shlex
import shutil

import pytest


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def readme(root, tmp_path):
    for folder in ("configs", "linreg_torch/data/tables"):
        shutil.copytree(root / folder, tmp_path / folder)
    return root / "README.md"


def test_readme_output_is_real(readme, linreg):
    printed = linreg("train", "configs/diabetes.yaml").out.split()
    head, tail = map(str.split, blocks(readme, "text")[0].split("..."))
    pairs = [
        *zip(head, printed, strict=False),
        *zip(tail, printed[printed.index("rows") :], strict=False),
    ]
    for shown, real in pairs:  # float32 rounds differently from one processor to the next
        assert shown == real or float(shown) == pytest.approx(float(real), rel=1e-2)


def test_readme_commands(readme, linreg):
    lines = "".join(blocks(readme, "sh")).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("linreg ")]
    assert {linreg(*command).code for command in commands} == {0}
    command, message = blocks(readme, "console")[0].splitlines()
    assert message in linreg(*shlex.split(command)[2:]).err


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/inference.md", "docs/report.md"]
)
def test_snippets(root, page):
    names = {}
    exec("\n".join(blocks(root / page, "python")), names)
    assert names["run"].training["converged"]


def test_snippets_of_paths_and_estimators(root):
    names = {}
    for page in ("docs/models.md", "docs/sklearn.md"):
        exec("\n".join(blocks(root / page, "python")), names)
    assert names["path"].entry_order[0] == "bmi" and (names["descent"].coef_ == 0).any()


def test_the_checkers_page_shows_real_output(root, capsys):
    page = root / "docs/gradients.md"
    exec(*blocks(page, "python"), {})
    assert capsys.readouterr().out == blocks(page, "text")[0]


@pytest.mark.parametrize("page", ["docs/cli.md", "docs/nets.md", "docs/models.md"])
def test_commands_on_other_pages(root, readme, linreg, page):
    commands = [shlex.split(command)[1:] for command in blocks(root / page, "sh")]
    assert {linreg(*command, "train.epochs=2").code for command in commands} == {0}


def test_links_lead_somewhere(root):
    for page in (root / "README.md", *root.glob("docs/**/*.md")):
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
