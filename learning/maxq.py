"""State abstraction by Dietterich's MAXQ decomposition, with time as the cost.

The value of beginning option a, for an agent with a share of the tasks, is
Q(s, share, a) = V(a, s) + C(share, a). V is minus the steps that a takes. It is read from a's own
table, which sees only what a needs. C, the completion value, is minus the steps that the share
takes after a. It sees only the states of the share's tasks: not who the agent is, where it began,
or any other agent or task. Both are learnt by SMDP Q-learning, and both start at 0, which is too
good to be true, so that what is untried gets tried.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import combinations
from math import inf
from typing import NamedTuple

from ..errors import unknown
from .options import Observation, Option, OptionLearner, Running
from .q_learning import QTable
from .teamwork import Share, TeamTask

#: The completion value of an option that puts its agent out of play with tasks left.
STRANDED = -1e9
#: What is added to the value of a choice that has never been seen to lead to its option's end.
UNPROVEN = -1e6


class StepLearner(OptionLearner):
    """V: an agent's options, each learning to end in as few steps as it can.

    Every action trains all the options that could have taken it, and not only the one that did.

    Values that are still too good would lead it in circles once it stops learning. So it also
    keeps each choice's best proven value, and goes by those when `cautious`.
    """

    def __init__(self, root: Option, alpha: float) -> None:
        super().__init__(root, alpha, gamma=1.0)
        del self.tables[root.name]
        for table in self.tables.values():
            table.start = 0.0
        self.proven = {name: QTable(-inf, 1.0) for name in self.tables}
        self.cautious = False
        below = {option.name: option for level, option in root.descendants() if level}
        self._choosers = [option for option in below.values() if option.choices]

    def values(self, option: Option, observation: Observation) -> dict[str, float]:
        values = super().values(option, observation)
        if not self.cautious:
            return values
        proven = self.proven[option.name].values(option.state(observation), values)
        return {name: max(proven[name], UNPROVEN + value) for name, value in values.items()}

    def outlook(self, observation: Observation) -> dict[str, float]:
        """V for each of the root's admissible choices."""
        return {
            name: max(self.values(option, observation).values(), default=0.0)
            if option.choices
            else -1.0
            for name, option in self.root.choices.items()
            if option.admissible(observation)
        }

    def advance(
        self, before: Observation, after: Observation, halted: bool, learning: bool
    ) -> None:
        """Take a step's outcome, and end the options that it ends: all, if `halted`."""
        if learning and self.running and not self.chooser.choices:
            taken = self.running[-1]
            for other in self._choosers:
                action = other.choices.get(taken.option.name)
                if action and other is not taken.parent and not other.ended(before):
                    imagined = Running(other, action, other.state(before), -1.0, latest=1.0)
                    self.update(imagined, after, halted)
        self.step(after, -1.0, halted, learning)

    def update(self, running: Running, observation: Observation, halted: bool) -> None:
        parent, name = running.parent, running.option.name
        if parent is self.root or running.latest is None:
            return
        super().update(running, observation, halted)
        proven, target = self.proven[parent.name], running.reward
        if not parent.ended(observation):
            target += max(proven.rows.get(parent.state(observation), {}).values(), default=-inf)
        if target > proven.value(running.state, name):
            proven.rows.setdefault(running.state, {})[name] = target

    def bonus(self, option: Option) -> float:
        return 0.0


class Progress(NamedTuple):
    """An unfinished task as one agent sees it: its state, and the options that serve it."""

    state: Hashable
    options: tuple[str, ...]


class Prospect:
    """One agent's situation, abstracted: each unfinished task's progress, and each option's V.

    `known` are the options that any agent of the team has, so that a misspelt one is caught.
    """

    def __init__(
        self,
        tasks: Sequence[TeamTask],
        agent: int,
        observation: Observation,
        outlook: Mapping[str, float],
        known: Collection[str],
    ) -> None:
        self.outlook = outlook
        self.tasks: dict[int, Progress] = {}
        for number, task in enumerate(tasks):
            if (state := task.state(agent, observation)) is not None:
                named = task.options(agent, observation)
                options = (named,) if isinstance(named, str) else tuple(named or ())
                for name in options:
                    if name not in known:
                        raise ValueError(f"the task {task.name}: " + unknown("option", name, known))
                self.tasks[number] = Progress(state, tuple(filter(outlook.__contains__, options)))
        #: The tasks that the agent could work on now.
        self.open = [number for number, task in self.tasks.items() if task.options]

    def left_of(self, share: Share) -> Share:
        """Those of some tasks that the agent could still work on."""
        return tuple([n for n in share if n in self.tasks and self.tasks[n].options])

    def options(self, share: Share) -> list[str]:
        """The options that serve any of some unfinished tasks."""
        return list({option: None for n in share for option in self.tasks[n].options})

    def abstract(self, share: Share, option: str) -> Hashable:
        """The state that C sees: each task's own, and whether the option serves it."""
        parts = [(self.tasks[n].state, int(option in self.tasks[n].options)) for n in share]
        return tuple(sorted(parts, key=repr) if len(parts) > 1 else parts)


class Completion:
    """C: the steps that a share takes once an option has ended."""

    def __init__(self, alpha: float) -> None:
        self.table = QTable(0.0, alpha)

    def values(self, prospect: Prospect, share: Share) -> dict[str, float]:
        """Q = V + C, for each option that serves the share."""
        value, outlook = self.table.value, prospect.outlook
        return {
            option: outlook[option] + value(prospect.abstract(share, option), option)
            for option in prospect.options(share)
        }

    def worth(self, prospect: Prospect, share: Share) -> float:
        """The best Q of a share. Untried or not, it is no quicker than its slowest task."""
        best = max(self.values(prospect, share).values(), default=0.0)
        if len(share) < 2:
            return best
        return min(best, *[self.worth(prospect, (task,)) for task in share])

    def learn(
        self, before: Prospect, share: Share, option: str, after: Prospect, parked: bool
    ) -> None:
        """Update C for an option that has ended, in the share and each part of it that it served.

        Nothing is learnt of a part with a task that has closed to the agent meanwhile.
        """
        share = before.left_of(share)
        for size in range(1, len(share) + 1):
            for part in combinations(share, size):
                left = tuple([task for task in part if task in after.tasks])
                if option in before.options(part) and left == after.left_of(left):
                    target = STRANDED if left and parked else self.worth(after, left)
                    self.table.update(before.abstract(part, option), option, target)
