"""New rows are read in the light of the training file, and written out as inert text."""

import csv
import io
import os
from pathlib import Path

import polars as pl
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


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        ("x,y\n1.5,3\n2.5,5\n", 'x,tags\n1.125,"3,4"\n', [2.25]),
        ("x;y\n1.200;2400,0\n2.500;5000\n", "x;ver\n1.200;2.1\n", [2400]),
        ("x;z;y\n1,25;1.5;2,5\n3,5;2.5;7\n4;1.5;8\n", "x;z\n2,125;2.1\n", [4.25]),
        ("x,z,y\n1,0,2\n3,0,6\n2,1,4\n", "x\tz\n1\t5\n\t\n3\t3\n", [2, 4, 6]),
        ("a,1,2\nb,3,6\na,2,4\nb,2,4\n", "a,\n,\nb,3\n", [4, 4, 6]),
        ("u,p,3\nu,q,4\nv,p,7\nv,q,8\n", "u,p\nv,q\n", [3, 8]),
        ("c,y\nA,1\n---,2\nA,1\n", "c\nA\n---\nA\n", [1, 2, 1]),
        ("c,y\nA B,1\nC D,2\nA B,1\n", "Towns\n\nc\nA B\nC D\n", [1, 2]),
        ("c,x,y\na,1,2\nb,3,6\na,2,4\n", "c,x\na,1\nb,\n,\nSource: a survey,\n", [2, 4]),
        ("c,y\n9:30,1\n10:00,2\n9:30,1\n", "c,d\n09:30:00,1\n", [1]),
        ("d,y\n1935-01-31,1\n1965-01-31,2\n", "d\n31-Jan-35\n", [1]),
        ("g,y\na b c d e,1\n*,2\n*,2\n", "g,z\n*,\na b c d e,\n", [2, 1]),
        ("g,y\na,1\nb,2\nb,2\n", "\tg\n0\tb\n1\ta\n", [2, 1]),
        ('"area, m2",y\n1,2\n3,6\n', "area, m2;z\n1,5;0\n", [3]),
        ("g,y\n1.5%,3\n0.4%,0.8\n", "g\n0.4\n", [0.8]),
    ],
)
def test_new_rows_keep_their_values_and_places(trained, write, training, new, expected):
    model = trained(training, "y" if "y\n" in training else "column_3")
    assert model.predict(write(new)) == pytest.approx(expected)


def test_what_training_never_settled_is_not_taken_as_settled(trained, write):
    with pytest.raises(InputError, match="data.date_format=dmy or data.date_format=mdy"):
        trained("d,y\n01/01/2024,3\n01/01/2025,5\n").predict({"d": "07/01/2024"})
    with pytest.raises(InputError, match="decimals or for thousands"):
        trained("x;y\n1,5;3\n2,25;4,5\n").predict(write("x;k\n2.125;a\n"))
    with pytest.raises(InputError, match="may mean 1.2% or 120%"):
        trained("g,y\n45%,3\n150%,7\n").predict({"g": [1.2, 1.5]})


def test_unused_lists_a_bad_target_and_more_codes_do_no_harm(trained, linreg, write):
    model = trained("x,y\n1,2\n3,6\n-9,0\n", "y", "data.na_values=-9")
    assert model.predict([{"x": 1, "t": ["a"]}, {"x": 2, "t": []}]) == pytest.approx([2, 4])
    (run,) = Path("runs").iterdir()
    done = linreg("predict", run, write("x,y\n-9,soon\nTBD,1\n"), "data.na_values=TBD")
    assert done.out.count("imputed") == 2 and "Not scored" in done.err


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_output_goes_through_a_link_and_a_note_holds_no_control_character(linreg, write):
    linreg("fit", write("x\x1b[31m,y\n1,2\n3,6\n"), "--target", "y", "--out", "run")
    Path("link.csv").symlink_to(real := write("old", "real.csv"))
    assert linreg("predict", "run", "x\x1b[31m=9", "--out", "link.csv").code == 0
    assert Path("link.csv").is_symlink() and r"x\x1b[31m was 1 to 3" in real.read_text()


def test_intervals_stand_beside_the_prediction(linreg, homes, write):
    run = linreg_torch.fit(homes, "price", out="run")
    rows = write("area,year,town\n1000,2000,Avon\n9000,1990,Cork\n")
    for kind, level in (("prediction", 0.95), ("confidence", 0.5)):
        done = linreg("predict", "run", rows, "--interval", kind, "--level", level)
        table = pl.read_csv(done.out.encode())
        assert table.columns == ["prediction", "lower", "upper", "note"]
        assert (run.interval(rows, kind, level) == table["lower", "upper"].to_numpy().T).all()


@pytest.mark.parametrize(
    ("training", "options", "message"),
    [
        ("model.l2=1", ["--interval", "prediction"], "no intervals: a penalty"),
        ("seed=0", ["--interval", "predicton"], "Did you mean 'prediction'"),
        ("seed=0", ["--interval", "prediction", "--level", "95"], "between 0 and 1"),
        ("seed=0", ["--level", "0.9"], "Add --interval"),
    ],
)
def test_an_interval_that_cannot_be_given_is_refused(linreg, homes, training, options, message):
    linreg_torch.fit(homes, "price", "data.features=area", training, out="run")
    done = linreg("predict", "run", "area=900", *options)
    assert (done.code, done.out) == (2, "") and message in done.err


def test_intervals_come_with_what_training_found_against_them(linreg, homes):
    homes |= {"price": homes["area"] ** 2 + homes["price"], "sure": homes["year"] - 1900}
    linreg_torch.fit(homes, "price", "data.features=area", "data.weight=sure", out="run")
    done = linreg("predict", "run", "area=900", "--interval", "prediction")
    assert "may mislead. Training found: nonlinearity" in done.err
    assert "With no 'sure', the intervals are for rows of average weight" in done.err
