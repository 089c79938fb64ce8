"""The class that users' agents derive from."""

from collections.abc import Mapping, Sequence
from typing import Any

from ....errors import BadInput
from ....protocol import fipa
from ....protocol.content import Content
from ....protocol.message import ENVIRONMENT
from ....protocol.performatives import plain_text
from ....tracing.learnt import Table
from .conversation import Conversation
from .conversing import Conversing, Then
from .isolation import isolated
from .participant import NAME_IS_TAKEN


class Agent(Conversing):
    """The base of every agent: plain picklable state, and handlers marked with `@on`.

    A handler never blocks. An exception in any handler, hook or callback fails the run.
    In `__init__` the agent is not yet part of a run, so send, draw and set timers in `on_start`.
    """

    #: What `find` knows the class by. One that is sent by value loses its `__qualname__`.
    _listed_as = "comity.Agent"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.name is not Agent.name:
            raise BadInput(NAME_IS_TAKEN.format(cls.__name__))
        cls._listed_as = f"{cls.__module__}.{cls.__qualname__}"

    def on_start(self) -> None:
        """A hook that runs as the agent's first step opens, before it gets any mail."""

    def results(self) -> Mapping[str, Any]:
        """A hook that runs when the run finishes or the agent leaves.

        Returns:
            The agent's share of the run's final metrics, as JSON-ready values by name.
        """
        return {}

    def tables(self) -> Mapping[str, Table]:
        """A hook that runs when the run ends, and as the agent joins a run that starts from one.

        Returns:
            The agent's learnt tables by name, each `{state: {action: value}}`. Give the live
            tables and not copies, since they are filled in place.
        """
        return {}

    def find(self, kind: type["Agent"]) -> Sequence[str]:
        """The names of the other agents of a class, as a tuple in the model's order.

        Args:
            kind: The class. Agents of its subclasses are found too.
        """
        port = self._port
        if not isinstance(kind, type):
            raise TypeError(f"find takes one class of agents, not {kind!r}")
        return port.host.directory.find(kind, port.name if isinstance(self, kind) else None)

    def act(self, action: Content) -> None:
        """Act on the environment, which applies a step's actions together as the step closes.

        Args:
            action: What the agent does.
        """
        self._port.post((ENVIRONMENT,), "request", action)

    def observe(self, question: Content | None = None, *, then: Then = None) -> Conversation:
        """Query the environment, which answers within this step.

        Args:
            question: What the agent wants to know.
            then: Is given the `Answers`. Without it, the answer goes to your `inform` handler.
        """
        return Conversation(self._port, fipa.QUERY, ENVIRONMENT, "query-ref", question, None, then)

    def spawn(self, name: str, agent: "Agent") -> None:
        """Have a copy of `agent` join after this step, under a name never used in this run."""
        name = plain_text(name)
        self._port.host.request(self._port, "join", name, isolated(name, agent))

    def leave(self) -> None:
        """Leave the run after this step. Open conversations and later mail get `failure`."""
        self._port.host.request(self._port, "leave", self._port.name)

    def stop(self) -> None:
        """End the whole run after this step."""
        self._port.host.request(self._port, "stop", self._port.name)
