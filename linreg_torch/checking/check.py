"""Check a learner's gradient of the MSE against autograd, and name the mistake."""

import inspect
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from linreg_torch.checking.calling import BadAnswer, Convention, call, forms
from linreg_torch.checking.diagnosis import PUZZLING, Answer, diagnose
from linreg_torch.checking.loading import Function, failing_line, failure, file_of, load_function
from linreg_torch.checking.slips import Probe, Slip, agree
from linreg_torch.errors import require_count
from linreg_torch.gradients import autograd_backward
from linreg_torch.losses import MSE
from linreg_torch.solvers.line import Line

# Several counts tell a factor of n from a fixed one, and none is so small that two slips cancel.
ROW_COUNTS = (11, 17, 29)
STATE_ADVICE = "Work the gradient out afresh from the arguments in each call."


@dataclass(frozen=True)
class GradientCheck:
    """True if the gradient is right. `slips` holds a code for each mistake in `message`."""

    message: str
    slips: tuple[str, ...]
    form: Convention = field(compare=False)  # in which the function took its arguments

    @property
    def ok(self) -> bool:
        return not self.slips

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.message


def check_gradient(
    fn: Function | str, n_features: int = 3, dtype: torch.dtype = torch.float64
) -> GradientCheck:
    """Check `fn(x, y, w, b) -> (dw, db)`, the gradient of `mean((x @ w + b - y) ** 2)`.

    `x` is `(n, d)`, `y` is `(n,)`, `w` is `(d,)` and `b` is a scalar. They are torch tensors, or
    NumPy arrays if `fn` is written for those. `fn` may also be given as `"my.py:grad"`.
    """
    require_count("n_features", n_features)
    function = load_function(fn)
    probes = [_probe(n + (n == n_features), n_features) for n in ROW_COUNTS]
    trials = []
    for form in forms(dtype):
        trials.append(trial := _Trial(function, form))
        trial.run(probes)
        if not trial.slips and not trial.warned:
            break
    best = min(trials, key=_Trial.rank)
    if not best.slips:
        message = f"Correct: dw and db match autograd on {len(probes)} made-up tables."
        return GradientCheck(message, (), best.form)
    slips = _misordered(function) or best.slips
    if best.rank()[0] > 1 and n_features > 1 and check_gradient(function, 1, dtype):
        text = "It is right for one feature, but not for several. With several, use x @ w."
        slips = [Slip("one_feature", text), *(slip for slip in slips if slip.code != "mixed_up")]
    codes = tuple(dict.fromkeys(code for code, _ in slips))
    return GradientCheck("\n".join(text for _, text in slips), codes, best.form)


def _misordered(function: Function) -> list[Slip]:
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    names = [name.lower() for name in parameters][:4]
    if sorted(names) != sorted("xywb") or names == list("xywb"):
        return []
    text = f"It takes ({', '.join(names)}), but it is called as fn(x, y, w, b)."
    return [Slip("argument_order", text)]


