"""Chunks: a host's encoded records, and how the driver shares out the merging of them.

Every row has a key that gives its place in its table. The driver sees only each chunk's first and
last key, and from these cuts the keys into ranges. One host makes each range into a part.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

#: A step, a round, and an order within that round.
Key = tuple[int, int, int]

#: Beyond any step, round or order.
FAR = (1 << 63) - 1
#: The fates of messages travel as a table of their own, since another host may have noted them.
FATES = "fates"
#: A chunk of more bytes stays on its host until it is merged.
SMALL_BYTES = 100_000
#: A part is to hold about this much, by `Chunk.size`, and is not worth making for much less.
PART_SIZE, _LEAST_PART_SIZE = 32_000_000, 4_000_000


class Chunk(NamedTuple):
    """Some rows of one table, from one host."""

    table: str
    first: Key
    last: Key
    #: For messages: the rows that they will make, and those rows' size as the digest counts it.
    rows: int
    size: int
    #: What `data` takes in memory, which for a broadcast is far less than its size.
    bytes: int
    data: Any


class Job(NamedTuple):
    """The making of one part: of the rows in these chunks from the key `first` to before `end`."""

    chunks: list[Chunk]
    first: Key
    end: Key
    #: The number and size of the messages that come before all these chunks.
    rows: int
    size: int
    #: The step and round of a failure. Messages that set out from then on never arrived.
    cut: tuple[int, int] | None


def is_little(chunks: Sequence[Chunk]) -> bool:
    """Whether merging them is less work than handing them to a host."""
    return sum(chunk.size for chunk in chunks) < _LEAST_PART_SIZE


def jobs_for(
    chunks: Sequence[Chunk], hosts: int, rows: int, size: int, cut: tuple[int, int] | None
) -> list[Job]:
    """Share out the merging of chunks that follow so many messages, of such a size."""
    total = sum(chunk.size for chunk in chunks)
    waves = -(-total // (hosts * PART_SIZE))
    parts = max(1, min(hosts * waves, total // _LEAST_PART_SIZE))
    bounds, passed = [(-FAR, -FAR, -FAR)], 0
    for chunk in sorted(chunks, key=attrgetter("first")):
        due = passed + chunk.size / 2 >= len(bounds) * total / parts
        if due and passed and len(bounds) < parts and chunk.first > bounds[-1]:
            bounds.append(chunk.first)
        passed += chunk.size
    jobs = []
    for first, end in zip(bounds, [*bounds[1:], (FAR, FAR, FAR)], strict=True):
        earlier = [chunk for chunk in chunks if chunk.table == "messages" and chunk.last < first]
        within = [chunk for chunk in chunks if chunk.last >= first and chunk.first < end]
        before = (rows + sum(c.rows for c in earlier), size + sum(c.size for c in earlier))
        jobs.append(Job(within, first, end, *before, cut))
    return jobs
