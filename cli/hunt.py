"""The command `hunt`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from .options import Address, AsJson, Assignments, CallsFrom, MaxCalls, reporting_interrupts


def register(app: Typer) -> None:
    """Add this command."""
    app.command()(hunt)


def hunt(
    model: Annotated[str, Argument(help="A shipped model, file.py:name or FILE.toml, as for run.")],
    assignments: Assignments = None,
    faults: Annotated[
        str | None,
        Option(
            metavar="KIND,...",
            help="Some of crash, partition, loss, delay, duplication, order. The default is all.",
        ),
    ] = None,
    seconds: Annotated[float | None, Option(help="How long to search. The default is 60.")] = None,
    trials: Annotated[int | None, Option(help="The most trials, for a repeatable result.")] = None,
    seed: Annotated[int | None, Option(help="Fixes the search. The default is 0.")] = None,
    steps: Annotated[
        int | None, Option(help="The most steps in a trial: the model's own, or else 500.")
    ] = None,
    out: Annotated[Path | None, Option(help="The folder for the failed run.")] = None,
    workers: Annotated[
        int | None, Option(help="How many Ray tasks at once, or 0 to stay in this process.")
    ] = None,
    address: Address = None,
    max_calls: MaxCalls = None,
    calls_from: CallsFrom = None,
    as_json: AsJson = False,
) -> None:
    """Search for faults that make a model fail, and shrink them. It exits 1 if it finds any."""
    from ..running.hunt.hunting import hunt
    from ..running.runfile import parse_assignments

    with reporting_interrupts(), redirect_stdout(sys.stderr):
        result = hunt(
            model,
            parse_assignments(assignments or []),
            faults=faults,
            seconds=seconds,
            trials=trials,
            seed=seed,
            steps=steps,
            out=out,
            workers=workers,
            address=address,
            max_calls=max_calls,
            calls_from=calls_from,
            progress=True,
        )
    print(json.dumps(result.as_data()) if as_json else result)
    raise Exit(int(result.found))
