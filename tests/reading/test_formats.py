import bz2
import gzip
import io
import lzma
import os
import sys
import threading
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
import xlwt

import linreg_torch
from linreg_torch import InputError
from linreg_torch.reading import files, table
from linreg_torch.reading.frames import read_frame
from linreg_torch.reading.options import Request
from linreg_torch.reading.reader import read_table

ROWS = [
    ["sold", "town", "garden", "rate", "price"],
    [date(2024, 1, 31), "Köln", True, 1.2345678901234e-7, 3],
    [date(2024, 2, 3), "NA", False, None, 1e22],
    [date(2023, 5, 9), "Köln", True, -2.5, 5],
]
FRAME = pl.DataFrame(ROWS[1:], schema=ROWS[0], orient="row")
CSV = FRAME.write_csv().encode()
EXPECTED = {
    "sold": [19753, 19756, 19486],
    "town": ["Köln", "NA", "Köln"],
    "garden": [1, 0, 1],
    "rate": [1.2345678901234e-7, None, -2.5],
    "price": [3, 1e22, 5],
}


def xlsx(sheets, corner=(0, 0), hidden=(), **options):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "d/m/yy", **options}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
            if name in hidden:
                sheet.hide()
    return content.getvalue()


def xls(rows):
    book, content, dated = xlwt.Workbook(), io.BytesIO(), xlwt.easyxf(num_format_str="D-MMM-YY")
    sheet = book.add_sheet("Data")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell, *[dated] * isinstance(cell, date))
    book.save(content)
    return content.getvalue()


def parquet(frame):
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def zipped(*names):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CSV)
    return content.getvalue()


NOTES = [["Column", "Meaning"], ["price", "in euros"], ["rate", "a share"]]
FORMATS = {
    "csv": CSV,
    "gzip": gzip.compress(CSV),
    "gzip of utf-16": gzip.compress(CSV.decode().encode("utf-16")),
    "bzip2": bz2.compress(CSV, 5),
    "xz": lzma.compress(CSV),
    "zip": zipped("homes.csv", "__MACOSX/._homes.csv"),
    "parquet": parquet(FRAME),
    "xls": xls(ROWS),
    "xlsx": xlsx({"Data": ROWS}),
    "xlsx from 1904": xlsx({"Data": ROWS}, date_1904=True),
    "xlsx with notes": xlsx({"Notes": NOTES, "Data": ROWS, "Old": ROWS, "Empty": []}, hidden="Old"),
    "xlsx dressed up": xlsx(
        {"Data": [["Homes"], ["Made", date(2024, 5, 1)], [], *ROWS[:2], [], *ROWS[2:], ["By us"]]},
        corner=(2, 1),
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_one_table_whatever_its_name(values, write, monkeypatch, name):
    assert values(write(FORMATS[name], "[a]*.txt"), ["price"]) == EXPECTED
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMATS[name])))
    assert values("-", ["price"]) == EXPECTED


