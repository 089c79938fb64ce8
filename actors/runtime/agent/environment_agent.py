"""The participant that puts a world behind messages."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from ....environment.contract import Environment
from ....protocol.content import Content
from ....protocol.message import Departed, Message
from .agenda import CLOSING, OPENING, Timer
from .agent import Agent
from .handlers import on


class EnvironmentAgent(Agent):
    """Opens and closes the world's steps, and carries its actions, answers and news."""

    def __init__(self, world: Environment) -> None:
        self.world = world
        self._opened = -1
        self._ending = False
        self._waking: Timer | None = None

    def membership(self, step: int, joined: list[str], left: list[str]) -> None:
        """Have the world take part in `step`, and hear first who has come and gone."""
        world = self.world
        world.now = step
        if not hasattr(world, "_news"):
            world.rng = self.rng
            world._news, world._actions, world._measures = [], [], []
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
        if self.world._news:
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
        self.world.now = self.now
        results = self.world.results()
        self._pass_on_measures()
        return results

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
        world.now = step
        self._opened = step
        world.begin()
        if world._news:
            self._pass_on_news()
        if host.tracing and (snapshot := world.snapshot()) is not None:
            host.journal.world(port, snapshot)
        port.set_timer(step, CLOSING, self._close, (), step)

    def _close(self) -> None:
        world = self.world
        actions, world._actions = world._actions, []
        if not self._ending:
            world.apply(actions)
        if world._measures:
            self._pass_on_measures()
        if world._news:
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
        port, news = self._port, self.world._news
        directory = port.host.directory
        for name, content in news:
            try:
                to = (name,) if name in directory.homes else directory.addresses(name)
            except TypeError:
                raise TypeError(f"tell() takes the name of one agent, not {name!r:.60}") from None
            port.post(to, "inform", content)
        news.clear()

    def _pass_on_measures(self) -> None:
        for metric, value in self.world._measures:
            self.record(metric, value)
        self.world._measures.clear()


def _later_step(step: object, now: int) -> int:
    if not isinstance(step, Integral):
        raise TypeError(f"next_event() must give a whole number or None, not {step!r}")
    if int(step) <= now:
        raise ValueError(f"next_event() gave step {step}, which is not after {now}")
    return int(step)
