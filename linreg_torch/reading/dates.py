"""Dates as people write them, with or without a time, as days since 1970-01-01."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

DAY = 86_400e6  # in microseconds
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MONTHS = "january february march april may june july august september october november december"
LATEST_SHORT_YEAR = 2049

_NUMBERS = {month[:3]: str(number) for number, month in enumerate(MONTHS.split(), 1)}
_NUMBERS |= {f"q{quarter}": str(3 * quarter - 2) for quarter in range(1, 5)}
_NAME = "(?:sept|" + "|".join(f"{m}|{m[:3]}" for m in MONTHS.split()) + ")"
_DAY, _MONTH, _YEAR = "(?:[12][0-9]|3[01]|0?[1-9])", "(?:1[0-2]|0?[1-9])", "[0-9]{4}"
_SHORT, _TH = "[0-9]{2}", "(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_TIME = (
    r"(?:(?:[t:]|,? +)(?P<hour>[01]?[0-9]|2[0-3])(?:[:.]?(?P<minute>[0-5][0-9]))?"
    r"(?:[:.]?(?P<second>[0-5][0-9](?:\.[0-9]+)?))? *(?P<half>[ap]m)?"
    r" *(?:z|utc|gmt)?(?:(?P<zone>[+-][01][0-9]):?(?P<zone_minute>[0-5][0-9])?)?)?"
)
# Fields called y, m and d are sure. Those called a, b and c wait for their order to be settled.
_STYLES = [
    rf"(?P<y>{_YEAR})[-/.](?P<m>{_MONTH}|{_NAME})[-/.](?P<d>{_DAY})",
    rf"(?P<a>{_DAY}|{_SHORT})[-/](?P<b>{_DAY})[-/](?P<c>{_YEAR}|{_SHORT})",
    rf"(?P<a>{_DAY})\. ?(?P<b>{_DAY})\. ?(?P<c>{_YEAR})",
    rf"(?P<a>[0-3][0-9])\.(?P<b>0[1-9]|1[0-2])\.(?P<c>{_SHORT})",
    rf"(?P<d>{_DAY}){_TH}[-/. ]*(?P<m>{_NAME})[-/., ]*(?P<y>{_YEAR}|{_SHORT})",
    rf"(?P<m>{_NAME})[-/. ]+(?P<d>{_DAY}){_TH}[-/, ]+(?P<y>{_YEAR}|{_SHORT})",
    rf"(?P<m>{_NAME}|{_MONTH})[-/, ]+(?P<y>(?:19|20){_SHORT})",
    rf"(?P<m>{_NAME})-(?P<y>{_SHORT})",
    rf"(?P<y>(?:19|20){_SHORT})(?:[-/ m]|-m)(?P<m>{_MONTH}|{_NAME})",
    rf"(?P<y>(?:19|20){_SHORT})[- ]?(?P<m>q[1-4])",
    rf"(?P<m>q[1-4])[-/ ](?P<y>(?:19|20){_SHORT})",
    rf"(?P<y>(?:19|20|99){_SHORT})(?P<m>0[1-9]|1[0-2])(?P<d>[0-3][0-9])(?:\.0)?",
]
_SIGN_OF_A_DATE = rf"(?i)[0-9][-/.] ?[0-9]|[0-9]{{4}}|(?:{'|'.join(_NUMBERS)}).*[0-9]{{2}}"
_FIELDS = ["y", "m", "d", "a", "b", "c", "hour", "minute", "second", "zone", "zone_minute"]
_ISO = "^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}:[0-5][0-9](\\.[0-9]{1,6})?Z?)?$"


class Dates(NamedTuple):
    """Each array has one value for each text, and NaN where it does not apply."""

    settled: np.ndarray  # days, of texts that needed no more thought
    sure: np.ndarray  # (3, n): year, month and day
    open: np.ndarray  # (3, n): the numbers of a date such as 01/02/2024, as they stand
    time: np.ndarray  # microseconds past midnight, in UTC if a zone is given

    @property
    def is_open(self) -> np.ndarray:
        return ~np.isnan(self.open[0])

    @property
    def is_date(self) -> np.ndarray:
        return self.is_open | ~np.isnan(self.sure[0]) | ~np.isnan(self.settled)

    def fields(self, order: str) -> np.ndarray:
        return np.where(self.is_open, self.open[[order.index(f) for f in "ymd"]], self.sure)

    def first_year(self, order: str) -> int | None:
        """Two-digit years fall in the hundred that keeps them closest together."""
        years = self.fields(order)[0]
        if not len(short := np.unique(years[years < 100]).astype(int)):
            return None
        gaps = np.diff(short, append=short[0] + 100)
        latest = LATEST_SHORT_YEAR - (LATEST_SHORT_YEAR - short[gaps.argmax()]) % 100
        return int(latest + gaps.max() // 2 - 99)

    def days(self, order: str, first_year: int | None = None) -> np.ndarray:
        """NaN for a text that is no date in this order."""
        year, month, day = self.fields(order)
        if first_year := first_year or self.first_year(order):
            year = np.where(year < 100, first_year + (year - first_year) % 100, year)
        months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(int)
        start, end = ((months + n).astype("M8[M]").astype("M8[D]").astype(int) for n in (0, 1))
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
        return np.where(exists, ((start + day - 1) * DAY + self.time) / DAY, self.settled)


def find_dates(texts: pl.Series, pattern: str | None = None) -> Dates:
    """`pattern` is one of `strptime`'s, and comes before the styles that are known here."""
    settled = _by_pattern(texts, pattern) if pattern else _by_iso(texts)
    fields = {name: np.full(len(texts), np.nan) for name in _FIELDS}
    left = np.flatnonzero(np.isnan(settled) & may_be_dates(texts).to_numpy())
    for style in _STYLES:
        if not len(left):
            break
        rest, whole = texts.gather(left).str.to_lowercase(), f"^{_WEEKDAY}{style}{_TIME}$"
        if (matches := rest.str.contains(whole).to_numpy()).any():
            parts = rest.filter(matches).str.extract_groups(whole).struct.unnest()
            for name, values in _as_numbers(parts).items():
                fields[name][left[matches]] = values
            left = left[~matches]
    *date, hour, minute, second, zone, zone_minute = fields.values()
    hour, minute, second, zone_minute = np.nan_to_num([hour, minute, second, zone_minute])
    offset = np.nan_to_num(60 * zone + np.copysign(zone_minute, zone))
    time = (60 * hour + minute - offset) * 60e6 + np.round(second * 1e6)
    return Dates(settled, np.array(date[:3]), np.array(date[3:]), time)


