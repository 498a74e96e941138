from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linreg_torch
from linreg_torch import InputError
from linreg_torch.data import rows as rows_module
from linreg_torch.runs.model_file import to_bytes


def fit(table, *overrides, target="y"):
    return linreg_torch.fit(table, target, *overrides, out=False)


def test_held_out_rows_teach_nothing(homes):
    def trained(table):
        overrides = ("data.target=price", "split.shuffle=false", "data.missing=impute")
        return linreg_torch.train({}, *overrides, table=table, out=False)

    homes["area"][::9] = np.nan
    before = trained(homes)
    homes["area"][210:] *= 1000
    homes["price"][210:] += 1e7
    homes["town"][210:] = "Deal"
    after = trained(homes)
    learned = [to_bytes(replace(run.model, findings=[])) for run in (before, after)]
    assert learned[0] == learned[1]
    assert "differ from the training rows" in after.summary()
    assert after.metrics["test"]["mse"] > 1000 * before.metrics["test"]["mse"]
    assert "Found 90 held-out rows with a level unseen" in after.notes[-1]


def test_categories_take_the_first_level_as_baseline_and_unseen_ones_the_average():
    run = fit({"kind": ["b", " A", "c", "B ", "a", "a"], "y": [5, 1, 9, 5, 1, 1]})
    assert run.coefficients == pytest.approx({"kind=B": 4, "kind=c": 8})
    assert run.predict({"kind": ["C", "z", None]}) == pytest.approx([9, 22 / 6, 22 / 6])


def test_without_an_intercept_one_category_keeps_all_its_levels():
    run = fit({"kind": list("aabb"), "y": [1, 3, 5, 7]}, "model.intercept=false")
    assert run.coefficients == pytest.approx({"kind=a": 2, "kind=b": 6})


def test_numeric_levels_sort_by_value_and_match_however_they_are_written():
    run = fit({"doors": [10.0, 2.0, 4.0, 2.0], "y": [3, 1, 2, 1]}, "data.categorical=doors")
    assert list(run.coefficients) == ["doors=4", "doors=10"]
    assert run.predict({"doors": ["04", "10.0"]}) == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("x", "terms"), [("7", ["region=NA", "x"]), ("NA", ["region=(missing)", "x"])]
)
def test_na_is_a_level_unless_the_file_uses_it_for_missing_numbers(write, x, terms):
    table = write(f"region,x,y\nEU,1,2\nNA,2,3\nEU,4,1\nNA,5,5\nEU,{x},9\n")
    assert list(fit(table, "data.missing=impute").coefficients) == terms


def test_counters_names_and_constants_are_left_out_unless_asked_for(write):
    rows = "".join(f"{i},{i + 500},n{i},3,,{i + 1},{i * i}\n" for i in range(30))
    table = write(",Id,name,same,blank,hours,y\n" + rows)
    run = fit(table)
    assert list(run.coefficients) == ["hours"]
    assert "Left out 'column_1', 'Id': a row counter." in run.notes and len(run.notes) == 4
    assert list(fit(table, "data.features=id").coefficients) == ["Id"]


@pytest.mark.parametrize(
    ("holes", "policy", "used"), [(2, "auto", 4), (3, "auto", 3), (4, "auto", 6), (4, "drop", 2)]
)
def test_missing_policy(holes, policy, used):
    table = {"x": [None] * holes + [1, 2, 6, 7, 8][: 7 - holes], "y": [1, 2, 3, 4, 6, 9, None]}
    run = fit(table, f"data.missing={policy}")
    assert (run.result["rows"]["train"], run.result["rows"]["dropped"]) == (used, 7 - used)
    mean = np.mean(table["x"][holes:6])
    assert run.predict({"x": None}) == pytest.approx(run.predict({"x": mean}))


def test_weights_equal_repeated_rows_at_any_block_size(homes, monkeypatch):
    homes["area"][::9] = np.nan
    repeats = np.arange(300) % 4
    repeated = {name: column.repeat(repeats) for name, column in homes.items()}
    expected = fit(repeated, "data.missing=impute", target="price")
    monkeypatch.setattr(rows_module, "CELLS_PER_BLOCK", 0)
    monkeypatch.setattr(rows_module, "MOST_BLOCK_CELLS", 0)
    monkeypatch.setattr(rows_module, "FEWEST_BLOCK_ROWS", 7)
    run = fit(homes | {"n": repeats}, "data.missing=impute", "data.weight=n", target="price")
    assert run.coefficients == pytest.approx(expected.coefficients, rel=1e-10)
    assert run.metrics["train"] == pytest.approx(expected.metrics["train"], rel=1e-10)
    new = {"area": 900, "year": 2000, "town": "Deal"}
    assert run.predict(new) == pytest.approx(expected.predict(new), rel=1e-10)


