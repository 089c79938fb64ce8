"""The class that users' agents derive from."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from ....errors import BadInput
from ....protocol import fipa
from ....protocol.content import Content
from ....protocol.message import ENVIRONMENT
from ....protocol.performatives import plain_text
from ....tracing.learnt import Table
from .calling import CallingOut
from .conversation import Conversation
from .conversing import Conversing, Then
from .isolation import isolated
from .participant import NAME_IS_TAKEN
from .situated import Situated, matcher


class Agent(Conversing, Situated, CallingOut):
    """The base of every agent: plain picklable state, and handlers marked with `@on`.

    A handler never blocks: `call_out` is for that. An exception in any handler, hook or callback
    fails the run.
    In `__init__` the agent is not yet part of a run, so send, draw and set timers in `on_start`.

    Attributes:
        watch: Set this on the class to a tuple of names of attributes or properties. Their changes
            are recorded, and measures and invariants can see them.
        durable: Set this on the class to a tuple of the attributes that outlast a crash.
        resources: Set this on the class to a `Resources`, for the CPUs, GPUs or memory that each
            of its agents needs on Ray.
        position: Where the agent was as the step opened, if the system has a `Plane` or a `Grid`.
        space: The system's `Plane`, `Grid` or `Graph`.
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

    def find(self, kind: "type[Agent] | str", **properties: Any) -> Sequence[str]:
        """The names of the other agents of a class, or of those who offer a service.

        Args:
            kind: A class, whose subclasses count too, or the name of a service.
            **properties: What a service must have been offered with. Each is a value that is
                equal to the one offered or among those listed, or a function that tests it.

        Returns:
            A tuple of names, in the model's order.
        """
        port = self._port
        if isinstance(kind, str):
            fits, offers = matcher(properties), port.host.commons.providers(kind)
            return tuple(name for name, has in offers.items() if name != port.name and fits(has))
        if properties or not isinstance(kind, type):
            raise TypeError(f"find takes one class of agents, or a service, not {kind!r}")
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

    def spawn(
        self, name: "str | Agent | None" = None, agent: "Agent | None" = None, *, at: Any = None
    ) -> str:
        """Have a copy of an agent join after this step, as `spawn(agent)` or `spawn(name, agent)`.

        Args:
            name: A name that this run has never used. Left out, one is made up.
            agent: The newcomer.
            at: Its place in the space. By default that is where this agent is.

        Returns:
            The newcomer's name.

        Raises:
            BadInput: If the name or the agent cannot be used, or the place is outside the space.
        """
        port, commons = self._port, self._port.host.commons
        if agent is None:
            name, agent = None, cast(Agent, name)
        if name is None:
            port.spawned += 1
            name = f"{type(agent).__name__.lower()}-{port.rank}-{port.spawned}"
        given = plain_text(cast(str, name))
        copy = isolated(given, agent, check=port.host.rules.check_slips)
        if at is None and commons.area:
            at = vars(copy).get("position", commons.places.get(port.name))
        place = None if at is None else commons.need_area().checked(at)
        port.host.request(port, "join", given, copy, place)
        return given

    def leave(self) -> None:
        """Leave the run after this step. Open conversations and later mail get `failure`."""
        self._port.host.request(self._port, "leave", self._port.name)

    def stop(self) -> None:
        """End the whole run after this step."""
        self._port.host.request(self._port, "stop", self._port.name)
