"""What a sweep holds: its members in order of merit, and the winner."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from linreg_torch.report.tables import METRICS, aligned, metric_cells
from linreg_torch.runs.grid import Point
from linreg_torch.runs.run import Run, strict_json
from linreg_torch.wording import counted, figure, printable

SWEEP_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    point: Point
    name: str  # of its folder
    group: int  # members of one group are scored on the same rows
    ranked_on: str
    ranked_by: str  # a metric
    run: Run | None = None
    refusal: str | None = None  # why it could not run

    @property
    def settings(self) -> dict[str, Any]:
        return self.point.values

    @property
    def score(self) -> float | None:
        return self.metric(self.ranked_on)

    @property
    def status(self) -> str:
        if self.run is None:
            return "refused" if self.refusal else "waiting"
        return self.run.condition

    @property
    def progress(self) -> str:
        if self.score is None:
            return self.refusal or self.status
        return f"{self.ranked_on} {METRICS[self.ranked_by]} {figure(self.score)}"

    def metric(self, part: str) -> float | None:
        return self.run.metrics.get(part, {}).get(self.ranked_by) if self.run else None

    def __repr__(self) -> str:
        return f"Member({self.point}: {self.progress})"


class Sweep:
    def __init__(self, folder: Path | None, members: list[Member]) -> None:
        self.folder = folder
        self.members = sorted(
            members,
            key=lambda m: (m.group, m.score is None, m.status == "wrong_gradient", m.score or 0),
        )

    @property
    def is_one_contest(self) -> bool:
        return not self.members[-1].group

    @property
    def best(self) -> Member | None:
        first = self.members[0]
        is_over = all(member.status != "waiting" for member in self.members)
        return first if is_over and self.is_one_contest and first.score is not None else None

    @property
    def leaders(self) -> list[Member]:
        """The first of each table, even if it diverged."""
        return [next(members) for _, members in groupby(self.members, lambda m: m.group)]

    @property
    def winner(self) -> Run | None:
        """The only run that is scored on test rows."""
        return self.best.run if self.best else None

    def to_json(self) -> str:
        members = [
            {
                "folder": member.name,
                "settings": member.settings,
                "group": member.group,
                "status": member.status,
                "refusal": member.refusal,
                "metrics": member.run.result["metrics"] if member.run else None,
            }
            for member in self.members
        ]
        heading = {"linreg_sweep": SWEEP_FORMAT, "ranked_on": self.members[0].ranked_on}
        heading["ranked_by"] = self.members[0].ranked_by
        return strict_json(heading | {"winner": self.best and self.best.name, "members": members})

    def summary(self) -> str:
        """The ranking and the winner's scores, as the command prints them."""
        tables = [_table(list(group)) for _, group in groupby(self.members, lambda m: m.group)]
        return printable("\n\n".join([*tables, *self._conclusion()]))

    __repr__ = summary

    def _conclusion(self) -> list[str]:
        if not self.is_one_contest:
            return [
                "These tables are scored on different rows, targets or quantiles, so they cannot "
                "be compared. There is no winner, and no test rows were scored."
            ]
        if not (self.best and (run := self.winner)):
            causes = first.findings if (first := self.members[0].run) else []
            return ["No member finished, so there is no winner.", *map(str, causes)]
        part, counts = self.best.ranked_on, run.dataset.counts
        rows = counted(counts[part], f"{part.replace('train', 'training')} row")
        lead = f"The winner on {rows} is {self.best.point}."
        if counts["test"]:
            lead += " Being chosen flatters that score, so it alone was scored on the test rows."
        remarks = [*([run.verdict] if run.verdict else []), *run.findings]
        return [
            lead,
            aligned(metric_cells(run.metrics, counts, run.model.has_intercept)),
            *map(str, remarks),
        ]


def _table(members: list[Member]) -> str:
    parts = dict.fromkeys(["train", members[0].ranked_on])
    headings = [f"{part} {METRICS[members[0].ranked_by]}" for part in parts]
    table = [["rank", *members[0].settings, *headings, "epochs", "status"]]
    for rank, member in enumerate(members, 1):
        scores = [
            "-" if (score := member.metric(part)) is None else figure(score) for part in parts
        ]
        epochs = f"{member.run.training['epochs']:,}" if member.run else "-"
        place = "-" if member.score is None else str(rank)
        table.append([place, *member.point.texts.values(), *scores, epochs, member.status])
    return aligned(table)
