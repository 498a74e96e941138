"""report.html: one file that holds its own pictures, style and script."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from matplotlib.figure import Figure

from linreg_torch.report.account import Account
from linreg_torch.report.drawing import FRAME, INCHES, Chart, house_style, picture
from linreg_torch.report.markup import render
from linreg_torch.report.tables import TextTable
from linreg_torch.report.training_charts import Replay


@dataclass(frozen=True, eq=False)
class Page:
    target: str
    source: str
    account: Account
    equation: list[str]  # its left side, and then each term
    metrics: TextTable
    method: list[str]
    notes: list[str]
    charts: Mapping[str, Chart]
    replay: Replay | None
    figure: Callable[[Chart], Figure]

    def html(self) -> str:
        with house_style():
            return render(
                "report.html", **vars(self), image=self._image, frame=FRAME, inches=INCHES
            )

    def _image(self, chart: Chart) -> str:
        """As an image, an SVG can neither run a script nor clash with another's ids."""
        content = base64.b64encode(picture(self.figure(chart), "svg")).decode()
        return f"data:image/svg+xml;base64,{content}"
