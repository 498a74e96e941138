"""A streamed table gives what the same table gives in memory."""

import errno
import gzip
import io
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import linreg_torch
from linreg_torch import InputError
from linreg_torch.data import counters
from linreg_torch.reading import cutting, pieces, spool, tally
from linreg_torch.reading.options import ReadOptions, Request
from linreg_torch.reading.reader import read_new_rows
from linreg_torch.runs import progress
from linreg_torch.solvers.threads import in_parallel


def in_pieces(size):
    return "data.stream=true", f"data.piece_bytes={size}"


def outcome(path, target, *settings):
    try:
        return linreg_torch.fit(path, target, *settings, out=False).result
    except InputError as error:
        return {"error": str(error)}


@pytest.fixture
def both_ways(same_result):
    def both_ways(path, *settings, target="y", size=None):
        size = size or path.stat().st_size // 5
        whole = outcome(path, target, *settings)
        same_result(outcome(path, target, *settings, *in_pieces(size)), whole, 1e-9)
        return whole

    return both_ways


def csv(**columns):
    count = len(next(iter(columns.values())))
    columns.setdefault("y", np.random.default_rng(0).normal(size=count).round(3))
    return pl.DataFrame({k: list(map(str, v)) for k, v in columns.items()}).write_csv()


@pytest.mark.parametrize(
    "settings",
    [
        "data.drop=weight",
        "data.weight=weight data.missing=impute split.test=0.2 split.validation=0.1",
        "data.weight=weight model.l2=0.1 model.intercept=false",
        "data.drop=weight model.l1=auto split.test=0.3",
        "data.drop=weight model.l2=auto split.shuffle=false split.test=0.1",
        "data.categorical=weight terms.degree=2 terms.log=price,area",
        "data.drop=weight model.loss=huber model.huber_delta=20000",
    ],
)
def test_exact_fits_do_not_depend_on_the_pieces(sales, same_result, settings):
    whole = outcome(sales, "price", *settings.split())
    assert "town=Cork" in whole["coefficients"] and not whole["streamed"]
    for size in (2500, 20_000):
        streamed = outcome(sales, "price", *settings.split(), *in_pieces(size))
        same_result(streamed, whole, apart=["inference"])
        same_result(streamed, whole, 1e-8)
        assert streamed["streamed"]


def test_redundant_columns_and_refinement_merge_too(write, both_ways):
    a, b = np.random.default_rng(0).integers(0, 1000, (2, 300))
    result = both_ways(write(csv(a=a + 10**6, b=b, total=a + b)))
    assert result["coefficients"]["total"] is None


def test_rounding_does_not_decide_whether_a_lone_row_is_a_rare_level(write):
    rows = ["n,kind,y", "0,v,-0.82", "0,v,-0.07", "0,a,0.51", "0,a,1.35", "1,z,1", "1,b,0", "1,b,2"]
    for seed in range(12):
        path = write("\n".join([rows[0], *np.random.default_rng(seed).permutation(rows[1:])]))
        findings = outcome(path, "y", *in_pieces(10 + seed))["findings"]
        assert [finding["code"] for finding in findings] == ["too_few_rows", "redundant_column"]


def test_size_chooses_streaming_and_counts_what_is_packed(sales, write, monkeypatch):
    packed, frame = write(gzip.compress(sales.read_bytes()), "sales.gz"), pl.read_csv(sales)
    frame.write_parquet("sales.parquet")
    monkeypatch.setattr(pieces, "PROBE_BYTES", 100_000)
    for path, size in (
        (sales, sales.stat().st_size),
        (packed, sales.stat().st_size),
        ("sales.parquet", 8 * 600 * 6),
    ):
        for limit in (size - 1, size):
            monkeypatch.setattr(pieces, "MOST_HELD_BYTES", limit)
            assert outcome(path, "price")["streamed"] == (limit < size)


