import json

import numpy as np
import pytest
import safetensors.numpy

import linreg_torch
from linreg_torch import InputError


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


def test_training_with_decimal_commas_is_remembered(write):
    model = linreg_torch.fit(write("x;y\n1.000,5;1\n2.000,5;2\n"), "y").model
    assert model.predict(write("x;z\n1500,5;0\n")) == pytest.approx([1.5])
    with pytest.raises(InputError, match="decimals or for thousands"):
        model.predict(write("x;z\n1.500;0\n"))


def test_unusable_files_and_rows_are_explained(homes, write):
    model = linreg_torch.fit(homes, "price", out=False).model
    newer = safetensors.numpy.save({}, {"linreg_torch": json.dumps({"format": 2})})
    foreign = safetensors.numpy.save({"w": np.ones(1)})
    for content, message in [
        (model.to_bytes()[:-9], "is damaged"),
        (foreign, "not a linreg_torch model"),
        (newer, "format 2.* Upgrade"),
    ]:
        with pytest.raises(InputError, match=message):
            linreg_torch.load(write(content, "model.safetensors"))
    with pytest.raises(InputError, match="no column 'year'"):
        model.predict({"area": 1, "town": "Avon"})
    with pytest.raises(InputError, match="matched by name"):
        model.predict(np.ones((2, 3)))
