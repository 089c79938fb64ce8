"""A run's progress bar, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..actors.runtime.driver.completion import Watcher
from ..tracing.folder import Run


@contextmanager
def progress_bar(name: str, shown: bool) -> Iterator[Watcher | None]:
    """A watcher that draws the bar, if standard error is a terminal or a notebook."""
    if not (shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[news]}"),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task(name.rpartition(":")[2], total=None, news="starting")

    def watch(run: Run, steps: int | None) -> None:
        news = f"step {run.steps:,}, {run.messages:,} messages"
        bar.update(task, total=steps, completed=run.steps, news=news)

    with bar:
        yield watch
