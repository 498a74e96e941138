import numpy as np
import polars as pl
import pytest


def make_sales(rows, seed=0):
    """Sorted by its target, with gaps, weights of 0, a date, and a level that only ends it."""
    random = np.random.default_rng(seed)
    area, year = random.uniform(400, 4000, rows), random.integers(1950, 2020, rows)
    town, day = random.choice(["Avon", "Bath, Spa", "Cork"], rows), random.integers(0, 900, rows)
    price = 150 * area + 900 * year + 2e4 * (town == "Cork") + 30 * day - 1.6e6
    frame = pl.DataFrame(
        {
            "area": pl.Series(np.where(random.random(rows) < 0.05, np.nan, area), nan_to_null=True),
            "year": year,
            "town": town,
            "sold": np.datetime64("2020-01-01") + day,
            "weight": random.integers(0, 4, rows),
            "price": price + random.normal(0, 2e4, rows),
        }
    ).sort("price")
    is_late = pl.int_range(rows) > 0.97 * rows
    return frame.with_columns(town=pl.when(is_late).then(pl.lit("Zug")).otherwise("town"))


@pytest.fixture(scope="session")
def sales(tmp_path_factory):
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    make_sales(600).write_csv(path)
    return path


def assert_alike(found, expected, tolerance, where="result"):
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        for key, value in expected.items():
            assert_alike(found[key], value, tolerance, f"{where}.{key}")
    elif isinstance(expected, list | tuple):
        for ours, value in zip(found, expected, strict=True):
            assert_alike(ours, value, tolerance, where)
    elif isinstance(expected, float):
        slack = 1e4 if "p_value" in where else 1  # a tail's probability magnifies any error
        assert found == pytest.approx(expected, slack * tolerance, 1e-30, nan_ok=True), where
    else:
        assert found == expected, where


@pytest.fixture(scope="session")
def same_result():
    """Everything in two results is the same, but for how their rows were held."""

    def same_result(found, expected, tolerance=1e-10, apart=()):
        keys = [key for key in expected if key not in ("streamed", "shares", "fingerprint", *apart)]
        assert_alike(*({key: each[key] for key in keys} for each in (found, expected)), tolerance)

    return same_result
