"""SQL over a run's tables, by DuckDB, which can reach those files and nothing else."""

import glob
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import BadInput
from ..protocol.message import ENVIRONMENT
from .folder import LEARNT_FILES, Run, load
from .schema import CALLS, LEARNT, STREAMED

Database = duckdb.DuckDBPyConnection
#: A run, or its folder.
Source = Run | str | PathLike[str]

#: Larger sorts and joins go through a temporary folder. A run with large row groups gets more.
MEMORY_BYTES = 500_000_000
#: Each thread needs its own buffers. Together they read about `_READING_BYTES` at most.
_THREADS, _READING_BYTES = 4, 64_000_000
#: DuckDB holds a row group as it is stored and decoded, and needs many times that to parse JSON.
_COPIES = 20
_BATCH_ROWS, _BATCH_BYTES = 16_384, 16_000_000

#: What `run.json` gives as the model and placement of a run that was read from ACL text.
IMPORTED = "imported"
#: An imported run's messages as they were written, a row for each id.
ACL_FILE = "acl.parquet"
_ACL_COLUMNS = "id conversation_id reply_with in_reply_to reply_by language encoding ontology text"
ACL = pa.schema(dict.fromkeys(_ACL_COLUMNS.split(), pa.string()))
#: Where an imported message's sender or receiver stands in for an end of its thread, as after a
#: reply-to: those two ends, or nulls if it makes no move. `notice` is 1 for the platform's word
#: that it could not deliver a message.
STAND_INS = pa.schema(
    dict.fromkeys(["id", "receiver", "as_sender", "as_receiver"], pa.string())
    | {"notice": pa.int64()}
)
_STORED_AS = {"string": "BYTE_ARRAY", "int64": "INT64", "double": "DOUBLE"}
_SCHEMAS = {
    **STREAMED,
    **dict.fromkeys(LEARNT_FILES, LEARNT),
    "calls": CALLS,
    "acl": ACL,
    "stand_ins": STAND_INS,
}
#: `moves()` is `messages` as threads are judged, with each stand-in under its principal's name.
_AS_SENT = "FROM messages"
_MOVES = """SELECT messages.* REPLACE (
        coalesce(as_sender, sender) AS sender, coalesce(as_receiver, messages.receiver) AS receiver
    ) FROM messages LEFT JOIN stand_ins USING (id, receiver)
    WHERE notice ISNULL OR as_sender NOTNULL"""


@dataclass(frozen=True)
class Filter:
    """Which messages to take. An empty field takes all, and each value in a field will do."""

    #: As sender or as receiver.
    agents: tuple[str, ...] = ()
    #: The first and last step of sending.
    first: int | None = None
    last: int | None = None
    protocols: tuple[str, ...] = ()
    performatives: tuple[str, ...] = ()
    conversations: tuple[str, ...] = ()
    fates: tuple[str, ...] = ()
    #: Whether to take the environment's traffic. Naming it or its conversation does so too.
    environment: bool = False
    content_types: tuple[str, ...] = ()

    def sql(self) -> str:
        """A condition on the rows of `messages`."""
        terms = [
            among(column, values)
            for column, values in (
                ("protocol", self.protocols),
                ("performative", self.performatives),
                ("conversation", self.conversations),
                ("fate", self.fates),
                ("content_type", self.content_types),
            )
            if values
        ]
        if self.agents:
            terms.append(f"({among('sender', self.agents)} OR {among('receiver', self.agents)})")
        if self.first is not None:
            terms.append(f"step >= {self.first:d}")
        if self.last is not None:
            terms.append(f"step <= {self.last:d}")
        if not (self.environment or self.conversations or ENVIRONMENT in self.agents):
            terms.append(f"sender <> '{ENVIRONMENT}' AND receiver <> '{ENVIRONMENT}'")
        return " AND ".join(terms) or "true"


def traced(source: Source) -> Run:
    """The run, which must have kept its messages."""
    run = source if isinstance(source, Run) else load(source)
    if run.digest is None:
        raise BadInput(f"{run.folder or 'this run'} has no trace: run it again without --no-trace")
    return run


