import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linreg_torch
from linreg_torch import InputError
from linreg_torch.reading.files import open_file, read_text

CLEAN = "size,town,price\n1200.5,Köln,3\n-80,San José,4.25\n7,Köln,5\n"
EXPECTED = [[1200.5, -80, 7], ["Köln", "San José", "Köln"], [3, 4.25, 5]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " ; ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200.5", '"$1,200.50"').replace("-80", "($80)"),
        CLEAN.replace("7,Köln", "7,köln "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Homes sold, by town\n\n" + CLEAN,
        "Homes sold,,\n" + CLEAN,
        CLEAN.replace("San José", ' "San José"'),
        CLEAN.replace("San José", '"San\nJosé"'),
        'size   town  price\n1200.5 Köln  3\n  -80  "San José" 4.25\n7 Köln 5\n',
        "size,town,price\n1200.5,Köln,3,\n-80,San José,4.25,\n7,Köln,5,\n",
    ],
)
def test_every_form_of_a_file_reads_as_its_clean_twin(values, write, content):
    assert values(write(content)) == dict(zip(["size", "town", "price"], EXPECTED, strict=True))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (CLEAN.partition("\n")[2], ["column_1", "column_2", "column_3"]),
        ("1,5;2\n2,5;3\n", ["column_1", "column_2"]),
        ("?,2\n3,4\n5,6\n", ["column_1", "column_2"]),
        ("x\n1\n2\n", ["x"]),
        ("0,1,2\n5,6,7\n8,9,9\n", ["0", "1", "2"]),
        ("x,2020\n5,6\n8,9\n", ["x", "2020"]),
        (",x,y\n0,5,6\n1,8,9\n", ["column_1", "x", "y"]),
        ('"x" "y"\n"1" 5 6\n"2" 8 9\n"3" 1 1\n', ["column_1", "x", "y"]),
    ],
)
def test_header_is_told_from_data(values, write, content, names):
    assert list(values(write(content))) == names