LATE = {
    "numbers that turn out to be levels": ["1", "02"] * 20 + ["A", "B", "C", "A"] * 15,
    "dates whose order only the end shows": [f"{1 + i // 7:02}/03/2024" for i in range(100)],
    "compact dates, few in each piece": [20240101 + i // 25 for i in range(100)],
    "empty at first": [""] * 60 + list(range(0, 80, 2)),
    "constant at first": [5] * 90 + [6] * 10,
    "a level's commonest spelling comes last": ["avon"] * 20 + ["Cork", "Avon"] * 40,
    "thousands marks at the end": [*range(900, 999), "1,200.5"],
    "NA among numbers": [*range(0, 198, 2), "NA"],
}


@pytest.mark.parametrize("case", LATE)
def test_the_whole_column_has_its_say(write, both_ways, case):
    result = both_ways(write(csv(x=LATE[case], kind=["NA", "b", "c", "b"] * 25)))
    assert result["columns"]["x"]["used_as"]


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ([*np.arange(99) / 7, "12o"], [], "line 101, column 'x': '12o' is not a number"),
        ([*np.arange(99) / 7, "inf"], [], "line 101, column 'x': 'inf' is not a number"),
        ([*range(0, 196, 2), -999, -999], [], "line 100, column 'x': -999 occurs 2 times"),
        ([*range(2, 200, 2), 0], ["terms.log=x"], "line 101, column 'x': 0 has no logarithm"),
        ([*range(0, 198, 2), ""], ["data.missing=error"], "line 101, column 'x': the value is"),
        ([*range(99), -1], ["data.weight=x"], "line 101, column 'x': a weight cannot be -1"),
        ([f"{i}%" for i in range(99)] + [5], [], "line 101, column 'x': some cells have a perc"),
        (["02/03/2024"] * 50 + ["03/03/2024"] * 50, [], "no other date settles it"),
    ],
)
def test_a_fault_is_found_and_placed_in_any_piece(write, both_ways, cells, settings, message):
    assert message in both_ways(write(csv(x=cells, z=np.arange(100) % 7)), *settings)["error"]


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_total_of_all_the_pieces_is_refused(write, both_ways, label):
    x, y = np.random.default_rng(0).integers(1, 50, (2, 100))
    path = write(csv(kind=[*"ab" * 50, label], x=[*x, x.sum()], y=[*y, y.sum()]))
    assert both_ways(path, size=1)["error"].endswith("Use data.drop_lines=102")


@pytest.mark.parametrize("label", ["Subtotal", ""])
def test_the_total_at_the_end_of_each_file_is_refused(write, label):
    for number, (x, y) in enumerate(np.random.default_rng(0).integers(1, 50, (3, 2, 40))):
        write(csv(kind=[*"ab" * 20, label], x=[*x, x.sum()], y=[*y, y.sum()]), f"{number}.csv")
    for how in ((), in_pieces(50)):
        error = outcome("*.csv", "y", *how)["error"]
        assert error.startswith("0.csv, line 42") and error.endswith("drop_lines=42,84,126")


@pytest.fixture
def few_spellings(monkeypatch):
    for name, value in {"MOST_SPELLINGS": 40, "SAMPLED_SPELLINGS": 20, "EVIDENCE_CELLS": 5}.items():
        monkeypatch.setattr(tally, name, value)


STAMPS = [f"0{1 + i % 9}/03/20 10:{i // 60:02}:{i % 60:02}" for i in range(399)]


@pytest.mark.usefixtures("few_spellings")
@pytest.mark.parametrize(
    "cells",
    [
        [*range(200), "1,250", *range(200, 398), "12,5"],
        [*range(200), "1.25", *range(200, 398), "12,5"],
        [*range(0, 798, 2), "$5"],
        ["0" if i % 5 else f"name{i}x" for i in range(400)],
        [*STAMPS, "13/03/20 10:00:00"],
        [*STAMPS, "13/03/70 10:00:00"],
    ],
)
def test_one_rare_cell_settles_a_column_of_many_spellings(write, same_result, cells):
    path = write(csv(x=cells))
    whole, streamed = outcome(path, "y"), outcome(path, "y", *in_pieces(900))
    for each in (streamed, whole):
        each["error"] = each.get("error", "").partition("Nor are")[0]  # of a sample, fewer
    same_result(streamed, whole, 1e-6, apart=["notes"])
    assert len(streamed.get("notes", ())) == len(whole.get("notes", ()))