def connect(run: Run) -> Database:
    """A database with a view of each table, over the parts that exist now.

    Give each thread its own `cursor()`. Use `fetch` and `batches`, which explain damaged files.
    """
    files = {name: dict(_checked_footers(run, name)) for name in _SCHEMAS}
    sizes = [size for parts in files.values() for groups in parts.values() for size in groups]
    largest = max((size for size, _ in sizes), default=1)
    widest = max((size // rows for size, rows in sizes if size > _BATCH_BYTES // 16), default=1)
    threads = max(1, min(_THREADS, _READING_BYTES // largest))
    spill = Path(tempfile.gettempdir(), f"comity-{uuid.uuid4().hex}")
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": f"{max(MEMORY_BYTES, _COPIES * threads * largest)}B",
            "temp_directory": str(spill),
            "threads": threads,
        }
    )
    allowed: list[str] = []
    for name, schema in _SCHEMAS.items():
        if parts := [str(part.resolve()) for part in files[name]]:
            patterns = list(map(glob.escape, parts))
            allowed += parts + patterns
            source = f"read_parquet([{_listed(patterns)}], hive_partitioning = false)"
            columns = ", ".join(f'"{column}"' for column in schema.names)
            database.execute(f"CREATE VIEW {name} AS SELECT {columns} FROM {source}")
        else:
            columns = ", ".join(f'"{field.name}" {field.type}' for field in schema)
            database.execute(f"CREATE TABLE {name} ({columns})")
    database.execute(f"CREATE MACRO moves() AS TABLE {_MOVES if files['stand_ins'] else _AS_SENT}")
    # In the database, so that each of its cursors has it too.
    rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // widest))
    database.execute(f"CREATE MACRO batch_rows() AS {rows}")
    database.execute(f"SET allowed_paths = [{_listed(allowed)}]")
    # In a notebook with no ipywidgets the bar is already off, and DuckDB refuses to set it.
    if database.execute("SELECT current_setting('enable_progress_bar')").fetchone() == (True,):
        database.execute("SET enable_progress_bar = false")
    for setting in ("python_enable_replacements", "enable_external_access"):
        database.execute(f"SET {setting} = false")
    database.execute("SET lock_configuration = true")
    return database


def _checked_footers(run: Run, name: str) -> Iterator[tuple[Path, list[tuple[int, int]]]]:
    """Each of a table's files, with the bytes and rows of each of its row groups.

    Refuses a file that is cut off, foreign or missing.
    """
    schema = _SCHEMAS[name]
    imported = name in ("acl", "stand_ins")
    parts = list(Path(run.folder or "").glob(f"{name}.parquet")) if imported else run.parts(name)
    expected = name in STREAMED and (name != "states" or run.format > 1)
    if not parts and expected and run.digest is not None:
        raise BadInput(f"{run.folder}/{name} is missing or empty: copy the whole run folder")
    rows = 0
    for part in parts:
        try:
            with part.open("rb") as file:
                footer = pq.read_metadata(file)
        except (OSError, pa.ArrowInvalid) as error:
            raise BadInput(f"{part} is damaged or cut off: {error}") from None
        held = {column.name: column.physical_type for column in footer.schema}
        for field in schema:
            if held.get(field.name) != _STORED_AS[str(field.type)]:
                lack = f"it has no {field.type} column {field.name!r}"
                raise BadInput(f"{part} is not a part of {name}: {lack}")
        if name == "messages" and footer.num_rows:
            seq = footer.row_group(0).column(footer.schema.names.index("seq")).statistics
            if seq is not None and seq.has_min_max and seq.min != rows:
                problem = "is missing" if seq.min > rows else "holds the same messages"
                raise BadInput(f"a part before {part} {problem}: expected row {rows:,} there")
        rows += footer.num_rows
        groups = map(footer.row_group, range(footer.num_row_groups))
        yield part, [(group.total_byte_size, group.num_rows) for group in groups if group.num_rows]
    whole = name == "messages" and run.status == "finished" and run.digest is not None
    if whole and rows < run.messages:
        raise BadInput(
            f"{run.folder}/messages holds {rows:,} of {run.messages:,} messages: a part is missing"
        )


def fetch(database: Database, query: str, *parameters: Any) -> pa.Table:
    """A query's whole result."""
    with explaining():
        rows = _batch_rows(database)
        result = database.sql(query, params=parameters or None)
        return result.to_arrow_table(rows) if rows < _BATCH_ROWS else result.to_arrow_table()


def records(database: Database, query: str) -> list[dict[str, Any]]:
    """A small result, as a dict for each row."""
    found: list[dict[str, Any]] = fetch(database, query).to_pylist()
    return found


def scalar(database: Database, query: str) -> Any:
    """The first value of the first row, or None."""
    column = fetch(database, query).column(0)
    return column[0].as_py() if len(column) else None


def batches(database: Database, query: str) -> Iterator[pa.RecordBatch]:
    """A query's result, a little at a time. Nothing else may use `database` meanwhile."""
    with explaining():
        rows = _batch_rows(database)
        yield from database.sql(query).to_arrow_reader(rows)


def _batch_rows(database: Database) -> int:
    rows: int = database.execute("SELECT batch_rows()").fetchall()[0][0]
    return rows


@contextmanager
def explaining() -> Iterator[None]:
    """Turn what DuckDB finds wrong with a query or a file into a refusal."""
    try:
        yield
    except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
        raise BadInput(f"cannot query the run: {error}") from None


def among(column: str, values: Iterable[str]) -> str:
    """A condition that the column holds one of these texts, of which there must be some."""
    return f"{column} IN ({_listed(values)})"


def literal(text: str) -> str:
    """Any text, as an SQL value."""
    text = text.encode(errors="replace").decode().replace("'", "''")
    return "('" + text.replace("\0", "' || chr(0) || '") + "')"


def _listed(values: Iterable[str]) -> str:
    return ", ".join(map(literal, values))
