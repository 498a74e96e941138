"""The charts of a fit and of its residuals, on the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linreg_torch.data.features import NumberFeature, shown_name
from linreg_torch.report.drawing import GREY, RED, Chart, Curve
from linreg_torch.stats.noise import normal_scores
from linreg_torch.stats.scatter import points_to_draw, smooth
from linreg_torch.stats.survey import Survey

CURVE_POINTS = 200

# From values of the one feature to predictions, and the bounds of each kind of interval.
Tracer = Callable[[np.ndarray], tuple[np.ndarray, dict[str, np.ndarray]]]


@dataclass(frozen=True, eq=False)
class ResidualCharts:
    survey: Survey
    target: str
    log_target: bool
    is_least_squares: bool  # so that the survey's influence is this very model's
    marked: dict[int, str]  # rows to single out, with their labels

    def line(self, feature: NumberFeature, x: np.ndarray, trace: Tracer) -> Chart:
        low, high = feature.low, feature.high
        grid = (np.geomspace if feature.log and low > 0 else np.linspace)(low, high, CURVE_POINTS)
        prediction, bounds = trace(grid)
        caption = "The rows and the fitted line."
        if bounds:
            caption += " The dark band should hold the true line, and the light one 95% of rows"
            caption += " of average weight." if self._is_weighted else "."
        y = np.exp(self.survey.y) if self.log_target else self.survey.y
        return replace(
            self.scatter("The fit", caption, (feature.name, self.target), x, y),
            curves=[Curve(grid, prediction)],
            bands=[(grid, ends, f"95% {kind}") for kind, ends in bounds.items()],
            x_is_date=feature.is_date,
        )

    def predicted(self) -> Chart:
        fitted, y = self.survey.fitted, self.survey.y
        caption = "A perfect model would put every row on the diagonal."
        labels = (self._prediction, f"actual {self.name}")
        chart = self.scatter("Predicted against actual", caption, labels, fitted, y)
        ends = [fitted.min(), fitted.max()]
        return replace(chart, curves=[Curve(ends, ends)])

    def residuals(self) -> Chart:
        x, y = self.survey.fitted, self.survey.residual
        caption = "Should be a level band. A bend in the smooth is a missed pattern."
        caption += " Each is times the root of its weight." * self._is_weighted
        chart = self.scatter("Residuals", caption, (self._prediction, "residual"), x, y)
        return replace(chart, curves=[Curve(*smooth(x, y))], level=0)

    def scale_location(self) -> Chart:
        x, y = self.survey.fitted, np.sqrt(np.abs(self._standardised))
        caption = "The smooth should be level. If it climbs, errors grow with the prediction."
        labels = (self._prediction, "root of |standardised residual|")
        return replace(
            self.scatter("Scale-location", caption, labels, x, y), curves=[Curve(*smooth(x, y))]
        )

    def qq(self) -> Chart:
        errors = self._standardised
        order = np.argsort(errors)[: np.isfinite(errors).sum()]  # NaN sorts last
        scores = np.full(len(errors), np.nan)
        scores[order] = normal_scores(self.survey.stands_for[order])
        caption = "Bell-shaped errors follow the line. Ends that peel away are heavy tails or skew."
        labels = ("normal quantile", "standardised residual")
        ends = scores[np.r_[order[:1], order[-1:]]]
        chart = self.scatter("Normal Q-Q", caption, labels, scores, errors)
        return replace(chart, curves=[Curve(ends, ends)])

    def leverage(self) -> Chart:
        influence = self.survey.influence
        assert influence
        x, y = influence.leverage, np.where(np.isnan(influence.room), 0, influence.standardised)
        caption = (
            f"The largest Cook's distance is {np.nan_to_num(influence.cooks_distance).max():.2g}."
        )
        caption += " A row of leverage 1 is drawn at 0." * bool(np.isnan(influence.room).any())
        caption += " This is least squares on the same terms." * (not self.is_least_squares)
        right, top = 1.08 * x.max() or 1.0, 1.15 * max(np.abs(y).max(), 2)
        grid, curves = np.linspace(0, min(right, 1), CURVE_POINTS)[1:], []
        for distance, colour in ((0.5, GREY), (1, RED)):
            edge = np.sqrt(distance * influence.size * (1 - grid) / grid)
            if edge[-1] < top:
                curves += [Curve(grid, side * edge, "", colour, "--") for side in (1, -1)]
        caption += " Rows past 0.5 (grey) or 1 (red) move the line much." * bool(curves)
        labels = ("leverage", "standardised residual")
        chart = self.scatter("Leverage and Cook's distance", caption, labels, x, y)
        return replace(chart, curves=curves, window=[(0, right), (-top, top)])

    def scatter(
        self, title: str, caption: str, labels: tuple[str, str], x: np.ndarray, y: np.ndarray
    ) -> Chart:
        rows = points_to_draw(x, y)
        if self.survey.is_thinned:
            caption += (
                f" Shows {len(rows):,} of {self.survey.count:,} rows: a sample, and the largest "
                "errors and leverages."
            )
        elif len(rows) < (drawable := (np.isfinite(x) & np.isfinite(y)).sum()):
            caption += f" Shows {len(rows):,} of {drawable:,} rows, with every outlying one."
        marks = [(x[row], y[row], label) for row, label in self.marked.items()]
        marks = [mark for mark in marks if np.isfinite(mark[:2]).all()]
        return Chart(title, caption, labels, (x[rows], y[rows]), marks=marks)

    @property
    def name(self) -> str:
        return shown_name(self.target, self.log_target)

    @property
    def _prediction(self) -> str:
        return f"predicted {self.name}"

    @cached_property
    def _standardised(self) -> np.ndarray:
        survey = self.survey
        if self.is_least_squares and survey.influence:
            return survey.influence.standardised
        # A quantile's residuals are not meant to lie around 0.
        centred = survey.residual - np.average(survey.residual, weights=survey.stands_for)
        return centred / (np.sqrt(np.average(centred**2, weights=survey.stands_for)) or 1)

    @property
    def _is_weighted(self) -> bool:
        return bool(np.ptp(self.survey.weight))
