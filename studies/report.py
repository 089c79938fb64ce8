"""The report of any study."""

from collections.abc import Iterator

from ..actors.runtime.secrecy import MASK
from ..actors.runtime.settings.storing import secrets_of
from ..actors.runtime.versions import versions
from .charts import MAX_DOTS, Charts
from .design import Design, describe, label
from .inference import ALPHA, Comparison, estimate
from .page import Block, Heading, Table, interval, number, p_value, write_page
from .results import Results
from .verdicts import families, verdicts

#: How much a page shows. The tables beside it hold everything.
MAX_METRICS, MAX_ROWS, MAX_COMPARISONS, MAX_CAUSES = 16, 1000, 24, 10
#: Past this many, the opening verdicts are a table.
_MAX_SENTENCES = 5


def write_report(results: Results) -> None:
    """Write `report.html`, and its figures."""
    design, charts = results.design, Charts(results)
    blocks: list[Block] = [
        *_opening(results),
        overview(design),
        *results.remarks,
        *failures(results),
    ]
    for metric in results.metrics[:MAX_METRICS]:
        blocks += [Heading(metric), *_section(results, metric, charts)]
    for curve in results.curves[:MAX_METRICS]:
        name, over = curve.removesuffix(".curve"), design.file.over
        across = f"against {over}" if over not in (None, name) and name != curve else "over time"
        blocks += [Heading(f"{name} {across}"), *charts.curve(curve)]
    if max(len(results.metrics), len(results.curves)) > MAX_METRICS:
        blocks.append(f"Only the first {MAX_METRICS} metrics are shown. `metrics` can name others.")
    title = design.file.title or f"A study of {design.name.rpartition(':')[2]}"
    write_page(results.report, title, [*blocks, *appendix(results)])


def overview(design: Design) -> str:
    """What was run, in a few sentences."""
    file = design.file
    text = f"{design.size:,} runs" if design.size > 1 else "One run"
    if design.cells > 1:
        text += f": {file.runs:,} for each {' and '.join(design.axes)}, with "
        text += "the same seeds throughout" if file.seeds == "paired" else "independent seeds"
    if file.pretrain:
        text += ". Each run starts from the tables learnt on another seed"
    return (
        f"{text}. Intervals and bands are {1 - ALPHA:.0%} confidence intervals. Except for "
        "Tukey's, they are unadjusted: each holds by itself, and not for all at once."
    )


def failures(results: Results) -> list[Block]:
    """The failed runs, with their causes."""
    if not results.failures:
        return []
    design, causes = results.design, results.causes
    rows = [
        (f"{len(runs):,}", headline, design.tell_run(runs[0]), results.command(runs[0]))
        for headline, runs in list(causes.items())[:MAX_CAUSES]
    ]
    whole = [(str(runs[0]), results.failures[runs[0]]) for runs in causes.values()]
    return [
        Heading("Failed runs"),
        f"{len(results.failures):,} of {design.size:,} runs failed, and are left out of every "
        "figure. The error column of results.csv has each cause.",
        Table("", ("runs", "cause", "the first", "to run it alone"), rows, (0,), code=(3,)),
        Table("Tracebacks", ("run", "cause"), whole[:MAX_CAUSES], code=(1,), folded=True),
    ]


def appendix(results: Results, heading: str = "The runs") -> list[Block]:
    """How to play any run again, and what the results depend on."""
    design = results.design
    rows = [
        (str(run), describe(design.values(run)), results.command(run))
        for run in range(min(design.size, MAX_ROWS))
    ]
    text = "Each command plays one row of results.parquet again, alone and with a trace."
    if design.size > MAX_ROWS:
        text += f" These are the first {MAX_ROWS:,}; the command column has them all."
    facts = {"model": design.name, "seed": design.file.seed, **design.file.settings}
    facts |= dict.fromkeys(facts.keys() & secrets_of(design.model(0)).keys(), MASK)
    known = [(key, label(value)) for key, value in (*facts.items(), *versions(design.kind).items())]
    return [
        Heading(heading),
        text,
        Table("Commands", ("run", "settings", "command"), rows, code=(2,), folded=True),
        Table("Fixed settings and versions", ("name", "value"), known, code=(1,), folded=True),
    ]


