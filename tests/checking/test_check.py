from itertools import combinations

import numpy as np
import pytest
import torch

from linreg_torch import check_gradient


def matrix(x, y, w, b):
    error = x @ w + b - y
    return 2 * x.T @ error / len(x), 2 * error.mean()


def numpy_functions(x, y, w, b):
    error = np.dot(x, w) + b - y
    return 2 * np.mean(x * error[:, np.newaxis], axis=0), float(2 * np.sum(error) / y.size)


def torch_functions(x, y, w, b):
    error = torch.mv(x, w) + b - y
    return 2 * (x * error.unsqueeze(1)).mean(dim=0), 2 * torch.mean(error, 0, keepdim=True)


def loops(x, y, w, b):
    dw, db = [0.0] * len(w), 0.0
    for row, target in zip(x, y, strict=True):
        error = sum(row[j] * w[j] for j in range(len(w))) + b - target
        dw = [dw[j] + 2 * error * row[j] / len(x) for j in range(len(w))]
        db += 2 * error / len(x)
    return dw, db


def columns(x, y, w, b):
    residual = y.reshape(-1, 1) - (x @ w.reshape(-1, 1) + b)
    return (-2 / len(x) * x.T @ residual).squeeze(), -2 * residual.mean()


def by_autograd(x, y, w, b):
    w.requires_grad_(), b.requires_grad_()
    ((x @ w + b - y) ** 2).mean().backward()
    return w.grad, b.grad


def float32_only(x, y, w, b):
    ones = torch.cat([x, torch.ones(len(x), 1)], dim=1)
    error = x @ w + b - y
    return (2 * error @ ones / len(x))[:-1], 2 * (torch.ones(len(x)) @ error) / len(x)


def finite_differences(x, y, w, b):
    def loss(w, b):
        return np.mean((x @ w + b - y) ** 2)

    steps = np.eye(len(w)) * 0.01
    dw = [(loss(w + step, b) - loss(w - step, b)) / 0.02 for step in steps]
    return np.array(dw), (loss(w, b + 0.01) - loss(w, b - 0.01)) / 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_features", [1, 3, 11])
@pytest.mark.parametrize(
    "fn",
    [
        matrix,
        numpy_functions,
        torch_functions,
        loops,
        columns,
        by_autograd,
        float32_only,
        finite_differences,
    ],
)
def test_correct_code_passes_in_any_style(fn, n_features):
    with torch.no_grad():
        check = check_gradient(fn, n_features)
    assert check.ok and check and check.message.startswith("Correct")


def written_with(slips, library, spelling=0):
    """The gradient, as a learner who made `slips` would write it."""
    totals = []

    def grad(x, y, w, b):
        prediction = library.matmul(x, w) + (0 if "bias_left_out" in slips else b)
        if "broadcasting" in slips and spelling == 1:
            y = y.reshape(-1, 1)
        elif "broadcasting" in slips:
            prediction = prediction.reshape(-1, 1)
        error = y - prediction if "wrong_sign" in slips else prediction - y
        slope = error if "missing_factor_2" in slips else 2 * error
        reduce = library.sum if "sum_for_mean" in slips else library.mean
        dw = library.stack(
            [reduce(slope.T * column if slope.ndim > 1 else slope * column) for column in x.T]
        )
        db = reduce(slope * x[:, 0]) if "wrong_bias" in slips else reduce(slope)
        if "broadcasting" in slips and spelling == 2:  # the (d, n) product is returned as it is
            dw = x.T @ slope / (1 if "sum_for_mean" in slips else len(x))
        if "state" in slips:
            totals.append(dw)
            dw = sum(totals)
        return dw[None] if "transposed" in slips else dw, 0 if "forgotten_bias" in slips else db

    return grad


WORDS = {
    "wrong_sign": "Wrong sign",
    "missing_factor_2": "Missing factor 2",
    "sum_for_mean": "sum in place of a mean",
    "broadcasting": "(n, 1) met (n,)",
    "forgotten_bias": "bias gradient is forgotten",
    "wrong_bias": "bias gradient is wrong",
    "transposed": "Transposed shape",
    "state": "State is kept between calls",
}
MIXES = [
    set(mix)
    for size in (1, 2, 3)
    for mix in combinations(WORDS, size)
    if not {"forgotten_bias", "wrong_bias"} <= set(mix)
]


@pytest.mark.parametrize("library", [torch, np])
def test_every_slip_is_named_alone_and_in_twos_and_threes_and_no_other(library):
    for slips in MIXES:
        check = check_gradient(written_with(slips, library))
        assert not check.ok and set(check.slips) - {"unknown"} == slips, check.message
        assert {code for code, words in WORDS.items() if words in check.message} == slips


@pytest.mark.parametrize("spelling", [1, 2])
@pytest.mark.parametrize("n_features", [1, 2, 3])
@pytest.mark.parametrize(
    "other", ["broadcasting", "wrong_sign", "missing_factor_2", "sum_for_mean"]
)
def test_broadcasting_however_it_is_spelled(other, n_features, spelling):
    slips = {"broadcasting", other}
    assert set(check_gradient(written_with(slips, torch, spelling), n_features).slips) == slips


def scaled(dw_factor, db_factor):
    def grad(x, y, w, b):
        dw, db = matrix(x, y, w, b)
        return dw * dw_factor(*x.shape), db * db_factor(*x.shape)

    return grad


def changes_y(x, y, w, b):
    y -= x @ w + b
    return -2 * x.T @ y / len(x), -2 * y.mean()


