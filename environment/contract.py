"""What the runtime asks of a world, and what a world can ask of it."""

from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple, Protocol

from ..protocol.content import Content
from .space import Place


class Pending(NamedTuple):
    """What a world has put out, for whoever runs it to take."""

    news: list[tuple[str, Content]]
    actions: list[tuple[str, Content]]
    measures: list[tuple[str, float]]


class Inhabitants(Protocol):
    """A run's agents, as its world deals with them. See the methods of `Environment`."""

    @property
    def space(self) -> Any: ...
    def places(self) -> Mapping[str, Place]: ...
    def near(self, place: Any, kind: type | None, reach: float | None) -> tuple[str, ...]: ...
    def spawn(self, name: Any, agent: Any, *, at: Any) -> str: ...
    def move(self, name: str, place: Any) -> None: ...
    def remove(self, name: str) -> None: ...


class _WorldsSpace:
    """Gives the run's space. A world may have a `space` of its own, which then hides this."""

    def __get__(self, world: "Environment | None", kind: type) -> Any:
        return getattr(world, "_inhabitants", None).space  # type: ignore[union-attr]


class Environment:
    """The shared world. Override the hooks that you need; an exception in one fails the run.

    In a step that the world takes part in, `begin` runs first, then `receive` and `answer` as
    agents speak, then `apply` and `next_event`.

    Attributes:
        now: The current step. It is set before any hook runs.
        rng: The world's own random stream, fixed by the run's seed. It is set with `now`.
        finished: Set this to end the run: after this step, or the next if `apply` left news.
        space: The system's `Plane`, `Grid` or `Graph`.
        watch: Set this on the class to the attributes whose changes are to be recorded.
    """

    now: int
    rng: Random
    finished: bool = False
    space = _WorldsSpace()

    _news: list[tuple[str, Content]]
    _actions: list[tuple[str, Content]]
    _measures: list[tuple[str, float]]
    _inhabitants: Inhabitants

    def tell(self, agent: str, news: Content) -> None:
        """Inform an agent. What `apply` tells arrives as the next step opens.

        Args:
            agent: Its name.
            news: The content of the `inform`.
        """
        self._news.append((agent, news))

    def record(self, metric: str, value: float) -> None:
        """Add a point to one of the run's metrics over time.

        Args:
            metric: The metric's name.
            value: Its value now.
        """
        self._measures.append((metric, value))

    def near(
        self, place: Any, kind: type | None = None, *, reach: float | None = None
    ) -> tuple[str, ...]:
        """The names of the agents within reach of a place as the step opened, in the model's order.

        Args:
            place: A place in the plane or grid. In a `Graph`, an agent's name.
            kind: Only agents of this class.
            reach: A distance to use in place of the space's own. 0 is the very same place.
        """
        return self._inhabitants.near(place, kind, reach)

    def spawn(self, name: Any = None, agent: Any = None, *, at: Any = None) -> str:
        """Have a copy of an agent join after this step, as `spawn(agent)` or `spawn(name, agent)`.

        Args:
            name: A name that this run has never used. Left out, one is made up.
            agent: The newcomer.
            at: Its place in the space.

        Returns:
            The newcomer's name.
        """
        return self._inhabitants.spawn(name, agent, at=at)

    def move(self, agent: str, place: Any) -> None:
        """Move an agent as the step closes. This counts over a move of the agent's own.

        Args:
            agent: Its name.
            place: Where it goes.

        Raises:
            BadInput: If that is outside the space.
        """
        self._inhabitants.move(agent, place)

    def remove(self, agent: str) -> None:
        """Have an agent leave after this step.

        Args:
            agent: Its name. It is harmless if that agent has left already.
        """
        self._inhabitants.remove(agent)

    def start(self) -> None:
        """A hook that runs once, before anybody joins."""

    def joined(self, agent: str) -> None:
        """A hook that runs for each agent, just before the `begin` of its first step.

        Args:
            agent: Its name.
        """

    def left(self, agent: str) -> None:
        """A hook that runs just before the `begin` of the first step without an agent.

        Args:
            agent: Its name.
        """

    def begin(self) -> None:
        """A hook that runs as a step opens. Bring the world up to `now`, and tell what is new."""

    def receive(self, agent: str, action: Content) -> None:
        """A hook that runs as an action arrives. By default it keeps the action for `apply`.

        Args:
            agent: The name of the agent that acts.
            action: What it does.
        """
        self._actions.append((agent, action))

    def answer(self, agent: str, question: Content) -> Content | None:
        """A hook that runs when an agent calls `observe`.

        Args:
            agent: The name of the agent that asks.
            question: What it wants to know, which may be None.

        Returns:
            The answer, which arrives within the step, or None to refuse.
        """
        return None

    def apply(self, actions: list[tuple[str, Content]]) -> None:
        """A hook that runs as the step closes, to carry out its actions together.

        Args:
            actions: Each agent's name and action, in the order received.
        """
        if actions:
            agent, action = actions[0]
            raise NotImplementedError(
                f"{agent} acted with {action!r}, but {type(self).__name__} has no apply()"
            )

    def next_event(self) -> int | None:
        """A hook that runs after `apply`. By default a world with a `begin` takes every step.

        Returns:
            The next step in which `begin` may have news, or None if only an action brings any.
            Too early a step is harmless.
        """
        return None if type(self).begin is Environment.begin else self.now + 1

    def positions(self) -> Mapping[str, tuple[float, ...]]:
        """Where the agents are in step `now`, by name. In a plane or grid, this reads the space.

        A world that keeps positions of its own overrides this. A network with a `range` then
        asks it before each `begin`, and the viewer draws it.
        """
        return self._inhabitants.places() if hasattr(self, "_inhabitants") else {}

    def snapshot(self) -> Mapping[str, Any] | None:
        """A hook that gives the world's state for the viewer, in a traced run.

        It runs after `begin`, after `apply` if the world then sleeps, and when the run ends.

        Returns:
            JSON-ready data, or None.
        """
        own = type(self).positions is not Environment.positions
        return {"positions": positions} if own and (positions := self.positions()) else None

    def results(self) -> Mapping[str, Any]:
        """A hook that runs once the run has finished, with `now` its last step.

        Returns:
            The world's share of the final metrics, as JSON-ready values by name.
        """
        return {}


def connect(
    world: Environment, step: int, rng: Random, inhabitants: Inhabitants | None = None
) -> Pending:
    """Make a world ready for its `start`. What it puts out from then on goes into these lists."""
    world.now, world.rng = step, rng
    world._news, world._actions, world._measures = pending = Pending([], [], [])
    if inhabitants is not None:
        world._inhabitants = inhabitants
    return pending
