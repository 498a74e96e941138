"""Gather what a run's plots and its report page show."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from linreg_torch.data.features import NumberFeature
from linreg_torch.data.strips import Strip
from linreg_torch.errors import InputError
from linreg_torch.metrics import Errors, score
from linreg_torch.report import training_charts
from linreg_torch.report.drawing import Chart, draw, house_style, picture
from linreg_torch.report.page import Page
from linreg_torch.report.residual_charts import ResidualCharts
from linreg_torch.report.tables import TextTable, metric_cells
from linreg_torch.runs import display
from linreg_torch.runs.assessment import surveyed
from linreg_torch.runs.penalty_paths import drawable_path
from linreg_torch.stats.inference import INTERVALS
from linreg_torch.stats.landscape import landscape
from linreg_torch.stats.survey import Survey
from linreg_torch.wording import did_you_mean, listing

if TYPE_CHECKING:
    from linreg_torch.runs.run import Run

FOR_TENSORBOARD = ("fit", "residuals", "qq")
MOST_TERMS_IN_EQUATION = 20


class Exhibits:
    def __init__(self, run: "Run", survey: Survey | None = None) -> None:
        self.run, self.dataset, self.charts = run, run.dataset, dict[str, Chart]()
        self._figure = cache(partial(draw, titled=False))  # the page and TensorBoard share them
        if survey:
            self.survey = survey

    @cached_property
    def survey(self) -> Survey:
        run, objective = self.run, self.run.objective
        model = run.saved.predictor if run.saved else objective.solution
        return surveyed(self.dataset, objective, model)[0]

    @cached_property
    def makers(self) -> dict[str, Callable[[], Chart]]:
        """By name, the charts that this run has."""
        run, makers = self.run, dict[str, Callable[[], Chart]]()
        if run.saved:
            of = self._residual_charts
            makers = {"fit": self._fit, "residuals": of.residuals}
            makers |= {"scale_location": of.scale_location, "qq": of.qq}
            makers |= {"leverage": of.leverage} if self.survey.influence else {}
        if run.history.epochs:
            makers["loss"] = lambda: training_charts.loss_curves(run.history)
        if run.saved and (run.objective.cost.is_penalised or run.cross_validation):
            makers["path"] = self._path
        return makers

    @np.errstate(all="ignore")  # what is not finite is not drawn
    def chart(self, name: str) -> Chart:
        if name not in self.makers:
            raise InputError(
                f"This run has no plot {name!r}.{did_you_mean(str(name), self.makers)} It has "
                f"{listing(list(self.makers))}."
            )
        if name not in self.charts:
            self.charts[name] = self.makers[name]()
        return self.charts[name]

    def pictures(self) -> dict[str, bytes]:
        """The main plots as PNG."""
        names = [name for name in FOR_TENSORBOARD if name in self.makers]
        with house_style():
            return {name: picture(self._figure(self.chart(name)), "png") for name in names}

    @np.errstate(all="ignore")
    def page(self) -> Page:
        run, model, result = self.run, self.run.saved, self.run.result
        return Page(
            target=self.dataset.target,
            source=self.dataset.name,
            account=run.account(),
            equation=display.heading(result, model, MOST_TERMS_IN_EQUATION) if model else [],
            metrics=self._metrics() if model else [],
            method=display.method(result, model) + display.net_verdict(result, model)
            if model
            else [],
            notes=run.notes,
            charts={name: self.chart(name) for name in self.makers},
            replay=self._replay() if run.history.replay else None,
            figure=self._figure,
        )

    def _at_surveyed_rows(self, strip: Strip) -> np.ndarray:
        return self.dataset.at_training_rows(self.survey.numbers, strip)[0]

    @cached_property
    def _residual_charts(self) -> ResidualCharts:
        run, lines = self.run, self._at_surveyed_rows(self.dataset.selection.lines)
        named = [line for finding in run.findings for line in finding.lines]
        marked = {int(np.searchsorted(lines, line)): str(line) for line in named}
        is_least_squares = run.inference is not None
        target, log_target = self.dataset.target, self.dataset.log_target
        return ResidualCharts(self.survey, target, log_target, is_least_squares, marked)

    def _fit(self) -> Chart:
        model, (feature, *others) = self.run.model, self.dataset.encoder.features
        if others or not isinstance(feature, NumberFeature):
            return self._residual_charts.predicted()

        def trace(values: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            x = model.encoder.encode({feature.name: values})
            kinds = INTERVALS if model.inference else ()
            return model.predict_terms(x), {kind: model.bounds(x, kind) for kind in kinds}

        values = self._at_surveyed_rows(self.dataset.selection.features[feature.name])
        return self._residual_charts.line(feature, values, trace)

    def _path(self) -> Chart:
        run, cost = self.run, self.run.objective.cost
        penalty = "l1" if cost.l1 or run.config.model.l1 == "auto" else "l2"
        path, spreads, rows = drawable_path(run.objective, penalty, self.survey)
        terms = zip(path.coefficients.items(), spreads, strict=True)
        effects = {term: values * spread for (term, values), spread in terms}
        note = f" It is of a sample of {rows:,} rows." * (rows < self.survey.count)
        chosen = getattr(cost, penalty)
        return training_charts.path_chart(penalty, path.strengths, effects, chosen, note)

    def _replay(self) -> training_charts.Replay:
        run, (term,) = self.run, self.dataset.encoder.terms
        features = self.dataset.selection.features.items()
        columns = {name: strip.typed(self._at_surveyed_rows(strip)) for name, strip in features}
        x = self.dataset.encoder.encode(columns)[:, 0]
        of, steps = self._residual_charts, np.array(run.history.replay)
        rows = of.scatter("The line at each step", "", (term, of.name), x, self.survey.y)
        rows = replace(rows, x_is_date=self.dataset.encoder.features[0].is_date)
        steps = steps[np.isfinite(steps[:, :3]).all(axis=1)]
        # The picture has the axes that descent walks along.
        is_centred = run.training["scaling"] != "none" and self.dataset.intercept
        at = float(np.average(x, weights=self.survey.mass)) * is_centred
        land = landscape(run.objective, self.survey, steps[:, 1:3], at)
        height = f"height at the mean {term}" if is_centred else "intercept"
        return training_charts.replay(rows, land, steps, height)

    def _metrics(self) -> TextTable:
        run, dataset, centred = self.run, self.dataset, self.dataset.intercept
        target = dataset.selection.y, dataset.selection.weight
        own = sum((Errors.of(0, y, w) for y, w in dataset.values("train", *target)), Errors())
        mean = dataset.team.total(own).level
        scores, counts = dict[str, Any](), dict[str, int]()
        for part, ours in run.metrics.items():
            blocks = ((mean, y, weight) for y, weight in dataset.values(part, *target))
            contenders = {
                part: ours,
                f"{part}, the line": run.baseline_metrics.get(part),
                f"{part}, the mean": score(blocks, centred, run.training["quantile"], dataset.team),
            }
            scores |= {name: each for name, each in contenders.items() if each}
            counts |= dict.fromkeys(contenders, self.dataset.counts[part])
        if unseen := run.inference and run.inference.leave_one_out:
            scores["leave-one-out"], counts["leave-one-out"] = unseen, unseen["rows"]
        return metric_cells(scores, counts, centred)
