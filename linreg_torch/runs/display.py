"""A result as plain text. It is never markup, and our own part of it is ASCII."""

from collections.abc import Mapping
from typing import Any

from linreg_torch.data.features import shown_name
from linreg_torch.data.rows import INTERCEPT
from linreg_torch.report.tables import aligned, metric_cells
from linreg_torch.runs.saved import SavedModel
from linreg_torch.solvers.net import Net
from linreg_torch.wording import counted, figure, listing, printable

MOST_TERMS_SHOWN = 40


def describe(result: Mapping[str, Any], model: SavedModel | None) -> str:
    """The equation, the metrics, and how they came about."""
    if model is None:
        return ""
    scored = {part: scores for part, scores in result["metrics"].items() if scores}
    rows = result["rows"]
    if isinstance(model.predictor, Net):
        lines = {f"line, {part}": part for part in scored}
        scored |= {name: result["baseline"]["metrics"][part] for name, part in lines.items()}
        rows = rows | {name: rows[part] for name, part in lines.items()}
    metrics = aligned(metric_cells(scored, rows, model.has_intercept))
    top, how = "\n".join(heading(result, model)), "\n".join(method(result, model))
    return printable("\n\n".join([top, metrics, how, *net_verdict(result, model)]))


def heading(
    result: Mapping[str, Any], model: SavedModel, most: int = MOST_TERMS_SHOWN
) -> list[str]:
    training = result["training"]
    if not isinstance(model.predictor, Net):
        return _equation(model, result["true_coefficients"], bool(training["l1"]), most)
    return [
        f"{_target(model)} = a {training['activation']} net, "
        f"{' -> '.join(map(str, model.predictor.widths))}, with {training['weights']:,} weights"
    ]


def method(result: Mapping[str, Any], model: SavedModel) -> list[str]:
    return [*_objective(result, model), *_training(result)]


def net_verdict(result: Mapping[str, Any], model: SavedModel) -> list[str]:
    baseline = result["baseline"]
    return [baseline["message"] + " Both are in logs." * model.log_target] if baseline else []


def _target(model: SavedModel) -> str:
    return shown_name(model.target, model.log_target)


def _equation(
    model: SavedModel, truth: Mapping[str, float] | None, is_sparse: bool, most: int
) -> list[str]:
    assert model.words
    terms = {
        term: value
        for term, value in model.words.values.items()
        if value is not None and (value or not is_sparse)
    }
    lines = []
    for term, value in list(terms.items())[:most]:
        line = f"  {'-' if value < 0 else '+'} {figure(abs(value))}"
        line += "" if term == INTERCEPT else f" * {term}"
        lines.append(f"{line:<24}  (true: {truth[term]:g})" if truth and term in truth else line)
    if len(terms) > most:
        lines.append(f"  + {len(terms) - most:,} more terms, all in result.json")
    first, *rest = lines or ["  + 0"]
    return [f"{_target(model)} =", first.replace("  + ", "    ", 1), *rest]


def _objective(result: Mapping[str, Any], model: SavedModel) -> list[str]:
    """What was minimised, unless it is the plain squared error."""
    training, search, lines = result["training"], result["cross_validation"], []
    for name in (n for n, column in result["columns"].items() if column["used_as"] == "weight"):
        lines.append(f"Rows are weighted by {name}, in the metrics too.")
    if model.log_target:
        lines.append(f"Losses are in logs. Predictions and metrics are of {model.target} itself.")
    if training["loss"] != "mse":
        settings = [
            f" with {key}={training[key]:.6g}"
            for key in ("huber_delta", "quantile")
            if training[key]
        ]
        lines.append(f"The loss is {training['loss']}{''.join(settings)}.")
    if strengths := [f"{key}={training[key]:.6g}" for key in ("l1", "l2") if training[key]]:
        lines.append(f"The penalty is {' '.join(strengths)}.")
    elif search:
        lines.append("The penalty is 0.")
    if search:
        losses = search["loss"]
        weakest = f" The weakest had {figure(losses[-1])}." * (losses[-1] > min(losses))
        lines.append(
            f"Of {len(losses)} strengths, it had the lowest loss in {search['folds']}-fold "
            f"cross-validation: {figure(min(losses))}.{weakest}"
        )
    zeros = [term for term, value in (model.coefficients or {}).items() if value == 0]
    if training["l1"] and zeros:
        terms = counted(len(model.encoder.terms), "term")
        lines.append(f"It sets {len(zeros):,} of {terms} to 0: {listing(zeros)}.")
    return lines


def _training(result: Mapping[str, Any]) -> list[str]:
    training = result["training"]
    if training["solver"] == "exact":
        is_plain = training["loss"] == "mse" and not (training["l1"] or training["l2"])
        return [f"Solved exactly{' by least squares' * is_plain}."]
    has_limit = training["lr_limit"] and training["loss"] == "mse"
    limit = f", stable below {training['lr_limit']:.4g} on a full batch" if has_limit else ""
    length = f"{counted(training['epochs'], 'epoch')} on {training['device']}"
    if training["optimum_gap"] is not None:
        lead = f"{'Converged in' if training['converged'] else 'Stopped after'} {length}, with a "
        lead += f"relative gap of {training['optimum_gap']:.2g} to the optimal loss."
    elif training["kept_epoch"] == training["epochs"]:
        lead = f"Trained for {length}."
    else:
        watched = "validation" if result["metrics"]["validation"] else "training"
        lead = f"Stopped after {length}, and kept epoch {training['kept_epoch']}, "
        lead += f"the best on the {watched} rows."
    lines = [
        lead,
        f"Optimizer {training['optimizer']}, scaling {training['scaling']}, batch size "
        f"{training['batch_size']}, lr {training['lr']:.4g} ({training['schedule']}{limit}).",
    ]
    if (own := training.get("gradient_fn")) and not own["slips"]:
        lines.append(f"The hand-written gradient was {own['name']}, which passed check_gradient.")
    if (difference := training["max_gradient_difference"]) is not None:
        lines.append(f"Hand-written and autograd gradients differed by at most {difference:.2g}.")
    return lines
