"""What a host notes for the run folder, until the driver collects it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Protocol

from ....protocol.content import to_json
from ....protocol.message import Message
from ....protocol.performatives import plain_text
from ....protocol.timing import departure
from ....tracing.batch import AFTER_THE_STEP, Batch, as_json, info_line, json_logger
from ..rules import RunRules

#: A warning is always counted, but a host logs only so many of one kind.
_WARNINGS_LOGGED = 1000
_MOST_HELD_BYTES = 32_000_000


#: A change of watched state: the step, whether it counts over the step's others, the participant,
#: the attribute and its value.
Change = tuple[int, bool, str, str, Any]


class Named(Protocol):
    """A participant, as its records name it."""

    name: str
    rank: int


class Present(Protocol):
    """What a host is doing now."""

    rules: RunRules
    step: int
    round: int
    cause: str | None
    handling: Any


class Journal:
    """One host's unwritten records. Metrics, logs and counts are kept even with no trace."""

    def __init__(self, host: Present) -> None:
        self.host = host
        #: What is added to ranks: 0 during a step, and otherwise what puts rows before or after it.
        self.when = 0
        self._held_bytes = self._sampled = self._until_sample = 0
        self.batch = Batch()
        self.counts: Counter[str] = Counter()
        self.tracing, self._monitored = host.rules.tracing, host.rules.monitored
        self.changes: list[Change] = []
        self._lines: list[str] = []

    def fate(self, message: Message[Any], receiver: str, fate: str, why: str | None = None) -> None:
        """Note that a message was not simply delivered."""
        self.counts[fate] += 1
        if self.tracing:
            self.batch.fates[f"{message.id}\n{receiver}\n{message.copy}"] = (fate, why)
            step = departure(message.step, message.round, message.delay)[0]
            first, last = self.batch.fate_steps or (step, step)
            self.batch.fate_steps = (min(first, step), max(last, step))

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
        host = self.host
        row = (port.rank + self.when, host.step, host.round, port.name, kind, id, cause, detail)
        self.batch.rows["events"].append(row)

    def state(
        self, rank: int, name: str, attribute: str, value: Any, text: str, cause: str | None
    ) -> None:
        """Note a change of watched state. `text` is the value's JSON, if the run is traced."""
        host = self.host
        if self.tracing:
            row = (rank + self.when, host.step, host.round, name, attribute, text, cause)
            self.batch.rows["states"].append(row)
        if self._monitored:
            self.changes.append((host.step, rank == AFTER_THE_STEP, name, attribute, value))

    def world(self, port: Named, step: int, snapshot: Mapping[str, Any]) -> None:
        """Note the world's state as a step opens."""
        self.batch.rows["world"].append((port.rank, step, 0, port.name, as_json(snapshot)))

    def logger(self, port: Named) -> Any:
        """A structlog logger, bound to the participant and what it is handling."""
        host = self.host
        conversation = getattr(host.handling, "conversation", None)
        return json_logger(self._lines, agent=port.name, step=host.step, conversation=conversation)

    def finished(self, port: Named, sent: int) -> None:
        """Log that a participant has had its last step."""
        where = {"agent": port.name, "step": self.host.step, "conversation": None}
        self._lines.append(info_line(**where, sent=sent, event="finished"))

    def warn(self, kind: str, port: Named, **details: Any) -> None:
        """Count something that the run's summary should mention, and log it."""
        self.counts[kind] += 1
        if self.counts[kind] <= _WARNINGS_LOGGED:
            self.logger(port).warning(kind, **details)

    def carried(self, mail: list[Message[Any]]) -> bool:
        """Note a round's mail. True if so much content is now held that it should be stored."""
        self.batch.sent += mail
        self._until_sample -= 1
        if self._until_sample > 0 or not mail:
            return False
        # One message in about six rounds stands for the rest, as measuring each would cost much.
        count = len(self.batch.sent)
        content = mail[count % len(mail)].content
        if content is not None:
            self._held_bytes += (count - self._sampled) * len(to_json(content))
        self._sampled, self._until_sample = count, 4 + count % 5
        return self._held_bytes > _MOST_HELD_BYTES

    def collect(self) -> Batch:
        """Hand over everything noted since the last call."""
        batch, self.batch = self.batch, Batch()
        batch.log, self._lines[:] = self._lines[:], []
        batch.shuffled_by = self.host.rules.seed_at if self.host.rules.shuffled else None
        self._held_bytes = self._sampled = self._until_sample = 0
        return batch

    def _add(self, table: str, port: Named, *values: Any) -> None:
        host = self.host
        row = (port.rank + self.when, host.step, host.round, port.name, *values)
        self.batch.rows[table].append(row)


def _text(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a metric's or decision's name must be text, not {name!r}")
    return plain_text(name)
