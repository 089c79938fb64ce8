"""Drawing figures, and saving each as SVG and PNG."""

import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise, zip_longest
from math import isfinite
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter

from ..tracing.files import replacing
from ..tracing.text import printable
from .inference import Estimate, Sample, estimate
from .page import Picture

#: Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
#: A curve is drawn from at most this many of its points.
MAX_POINTS = 250
#: The letters in a line of a label, and in one setting's value within it.
_LINE, _VALUE = 40, 28

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
    "svg.hashsalt": "comity",  # the same results give the same file
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}


class Gallery:
    """A folder of figures."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pictures: dict[str, Picture] = {}

    @contextmanager
    def draw(
        self, name: str, caption: str, into: list[Any], size: tuple[float, float] = (7.2, 3.8)
    ) -> Iterator[Figure]:
        """A figure to draw on, which is then saved, and added to a page's blocks."""
        stem = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:60] or "figure"
        if stem in self._pictures:
            stem += f".{len(self._pictures)}"
        self._folder.mkdir(exist_ok=True)
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(size, dpi=150, layout="constrained")
            yield figure
            # Laid out once: while it has an engine, each saving draws the figure twice.
            ConstrainedLayoutEngine().execute(figure)
            figure.set_layout_engine(None)
            for kind, metadata in (("svg", {"Date": None}), ("png", None)):
                with replacing(self._folder / f"{stem}.{kind}") as draft:
                    figure.savefig(draft, format=kind, dpi=150, metadata=metadata)
        self._pictures[stem] = Picture((self._folder / f"{stem}.svg").read_bytes(), caption)
        into.append(self._pictures[stem])


def brief(text: str, width: int = _LINE) -> str:
    """A label on as many lines as it takes to fit a figure."""
    text = " ".join(printable(text).split())
    parts = re.split(r"(?<=,) (?=\S+ = )", text) if len(text) > width else [text]  # by setting
    lines = (textwrap.fill(part, width, max_lines=6, placeholder="…") for part in parts)
    return "\n".join(lines)


def shortened(values: Sequence[str]) -> list[str]:
    """One setting's values, with long ones cut down to where they differ. No two read the same."""
    texts = [" ".join(printable(value).split()) for value in values]
    order = sorted(texts)
    #: For each text, where it first differs from the most like it.
    shared = dict.fromkeys(texts, 0)
    for a, b in pairwise(order):
        for text in (a, b):
            shared[text] = max(shared[text], _shared(a, b))
    common = _shared(order[0], order[-1])

    def cut(text: str) -> str:
        if len(text) <= _VALUE:
            return text
        kept: set[int] = set()
        for at in (common, shared[text]):  # the word there, or as much of it as fits
            before, after = re.search(r"[^\W_]*$", text[max(0, at - 10) : at]), text[at : at + 18]
            word = re.match(r".?[^\W_]*", after)
            assert before and word
            kept.update(range(at - len(before[0]), at + word.end()))
        kept = kept or set(range(len(text) - _VALUE, len(text)))
        return re.sub("\0+", "…", "".join(c if n in kept else "\0" for n, c in enumerate(text)))

    short = list(map(cut, texts))
    uses = Counter(short)
    return [text if uses[text] == 1 else f"{text} (#{n})" for n, text in enumerate(short, 1)]


def bands(
    axes: Axes,
    lines: Mapping[str, Sequence[tuple[float, Estimate]]],
    marked: bool = False,
    colours: Sequence[str] = COLOURS,
) -> None:
    """Lines of means, each in the band of its intervals."""
    for number, (name, points) in enumerate(lines.items()):
        colour = colours[number % len(colours)]
        means = [(x, point.mean) for x, point in points if point.mean is not None]
        spans = [(x, point.low, point.high) for x, point in points if point.low is not None]
        style = ("-", "--", ":")[number // len(COLOURS) % 3] + ("o" if marked else "")
        if means:
            # A space, because matplotlib hides a label that starts with an underscore.
            axes.plot(*zip(*means, strict=True), style, c=colour, ms=4, label=f" {brief(name)}")
        if spans:
            xs, lows, highs = zip(*spans, strict=True)
            axes.fill_between(xs, lows, highs, color=colour, alpha=0.16, linewidth=0)
    plain_ticks(axes)
    if all(type(x) is int for points in lines.values() for x, _ in points):
        axes.locator_params("x", integer=True)


def plain_ticks(axes: Axes, sides: str = "xy") -> None:
    """Write numbers out, with no offset or power of ten at the axis's end."""
    for side in sides:
        axis = getattr(axes, f"{side}axis")
        axis.set_major_formatter(FuncFormatter(partial(_tick, axis)))
    if "x" in sides:
        axes.locator_params("x", nbins=5)


def legend(figure: Figure, axes: Axes) -> None:
    """The legend of one panel, beside them all."""
    handles, labels = axes.get_legend_handles_labels()
    if len(handles) > 1:
        lines = sum(label.count("\n") + 1.5 for label in labels)
        figure.set_figheight(max(figure.get_figheight(), 0.3 + 0.16 * lines))
        figure.legend(
            handles, [label.replace("\n", "\n ") for label in labels], loc="outside right center"
        )


def intervals(axes: Axes, rows: Sequence[tuple[str, Estimate]]) -> None:
    """A dot and its interval on each row."""
    for place, (_, row) in enumerate(rows):
        if row.low is not None and row.high is not None:
            axes.plot([row.low, row.high], [place, place], c=COLOURS[0])
        if row.mean is not None and isfinite(row.mean):
            axes.plot(row.mean, place, "o", c=COLOURS[0])
    axes.set_yticks(range(len(rows)), [brief(name) for name, _ in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    plain_ticks(axes, "x")


def along(
    curves: Sequence[Sample | None], xs: Sequence[float] | None = None
) -> list[tuple[float, Estimate]]:
    """The runs' mean at each place in their curves, counted from 1 unless `xs` are given."""
    places = list(zip_longest(*filter(None, curves)))
    stride = -(-len(places) // MAX_POINTS) or 1
    chosen = range(len(places))[::-stride][::-1]
    return [(xs[place] if xs else place + 1, estimate(places[place])) for place in chosen]


def _shared(a: str, b: str) -> int:
    """How many letters two texts begin with alike."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((place for place, (x, y) in pairs if x != y), min(len(a), len(b)))


def _tick(axis: Axis, value: float, place: object) -> str:
    low, high = axis.get_view_interval()
    is_zero = abs(value) < 1e-9 * abs(high - low)  # ticks are sums, with their rounding errors
    return "0" if is_zero else f"{value:,.12g}".replace("-", "−")