def test_frames_files_and_rows_give_one_model(homes):
    homes["area"][3], homes["garden"] = np.nan, homes["year"] % 3 == 0
    frame = pd.DataFrame(homes)
    frame.loc[5, "town"] = None
    frame.to_csv("homes.csv")
    expected = fit("homes.csv", target="price")
    assert expected.result["rows"]["dropped"] == 2
    for table in (
        frame,
        frame.convert_dtypes(),
        frame.astype({"town": "category"}),
        frame.to_dict("records"),
        pd.read_csv("homes.csv"),
        pl.read_csv("homes.csv"),
    ):
        assert fit(table, target="price").coefficients == pytest.approx(expected.coefficients)


def test_a_missing_code_must_be_declared_or_kept(write):
    table = write("x,y\n1,2\n-999,0\n2,4\n-999.0,0\n3,6\n-999,0\n")
    with pytest.raises(InputError, match="line 3, column 'x': -999 occurs 3 times"):
        fit(table)
    assert fit(table, "data.na_values=-999").coefficients["x"] == pytest.approx(2)
    assert fit(table, "data.keep_values=-999").result["rows"]["train"] == 6


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.target=prise", "no column 'prise' .* Did you mean 'price'"),
        ("data.target=town", "holds text"),
        ("data.drop=yaer", r"\(data.drop\). Did you mean 'year'"),
        ("data.features=area,price", "is the target"),
        ("data.weight=area", "row 2, column 'area': a weight cannot be -1"),
        ("data.missing=error", "row 1, column 'area': the value is missing"),
        ("data.drop=area,year,town", "no column to predict"),
    ],
)
def test_mistakes_are_named(homes, override, message):
    homes["area"][:2] = np.nan, -1
    with pytest.raises(InputError, match=message):
        fit(homes, override, target="price")


def test_too_many_terms_are_refused():
    table = {"zip": np.arange(6000), "shop": np.arange(6000) // 2, "y": np.ones(6000)}
    with pytest.raises(InputError, match="6,000 levels, and the limit is 5,000.* data.drop=zip"):
        fit(table, "data.categorical=zip")
    with pytest.raises(InputError, match="5,998 terms, and the limit is 5,000"):
        fit(table | {"zip": np.arange(6000) % 3000}, "data.categorical=zip,shop")


def test_synthetic_rows_follow_their_settings():
    def run(**synthetic):
        config = {"data.synthetic": {"rows": 20_000, **synthetic}, "train.solver": "exact"}
        return linreg_torch.train(config, out=False)

    plain = run(noise=0.5, correlation=0.6)
    fitted = {"(intercept)": plain.intercept} | plain.coefficients
    assert fitted == pytest.approx(plain.result["true_coefficients"], abs=0.03)
    assert plain.metrics["test"]["rmse"] == pytest.approx(0.5, rel=0.03)
    x = {name: strip.parts[0] for name, strip in plain.dataset.selection.features.items()}
    assert np.corrcoef(x["x1"], x["x2"])[0, 1] == pytest.approx(0.6, abs=0.02)
    assert run(noise=0, curvature=1).metrics["train"]["mse"] == pytest.approx(2 * 5, rel=0.05)
    assert (run(outliers=0.05).residuals > 10).mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("who", "Al,Bo,Cy,,Di"),
        ("who", "Al,Bo,Cy,Al,Di"),
        ("", "0,1,2,0,1"),
        ("Unnamed: 0", "4,9,2,77,1"),
        ("customer_id", "48211,10007,93120,55555,20480"),
    ],
)
def test_labels_of_rows_never_become_features(write, heading, cells):
    rows = (f"{cell},{i},{i * i}\n" for i, cell in enumerate(cells.split(",")))
    assert fit(write(f"{heading},x,y\n" + "".join(rows))).coefficients == pytest.approx({"x": 4})


def test_merged_spellings_are_noted():
    run = fit({"grade": ["A", "a", "A", "B", "B "], "y": [1, 2, 3, 4, 5]})
    assert run.notes[0] == "In 'grade', read 'a' as 'A'."


def test_one_float32_column_does_not_blur_the_others():
    seconds, other = np.arange(500.0), np.sin(np.arange(500), dtype=np.float32)
    run = fit({"time": 1.7e9 + seconds, "other": other, "y": 0.5 * seconds + other})
    assert run.coefficients == pytest.approx({"time": 0.5, "other": 1})


def test_na_in_the_target_alone_also_makes_it_missing_in_a_category(write):
    path = write("kind,y\na,1\nb,2\nNA,9\na,NA\na,1\nb,2\n")
    assert linreg_torch.fit(path, "y", out=False).coefficients == pytest.approx({"kind=b": 1})


@pytest.mark.parametrize(
    ("codes", "named"),
    [
        ([-999] * 2, -999),
        ([9999] * 2, 9999),
        ([-999, -999, 9999, -9999, -9999], -9999),
        ([999.9] * 2, 999.9),
        ([-9999, -999, -999], -999),
        ([998, 998, 999], 998),
    ],
)
def test_any_repeated_code_far_from_the_rest_stops_the_run(codes, named):
    x = [-5, 3, 8, 40, *codes]
    with pytest.raises(InputError, match=f"data.na_values={named} "):
        fit({"x": x, "y": range(len(x))})