def one_column(x, y, w, b):
    error = w * x[:, 0] + b - y
    return 2 * (error * x[:, 0]).mean(), 2 * error.mean()


def remembers(x, y, w, b, first={}):  # noqa: B006
    return first.setdefault("answer", matrix(x, y, w, b))


def error(x, y, w, b):
    return x @ w + b - y


def one(n, d):
    return 1


@pytest.mark.parametrize(
    ("fn", "slips", "words"),
    [
        (
            lambda *a: (2 * a[0] @ error(*a) / len(a[0]), 2 * error(*a).mean()),
            "transposed",
            "x.T @ error",
        ),
        (
            lambda *a: (-a[0] @ error(*a) / len(a[0]), 2 * error(*a).mean()),
            "transposed wrong_sign missing_factor_2",
            "in dw.",
        ),
        (lambda x, y, w, b: matrix(x.T, y, w, b), "mixed_up", "mixed up"),
        (lambda *a: (matrix(*a)[0][:, None], matrix(*a)[1]), "transposed", "(3, 1)"),
        (
            lambda *a: (2 * (a[0] * error(*a)).mean(0), matrix(*a)[1]),
            "broadcasting",
            "error[:, None]",
        ),
        (
            lambda *a: (2 * a[0] * error(*a)[:, None], matrix(*a)[1]),
            "wrong_shape",
            "Add up its rows",
        ),
        (lambda *a: (matrix(*a)[0], 2 * error(*a)), "wrong_bias wrong_shape", "db has shape (11,)"),
        (
            lambda *a: (matrix(*a)[0].mean(), matrix(*a)[1]),
            "one_feature wrong_shape",
            "not for several",
        ),
        (lambda *a: matrix(*a)[0], "forgotten_bias", "missing"),
        (lambda *a: matrix(*a)[::-1], "swapped", "return dw, db"),
        (lambda *a: (*matrix(*a), 1.0), "bad_answer", "3 values"),
        (lambda *a: None, "bad_answer", "returns nothing"),
        (lambda *a: (..., ...), "bad_answer", "not a number"),
        (lambda x, y, w, b: (0 * w, 0), "zero forgotten_bias", "always 0"),
        (lambda x, y, w, b: matrix(x, y, w, 0), "bias_left_out", "x @ w + b"),
        (lambda x, y, w: 1, "failed", "fn(x, y, w, b)"),
        (lambda x, y, w, b: np.mean(x) / int(0 * len(x)) + {}["key"], "failed", "KeyError"),
        (scaled(one, lambda n, d: -1), "wrong_bias wrong_sign", "sign in db"),
        (scaled(one, lambda n, d: n / 2), "wrong_bias sum_for_mean missing_factor_2", "2 in db"),
        (scaled(lambda n, d: 0.01, one), "wrong_constant", "0.01 times"),
        (scaled(lambda n, d: n / d, one), "wrong_divisor", "number of features"),
        (scaled(lambda n, d: n / 32, one), "wrong_divisor", "a fixed 32"),
        (scaled(lambda n, d: 1 / n, one), "wrong_divisor", "twice"),
        (scaled(lambda n, d: n / (n - 1), one), "wrong_divisor", "n - 1"),
        (scaled(lambda n, d: np.nan, one), "not_finite", "NaN"),
        (scaled(lambda n, d: np.inf, lambda n, d: np.inf), "not_finite", "dw and db"),
        (one_column, "one_feature", "use x @ w"),
        (lambda w, b, x, y: matrix(x, y, w, b), "argument_order", "It takes (w, b, x, y)"),
        (lambda x, y, w, b: matrix(x, y, w, -b), "bias_sign", "brackets"),
        (lambda x, y, w, b: matrix(x[-1:], y[-1:], w, b), "last_row_only sum_for_mean", "+="),
        (
            lambda x, y, w, b: matrix(x, -abs(error(x, y, w, b)), 0 * w, 0),
            "not_the_slope",
            "positive",
        ),
        (
            lambda x, y, w, b: (w - matrix(x, y, w, b)[0] / 10, b - matrix(x, y, w, b)[1] / 10),
            "took_a_step",
            "dw and db",
        ),
        (lambda x, y, w, b: (torch.mv(x, w), np.mean(y)), "failed", "keep to one"),
        (lambda x, y, w, b: {"dw": w, "db": b}, "bad_answer", "is a dict"),
        (changes_y, "state", "argument y in place"),
        (remembers, "state", "every input gave one result"),
    ],
)
def test_other_mistakes(fn, slips, words):
    check = check_gradient(fn)
    assert check.slips == tuple(slips.split()) and words in check.message


def test_a_swap_is_seen_when_both_gradients_are_single_numbers():
    assert check_gradient(lambda *a: one_column(*a)[::-1], 1).slips == ("swapped",)


def test_when_it_cannot_tell_it_says_so_and_shows_both_gradients():
    seen = []

    def ridge(x, y, w, b):
        dw, db = matrix(x, y, w, b)
        seen.extend([(dw, dw + w)] if len(w) > 1 else [])  # it is also tried on one feature
        return dw + w, db

    message = check_gradient(ridge).message
    assert "cannot tell" in message
    worst = max(seen, key=lambda pair: float(abs(pair[1] - pair[0]).max()))
    for line, values in zip(message.splitlines()[:0:-1], worst, strict=True):
        shown = line.partition("[")[2].rstrip("]").split()
        assert list(map(float, shown)) == pytest.approx(values.tolist(), abs=1e-5)
