"""The class that users' agents derive from."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from random import Random
from typing import Any, Never

from ....errors import BadInput
from ....protocol import fipa
from ....protocol.content import Content
from ....protocol.message import ENVIRONMENT, Message
from ....protocol.table import Protocol
from ....tracing.learnt import Table
from .agenda import OPENING, QUIET, Timer
from .conversation import Answers, Bids, Conversation
from .isolation import isolated
from .port import Port, check_performative

To = str | Iterable[str]
Then = Callable[[Answers[Any]], object] | None

_CALLED_TOO_SOON = "the callback is None; pass the method itself, as self.tick and not self.tick()"
_NAME_IS_TAKEN = "{} cannot set `name`: an agent's name is its key in the System's agents"


class Agent:
    """A participant: plain picklable state, and handlers marked with `@on`.

    A handler never blocks. An exception in any handler, hook or callback fails the run.
    Nothing below works in `__init__`, where the agent is not yet part of a run; use `on_start`.

    Wherever a method takes them, `within` is a deadline in steps (0 is this step, None is no
    deadline), and `then` is called once with the `Answers`, when all have come or the deadline
    has passed. With no `then`, each answer goes to your handlers.
    """

    _port: Port
    #: What `find` knows the class by. One that is sent by value loses its `__qualname__`.
    _listed_as = "comity.Agent"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.name is not Agent.name:
            raise BadInput(_NAME_IS_TAKEN.format(cls.__name__))
        cls._listed_as = f"{cls.__module__}.{cls.__qualname__}"

    def on_start(self) -> None:
        """Runs as the agent's first step opens, before it gets any mail."""

    def results(self) -> Mapping[str, Any]:
        """Runs when the run finishes or the agent leaves: its share of the final metrics."""
        return {}

    def tables(self) -> Mapping[str, Table]:
        """The agent's live learnt tables, each `{state: {action: value}}`, by name.

        They are saved when the run ends, and filled in place when it starts from another run.
        """
        return {}

    @property
    def name(self) -> str:
        """This agent's address."""
        return self._port.name

    @name.setter
    def name(self, name: Never) -> None:
        raise BadInput(_NAME_IS_TAKEN.format(type(self).__name__))

    @property
    def now(self) -> int:
        """The current step."""
        return self._port.host.step

    @cached_property
    def rng(self) -> Random:
        """This agent's own random stream, fixed by the run's seed and the agent's name."""
        if not hasattr(self, "_port"):
            raise BadInput(f"{type(self).__name__} has no rng until it joins; draw in on_start")
        return Random(f"{self._port.host.rules.seed} {self.name}")

    def find(self, kind: type["Agent"]) -> tuple[str, ...]:
        """The names of the other agents of this class, in the model's order."""
        port = self._port
        try:
            names = port.host.directory.find(kind, port.name if isinstance(self, kind) else None)
        except (AttributeError, TypeError):
            raise TypeError(f"find takes one class of agents, not {kind!r}") from None
        return tuple(name for name in names if name != ENVIRONMENT) if kind is Agent else names

    def send(self, to: To, performative: str, content: Content | None = None) -> None:
        """Send a message outside any protocol, to one agent or several."""
        port = self._port
        check_performative(performative)
        if receivers := port.host.directory.addresses(to):
            port.post(receivers, performative, content)

    def reply(
        self,
        to: Message[Any],
        performative: str,
        content: Content | None = None,
        *,
        within: int | None = None,
    ) -> None:
        """Answer a message, now or in a later step. The move is checked against its protocol.

        If nothing comes back `within` so many steps, the conversation ends for this agent.
        """
        self._port.reply(to, performative, content, within)

    def act(self, action: Content) -> None:
        """Act on the environment, which applies a step's actions together as it closes."""
        self._port.post((ENVIRONMENT,), "request", action)

    def observe(self, question: Content | None = None, *, then: Then = None) -> Conversation:
        """Query the environment, which answers within this step."""
        return self.query(ENVIRONMENT, question, then=then)

    def request(
        self,
        to: To,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Then = None,
    ) -> Conversation:
        """Ask for something to be done. An `agree` meets the deadline; the result may follow."""
        return Conversation(self._port, fipa.REQUEST, to, "request", content, within, then)

    def query(
        self,
        to: To,
        content: Content | None = None,
        *,
        whether: bool = False,
        within: int | None = None,
        then: Then = None,
    ) -> Conversation:
        """Ask for a value (`query-ref`), or `whether` something holds (`query-if`)."""
        performative = "query-if" if whether else "query-ref"
        return Conversation(self._port, fipa.QUERY, to, performative, content, within, then)

    def propose(
        self,
        to: To,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Then = None,
    ) -> Conversation:
        """Offer to do something, for each receiver to accept or reject."""
        return Conversation(self._port, fipa.PROPOSE, to, "propose", content, within, then)

    def call_for_proposals(
        self,
        to: To,
        content: Content | None = None,
        *,
        within: int | None = 0,
        then: Callable[[Bids[Any]], object],
        iterated: bool = False,
    ) -> Conversation:
        """Open a contract net. Only an `iterated` one allows `Bids.call_again`."""
        protocol = fipa.ITERATED_CONTRACT_NET if iterated else fipa.CONTRACT_NET
        return Conversation(self._port, protocol, to, "cfp", content, within, then, Bids)

    def subscribe(
        self, to: To, topic: Content | None = None, *, within: int | None = None
    ) -> Conversation:
        """Ask to be informed from now on. Cancel the conversation to stop."""
        return Conversation(self._port, fipa.SUBSCRIBE, to, "subscribe", topic, within, None)

    def publish(self, content: Content, topic: Content | None = None) -> None:
        """Inform all subscribers, or only those who asked for `topic` or for everything."""
        for view in list(self._port.views.values()):
            if type(view) is not tuple or (asked := view[1]).performative != "subscribe":
                continue
            if topic is None or asked.content in (None, topic):
                self.reply(asked, "inform", content)

    def open(
        self,
        protocol: Protocol,
        to: To,
        performative: str,
        content: Content | None = None,
        *,
        within: int | None = None,
        then: Then = None,
    ) -> Conversation:
        """Begin a conversation by a table of your own."""
        return Conversation(self._port, protocol, to, performative, content, within, then)

    def after(self, steps: int, callback: Callable[..., object], *arguments: Any) -> Timer:
        """Run a callback as a later step opens. With 0, run it when this step next falls quiet."""
        port = self._port
        if callback is None:
            raise TypeError(_CALLED_TOO_SOON)
        return port.set_timer(port.step_in(steps), OPENING if steps else QUIET, callback, arguments)

    def when_quiet(self, callback: Callable[..., object], *arguments: Any, after: int = 0) -> Timer:
        """Run a callback once nothing is in flight, in this step or `after` some more."""
        port = self._port
        if callback is None:
            raise TypeError(_CALLED_TOO_SOON)
        return port.set_timer(port.step_in(after), QUIET, callback, arguments)

    def spawn(self, name: str, agent: "Agent") -> None:
        """Have a copy of `agent` join after this step, under a name never used in this run."""
        self._port.host.request(self._port, "join", name, isolated(name, agent))

    def leave(self) -> None:
        """Leave after this step. Open conversations and later mail get `failure`."""
        self._port.host.request(self._port, "leave", self.name)

    def stop(self) -> None:
        """End the run after this step."""
        self._port.host.request(self._port, "stop", self.name)

    def record(self, metric: str, value: float) -> None:
        """Add a point to one of the run's metrics over time."""
        self._port.host.journal.metric(self._port, metric, value)

    @property
    def tracing(self) -> bool:
        """Whether this run keeps a trace. If not, reasons for `decided` need not be gathered."""
        return self._port.host.tracing

    def decided(self, kind: str, /, **reasons: Any) -> None:
        """Record a decision in the trace, with the JSON-ready numbers behind it."""
        if self.tracing:
            self._port.host.journal.decision(self._port, kind, reasons)

    @property
    def log(self) -> Any:
        """A structlog logger that writes to the run's log, with agent, step and conversation."""
        return self._port.host.journal.logger(self._port)
