"""What teammates and their coordinator say to each other and know in common, with abstraction."""

from collections.abc import Iterable, Mapping

from ... import BadInput, Content
from ...learning.maxq import Prospect
from ...learning.options import Observation, Option
from ...learning.teamwork import Share, TeamTask

#: An agent with nothing to do asks again after this many steps, in case a message was lost.
IDLE_STEPS = 8


class Standing(Content):
    """A teammate's state. As a request, it asks for a share of the tasks and an option."""

    episode: int
    observation: tuple[int, ...]
    #: Parked, or the episode is over.
    halted: bool
    #: Whether it has decided this step's option alone.
    alone: bool
    #: Its share of the tasks.
    tasks: tuple[str, ...]
    #: Its admissible options, and for each minus the steps that it expects to need.
    options: tuple[str, ...]
    values: tuple[float, ...]
    #: The option that has just ended, if any: its name, and the tasks that it was for.
    ended: str | None = None
    ended_for: tuple[str, ...] = ()
    #: The observation and the admissible options where that one began.
    began_at: tuple[int, ...] = ()
    began_with: tuple[str, ...] = ()


class Assignment(Content):
    """A teammate's component of the joint choice. With no tasks it has no option, and waits."""

    episode: int
    tasks: tuple[str, ...]
    option: str | None


class Workload:
    """The team's tasks and options, as every participant knows them from the start.

    Raises:
        BadInput: There is no task, one is not a `TeamTask`, or two have the same name.
    """

    def __init__(self, tasks: Iterable[TeamTask], roots: Mapping[str, Option]) -> None:
        self.tasks = list(tasks)
        self.numbers: dict[str, int] = {}
        for number, task in enumerate(self.tasks):
            if not isinstance(task, TeamTask):
                raise BadInput(f"tasks: {task!r:.60} is not a TeamTask instance")
            if self.numbers.setdefault(task.name, number) != number:
                raise BadInput(f"tasks: two are named {task.name}")
        if not self.tasks:
            raise BadInput("tasks: there must be at least one")
        #: Each agent's place in the world's order.
        self.places = {name: place for place, name in enumerate(roots)}
        self.options = dict.fromkeys(name for root in roots.values() for name in root.choices)

    def prospect(self, agent: str, seen: Observation, outlook: Mapping[str, float]) -> Prospect:
        """Abstract what an agent sees."""
        return Prospect(self.tasks, self.places[agent], seen, outlook, self.options)

    def names(self, share: Share) -> tuple[str, ...]:
        """A share, as messages give it."""
        return tuple([self.tasks[task].name for task in share])

    def share(self, names: Iterable[str]) -> Share:
        """The share that a message gives."""
        return tuple([self.numbers[name] for name in names])
