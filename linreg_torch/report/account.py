"""What a model says and how far it can be trusted, for a terminal, a notebook or the report."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linreg_torch.errors import InputError
from linreg_torch.report.tables import TextTable, aligned, metric_cell, r2_heading
from linreg_torch.stats.findings import UNFINISHED, Finding, chance
from linreg_torch.stats.inference import LEVEL, Inference
from linreg_torch.stats.words import Words
from linreg_torch.wording import counted, figure, printable


class SummaryText(str):
    """Text that shows as it is at a prompt, and as tables in a notebook."""

    account: "Account"
    opening: str

    @classmethod
    def of(
        cls, account: "Account", opening: str = "", with_estimates: bool = False
    ) -> "SummaryText":
        parts = [
            opening,
            account.text(with_estimates=with_estimates),
            *map(str, account.findings or []),
        ]
        summary = cls(printable("\n\n".join(filter(None, parts))))
        summary.account, summary.opening = account, opening
        return summary

    @property
    def inference(self) -> Inference | None:
        return self.account.inference

    @property
    def findings(self) -> list[Finding] | None:
        return self.account.findings

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from linreg_torch.report.markup import render

        return render("summary.html", account=self.account, opening=self.opening)


@dataclass(frozen=True, eq=False)
class Account:
    words: Words | None  # of a line
    inference: Inference | None
    no_inference: str | None  # why there is none
    findings: list[Finding] | None  # None if the checks were not run
    level: float = LEVEL
    robust: bool = False

    def __post_init__(self) -> None:
        if self.robust and self.inference and self.inference.leave_one_out is None:
            raise InputError("HC3 needs the training rows. Use summary(X, y, robust=True)")

    @property
    def is_unfinished(self) -> bool:
        return any(finding.code in UNFINISHED for finding in self.findings or [])

    @property
    def verdict(self) -> str | None:
        if not self.findings:
            return None if self.findings is None else "The checks found no problem"
        more = len(self.findings) - 1
        return self.findings[0].title + f", and {counted(more, 'more finding')}" * bool(more)

    @cached_property
    def sentences(self) -> dict[str, str]:
        if self.words is None or self.is_unfinished:
            return {}
        return self.words.sentences(self._bounds)

    @cached_property
    def table(self) -> TextTable:
        """The headings, and then the intercept and each term."""
        if (inference := self.inference) is None:
            values = self.words.values if self.words else {}
            return [["", "estimate"], *([term, _cell(value)] for term, value in values.items())]
        tests, estimates = inference.tests(self.level, self.robust), inference.estimates
        tail, kind = 50 * (1 - self.level), "HC3 " * self.robust
        columns = {
            "estimate": estimates.value,
            f"{tail:.4g}%": tests.lower,
            f"{100 - tail:.4g}%": tests.upper,
            "std error": estimates.error,
            "HC3 error": estimates.robust_error,
            f"{kind}t": tests.t,
            f"{kind}p": tests.p,
            "VIF": estimates.vif,
            "standardised": estimates.standardised,
        }
        if inference.leave_one_out is None:
            del columns["HC3 error"]
        cells = [
            [
                (_p_cell if name == f"{kind}p" else _cell)(v)
                for v in inference.by_term(each).values()
            ]
            for name, each in columns.items()
        ]
        if inference.totals.is_perfect and self.words:
            cells[0] = list(map(_cell, self.words.values.values()))
        return [["", *columns], *map(list, zip(self._bounds, *cells, strict=True))]

    @cached_property
    def bars(self) -> dict[str, list[float]]:
        """By term, its standardised interval and estimate, as percentages with 0 at 50."""
        if (inference := self.inference) is None or inference.totals.is_perfect:
            return {}
        tests, estimates = inference.tests(self.level, self.robust), inference.estimates
        with np.errstate(all="ignore"):
            ends = np.array([tests.lower, estimates.value, tests.upper]) / estimates.value
        ends = (ends * estimates.standardised).T[:-1]
        known = np.isfinite(ends).all(axis=1)
        ends = 50 + 48 * ends / (np.abs(ends[known]).max(initial=0) or 1)
        return {inference.terms[i]: ends[i].round(1).tolist() for i in np.flatnonzero(known)}

    @property
    def statistics(self) -> list[str]:
        if (it := self.inference) is None:
            return [f"There are no standard errors or intervals: {self.no_inference}."]
        r2 = r2_heading(it.totals.has_intercept)
        of_logs = "In logs, residual" if self.words and self.words.log_target else "Residual"
        lines = [
            f"{of_logs} SD {_cell(it.residual_sd)} on {counted(it.df, 'degree')} of "
            f"freedom. {r2} {it.r2:.4f}, adjusted {it.adjusted_r2:.4f}."
        ]
        if math.isfinite(it.f_statistic) and not it.totals.is_perfect:
            lines.append(
                f"F({it.totals.model_df}, {it.df}) = {_cell(it.f_statistic)}, "
                f"{chance(it.f_p_value)}. AIC {it.aic:.1f}, BIC {it.bic:.1f}."
            )
        if unseen := it.leave_one_out:
            rmse, its_r2 = metric_cell(unseen, "rmse"), metric_cell(unseen, "r2")
            lines.append(f"Out of sample, by leave-one-out: RMSE {rmse}, {r2} {its_r2}.")
            if lone := unseen["rows_of_leverage_1"]:
                lines.append(
                    f"That and HC3 pass over {counted(lone, 'row')} of leverage 1, which the line "
                    "must go through."
                )
        return lines + it.notes

    def text(self, most: int | None = None, with_estimates: bool = False) -> str:
        """Of the first `most` terms. Without inference, the table would repeat an equation."""
        parts = []
        if self.inference or (with_estimates and self.words):
            headings, *rows = self.table
            parts.append(aligned([headings, *rows[:most]]) + _more(len(rows), most))
        if with_estimates or self.words:
            parts.append("\n".join(self.statistics))
        if self.words and (sentences := list(self.sentences.values())):
            lines = [self.words.lead, *(f"  {sentence}" for sentence in sentences[:most])]
            parts.append("\n".join(lines) + _more(len(sentences), most))
        return "\n\n".join(parts + [f"Verdict: {self.verdict}."] * bool(self.verdict))

    @cached_property
    def _bounds(self) -> dict[str, tuple[float | None, float | None]]:
        return (
            self.inference.confidence_intervals(self.level, self.robust) if self.inference else {}
        )


def _cell(value: float | None) -> str:
    return "-" if value is None else figure(value + 0, 4)


def _p_cell(p: float | None) -> str:
    return "-" if p is None else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def _more(count: int, most: int | None) -> str:
    return f"\n  and {count - most:,} more, in summary()" if most and count > most else ""