@given(
    st.lists(
        st.tuples(
            st.floats(-1e12, 1e12), st.sampled_from(["a b", 'say "c"', "d,e", "f;g"]), st.integers()
        ),
        min_size=1,
        max_size=30,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_random_tables_in_random_dialects_read_back_equal(
    values, write, rows, separator, quoting, end
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([("x", "kind", "n"), *rows])
    x, kind, n = map(list, zip(*rows, strict=True))
    assert values(write(text.getvalue())) == {"x": x, "kind": kind, "n": [float(i) for i in n]}


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "?", "null", "None", "-", " #N/A "])
def test_spellings_of_missing(values, write, spelling):
    assert values(write(f"x,y\n1,2\n{spelling},3\n4,5\n"))["x"] == [1, None, 4]


def test_types_come_from_the_whole_column(values, write):
    assert values(write("x,y\n" + "1,1\n" * 40_000 + "2.5,1\n"))["x"][-1] == 2.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n\n3,4\n5,12o\n", "line 5, column 'y': '12o' is not a number"),
        ('x,t,y\n1,"a\nb",2\n3,c,4\n5,d,inf\n', "line 5, column 'y': 'inf' is not a number"),
        ("x,y\n1,2\n3\n5,6\n7,8\n", "line 3: found 1 cell.* data.drop_lines=3"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: found 3 cells"),
        ('x,y\n1,"a\n2,b\n3,c\n4,d\n', "line 2: a quote left open"),
        ("x;y\n1,234;1\n5,678;2\n", "line 2, column 'x'.* data.decimal=comma"),
        ("x;y\n1.5;1\n2,5;2\n3.5;2\n", "line 3, column 'x': '2,5' is not a number"),
        ("x,y\n5%,1\n0.06,2\n7%,2\n", "line 3, column 'x': some cells have a percent sign"),
        ("x,x\n1,2\n", "more than one column called 'x'"),
        ("x,y\n", "no row under it"),
        ("", "no rows"),
        (b"\x89PNG\x03\x04\x14\x00\x00\x00\x08\x00\xff", "is not text"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_place(values, write, content, message):
    with pytest.raises(InputError, match=message):
        values(write(content))


def test_options_settle_what_is_ambiguous(values, write):
    assert values(write("x;y\n1,234;1\n"), decimal="comma")["x"] == [1.234]
    assert values(write("x;y\n1,234;1\n"), decimal="point")["x"] == [1234]
    assert values(write("2019,2020\n1,2\n"), header=True) == {"2019": [1], "2020": [2]}
    assert values(write("x:y\n1:2\n"), separator=":") == {"x": [1], "y": [2]}
    assert values(write("x,y\n1,2\nsum\n3,4\n"), drop_lines=[3]) == {"x": [1, 3], "y": [2, 4]}
    assert list(values(write("цена,y\n1,2\n".encode("cp1251")), encoding="cp1251")) == ["цена", "y"]


@pytest.mark.parametrize(
    "content",
    ["# x y\n1 2\n3 0\n", "# made by hand, today\n# x y\n1 2\n3 0\n", "x,y\n1,$2\n3, $-  \n"],
)
def test_numpy_headers_and_accounting_zeros(values, write, content):
    assert values(write(content)) == {"x": [1, 3], "y": [2, 0]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n850;1\n1.200;2\n", "line 3, column 'x'.* decimals or for thousands"),
        ("x,y\n1,2,000\n2,4,100\n3,7,300\n", "line 1: found 2 names, but the rows below have 3"),
        ("x,y\n1,5,2,3\n2,5,4,1\n3,5,7,2\n", "line 1: found 2 names, but the rows below have 4"),
    ],
)
def test_marks_inside_numbers_never_shift_or_shrink_them(values, write, content, message):
    with pytest.raises(InputError, match=message):
        values(write(content))


@given(
    st.lists(st.sampled_from(["Größe", "€", "£", "°", "m²", "été", "x", "7"]), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_short_files_of_symbols_are_never_garbled(write, cells, encoding):
    text = ",".join(cells) + "\n"
    assert read_text(open_file(write(text.encode(encoding)))) == text


@pytest.mark.parametrize(
    "content",
    [
        "```csv\n" + CLEAN + "```\n",
        CLEAN + "\nSource: the town hall\n\x1a",
        CLEAN + "Prices in millions,,\n",
        "Made,2024-05-01,by hand\nHomes,,Money\n" + CLEAN,
        "note: none\n" * 30 + CLEAN,
        CLEAN.replace("7,K", "size,town,price\n7,K"),
        CLEAN.replace("7,K", "# the last one\n7,K"),
        CLEAN.replace("Köln,3", "Köln\0\0,3").replace("size", "\u200bsize"),
        CLEAN.replace("ö", "o\u0308"),
        CLEAN.replace("-80", "80-").replace("7,", "\uff17,"),
        CLEAN.replace("0.5", "0.5 m²").replace("80", "80 m²").replace("7,", "7 m²,"),
        CLEAN.replace("\n", "\r", 2),
        "|size|town|price|\n|---|:---|---:|\n|1200.5|Köln|3|\n|-80|San José|4.25|\n|7|Köln|5|\n",
        "size    town    price\n1200.5  Köln  3\n   -80  San José  4.25\n     7  Köln  5\n",
    ],
)
def test_what_is_there_only_for_the_eye_changes_nothing(values, write, content):
    assert list(values(write(content), ["price"]).values()) == EXPECTED


LONG = "x,t,y\n" + "1.5,a,2\n" * 30_000  # past the lines from which the layout is judged


@pytest.mark.parametrize(
    ("tail", "last"),
    [
        ("3,b,\n\n\n", [3, "b", None]),
        ('\n3,"b\nc",NA\n', [3, "b c", None]),
        ('"1,234.5", "b, c",4 \n', [1234.5, "b, c", 4]),
        ('3,5" b,4\r4,6" b,5\n', [4, '6" b', 5]),
        ("3,é,4\n".encode("cp1252"), [3, "é", 4]),
    ],
)
def test_a_surprise_far_down_is_read_like_one_at_the_top(values, write, tail, last):
    read = values(write(LONG.encode() + (tail if isinstance(tail, bytes) else tail.encode())))
    assert [column[-1] for column in read.values()] == last


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("3,4\n1,a,2\n", "line 30002: found 2 cells"),
        ('3,"b,c"\n1,a,\n', "line 30002: found 2 cells"),
        ("3,a,4,5\n", "line 30002: found 4 cells"),
        ('\n1,"a\nb",2\n3,a,x\n', "line 30005, column 'y': 'x' is not a number"),
        ('1,"a,2\n3,b,4\n5,c",6\n', "line 30002: a quote left open"),
    ],
)
def test_a_fault_far_down_is_found_and_placed(values, write, tail, message):
    with pytest.raises(InputError, match=message):
        values(write(LONG + tail))


def test_a_decimal_comma_far_down_settles_the_points_above(values, write):
    assert values(write("x\ty\n" + "1.200\t3\n" * 30_000 + "5\t2,5\n"))["x"][0] == 1200


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1.5|2.5|3.5|unknown|unknown|unknown|unknown", "row 4.* 'unknown' is not a number"),
        ("$5|$6|€7", "row 3.* '€7' is not a number"),
        ("5 kg|6 kg|8 kg|700 g", "row 4.* '700 g' is not a number in kg"),
        ("1.2k|3.4k|950", "row 3.* some cells have the unit 'k'"),
        ("1|2|3|~4|~5|>6|<7|8?", "row 4.* data.drop=x"),
    ],
)
def test_a_column_of_numbers_never_turns_into_categories(values, cells, message):
    with pytest.raises(InputError, match=message):
        values({"x": cells.split("|")})


