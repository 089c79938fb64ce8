"""Turning one host's records into Arrow chunks. A message stays one row, whoever receives it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...protocol.timing import departure
from ..batch import AFTER_THE_STEP, Batch, transposed
from ..digest import ROW_SIZE
from ..schema import MESSAGES, STREAMED
from .chunks import FAR, FATES, Chunk, Key
from .columns import columns_of

_ROWS = 8192
#: The columns that a message has before it is one row for each receiver.
_ENVELOPE = [
    field
    for field in MESSAGES
    if field.name not in ("seq", "receiver", "content", "fate", "dropped_by")
]


class Keyed(NamedTuple):
    """A chunk's rows, and their keys as three arrays."""

    table: pa.Table
    keys: Any
    #: For messages: each content once. The column `content` holds a place in this.
    contents: pa.Array | None = None


def warm_up() -> None:
    """Have Arrow import now what it would import for its first array, which takes a while."""
    pa.array([0])


def encode(batch: Batch) -> list[Chunk]:
    """All the rows of a batch, as chunks. The protocols that it used are noted in it."""
    chunks = [_messages(batch.messages)] if batch.messages else []
    for first in range(0, len(batch.sent), _ROWS):
        chunks.append(_messages(columns_of(batch.sent[first : first + _ROWS], batch)))
    for name, rows in batch.rows.items():
        chunks += _rows(name, rows)
    if batch.fates:
        fates, reasons = zip(*batch.fates.values(), strict=True)
        columns = {"key": list(batch.fates), "fate": fates, "dropped_by": reasons}
        table = pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))
        first, last = batch.fate_steps or (-FAR, FAR)
        bounds = ((first, -FAR, -FAR), (last, FAR, FAR))
        chunks.append(Chunk(FATES, *bounds, 0, 0, table.nbytes, Keyed(table, None)))
    return chunks


def _messages(given: Mapping[str, Any]) -> Chunk:
    ids, columns = _array(given["id"], pa.string()), {}
    for field in _ENVELOPE:  # outside a protocol, a message's conversation is its own id
        values = given[field.name]
        columns[field.name] = ids if values == given["id"] else _array(values, field.type)
    columns["receivers"] = pa.array(given["receivers"], pa.list_(pa.string()))
    contents, places = _distinct(given["content"])
    columns["content"] = pa.array(places)
    if "rank" in given:
        sent = (columns[name].to_numpy() for name in ("step", "round", "delay"))
        keys = np.array([*departure(*sent), given["rank"]], np.int64)
    else:  # an imported log is in order already
        keys = np.zeros((3, len(places)), np.int64)
    table = pa.table(columns)
    rows, sizes = measured(table, contents)
    held, data = table.nbytes + contents.nbytes, Keyed(table, keys, contents)
    return Chunk("messages", *_bounds(keys), int(rows.sum()), int(rows @ sizes), held, data)


def _distinct(texts: Sequence[Any]) -> tuple[pa.Array, Any]:
    """Each of these objects once, and where in that each one of the list is."""
    ids = np.fromiter(map(id, texts), np.int64, len(texts))
    _, firsts, places = np.unique(ids, return_index=True, return_inverse=True)
    if len(firsts) == len(texts):
        return pa.array(texts, pa.large_string()), np.arange(len(texts))
    return pa.array([texts[first] for first in firsts.tolist()], pa.large_string()), places


def measured(messages: pa.Table, contents: pa.Array) -> tuple[Any, Any]:
    """How many rows each message makes, and the size of each of those."""
    lengths = pc.binary_length(contents).fill_null(0).to_numpy()
    rows = pc.list_value_length(messages["receivers"]).to_numpy().astype(np.int64)
    return rows, lengths[messages["content"].to_numpy()] + ROW_SIZE


def _rows(name: str, rows: Sequence[tuple[Any, ...]]) -> Iterator[Chunk]:
    schema = STREAMED[name]
    for first in range(0, len(rows), _ROWS):
        orders, *values = transposed(rows[first : first + _ROWS], 1 + len(schema))
        table = pa.table(list(map(_array, values, schema.types)), schema=schema)
        order = np.array(orders, np.int64)
        rounds = np.where(order >= AFTER_THE_STEP, FAR - 1, table["round"].to_numpy())
        keys = np.array([table["step"].to_numpy(), rounds, order])
        yield Chunk(name, *_bounds(keys), 0, table.nbytes, table.nbytes, Keyed(table, keys))


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    # Many columns hold one value throughout, and finding that out costs less than converting.
    if kind != pa.float64() and values[0] == values[-1] and values.count(values[0]) == len(values):
        return pa.repeat(pa.scalar(values[0], kind), len(values))
    return pa.array(values, kind)


def _bounds(keys: Any) -> tuple[Key, Key]:
    def extreme(pick: Any) -> Key:
        steps, rounds, orders = keys
        then = steps == (step := pick(steps))
        then &= rounds == (round := pick(rounds[then]))
        return int(step), int(round), int(pick(orders[then]))

    return extreme(np.min), extreme(np.max)
