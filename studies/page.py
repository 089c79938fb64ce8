"""A report as blocks, and the one offline page that shows them."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..tracing.files import replacing
from .inference import Estimate


@dataclass(frozen=True)
class Heading:
    """Starts a section, or at level 3 a part of one."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Marked:
    """A cell that is marked as good or bad. None is neither."""

    text: str
    good: bool | None


@dataclass(frozen=True)
class Table:
    """Rows of text. The columns in `numbers` are set to the right, and those in `code` as code."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Marked]]
    numbers: Sequence[int] = ()
    code: Sequence[int] = ()
    folded: bool = False


@dataclass(frozen=True)
class Picture:
    """A figure."""

    svg: bytes
    caption: str

    @property
    def address(self) -> str:
        """As an image, so that nothing in it can act on the page."""
        return f"data:image/svg+xml;base64,{b64encode(self.svg).decode()}"


#: Plain text is a paragraph.
Block = str | Heading | Table | Picture


def write_page(path: Path, title: str, blocks: Sequence[Block]) -> None:
    """Write the page. All text is escaped."""
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    kinds = [(type(block).__name__, block) for block in blocks]
    with replacing(path) as draft:
        page = templates.get_template("report.html").render(title=title, blocks=kinds)
        draft.write_text(page, encoding="utf-8")


def number(value: float | None, margin: float | None = None) -> str:
    """A value to four figures, or as many as its margin calls for. A large one is whole."""
    if value is None:
        return "–"
    if not isfinite(value):
        return str(value)
    figures = max(4, 2 + floor(log10(abs(value))) - floor(log10(margin))) if value and margin else 4
    whole = 10 ** (figures - 1) <= abs(value) < 1e15
    return f"{value:,.0f}" if whole else f"{value + 0:,.{figures}g}"


def with_margin(estimate: Estimate) -> str:
    """A mean, plus or minus half its interval if it has one."""
    mean, margin = number(estimate.mean, estimate.margin), estimate.margin
    if not margin:
        return mean
    return f"{mean} ± {number(round(margin)) if margin >= 10 else f'{margin:.2g}'}"


def interval(estimate: Estimate) -> str:
    """An estimate's interval, or why it has none."""
    if estimate.not_finite:
        return f"{estimate.not_finite:,} not finite"
    if estimate.low is None:
        return "too few runs" if estimate.n else "no values"
    if estimate.low == estimate.high:
        return "no variance"
    return f"{number(estimate.low, estimate.margin)} to {number(estimate.high, estimate.margin)}"


def p_value(p: float | None) -> str:
    """A p value to three places."""
    return "–" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
