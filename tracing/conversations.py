"""A run's messages gathered into conversations, a window of steps at a time."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

import pyarrow as pa

from ..errors import BadInput
from ..protocol.fipa import PROTOCOLS
from ..protocol.table import Protocol, from_definition
from ..protocol.timing import sending_order
from .folder import Run
from .query import IMPORTED, Database, Filter, batches, explaining, records
from .threads import OUTCOMES, Ending, Row, Thread, follow

#: About how many messages the first window holds. Each later one is wider by `_GROWTH`.
_FIRST_WINDOW = 20_000
_GROWTH = 8

#: `Ending.is_notice`, for a row of `messages`.
NOTICE = """(performative = 'failure' AND coalesce(step >= (
    SELECT min(exit.step) FROM events AS exit WHERE exit.kind = 'leave' AND exit.agent = sender
), false))"""

_TEXTS = pa.list_(pa.string())
_THREAD = pa.struct(
    {"participant": pa.string(), "outcome": pa.string(), "messages": _TEXTS, "path": _TEXTS}
)
CONVERSATIONS = pa.schema(
    {
        "id": pa.string(),
        "protocol": pa.string(),
        "initiator": pa.string(),
        "performative": pa.string(),
        "participants": _TEXTS,
        "first_step": pa.int64(),
        "last_step": pa.int64(),
        "messages": pa.int64(),
        "outcome": pa.string(),
        "threads": pa.list_(_THREAD),
    }
)


@dataclass(slots=True)
class SavedConversation:
    """One conversation of a saved run, with a thread for each participant."""

    id: str
    protocol: str | None
    initiator: str
    #: That of its first message.
    performative: str
    first_step: int
    last_step: int
    threads: list[Thread]

    @property
    def participants(self) -> list[str]:
        """Everyone but the initiator."""
        return [thread.participant for thread in self.threads]

    @property
    def outcome(self) -> str:
        """That of a thread with a violation, or else of the one that went furthest."""
        return max(self.threads, key=precedence).outcome

    @property
    def outcomes(self) -> Counter[str]:
        """How many threads had each outcome, beginning with the conversation's own."""
        counts = Counter({self.outcome: 0})
        counts.update(thread.outcome for thread in self.threads)
        return counts

    def as_row(self) -> dict[str, Any]:
        """Plain data, with the columns of `CONVERSATIONS`."""
        threads = [
            {
                "participant": thread.participant,
                "outcome": thread.outcome,
                "messages": [row.id for row in thread.messages],
                "path": thread.path,
            }
            for thread in self.threads
        ]
        counted = {"messages": sum(len(thread.path) for thread in self.threads), "threads": threads}
        return {
            name: counted[name] if name in counted else getattr(self, name)
            for name in CONVERSATIONS.names
        }


def conversations(database: Database, run: Run, where: Filter) -> Iterator[SavedConversation]:
    """The whole conversations that have a message which passes the filter, earliest first.

    They are worked out as they are asked for, so taking a few of a long run's costs little.
    """
    protocols = protocols_of(run)
    with database.cursor() as cursor:
        ending = ending_of(cursor, run)
        for window in windows(cursor, where):
            yield from gather(_whole_conversations(cursor, where, window), protocols, ending)


def gather(
    found: Iterable[pa.RecordBatch], protocols: dict[str, Protocol], ending: Ending
) -> Iterator[SavedConversation]:
    """Follow the threads in batches of `Row`'s columns, where each conversation lies together."""
    rows = chain.from_iterable(
        map(Row, *(column.to_pylist() for column in batch.columns)) for batch in found
    )
    for id, group in groupby(rows, attrgetter("conversation")):
        yield _followed(id, list(group), protocols, ending)


def as_table(found: Iterable[SavedConversation]) -> pa.Table:
    """A row for each conversation."""
    return pa.Table.from_pylist([conversation.as_row() for conversation in found], CONVERSATIONS)


def protocols_of(run: Run) -> dict[str, Protocol]:
    """The tables that the run used, by name.

    A live or killed run's messages can be ahead of its record, so FIPA's own are always there.
    """
    standard = {table.name: table for table in PROTOCOLS}
    try:
        return standard | {
            name: from_definition(json.dumps(table)) for name, table in run.protocols.items()
        }
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{run.folder}/run.json is damaged: protocols: {error}") from None


