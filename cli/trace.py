"""`comity trace` and `comity replay`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ..tracing.text import printable
from . import trace_listing
from .options import AsJson
from .trace_listing import Folder

if TYPE_CHECKING:
    from ..tracing.trace import Chain, Difference, Report


def register(app: Typer) -> None:
    """Add these commands."""
    group = Typer(
        help="Ask a run folder what was said, and why. None of these runs the model's code.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    for command in (trace_listing.show, why, trace_listing.sql, check, diff, trace_listing.export):
        group.command()(command)
    group.command("import")(import_)
    app.add_typer(group, name="trace")
    app.command()(replay)


def why(
    folder: Folder,
    id: Annotated[
        str, Argument(help="A message (buyer:12), a timer (buyer@3) or an attribute (ann.colour).")
    ],
    depth: Annotated[int, Option(min=0, help="How many causes to go back. 0 is all.")] = 20,
    step: Annotated[
        int | None, Option(min=0, help="For an attribute: explain its value after this step.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the chain of causes behind a message, and the decisions on the way."""
    from ..tracing import trace

    _tell(trace.why(folder, id, depth=depth or None, step=step), as_json)


def check(folder: Folder, as_json: AsJson = False) -> None:
    """Find violations, silences and deadlocks, and account for every message.

    Exits 1 on a violation. Silence and losses are only reported.
    """
    from ..tracing import trace

    report = trace.check(folder)
    _tell(report, as_json)
    raise Exit(0 if report.ok else 1)


def diff(
    a: Annotated[Path, Argument(help="A run folder.")],
    b: Annotated[Path, Argument(help="Another.")],
    as_json: AsJson = False,
) -> None:
    """Find where two runs' messages, decisions or metrics part, and why. Exits 1 if they do."""
    from ..tracing import trace

    difference = trace.diff(a, b)
    if difference is None:
        same = "The runs have the same messages, decisions and metrics."
        print("null" if as_json else same)
        return
    _tell(difference, as_json)
    raise Exit(1)


def import_(
    files: Annotated[list[Path], Argument(help="FIPA ACL text, as JADE or PADE prints it.")],
    out: Annotated[Path, Option(help="The run folder to make.")],
    encoding: Annotated[str, Option(help="That of the files, such as cp1252.")] = "utf-8",
    protocol: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Assume this, such as fipa-contract-net, where none is named. May be repeated.",
        ),
    ] = None,
) -> None:
    """Read FIPA ACL messages into a run folder."""
    from ..tracing import trace
    from ..tracing.trace.wording import counted

    run = trace.import_(files, out, encoding=encoding, protocol=protocol)
    print(printable(f"Imported {counted(run.steps, 'message')} into {out}"))
    if repeats := run.counts.get("repeats"):
        print(f"Left out {counted(repeats, 'repeat')} of messages to several receivers")
    if skipped := run.counts.get("skipped"):
        print(f"Skipped {counted(skipped, 'line')} outside any message")


def replay(
    folder: Folder,
    agent: Annotated[str, Option(metavar="NAME", help="An agent, or environment.")],
    break_at: Annotated[
        str | None,
        Option("--break", metavar="ID", help="Stop in pdb, in the handler that took or sent this."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Go ahead if the code has changed.")] = False,
) -> None:
    """Feed one agent its recorded mail, without Ray, and check that it sends the same.

    Unlike the trace commands, this runs the model's code. Exits 1 if the agent differs or fails.
    """
    from ..running.replay import replay
    from ..tracing.query import traced

    run = traced(folder)
    print(printable(f"comity: replay runs the model's code: {run.model}"), file=sys.stderr)
    result = replay(run, agent, break_at=break_at, force=force)
    print(result)
    raise Exit(0 if result else 1)


def _tell(result: "Chain | Difference | Report", as_json: bool) -> None:
    from ..tracing.trace.wording import json_line

    print(json_line(result.as_data()) if as_json else result)
