"""Who won a study, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass

from .design import Design, describe, label
from .inference import ALPHA, Comparison
from .page import interval, number, p_value
from .results import Results


@dataclass(frozen=True)
class Conclusion:
    """The outcome of one comparison, in words."""

    #: The metric, and the other axes' values.
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}"


def families(design: Design) -> dict[str, dict[str, int]]:
    """The cells to compare, by their value on the compared axis, for each value of the others."""
    axis = design.compared
    found: dict[str, dict[str, int]] = {}
    if axis is not None and len(design.axes[axis]) > 1:
        others = [other for other in design.axes if other != axis]
        for cell in range(design.cells):
            found.setdefault(design.tell(cell, others), {})[label(design.values(cell)[axis])] = cell
    return found


def verdicts(results: Results, metrics: list[str], most: int) -> Iterator[Conclusion]:
    """A verdict on each of these metrics that varies, for the first `most` families."""
    design = results.design
    for metric in metrics:
        for where, cells in list(families(design).items())[:most]:
            found = results.compare_cells(metric, cells)
            if len({(each.mean, each.sd) for each in found.estimates.values()}) > 1:
                subject = f"{metric}, with {where}" if where else metric
                yield Conclusion(subject, _told(found, design, metric))


def _told(found: Comparison, design: Design, metric: str) -> str:
    def named(value: str) -> str:
        return describe({str(design.compared): value})

    if any(each.not_finite for each in found.estimates.values()):
        return "no winner is named, since some runs gave infinity or NaN."
    if found.lead is None:
        return f"no winner is named. {found.note or ''}".strip()
    lead, gap = found.lead, found.lead.estimate
    best, paired = (
        "lowest" if design.minimizes(metric) else "highest",
        design.file.seeds == "paired",
    )
    mean = found.estimates[lead.second]
    size = number(abs(gap.mean or 0), gap.margin)
    if not gap.sd:
        support = "on every seed"
    else:
        kind = "unadjusted" if paired else "Tukey"
        p = p_value(lead.p)
        support = (
            f"({kind} {1 - ALPHA:.0%} interval of the difference {interval(gap)}; "
            f"adjusted p {f'< {p[1:]}' if p.startswith('<') else f'= {p}'})"
        )
    margin = f"{size} {'below' if best == 'lowest' else 'above'} {named(lead.first)} {support}"
    standing = f"the {best} mean, {number(mean.mean, mean.margin)}"
    if found.winners == (lead.second,):
        return f"{named(lead.second)} wins with {standing}, which is {margin}."
    if found.winners:
        level = " and ".join(named(name) for name in found.winners if name != lead.second)
        return (
            f"no single winner. {named(lead.second)} has {standing}, which is {margin}. "
            f"It beats all but {level}."
        )
    return f"no winner in these runs. {named(lead.second)} has {standing}, which is {margin}."
