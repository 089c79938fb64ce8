"""`show`, `follow` and `sql`."""

import re
import time
from collections.abc import Iterator
from typing import Unpack

import duckdb
import pyarrow as pa

from ...errors import BadInput
from ..conversations import as_table
from ..folder import Run, load
from ..query import Database, Source, batches, connect, explaining, fetch, scalar, traced
from ..schema import MESSAGES
from ..writer import is_being_written
from .selecting import Filters, checked_limit, select

_POLL_SECONDS = 0.3
_TRACED_TABLES = re.compile(
    r"\b(from|join)\W+(messages|decisions|events|states|world)\b", re.IGNORECASE
)


def show(
    run: Source, *, messages: bool = False, limit: int | None = None, **filters: Unpack[Filters]
) -> pa.Table:
    """List a run's conversations or its messages, earliest first.

    Args:
        run: A run, or its folder.
        messages: Whether to list messages rather than conversations.
        limit: The most rows to give. With None or 0, all are given.
        **filters: `agent`, `step`, `protocol`, `performative`, `outcome`, `conversation` and
            `fate`. Each takes one value or several, and `step` also a pair of the first and last.
            The environment's traffic is left out unless `environment` is true.

    Returns:
        An Arrow table, which `.to_pandas()` turns into a DataFrame.

    Raises:
        BadInput: If a filter names something that the run cannot hold.
    """
    with select(run, **filters) as chosen:
        if messages:
            return pa.Table.from_batches(
                [batch.cast(MESSAGES) for batch in chosen.messages(limit)], MESSAGES
            )
        return as_table(chosen.conversations(limit))


def follow(
    run: Source, *, last: int | None = None, **filters: Unpack[Filters]
) -> Iterator[pa.RecordBatch]:
    """Read a run's messages while it is going, until it ends or is killed.

    Args:
        run: A run, or its folder.
        last: How many of the messages so far to begin with. With None, all of them.
        **filters: Those of `show`, except `outcome`.

    Yields:
        Batches of rows of `messages`, as the run stores them.
    """
    if filters.get("outcome"):
        raise BadInput(
            "an outcome is not known while a conversation goes on, so it cannot be followed"
        )
    with select(run, **filters) as chosen:
        folder, where = chosen.run.folder, chosen.where.sql()
        assert folder is not None
        seen = -1
        if checked_limit(last) is not None:
            before = (
                f"SELECT seq FROM messages WHERE {where} ORDER BY seq DESC LIMIT 1 OFFSET {last}"
            )
            seen = scalar(chosen.database, f"SELECT coalesce(({before}), -1)")
    digest = None
    while True:
        # The record is written after its parts: once it says that the run is over, all are there.
        going = is_being_written(folder)
        now = load(folder)
        if now.digest != digest or not going:
            digest = now.digest
            with connect(now) as database:
                for batch in batches(database, f"FROM messages WHERE seq > {seen} AND {where}"):
                    seen = batch["seq"][-1].as_py()
                    yield batch
        if now.status != "running" or not going:
            return
        time.sleep(_POLL_SECONDS)


def sql(run: Source, query: str) -> pa.Table:
    """Ask one DuckDB query of a run's tables. It can read nothing else, and write nothing.

    Args:
        run: A run, or its folder.
        query: The SQL.

    Returns:
        The result, as an Arrow table.

    Raises:
        BadInput: If the query is wrong, or does more than read.
    """
    with _database_for(run, query) as database:
        return fetch(database, query)


def sql_batches(run: Source, query: str) -> Iterator[pa.RecordBatch]:
    """`sql`, for a result that may not fit in memory."""
    with _database_for(run, query) as database:
        yield from batches(database, query)


def _database_for(run: Source, query: str) -> Database:
    if _TRACED_TABLES.search(query):  # which would pass for empty in a run without them
        run = traced(run)
    database = connect(run if isinstance(run, Run) else load(run))
    with explaining():
        statements = database.extract_statements(query.encode(errors="replace").decode())
    # EXPLAIN ANALYZE runs its statement, so even an explanation could write.
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise BadInput("give one query that only reads, such as SELECT, DESCRIBE or SHOW TABLES")
    return database
