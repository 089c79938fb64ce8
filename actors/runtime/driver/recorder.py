"""The driver's side of the record: totals over hosts, and the run folder if there is one."""

import sys
from collections import Counter
from collections.abc import Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any

from ....tracing.batch import Batch
from ....tracing.folder import Run
from ....tracing.text import printable

if TYPE_CHECKING:
    from ....tracing.writer import Writer


class Recorder:
    """Holds the hosts' last batches until `write`, which on Ray overlaps with the next steps."""

    def __init__(self, run: Run, writer: "Writer | None") -> None:
        self.run = run
        self.writer = writer
        self.collected = perf_counter()
        self.recount()

    def recount(self) -> None:
        """Begin again from the run's totals, with hosts that count from nothing."""
        self._batches: list[Batch] = []
        self._counts = {-1: {"sent": self.run.messages, **self.run.counts}}

    def take(self, batches: Mapping[int, Batch]) -> None:
        """Take each host's batch for the same steps."""
        self.write()
        self._batches = list(batches.values())
        self.collected = perf_counter()
        self._counts.update((host, batch.counts) for host, batch in batches.items())
        totals = sum(map(Counter, self._counts.values()), Counter[str]())
        self.run.messages = totals.pop("sent", 0)
        self.run.counts = dict(sorted(totals.items()))

    def write(self, cut: tuple[int, int] | None = None) -> None:
        """Pass the batches to the folder. `cut` is a failure's step and round."""
        batches, self._batches = self._batches, []
        if batches and self.writer is not None:
            self.writer.add(batches, cut)

    def log(self, level: str, event: str, **details: Any) -> None:
        """Add a record of the driver's own to the log."""
        if self.writer is not None:
            self.writer.log(level, event, **details)

    def warn(self, event: str, news: str) -> None:
        """Log something, and tell whoever is watching."""
        print(printable(f"comity: {news}"), file=sys.stderr, flush=True)
        self.log("warning", event, news=news)
