"""Hierarchies of options, and SMDP Q-learning over them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from math import isfinite

from ..errors import BadInput
from .cvi import IND_OP
from .q_learning import QTable

Observation = tuple[int, ...]


class Option:
    """A node of a hierarchy. With no `choices` it is a primitive action of that name.

    An option with choices learns its own table over them. Subclass it to say where it ends,
    where it may begin and what its table sees.

    Args:
        name: The action's name, or for an option with choices its table's.
        choices: The options that it chooses among.
        collective: Whether the collective layer may choose it. The others are individual.
        start: The first value of each entry in its table.
        alpha: Its table's step size, if that is not the model's.
        explores: Whether its choices are ε-greedy, or only greedy.
        bonus: What its own table is paid on reaching its end.

    Raises:
        BadInput: Two choices share a name, one is not an option, or a number is out of range.
    """

    def __init__(
        self,
        name: str,
        choices: Iterable["Option"] = (),
        *,
        collective: bool = False,
        start: float = 0.0,
        alpha: float | None = None,
        explores: bool = True,
        bonus: float = 0.0,
    ) -> None:
        self.name = name
        self.choices: dict[str, Option] = {}
        for choice in choices:
            if not isinstance(choice, Option):
                raise BadInput(f"the option {name} has the choice {choice!r:.60}, not an Option")
            if choice.name in self.choices:
                raise BadInput(f"the option {name} has two choices with the same name")
            self.choices[choice.name] = choice
        if alpha is not None and not 0 < alpha <= 1:
            raise BadInput(f"the option {name} has alpha {alpha}; it must be above 0 and at most 1")
        if not (isfinite(start) and isfinite(bonus)):
            raise BadInput(f"the option {name} needs a finite start and bonus")
        if name == IND_OP:
            raise BadInput(f"no option can be named {IND_OP}, which means 'as you choose'")
        self.collective = collective
        self.start = start
        #: Its own table's step size, if that is not the team's.
        self.alpha = alpha
        self.explores = explores
        #: What this option's own table is paid on reaching its end.
        self.bonus = bonus

    def ended(self, observation: Observation) -> bool:
        """Whether the option stops here. A primitive stops after one step, and a root never."""
        return not self.choices

    def admissible(self, observation: Observation) -> bool:
        """Whether the option may begin here."""
        return not self.choices or not self.ended(observation)

    def state(self, observation: Observation) -> Hashable:
        """The part of the observation that this option's own table sees."""
        return observation

    def descendants(self, level: int = 0) -> Iterator[tuple[int, "Option"]]:
        """This option and all below it, each with its level. A root's is 0."""
        yield level, self
        for choice in self.choices.values():
            yield from choice.descendants(level + 1)

    def primitives(self) -> list[str]:
        """The actions at the foot of this hierarchy, each once."""
        return list({option.name: None for _, option in self.descendants() if not option.choices})


@dataclass(slots=True)
class Running:
    """An option under way, with its parent's state where it began and its rewards since."""

    parent: Option
    option: Option
    state: Hashable
    reward: float = 0.0
    discount: float = 1.0
    #: The discount on its latest reward; None until it has taken a step.
    latest: float | None = None


class OptionLearner:
    """One agent's tables, and its options under way from level 1 down."""

    def __init__(self, root: Option, alpha: float, gamma: float) -> None:
        self.root = root
        self.gamma = gamma
        if not root.choices:
            raise BadInput(f"the root option {root.name} needs choices")
        choosers: dict[str, Option] = {}
        for _, option in root.descendants():
            if option.choices and choosers.setdefault(option.name, option) is not option:
                raise BadInput(
                    f"two options are named {option.name}; rename one, or use the same object "
                    "twice to share its table"
                )
        self.tables = {
            name: QTable(option.start, option.alpha or alpha) for name, option in choosers.items()
        }
        # Most steps choose among plain actions, which need not be asked if they are admissible.
        self._unrestricted = {
            name
            for name, option in choosers.items()
            if all(type(c) is Option and not c.choices for c in option.choices.values())
        }
        self.running: list[Running] = []

    @property
    def chooser(self) -> Option:
        """The lowest option under way. If it has choices, one must be made."""
        return self.running[-1].option if self.running else self.root

    def values(self, option: Option, observation: Observation) -> dict[str, float]:
        """The values of an option's admissible choices."""
        names: Iterable[str] = option.choices
        if option.name not in self._unrestricted:
            names = [name for name in names if option.choices[name].admissible(observation)]
        return self.tables[option.name].values(option.state(observation), names)

    def offered(self, observation: Observation) -> dict[str, float]:
        """The values of the chooser's admissible choices, of which there must be one."""
        if values := self.values(self.chooser, observation):
            return values
        raise ValueError(
            f"the option {self.chooser.name} has not ended at {observation}, "
            "but none of its choices is admissible there"
        )

    def value_at_start(self, level: int) -> float:
        """The value of the option under way at a level, in the state where it began."""
        running = self.running[level - 1]
        return self.tables[running.parent.name].value(running.state, running.option.name)

    def begin(self, name: str, observation: Observation) -> None:
        """Start one of the chooser's choices."""
        parent = self.chooser
        self.running.append(Running(parent, parent.choices[name], parent.state(observation)))

    def step(self, observation: Observation, reward: float, halted: bool, learning: bool) -> None:
        """Take a step's outcome, and end the options that it ends: all, if `halted`."""
        going_on = 0 if halted else len(self.running)
        for level, running in enumerate(self.running):
            running.reward += running.discount * reward
            running.latest = running.discount
            running.discount *= self.gamma
            if level < going_on and running.option.ended(observation):
                going_on = level
        self.end_below(going_on, observation, halted, learning)

    def end_below(self, level: int, observation: Observation, halted: bool, learning: bool) -> None:
        """End the options below a level, each updating its parent's table where it began."""
        while len(self.running) > level:
            running = self.running.pop()
            if learning:
                self.update(running, observation, halted)

    def update(self, running: Running, observation: Observation, halted: bool) -> None:
        """SMDP Q-learning: update a parent's table for an option that has ended here."""
        if running.latest is None:
            return
        parent, target = running.parent, running.reward
        if parent.ended(observation):
            target += running.latest * self.bonus(parent)
        elif not (halted and parent is self.root):
            values = self.values(parent, observation)
            target += running.discount * max(values.values()) if values else 0.0
        self.tables[parent.name].update(running.state, running.option.name, target)

    def bonus(self, option: Option) -> float:
        """What an option's own table is paid on reaching its end."""
        return option.bonus
