"""Patterns as text for a terminal."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from ..text import columns, printable
from .patterns import Patterns
from .scalars import MEASURES

#: The measures whose change from window to window is shown, by their heading.
_SHIFTING = {
    "per step": "messages_per_step",
    "conversations": "conversations",
    "per conversation": "messages_per_conversation",
    "unfinished": "unfinished_share",
    "latency": "latency_mean",
    "variants": "variants",
    "reciprocity": "reciprocity",
    "centralisation": "centralisation",
    "burstiness": "burstiness",
}
_ROWS = 10
_MATRIX_SIDE = 8
_WIDEST_CELL = 110


def report(found: Patterns) -> str:
    """The summary, the head of each table, and the shift over the windows."""
    whose = "The environment's traffic" if found.environment else "Talk between agents"
    title = f"{whose}, steps {found.first:,} to {found.last:,}"
    calls = {"Outside calls": _head(found.calls)} if len(found.calls) else {}
    if not len(found.links):
        other = "leave out --environment" if found.environment else "--environment shows the rest"
        return "\n\n".join([f"{title}: there is none; {other}.", *map("\n".join, calls.items())])
    summary = [(name, _cell(name, n), MEASURES[name]) for name, n in found.summary.items()]
    sources = found.network.sources
    variants = found.variants.select(["conversations", "share", "protocol", "variant"])
    sections = {
        title: columns(summary, indent="  "),
        "Who talks to whom: from each row to each column": _matrix(found),
        "Agents" + (f" (betweenness is estimated from {sources:,})" if sources else ""): _head(
            found.agents
        ),
        "Performatives": _head(found.performatives, len(found.performatives)),
        "Protocols": _head(found.protocols),
        "Outcomes": _head(found.outcomes),
        "Variants": _head(variants),
        **calls,
        "Window by window": _shift(found),
    }
    return "\n\n".join(f"{heading}\n{text}" for heading, text in sections.items())


def _matrix(found: Patterns) -> str:
    names = sorted(found.agents["agent"][:_MATRIX_SIDE].to_pylist())
    rows = [
        [_cell("", name), *(f"{count:,}" if count else "." for count in counts)]
        for name, counts in zip(names, found.matrix(names), strict=True)
    ]
    headings = ["", *(_cell("", name) for name in names)]
    table = _aligned([headings, *rows], [False, *[True] * len(names)])
    return table + _more(len(found.agents) - len(names))


def _head(table: pa.Table, most: int = _ROWS) -> str:
    rows = [[_cell(*cell) for cell in row.items()] for row in table[:most].to_pylist()]
    numeric = [field.type != pa.string() for field in table.schema]
    return _aligned([table.column_names, *rows], numeric) + _more(len(table) - most)


def _shift(found: Patterns) -> str:
    rows = [
        [
            f"{span.first:,} to {span.last:,}",
            *(_cell(name, span.summary[name]) for name in _SHIFTING.values()),
        ]
        for span in found.windows
    ]
    return _aligned([["steps", *_SHIFTING], *rows], [False, *[True] * len(_SHIFTING)])


def _aligned(rows: list[list[str]], numeric: Sequence[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = [
        [
            cell.rjust(width) if right else cell
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ]
        for row in rows
    ]
    return columns(padded, indent="  ")


def _more(count: int) -> str:
    return f"\n  and {count:,} more, which --json lists" if count > 0 else ""


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        text = printable(value).replace("\n", "\\n")
        return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."
    if name.endswith("share"):
        return f"{value:.1%}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"
