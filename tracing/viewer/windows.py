"""A window of a run's steps: as much as a page can hold at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import BadInput
from ...protocol.timing import ARRIVAL_STEP_SQL
from ..conversations import SavedConversation, conversations
from ..folder import Run
from ..query import Database, Filter, fetch, literal, scalar
from ..trace.causes import unrecorded_causes

#: What a row is taken to cost the page, in bytes, besides its JSON.
ROW_BYTES = 150
#: Longer content and reasons are cut to this many characters.
LONGEST_TEXT = 100_000
#: Of each of a conversation's threads, so many moves are given.
_MOVES = 200
_LOST = ("dropped", "down")


def _cut(column: str) -> str:
    short = f"left({column}, {LONGEST_TEXT}) || ' … (cut short)'"
    return f"if(length({column}) > {LONGEST_TEXT}, {short}, {column}) AS {column}"


@dataclass(frozen=True)
class _Table:
    source: str
    columns: str
    order: str


_TABLES = {
    "messages": _Table(
        """(FROM messages WHERE {steps}) LEFT JOIN (
            SELECT id, text, to_json(struct_pack(*COLUMNS(* EXCLUDE (id, text))))::TEXT AS fields
            FROM acl) USING (id)""",
        f"""seq, id, step, round, sender, receiver, performative, protocol, conversation, reply_by,
            cause, content_type, {_cut("content")}, fate, dropped_by, delay, copy,
            {_cut("text")}, fields, {ARRIVAL_STEP_SQL} AS arrives""",
        "step, round, seq",
    ),
    "decisions": _Table(
        "(SELECT *, row_number() OVER () AS place FROM decisions WHERE {steps})",
        f"step, round, agent, kind, cause, {_cut('reasons')}",
        "place",
    ),
    "states": _Table(
        "(SELECT *, row_number() OVER () AS place FROM states WHERE {steps})",
        f"step, round, agent, attribute, cause, {_cut('value')}",
        "place",
    ),
    "calls": _Table(
        "calls",
        f"""id, step, round, agent, cause, function, {_cut("arguments")}, {_cut("result")},
            {_cut("error")}, attempts, seconds, reused""",
        "step, round, agent, length(id), id",
    ),
    "timers": _Table(
        "(FROM events WHERE kind = 'timer')",
        "id, step, agent, cause, detail",
        "step, round, id",
    ),
}
#: The column that makes one row of a table larger than another.
_BULK = {
    "messages": "content",
    "decisions": "reasons",
    "states": "value",
    "calls": "arguments || coalesce(result, '')",
    "events": "detail",
    "world": "state",
}


def window(database: Database, first: int, last: int, budget: int, skip: int = 0) -> dict[str, Any]:
    """As many of the steps from `first` to `last` as fit in `budget` bytes for each table.

    A step that is too large alone is given in parts: `skip` rows are passed over, and `rest` is
    the `skip` of the next part.
    """
    limit, too_many = None, budget // ROW_BYTES + 1
    for table, bulk in _BULK.items():
        # Any rows that are too many bound the window, and finding some reads little of a long run.
        some = f"SELECT step FROM {table} WHERE step BETWEEN {first} AND {last} LIMIT {too_many}"
        bound = scalar(database, f"SELECT max(step) FROM ({some}) HAVING count(*) = {too_many}")
        last = last if bound is None else bound
        sizes = fetch(
            database,
            f"""SELECT step, coalesce(strlen({bulk}), 0) + {ROW_BYTES} AS size FROM {table}
                WHERE step BETWEEN {first} AND {last} ORDER BY step LIMIT {too_many}""",
        )
        fitting = max(1, int(np.searchsorted(sizes["size"].to_numpy().cumsum(), budget, "right")))
        if fitting < len(sizes):
            last = sizes["step"][fitting].as_py() - 1
            if last < first:
                last, limit = first, min(limit or fitting, fitting)
    if limit is None:
        skip = 0
    steps = f"step BETWEEN {first} AND {last}"
    part = "" if limit is None else f"LIMIT {limit + 1} OFFSET {skip}"
    tables = {
        name: fetch(
            database,
            f"""SELECT {table.columns} FROM {table.source.format(steps=steps)}
                WHERE {steps} ORDER BY {table.order} {part}""",
        )
        for name, table in _TABLES.items()
    }
    more = limit is not None and any(len(table) > limit for table in tables.values())
    # The snapshots on either side say how the world stood as the window opens and closes.
    world = f"""
        SELECT step, state FROM world WHERE step BETWEEN
            coalesce((SELECT max(step) FROM world WHERE step <= {first}), {first}) AND
            coalesce((SELECT min(step) FROM world WHERE step > {last}), {last})
        ORDER BY step"""
    earlier = f"""
        SELECT step, round, agent, attribute, cause, {_cut("value")}
        FROM (
            SELECT unnest(arg_max(change, place)) FROM (
                SELECT states AS change, agent, attribute, row_number() OVER () AS place
                FROM states WHERE step < {first}
            ) GROUP BY agent, attribute
        ) ORDER BY step, round, agent, attribute"""
    return {
        "first": first,
        "last": last,
        "skip": skip,
        "rest": skip + limit if limit and more else None,
        **{name: table[:limit].to_pydict() for name, table in tables.items()},
        "world": fetch(database, world).to_pydict(),
        "earlier_states": fetch(database, earlier).to_pydict(),
        **unrecorded_causes(database, first, last),
    }


def window_around(
    database: Database, step: int, end: int, budget: int, skip: int = 0
) -> dict[str, Any]:
    """A window that holds `step`, and where there is room some of what led up to it."""
    rows = scalar(database, "SELECT count(*) FROM messages")
    lead = budget // ROW_BYTES * (end + 1) // (5 * rows or 1)
    if step and lead:
        found = window(database, max(0, step - lead), end, budget)
        if found["last"] >= step:
            return found
    return window(database, step, end, budget, skip)


def locate(database: Database, id: str) -> tuple[int, int]:
    """The step of a message or of a conversation's first, and how many of its rows come before."""
    name = literal(id)
    place = scalar(
        database,
        f"""SELECT [step, round, seq] FROM messages WHERE id = {name} OR conversation = {name}
            ORDER BY id <> {name}, seq LIMIT 1""",
    )
    if place is None:
        raise BadInput(f"There is no message or conversation {id} in this run.")
    step, round, seq = place
    before = f"SELECT count(*) FROM messages WHERE step = {step} AND [round, seq] < {[round, seq]}"
    return step, scalar(database, before)


