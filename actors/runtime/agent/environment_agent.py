"""The participant that puts a world behind messages."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from ....environment.contract import Environment, Pending, connect
from ....environment.space import Graph, Place
from ....protocol.content import Content
from ....protocol.message import ENVIRONMENT, Departed, Message
from ..asking import asking
from .agenda import CLOSING, OPENING, Timer
from .agent import Agent
from .handlers import on, refuse_async
from .port import Port

_HOOKS = (
    "start", "joined", "left", "begin", "receive", "answer", "apply", "next_event", "positions",
    "snapshot", "results",
)  # fmt: skip


class _Inhabitants:
    """What a world can do with the run's agents."""

    def __init__(self, port: Port) -> None:
        self._port = port

    @property
    def space(self) -> Any:
        return self._port.agent.space

    def places(self) -> Mapping[str, Place]:
        return self._port.host.commons.copy_of_places()

    def near(self, place: Any, kind: type | None, reach: float | None) -> tuple[str, ...]:
        commons = self._port.host.commons
        if isinstance(commons.space, Graph):
            return tuple(commons.around(self._present(place), kind, reach))
        return tuple(commons.near(commons.need_area().checked(place), kind, reach))

    def spawn(self, name: Any, agent: Any, *, at: Any) -> str:
        return Agent.spawn(self._port.agent, name, agent, at=at)

    def move(self, name: str, place: Any) -> None:
        self._port.host.move(self._port, self._present(name), place)

    def remove(self, name: str) -> None:
        self._port.host.request(self._port, "leave", self._agent(name))

    def _agent(self, name: str) -> str:
        if not isinstance(name, str) or name == ENVIRONMENT:
            raise TypeError(f"name one agent, not {name!r:.60}")
        return self._port.host.directory.addresses(name)[0]

    def _present(self, name: str) -> str:
        if (name := self._agent(name)) not in self._port.host.directory.present:
            raise LookupError(f"{name} has left the run")
        return name


class EnvironmentAgent(Agent):
    """Opens and closes the world's steps, and carries its actions, answers and news."""

    def __init__(self, world: Environment) -> None:
        refuse_async(type(world), _HOOKS)
        self.world = world
        self._pending = Pending([], [], [])
        self._started = self._ending = self._acted = False
        self._opened = -1
        self._waking: Timer | None = None

    def membership(self, step: int, joined: list[str], left: list[str]) -> None:
        """Have the world take part in `step`, and hear first who has come and gone."""
        world = self.world
        self._catch_up(step)
        world.now = step
        if not self._started:
            self._started, self._pending = (
                True,
                connect(world, step, self.rng, _Inhabitants(self._port)),
            )
            world.start()
        for name in left:
            world.left(name)
        for name in joined:
            world.joined(name)
        self._wake_at(step)

    @on("request")
    def take_action(self, action: Message[Content]) -> None:
        if action.protocol is not None:
            self.reply(action, "inform")
        if self._opened != self._port.host.step:
            self._open()
        self.world.receive(action.sender, action.content)
        if self._pending.news:
            self._pass_on_news()

    @on("query-ref", "query-if")
    def answer(self, query: Message[Any]) -> None:
        self._open()
        answer = self.world.answer(query.sender, query.content)
        self.reply(query, "refuse" if answer is None else "inform", answer)
        self._pass_on_news()

    @on("failure")
    def shrug(self, failure: Message[Departed]) -> None:
        """News reached an agent that had left. The world has been told of that by `left`."""

    def results(self) -> Mapping[str, Any]:
        self._catch_up(self.now + 1)
        self.world.now = self.now
        results = self.world.results()
        self._picture(self.now + 1)
        self._pass_on_measures()
        return results

    def positions(self) -> dict[str, tuple[float, ...]]:
        """Where the world says that the agents are in this step, before it opens."""
        world = self.world
        self._catch_up(self.now)
        world.now = self.now

        def places() -> dict[str, tuple[float, ...]]:
            return {name: tuple(place) for name, place in world.positions().items()}

        return asking(self.name, self.now, "giving positions", places, round=0)

    def _catch_up(self, step: int) -> None:
        """Record what actions left behind, unless the very next step's picture will show it."""
        if self._acted and step > self._opened + 1:
            self.world.now = self._opened
            self._picture(self._opened + 1)
        self._acted = False

    def _picture(self, step: int) -> None:
        host = self._port.host
        if host.tracing and (snapshot := self.world.snapshot()) is not None:
            host.journal.world(self._port, step, snapshot)

    def _wake_at(self, step: int | None) -> None:
        waking = self._waking
        if waking is not None:
            if waking.number == step:
                return
            waking.cancel()
        # Numbered by step, so that idle wake-ups change no later message's cause.
        self._waking = (
            None if step is None else self._port.set_timer(step, OPENING, self._open, (), step)
        )

    def _open(self) -> None:
        port, world = self._port, self.world
        host = port.host
        step = host.step
        if self._opened == step:
            return
        if self._acted and host.tracing:
            self._catch_up(step)
        world.now = self._opened = step
        world.begin()
        if self._pending.news:
            self._pass_on_news()
        if host.tracing:
            self._picture(step)
        port.set_timer(step, CLOSING, self._close, (), step)

    def _close(self) -> None:
        world = self.world
        actions = self._pending.actions[:]
        self._pending.actions.clear()
        self._acted = bool(actions)
        if not self._ending:
            world.apply(actions)
        if self._pending.measures:
            self._pass_on_measures()
        if self._pending.news:
            # A finished world gets one more step, only to deliver its last news.
            self._ending = world.finished
            self._wake_at(world.now + 1)
        elif world.finished:
            self.stop()
        else:
            step = world.next_event()
            if step is not None and (type(step) is not int or step <= world.now):
                step = _later_step(step, world.now)
            self._wake_at(step)

    def _pass_on_news(self) -> None:
        port, news = self._port, self._pending.news
        directory = port.host.directory
        for name, content in news:
            try:
                known = name in directory.homes and type(name) is str
                to = (name,) if known else directory.addresses(name)
            except TypeError:
                raise TypeError(f"tell() takes the name of one agent, not {name!r:.60}") from None
            port.post(to, "inform", content)
        news.clear()

    def _pass_on_measures(self) -> None:
        for metric, value in self._pending.measures:
            self.record(metric, value)
        self._pending.measures.clear()


def _later_step(step: object, now: int) -> int:
    if not isinstance(step, Integral):
        raise TypeError(f"next_event() must give a whole number or None, not {step!r}")
    if int(step) <= now:
        raise ValueError(f"next_event() gave step {step}, which is not after {now}")
    return int(step)
