"""What a host notes for the run folder, until the driver collects it."""

import json
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, Protocol

from ....protocol.content import to_json
from ....protocol.message import Message
from ....protocol.performatives import plain_text
from ....protocol.timing import arrival, shuffled_place
from ....tracing.batch import Batch, as_json, json_logger
from ..rules import RunRules

#: A warning is always counted, but a host logs only so many of one kind.
_WARNINGS_LOGGED = 1000


class Named(Protocol):
    """A participant, as its records name it."""

    name: str
    rank: int


class Present(Protocol):
    """What a host is doing now."""

    rules: RunRules
    step: int
    round: int
    sent: int
    cause: str | None
    handling: Any


class Journal:
    """One host's unwritten records. Metrics, logs and counts are kept even with no trace."""

    def __init__(self, host: Present) -> None:
        self.host = host
        self.messages: list[Message[Any]] = []
        self.batch = Batch()
        self.counts: Counter[str] = Counter()
        self._lines: list[str] = []

    def fate(self, message: Message[Any], receiver: str, fate: str, why: str | None = None) -> None:
        """Note that a message was not simply delivered."""
        self.counts[fate] += 1
        if self.host.rules.tracing:
            self.batch.fates[f"{message.id}\n{receiver}\n{message.copy}"] = (fate, why)

    def metric(self, port: Named, name: str, value: float) -> None:
        """Note a point of a metric."""
        self._add("metrics", port, _text(name), float(value))

    def decision(self, port: Named, kind: str, reasons: Mapping[str, Any]) -> None:
        """Note a decision, beside the message or timer that prompted it."""
        self._add("decisions", port, _text(kind), self.host.cause, as_json(reasons))

    def event(
        self, port: Named, kind: str, id: str | None, cause: str | None, detail: str | None
    ) -> None:
        """Note a timer's firing, a join or an exit."""
        self._add("events", port, kind, id, cause, detail)

    def world(self, port: Named, step: int, snapshot: Mapping[str, Any]) -> None:
        """Note the world's state as a step opens."""
        self.batch.rows["world"].append((port.rank, step, 0, port.name, as_json(snapshot)))

    def logger(self, port: Named) -> Any:
        """A structlog logger, bound to the participant and what it is handling."""
        host = self.host
        conversation = getattr(host.handling, "conversation", None)
        return json_logger(self._lines, agent=port.name, step=host.step, conversation=conversation)

    def warn(self, kind: str, port: Named, **details: Any) -> None:
        """Count something that the run's summary should mention, and log it."""
        self.counts[kind] += 1
        if self.counts[kind] <= _WARNINGS_LOGGED:
            self.logger(port).warning(kind, **details)

    def collect(self) -> Batch:
        """Hand over everything noted since the last call, as plain data."""
        batch, self.batch = self.batch, Batch()
        batch.log, self._lines[:] = self._lines[:], []
        batch.counts = {"sent": self.host.sent, **self.counts}
        if self.messages:
            columns: dict[str, Any] = {
                field: list(map(attrgetter(field), self.messages))
                for field in Message.__struct_fields__
            }
            if (rules := self.host.rules).shuffled:
                columns["rank"] = [
                    shuffled_place(rules.seed, *arrival(m.step, m.round, m.delay), m.sender)
                    for m in self.messages
                ]
            self.messages = []
            contents, protocols = columns["content"], columns["protocol"]
            columns["content"] = [None if said is None else to_json(said) for said in contents]
            columns["content_type"] = [
                None if said is None else type(said).__name__ for said in contents
            ]
            columns["protocol"] = [None if table is None else table.name for table in protocols]
            for table in dict(zip(columns["protocol"], protocols, strict=True)).values():
                if table is not None:
                    batch.protocols[table.name] = json.loads(table.definition)
            batch.messages = columns
        return batch

    def _add(self, table: str, port: Named, *values: Any) -> None:
        host = self.host
        self.batch.rows[table].append((port.rank, host.step, host.round, port.name, *values))


def _text(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a metric's or decision's name must be text, not {name!r}")
    return plain_text(name)
