"""Merging hosts' messages into the one ordered history, and its digest."""

import hashlib
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..protocol.timing import departure
from .batch import Batch
from .schema import MESSAGES

_MADE_HERE = ("seq", "receiver", "fate", "dropped_by")


def message_rows(batches: Sequence[Batch], first: int, cut: tuple[int, int] | None) -> pa.Table:
    """A row for each message and receiver, numbered from `first`.

    Messages sent at or after `cut`, the step and round of a failure, were never delivered.
    """
    sent = [batch.messages for batch in batches if batch.messages]

    def column(name: str, kind: pa.DataType) -> pa.Array:
        return pa.concat_arrays([pa.array(columns[name], kind) for columns in sent])

    table = pa.table({f.name: column(f.name, f.type) for f in MESSAGES if f.name not in _MADE_HERE})
    receivers = column("receivers", pa.list_(pa.string()))
    rows = pc.list_parent_indices(receivers)
    receiver = receivers.flatten()
    if "rank" in sent[0]:  # an imported log is in order already
        ranks = np.fromiter(chain.from_iterable(columns["rank"] for columns in sent), np.int64)
        order = np.lexsort([key[rows] for key in (ranks, *_departures(table)[::-1])])
        rows, receiver = rows.take(order), receiver.take(order)
    table = table.take(rows).append_column("receiver", receiver)
    table = table.append_column("seq", pa.array(np.arange(first, first + len(table))))
    fates, reasons = _fates(table, batches, cut)
    table = table.append_column("fate", fates).append_column("dropped_by", reasons)
    return table.select(MESSAGES.names).cast(MESSAGES)


def _departures(table: pa.Table) -> tuple[Any, Any]:
    """The step and round in which each message set out. A delayed one does as its step opens."""
    return departure(*(table[name].to_numpy() for name in ("step", "round", "delay")))


def _fates(
    table: pa.Table, batches: Sequence[Batch], cut: tuple[int, int] | None
) -> tuple[pa.Array, pa.Array]:
    fates, reasons = pa.repeat("delivered", len(table)), pa.nulls(len(table), pa.string())
    if cut is not None:
        step, round = _departures(table)
        fates = pc.if_else((step == cut[0]) & (round >= cut[1]), "pending", fates)
    if noted := {key: fate for batch in batches for key, fate in batch.fates.items()}:
        copies = table["copy"].cast(pa.string())
        keys = pc.binary_join_element_wise(table["id"], table["receiver"], copies, "\n")
        places = pc.index_in(keys, pa.array(list(noted)))
        known, reasons = (
            pa.array(column, pa.string()).take(places)
            for column in zip(*noted.values(), strict=True)
        )
        fates = pc.coalesce(known, fates)
    return fates, reasons


class Digest:
    """A hash of every column of the history, the same however it is cut into parts."""

    def __init__(self) -> None:
        self._hashes = {
            name: (hashlib.sha256(), hashlib.sha256()) for name in MESSAGES.names if name != "seq"
        }

    def add(self, table: pa.Table) -> None:
        """Take the next rows. Text is hashed as its bytes and its lengths; a null counts as -1."""
        for name, (numbers, text) in self._hashes.items():
            for chunk in filter(len, table[name].chunks):
                if chunk.type == pa.string():
                    _, offsets, data = chunk.buffers()
                    ends = np.frombuffer(offsets, np.int32)[chunk.offset :]
                    text.update(memoryview(data or b"")[ends[0] : ends[len(chunk)]])
                    chunk = pc.binary_length(chunk)
                numbers.update((chunk.fill_null(-1) if chunk.null_count else chunk).to_numpy())

    def hex(self) -> str:
        """The digest of the rows so far."""
        parts = b"".join(part.digest() for pair in self._hashes.values() for part in pair)
        return hashlib.sha256(parts).hexdigest()
