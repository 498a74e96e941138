"""A chart as plain data, and how matplotlib draws it. Nothing here touches pyplot's state."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from linreg_torch.wording import printable

BLUE, ORANGE, GREY, RED = "#2563a8", "#d9730d", "#6b7280", "#b91c1c"
INCHES = (4.8, 3.4)
FRAME = (0.17, 0.15, 0.8, 0.79)  # left, bottom, width and height of the axes
MOST_LABELS, LABEL_ROOM = 5, (0.2, 0.07)  # as shares of the axes
MOST_VECTOR_POINTS, LONGEST_LABEL = 300, 36


class Curve(NamedTuple):
    x: Any
    y: Any
    label: str = ""
    colour: str = ORANGE
    dashes: str = "-"


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    caption: str
    labels: tuple[str, str]
    points: tuple[np.ndarray, np.ndarray] | None = None
    curves: Sequence[Curve] = ()
    bands: Sequence[tuple[np.ndarray, np.ndarray, str]] = ()  # x, (2, n) bounds, and a label
    marks: Sequence[tuple[float, float, str]] = ()  # points to single out
    level: float | None = None  # of a horizontal rule
    upright: float | None = None
    contours: tuple[np.ndarray, ...] | None = None  # x, y, height and levels
    window: Any = None  # (2, 2)
    log: str = ""  # the axes that are logarithmic
    x_is_date: bool = False


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A figure that pyplot does not know would otherwise show as its name."""
        return picture(self, "png")


def draw(chart: Chart, axes: Axes | None = None, titled: bool = True) -> Figure:
    if axes is None:
        left, bottom, width, height = FRAME
        axes = NotebookFigure(INCHES).add_axes((left, bottom, width, height - 0.06 * titled))
    if chart.contours:
        axes.contour(*chart.contours, colors=GREY, linewidths=0.6, linestyles="-")
    named: list[tuple[Artist, str]] = []
    for strength, (x, bounds, label) in enumerate(chart.bands, 1):
        named += [(axes.fill_between(x, *bounds, color=ORANGE, alpha=0.12 * strength, lw=0), label)]
    if chart.points:
        crowding = max(len(chart.points[0]) / MOST_VECTOR_POINTS, 1)
        size, is_many = max(5 / crowding**0.25, 3), crowding > 1
        axes.plot(*chart.points, "o", color=BLUE, ms=size, mew=0, alpha=0.6, rasterized=is_many)
    for x, y, label, colour, dashes in chart.curves:
        (line,) = axes.plot(x, y, marker="o" * (len(x) == 1), ls=dashes, color=colour, lw=1.5)
        named += [(line, label)] * bool(label)
    if named:
        _legend(axes, named)
    for rule, place in ((axes.axhline, chart.level), (axes.axvline, chart.upright)):
        if place is not None:
            rule(place, color=GREY, lw=0.8, ls="--")
    _dress(chart, axes, titled)
    _mark(axes, chart.marks)
    return axes.get_figure(root=True)  # type: ignore[return-value]


def _legend(axes: Axes, named: list[tuple[Artist, str]]) -> None:
    """A long one gets a strip of its own above the curves."""
    artists, place = [artist for artist, _ in named], dict[str, Any]()
    if len(named) > 4:
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.22 * (high - low))
        place = {"loc": "upper center", "ncols": 3, "columnspacing": 0.8, "handlelength": 1}
    labels = [f" {_label(label, 14 if place else 22)}" for _, label in named]  # _ would hide one
    for text in axes.legend(artists, labels, fontsize=8, framealpha=0.6, **place).get_texts():
        text.set_parse_math(False)


def _mark(axes: Axes, marks: Sequence[tuple[float, float, str]]) -> None:
    """Ring them all, and label the first few that have room."""
    if not marks:
        return
    spots, taken = np.array([mark[:2] for mark in marks]), list[np.ndarray]()
    axes.plot(*spots.T, "o", color=RED, ms=8, mfc="none")
    places = spots / np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    for (x, y, label), place in zip(marks, places, strict=True):
        if len(taken) < MOST_LABELS and all((np.abs(place - t) > LABEL_ROOM).any() for t in taken):
            axes.annotate(
                label, (x, y), (-7, -3), textcoords="offset points", ha="right", color=RED
            )
            taken.append(place)


def _dress(chart: Chart, axes: Axes, titled: bool) -> None:
    for name, axis, label in zip("xy", (axes.xaxis, axes.yaxis), chart.labels, strict=True):
        axis.set_label_text(_label(label, LONGEST_LABEL), parse_math=False)
        if name in chart.log:
            axes.set(**{f"{name}scale": "log"})
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        else:
            axes.locator_params(name, nbins=6)  # type: ignore[arg-type]
            axes.ticklabel_format(axis=name, scilimits=(-3, 5))  # type: ignore[arg-type]
    if chart.x_is_date:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=6, minticks=2))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if chart.window is not None:
        axes.set(xlim=chart.window[0], ylim=chart.window[1])
    axes.spines[["top", "right"]].set_visible(False)
    if titled:
        axes.set_title(chart.title)
    else:  # a place that is given saves measuring every label, which takes most of a drawing
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0.5, -0.11)


def _label(text: str, longest: int) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= longest else text[: longest - 1] + "\u2026"


def picture(figure: Figure, kind: str) -> bytes:
    """The SVG leaves its text to the viewer, whose fonts cover more scripts than matplotlib's."""
    content = io.BytesIO()
    with style.context({"svg.fonttype": "none", "svg.hashsalt": "linreg"}):
        metadata = dict.fromkeys(["Date", "Creator", "Type", "Format"]) if kind == "svg" else None
        figure.savefig(content, format=kind, dpi=160 if kind == "svg" else 110, metadata=metadata)
    return content.getvalue()


@contextmanager
def house_style() -> Iterator[None]:
    """Whatever the user's own matplotlib settings are."""
    with style.context("default"), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield
