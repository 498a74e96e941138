import json

import numpy as np
import pytest
import safetensors.numpy

import linreg_torch
from linreg_torch import InputError
from linreg_torch.runs.model_file import to_bytes


def test_a_loaded_model_predicts_the_same_bits_in_any_arrangement(homes):
    run = linreg_torch.fit(homes, "price")
    model, expected = linreg_torch.load(run.folder), run.predict(homes)
    rearranged = {"extra": np.ones(300)} | {f" {k.upper()}": v for k, v in reversed(homes.items())}
    rows = [{name: column[i] for name, column in homes.items()} for i in range(20)]
    np.testing.assert_array_equal(model.predict(rearranged), expected)
    np.testing.assert_array_equal([model.predict(row)[0] for row in rows], expected[:20])
    np.testing.assert_allclose(model.module(model.encode(homes)).detach()[:, 0], expected)
    np.testing.assert_allclose(run.residuals, homes["price"] - expected)
    assert model.coefficients == run.coefficients


def test_format_1_always_loads(root):
    model = linreg_torch.load(root / "tests/fixtures/format_1.safetensors")
    assert model.coefficients == pytest.approx({"x": 2, "kind=b": 10, "twice": None})
    rows = {"x": [2, 9, -200, 2], "kind": ["a", "b", "a", "z"], "twice": [4, 18, 5, 5]}
    assert model.predict(rows) == pytest.approx([5, 29, 6, 10])
    kinds = [[part.partition(":")[0] for part in note.split("; ")] for note in model.notes(rows)]
    assert kinds == [
        [""],
        ["extrapolation", "extrapolation"],
        ["imputed"],
        ["unseen level", "breaks a dependency between columns that held in training"],
    ]


def test_format_2_always_loads(root):
    """The file holds relu(x - 1) + 2 * relu(1 - x) + 3, with weights set by hand."""
    model = linreg_torch.load(root / "tests/fixtures/format_2.safetensors")
    assert model.predict({"x": [0, 1, 4]}).tolist() == [5, 3, 6]
    assert model.coefficients is None and model.intercept is None


def test_format_3_always_loads(root):
    model = linreg_torch.load(root / "tests/fixtures/format_3.safetensors")
    truth = {"log(x)": 2, "log(x)^2": -0.5, "z": 0.25, "z^2": 0, "kind=b": 3, "z:kind=b": -0.125}
    assert model.coefficients == pytest.approx(truth) and model.intercept == pytest.approx(1)
    predictions = model.predict({"x": [np.e, 1], "z": [8, 8], "kind": ["a", "b"]})
    assert predictions == pytest.approx(np.exp([4.5, 5]))


def test_format_4_always_loads(root, write):
    model = linreg_torch.load(root / "tests/fixtures/format_4.safetensors")
    assert model.coefficients == pytest.approx({"sold": 1, "rate": 2})
    new = write("sold;rate\n02/01/70;1,500%\n")
    assert model.predict(new) == pytest.approx([1 + 1 + 2 * 1.5])


def test_format_5_always_loads(root):
    """The file is of y = 1, 3, 2, 3, 5 on x = 1 to 5, whose squared errors sum to 2.4."""
    model = linreg_torch.load(root / "tests/fixtures/format_5.safetensors")
    assert model.inference.standard_errors["x"] == pytest.approx((2.4 / 3 / 10) ** 0.5)
    reach = 3.182446305 * (2.4 / 3 * (1 + 1 / 5)) ** 0.5
    assert model.interval({"x": 3})[:, 0] == pytest.approx([2.8 - reach, 2.8 + reach])
    assert [finding.code for finding in model.findings] == ["too_few_rows"]


@pytest.mark.parametrize("format", [1, 2, 3, 4])
def test_an_older_model_has_a_summary_and_says_why_it_has_no_intervals(root, format):
    model = linreg_torch.load(root / f"tests/fixtures/format_{format}.safetensors")
    assert "Verdict" not in model.summary() and "Verdict" not in model.summary()._repr_html_()
    with pytest.raises(InputError, match="Train it again"):
        model.bounds(np.zeros((1, 1)), "prediction")


