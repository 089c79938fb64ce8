"""What a run folder holds for a replay, turned back into the runtime's own objects."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import merge
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...actors.runtime.agent.agent import Agent
from ...actors.runtime.agent.commons import Bulletin
from ...actors.runtime.agent.directory import Entry, lineage
from ...actors.runtime.agent.situated import read_properties
from ...actors.runtime.classes import classes_named
from ...actors.runtime.driver.building import build, rules_of
from ...actors.runtime.driver.plan import Plan
from ...actors.runtime.host.transport import concerns
from ...actors.runtime.versions import own_modules
from ...environment.space import Area
from ...errors import BadInput
from ...protocol.content import Content
from ...protocol.message import ENVIRONMENT, Departed, Message
from ...protocol.timing import ARRIVAL_STEP_SQL, arrival
from ...tracing.calls import read_answers
from ...tracing.conversations import protocols_of
from ...tracing.folder import Run
from ...tracing.query import Database, batches, literal, records, scalar
from ...tracing.trace.selecting import no_such_id

Row = dict[str, Any]
#: A row of one of `RECORDS`: its step, and then the columns listed there.
Record = tuple[Any, ...]

#: The tables that a participant writes to, besides `messages`.
RECORDS = {
    "metrics": "metric, value",
    "decisions": "kind, cause, reasons",
    "states": "attribute, value, cause",
}

_PLACE = "attribute = 'position'"
#: About how many rows of `messages` are looked through at a time.
_WINDOW = 100_000
#: What a sender decides about a message, besides its receivers and content.
SENT = (
    "step", "round", "performative", "protocol", "conversation", "in_reply_to", "reply_by", "cause",
    "content_type",
)  # fmt: skip


@dataclass
class Step:
    """One participant's part in one step."""

    #: By the round in which it arrived.
    mail: defaultdict[int, list[Message[Any]]] = field(default_factory=lambda: defaultdict(list))
    #: The ids of the timers that fired after each round's mail.
    timers: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    #: By id, with `receivers`. There are several rows only where the network changed a content.
    sent: dict[str, list[Row]] = field(default_factory=dict)
    records: defaultdict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))


