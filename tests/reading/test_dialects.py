"""Random tables, written in random dialects, must read back as they were."""

import csv
import gzip
import io
from datetime import date, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

TOWNS = ["Köln", "San José", 'The "Hub"', "Cork, south", "a;b", "x|y", "NA", "5 inch"]
ROW = st.tuples(
    st.integers(-(10**9), 10**9),
    st.none() | st.integers(-(10**7), 10**7),
    st.sampled_from(TOWNS),
    st.none() | st.integers(0, 20_000),
    st.booleans(),
)
PROOF = (150, 25, "Köln", 19_753, True)  # a decimal mark and a day past the 12th, to leave no doubt


def written(cents, marks, money):
    decimal, group = marks
    digits = f"{abs(cents) / 100:_.2f}".replace(".", decimal).replace("_", group)
    return money[cents < 0].format(digits)


@settings(max_examples=150)
@given(
    rows=st.lists(ROW, max_size=12),
    proof_is_last=st.booleans(),
    separator=st.sampled_from(",;\t|"),
    padding=st.sampled_from(["", "", " "]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
    money=st.sampled_from([("{}", "-{}"), ("${}", "(${})"), ("{} €", "-{} €"), ("{}", "{}-")]),
    missing=st.sampled_from(["", "n/a", "?", "NULL", "#N/A", "NaN"]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]),
    above=st.sampled_from([[], [["Homes sold"], []], [["Made", "2024"]], [["Homes", *[""] * 4]]]),
    below=st.sampled_from([[], [[], []], [[""] * 5], [[], ["Source: the town hall"]]]),
    has_trailing_separators=st.booleans(),
    is_packed=st.booleans(),
)
def test_a_random_table_reads_back_equal(values, write, rows, **style):
    rows = [*rows, PROOF] if style["proof_is_last"] else [PROOF, *rows]
    marks, missing, epoch = style["marks"], style["missing"], date(1970, 1, 1)
    body = [["price", "size", "town", "sold", "garden"]] + [
        [
            written(price, marks, style["money"]),
            missing if size is None else written(size, marks, ("{}", "-{}")),
            town,
            missing if day is None else (epoch + timedelta(day)).strftime(style["dates"]),
            str(garden).upper(),
        ]
        for price, size, town, day, garden in rows
    ]
    pad, extra = style["padding"], [""] * style["has_trailing_separators"]
    body = [[f"{pad}{cell}{pad}" for cell in row] + extra for row in body]
    text, dialect = io.StringIO(), {"quoting": style["quoting"], "lineterminator": style["end"]}
    writer = csv.writer(text, delimiter=style["separator"], **dialect)
    writer.writerows(style["above"] + body + style["below"])
    content = text.getvalue().encode(style["encoding"])

    price, size, town, day, garden = map(list, zip(*rows, strict=True))
    assert values(write(gzip.compress(content) if style["is_packed"] else content), ["price"]) == {
        "price": [cents / 100 for cents in price],
        "size": [cents and cents / 100 for cents in size],
        "town": town,
        "sold": day,
        "garden": garden,
    }
