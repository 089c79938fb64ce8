"""`comity protocol`."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ..tracing.text import printable


def register(app: Typer) -> None:
    """Add this command."""
    app.command()(protocol)


def protocol(
    table: Annotated[
        str, Argument(help="A FIPA protocol, such as fipa-request, or file.py:NAME of your own.")
    ],
    mermaid: Annotated[
        bool, Option("--mermaid", help="Draw every exchange, as Markdown with Mermaid diagrams.")
    ] = False,
) -> None:
    """Find where a table's two ends can disagree or wait for ever, before any agent exists.

    Exits 1 if that can happen with the table's own moves alone, on a perfect network.
    """
    from ..running.catalog import find_protocol

    found = find_protocol(table).explore()
    drawn = (
        f"{f.text} It needs: {f.needs}.\n\n```mermaid\n{f.diagram()}\n```\n" for f in found.flaws
    )
    print(printable("\n".join(drawn) if mermaid else str(found)))
    raise Exit(0 if found else 1)
