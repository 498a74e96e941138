"""The charts of how a model was found: its loss curves, its penalty's path, and a replay."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linreg_torch.fitting.history import History
from linreg_torch.report.drawing import BLUE, GREY, ORANGE, Chart, Curve
from linreg_torch.stats.landscape import Landscape
from linreg_torch.wording import figure

LOSS_RANGE = (1e-60, 1e60)  # what a logarithmic axis still labels well
MOST_EPOCHS, MOST_FRAMES = 1000, 1001
MOST_PATHS, NAMED_PATHS = 60, 6
PATH_COLOURS = (BLUE, ORANGE, "#15803d", "#b91c1c", "#7e22ce", "black")
OFF_THE_PAGE = 1e4  # widths of a chart; a browser cannot draw much further


def loss_curves(history: History) -> Chart:
    steps = _some(history.epochs, MOST_EPOCHS)
    curves = []
    for (name, copy), dashes in zip(history.copies.items(), ("-", ":"), strict=False):
        for part, losses in (("train", copy.train_loss), ("validation", copy.validation_loss)):
            colour = {"-": (BLUE, ORANGE), ":": ("black", GREY)}[dashes][part != "train"]
            if losses:
                values = np.nan_to_num(np.array(losses)[steps], nan=np.inf).clip(*LOSS_RANGE)
                curves.append(Curve(steps + 1, values, f"{name}, {part}", colour, dashes))
    caption = "The loss after each epoch."
    if history.diverged:
        caption += " It grows where it should fall."
    elif len(history.copies) > 1:
        caption += " If both gradients are right, their curves lie on top of each other."
    values = np.concatenate([curve.y for curve in curves])
    log = "y" * bool(values.max() > 30 * values.min())
    return Chart("Loss curves", caption, ("epoch", "loss"), curves=curves, log=log)


def path_chart(
    penalty: str, strengths: np.ndarray, effects: Mapping[str, np.ndarray], chosen: float, note: str
) -> Chart:
    """`effects` are the coefficients times their columns' standard deviations."""
    order = sorted(effects, key=lambda term: -np.abs(effects[term]).max())[:MOST_PATHS]
    curves = [Curve(strengths, effects[term], "", "#cbd0d8") for term in order[NAMED_PATHS:]]
    curves += [
        Curve(strengths, effects[term], term, colour)
        for term, colour in zip(order, PATH_COLOURS, strict=False)
    ]
    caption = f"The coefficients at each strength. The dashed line is at {penalty}={chosen:.4g}."
    caption += f" The {MOST_PATHS} largest are shown." * (len(effects) > MOST_PATHS)
    labels = (penalty, "coefficient per standard deviation")
    return Chart(
        "Penalty path", caption + note, labels, curves=curves, upright=chosen or None, log="x"
    )


class Replay(NamedTuple):
    """Two charts, and for each step where the line and its dot lie on them, from 0 to 1."""

    rows: Chart
    contours: Chart
    frames: list[dict[str, Any]]

    @property
    def last_in_view(self) -> int:
        """A diverging run ends far outside the picture."""
        in_view = [0 <= min(frame["dot"]) <= max(frame["dot"]) <= 1 for frame in self.frames]
        return max(i for i, is_in_view in enumerate(in_view) if is_in_view or not i)


def replay(rows: Chart, land: Landscape, steps: np.ndarray, height: str) -> Replay:
    """`steps` has the number, slope, intercept and loss of each step that was recorded."""
    assert rows.points
    x, y = rows.points
    start = steps[0, 2] + steps[0, 1] * np.array([x.min(), x.max()])
    near_start = start[np.abs(start - y.mean()) < 5 * np.ptp(y)]
    window = np.array([_padded(x), _padded(np.r_[y, near_start])])
    path = _shares(land.path, land.window).clip(-OFF_THE_PAGE, OFF_THE_PAGE)
    frames = []
    for i in _some(len(steps), MOST_FRAMES):
        step, slope, intercept, loss = steps[i]
        ends = _shares(np.c_[window[0], intercept + slope * window[0]], window)[:, 1]
        ends /= max(1, np.abs(ends).max() / OFF_THE_PAGE)
        text = f"Step {step:,.0f}: slope {figure(slope, 4)}, intercept {figure(intercept, 4)}"
        places = {"line": ends.round(4).tolist(), "dot": path[i].round(4).tolist()}
        frames.append(places | {"text": f"{text}, loss {figure(loss, 4)}"})
    contours = Chart(
        "The loss contours",
        "Each ring joins lines of equal loss.",
        ("slope", height),
        marks=[(land.best[0], land.best[1], "best")],
        contours=(land.slope, land.height, land.loss, land.levels),
        window=land.window,
    )
    return Replay(replace(rows, window=window), contours, frames)


def _padded(values: np.ndarray) -> tuple[float, float]:
    margin = 0.06 * np.ptp(values) or 0.1 * abs(values[0]) or 1.0
    return values.min() - margin, values.max() + margin


def _shares(points: np.ndarray, window: np.ndarray) -> np.ndarray:
    return (points - window[:, 0]) / np.ptp(window, axis=1)


def _some(count: int, most: int) -> np.ndarray:
    """Evenly spaced, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
