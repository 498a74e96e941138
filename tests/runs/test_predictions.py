"""New rows are read in the light of the training file, and written out as inert text."""

import csv
import io

import pytest

import linreg_torch
from linreg_torch import InputError


@pytest.fixture
def trained(write):
    def trained(content, target="y", *overrides):
        return linreg_torch.load(linreg_torch.fit(write(content), target, *overrides).folder)

    return trained


@pytest.mark.parametrize(
    ("training", "fine", "refused", "message"),
    [
        ("10%|30%", "20%|20", "0.2", "may mean 0.2% or 20%"),
        ("10|30", "20|$20", "20%", "'20%' is not a number as the training file wrote it"),
        ("$10|$30", "$20|20", "€20", "'€20' is not a number"),
        ("10 kg|30 kg|40 kg", "20 kg|20", "20 lb", "'20 lb' is not a number in kg"),
    ],
)
def test_units_must_agree_with_training(trained, training, fine, refused, message):
    rows = zip(training.split("|"), (1, 3, 4), strict=False)
    model = trained("x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    assert model.predict({"x": fine.split("|")}) == pytest.approx([2, 2])
    with pytest.raises(InputError, match=message):
        model.predict({"x": refused})


def test_a_declared_encoding_and_separator_carry_over(trained, write):
    text, overrides = (
        "щи:y\nя:1\nж:2\nж:2\n",
        ("data.encoding=cp1251", "data.separator=:"),
    )
    model = trained(text.encode("cp1251"), "y", *overrides)
    for encoding in ("cp1251", "utf-8"):
        assert model.predict(write(text.encode(encoding))) == pytest.approx([1, 2, 2])


def test_a_file_with_no_header_must_keep_its_columns_in_place(trained, write):
    model = trained("2,1,7\n4,2,3\n8,4,4\n", "column_1", "data.features=column_2")
    assert model.predict(write("0,3,9\n")) == pytest.approx([6])
    with pytest.raises(InputError, match="2 columns and no header, but the training file had 3"):
        model.predict(write("3,9\n"))


def test_faults_in_columns_that_are_not_needed_do_no_harm(trained, write):
    model = trained("x,y\n1,2\n3,6\n")
    new = "a,a,d,x\n1,2,01/02/2024,2\n12o,3,03/04/2024,3\n,,,\n"
    assert model.predict(write(new)) == pytest.approx([4, 6])
    assert len(model.predict(write("x,z\n"))) == 0
    with pytest.raises(InputError, match="more than one column called 'x'"):
        model.predict(write("x,x\n1,2\n"))
    with pytest.raises(InputError, match="line 4: found 1 cell"):
        model.predict(write("who,x\na,1\nb,2\nc\n"))


def test_kept_columns_are_copied_as_written_but_never_as_formulas(linreg, write):
    linreg("fit", write("x,y\n1,2\n3,6\n"), "--target", "y", "--out", "run")
    cells = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", "=\n1", "\uff1d1", "-2.5"]
    ids = ["007", "12345678901234567890", "1.10", *"45678"]
    text = io.StringIO()
    csv.writer(text).writerows([("=t", "id", "x"), *zip(cells, ids, "2" * 8, strict=True)])
    done = linreg("predict", "run", write(text.getvalue()), "--keep", "=t", "--keep", "id")
    rows = list(csv.DictReader(io.StringIO(done.out)))
    assert [row["'=t"] for row in rows] == [*(f"'{cell}" for cell in cells[:-1]), "-2.5"]
    assert [row["id"] for row in rows] == ids
