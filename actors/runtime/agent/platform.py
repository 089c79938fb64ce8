"""What a participant can reach of its host."""

from typing import Any, NamedTuple

from ....errors import ProtocolViolation, unknown
from ....protocol import fipa
from ....protocol.message import Message
from ....protocol.performatives import PERFORMATIVES
from ..rules import RunRules
from .agenda import BETWEEN, PHASES, Agenda, Timer, nothing
from .directory import Directory
from .journal import Journal, Named


class Request(NamedTuple):
    """What only the driver can do, between steps."""

    #: That of the participant who asked.
    rank: int
    #: "join", "leave" or "stop".
    kind: str
    name: str
    agent: Any = None


class Platform:
    """The time, and the services that participants use. `Host` adds the playing of steps."""

    def __init__(self, rules: RunRules) -> None:
        self.rules = rules
        self.tracing = rules.tracing
        self.step = self.round = 0
        #: The message or timer whose handler is running, and its id.
        self.handling: Message[Any] | Timer | None = None
        self.cause: str | None = None
        self.directory = Directory()
        self.agenda = Agenda()
        self.journal = Journal(self)
        #: What has been sent in this round.
        self.outbox: list[Message[Any]] = []
        #: How many messages have been sent here, counting each receiver.
        self.sent = 0
        self.protocols = {table.name: table for table in (*rules.protocols, *fipa.PROTOCOLS)}
        self.performatives = PERFORMATIVES.union(*(t.performatives for t in rules.protocols))
        self.requests: list[Request] = []
        self._pause: Timer | None = None

    def check_performative(self, performative: str) -> None:
        """Refuse one that neither FIPA nor any table has."""
        if performative not in self.performatives:
            problem = unknown("performative", performative, sorted(self.performatives))
            raise ProtocolViolation(problem)

    def request(self, asker: Named, kind: str, name: str, agent: object = None) -> None:
        """Ask the driver to stop the run, or to add or remove an agent, after this step."""
        if kind == "join" and self.tracing:
            self.journal.event(asker, "spawn", name, self.cause, type(agent).__name__)
        if not self.requests:
            self._pause = Timer(asker, 0, None, nothing, ())
            self.agenda.add(self.step * PHASES + BETWEEN, self._pause)
        self.requests.append(Request(asker.rank, kind, name, agent))

    def take_requests(self) -> list[Request]:
        """Hand over what has been asked for, so that the clock can go on."""
        requests, self.requests = self.requests, []
        if self._pause is not None:
            self._pause.cancel()
        return requests

    def __reduce__(self) -> tuple[Any, ...]:
        # A participant is pickled without its host, and is given one wherever it is loaded.
        return nothing, ()