@pytest.mark.usefixtures("few_spellings")
def test_columns_of_many_spellings_are_judged_on_a_sample(write, monkeypatch, same_result):
    random = np.random.default_rng(0)
    money = [f"${value:,.2f}" for value in random.uniform(1, 9000, 400)]
    money[-1], names = "NA", [f"name {i}" if i % 2 else "" for i in range(400)]
    columns = {"cost": money, "name": names, "kind": ["NA", "a", "b", "c"] * 100}
    path = write(csv(**columns, order_id=random.permutation(400), shop_id=np.arange(400) // 2 * 7))
    whole = outcome(path, "y")
    monkeypatch.setattr(counters, "MOST_COMPARED", 50)
    for size in (900, 7000):
        same_result(outcome(path, "y", *in_pieces(size)), whole, apart=["notes"])
    assert list(whole["coefficients"]) == ["cost", "kind=b", "kind=c", "shop_id"]
    assert outcome(path, "y", "data.require=name", *in_pieces(900))["rows"]["train"] == 199
    assert "has over" in outcome(path, "y", "data.features=name", *in_pieces(900))["error"]


CELLS = st.sampled_from(["a", "1", "", "x,y", "two\nlines", '5" pipe', 'say "hi"', "\n,\n", "é"])


@settings(max_examples=30)
@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=25),
    st.integers(1, 40),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_text_is_cut_only_between_rows(tmp_path_factory, rows, size, end, encoding):
    def written(cell):
        is_bare = cell == '5" pipe' or not {*cell} & {*',\n"'}
        return cell if is_bare else '"' + cell.replace('"', '""') + '"'

    lines = ["n,a,b,c", *(f"{i},{written(a)},{written(b)},z" for i, (a, b) in enumerate(rows))]
    path = tmp_path_factory.mktemp("cut") / "table.csv"
    path.write_bytes(end.join(lines).encode(encoding))
    options = ReadOptions(stream=True, piece_bytes=size)
    tables = list(read_new_rows(path, Request(options, ["n"])))
    for place, name in enumerate("ab"):
        found = [cell or "" for table in tables for cell in table.columns[name].text]
        assert found == [row[place] for row in rows]
    starts = np.cumsum([2] + [1 + line.count("\n") for line in lines[1:-1]])
    assert np.concatenate([table.lines for table in tables]).tolist() == starts.tolist()


def test_a_stray_quote_does_not_hide_an_open_one(write):
    path = write('n,a\n1,5" pipe\n2,"first\nso, second\nand, third\nlast"\n3,b\n')
    tables = read_new_rows(path, Request(ReadOptions(stream=True, piece_bytes=14), ["n"]))
    assert next(tables).lines.tolist() == [2, 3, 7]


def test_skipped_rows_are_counted_through_the_pieces(write, both_ways):
    lines = csv(x=np.arange(100) % 9).splitlines()
    lines[5::10] = [","] * 10
    assert both_ways(write("\n".join(lines)))["notes"] == ["Skipped 10 empty rows."]


@pytest.mark.parametrize(("marked", "rows"), [(300, 420), (70, 120)])
def test_a_hash_starts_a_comment_unless_most_of_all_the_rows_have_one(
    write, both_ways, marked, rows
):
    labels = [*"ab" * 60, *["# A", "# B"] * (marked // 2)]
    for cells in (labels, labels[::-1]):
        assert both_ways(write(csv(g=cells, x=np.arange(len(cells)) % 9)))["rows"]["train"] == rows


def test_small_counts_that_add_up_in_one_file_of_several_are_no_total(write):
    write("x,y\n0,0\n1,0\n0,1\n0,0\n0,0\n1,1\n", "1.csv"), write(csv(x=np.arange(9) % 4), "2.csv")
    assert outcome("*.csv", "y")["rows"]["train"] == 15
    write("x,y\n1,50\n2,60\n3,70\n4,80\n5,90\n15,350\n", "1.csv")
    assert outcome("*.csv", "y")["error"].endswith("data.drop_lines=7")


def test_a_failed_read_gives_back_its_disk_at_once(write, monkeypatch):
    made, make = [], spool.tempfile.TemporaryFile
    monkeypatch.setattr(
        spool.tempfile, "TemporaryFile", lambda **_: made.append(make()) or made[-1]
    )
    with pytest.raises(InputError, match="found 1 cell") as kept:
        linreg_torch.fit(write(csv(x=range(300)) + "5\n1,2\n"), "y", *in_pieces(500))
    assert kept.traceback and [file.closed for file in made] == [True]


def test_a_counter_must_rise_through_all_the_files(write):
    write(csv(x=range(30, 60), z=np.arange(30) % 4), "1.csv")
    write(csv(x=range(30), z=np.arange(30) % 4), "2.csv")
    assert "rises by 1" not in " ".join(outcome("*.csv", "y")["notes"])
    write(csv(x=range(30), z=np.arange(30) % 4), "0.csv")
    assert "rises by 1" in " ".join(outcome("[01].csv", "y")["notes"])


def test_float32_columns_keep_their_rounding(tmp_path):
    a, b, y = np.random.default_rng(0).normal(size=(3, 200)).astype(np.float32)
    pl.DataFrame({"a": a, "b": b, "sum": a + b, "y": y}).write_parquet(path := tmp_path / "table")
    assert outcome(path, "y", *in_pieces(1000))["coefficients"]["sum"] is None


def test_an_endless_line_is_refused(write, monkeypatch):
    monkeypatch.setattr(cutting, "LONGEST_LINE", 1000)
    path = write(csv(x=range(300)) + "1," + "9" * 5000)
    assert "longer than the limit" in outcome(path, "y", *in_pieces(100))["error"]


@pytest.mark.parametrize("settings", [(), in_pieces(1500)])
def test_a_pattern_reads_unlike_files_as_one_table(sales, write, same_result, settings):
    frame = pl.read_csv(sales)
    write(frame[:100].write_csv(), "parts/part-1")
    write(
        gzip.compress(frame[100:250, ::-1].write_csv(separator=";", decimal_comma=True).encode()),
        "parts/part-2",
    )
    write(frame[:0].write_csv(), "parts/part-3"), write("", "parts/part-4")
    write(gzip.compress(b"\n"), "parts/part-5"), pl.DataFrame().write_parquet("parts/part-6")
    frame[250:].rename(str.upper).write_parquet("parts/part-10")
    choices = "split.test=0.2", "data.missing=impute"
    found = outcome("parts/part-*", "price", *choices, *settings)
    same_result(found, outcome(sales, "price", *choices), 1e-8, apart=["notes", "findings"])
    assert "Read 6 files as one table, from part-1 to part-10." in " ".join(found["notes"])


def test_a_fault_in_one_of_several_files(write, linreg):
    write("x,z,y\n1,1,2\n2,0,3\n3,1,5\n", "a.csv"), write("x,z,y\n4,0,4\n5o,1,7\n6,0,8\n", "b.csv")
    assert "b.csv, line 3, column 'x': '5o'" in outcome("*.csv", "y")["error"]
    assert outcome("*.csv", "y", "data.drop_lines=7")["rows"]["train"] == 5
    write("x,z,y\n4,0,4\n5\n6,0,8\n", "b.csv")
    assert outcome("*.csv", "y")["error"].endswith("data.drop_lines=7")
    write("x,y\n4,4\n5,7\n", "b.csv")
    assert "b.csv has no column 'z'" in outcome("*.csv", "y")["error"]
    assert outcome("*.csv", "y", "data.drop=z")["rows"]["train"] == 5
    assert "No file matches" in outcome("*.tsv", "y")["error"]
    assert "pattern in quotes" in linreg("fit", "a.csv", "b.csv", "--target", "y").err
    assert outcome(write("x,y\n1,2\n2,3\n3,5\n", "[a].csv"), "y")["coefficients"] == {"x": 1.5}


def test_empty_parts_hide_no_file_s_name_and_alone_are_no_table(write, linreg):
    frame = pl.DataFrame({"x": [1.0, 2, 3, 4], "y": [2.0, 3, 5, 4]})
    folder = linreg_torch.fit(frame, "y").folder
    frame[:0].write_parquet("a.parquet"), (frame - 1).write_parquet("b.parquet")
    assert outcome("*.parquet", "y", "terms.log=x")["error"].startswith("b.parquet, row 1,")
    write("\n", "a.csv"), write(" ", "b.csv")
    for command in (["fit", "*.csv", "--target", "y"], ["predict", folder, "*.csv"]):
        assert linreg(*command).err == "*.csv has no rows.\n"


def test_predictions_are_the_same(sales, write, linreg):
    folder = linreg_torch.fit(sales, "price", "data.weight=weight").folder
    lines = sales.read_text().splitlines()
    lines[5::9] = [",,,,,"] * len(lines[5::9])
    lines[7::9] = [",,Avon,,,"] * len(lines[7::9])
    command = (
        "predict",
        folder,
        write("\n".join(lines)),
        "--interval",
        "prediction",
        "--keep",
        "town",
    )
    whole, streamed = linreg(*command), linreg(*command, *in_pieces(300))
    assert streamed.err == whole.err and "scored" in whole.err
    ours, theirs = (pl.read_csv(io.StringIO(done.out)) for done in (streamed, whole))
    assert len(ours) == 600 and ours.drop("lower", "upper").equals(theirs.drop("lower", "upper"))
    np.testing.assert_allclose(ours["upper"], theirs["upper"], 1e-13)


def test_a_late_fault_leaves_the_old_predictions(sales, write, linreg):
    folder, out = linreg_torch.fit(sales, "price").folder, write("old", "out.csv")
    path = write(sales.read_text() + "1o,2000,Avon,2021-01-01,1,5\n")
    done = linreg("predict", folder, path, "--out", out, *in_pieces(9000))
    assert done.code == 2 and "line 602" in done.err and out.read_text() == "old"
    assert "replace an input" in linreg("predict", folder, "*.csv", "--out", out).err


def test_out_may_not_be_a_file_of_the_pattern_however_that_is_written(
    sales, write, linreg, tmp_path, monkeypatch
):
    folder, part = linreg_torch.fit(sales, "price").folder, write(sales.read_text(), "[new]/a.csv")
    monkeypatch.setenv("HOME", str(tmp_path))
    for pattern in ("[new]/*.csv", "~/*/a.csv"):
        assert "replace an input" in linreg("predict", folder, pattern, "--out", part).err


def test_a_sweep_streams(sales):
    config = {"data.path": sales, "data.target": "price", "train.solver": "exact"}
    grid = {"data.categorical": [[], ["weight"]], "data.drop": [[], ["area"]]}
    whole, streamed = (
        [m.score for m in linreg_torch.sweep(config, grid, *settings, out=False).members]
        for settings in ((), in_pieces(9000))
    )
    assert streamed == pytest.approx(whole, rel=1e-10) and len(set(whole)) == 4


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    for name, value in (("MOST_KEPT_WHOLE", 12_000), ("FAIR_ROWS", 2000), ("EXTREME_ROWS", 50)):
        monkeypatch.setattr(f"linreg_torch.stats.thinning.{name}", value)
    monkeypatch.setattr("linreg_torch.stats.survey.MOST_WAITING_ROWS", 12_000)

    def peak(rows):
        x = np.random.default_rng(0).normal(size=(rows, 3))
        pl.DataFrame(x).write_parquet("table.parquet")
        tracemalloc.start()
        linreg_torch.fit(
            "table.parquet", "column_0", "split.test=0.2", *in_pieces(480_000), out=False
        )
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    with threadpool_limits(1):  # how many blocks several threads hold at once is down to timing
        peak(20_000)
        assert peak(1_000_000) - peak(200_000) < 800_000 * 2  # bytes for each further row


def test_threads_fetch_only_a_few_blocks_ahead():
    fetched = []
    blocks = (fetched.append(number) or number for number in range(200))
    with threadpool_limits(2):
        leads = [len(fetched) - done for done in in_parallel(int, blocks, 200, 10**6)]
    assert len(leads) == 200 and max(leads) <= 5


def test_long_text_makes_a_parquet_file_large_and_its_pieces_short(monkeypatch):
    pl.DataFrame({"text": [f"{i:1000}" for i in range(100)]}).write_parquet("long.parquet")
    monkeypatch.setattr(pieces, "MOST_HELD_BYTES", 50_000)
    tables = read_new_rows("long.parquet", Request(ReadOptions(piece_bytes=11_000)))
    assert [len(table) for table in tables] == [11] * 9 + [1]


def test_a_full_disk_says_where_the_rows_wait(sales, linreg, monkeypatch):
    class Full(io.RawIOBase):
        writable = readable = seekable = lambda _: True
        seek = lambda *_: 0  # noqa: E731

        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spool.tempfile, "TemporaryFile", lambda **_: io.BufferedRandom(Full()))
    done = linreg("fit", sales, "--target", "price", *in_pieces(9000))
    assert done.code == 2 and "No space left on device" in done.err and "TMPDIR" in done.err


def test_only_long_passes_show_progress(sales, linreg, monkeypatch):
    command = "fit", sales, "--target", "price", *in_pieces(sales.stat().st_size // 2)
    assert "Reading sales.csv" not in linreg(*command).err
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    assert "Reading sales.csv: 50%" in linreg(*command).err
