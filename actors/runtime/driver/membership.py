"""The driver's record of who is in a run, and its changes between steps."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import heappop, heappush

from ....errors import RunFailed
from ..agent.agenda import NEVER
from ..agent.agent import Agent
from ..agent.directory import Entry, lineage
from ..host.control import FinalState
from ..system import System


class Membership:
    """Who has joined, who has left, and who is yet to."""

    def __init__(self, system: System, participants: Mapping[str, Agent]) -> None:
        self.present: dict[str, Entry] = {}
        self.departed: list[str] = []
        self.finals: list[FinalState] = []
        self._names = set(participants)
        self._joins: defaultdict[int, dict[str, Agent]] = defaultdict(dict)
        self._leaves: defaultdict[int, list[str]] = defaultdict(list)
        for name, agent in participants.items():
            self._joins[system.joins.get(name, 0)][name] = agent
        for name, step in system.leaves.items():
            self._leaves[step].append(name)
        #: A heap of the steps with changes, which may still hold some that are past.
        self._steps = sorted({*self._joins, *self._leaves, NEVER})

    def next_change(self) -> int:
        """The first step before which somebody is due to join or leave."""
        steps = self._steps
        while steps[0] != NEVER and steps[0] not in self._joins and steps[0] not in self._leaves:
            heappop(steps)
        return steps[0]

    def join(self, step: int, name: str, agent: Agent) -> None:
        """Have an agent that another has spawned join before `step`."""
        if name in self._names:
            raise RunFailed(
                f"in step {step - 1} an agent spawned {name!r}, a name that this run already uses",
                step=step - 1,
            )
        self._names.add(name)
        self._joins[step][name] = agent
        heappush(self._steps, step)

    def leave(self, step: int, name: str) -> None:
        """Have an agent leave before `step`."""
        self._leaves[step].append(name)
        heappush(self._steps, step)

    def take_leavers(self, step: int) -> list[Entry]:
        """Remove, and give in the model's order, those who leave before `step`."""
        names = {name for name in self._leaves.pop(step, ()) if name in self.present}
        leavers = sorted((self.present.pop(name) for name in names), key=lambda entry: entry.rank)
        self.departed += [entry.name for entry in leavers]
        return leavers

    def take_joiners(self, step: int) -> dict[str, Agent]:
        """Those who join before `step`, and have yet to be listed."""
        return self._joins.pop(step, {})

    def list_joiners(self, agents: Mapping[str, Agent], hosts: list[int]) -> list[Entry]:
        """Give newcomers their ranks, after everyone who came before."""
        first = len(self.present) + len(self.departed)
        entries = [
            Entry(name, rank, lineage(type(agent)), host)  # type: ignore[arg-type]
            for rank, ((name, agent), host) in enumerate(
                zip(agents.items(), hosts, strict=True), first
            )
        ]
        self.present.update((entry.name, entry) for entry in entries)
        return entries
