"""The driver's side of the record: totals over hosts, and the run folder if there is one."""

import sys
from collections import Counter
from time import perf_counter
from typing import TYPE_CHECKING, Any

from ....tracing.batch import AFTER_THE_STEP, Batch
from ....tracing.folder import Run
from ....tracing.parts.chunks import PART_SIZE, SMALL_BYTES, Chunk, is_little
from ....tracing.text import printable
from ..placement.deployment import Deployment

if TYPE_CHECKING:
    from ....tracing.writer import Writer


#: The hosts' chunks are stored once they take this much memory on each, or are this many.
_MOST_BYTES, _MOST_CHUNKS = 24_000_000, 4000


class Recorder:
    """Keeps the run's totals, and has the hosts' chunks made into parts now and then."""

    def __init__(self, run: Run, writer: "Writer | None") -> None:
        self.run = run
        self.writer = writer
        self.collected = perf_counter()
        self.recount()
        if writer is not None:
            from ....tracing.parts.encoding import warm_up

            warm_up()

    def recount(self) -> None:
        """Begin again from the run's totals, with hosts that count from nothing."""
        self._chunks: list[Chunk] = []
        self._counts = {-1: {"sent": self.run.messages, **self.run.counts}}
        self._crossed: dict[int, int] = {}

    def collect(self, deployment: Deployment, points: list[tuple[int, str, float]]) -> None:
        """Take what every host has noted, and the measures' `points`."""
        everyone = deployment.collect(self.writer is not None)
        self.collected = perf_counter()
        batch = Batch()
        for host, collected in zip(deployment.hosts, everyone, strict=True):
            self._counts[host], self._crossed[host] = collected.counts, collected.crossed
            self._chunks += collected.chunks
            if collected.plain is not None:
                batch.extend(collected.plain)
            if self.writer is not None:
                self.writer.note(collected.log, collected.protocols)
        if self.writer is not None:
            from ....tracing.parts.encoding import encode

            batch.rows["metrics"] += [(AFTER_THE_STEP, step, 0, "clock", *p) for step, *p in points]
            self._chunks += encode(batch)
        points.clear()
        totals = sum(map(Counter, self._counts.values()), Counter[str]())
        self.run.messages = totals.pop("sent", 0)
        self.run.counts = dict(sorted(totals.items()))

    def is_due(self, hosts: int) -> bool:
        """Whether it is time to `store`."""
        chunks = self._chunks
        full = (
            len(chunks) > _MOST_CHUNKS
            or sum(chunk.bytes for chunk in chunks) > hosts * _MOST_BYTES
            or sum(chunk.size for chunk in chunks) > hosts * 8 * PART_SIZE
        )
        return self.writer is not None and (full or self.writer.is_due)

    @property
    def is_on_hosts(self) -> bool:
        """Whether some of what it has collected would be lost with a host."""
        return any(chunk.bytes > SMALL_BYTES for chunk in self._chunks)

    def store(
        self, deployment: Deployment | None, cut: tuple[int, int] | None = None, here: bool = False
    ) -> None:
        """Write all that has been collected. `cut` is a failure's step and round.

        The hosts do the work, unless it is to be done `here`, since they may be stuck, or it is
        very little.
        """
        chunks, self._chunks = self._chunks, []
        if self.writer is not None:
            if chunks and deployment is not None:
                jobs = self.writer.jobs(chunks, len(deployment.hosts), cut)
                self.writer.store(deployment.merge(jobs, here or is_little(chunks)))
            self.writer.commit()

    def log_crossings(self) -> None:
        """Log how much of the mail went from one host to another."""
        sent = self.run.messages - self._counts[-1]["sent"]
        if len(self._crossed) > 1 and sent:
            crossed = sum(self._crossed.values())
            self.log("info", "crossed", messages=crossed, share=round(crossed / sent, 4))

    def log(self, level: str, event: str, **details: Any) -> None:
        """Add a record of the driver's own to the log."""
        if self.writer is not None:
            self.writer.log(level, event, **details)

    def warn(self, event: str, news: str) -> None:
        """Log something, and tell whoever is watching."""
        print(printable(f"comity: {news}"), file=sys.stderr, flush=True)
        self.log("warning", event, news=news)
