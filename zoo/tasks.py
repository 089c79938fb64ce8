"""The mechanisms model's task world as a `ParallelEnv`."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from ..actors.mechanisms.model import Mechanisms
from ..environment.tasks.news import Abandon, Found, Help, Hire, Take
from ..environment.tasks.walker import FREE, HELPING, IN_CHARGE
from ..environment.tasks.world import TaskWorld
from ..errors import BadInput
from ..learning.distances import distance
from ..protocol.content import Content
from ..running.catalog import configure
from .parallel import RENDER_MODES, WorldEnv

_ROLES = (FREE, IN_CHARGE, HELPING)


class TasksEnv(WorldEnv[TaskWorld]):
    """The task world, under the `mechanisms` model's settings, with volunteers for bids.

    Action 0 carries on, k takes the task just found under mechanism k, and the last volunteers
    for the call in sight. The nearest volunteers are hired, each for an equal share of the
    expected reward. An observation's entries are named by `TasksEnv.features`.

    Args:
        max_steps: The length of an episode.
        render_mode: "ansi", "human" or "rgb_array", for `render`.
        **settings: Those of `mechanisms` that shape the world, such as `agents` and `grid`.
    """

    metadata = {"name": "comity_tasks_v0", "render_modes": RENDER_MODES}  # noqa: RUF012
    features = (
        "x", "y", "goal_x", "goal_y", "role", "found_helpers", "found_reward",
        "call", "call_x", "call_y", "call_pay",
    )  # fmt: skip

    def __init__(
        self, max_steps: int = 1000, render_mode: str | None = None, **settings: Any
    ) -> None:
        if "steps" in settings:
            raise BadInput("an episode's length is max_steps, not steps")
        model = configure(Mechanisms, settings)
        assert isinstance(model, Mechanisms)
        if any(change.agents for change in model.changes):
            raise BadInput("changes: a TasksEnv keeps the same agents throughout")
        system = model.build()
        assert isinstance(system.environment, TaskWorld)
        self.mechanisms = model.mechanisms
        self.volunteer = len(model.mechanisms) + 1
        self._size = model.grid
        cell = [side - 1 for side in model.grid]
        high = [*cell, *cell, len(_ROLES) - 1, model.agents, np.inf, 1, *cell, np.inf]
        sight = Box(0, np.array(high, np.float32))
        agents = list(system.agents)
        super().__init__(
            system.environment, agents, sight, self.volunteer + 1, max_steps, render_mode
        )

    def _begin_episode(self) -> None:
        #: The step in which each owner calls for help.
        self._calls_due: dict[str, int] = {}
        self._open_step()

    def _open_step(self) -> None:
        world = self.world
        world.begin()
        self._found = {name: news for name, news in self._pending.news if type(news) is Found}
        self._pending.news.clear()
        self._pending.measures.clear()
        self._places: dict[str, Any] = world.positions()
        self._callers = [name for name, due in self._calls_due.items() if due == world.now]

    def _observe(self, agent: str) -> Sequence[float]:
        world, found, caller = self.world, self._found.get(agent), self._call_in_sight(agent)
        walker = world.walkers[agent]
        _, goal, _ = walker.state(world.now, world.terms.specific_reward)
        return (
            *self._places[agent],
            *world.grid.places[goal],
            _ROLES.index(walker.role),
            *((found.helpers, found.reward) if found else (0, 0)),
            *((1, *self._places[caller], self._share(caller)) if caller else (0, 0, 0, 0)),
        )

    def _marks(self) -> list[list[str]]:
        world, (width, height) = self.world, self._size
        marks = [["."] * width for _ in range(height)]
        for task in chain(*world.unowned.values(), world.owned.values()):
            x, y = world.grid.places[task.cell]
            marks[y][x] = "*"
        for name, (x, y) in self._places.items():
            marks[y][x] = "@" if world.walkers[name].role == FREE else "&"
        return marks

    def _play(self, actions: dict[str, int]) -> tuple[Sequence[float], bool]:
        world, before = self.world, self._earnings()
        volunteers = [name for name in self.agents if actions.get(name) == self.volunteer]
        deeds = [deed for caller in self._callers for deed in self._hire(caller, volunteers)]
        for name in self._found:
            if 0 < actions.get(name, 0) < self.volunteer:
                set_up, success = self.mechanisms[actions[name] - 1]
                # Nobody can answer a call in the step in which it is decided on.
                take = Take(set_up=max(set_up, 1), success=success)
                self._calls_due[name] = world.now + take.set_up
                world.receive(name, take)
        self._pending.news.clear()
        world.apply(deeds)
        world.next_event()  # which lays out the trails ahead
        world.now += 1
        self._open_step()
        return [now - then for now, then in zip(self._earnings(), before, strict=True)], False

    def _hire(self, caller: str, volunteers: list[str]) -> list[tuple[str, Content]]:
        needed = self.world.owned[caller].helpers
        offers = [name for name in volunteers if self._call_in_sight(name) == caller]
        team = sorted(offers, key=lambda name: self._distance(name, caller))[:needed]
        if len(team) < needed:
            return [(caller, Abandon())]
        due = self.world.now + max(self._distance(team[-1], caller), 1)
        hire = Hire(due=due, pay=tuple((name, self._share(caller)) for name in team))
        return [*((name, Help(leader=caller)) for name in team), (caller, hire)]

    def _call_in_sight(self, agent: str) -> str | None:
        if self.world.walkers[agent].role != FREE:
            return None
        return min(self._callers, key=lambda name: self._distance(agent, name), default=None)

    def _distance(self, agent: str, other: str) -> int:
        return distance(self._places[agent], self._places[other])

    def _share(self, caller: str) -> float:
        task = self.world.owned[caller]
        return task.success * task.reward / (task.helpers + 1)

    def _earnings(self) -> list[float]:
        now, price = self.world.now, self.world.terms.specific_reward
        return [w.ais(now, price) + w.aic + w.aicoop for w in self.world.walkers.values()]