def _opening(results: Results) -> list[Block]:
    found = list(verdicts(results, results.metrics[:MAX_METRICS], MAX_COMPARISONS))
    if not found:
        return []
    rows = [(verdict.subject, verdict.text) for verdict in found]
    said: list[Block] = [Table("Who won", ("metric", "verdict"), rows)]
    return [
        *(map(str, found) if len(found) <= _MAX_SENTENCES else said),
        "The highest mean wins, unless `minimize` names the metric. Each p allows for the number "
        "of pairs in its own comparison, but not for the number of metrics or comparisons.",
    ]


def _section(results: Results, metric: str, charts: Charts) -> list[Block]:
    values = {v for cell in range(results.design.cells) for v in results.sample(metric, cell)}
    if values == {None}:
        return ["No run gave a value."]
    if len(values) == 1 and results.design.size > 1:
        return [f"It is {number(values.pop())} in every run, so there is nothing to test."]
    return [*_means(results, metric, charts), *_comparisons(results, metric, charts)]


def _means(results: Results, metric: str, charts: Charts) -> list[Block]:
    design = results.design
    cells = range(min(design.cells, MAX_ROWS))
    found = [(design.values(cell), estimate(results.sample(metric, cell))) for cell in cells]
    blocks, other = charts.means(metric), design.file.against
    if other and other != metric and results.is_number(other):
        blocks += charts.against(metric, other)
    rows = [
        (
            *map(label, values.values()),
            f"{e.n:,}",
            number(e.mean, e.margin),
            interval(e),
            number(e.sd),
        )
        for values, e in found
    ]
    header = (*design.axes, "runs", "mean", "interval (unadjusted)", "sd")
    numbers = range(len(design.axes), len(header))
    blocks.append(Table("Means", header, rows, numbers, folded=len(rows) > MAX_DOTS))
    if any(each.n < design.file.runs for _, each in found):
        blocks.append("Runs that gave no value are left out, which may bias these means.")
    if design.cells > MAX_ROWS:
        blocks.append(f"These are the first {MAX_ROWS:,} combinations; summary.csv has them all.")
    return blocks


def _comparisons(results: Results, metric: str, charts: Charts) -> Iterator[Block]:
    design, axis = results.design, results.design.compared
    groups = families(design)
    for where, cells in list(groups.items())[:MAX_COMPARISONS]:
        yield Heading(f"By {axis}" + (f", with {where}" if where else ""), 3)
        found = results.compare_cells(metric, cells)
        if design.file.seeds == "paired" and len(groups) == 1:
            yield from charts.differences(metric, found.differences)
        yield from _comparison(found, design, metric)
    if len(groups) > MAX_COMPARISONS:
        yield f"These are the first {MAX_COMPARISONS} of {len(groups):,} comparisons."


def _comparison(found: Comparison, design: Design, metric: str) -> Iterator[Block]:
    paired = design.file.seeds == "paired"
    if anova := found.anova:
        yield (
            f"One-way ANOVA: F({anova.between}, {anova.within:,}) = {number(anova.f)}, "
            f"p {'' if anova.p < 0.001 else '= '}{p_value(anova.p)}, η² = {anova.eta_squared:.2f}. "
            f"Equal means are {'rejected' if anova.p < ALPHA else 'not rejected'}."
        )
    if found.differences:
        rows = [
            (
                f"{each.second} − {each.first}",
                number(each.estimate.mean, each.estimate.margin),
                interval(each.estimate),
                number(each.effect),
                p_value(each.p),
            )
            for each in found.differences[:MAX_ROWS]
        ]
        tests = ("effect (d_z)", "p (Holm)") if paired else ("effect (Hedges' g)", "p (Tukey)")
        caption = "Paired differences" if paired else "Tukey's HSD"
        header = ("pair", "difference", f"interval ({'unadjusted' if paired else 'Tukey'})", *tests)
        yield Table(caption, header, rows, range(1, 5), folded=len(rows) > 15)
    if found.subsets:
        yield _subsets(found)
        best = "lowest" if design.minimizes(metric) else "highest"
        winners = [describe({str(design.compared): name}) for name in found.winners]
        yield f"Winner ({best}): {' and '.join(winners) or 'none, since no two differ'}."
    if found.note:
        yield found.note


def _subsets(found: Comparison) -> Table:
    rising = dict.fromkeys(name for subset in found.subsets for name in subset.members)
    means = {name: number(each.mean, each.margin) for name, each in found.estimates.items()}
    rows = [(name, *(means[name] * (name in s.members) for s in found.subsets)) for name in rising]
    rows.append(("p", *(p_value(subset.p) for subset in found.subsets)))
    columns = range(1, len(found.subsets) + 1)
    return Table("Homogeneous groups", ("", *map(str, columns)), rows, columns)
