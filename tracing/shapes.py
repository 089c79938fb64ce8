"""Judging all of a long run's conversations, by following one thread of each shape.

Threads of one shape (the same moves and fates in the same order, at the same times from the
conversation's start) end alike, so the database groups them by a hash of that shape.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import itemgetter

import pyarrow as pa

from ..protocol.message import ENVIRONMENT
from ..protocol.timing import ARRIVAL_STEP_SQL
from .conversations import (
    NOTICE,
    SavedConversation,
    ending_of,
    gather,
    protocols_of,
    sort_by_sending,
)
from .folder import Run
from .query import Database, Filter, batches, fetch, scalar
from .threads import Row, Thread, follow

#: Names are held as their hashes, which take less room and compare faster.
_OTHER_END = "if(hash(sender) = initiator, hash(receiver), hash(sender))"
#: About how many messages are grouped at a time, which bounds memory.
_STRETCH = 500_000
_SPAN = f"""hash(conversation) AS name, min(seq) AS talk, max(seq) AS closes,
    arg_min(hash(sender), seq) AS initiator, count(*) AS size, min(step) AS opened,
    max(if(fate IN ('dropped', 'pending'), step, {ARRIVAL_STEP_SQL})) AS closed"""
#: One bit for a message's step and round. Two times may share a bit, which costs only speed.
_TIME = "1::BIGINT << ((step - opened) * 5 + round) % 61"
#: Outside a protocol: news or an action that arrived, and to which no answer is due.
_PLAIN = f"""id = conversation AND fate = 'delivered'
    AND (performative = 'inform' OR (performative = 'request' AND receiver = '{ENVIRONMENT}'))"""
#: What `Ending.has_forgotten` goes by: whether the sender had crashed since the conversation
#: opened, and whether either end was yet to.
_CRASH = "EXISTS (FROM events AS crash WHERE crash.kind = 'crash' AND crash.agent = {} AND {})"
_CRASHES = ", ".join(
    [
        _CRASH.format("sender", "crash.step > opened AND crash.step <= said.step"),
        _CRASH.format("sender", "crash.step > said.step"),
        _CRASH.format("receiver", "crash.step > said.step + delay"),
    ]
)


def find_shapes(
    database: Database, run: Run, scope: str, span: Filter, width: int
) -> dict[int, Thread]:
    """The earliest thread of each shape, of the conversations that begin in the span's steps.

    `scope` is a condition on messages. Two temporary tables are left. `talks` has a row for each
    conversation, which stands for `copies` like it in its window of `width` steps. `threads` says
    how many of each `shape` each `talk` has.
    """
    database.execute(f"CREATE TEMP VIEW said AS FROM moves() WHERE copy = 0 AND {scope}")
    within = f"opened BETWEEN {span.first} AND {span.last}"
    database.execute(
        f"""CREATE TEMP TABLE talks AS SELECT {_SPAN}, 1::BIGINT AS copies
            FROM said WHERE protocol NOTNULL GROUP BY name HAVING {within}"""
    )
    _add_loose_talks(database, within, f"(opened - {span.first}) // {width}")
    _group_threads(database, run)
    return _examples(database, run)


def conversations_with(
    database: Database, run: Run, shapes: Sequence[int]
) -> Iterator[SavedConversation]:
    """After `find_shapes`: each row of `talks` that has a thread of one of these, followed."""
    database.register("wanted", pa.table({"shape": pa.array(shapes, pa.uint64())}))
    ending = ending_of(database, run)
    query = f"""
        SELECT {", ".join(Row.__struct_fields__)} FROM said JOIN (
            FROM talks SEMI JOIN (FROM threads SEMI JOIN wanted USING (shape)) USING (talk)
        ) ON hash(conversation) = name ORDER BY opened, talk, seq"""
    return gather(batches(database, query) if shapes else (), protocols_of(run), ending)


def _add_loose_talks(database: Database, within: str, window: str) -> None:
    """Add those outside any protocol. Most are one plain message, and these are only counted."""
    marks = fetch(
        database, f"SELECT min(step) FROM said WHERE protocol ISNULL GROUP BY seq // {_STRETCH}"
    )
    bounds = sorted({*marks.column(0).to_pylist(), 1 << 62})
    database.execute("CREATE TEMP TABLE pieces AS SELECT * EXCLUDE copies FROM talks LIMIT 0")
    # From the end, so that the answers to a message have been seen before it is.
    for end, first in pairwise(reversed(bounds)):
        database.execute(
            f"""CREATE OR REPLACE TEMP TABLE loose AS
                SELECT *, plain AND size = 1 AND name NOT IN (SELECT name FROM pieces) AS lone
                FROM (
                    SELECT {_SPAN}, bool_and({_PLAIN}) AS plain,
                        bool_and(performative = 'inform') AS news
                    FROM said WHERE protocol ISNULL AND step >= {first} AND step < {end}
                    GROUP BY name
                );
                INSERT INTO pieces SELECT * EXCLUDE (plain, news, lone) FROM loose WHERE NOT lone;
                INSERT INTO talks SELECT * EXCLUDE (plain, news, lone) FROM loose JOIN (
                    SELECT min(talk) AS talk, count(*) FROM loose WHERE lone AND {within}
                    GROUP BY {window}, news
                ) USING (talk)"""
        )
    database.execute(
        f"""INSERT INTO talks FROM (
                SELECT name, min(talk), max(closes), arg_min(initiator, talk), sum(size),
                    min(opened) AS opened, max(closed), 1 FROM pieces GROUP BY name
            ) WHERE {within}"""
    )


def _group_threads(database: Database, run: Run) -> None:
    """Fill `threads` with how many of each shape each conversation has, and the first of them."""
    database.execute(
        """CREATE TEMP TABLE threads
           (talk BIGINT, shape UBIGINT, thread BIGINT, other UBIGINT, n INTEGER)"""
    )
    crashed = scalar(database, "SELECT count(*) FROM events WHERE kind = 'crash'")
    move = f"""hash(
        protocol, hash(sender) = initiator, receiver = '{ENVIRONMENT}', performative, fate,
        step - opened, round, delay, reply_by - opened, reply_by < {run.steps:d},
        performative = 'failure' AND in_reply_to = conversation, {NOTICE},
        {_CRASHES if crashed else "false"})"""
    stretches = fetch(
        database,
        f"SELECT min(talk), max(talk), max(closes) FROM talks GROUP BY talk // {_STRETCH}",
    )
    for first, last, closes in zip(*stretches.to_pydict().values(), strict=True):
        database.execute(
            f"""CREATE OR REPLACE TEMP TABLE stretch AS
                SELECT name, talk, initiator, opened FROM talks
                WHERE talk BETWEEN {first} AND {last}"""
        )
        # The moves' times give their order, unless two share one. Sorting takes much longer.
        for together in (f"sum({move})", f"list({move} ORDER BY seq)"):
            database.execute(
                f"""CREATE OR REPLACE TEMP TABLE shaped AS
                    SELECT talk, shape, min(thread), arg_min(other, thread), count(*),
                        bool_or(tied) AS tied
                    FROM (
                        SELECT talk, {_OTHER_END} AS other, min(seq) AS thread,
                            hash({together}) AS shape, bit_count(bit_or({_TIME})) < count(*) AS tied
                        FROM said JOIN stretch ON hash(conversation) = name
                        WHERE seq BETWEEN {first} AND {closes} GROUP BY talk, other
                    ) GROUP BY talk, shape"""
            )
            if not scalar(database, "SELECT bool_or(tied) FROM shaped"):
                break
        database.execute("INSERT INTO threads SELECT * EXCLUDE tied FROM shaped")


def _examples(database: Database, run: Run) -> dict[int, Thread]:
    """The earliest thread of each shape, followed through its protocol."""
    database.execute(
        """CREATE TEMP TABLE firsts AS
           SELECT shape, thread, other, name, initiator, closes
           FROM (SELECT shape, min(thread) AS thread, arg_min(talk, thread) AS talk,
                     arg_min(other, thread) AS other FROM threads GROUP BY shape)
           JOIN talks USING (talk)"""
    )
    reach = fetch(database, "SELECT min(thread), max(closes) FROM firsts")
    first, last = (column[0].as_py() or 0 for column in reach.columns)
    query = f"""
        SELECT shape, hash(sender) = initiator, {", ".join(Row.__struct_fields__)}
        FROM said JOIN firsts ON hash(conversation) = name
        WHERE seq BETWEEN {first} AND {last} AND {_OTHER_END} = other ORDER BY thread, seq"""
    ending = ending_of(database, run)
    protocols = protocols_of(run)
    found = (
        row
        for batch in batches(database, query)
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
    )
    threads = {}
    for shape, group in groupby(found, itemgetter(0)):
        marked = [(row[1], Row(*row[2:])) for row in group]
        initiator = next((row.sender for initiates, row in marked if initiates), "")
        rows = [row for _, row in marked]
        sort_by_sending(rows)
        opening = rows[0]
        participant = opening.receiver if opening.sender == initiator else opening.sender
        protocol = protocols.get(opening.protocol or "")
        threads[shape] = follow(protocol, initiator, participant, rows, ending)
    return threads