@pytest.mark.parametrize("name", ["gzip", "bzip2", "xz", "zip", "parquet", "xls", "xlsx"])
def test_a_file_cut_short_is_refused(values, write, name):
    with pytest.raises(InputError, match="damaged"):
        values(write(FORMATS[name][: len(FORMATS[name]) // 2]))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_read_once(values):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[CSV]).start()
    assert values("pipe") == EXPECTED


def test_fit_and_predict_take_standard_input(linreg, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x;y\n1;2\n2;4\n")))
    assert linreg("fit", "-", "--target", "y", "--out", "run").code == 0
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n1.5\n")))
    assert linreg("predict", "run", "-").out == "prediction,note\n3.0,\n"


def test_two_sheets_that_could_be_meant_need_a_choice(values, write):
    path = write(xlsx({"Year 1": ROWS, "1": ROWS[:2], "Third": ROWS[:3]}))
    with pytest.raises(InputError, match="'Year 1', '1', 'Third'.* 'data.sheet=Year 1'"):
        values(path, ["price"])
    assert [len(values(path, sheet=s)["price"]) for s in ("year 1", 1, 3)] == [3, 1, 2]
    with pytest.raises(InputError, match="Did you mean 'Third'"):
        values(path, sheet="Thrid")


def test_errors_in_a_sheet_give_its_own_row_numbers(values, write):
    path = write(xlsx({"Data": [["x", "y"], [1, 2], [], [3, "12o"], [4, 5], [5, 6]]}, (2, 1)))
    with pytest.raises(InputError, match="row 6, column 'y': '12o'"):
        values(path)
    assert values(path, drop_lines=[6]) == {"x": [1, 4, 5], "y": [2, 5, 6]}


def test_numbers_stored_as_text_and_as_numbers_are_told_apart(values, write):
    def read(*cells):
        return values(write(xlsx({"Data": [["x"], *zip(cells)]})))["x"]

    assert read("1.234", "1.234,5", 7) == [1234, 1234.5, 7]
    assert read(1.234, "1,234.5", "n/a", 1e-12) == [1.234, 1234.5, None, 1e-12]
    with pytest.raises(InputError, match="row 2"):
        read(1.234, "2,5", "3,5")
    assert read(datetime(2024, 1, 1, 6), datetime(2024, 1, 2)) == [19723.25, 19724]


def test_stored_numbers_are_not_read_again_beside_decimal_commas(values, write):
    columns = {"x": [1.125, "n/a", 3], "z": ["1,5", "2,5", "3,5"]}
    sheet = write(xlsx({"Data": [["x", "z"], *zip(*columns.values(), strict=True)]}))
    mixed = {name: np.array(cells, object) for name, cells in columns.items()}
    assert values(sheet) == values(mixed) == {"x": [1.125, None, 3], "z": [1.5, 2.5, 3.5]}


def test_a_sheet_with_no_header_names_its_columns_by_place(values, write):
    assert values(write(xlsx({"Data": [[5, 4], [3, 1]]}, (0, 1))))["column_2"] == [5, 3]


def test_parquet_columns_of_other_types_do_no_harm(write):
    frame = pl.DataFrame(
        {
            "__index_level_0__": [7, 3, 9],
            "x": [Decimal("1.5"), Decimal("2"), Decimal("4")],
            "tags": [[1], [2], []],
            "blob": [b"\xff", b"a", b"b"],
            "y": [3, 4, 8],
        }
    )
    run = linreg_torch.fit(write(parquet(frame)), "y", out=False)
    assert run.coefficients == pytest.approx({"x": 2})
    with pytest.raises(InputError, match="column 'tags' holds List"):
        linreg_torch.fit(frame, "y", "data.features=tags", out=False)


def test_a_zip_is_refused_by_its_stated_size_before_it_is_unpacked(write, monkeypatch):
    monkeypatch.setattr(files, "MOST_UNPACKED_BYTES", 99)
    monkeypatch.delattr(files, "_within_limit")
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_table(write(FORMATS["zip"]), Request())


def test_input_past_a_limit_is_refused(values, write, monkeypatch):
    with pytest.raises(InputError, match="has 60,001 columns, and the limit is 50,000"):
        values(write("," * 60_000 + "\n"))
    with pytest.raises(InputError, match="reaches XFD1048576, and the limit"):
        values(write(xlsx({"Data": [[1]]}, corner=(1048575, 16383))))
    with pytest.raises(InputError, match="holds a.csv, b.csv"):
        values(write(zipped("a.csv", "b.csv")))
    monkeypatch.setattr(table, "MOST_COLUMNS", 4)
    with pytest.raises(InputError, match="has 5 columns"):
        values(write(FORMATS["parquet"]))
    monkeypatch.setattr(files, "MOST_UNPACKED_BYTES", 99)
    for name in ("gzip", "zip", "xlsx"):
        with pytest.raises(InputError, match="unpacks to more than the limit"):
            read_table(write(FORMATS[name]), Request())


@pytest.mark.parametrize(
    "cells", [["b", None, "a", "b"], [1, True, "a", 1.0], [None] * 4, ["a", ["b"]] * 2]
)
def test_a_pandas_column_of_objects_reads_as_its_cells_do(cells):
    column = pd.Series(cells, dtype=object)
    found, expected = (read_frame({"c": c}, Request(), "t") for c in (column, column.to_numpy()))
    assert found.columns["c"].series.to_list() == expected.columns["c"].series.to_list()
