"""A result as plain text. It is never markup, and our own part of it is ASCII."""

from collections.abc import Mapping
from typing import Any

from linreg_torch.data.encoding import NumberFeature
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.errors import counted, printable
from linreg_torch.runs.saved import SavedModel

MOST_TERMS_SHOWN = 40
ROUNDING = 1e-13  # a term this much smaller than the largest is shown as 0


def describe(result: Mapping[str, Any], model: SavedModel | None) -> str:
    if model is None:
        return ""
    scored = {part: scores for part, scores in result["metrics"].items() if scores}
    metrics = metrics_table(scored, result["rows"], model.has_intercept)
    parts = [equation(model, result["true_coefficients"]), metrics, _training(result["training"])]
    return printable("\n\n".join(parts))


def equation(model: SavedModel, truth: Mapping[str, float] | None) -> str:
    reach = {
        feature.name: max(abs(feature.low), abs(feature.high))
        for feature in model.encoder.features
        if isinstance(feature, NumberFeature)
    }
    terms = {INTERCEPT: model.intercept} if model.has_intercept else {}
    terms |= {term: value for term, value in model.coefficients.items() if value is not None}
    sizes = {term: abs(value) * reach.get(term, 1) for term, value in terms.items()}
    least = ROUNDING * max(sizes.values(), default=0)

    lines = []
    for term, value in list(terms.items())[:MOST_TERMS_SHOWN]:
        value = value if sizes[term] > least else 0.0
        line = f"  {'-' if value < 0 else '+'} {_figure(abs(value))}"
        line += "" if term == INTERCEPT else f" * {term}"
        lines.append(f"{line:<24}  (true: {truth[term]:g})" if truth and term in truth else line)
    if len(terms) > MOST_TERMS_SHOWN:
        lines.append(f"  + {len(terms) - MOST_TERMS_SHOWN:,} more terms, all in result.json")
    first, *rest = lines or ["  + 0"]
    return "\n".join([f"{model.target} =", first.replace("+", " ", 1), *rest])


def metrics_table(
    metrics: Mapping[str, Mapping[str, float | None]], rows: Mapping[str, int], centred: bool
) -> str:
    table = [["", "rows", "MSE", "RMSE", "MAE", "R2" if centred else "R2 (about 0)"]]
    for part, scores in metrics.items():
        r2 = "undefined" if scores["r2"] is None else f"{scores['r2']:.4f}"
        errors = (_figure(scores[name] or 0) for name in ("mse", "rmse", "mae"))
        table.append([part, f"{rows[part]:,}", *errors, r2])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    )


def _training(training: Mapping[str, Any]) -> str:
    if training["solver"] == "exact":
        return "Solved exactly by least squares."
    limit = (
        f", stable below {training['lr_limit']:.4g} on a full batch" if training["lr_limit"] else ""
    )
    verdict = "Converged in" if training["converged"] else "Stopped after"
    lines = [
        f"{verdict} {counted(training['epochs'], 'epoch')} on {training['device']}, with a "
        f"relative gap of {training['optimum_gap']:.2g} to the optimal loss.",
        f"Optimizer {training['optimizer']}, scaling {training['scaling']}, batch size "
        f"{training['batch_size']}, lr {training['lr']:.4g} ({training['schedule']}{limit}).",
    ]
    if (difference := training["max_gradient_difference"]) is not None:
        lines.append(f"Hand-written and autograd gradients differed by at most {difference:.2g}.")
    return "\n".join(lines)


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.6g}"
