"""The mechanisms model's grid of specific and cooperative tasks.

Pursuing one's own tasks is a standing order. The world speaks only when somebody finds a
cooperative task, a call for bids is due, a helper arrives or a contract settles.

It trusts no action to come on time, once or at all. One that no longer fits is ignored, an owner
who says nothing loses its task, and a helper who arrives unwanted goes on its way.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from ...protocol.content import Content
from ..contract import Environment
from .news import Abandon, Arrived, Decline, Found, Help, Hire, Resume, Settled, Sight, Take
from .shapes import drawing
from .trail import Board
from .walker import FREE, HELPING, IN_CHARGE, JointTask, Walker

#: How far trails are searched for the next find. A longer quiet spell costs one idle step.
_LOOKAHEAD = 100
_ARRIVED = Arrived()


@dataclass(frozen=True)
class TaskTerms:
    """What tasks pay and need. These may change during a run."""

    specific_reward: float
    cooperative_reward: float
    tasks: int
    #: The least and the most, drawn when a task is placed.
    helpers: tuple[int, int]


class TaskWorld(Environment):
    """`changes` replace some of the `terms`, by step. `au` is recorded every `sample` steps.

    `patience` is how many steps agents wait for each other's answers.
    """

    def __init__(
        self,
        size: tuple[int, int],
        terms: TaskTerms,
        *,
        changes: Mapping[int, Mapping[str, Any]],
        outcome_drawn: bool,
        always_pay: bool,
        sample: int,
        patience: int = 0,
    ) -> None:
        self.size = size
        self.grid = Board(*size)
        self.terms = terms
        self.outcome_drawn = outcome_drawn
        self.always_pay = always_pay
        self.sample = sample
        self.patience = patience
        self.walkers: dict[str, Walker] = {}
        self.departed: list[Walker] = []
        self.unowned: dict[int, list[JointTask]] = {}
        self.owned: dict[str, JointTask] = {}
        #: How many cooperative tasks there are, and how many have been finished.
        self.supply = self.settled = 0
        #: What the finished ones have paid, to all their agents together.
        self.paid_out = 0.0
        #: What is to happen as each step opens.
        self.diary: defaultdict[int, list[tuple[Callable[..., None], Any]]] = defaultdict(list)
        for step, change in changes.items():
            self.diary[step].append((self._change, change))
        self.diary[sample].append((self._record, None))
        self._callers: list[str] = []
        self._sighted = -1
        self._in_step = False
        self._offers: dict[str, tuple[JointTask, list[Walker]]] = {}
        #: In a traced run: the step of the last snapshot, who was in it, and their cells since.
        self._pictured: tuple[int, list[Walker]] | None = None
        self._passed: dict[str, list[tuple[int, int]]] = {}

    def start(self) -> None:
        self._supply_tasks()

    def joined(self, agent: str) -> None:
        self.walkers[agent] = Walker(agent, self.grid, Random(self.rng.getrandbits(64)), self.now)

    def left(self, agent: str) -> None:
        if self._pictured:
            self._note_passed(*self._pictured, self.now)
        walker = self.walkers.pop(agent)
        walker.bank(self.now, self.terms.specific_reward)
        self.departed.append(walker)
        if agent in self.owned:
            self._give_up(agent)

    def begin(self) -> None:
        now = self.now
        self._in_step = True
        if self._pictured:
            self._note_passed(*self._pictured, now)
        for happen, argument in self.diary.pop(now, ()):
            happen(argument)
        if self._callers:
            self._tell_sights()
        unowned = self.unowned
        finders: dict[int, list[Walker]] = {}
        for walker in self.walkers.values():
            if walker.role == FREE:
                trail = walker.trail  # `walker.cell`, without the call
                if (cell := trail.cells[now - walker.lag - trail.first]) in unowned:
                    finders.setdefault(cell, []).append(walker)
        for cell, queue in finders.items():
            self._offer(cell, queue)

    def receive(self, agent: str, action: Content) -> None:
        """Offers are answered within the step, so that a declined task goes to the next agent."""
        if type(action) is not Take and type(action) is not Decline:
            self._actions.append((agent, action))
            return
        if agent in self._offers:
            task, queue = self._offers.pop(agent)
            if type(action) is Take:
                self._take(self.walkers[agent], task, action)
            if queue:
                self._offer(task.cell, queue)

    def answer(self, agent: str, question: Content) -> Sight | None:
        """A free agent may ask where it is, as it must when a call reaches it in a later step."""
        walker = self.walkers.get(agent)
        return self._sight(walker) if walker and walker.role == FREE else None

    def apply(self, actions: list[tuple[str, Content]]) -> None:
        now, owned = self.now, self.owned
        self._in_step = False
        self._offers.clear()
        for agent, action in actions:
            if (walker := self.walkers.get(agent)) is None:
                continue
            if type(action) is Help:
                if walker.role == FREE and action.leader in owned:
                    self._set_out(walker, action.leader)
            elif type(action) is Hire:
                if agent in owned and owned[agent].pay is None:
                    self._hire(walker, action)
            elif type(action) is Abandon:
                if agent in owned and owned[agent].pay is None:
                    self._give_up(agent)
            elif type(action) is not Resume:
                raise TypeError(f"{agent} acted with {action!r}, which this world does not know")
            elif walker.role == HELPING:
                walker.go_on(now)
        for caller in self._callers:
            if caller in owned and owned[caller].pay is None:
                # Each round of awards loses a bidder, so no negotiation lasts this long.
                limit = self.patience * (len(self.walkers) + len(self.departed) + 1) + 1
                self.diary[now + limit].append((self._time_out, (caller, owned[caller])))
        self._callers.clear()

    def next_event(self) -> int:
        soonest = self.now + 1
        step = min(min(self.diary), soonest + _LOOKAHEAD)
        unowned = self.unowned
        for walker in self.walkers.values():
            if walker.role == FREE:
                lag, trail = walker.lag, walker.trail
                if trail.goals[-1] <= step - lag:
                    trail.forget(self.now - lag)
                    trail.reach(step - lag)
                if step > soonest:
                    step = lag + trail.first_among(unowned, soonest - lag, step - lag)
        return step

    def positions(self) -> dict[str, tuple[float, ...]]:
        return {name: self.grid.places[w.cell(self.now)] for name, w in self.walkers.items()}

    def snapshot(self) -> dict[str, Any]:
        """The agents and tasks in this step or, once it has closed, in the next.

        `passed` has each agent's cells in the steps between the last snapshot and this one.
        """
        places, now = self.grid.places, self.now
        if not self._in_step:
            now += 1
            for walker in self.walkers.values():
                if walker.role == FREE:
                    walker.trail.reach(now - walker.lag)
        if self._pictured:
            self._note_passed(*self._pictured, now)
        self._pictured = (now, list(self.walkers.values()))
        state: dict[str, Any] = {
            "agents": {
                name: (places[at], places[goal], walker.role)
                for name, walker in self.walkers.items()
                for at, goal, _ in [walker.state(now, 0.0)]
            },
            "tasks": [
                (places[task.cell], None) for tasks in self.unowned.values() for task in tasks
            ]
            + [(places[task.cell], owner) for owner, task in self.owned.items()],
            "passed": {name: self._passed.get(name, []) for name in self.walkers},
        }
        if now == 0:
            state["drawing"] = drawing(self.size)
        return state

    def results(self) -> dict[str, Any]:
        """The means over all who took part, and each one's reward as `by_agent`."""
        end, price = self.now + 1, self.terms.specific_reward
        rewards = {w.name: w.ais(end, price) + w.aic + w.aicoop for w in self.walkers.values()}
        rewards |= {w.name: w.banked + w.aic + w.aicoop for w in self.departed}
        return {**self._averages(end), "by_agent": rewards}

    def _note_passed(self, last: int, walkers: list[Walker], now: int) -> None:
        place = self.grid.places.__getitem__
        self._passed = (
            {w.name: list(map(place, w.cells(last + 1, now))) for w in walkers}
            if now > last + 1
            else {}
        )
        self._pictured = None

    def _averages(self, before: int) -> dict[str, float]:
        everyone = [*self.walkers.values(), *self.departed]
        price = self.terms.specific_reward
        ais = sum(walker.ais(before, price) for walker in self.walkers.values())
        ais += sum(walker.banked for walker in self.departed)
        aic = sum(walker.aic for walker in everyone)
        aicoop = sum(walker.aicoop for walker in everyone)
        totals = {"au": ais + aic + aicoop, "ais": ais, "aic": aic, "aicoop": aicoop}
        return {
            name: total / len(everyone) for name, total in {**totals, "tct": self.settled}.items()
        }

    def _record(self, _: None) -> None:
        for metric, value in self._averages(self.now).items():
            self.record(metric, value)
        self.diary[self.now + self.sample].insert(0, (self._record, None))

    def _change(self, change: Mapping[str, Any]) -> None:
        for walker in self.walkers.values():
            walker.bank(self.now, self.terms.specific_reward)
        self.terms = replace(self.terms, **change)
        spare = [task for tasks in self.unowned.values() for task in tasks]
        excess = max(0, min(self.supply - self.terms.tasks, len(spare)))
        for task in self.rng.sample(spare, excess):
            self._pick_up(task)
        self.supply -= excess
        for task in spare:
            task.helpers = self._team_size(task.helpers)
        self._supply_tasks()

    def _supply_tasks(self) -> None:
        while self.supply < self.terms.tasks:
            helpers = self._team_size()
            self._put_down(JointTask(self.rng.choice(self.grid.cells), helpers))
            self.supply += 1

    def _team_size(self, so_far: int = 0) -> int:
        """Drawn anew if the terms have changed, or a task that nobody can staff would stay."""
        least, most = self.terms.helpers
        if least <= so_far <= most:
            return so_far
        return least if least == most else self.rng.randint(least, most)

    def _put_down(self, task: JointTask) -> None:
        self.unowned.setdefault(task.cell, []).append(task)

    def _pick_up(self, task: JointTask) -> None:
        self.unowned[task.cell].remove(task)
        if not self.unowned[task.cell]:
            del self.unowned[task.cell]

    def _offer(self, cell: int, queue: list[Walker]) -> None:
        if tasks := self.unowned.get(cell):
            walker, terms = queue[0], self.terms
            task = tasks[0] if len(tasks) == 1 else self.rng.choice(tasks)
            self._offers[walker.name] = (task, queue[1:])
            found = Found(
                at=self.grid.places[cell],
                reward=terms.cooperative_reward,
                helpers=task.helpers,
                total=walker.state(self.now, terms.specific_reward)[2],
                specific_reward=terms.specific_reward,
            )
            self.tell(walker.name, found)

    def _take(self, walker: Walker, task: JointTask, action: Take) -> None:
        self._pick_up(task)
        task.reward, task.success = self.terms.cooperative_reward, action.success
        self.owned[walker.name] = task
        if action.set_up:
            self.diary[self.now + action.set_up].append((self._callers.append, walker.name))
        else:
            self._callers.append(walker.name)
            if self._sighted != self.now:
                self._tell_sights()
        walker.stop(self.now, IN_CHARGE, task.cell)

    def _tell_sights(self) -> None:
        self._sighted = self.now
        for name, walker in self.walkers.items():
            if walker.role == FREE or name in self._callers:
                self.tell(name, self._sight(walker))

    def _sight(self, walker: Walker) -> Sight:
        places, price = self.grid.places, self.terms.specific_reward
        at, goal, total = walker.state(self.now, price)
        return Sight(at=places[at], goal=places[goal], total=total, specific_reward=price)

    def _set_out(self, walker: Walker, leader: str) -> None:
        walker.task = task = self.owned[leader]
        walker.stop(self.now, HELPING, task.cell)
        walker.leader = leader
        walker.arrival = self.now + max(len(walker.errand) - 1, 1)
        task.coming.append(walker)
        self.diary[walker.arrival].append((self._arrive, walker))

    def _arrive(self, walker: Walker) -> None:
        task = walker.task
        if task and walker.arrival == self.now and walker.name in self.walkers:
            walker.arrival = -1
            owned = self.owned.get(walker.leader) is task
            if owned and (task.pay is None or walker.name in task.pay):
                self.tell(walker.name, _ARRIVED)
            else:
                walker.go_on(self.now)

    def _hire(self, leader: Walker, contract: Hire) -> None:
        task = self.owned[leader.name]
        task.pay = dict(contract.pay)
        due = max(contract.due, self.now + 1)
        for helper in self._helping(task):
            if helper.name in task.pay:
                due = max(due, helper.arrival)  # it walked on while the bids were in the post
            elif helper.arrival < 0:
                helper.go_on(self.now)
        self.diary[due].append((self._settle, leader))

    def _helping(self, task: JointTask) -> list[Walker]:
        walkers = self.walkers
        return [w for w in dict.fromkeys(task.coming) if w.task is task and w.name in walkers]

    def _time_out(self, call: tuple[str, JointTask]) -> None:
        caller, task = call
        if self.owned.get(caller) is task and task.pay is None:
            self._give_up(caller)

    def _give_up(self, owner: str) -> None:
        task = self.owned.pop(owner)
        if self.supply > self.terms.tasks:
            self.supply -= 1
        else:
            # A new object, so that those still on their way are no part of the next attempt.
            self._put_down(JointTask(task.cell, self._team_size(task.helpers)))
        if owner in self.walkers:
            self.walkers[owner].go_on(self.now)
        if task.coming:
            for helper in self._helping(task):
                if helper.arrival < 0:
                    helper.go_on(self.now)

    def _settle(self, leader: Walker) -> None:
        if leader.name not in self.walkers:
            return
        now, price, task = self.now, self.terms.specific_reward, self.owned[leader.name]
        pay = task.pay or {}
        team = [w for w in self._helping(task) if w.arrival < 0]
        total = leader.state(now, price)[2]
        kept, paying, finished = 0.0, False, len(team) >= task.helpers
        if finished:
            succeeded = not self.outcome_drawn or self.rng.random() < task.success
            kept = task.reward * (succeeded if self.outcome_drawn else task.success)
            self.paid_out += kept
            paying = succeeded or self.always_pay
            for helper in team:
                if paying:
                    helper.pay(now, 0.0, pay[helper.name])
                    kept -= pay[helper.name]
                helper.go_on(now)
            leader.pay(now, kept, 0.0)
            leader.go_on(now)
            del self.owned[leader.name]
            self.settled += 1
            self.supply -= 1
            self._supply_tasks()
        else:
            self._give_up(leader.name)
        settled = Settled(
            finished=finished, kept=kept, helpers_paid=paying, total=total, specific_reward=price
        )
        self.tell(leader.name, settled)