def test_a_few_levels_with_numbers_in_them_stay_levels(values):
    cells = ["3 Series", "5 Series", "7 Series"] * 5
    assert values({"x": cells})["x"] == cells


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\ty\n10\t\t3\n22\t\t1\n45\t\t5\n", "found 2 names"),
        ("area price\n50 100 000\n60 130 500\n", "found 2 names"),
        ("x,y,\n1,900,\n3,1,100\n", "line 3: the row runs past .* 1,100 may be one number"),
        ("size;price\n1.6;12.500\n2.0;950\n", "column 'price'.* data.decimal=comma"),
        ("x\tprice\n1\t950 €\n2\t1.200 €\n", "column 'price'.* data.decimal=comma"),
        ('codes,x\n"1,2",1.125\n"2,3",2.375\n', "column 'x'.* data.decimal=comma"),
    ],
)
def test_weak_evidence_never_shifts_or_scales_a_column(values, write, content, message):
    with pytest.raises(InputError, match=message):
        values(write(content))


@pytest.mark.parametrize(
    "content",
    [
        '"x","y"\n"4",1,2\n"9",3,4\n',
        "  y x\n0 2 1\n1 4 3\n\n[2 rows x 2 columns]\n",
        "x y\n1 2\n# 9\n3 4\n(2 rows affected)\n",
        "x,y\n1,2\n# 9,9\n3,4\n",
        "|x|y|\n|:--|--:|\n|1|2|\n|3|4|\n",
        "x,y\n1 year,USD2\n3 years,USD4\n" + "5 years,USD6\n7 years,USD8\n",
    ],
)
def test_what_other_programs_print_reads_as_its_numbers(values, write, content):
    read = values(write(content))
    assert (read["x"][:2], read["y"][:2]) == ([1, 3], [2, 4])


def test_aligned_numbers_before_a_tab_are_still_columns(values, write):
    read = values(write('18.0   8   307.0\t"big car"\n15.0   6   350.0\t"small car"\n'))
    assert list(read.values()) == [[18, 15], [8, 6], [307, 350], ["big car", "small car"]]


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("style", [{}, {"float_format": "%.1f"}, {"na_rep": ""}])
@pytest.mark.parametrize("first", ["unit price", "TV", "town", "when"])
def test_a_printed_frame_reads_back_equal(values, write, index, style, first):
    columns = {
        "unit price": [230, 151, 180],
        "TV": [230.1, 151.5, None],
        "town": ["New York", "Old York", "New York"],
        "when": ["2024-01-01 06:00", "2024-01-02 12:00", "2024-01-01 18:00"],
        "car": ["4 door", "2 door", "4 door"],
        "y": [5, 7, 3],
    }
    frame = pd.DataFrame({first: columns[first]} | columns, index=[104, 117, 150])
    read = values(write(frame.to_string(index=index, **style)), ["y"])
    assert read == values(frame) | ({"column_1": [104, 117, 150]} if index else {})


def test_prose_with_breaks_and_commas_is_one_cell(values, write):
    notes = ["Paid $1,200\nthanks", "12 Main St,\nAustin, 78701", "good\nslow, 3 days, 2 calls"]
    text = "note,x,y\n" + "".join(f'"{note}",1,2\n' for note in notes)
    assert values(write(text))["note"] == [note.replace("\n", " ") for note in notes]


@pytest.mark.parametrize(
    "content",
    [
        'x,y\n1,2\n3,"',
        "sep=§\nx§y\n1§2\n3§\n",
        "t,x,y\n\x1f,1,\na,3,4\n",
        "x,y" + "," * 999 + "\n1,2\n3,4\n",
    ],
)
def test_what_polars_cannot_take_is_read_record_by_record(values, write, content):
    assert values(write(content))["x"][-2:] == [1, 3]


def test_points_beside_decimal_commas_are_thousands(values, write):
    assert values(write("x;y\n950;1,5\n1.200;2,5\n")) == {"x": [950, 1200], "y": [1.5, 2.5]}


@pytest.mark.parametrize("cell", ["(3)", "3-", "($3)"])
def test_an_accountant_s_minus_is_noted(write, cell):
    run = linreg_torch.fit(write(f"x,y\n{cell},-6\n2,4\n4,8\n5,10\n"), "y", out=False)
    assert run.coefficients["x"] == pytest.approx(2) and "negative sign" in " ".join(run.notes)