def test_round_numbers_among_their_like_are_no_codes():
    x = [-200, -200, -150, 20, 70, 95, 99, 99]
    assert fit({"x": x, "y": x}).coefficients == pytest.approx({"x": 1})


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ("Total,21,42 A B", "2"),
        ("A Subtotal,6,12 B Subtotal,15,30 Total,21,42", "5,9,10"),
        ("A B Average,3.5,7", "8"),
        ("A B ,21,42", "8"),
        ("A B Total,21,7 Mean,3.5,7 SD,1.9,3.7 Max,6,12", "8,9,10,11"),
    ],
)
def test_totals_are_never_taken_for_data(write, rows, lines):
    rows = rows.replace("A ", "a,1,2 a,2,4 a,3,6 ").replace("B", "b,4,8 b,5,10 b,6,12")
    path = write("who,x,y\n" + rows.replace(" ", "\n"))
    with pytest.raises(InputError, match=f"data.drop_lines={lines}$"):
        fit(path)
    assert fit(path, f"data.drop_lines={lines}").result["rows"]["train"] == 6


@pytest.mark.parametrize(
    ("name", "start", "is_kept"),
    [("price_index", 100, True), ("Week No", 1, True), ("", 1990, True), ("index", 7, False)],
)
def test_a_rising_column_is_a_counter_only_if_its_name_agrees(name, start, is_kept):
    run = fit({name: start + np.arange(30), "x": np.arange(30) ** 2, "y": np.arange(30) % 7})
    assert len(run.coefficients) == 1 + is_kept


def test_figures_beside_the_table_are_no_features(write):
    run = fit(write("x,y,,slope,2.1\n1,2,,intercept,0.3\n2,4,,r2,0.9\n3,6,,,\n5,10,,,\n"))
    assert run.coefficients == pytest.approx({"x": 2}) and run.result["rows"]["train"] == 4


def test_every_decision_is_shown_and_recorded(write):
    rows = (
        f"{i};{i};2024-01-{i:02};{'NA' if i % 2 else 'EU'};{i * i},5;;{i % 7}\n"
        for i in range(1, 25)
    )
    text = "Title\nrow_num;t;day;area;size;;y\n" + "".join(rows) + ";;;;;;\n25;25;;EU;;see;\n"
    run = fit(write(text.replace("2024-01-09", "")), "data.missing=impute")
    assert run.notes == [
        "Skipped 1 line above the table.",
        "Skipped 1 empty row.",
        "Read 'day' as dates, from 2024-01-01 to 2024-01-24, in days since 1970-01-01.",
        "Read commas in numbers as decimal marks.",
        "Left out 'row_num': a row counter.",
        "Left out 'column_6': remarks beside the table.",
        "Kept 't', which rises by 1 a row. If it only counts, use data.drop=t",
        "Treated as categories: 'area'.",
        "NA is a level in 'area'. For missing, use data.na_values=NA",
        "Dropped 1 row with no 'y'.",
        "Filled 1 missing cell with the training mean or a level of their own, in 'day'.",
    ]
    assert run.result["columns"]["day"] == {"used_as": "date", "missing": 2, "imputed": 1}
    assert run.result["columns"]["row_num"] == {"used_as": None, "why": "a row counter"}


@pytest.mark.parametrize(
    "x",
    [[199, 499, 699, 999], [9.99, 19.99, 49.99, 99.99], [-200, -100, 0, 200], [-9, *range(30)]],
)
def test_price_points_and_cold_days_are_no_codes(x):
    assert fit({"x": x * 2, "y": x * 2}).coefficients == pytest.approx({"x": 1})


@pytest.mark.parametrize(
    "levels",
    ["Good Good Poor Poor Average", "#_1 #_2 b b b", "2008-09 2009-10 2012-13 2012-13 2008-09"],
)
def test_levels_that_look_like_something_else_stay_levels(write, levels):
    cells = zip(levels.split(), (2, 4, 4, 2, 3), (410, 500, 220, 150, 305), strict=True)
    rows = "".join(f"{level.replace('_', ' ')},{beds},{y}\n" for level, beds, y in cells)
    run = fit(write("q,beds,y\n" + rows))
    assert len(run.coefficients) == 3 and run.result["rows"]["train"] == 5


def test_an_open_top_level_is_pointed_to_categorical():
    with pytest.raises(InputError, match="use data.categorical=kids$"):
        fit({"kids": ["0", "1", "2", "3+", "0", "3+"], "y": range(6)})


def test_the_limits_spare_names_but_not_wide_tables_or_many_levels_held_at_once(monkeypatch):
    rows = np.arange(6000)
    named = fit({"who": [f"p{row:x}q" for row in rows], "x": rows % 7, "y": rows % 7})
    assert named.notes == ["Left out 'who': names rather than categories."]
    with pytest.raises(InputError, match="gives 5,001 columns, and the limit is 5,000 terms"):
        fit({f"x{i}": [0, i + 1] for i in range(5001)} | {"y": [1, 2]})
    monkeypatch.setattr("linreg_torch.runs.execute.MOST_EXPANDED_CELLS", 50_000)
    with pytest.raises(InputError, match="6,000 rows of 9 terms"):
        fit({"shop": rows % 10, "y": rows}, "data.categorical=shop", "train.solver=descent")
