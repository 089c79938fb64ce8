"""What a participant can reach of its host."""

from typing import Any, NamedTuple

from ....environment.space import Place
from ....errors import ProtocolViolation, unknown
from ....protocol import fipa
from ....protocol.message import Message
from ....protocol.performatives import PERFORMATIVES
from ....tracing.batch import AFTER_THE_STEP
from ..rules import RunRules
from .agenda import BETWEEN, CALLING, PHASES, SHARING, Agenda, Timer, nothing
from .commons import Bulletin, Commons
from .directory import Directory
from .journal import Journal, Named


class Request(NamedTuple):
    """What only the driver can do, between steps."""

    #: That of the participant who asked.
    rank: int
    #: "join", "leave" or "stop"; or "store", for the journal to be collected.
    kind: str
    name: str
    agent: Any = None
    place: Place | None = None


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
        self.commons = Commons(rules.space, self.directory)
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
        #: This step's changes to the commons, and the cause of each move in them.
        self._bulletin: Bulletin | None = None
        self._moved_by: dict[str, str | None] = {}
        #: The moment at which this host has asked the clock to stop in the middle of a step.
        self.interruption = -1

    def check_performative(self, performative: str) -> None:
        """Refuse one that neither FIPA nor any table has."""
        if performative not in self.performatives:
            problem = unknown("performative", performative, sorted(self.performatives))
            raise ProtocolViolation(problem)

    def bulletin(self, asker: Named) -> Bulletin:
        """This step's changes to the commons, to add to."""
        if self._bulletin is None:
            self._bulletin = Bulletin({}, {}, {})
            self._mark(asker, SHARING)
        return self._bulletin

    @property
    def has_bulletin(self) -> bool:
        """Whether anybody here has changed the commons in this step."""
        return self._bulletin is not None

    def move(self, mover: Named, name: str, place: Any) -> None:
        """Move an agent as the step closes. The mover is that agent, or the environment."""
        commons = self.commons
        place = (commons.area or commons.need_area()).checked(place)
        bulletin = self._bulletin or self.bulletin(mover)
        (bulletin.moves if mover.rank else bulletin.forced)[name] = place
        if self.tracing:
            cause = self.cause or f"{mover.name}@{self.step}"
            self._moved_by[name if mover.rank else f"\n{name}"] = cause

    def take_bulletin(self) -> Bulletin:
        """Hand over this step's changes to the commons, and note the moves among them."""
        bulletin, self._bulletin = self._bulletin or Bulletin({}, {}, {}), None
        if self.tracing or self.rules.monitored:
            causes, self._moved_by = self._moved_by, {}
            places, ranks = self.commons.places, self.directory.ranks
            for name, place in bulletin.moves.items():
                if place != places.get(name):
                    self.note_place(ranks[name], name, place, causes.get(name))
            for name, place in bulletin.forced.items():
                self.note_place(AFTER_THE_STEP, name, place, causes.get(f"\n{name}"))
        return bulletin

    def note_place(self, rank: int, name: str, place: Place, cause: str | None) -> None:
        """Note where an agent is, as a change of its watched state."""
        text = f"[{place[0]!r},{place[1]!r}]" if self.tracing else ""
        self.journal.state(rank, name, "position", place, text, cause)

    def interrupt(self, asker: Named) -> None:
        """Have the clock stop for the driver when this step next falls quiet."""
        if self.interruption < 0:
            self.interruption = self.step * PHASES + CALLING
            self._interrupter = self._mark(asker, CALLING)

    def end_interruption(self) -> None:
        """Let the clock go on with the step."""
        if self.interruption >= 0:
            self._interrupter.cancel()
        self.interruption = -1

    def request(
        self, asker: Named, kind: str, name: str, agent: object = None, place: Place | None = None
    ) -> None:
        """Ask the driver to stop the run, or to add or remove an agent, after this step."""
        if kind == "join" and self.tracing:
            self.journal.event(asker, "spawn", name, self.cause, type(agent).__name__)
        if not self.requests:
            self._pause = self._mark(asker, BETWEEN)
        self.requests.append(Request(asker.rank, kind, name, agent, place))

    def take_requests(self) -> list[Request]:
        """Hand over what has been asked for, so that the clock can go on."""
        requests, self.requests = self.requests, []
        if self._pause is not None:
            self._pause.cancel()
        return requests

    def _mark(self, asker: Named, phase: int) -> Timer:
        timer = Timer(asker, 0, None, nothing, ())
        self.agenda.add(self.step * PHASES + phase, timer)
        return timer

    def __reduce__(self) -> tuple[Any, ...]:
        # A participant is pickled without its host, and is given one wherever it is loaded.
        return nothing, ()
