"""The mechanisms model's agent and world, showing what its invariants look at.

Watching costs time after every handler, so the model uses these only if it checks invariants.
"""

from math import fsum

from ...environment.tasks.world import TaskWorld
from .worker import Worker


class WatchedWorker(Worker):
    """A worker that shows its own view of its contracts."""

    watch = ("helping", "in_charge")

    @property
    def helping(self) -> str | None:
        """The agent whose award it is bound by."""
        return self.contract.sender if self.contract else None

    @property
    def in_charge(self) -> bool:
        """Whether it has a cooperative task of its own."""
        return self.charge is not None


class WatchedWorld(TaskWorld):
    """A world that shows its accounts."""

    watch = ("paid_out", "earned", "teams")

    @property
    def earned(self) -> tuple[float, float]:
        """What all who took part have got by being in charge, and by helping."""
        everyone = [*self.walkers.values(), *self.departed]
        return fsum(each.aic for each in everyone), fsum(each.aicoop for each in everyone)

    @property
    def teams(self) -> dict[str, tuple[str, ...]]:
        """The helpers in each contract that is yet to settle, by the agent in charge."""
        return {owner: tuple(task.pay) for owner, task in self.owned.items() if task.pay}
