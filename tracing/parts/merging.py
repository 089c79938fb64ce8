"""Making one part of each table from all the hosts' chunks: in order, compressed and hashed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...protocol.timing import departure
from ..digest import BLOCK_SIZE, Block, Digest, blocks_of
from ..files import GROUP_BYTES, GROUP_ROWS, parquet_bytes, row_groups
from ..schema import MESSAGES, STREAMED
from .chunks import FATES, Job, Key
from .encoding import Keyed, measured


class Part(NamedTuple):
    """A Parquet file for each table that has rows, and what they add to the digest."""

    files: dict[str, bytes]
    #: The number of rows of `messages`.
    rows: int
    #: In order: a block's hash and the running size after it; or, where the block goes on in
    #: another part, its rows as an Arrow stream.
    blocks: list[tuple[bytes, int] | bytes]

    def add_to(self, digest: Digest) -> None:
        """Bring the digest of the parts before this one up to date."""
        for block in self.blocks:
            if isinstance(block, bytes):
                digest.add(pa.ipc.open_stream(block).read_all())
            else:
                digest.add_block(*block)


def merge(job: Job) -> Part:
    """Do one job. Its chunks' data must be at hand."""
    held: dict[str, list[Keyed]] = {name: [] for name in (*STREAMED, FATES)}
    for chunk in job.chunks:
        held[chunk.table].append(chunk.data)
    part = _messages(job, held.pop("messages"), held.pop(FATES))
    for name, pieces in held.items():
        if pieces and len(order := _choose(job, pieces)[1]):
            table = pa.concat_tables([piece.table for piece in pieces]).take(order)
            part.files[name] = parquet_bytes(table.schema, row_groups(table))
    pa.default_memory_pool().release_unused()  # or each thread that has merged keeps its share
    return part


def _choose(job: Job, pieces: list[Keyed]) -> tuple[Any, Any]:
    """Which rows come before the job's range, and the places of those in it, in order."""
    keys = np.concatenate([piece.keys for piece in pieces], axis=1)
    earlier = _before(keys, job.first)
    places = np.flatnonzero(~earlier & _before(keys, job.end))
    # It is stable, and rows with one key come from one host, in order.
    return earlier, places[np.lexsort(keys[::-1, places])]


def _before(keys: Any, key: Key) -> Any:
    (steps, rounds, orders), (step, round, order) = keys, key
    within_step = (rounds < round) | ((rounds == round) & (orders < order))
    return (steps < step) | ((steps == step) & within_step)


def _messages(job: Job, pieces: list[Keyed], fates: list[Keyed]) -> Part:
    if not pieces:
        return Part({}, 0, [])
    earlier, order = _choose(job, pieces)
    if not len(order):
        return Part({}, 0, [])
    contents = pa.concat_arrays([piece.contents for piece in pieces])
    starts = np.cumsum([0, *(len(piece.contents or ()) for piece in pieces)])
    places = [p.table["content"].to_numpy() + at for p, at in zip(pieces, starts, strict=False)]
    table = pa.concat_tables([piece.table for piece in pieces]).drop_columns("content")
    table = table.append_column("content", pa.array(np.concatenate(places))).combine_chunks()
    counts, sizes = measured(table, contents)
    seq, size = (
        job.rows + int(counts[earlier].sum()),
        job.size + int((counts * sizes)[earlier].sum()),
    )
    edges = (size // BLOCK_SIZE, (size + int(counts[order] @ sizes[order])) // BLOCK_SIZE)
    hasher = _Hasher(size, edges)
    noted = pa.concat_tables([piece.table for piece in fates]) if fates else None
    groups = _expanded(table, contents, order, counts, sizes, seq)
    rows = (hasher.passing(_with_fates(group, noted, job.cut)) for group in groups)
    file = parquet_bytes(MESSAGES, rows)
    return Part({"messages": file}, int(counts[order].sum()), hasher.blocks())


def _expanded(
    table: pa.Table, contents: pa.Array, order: Any, counts: Any, sizes: Any, seq: int
) -> Iterator[pa.Table]:
    """A row for each message and receiver, a few megabytes at a time."""
    receivers = table["receivers"].chunk(0)
    envelopes = table.drop_columns(["receivers", "content"])
    firsts, places = receivers.offsets.to_numpy(), table["content"].to_numpy()
    row_ends = np.cumsum(counts[order])
    done = 0
    while done < row_ends[-1]:
        rows = np.arange(done, min(done + GROUP_ROWS, row_ends[-1]))
        nth = np.searchsorted(row_ends, rows, "right")
        fitting = max(1, int(np.searchsorted(np.cumsum(sizes[order[nth]]), GROUP_BYTES)))
        rows, nth = rows[:fitting], nth[:fitting]
        messages = order[nth]
        receiver = receivers.values.take(firsts[messages + 1] - (row_ends[nth] - rows))
        group = envelopes.take(messages).append_column("receiver", receiver)
        group = group.append_column("content", contents.take(places[messages]).cast(pa.string()))
        yield group.append_column("seq", pa.array(seq + rows))
        done += len(rows)


def _with_fates(rows: pa.Table, noted: pa.Table | None, cut: tuple[int, int] | None) -> pa.Table:
    fates, reasons = pa.repeat("delivered", len(rows)), pa.nulls(len(rows), pa.string())
    if cut is not None:
        step, round = departure(*(rows[name].to_numpy() for name in ("step", "round", "delay")))
        fates = pc.if_else((step == cut[0]) & (round >= cut[1]), "pending", fates)
    if noted is not None:
        copies = rows["copy"].cast(pa.string())
        keys = pc.binary_join_element_wise(rows["id"], rows["receiver"], copies, "\n")
        places = pc.index_in(keys, noted["key"].combine_chunks())
        fates = pc.coalesce(noted["fate"].take(places), fates)
        reasons = noted["dropped_by"].take(places)
    return (
        rows.append_column("fate", fates)
        .append_column("dropped_by", reasons)
        .select(MESSAGES.names)
    )


class _Hasher:
    """Hashes the blocks that lie wholly in one part, and keeps the rows of the two at its edges."""

    def __init__(self, size: int, edges: tuple[int, int]) -> None:
        self._size = size
        self._edges = edges
        self._blocks: dict[int, tuple[Block | list[pa.Table], int]] = {}

    def passing(self, rows: pa.Table) -> pa.Table:
        for number, piece, self._size in blocks_of(rows, self._size):  # noqa: B020
            new: Block | list[pa.Table] = [] if number in self._edges else Block()
            block = self._blocks.get(number, (new, 0))[0]
            if isinstance(block, list):
                block.append(piece)
            else:
                block.add(piece)
            self._blocks[number] = (block, self._size)
        return rows

    def blocks(self) -> list[tuple[bytes, int] | bytes]:
        return [
            _streamed(block) if isinstance(block, list) else (block.hash(), size)
            for block, size in self._blocks.values()
        ]


def _streamed(tables: list[pa.Table]) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, MESSAGES) as stream:
        stream.write_table(pa.concat_tables(tables))
    return bytes(sink.getvalue().to_pybytes())