def test_no_changed_bit_of_a_file_changes_its_model_unseen(homes, write):
    content = to_bytes(linreg_torch.fit(homes, "price", out=False).model)
    for place in range(0, len(content), 11):
        damaged = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        try:  # a 17th digit can change and still spell the same number
            assert to_bytes(linreg_torch.load(write(damaged, "model.safetensors"))) == content
        except InputError as error:
            assert "is damaged" in str(error) or "Upgrade" in str(error)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_loaded_net_predicts_as_it_trained(homes, activation, intercept):
    net = {"hidden": [7, 1, 5], "activation": activation, "intercept": intercept}
    run = linreg_torch.train({"data.target": "price", "model": net}, table=homes, dtype="float64")
    model, expected = linreg_torch.load(run.folder), run.predict(homes)
    kept = run.history.validation_loss[run.training["kept_epoch"] - 1]
    assert run.metrics["validation"]["mse"] == pytest.approx(kept, rel=1e-10)
    np.testing.assert_array_equal(model.predict(dict(reversed(homes.items()))), expected)
    np.testing.assert_allclose(model.predict({k: v[9] for k, v in homes.items()}), expected[9])
    np.testing.assert_allclose(model.module(model.encode(homes)).detach()[:, 0], expected)


def test_training_with_decimal_commas_is_remembered(write):
    model = linreg_torch.fit(write("x;y\n1.000,5;1\n2.000,5;2\n"), "y").model
    assert model.predict(write("x;z\n1500,5;0\n")) == pytest.approx([1.5])
    assert model.predict(write("x;z\n1.500;0\n")) == pytest.approx([1.4995])
    for other_style in (write("x,z\n1.500,0\n"), {"x": "1.500"}):
        with pytest.raises(InputError, match="decimals or for thousands"):
            model.predict(other_style)


def test_unusable_files_and_rows_are_explained(homes, write):
    model = linreg_torch.fit(homes, "price", out=False).model
    newer = safetensors.numpy.save({}, {"linreg_torch": json.dumps({"format": 6})})
    foreign = safetensors.numpy.save({"w": np.ones(1)})
    for content, message in [
        (to_bytes(model)[:-9], "is damaged"),
        (foreign, "not a linreg_torch model"),
        (newer, "format 6.* Upgrade"),
    ]:
        with pytest.raises(InputError, match=message):
            linreg_torch.load(write(content, "model.safetensors"))
    with pytest.raises(InputError, match="no column 'year'"):
        model.predict({"area": 1, "town": "Avon"})
    with pytest.raises(InputError, match="matched by name"):
        model.predict(np.ones((2, 3)))


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        ("x,y\n1,2\n3,6\n", 'x\n1\n""\n\n3\n', [2, 4, 4, 6]),
        ("x,y\n1,2\n3,6\n", "x,y\n,\n1,2\n\n,\n3,4\n", [4, 2, 4, 6]),
        ("x,y\n1,2\n3,6\n", "x\n1,5\n2,5\n", [3, 5]),
        ("study hours,y\n1,2\n3,6\n", "study hours\n2\n", [4]),
        ("city,y\nNew York,1\nSan Jose,2\nSan Jose,2\n", "city\nSan Jose\nNew York\n", [2, 1]),
        ("2020,y\n1,2\n3,6\n", "2020,2021\n2,9\n", [4]),
    ],
)
def test_a_file_gets_one_prediction_for_each_of_its_rows(write, training, new, expected):
    model = linreg_torch.fit(write(training), "y", out=False).model
    assert model.predict(write(new)) == pytest.approx(expected)


def test_an_empty_column_does_not_shift_a_file_with_no_header(write):
    model = linreg_torch.fit(write("1,5,51\n2,3,32\n6,9,96\n"), "column_3", out=False).model
    assert model.predict(write(",5,2\n,3,4\n")) == pytest.approx([53, 33])


def test_a_wide_model_makes_a_small_file():
    columns = np.random.default_rng(0).normal(size=(1000, 10))
    model = linreg_torch.fit({f"x{i}": c for i, c in enumerate(columns)}, "x0", out=False).model
    assert len(to_bytes(model)) < 300_000