def may_be_dates(texts: pl.Series) -> pl.Series:
    """A quick first test, which every known style passes."""
    return texts.str.contains(_SIGN_OF_A_DATE)


def shown(days: float) -> str:
    moment = np.datetime64(round(days * DAY / 1e6), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")


def _as_numbers(parts: pl.DataFrame) -> dict[str, np.ndarray]:
    if "m" in parts.columns:
        parts = parts.with_columns(pl.col("m").str.slice(0, 3).replace(_NUMBERS))
    found = {c.name: c.cast(pl.Float64).to_numpy() for c in parts if c.name in _FIELDS}
    half = parts["half"].replace_strict({"am": 0.0, "pm": 12.0}, default=None).to_numpy()
    found["hour"] = np.where(np.isnan(half), found["hour"], found["hour"] % 12 + half)
    return ({"d": np.ones(len(parts))} if "m" in found else {}) | found


def _by_iso(texts: pl.Series) -> np.ndarray:
    """The commonest style, many times faster than through its fields."""
    text = pl.first()
    whole = pl.when(text.str.len_bytes() > 10).then(text).otherwise(text + " 00:00:00")
    whole = whole.str.strip_suffix("Z").str.replace("T", " ", literal=True)
    moment = whole.str.to_datetime(
        "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False
    )
    since = pl.when(text.str.contains(_ISO)).then(moment.cast(pl.Int64).cast(pl.Float64))
    return texts.to_frame().select(since).to_series().to_numpy() / DAY


def _by_pattern(texts: pl.Series, pattern: str) -> np.ndarray:
    days = np.full(len(texts), np.nan)
    for i, text in enumerate(texts):
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, pattern)
            days[i] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6 / DAY
    return days
