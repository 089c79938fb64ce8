"""The driver's record of who is in a run, and its changes between steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from typing import Any

from ....environment.space import Place
from ....errors import RunFailed
from ....protocol.message import ENVIRONMENT
from ..agent.agenda import NEVER
from ..agent.agent import Agent
from ..agent.commons import Bulletin
from ..agent.copying import copied
from ..agent.directory import Entry, lineage
from ..host.control import FinalState
from ..host.outside import Outside
from ..system import System
from .crashes import Crashes
from .monitor import Monitor


class Changes:
    """What is to happen before one step."""

    def __init__(self) -> None:
        self.reseed = False
        self.outside: list[Outside] = []
        self.leaves: list[str] = []
        self.joins: dict[str, Agent] = {}
        self.places: dict[str, Place] = {}
        self.restarts: list[str] = []
        #: Who crashes, and the step in which each comes back.
        self.crashes: dict[str, int] = {}


class Membership:
    """Who has joined, left or crashed, and who is yet to. It is saved with each checkpoint."""

    def __init__(
        self,
        system: System,
        participants: Mapping[str, Agent],
        crashes: Crashes,
        monitor: Monitor,
    ) -> None:
        self.present: dict[str, Entry] = {}
        self.down: set[str] = set()
        self.departed: list[str] = []
        self.finals: list[FinalState] = []
        self.monitor = monitor
        #: The places and services, as of the last checkpoint.
        self.commons = Bulletin({}, {}, {})
        self._names = set(participants)
        self._crashes = crashes
        #: The agents that will crash, as they joined.
        self._as_built: dict[str, Agent] = {}
        self._changes: defaultdict[int, Changes] = defaultdict(Changes)
        #: A heap of the steps with changes, which may still hold some that are past.
        self._steps = [NEVER]
        #: The last step with a change other than a crash by chance.
        self._planned_until = crashes.last_listed()
        for name, agent in participants.items():
            self._add_joiner(system.joins.get(name, 0), name, agent, system.at.get(name))
        for name, step in system.leaves.items():
            self.leave(step, name)

    def expect_outside(self, messages: Iterable[Outside]) -> None:
        """Have messages that an earlier run got from outside sent again."""
        for message in messages:
            self._before(message.step).outside.append(message)

    def expect_reseeds(self, steps: Iterable[int]) -> None:
        """Have the run branch before these steps."""
        for step in steps:
            self._before(step, planned=False).reseed = True

    def next_change(self) -> int:
        """The first step before which something is due."""
        while (step := self._steps[0]) != NEVER and step not in self._changes:
            heappop(self._steps)
        return step

    def has_plans(self, step: int) -> bool:
        """Whether a run in which nobody has work should go on to `step`, for a change."""
        return self._planned_until >= step

    def is_going(self, name: str, step: int) -> bool:
        """Whether an agent leaves or crashes before `step`."""
        changes = self._changes.get(step)
        return changes is not None and (name in changes.leaves or name in changes.crashes)

    def join(self, step: int, name: str, agent: Agent, place: Place | None) -> None:
        """Have an agent that another has spawned join before `step`."""
        if name in self._names:
            raise RunFailed(
                f"in step {step - 1} an agent spawned {name!r}, a name that this run already uses",
                step=step - 1,
            )
        self._names.add(name)
        self._add_joiner(step, name, agent, place)

    def leave(self, step: int, name: str) -> None:
        """Have an agent leave before `step`."""
        self._before(step).leaves.append(name)

    def changes(self, step: int) -> Changes:
        """What is due before `step`. Listing joiners or restarts may add crashes to it."""
        return self._changes[step]

    def list_leavers(self, step: int) -> list[Entry]:
        """Remove, and give in the model's order, those who leave before `step`."""
        names = {name for name in self._changes[step].leaves if name in self.present}
        leavers = sorted((self.present.pop(name) for name in names), key=lambda entry: entry.rank)
        self.departed += [entry.name for entry in leavers]
        self.down -= names
        return leavers

    def list_joiners(self, step: int, hosts: list[int]) -> list[Entry]:
        """Give the newcomers of `step` their ranks, after everyone who came before."""
        first, changes = len(self.present) + len(self.departed), self._changes[step]
        kinds: Any = map(type, changes.joins.values())
        entries = [
            Entry(name, rank, lineage(kind), host, changes.places.get(name))
            for rank, (name, kind, host) in enumerate(
                zip(changes.joins, kinds, hosts, strict=True), first
            )
        ]
        self.present.update((entry.name, entry) for entry in entries)
        for name, agent in changes.joins.items() if self._crashes else ():
            if name != ENVIRONMENT and self._plan_crash(name, step):
                self._as_built[name] = copied(agent)
        return entries

    def list_outages(self, step: int) -> tuple[list[str], dict[str, Agent]]:
        """Who crashes before `step`, and who comes back as what. That ends the step's changes."""
        changes = self._changes[step]
        back = {n: copied(self._as_built[n]) for n in changes.restarts if n in self.present}
        for name in back:
            self._plan_crash(name, step)
        crashed = {name: end for name, end in changes.crashes.items() if name in self.present}
        self.down = self.down.difference(back).union(crashed)
        for name, end in crashed.items():
            self.monitor.note_fault(step if end == NEVER else end)
            if end != NEVER:
                self._before(end).restarts.append(name)
        del self._changes[step]
        return list(crashed), back

    def _add_joiner(self, step: int, name: str, agent: Agent, place: Place | None) -> None:
        changes = self._before(step)
        changes.joins[name] = agent
        if place is not None:
            changes.places[name] = place

    def _plan_crash(self, name: str, step: int) -> bool:
        outage = self._crashes.next_outage(name, step)
        if outage is not None:
            self._before(outage[0], planned=False).crashes[name] = outage[1]
        return outage is not None

    def _before(self, step: int, planned: bool = True) -> Changes:
        if step not in self._changes:
            heappush(self._steps, step)
        if planned and step > self._planned_until:
            self._planned_until = step
        return self._changes[step]