def possible_outcomes(run: Run) -> list[str]:
    """Every outcome that a thread of this run could have."""
    names = dict.fromkeys(OUTCOMES)
    for protocol in protocols_of(run).values():
        open_states = {move.state for move in protocol.moves}
        names.update((move.then, None) for move in protocol.moves if move.then not in open_states)
    return list(names)


def windows(database: Database, where: Filter) -> Iterator[Filter]:
    """The filter cut into ever wider ranges of steps, so that the first results come quickly."""
    (size,) = records(database, "SELECT count(*) AS rows, max(step) AS last FROM messages")
    if not size["rows"]:
        return
    first = where.first or 0
    last = size["last"] if where.last is None else min(where.last, size["last"])
    width = max(1, _FIRST_WINDOW * (size["last"] + 1) // size["rows"])
    while first <= last:
        yield replace(where, first=first, last=min(last, first + width - 1))
        first += width
        width *= _GROWTH


def _whole_conversations(
    database: Database, where: Filter, window: Filter
) -> Iterator[pa.RecordBatch]:
    assert window.first is not None
    earlier = replace(where, last=window.first - 1)
    picked = f"""
        SELECT conversation FROM messages WHERE {window.sql()}
        EXCEPT SELECT conversation FROM messages WHERE {earlier.sql()}"""
    # Finding the spans reads two columns of the whole run. The other columns are read only there.
    with explaining():
        database.execute(
            f"""CREATE OR REPLACE TEMP TABLE spans AS
                SELECT conversation, min(step) AS began, min(seq) AS opens, max(seq) AS closes
                FROM messages SEMI JOIN ({picked}) USING (conversation) GROUP BY conversation"""
        )
    (span,) = records(database, "SELECT min(opens) AS opens, max(closes) AS closes FROM spans")
    opens, closes = span.values()
    if opens is not None:
        yield from batches(
            database,
            f"""SELECT {", ".join(Row.__struct_fields__)}
                FROM moves() JOIN spans USING (conversation)
                WHERE seq BETWEEN {opens} AND {closes} AND copy = 0 ORDER BY began, opens, seq""",
        )


def _followed(
    id: str, rows: list[Row], protocols: dict[str, Protocol], ending: Ending
) -> SavedConversation:
    sort_by_sending(rows)
    first = rows[0]
    initiator = first.sender
    by_participant: dict[str, list[Row]] = {}
    for row in rows:
        other = row.receiver if row.sender == initiator else row.sender
        by_participant.setdefault(other, []).append(row)
    protocol = protocols.get(first.protocol or "")
    threads = [
        follow(protocol, initiator, participant, own, ending)
        for participant, own in by_participant.items()
    ]
    return SavedConversation(
        id, first.protocol, initiator, first.performative, first.step, rows[-1].step, threads
    )


def sort_by_sending(rows: list[Row]) -> None:
    """Put rows that are in the order of delivery into that of sending, which delays change."""
    if any(row.delay for row in rows):
        rows.sort(key=sending_order)


def ending_of(database: Database, run: Run) -> Ending:
    """How the run ended and who had left, by which open conversations are judged."""
    exits = records(database, "SELECT agent, step FROM events WHERE kind = 'leave'")
    left = {exit["agent"]: exit["step"] for exit in exits}
    notices = {row["id"] for row in records(database, "SELECT id FROM stand_ins WHERE notice = 1")}
    query = "SELECT agent, list(step ORDER BY step) AS steps FROM events WHERE kind = 'crash'"
    crashes = {row["agent"]: row["steps"] for row in records(database, f"{query} GROUP BY agent")}
    over, imported = run.status == "finished", run.placement == IMPORTED
    return Ending(run.steps, over, left, imported, notices, crashes)


def precedence(thread: Thread) -> tuple[bool, int, bool]:
    """Of a conversation's threads, the highest gives its outcome."""
    # Among equals, one that is unfinished says more than one that was turned down.
    moves = len(thread.path) - thread.path.count(None) or len(thread.path)
    return bool(thread.violations), moves, thread.outcome in OUTCOMES
