"""`comity.view`: a run as one page, served or saved."""

import sys
import webbrowser
from contextlib import suppress
from os import PathLike
from pathlib import Path
from threading import Thread
from typing import Any

from ..files import creating
from ..folder import Run
from ..patterns.steps import last_step, span_of
from ..query import Source, connect, traced
from ..trace.selecting import Steps
from .bundle import page
from .curves import curves
from .overview import episodes, overview, patterns_shown
from .server import Server, opening
from .windows import conversations_in, window, window_around

#: The bytes of each table that a saved page holds, before packing: about 150,000 short messages.
SAVED_BYTES = 30_000_000


def view(
    folder: Source,
    out: str | PathLike[str] | None = None,
    *,
    beside: Source | None = None,
    step: Steps = None,
    port: int = 0,
    browser: bool = True,
) -> Path | None:
    """Show a run in one page, which is served on loopback until Ctrl-C, or saved.

    Args:
        folder: A run, or its folder.
        out: A new file to save the page in. It works offline, and says which steps it holds.
        beside: A second run, to show beside the first from where they part.
        step: The range of steps to save, or the step at which a served page opens. By default the
            page opens where the two runs part, where the run failed, or else at the start.
        port: The loopback port to serve on. 0 is any free one.
        browser: Whether to open the served page in a browser.

    Returns:
        The saved file's path, or None once a served page is stopped.

    Raises:
        BadInput: If a run has no trace or is damaged, it has no such step, `out` exists, or the
            port is taken.
    """
    runs = [traced(source) for source in (folder, beside) if source is not None]
    ends = []
    for run in runs:
        with connect(run) as database:
            ends.append(last_step(database, run))
    span = None if step is None else span_of(step, max(ends))
    if out is not None:
        with creating(Path(out)) as draft:
            draft.write_text(_saved(runs, span), encoding="utf-8")
        return Path(out)
    folders = [Path(run.folder or "") for run in runs]
    with Server(folders, port, span and span[0]) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        print("Serving the page at that address until Ctrl-C.", file=sys.stderr, flush=True)
        if browser:  # some browsers do not return until they are closed
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    return None


def _saved(runs: list[Run], span: tuple[int, int] | None) -> str:
    data = opening(runs, span and span[0])
    shown = [_all_of(run, span, data["step"], SAVED_BYTES // len(runs)) for run in runs]
    return page(shown[0]["overview"]["name"], data | {"served": False, "runs": shown})


def _all_of(run: Run, span: tuple[int, int] | None, step: int, budget: int) -> dict[str, Any]:
    """What a served page would ask for, as far as it fits."""
    with connect(run) as database:
        end = last_step(database, run)
        first, last = (min(edge, end) for edge in span or (0, end))
        held = window(database, first, last, budget)
        if span is None and held["last"] < min(step, end):
            held = window_around(database, min(step, end), end, budget)
        if (held["first"], held["last"]) != (first, last) or held["rest"]:
            part = ", and only part of that" if held["rest"] else ""
            print(
                f"The page has room only for steps {held['first']:,} to {held['last']:,}{part}. "
                "Choose others with --step, or leave out --out to see them all.",
                file=sys.stderr,
            )
        return {
            "overview": overview(database, run),
            "window": held,
            "conversations": conversations_in(database, run, held["first"], held["last"]),
            "answers": {
                "episodes?": episodes(database),
                "curves?": curves(database, end),
                "patterns?environment=0": patterns_shown(run, False),
                "patterns?environment=1": patterns_shown(run, True),
            },
        }
