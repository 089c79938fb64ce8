"""`comity study` and `comity reproduce`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ..errors import BadInput
from ..tracing.text import columns, printable
from .options import (
    Address,
    Assignments,
    CallLimit,
    CallRate,
    CallsFrom,
    MaxCalls,
    Offline,
    reporting_interrupts,
)

if TYPE_CHECKING:
    from ..studies.results import Results

Out = Annotated[Path | None, Option(help="The study's folder. The default is under runs/.")]
Runs = Annotated[int | None, Option(help="How many seeds for each combination of settings.")]
Seed = Annotated[int | None, Option(help="Fixes every run's seed. The default is 0.")]
Workers = Annotated[
    int | None, Option(help="The most runs at a time. With 0 they stay in this process.")
]

_ROWS, _METRICS, _FAILURES, _VERDICTS = 40, 5, 5, 5


def register(app: Typer) -> None:
    """Add these commands."""
    app.command()(study)
    app.command()(reproduce)


def study(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The study file.")],
    out: Out = None,
    assignments: Assignments = None,
    runs: Runs = None,
    seed: Seed = None,
    workers: Workers = None,
    address: Address = None,
    call_limit: CallLimit = None,
    call_rate: CallRate = None,
    max_calls: MaxCalls = None,
    calls_from: CallsFrom = None,
    offline: Offline = False,
) -> None:
    """Run a model over a grid of settings times seeds, and write a report."""
    from ..running.runfile import parse_assignments
    from ..studies.study import study

    if file.suffix.lower() != ".toml":
        raise BadInput(f"a study file's name ends in .toml, and {file} does not")
    with reporting_interrupts(), redirect_stdout(sys.stderr):
        results = study(
            file,
            settings=parse_assignments(assignments or []),
            runs=runs,
            seed=seed,
            out=out,
            call_limit=call_limit,
            call_rate=call_rate,
            max_calls=max_calls,
            calls_from=calls_from,
            offline=offline,
            workers=workers,
            address=address,
            progress=True,
        )
    _show_verdicts(results)
    _show_means(results)
    _close(results)


def reproduce(
    paper: Annotated[str, Argument(help="mechanisms or cvi.")],
    out: Out = None,
    assignments: Assignments = None,
    runs: Runs = None,
    seed: Seed = None,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Also test learners that start from learnt tables.")
    ] = False,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Run a paper's study, and report which of its claims hold."""
    from ..running.runfile import parse_assignments
    from ..studies.papers.claims import tally
    from ..studies.reproduce import reproduce

    with reporting_interrupts(), redirect_stdout(sys.stderr):
        done = reproduce(
            paper,
            parse_assignments(assignments or []),
            runs=runs,
            seed=seed,
            pretrained=pretrained,
            out=out,
            workers=workers,
            address=address,
            progress=True,
        )
    rows = [(*(f.verdict for f in claim.findings.values()), claim.text) for claim in done.claims]
    print(columns([(*done.claims[0].findings, "claim"), *rows]))
    print("", *filter(None, [done.caveat, tally(done.claims)]), "", sep="\n")
    _close(done.results, *filter(None, [done.pretrained]))


def _show_verdicts(results: "Results") -> None:
    from ..studies.verdicts import verdicts

    found = list(verdicts(results, results.metrics[:_METRICS], _VERDICTS + 1))
    for verdict in found[:_VERDICTS]:
        print(printable(str(verdict)))
    if found:
        print("(the report has more verdicts)\n" if len(found) > _VERDICTS else "")


def _show_means(results: "Results") -> None:
    from ..studies.design import label
    from ..studies.inference import estimate
    from ..studies.page import with_margin

    design, metrics = results.design, results.metrics[:_METRICS]
    if metrics:
        rows = [
            (
                *map(label, design.values(cell).values()),
                *(with_margin(estimate(results.sample(metric, cell))) for metric in metrics),
            )
            for cell in range(min(design.cells, _ROWS))
        ]
        print(columns([(*design.axes, *metrics), *rows]))
        runs = f"{'up to ' if results.failures else ''}{design.file.runs:,} runs"
        many = design.file.runs > 1
        notes = [f"means of {runs}, with unadjusted 95% intervals" if many else "one run each"]
        if design.cells > _ROWS:
            notes.append(f"the first {_ROWS} of {design.cells:,} rows")
        if len(results.metrics) > _METRICS:
            notes.append(f"the first {_METRICS} of {len(results.metrics):,} metrics")
        print(f"({'; '.join(notes)})\n")
    for remark in results.remarks:
        print(printable(f"comity: {remark}"), file=sys.stderr)


def _close(*studies: "Results") -> None:
    folder = studies[0].folder
    print(columns([("results", folder / "results.parquet"), ("report", studies[0].report)]))
    for results in studies:
        for cause, (first, *others) in list(results.causes.items())[:_FAILURES]:
            who = results.design.tell_run(first) + (f" and {len(others):,} more" if others else "")
            print(printable(f"comity: {who} failed: {cause}"), file=sys.stderr)
    if failed := sum(len(results.failures) for results in studies):
        total = sum(results.design.size for results in studies)
        print(f"comity: {failed:,} of {total:,} runs failed; see the report", file=sys.stderr)
        raise Exit(1)
