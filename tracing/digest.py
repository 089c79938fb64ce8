"""The digest of a history: a hash of every column of `messages`.

The rows are cut into blocks by their running size, which depends on the rows alone. Each block is
hashed by itself, and the digest is the hash of those hashes. So hosts can hash different blocks at
once, and the digest is the same however the table is cut into files. Format 1 had a single block.
"""

import hashlib
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .schema import MESSAGES

#: A row's size is this, and the bytes of its content.
ROW_SIZE = 128
BLOCK_SIZE = 1 << 21


class Block:
    """The hash of some rows. Text is hashed as its bytes and its lengths; a null counts as -1."""

    def __init__(self) -> None:
        self._hashes = {
            name: (hashlib.sha256(), hashlib.sha256()) for name in MESSAGES.names if name != "seq"
        }

    def add(self, table: pa.Table) -> None:
        """Take the next rows."""
        for name, (numbers, text) in self._hashes.items():
            for chunk in filter(len, table[name].chunks):
                if chunk.type == pa.string():
                    _, offsets, data = chunk.buffers()
                    ends = np.frombuffer(offsets, np.int32)[chunk.offset :]
                    text.update(memoryview(data or b"")[ends[0] : ends[len(chunk)]])
                    chunk = pc.binary_length(chunk)
                numbers.update((chunk.fill_null(-1) if chunk.null_count else chunk).to_numpy())

    def hash(self) -> bytes:
        """The hash of the rows so far."""
        parts = b"".join(part.digest() for pair in self._hashes.values() for part in pair)
        return hashlib.sha256(parts).digest()

    def hex(self) -> str:
        """The digest of a run of format 1."""
        return self.hash().hex()


class Digest:
    """The digest of the rows so far."""

    def __init__(self) -> None:
        #: The rows' running size.
        self.size = 0
        self._closed = hashlib.sha256()
        self._open: tuple[int, Block] | None = None

    def add(self, table: pa.Table) -> None:
        """Take the next rows."""
        for number, rows, self.size in blocks_of(table, self.size):  # noqa: B020
            if self._open is None or self._open[0] != number:
                self._close()
                self._open = (number, Block())
            self._open[1].add(rows)

    def add_block(self, hash: bytes, size: int) -> None:
        """Take a whole block that has been hashed elsewhere, and the running size after it."""
        self._close()
        self._closed.update(hash)
        self.size = size

    def hex(self) -> str:
        """The digest, as text."""
        whole = self._closed.copy()
        if self._open is not None:
            whole.update(self._open[1].hash())
        return whole.hexdigest()

    def _close(self) -> None:
        if self._open is not None:
            self._closed.update(self._open[1].hash())
        self._open = None


def digest_of_format(format: int) -> Digest | Block:
    """An empty digest, as a run folder of that format has it."""
    return Block() if format == 1 else Digest()


def blocks_of(table: pa.Table, size: int) -> Iterator[tuple[int, pa.Table, int]]:
    """Cut rows that begin at a running size. Gives each block's number, rows and size after it."""
    if not len(table):
        return
    sizes = pc.binary_length(table["content"]).fill_null(0).to_numpy().astype(np.int64) + ROW_SIZE
    ends = size + np.cumsum(sizes)
    numbers = (ends - sizes) // BLOCK_SIZE
    for first, end in pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(table)]):
        yield int(numbers[first]), table.slice(first, end - first), int(ends[end - 1])
