from datetime import UTC, date, datetime, timedelta

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linreg_torch
from linreg_torch import InputError

DATES = [date(2024, 1, 31), date(2024, 2, 3), date(2023, 5, 9), date(2023, 9, 30)]
EPOCH = datetime(1970, 1, 1)


def days(moments):
    whole = (m if isinstance(m, datetime) else datetime(m.year, m.month, m.day) for m in moments)
    return [(moment - EPOCH) / timedelta(1) for moment in whole]


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y%m%dT000000", "%Y-%b-%d"),
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y-%m-%d 00:00:00"),
    ],
)
def test_every_style_gives_the_same_days(values, pattern):
    assert values({"d": [day.strftime(pattern) for day in DATES]})["d"] == days(DATES)


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2099, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S.%fZ", "%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S.%f %p"],
    ),
)
def test_random_moments_read_back_equal(values, moments, pattern):
    moments.append(datetime(2020, 3, 25, 12, 5))
    read = values({"t": [moment.strftime(pattern) for moment in moments]})["t"]
    assert read == pytest.approx(days(moments), abs=1e-10, rel=0)


def test_zones_months_and_patterns(values):
    zoned = ["2024-01-01T12:00:00+05:30", "2024-01-01 00:00 -0030", "2024-01-01 06:00 UTC"]
    moments = [datetime(2024, 1, 1, *time) for time in ((6, 30), (0, 30), (6, 0))]
    assert values({"t": zoned})["t"] == pytest.approx(days(moments), abs=1e-10, rel=0)
    months = days([date(2024, 1, 1), date(2024, 11, 1)])
    for cells in (["2024-01", "2024-11"], ["Jan 2024", "November 2024"], ["01/2024", "11/2024"]):
        assert values({"t": cells})["t"] == months
    for cells in (["Jan-24", "Nov-24"], ["2024M01", "2024M11"], ["2024-1", "2024-11"]):
        assert values({"t": cells})["t"] == months
    assert values({"t": ["24m01", "24m11"]}, date_format="%ym%m")["t"] == months
    assert values({"t": ["2024Q1", "Q3 2024"]})["t"] == [months[0], months[0] + 182]
    compact = {"t": [20240131, 0, 20240203, 20230509, 20230930]}
    assert values(compact, na_values=[0])["t"] == [*days(DATES[:1]), None, *days(DATES[1:])]


def test_dates_in_frames_are_the_same_days(values):
    stamps = pd.to_datetime(pd.Series(DATES))
    for column in (DATES, pl.Series(DATES), stamps, stamps.dt.tz_localize(UTC), stamps.to_numpy()):
        assert values({"d": column})["d"] == days(DATES)
    zoned = pl.Series(DATES).cast(pl.Datetime).dt.replace_time_zone("Etc/GMT-6")
    assert values({"d": zoned})["d"] == [day - 0.25 for day in days(DATES)]
    assert values({"d": stamps - stamps[1]})["d"][:2] == [-3, 0]


@pytest.mark.parametrize(
    ("cells", "years"),
    [("55 68 69 99 03", [1955, 1968, 1969, 1999, 2003]), ("24 29 35", [2024, 2029, 2035])],
)
def test_two_digit_years_stay_together(values, cells, years):
    read = values({"d": [f"1/20/{year}" for year in cells.split()]})["d"]
    assert read == days(date(year, 1, 20) for year in years)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/02/2024 03/04/2024", "row 1.* 2024-02-01 or 2024-01-02.* data.date_format=dmy or"),
        ("24/01/31 24/02/03 24/02/17", "row 1.* data.date_format=ymd"),
        ("13/02/2024 14/02/2024 02/15/2024", "row 3.* not a date with the day first"),
        ("2024-01-31 2024-02-30 2024-03-01", "row 2.* '2024-02-30' is not a date"),
        ("2024-01-31 2024-02-01 soon", "row 3.* 'soon' is not a date.* data.na_values=soon"),
        ("2024-10-01 2024-11-01 2024-12-01 13/01/2024 14/01/2024 15/01/2024", "swapped"),
    ],
)
def test_doubtful_dates_are_refused(values, cells, message):
    with pytest.raises(InputError, match=message):
        values({"d": cells.split()})


def test_an_option_or_another_column_settles_the_order(values):
    cells, expected = ["01/02/2024", "03/04/2024"], days([date(2024, 2, 1), date(2024, 4, 3)])
    for spelled in ("dmy", "DD/MM/YYYY", "day-first", "%d/%m/%Y"):
        assert values({"d": cells}, date_format=spelled)["d"] == expected
    assert values({"d": cells, "e": ["25/02/2024", ""]})["d"] == expected


@pytest.mark.parametrize("cells", ["18.00.00 19.00.00", "1.2.10 1.3.1", "9:30 10:45", "1-2 3-4"])
def test_times_versions_and_ranges_are_no_dates(values, cells):
    assert values({"d": cells.split()})["d"] == cells.split()


def test_prediction_reads_dates_as_training_did():
    table = {"d": [day.strftime("%d/%m/%y") for day in DATES], "y": days(DATES)}
    model = linreg_torch.load(linreg_torch.fit(table, "y").folder)
    new = {"d": ["01/02/24", "2024-02-01", "1 Feb 2024"]}
    assert model.predict(new) == pytest.approx(days([date(2024, 2, 1)]) * 3)
    assert model.notes({"d": "01/02/25"}) == [
        "extrapolation: d was 2023-05-09 to 2024-02-03 in training"
    ]
    for cell, message in (("02/25/24", "day first, as in training"), (45000, "is not a date")):
        with pytest.raises(InputError, match=message):
            model.predict({"d": cell})


def test_a_date_that_stands_for_never_must_be_declared():
    table = {"d": [*DATES, *[date(9999, 12, 31)] * 2], "y": [*days(DATES), 0, 1]}
    with pytest.raises(InputError, match="data.na_values=9999-12-31"):
        linreg_torch.fit(table, "y", out=False)
    run = linreg_torch.fit(table, "y", "data.na_values=9999-12-31", out=False)
    assert run.coefficients == pytest.approx({"d": 1})


def test_serial_numbers_stay_numbers_with_a_note():
    run = linreg_torch.fit({"d": range(45_000, 45_060, 10), "y": range(6)}, "y", out=False)
    assert run.notes == ["Read 'd' as numbers. If it is dates, its day 0 is 1899-12-30."]
