"""The filters that `show`, `follow` and `export` share."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Self, TypedDict, Unpack

import pyarrow as pa

from ...errors import BadInput, unknown
from ...protocol.performatives import PERFORMATIVES
from ..conversations import (
    SavedConversation,
    conversations,
    possible_outcomes,
    protocols_of,
    windows,
)
from ..folder import Run
from ..query import (
    Database,
    Filter,
    Source,
    batches,
    connect,
    literal,
    records,
    scalar,
    traced,
)

FATES = ("delivered", "late", "duplicate", "dead-letter", "down", "dropped", "pending")

Names = str | Iterable[str] | None
#: One step, the first and last (None for either end), a range, or text such as "10:20".
Steps = int | tuple[int | None, int | None] | range | str | None

_STEPS = re.compile(r"\s*(\d{1,18})?\s*(?:(:|\.\.|(?<=\d)-)\s*(\d{1,18})?\s*)?")


class Filters(TypedDict, total=False):
    """Each takes one value, or several of which any will do. A message must pass them all."""

    agent: Names
    step: Steps
    protocol: Names
    performative: Names
    outcome: Names
    conversation: Names
    fate: Names
    environment: bool


@dataclass
class Selection:
    """Some of a run's messages. Use it in a `with`, which closes its database."""

    run: Run
    database: Database
    where: Filter
    outcomes: tuple[str, ...]

    def of_class(self, name: str) -> Self:
        """Only those whose content's class has this name."""
        return replace(self, where=replace(self.where, content_types=(name,)))

    def conversations(self, limit: int | None = None) -> Iterator[SavedConversation]:
        """Those with a message that passes, and a thread with one of the outcomes."""
        found = conversations(self.database, self.run, self.where)
        if self.outcomes:
            found = (each for each in found if not each.outcomes.keys().isdisjoint(self.outcomes))
        return islice(found, checked_limit(limit) or None)

    def messages(self, limit: int | None = None) -> Iterator[pa.RecordBatch]:
        """Rows of `messages`, in order."""
        wanted = checked_limit(limit) or None
        if not self.outcomes:
            cut = "" if wanted is None else f"LIMIT {wanted}"
            yield from batches(self.database, f"FROM messages WHERE {self.where.sql()} {cut}")
            return
        for batch in self._of_threads():
            yield batch[:wanted]
            if wanted is not None and (wanted := wanted - len(batch)) <= 0:
                return

    def _of_threads(self) -> Iterator[pa.RecordBatch]:
        for window in windows(self.database, self.where):
            threads = [
                (conversation.id, thread.participant)
                for conversation in conversations(self.database, self.run, window)
                for thread in conversation.threads
                if thread.outcome in self.outcomes
            ]
            if threads:
                columns = list(zip(*threads, strict=True))
                self.database.register("threads", pa.table(columns, ["talk", "participant"]))
                yield from batches(
                    self.database,
                    f"""FROM messages WHERE {window.sql()} AND (
                            (conversation, sender) IN (FROM threads)
                            OR (conversation, receiver) IN (FROM threads)
                        ) ORDER BY seq""",
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()


def select(source: Source, **filters: Unpack[Filters]) -> Selection:
    """Open a run, and refuse filters that name something which it cannot hold."""
    for name in filters:
        if name not in Filters.__annotations__:
            raise BadInput(unknown("filter", name, Filters.__annotations__))
    run = traced(source)
    first, last = step_range(filters.get("step"))
    where = Filter(
        first=first,
        last=last,
        fates=_known("fate", filters.get("fate"), FATES),
        environment=filters.get("environment", False),
    )
    outcomes = _known("outcome", filters.get("outcome"), possible_outcomes(run))
    database = connect(run)
    agents, protocols = _names(filters.get("agent")), _names(filters.get("protocol"))
    if agents:
        _known("agent", agents, participants(database))
    if not run.protocols.keys() >= set(protocols):
        used = records(database, "SELECT DISTINCT protocol FROM messages WHERE protocol NOTNULL")
        _known("protocol", protocols, sorted(row["protocol"] for row in used))
    verbs = _names(filters.get("performative"))
    if not PERFORMATIVES.issuperset(verbs):
        used = records(database, "SELECT DISTINCT performative FROM messages")
        declared = (table.performatives for table in protocols_of(run).values())
        known = PERFORMATIVES.union(*declared, (row["performative"] for row in used))
        _known("performative", verbs, sorted(known))
    talks = tuple(_conversation_of(database, id) for id in _names(filters.get("conversation")))
    where = replace(
        where, agents=agents, protocols=protocols, performatives=verbs, conversations=talks
    )
    return Selection(run, database, where, outcomes)


def participants(database: Database) -> list[str]:
    """Everyone who has joined the run, in the model's order."""
    return [
        row["agent"] for row in records(database, "SELECT agent FROM events WHERE kind = 'join'")
    ]


def no_such_id(database: Database, id: str) -> BadInput:
    """Say which ids there are instead."""
    parts = re.fullmatch(r"(.+)([:@])\d+", id, re.DOTALL)
    if parts is None:
        return BadInput(f"{id!r} is not an id: a message's is sender:number, such as buyer:12")
    name, agents = parts[1], participants(database)
    if name not in agents:
        return BadInput(f"there is no {id}: " + unknown("agent", name, agents))
    if parts[2] == "@":
        return BadInput(f"there is no {id}: no timer of {name} with that number has fired")
    number = "try_cast(regexp_extract(id, '[0-9]+$') AS BIGINT)"
    last = scalar(database, f"SELECT max({number}) FROM messages WHERE sender = {literal(name)}")
    has = f"those of {name} run from {name}:1 to {name}:{last}" if last else f"{name} sent none"
    return BadInput(f"there is no message {id}: {has}")


def checked_limit(limit: int | None) -> int | None:
    """A number of rows, or None for all."""
    if limit is None:
        return None
    if isinstance(limit, bool) or not isinstance(limit, Integral) or not 0 <= limit < 1 << 62:
        raise BadInput(f"a limit must be a whole number from 0, got {limit!r}")
    return int(limit)


def _conversation_of(database: Database, id: str) -> str:
    found = scalar(database, f"SELECT conversation FROM messages WHERE id = {literal(id)} LIMIT 1")
    if found is None:
        raise no_such_id(database, id)
    return str(found)


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _known(kind: str, given: Names, known: Iterable[str]) -> tuple[str, ...]:
    values, choices = _names(given), dict.fromkeys(known)
    for value in values:
        if value not in choices:
            raise BadInput(unknown(kind, value, choices))
    return values


def step_range(given: Steps) -> tuple[int | None, int | None]:
    """The first and last step that a filter names; None for an open end."""
    if given is None:
        return None, None
    text = str(given)
    if isinstance(given, range) and given.step == 1:
        text = f"{given.start}:{given.stop - 1}"
    elif isinstance(given, tuple | list):
        text = ":".join("" if end is None else str(end) for end in given)
    parts = _STEPS.fullmatch(text)
    if parts is None or not text.strip():
        raise BadInput(f"step {given!r} is neither a step nor a range, such as 7, 10:20 or 10:")
    first, last = (None if end is None else int(end) for end in (parts[1], parts[3]))
    if first is not None and last is not None and last < first:
        raise BadInput(f"the steps {given!r} end before they begin")
    return first, last if parts[2] else first
