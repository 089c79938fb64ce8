"""The figures in any study's report."""

from bisect import bisect_right
from collections.abc import Sequence
from math import isfinite
from typing import Any

from .design import SENT, Design, describe, label
from .figures import (
    COLOURS,
    MAX_POINTS,
    Gallery,
    along,
    bands,
    brief,
    intervals,
    legend,
    plain_ticks,
    shortened,
)
from .inference import Contrast, Estimate, Sample, estimate
from .page import Block
from .results import Results

#: The most that one figure holds.
MAX_LINES, MAX_PANELS, MAX_DOTS = 16, 4, 48


class Charts:
    """Each method draws and saves a figure, and gives it as blocks for the page."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.design: Design = results.design
        self.gallery = Gallery(results.folder / "figures")
        self._short: dict[str, dict[str, str]] = {}
        for axis, values in self.design.axes.items():
            labels = list(map(label, values))
            self._short[axis] = dict(zip(labels, shortened(labels), strict=True))

    def means(self, metric: str) -> list[Block]:
        """Lines along the longest axis of numbers if there is one, and otherwise dots."""
        design = self.design
        numeric = [axis for axis in design.axes if design.is_numeric(axis)]
        across = max(numeric, key=lambda axis: len(design.axes[axis]), default=None)
        if across and len(design.axes[across]) >= max(3, design.cells / MAX_LINES):
            return self._lines(metric, across)
        if design.cells > MAX_DOTS:
            return ["There are too many combinations to draw."]
        rows = [(self._tell(cell), self._mean(metric, cell)) for cell in range(design.cells)]
        return self._dots(metric, f"Mean {metric}.", metric, rows) if len(rows) > 1 else []

    def differences(self, metric: str, differences: Sequence[Contrast]) -> list[Block]:
        """Each group's difference from the first."""
        first = differences[0].first
        short = self._short[str(self.design.compared)]
        rows = [(short[each.second], each.estimate) for each in differences if each.first == first]
        if not 1 < sum(row.n > 0 for _, row in rows) <= MAX_DOTS:
            return []
        caption = (
            f"The mean difference in {metric} from {first}, on the same seeds. "
            "The intervals are unadjusted."
        )
        return self._dots(f"{metric}-differences", caption, f"difference in {metric}", rows, 0)

    def against(self, metric: str, other: str) -> list[Block]:
        """One metric's means against another's."""
        if self.design.cells > MAX_LINES:
            return [f"There are too many combinations to draw against {other}."]
        blocks: list[Block] = []
        caption = f"Mean {metric} against mean {other}."
        with self.gallery.draw(f"{metric}-against-{other}", caption, blocks) as figure:
            axes = figure.add_subplot(xlabel=brief(other), ylabel=brief(metric))
            for cell in range(self.design.cells):
                x, y = self._mean(other, cell), self._mean(metric, cell)
                if x.mean is not None and y.mean is not None and isfinite(x.mean + y.mean):
                    marker, colour = divmod(cell, len(COLOURS))
                    look: dict[str, Any] = {
                        "c": COLOURS[colour],
                        "label": f" {brief(self._tell(cell))}",
                    }
                    axes.errorbar(x.mean, y.mean, y.margin, x.margin, "os"[marker], **look)
            plain_ticks(axes)
            legend(figure, axes)
        return blocks

    def curve(self, curve: str) -> list[Block]:
        """A list of numbers from each run, as means in a band."""
        results, design, name = self.results, self.design, curve.removesuffix(".curve")
        cells = range(min(design.cells, MAX_LINES))
        over = design.file.over if curve != name and design.file.over != name else None
        steps: dict[int, tuple[int, ...]] = {}
        if curve != name:
            # Runs that record in different steps can only be lined up by their points' order.
            kinds = [{tuple(s) for s in results.sample(f"{curve}_steps", c) if s} for c in cells]
            if all(len(kind) <= 1 for kind in kinds):
                steps = {cell: kind.pop() for cell, kind in enumerate(kinds) if kind}
        across, caption = "step" if steps else "point", f"Mean {name} over the runs."
        if over:
            lines = {self._tell(c): self._over(name, over, c) for c in cells}
            across = f"{over} so far" if over == SENT else over
            caption = f"Mean {name} against mean {across}. The bands are of {name} alone."
        elif curve == f"{SENT}.curve":
            lines, across = {self._tell(c): self._sent(c) for c in cells}, "step"
        else:
            lines = {self._tell(c): along(results.sample(curve, c), steps.get(c)) for c in cells}
        blocks: list[Block] = []
        with self.gallery.draw(f"{name}-curve", caption, blocks) as figure:
            axes = figure.add_subplot(xlabel=brief(across), ylabel=brief(name))
            bands(axes, lines)
            legend(figure, axes)
        if design.cells > MAX_LINES:
            blocks.append(f"These are the first {MAX_LINES} of {design.cells:,} combinations.")
        return blocks

    def _over(self, name: str, over: str, cell: int) -> list[tuple[float, Estimate]]:
        """A curve's means, each at the mean value that another curve had in that step."""
        whens = self.results.sample(f"{name}.curve_steps", cell)
        xs = along(self._as_of(over, cell, whens))
        ys = along(self.results.sample(f"{name}.curve", cell))
        return [(x.mean, y) for (_, x), (_, y) in zip(xs, ys, strict=False) if x.mean is not None]

    def _sent(self, cell: int) -> list[tuple[float, Estimate]]:
        """The messages so far, at the same steps in every run."""
        whens = self.results.sample(f"{SENT}.curve_steps", cell)
        steps = sorted({step for run in whens for step in run or ()})
        steps = steps[:: -(len(steps) // MAX_POINTS + 1)][::-1]
        return along(self._as_of(SENT, cell, [steps] * len(whens)), steps)

    def _as_of(self, name: str, cell: int, whens: Sequence[Any]) -> list[Sample | None]:
        """For each run, the last value that a curve had by each of some steps."""
        values, steps = (self.results.sample(f"{name}.{p}", cell) for p in ("curve", "curve_steps"))
        first = 0 if name == SENT else None
        return [
            None
            if when is None or at is None
            else [run[n - 1] if (n := bisect_right(at, step)) else first for step in when]
            for run, at, when in zip(values, steps, whens, strict=True)
        ]

    def _tell(self, cell: int, axes: Sequence[str] | None = None) -> str:
        """What sets a combination apart, with each long value cut down to where it differs."""
        values, short = self.design.values(cell), self._short
        varied = [axis for axis in (short if axes is None else axes) if len(short[axis]) > 1]
        return describe({axis: short[axis][label(values[axis])] for axis in varied})

    def _mean(self, metric: str, cell: int) -> Estimate:
        return estimate(self.results.sample(metric, cell))

    def _dots(
        self,
        name: str,
        caption: str,
        quantity: str,
        rows: Sequence[tuple[str, Estimate]],
        mark: float | None = None,
    ) -> list[Block]:
        blocks: list[Block] = []
        lines = max(brief(text).count("\n") for text, _ in rows)
        size = (7.2, 0.9 + (0.28 + 0.16 * lines) * len(rows))
        with self.gallery.draw(name, caption, blocks, size) as figure:
            axes = figure.add_subplot(xlabel=brief(quantity))
            if mark is not None:
                axes.axvline(mark, c="#888", lw=1)
            intervals(axes, rows)
        return blocks

    def _lines(self, metric: str, across: str) -> list[Block]:
        design = self.design
        rest = [a for a, values in design.axes.items() if a != across and len(values) > 1]
        spare = [a for a in rest if a != design.compared and len(design.axes[a]) <= MAX_PANELS]
        split = spare[-1:] if len(rest) > 1 else []
        panels: dict[str, dict[str, list[tuple[float, Estimate]]]] = {}
        for cell in sorted(range(design.cells), key=lambda cell: design.values(cell)[across]):
            lines = panels.setdefault(self._tell(cell, split), {})
            line = lines.setdefault(self._tell(cell, [a for a in rest if a not in split]), [])
            line.append((design.values(cell)[across], self._mean(metric, cell)))
        blocks: list[Block] = []
        longest = min(40, max(len(name) for lines in panels.values() for name in lines))
        size = (max(7.2, max(2, 1 + 0.08 * longest) + 2.4 * len(panels)), 3.6)
        with self.gallery.draw(metric, f"Mean {metric} by {across}.", blocks, size) as figure:
            row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
            for axes, (title, lines) in zip(row, panels.items(), strict=True):
                axes.set(title=brief(title, 24), xlabel=brief(across))
                bands(axes, lines, marked=True)
            row[0].set_ylabel(brief(metric))
            legend(figure, row[0])
        return blocks