class Recording:
    """A run's membership, and each participant's mail, timers and sendings."""

    def __init__(self, run: Run, database: Database, plan: Plan) -> None:
        self.run, self.database, self.plan, self.model = run, database, plan, plan.model
        system, self.built = build(plan)
        self.rules = rules_of(plan, system, self.built)._replace(monitored=False)
        self._has_places = isinstance(system.space, Area)
        self._protocols = protocols_of(run)
        self._kinds: dict[str, type] = {name: type(agent) for name, agent in self.built.items()}
        self._kinds[ENVIRONMENT] = type(self.built[ENVIRONMENT].world)  # type: ignore[attr-defined]
        homes = [kind.__module__ for kind in (type(plan.model), *self._kinds.values())]
        self._modules = list(
            dict.fromkeys(homes + [m.__name__ for m in own_modules(type(plan.model))])
        )
        self._contents: dict[tuple[str, type | None], list[type[Content]]] = {}
        self.ranks: dict[str, int] = {}
        self.joins: dict[str, int] = {}
        self._left: dict[str, int] = {}
        self.spawners: dict[str, str] = {}
        #: Who joins, and who leaves, before each step.
        self.changes: defaultdict[int, tuple[list[Entry], list[str]]] = defaultdict(
            lambda: ([], [])
        )
        #: The steps before which each agent crashed or came back, with the event's kind.
        self.outages: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
        self._offers: list[Row] = []
        #: The answers to outside calls, by the calls' ids.
        self.answers = {each.id: each for each in read_answers(run.folder or Path()).values()}
        for event in records(database, "FROM events WHERE kind <> 'timer'"):
            self._note(event)
        #: The first step that the trace does not reach.
        self.end = run.steps
        if run.failure and run.failure.get("round") is not None:
            self.end += 1
        elif run.status != "finished" and not self._complete():
            latest = "SELECT greatest(max(step), (SELECT max(step) FROM events)) FROM messages"
            self.end = min(run.steps, scalar(database, latest) or 0) + 1

    def steps_of(self, name: str, until: int) -> Iterator[tuple[int, Step]]:
        """Each step before `until` in which the participant got, fired or sent anything."""
        (size,) = records(
            self.database, "SELECT count(*) AS rows, max(delay) AS delay FROM messages"
        )
        width = max(1, _WINDOW * self.end // max(1, size["rows"]))
        for first in range(self.joins[name], until, width):
            last = min(first + width, until) - 1
            yield from sorted(self._window(name, first, last, size["delay"] or 0).items())

    def bulletins(self) -> Iterator[tuple[int, Bulletin]]:
        """The changes to everyone's places and services, each with the step that first saw it."""

        def moves() -> Iterator[tuple[int, Bulletin]]:
            query = f"SELECT step, agent, value, cause FROM states WHERE {_PLACE}"
            with self.database.cursor() as cursor:
                for row in (row for batch in batches(cursor, query) for row in batch.to_pylist()):
                    moved = {row["agent"]: tuple(json.loads(row["value"]))}
                    yield row["step"] + (row["cause"] is not None), Bulletin(moved, {}, {})

        offers = (
            (
                row["step"] + 1,
                Bulletin({}, {}, {(row["agent"], row["id"]): read_properties(row["detail"])}),
            )
            for row in self._offers
        )
        return merge(moves() if self._has_places else (), offers, key=itemgetter(0))

    def prompt_of(self, name: str, id: str) -> str:
        """The message or timer in whose handler the participant took or sent this id."""
        who, what = literal(name), literal(id)
        rows = records(self.database, f"FROM messages WHERE id = {what}")
        fates = [row["fate"] for row in rows if row["receiver"] == name]
        if "delivered" in fates or "late" in fates:
            return id
        if rows and rows[0]["sender"] == name:
            return str(rows[0]["cause"])
        if rows:
            problem = f"its fate was {fates[0]}" if fates else f"it went to {rows[0]['receiver']}"
            raise BadInput(f"{name} never handled {id}: {problem}")
        fired = scalar(self.database, f"SELECT agent = {who} FROM events WHERE id = {what}")
        own = id.removeprefix(f"{ENVIRONMENT}@")
        if fired or (name == ENVIRONMENT and own != id and own.isdecimal()):
            return id
        if fired is None:
            raise no_such_id(self.database, id)
        raise BadInput(f"{id} is not a timer of {name}")

    def _complete(self) -> bool:
        """Whether a run failed only as it gathered results, when every step had been stored."""
        return bool((self.run.failure or {}).get("trace_complete"))

    def _note(self, event: Row) -> None:
        name, step = event["agent"], event["step"]
        if event["kind"] == "spawn":
            self.spawners[event["id"]] = name
        elif event["kind"] == "leave":
            self.changes[step][1].append(name)
            self._left[name] = step
        elif event["kind"] in ("crash", "restart"):
            self.outages[name].setdefault(step, []).append(event["kind"])
        elif event["kind"] in ("offer", "withdraw"):
            self._offers.append(event)
        elif event["kind"] == "join":
            if name not in self.built:
                found = classes_named(event["detail"], Agent, self._modules)
                self._kinds[name] = found[0] if found else Agent
            kind = type(self.built[name]) if name in self.built else self._kinds[name]
            self.ranks[name], self.joins[name] = len(self.ranks), step
            self.changes[step][0].append(Entry(name, self.ranks[name], lineage(kind), 0))

    def _window(self, name: str, first: int, last: int, delay: int) -> dict[int, Step]:
        who, steps = literal(name), defaultdict[int, Step](Step)
        now = f"step BETWEEN {first} AND {last}"
        arriving = f"step BETWEEN {first - delay} AND {last} "
        arriving += f"AND {ARRIVAL_STEP_SQL} BETWEEN {first} AND {last}"
        mail = (
            f"FROM messages WHERE {arriving} AND receiver = {who} AND fate IN ('delivered', 'late')"
        )
        shared = f"""SELECT id, list(receiver ORDER BY seq) AS receivers FROM messages
            WHERE {arriving} AND id IN (SELECT id {mail}) GROUP BY id HAVING count(*) > 1"""
        receivers = {row["id"]: tuple(row["receivers"]) for row in records(self.database, shared)}
        for row in records(self.database, mail):
            step, round = arrival(row["step"], row["round"], row["delay"])
            message = self._message(row, receivers.get(row["id"], (name,)))
            steps[step].mail[round].append(message)
        for row in records(
            self.database, f"FROM events WHERE kind = 'timer' AND agent = {who} AND {now}"
        ):
            steps[row["step"]].timers[row["round"]].append(row["id"])
        sent = f"""SELECT id, {", ".join(SENT)}, content, list(receiver ORDER BY seq) AS receivers,
            min(seq) AS first FROM messages WHERE sender = {who} AND {now} AND copy = 0
            GROUP BY ALL ORDER BY first"""
        for row in records(self.database, sent):
            steps[row["step"]].sent.setdefault(row["id"], []).append(row)
        for table, columns in RECORDS.items():
            made = f"SELECT step, {columns} FROM {table} WHERE agent = {who} AND {now}"
            if table == "states" and self._has_places:
                made += f" AND NOT {_PLACE}"
            for row in records(self.database, made):
                steps[row["step"]].records[table].append(tuple(row.values()))
        return steps

    def _message(self, row: Row, receivers: tuple[str, ...]) -> Message[Any]:
        plain = {name: row[name] for name in Message.__struct_fields__ if name in row}
        plain |= {"content": self._content(row), "protocol": self._protocols.get(row["protocol"])}
        message: Message[Any] = Message(
            **plain, receivers=receivers, rank=self.ranks[row["sender"]]
        )
        if any(rule.touches_mail and concerns(rule, message) for rule in self.rules.network):
            return replace(message, receivers=(row["receiver"],))  # the network splits it
        return message

    def _content(self, row: Row) -> Content | None:
        name = row["content_type"]
        if name is None:
            return None
        if self._left.get(row["sender"], row["step"] + 1) <= row["step"]:
            return Departed(agent=row["sender"])
        sender = self._kinds.get(row["sender"])
        if (name, sender) not in self._contents:
            # Of two classes with one name, the sender means the one that its module sees.
            home = sys.modules.get(getattr(sender, "__module__", ""))
            seen = [getattr(getattr(home, name, None), "__module__", "")]
            found = classes_named(name, Content, seen + self._modules)
            self._contents[name, sender] = [kind for kind in found if kind is not Departed]
        problem = "the model has no content class of that name"
        for kind in self._contents[name, sender]:
            try:
                return kind.model_validate_json(row["content"])
            except ValueError as error:
                problem = str(error)
        raise BadInput(f"the {name} in {row['id']} cannot be rebuilt: {problem}")