@dataclass
class _Trial:
    """The function, tried with its arguments in one form."""

    function: Function
    form: Convention
    slips: list[Slip] = field(default_factory=list)
    warned: bool = False  # NumPy does, when it is handed tensors
    lines_run: int = 0  # before it failed

    def rank(self) -> tuple[int, bool, int]:
        """The form that the function was written for gets furthest."""
        codes = {code for code, _ in self.slips}
        stage = 3 if "failed" in codes else 2 if codes & PUZZLING else 1 if codes else 0
        return stage, self.warned, -self.lines_run

    def run(self, probes: Sequence[Probe]) -> None:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                self.slips = self._examine(probes)
            except BadAnswer as error:
                self.slips = [Slip("bad_answer", str(error))]
            except Exception as error:
                self.slips = self._examine_square(error) or self._failed(error, probes[0])
        self.warned = bool(caught)

    def _examine(self, probes: Sequence[Probe]) -> list[Slip]:
        changed: list[str] = []
        repeats = [[self._answer(probe, changed) for _ in range(3)] for probe in probes]
        answers, slips = [first for first, *_ in repeats], []
        if changed:
            names = " and ".join(dict.fromkeys(changed))
            text = (
                f"State is kept between calls: it changes its argument {names} in place. Here it "
                "gets a copy, but in a loop of your own the next call would see the change."
            )
            slips.append(Slip("state", text))
        if not all(_same(first, later) for first, *rest in repeats for later in rest):
            text = "State is kept between calls: the same input gave different results."
            slips.append(Slip("state", f"{text} {STATE_ADVICE}"))
            # Behind a running total, the gradient itself can still be checked.
            if not all(_same(_added(a, b), _added(b, c)) for a, b, c in repeats):
                return slips
            answers = [_added(a, b) for a, b, _ in repeats]
        elif 0 < np.abs(answers[0].dw).sum() < np.inf and all(
            _same(answers[0], other) for other in answers[1:]
        ):
            text = "State is kept between calls, or globals are used: every input gave one result."
            return [Slip("state", f"{text} {STATE_ADVICE}")]
        return slips + diagnose(answers, probes)

    def _examine_square(self, error: Exception) -> list[Slip]:
        """With as many features as rows, code that mixes the two up runs, and can be read."""
        try:
            slips = self._examine([_probe(n, n) for n in ROW_COUNTS])
        except Exception:
            return []
        if {code for code, _ in slips} & {"transposed", "misaligned"}:
            return [Slip(code.replace("misaligned", "broadcasting"), text) for code, text in slips]
        text = (
            "It runs only if x has as many rows as features, so the two are mixed up. Look for a "
            "transposed shape (x for x.T), for * in place of @, or for (n, 1) broadcasting against "
            f"(n,). {failure(error, file_of(self.function))}"
        )
        return [Slip("mixed_up", text)]

    def _failed(self, error: Exception, probe: Probe) -> list[Slip]:
        file = file_of(self.function)
        self.lines_run = getattr(failing_line(error, file), "lineno", 0)
        text = (
            f"It does not run. {failure(error, file)} It was called as fn(x, y, w, b), in "
            f"{self.form.library}, with x {probe.x.shape}, y {probe.y.shape}, w {probe.w.shape} "
            "and a scalar b."
        )
        names = set(getattr(getattr(self.function, "__code__", None), "co_names", ()))
        if "torch" in names and names & {"np", "numpy"}:
            text += " It uses both torch and NumPy: keep to one."
        return [Slip("failed", text)]

    def _answer(self, probe: Probe, changed: list[str]) -> Answer:
        arguments = self.form.arguments([torch.from_numpy(array) for array in probe[:4]])
        dw, db = call(self.function, arguments)
        for name, after, before in zip("xywb", arguments, probe, strict=False):
            changed += [] if agree(np.ravel(after.tolist()), before.ravel()) else [name]
        return Answer(dw.double().numpy(), None if db is None else db.double().numpy())


def _probe(n: int, d: int) -> Probe:
    """Nothing here has a mean of 0, behind which a slip could hide."""
    random = np.random.default_rng([n, d])
    x, y = random.normal(0.5, 1, (n, d)), random.normal(-2, 1.5, n)
    y[::4] += 7  # so that errors of both signs occur
    w, b = random.uniform(0.5, 1.5, d) / d, np.array(random.uniform(0.5, 1.5))
    model = Line(w[None], b[None]).module(bias=True)
    with torch.enable_grad():
        autograd_backward(model, MSE(), torch.from_numpy(x), torch.from_numpy(y))
    dw, db = (np.ravel(parameter.grad.tolist()) for parameter in model.parameters())  # type: ignore[union-attr]
    return Probe(x, y, w, b, dw, db)


def _same(first: Answer, second: Answer) -> bool:
    return all(_equal(a, b) for a, b in zip(first, second, strict=True))


def _equal(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    if a is None or b is None:
        return a is b
    return a.shape == b.shape and (np.array_equal(a, b, equal_nan=True) or agree(a, b))


def _added(earlier: Answer, later: Answer) -> Answer:
    """What a call added to each running total. A gradient that is no total stays as it is."""
    dw, db = (
        b if a is None or b is None or a.shape != b.shape or _equal(a, b) else np.asarray(b - a)
        for a, b in zip(earlier, later, strict=True)
    )
    return Answer(np.asarray(dw), db)
