"""An agent as the task world sees it: its role, its place and its earnings."""

from bisect import bisect_left
from dataclasses import dataclass, field
from random import Random

from .trail import Board, Trail, way

#: The paper's AiS, AiC and AiCoop.
FREE, IN_CHARGE, HELPING = "free", "in charge", "helping"


@dataclass(eq=False, slots=True)
class JointTask:
    """A cooperative task. Its reward is fixed when it is taken."""

    cell: int
    helpers: int
    reward: float = 0.0
    success: float = 0.0
    #: Those who have set out to help, wanted or not.
    coming: "list[Walker]" = field(default_factory=list)
    #: What each hired helper is to get. None until there is a contract.
    pay: dict[str, float] | None = None


class Walker:
    """A free walker follows its trail, a cell a step, with nothing to update."""

    __slots__ = (
        "name", "trail", "role", "lag", "stopped", "errand", "arrival", "task", "leader",
        "banked", "banked_tasks", "aic", "aicoop", "paid_in", "before_pay",
    )  # fmt: skip

    def __init__(self, name: str, grid: Board, rng: Random, now: int) -> None:
        self.name = name
        self.trail = Trail(grid, rng)
        self.trail.reach(0)
        self.role = FREE
        #: While free, the odometer reads the step less this.
        self.lag = now
        #: Otherwise: the step it stopped in, and its cells from then on.
        self.stopped = now
        self.errand: tuple[int, ...] = ()
        #: The step in which it will reach the task that it is helping with; -1 once there.
        self.arrival = -1
        #: The task that it is helping with, and that task's owner.
        self.task: JointTask | None = None
        self.leader = ""
        #: The reward for the first `banked_tasks` specific tasks; the rest pay today's price.
        self.banked = 0.0
        self.banked_tasks = 0
        self.aic = self.aicoop = 0.0
        #: The last step in which a contract paid it, and `aic` and `aicoop` before that.
        self.paid_in = -1
        self.before_pay = (0.0, 0.0)

    def cell(self, now: int) -> int:
        """Where it is, before the step's moves."""
        if self.role == FREE:
            return self.trail.cells[now - self.lag - self.trail.first]
        moved = now - self.stopped
        return self.errand[moved if moved < len(self.errand) else -1]

    def cells(self, first: int, end: int) -> list[int]:
        """Where it is in each step from `first` until just before `end`."""
        if self.role == FREE:
            behind = self.lag + self.trail.first
            return self.trail.cells[first - behind : end - behind]
        return [self.cell(step) for step in range(first, end)]

    def state(self, now: int, price: float) -> tuple[int, int, float]:
        """Its cell, the cell of its next specific task, and its reward as this step began."""
        # In one piece, since every free walker is asked at every call for bids.
        trail = self.trail
        cells, goals, first = trail.cells, trail.goals, trail.first
        if self.role == FREE:
            reading = now - self.lag
            at, done = cells[reading - first], bisect_left(goals, reading)
            goal = goals[done + 1] if goals[done] == reading else goals[done]
        else:
            at, done, goal = self.cell(now), 0, goals[0]
        ais = self.banked + price * (trail.passed + done - self.banked_tasks)
        if self.paid_in == now:
            return at, cells[goal - first], ais + self.before_pay[0] + self.before_pay[1]
        return at, cells[goal - first], ais + self.aic + self.aicoop

    def completed_before(self, now: int) -> int:
        """How many specific tasks it has done before this step."""
        if self.role == FREE:
            return self.trail.completed_before(now - self.lag)
        return self.trail.passed

    def ais(self, now: int, price: float) -> float:
        """Its reward from specific tasks before this step."""
        return self.banked + price * (self.completed_before(now) - self.banked_tasks)

    def bank(self, now: int, price: float) -> None:
        """Fix what was earned before this step, since the price is about to change."""
        self.banked, self.banked_tasks = self.ais(now, price), self.completed_before(now)

    def pay(self, now: int, aic: float, aicoop: float) -> None:
        """Add what a contract brought it."""
        self.paid_in, self.before_pay = now, (self.aic, self.aicoop)
        self.aic += aic
        self.aicoop += aicoop

    def stop(self, now: int, role: str, destination: int) -> None:
        """Leave the trail, to go to a cell and stay there."""
        trail = self.trail
        trail.forget(now - self.lag)
        self.role, self.stopped = role, now
        self.errand = way(trail.cells[0], destination, trail.grid.stride)

    def go_on(self, now: int) -> None:
        """Be free again, from wherever it is now."""
        trail = self.trail
        if len(self.errand) > 1:  # otherwise it stood still, and its way is as it was
            trail.rejoin(self.cell(now))
        if trail.goals[-1] <= trail.first:
            trail.reach(trail.first)
        self.lag = now - trail.first
        self.role, self.task = FREE, None
