"""Writing files that appear whole or not at all."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import BadInput
from .folder import FORMAT

if TYPE_CHECKING:
    import pyarrow as pa

#: The most that a row group holds.
GROUP_ROWS, GROUP_BYTES = 65_536, 16_000_000
_REPETITIVE = (
    "sender", "receiver", "performative", "protocol", "content_type", "fate", "agent", "kind",
    "attribute", "metric",
)  # fmt: skip


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which takes the place of `path` if all goes well."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """`replacing`, for a file that a user named, and which must not exist yet."""
    try:
        if path.exists():
            raise BadInput(f"{path} already exists; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            yield draft
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def write_json(path: Path, data: Any) -> None:
    """Write indented JSON."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")


def write_parquet(path: Path, table: "pa.Table") -> None:
    """Write a table as a file."""
    write_bytes(path, parquet_bytes(table.schema, row_groups(table)))


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file."""
    with replacing(path) as draft:
        draft.write_bytes(data)


def row_groups(table: "pa.Table") -> Iterator["pa.Table"]:
    """A table in pieces that are small enough for readers to skip, and to hold."""
    rows = max(1, min(GROUP_ROWS, GROUP_BYTES * len(table) // max(1, table.nbytes)))
    return (table.slice(first, rows) for first in range(0, len(table), rows))


def parquet_bytes(schema: "pa.Schema", groups: Iterable["pa.Table"]) -> bytes:
    """A Parquet file of these row groups."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    whole = [field.name for field in schema if field.type == "int64"]
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema.with_metadata({"comity.format": str(FORMAT)}),
        compression="zstd",
        use_dictionary=[name for name in schema.names if name in _REPETITIVE],
        column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
        write_statistics=whole,
    ) as writer:
        for group in groups:
            writer.write_table(group)
    return bytes(sink.getvalue().to_pybytes())
