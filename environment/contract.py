"""What the runtime asks of a world."""

from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple

from ..protocol.content import Content


class Pending(NamedTuple):
    """What a world has put out, for whoever runs it to take."""

    news: list[tuple[str, Content]]
    actions: list[tuple[str, Content]]
    measures: list[tuple[str, float]]


class Environment:
    """The shared world. Override the hooks that you need; an exception in one fails the run.

    In a step that the world takes part in, `begin` runs first, then `receive` and `answer` as
    agents speak, then `apply` and `next_event`. `now` and `rng` are set before any hook runs.
    """

    #: The current step.
    now: int
    #: The world's own random stream, fixed by the run's seed.
    rng: Random
    #: Set this to end the run: after this step, or the next if `apply` left news to deliver.
    finished: bool = False

    _news: list[tuple[str, Content]]
    _actions: list[tuple[str, Content]]
    _measures: list[tuple[str, float]]

    def tell(self, agent: str, news: Content) -> None:
        """Inform an agent. What `apply` tells arrives as the next step opens."""
        self._news.append((agent, news))

    def record(self, metric: str, value: float) -> None:
        """Add a point to one of the run's metrics over time."""
        self._measures.append((metric, value))

    def start(self) -> None:
        """Once, before anybody joins."""

    def joined(self, agent: str) -> None:
        """For each agent, just before the `begin` of its first step."""

    def left(self, agent: str) -> None:
        """Just before the `begin` of the first step without this agent."""

    def begin(self) -> None:
        """As a step opens: bring the world up to `now`, and tell agents what is new."""

    def receive(self, agent: str, action: Content) -> None:
        """An action has arrived. It is kept for `apply`, unless you deal with it here."""
        self._actions.append((agent, action))

    def answer(self, agent: str, question: Content) -> Content | None:
        """Answer a query within the step. None refuses it."""
        return None

    def apply(self, actions: list[tuple[str, Content]]) -> None:
        """As the step closes: carry out its actions together. They are in the order received."""
        if actions:
            agent, action = actions[0]
            raise NotImplementedError(
                f"{agent} acted with {action!r}, but {type(self).__name__} has no apply()"
            )

    def next_event(self) -> int | None:
        """The next step in which `begin` may have news; None if only an action brings any.

        Too early is harmless. By default a world with a `begin` takes part in every step.
        """
        return None if type(self).begin is Environment.begin else self.now + 1

    def positions(self) -> Mapping[str, tuple[float, ...]]:
        """Where the agents are in step `now`. A network range asks before that `begin`."""
        return {}

    def snapshot(self) -> Mapping[str, Any] | None:
        """The state after `begin`, as JSON-ready data. A traced run stores it for the viewer."""
        positions = self.positions()
        return {"positions": positions} if positions else None

    def results(self) -> Mapping[str, Any]:
        """Once the run has finished, with `now` its last step: the world's metrics."""
        return {}


def connect(world: Environment, step: int, rng: Random) -> Pending:
    """Make a world ready for its `start`. What it puts out from then on goes into these lists."""
    world.now, world.rng = step, rng
    world._news, world._actions, world._measures = pending = Pending([], [], [])
    return pending
