"""`comity view` and `comity patterns`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ..tracing.text import printable
from .options import AsJson
from .trace_listing import Folder, Step


def register(app: Typer) -> None:
    """Add these commands."""
    app.command()(view)
    app.command()(patterns)


def view(
    folder: Folder,
    beside: Annotated[
        Path | None,
        Argument(metavar="[OTHER]", help="A second run, to show beside it from where they part."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="Save the page as one offline file.")
    ] = None,
    step: Annotated[
        str | None, Option(metavar="N|A:B", help="The steps to save, or the one to open at.")
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, help="The loopback port to serve on. 0 is any free one.")
    ] = 0,
    browser: Annotated[
        bool, Option("--browser/--no-browser", help="Open the served page in a browser.")
    ] = True,
) -> None:
    """Show a run in one page: messages, world, conversations, learning and patterns."""
    from ..tracing.viewer.view import view

    if saved := view(folder, out, beside=beside, step=step, port=port, browser=browser):
        print(printable(str(saved)))


def patterns(
    folder: Folder,
    step: Step = None,
    window: Annotated[
        int | None, Option(metavar="STEPS", help="Each window's width. The default gives ten.")
    ] = None,
    environment: Annotated[
        bool, Option("--environment", help="Measure the environment's traffic instead.")
    ] = False,
    graphml: Annotated[
        Path | None, Option(metavar="FILE", help="Also save who talks to whom, as GraphML.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure who says what to whom, how conversations go, and how that shifts."""
    from ..tracing.patterns.patterns import patterns
    from ..tracing.patterns.report import report

    found = patterns(folder, step=step, window=window, environment=environment)
    if graphml:
        found.write_graphml(graphml)
    print(json.dumps(found.as_dict()) if as_json else report(found))
