"""From what a function returned on each probe to everything that is wrong with it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linreg_torch.checking.slips import Probe, Slip, name_slips

PUZZLING = {"unknown", "wrong_shape", "mixed_up"}  # these name a symptom, not its cause


class Answer(NamedTuple):
    dw: np.ndarray
    db: np.ndarray | None


def diagnose(answers: Sequence[Answer], probes: Sequence[Probe]) -> list[Slip]:
    slips = _in_order(answers, probes)
    if answers[0].db is None or not _is_puzzling(slips):
        return slips
    swapped = _in_order([Answer(np.asarray(db), dw) for dw, db in answers], probes)
    text = "It returns db and then dw. The order is `return dw, db`."
    return (
        slips
        if _is_puzzling(swapped) or "zero" in dict(swapped)
        else [Slip("swapped", text), *swapped]
    )


def _is_puzzling(slips: list[Slip]) -> bool:
    return any(slip.code in PUZZLING for slip in slips)


def _in_order(answers: Sequence[Answer], probes: Sequence[Probe]) -> list[Slip]:
    db = answers[0].db
    dw_slips = _check("dw", [answer.dw for answer in answers], probes, broadcasts=False)
    if not any(db is not None and db.any() for _, db in answers):
        text = (
            f"The bias gradient is forgotten: db is {'missing' if db is None else 'always 0'}. A "
            "prediction moves by 1 for each unit of b, so db is worked out like dw, with 1 for x."
        )
        return [*_about("dw", dw_slips), Slip("forgotten_bias", text)]

    broadcasts = any(slip.code == "broadcasting" for slip in dw_slips)
    db_slips = _check("db", [np.asarray(db, float) for _, db in answers], probes, broadcasts)
    shared = [slip for slip in dw_slips if slip in db_slips]
    dw_only, db_only = ([s for s in slips if s not in shared] for slips in (dw_slips, db_slips))
    lead = [Slip("wrong_bias", "The bias gradient is wrong.")] if db_only else []
    return [*_about("dw and db", shared), *_about("dw", dw_only), *lead, *_about("db", db_only)]


def _check(
    name: str, values: list[np.ndarray], probes: Sequence[Probe], broadcasts: bool
) -> list[Slip]:
    """The slips in one of the two gradients: first in its shape, and then in its numbers."""
    truth, shape = getattr(probes[0], name), values[0].shape
    if not any(value.any() for value in values):
        return [Slip("zero", "{} is always 0.")]
    if not all(np.isfinite(value).all() for value in values):
        return [Slip("not_finite", "{} holds NaN or infinity. Look for a division by 0.")]
    # An axis that grows with the rows has not been added up. Doing so shows what else is wrong.
    per_row = tuple(
        axis
        for axis in range(len(shape))
        if shape[axis] != truth.size
        and all(v.shape[axis:][:1] == p.y.shape for v, p in zip(values, probes, strict=True))
    )
    values = [value.sum(per_row) for value in values]
    wanted = "(d,), like w" if name == "dw" else "a single number, like b"
    n_and_d = f"for n = {len(probes[0].x)} rows and d = {len(probes[0].w)} features"
    misshapen = f"{{}} has shape {shape} {n_and_d}, but it must be {wanted}."
    if any(v.size != getattr(p, name).size for v, p in zip(values, probes, strict=True)):
        return [Slip("wrong_shape", f"Wrong shape: {misshapen}")]

    slips = name_slips(name, [v.ravel() for v in values], probes, broadcasts or bool(per_row))
    if slips is None:
        slips = [_stepped(name, values, probes) or Slip("unknown", _numbers(name, values, probes))]
    if per_row and not (broadcasts or any(slip.code == "broadcasting" for slip in slips)):
        slips.insert(
            0,
            Slip(
                "wrong_shape",
                f"Wrong shape: {misshapen} Add up its rows, and divide by n just once.",
            ),
        )
    elif not per_row and name == "dw" and len(shape) > 1:
        text = f"Transposed shape: {misshapen} Return dw.reshape(-1)."
        slips.insert(0, Slip("transposed", text))
    return slips


def _stepped(name: str, values: list[np.ndarray], probes: Sequence[Probe]) -> Slip | None:
    moves = [getattr(p, name[1]).ravel() - v.ravel() for v, p in zip(values, probes, strict=True)]
    slips = name_slips(name, moves, probes, spare_n=False)
    if slips is None or "wrong_sign" in dict(slips):  # w plus the gradient is a penalty, not a step
        return None
    text = "A step has been taken already in {}. Return the gradient, not w - lr * dw."
    return Slip("took_a_step", text)


def _numbers(name: str, values: list[np.ndarray], probes: Sequence[Probe]) -> str:
    """Both gradients, on the table where they differ most."""
    cases = [(v.ravel(), getattr(p, name), p) for v, p in zip(values, probes, strict=True)]
    value, truth, probe = max(cases, key=lambda case: np.abs(case[0] - case[1]).max())
    given, right = (np.array2string(a.ravel(), precision=5, threshold=8) for a in (value, truth))
    return (
        f"The checker cannot tell which slip is in {name}. On {len(probe.x)} made-up rows:\n"
        f"  yours     {given}\n  autograd  {right}"
    )


def _about(names: str, slips: list[Slip]) -> list[Slip]:
    return [Slip(code, text.replace("{}", names)) for code, text in slips]