def conversations_in(database: Database, run: Run, first: int, last: int) -> list[dict[str, Any]]:
    """Those with a message in these steps, less lone messages that simply arrived."""
    found = conversations(database, run, Filter(first=first, last=last, environment=True))
    listed = [_described(talk) for talk in found if talk.outcome != "delivered"]
    return sorted(listed, key=lambda talk: talk["step"])


def _described(talk: SavedConversation) -> dict[str, Any]:
    alike: dict[tuple[Any, ...], list[str]] = {}
    for thread in talk.threads:
        said = (row.performative for row in thread.messages[:_MOVES])
        moves = tuple(zip(said, thread.path, strict=False))
        faults = tuple(fault for _, fault in thread.violations)
        course = thread.outcome, moves, len(thread.path) - len(moves), faults
        alike.setdefault(course, []).append(thread.participant)
    threads = [
        dict(zip(("outcome", "moves", "more", "violations"), course, strict=True))
        | {"participants": names}
        for course, names in alike.items()
    ]
    return {
        "id": talk.id,
        "protocol": talk.protocol,
        "initiator": talk.initiator,
        "step": talk.first_step,
        "last_step": talk.last_step,
        "messages": sum(len(thread.path) for thread in talk.threads),
        "outcome": talk.outcome,
        "lost": sum(row.fate in _LOST for thread in talk.threads for row in thread.messages),
        "threads": threads,
    }
