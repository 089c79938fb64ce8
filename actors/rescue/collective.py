"""The collective: a command centre polls its district's rescuers, and shares out the tasks."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from ... import Agent, Answers, Content, Message, on
from ...environment.rescue.city import Junction, blocks_between
from ...environment.rescue.disaster import Incident
from ...environment.rescue.world import EPISODE, IncidentRow
from ...learning.q_learning import QTable
from ...learning.teamwork import Share, allocate
from .radio import Alarm, RadioUser, Reception
from .tactics import Tactics

#: The step size with which a centre learns how long tasks take.
_ALPHA = 0.2


class Whereabouts(Content):
    """Where a rescuer is, what it is doing, and the tasks that it has seen to be over."""

    place: tuple[int, int]
    job: IncidentRow | None
    over: tuple[tuple[tuple[int, int], str], ...]


class Posting(Content):
    """A centre's order: the task to go to, or None to decide alone."""

    incident: IncidentRow | None


class Subordinate(RadioUser):
    """Reports tasks to its district's centre, answers its polls, and follows its orders."""

    def begin_episode(self) -> None:
        super().begin_episode()
        self.posting: Junction | None = None
        self.ordered_in = -1
        self.ended: list[tuple[Junction, str]] = []

    def report(self, incident: Incident) -> None:
        """Tell the centre of a task."""
        if centre := self.of_my_district(CommandCentre):
            self.send(centre, "inform", Alarm(incident=incident))
        else:
            self.unplaced[incident.place] = None

    def whereabouts(self) -> Whereabouts:
        """What the centre needs to know of this rescuer."""
        job = self.known.get(self.job) if self.job else None
        mine = job if job and job.until and job.trade == self.trade else None
        return Whereabouts(place=self.position, job=mine, over=tuple(self.ended))

    @on("query-ref")
    def answer_poll(self, poll: Message[None]) -> None:
        if self.heeds(poll) and self.duties in ([], [self.posting]):
            self.reply(poll, "inform", self.whereabouts())
        else:
            self.reply(poll, "refuse")

    @on("inform")
    def obey(self, order: Message[Posting]) -> None:
        if not self.heeds(order) or order.step < self.ordered_in:
            return
        if self.posting:
            self.release(self.posting)
        self.ordered_in, self.posting = order.step, None
        if row := order.content.incident:
            incident = Incident(*row)
            if not self.duties and incident[:2] not in self.ended and self.believe(incident):
                self.posting = incident.place
                self.duties.append(incident.place)

    def forget(self, incident: Incident) -> None:
        super().forget(incident)
        if incident.until:
            self.ended.append(incident[:2])
        if incident.place == self.posting:
            self.posting = None
            if centre := self.of_my_district(CommandCentre):
                self.send(centre, "inform", self.whereabouts())


class CommandCentre(Agent):
    """CvI's collective layer: at each news it polls the team, and makes one joint choice for it.

    A task's value to a rescuer is minus its cost, plus a completion value that the centre learns:
    minus the steps beyond the straight drive that such tasks have taken.

    Args:
        team: The trade of each of its district's rescuers, by name.
        tactics: How it weighs tasks.
    """

    watch = ("backlog",)
    durable = ("completion",)

    def __init__(self, team: Mapping[str, str], tactics: Tactics) -> None:
        self.team, self.tactics = team, tactics
        self.completion = QTable(0.0, _ALPHA)
        self.reception = Reception()
        self.begin_episode(0)

    @property
    def backlog(self) -> int:
        """How many open tasks it knows of."""
        return len(self.tasks)

    def tables(self) -> dict[str, Any]:
        return {"completion": self.completion.rows}

    def begin_episode(self, episode: int) -> None:
        """Forget the last earthquake."""
        self.episode = episode
        self.tasks: dict[Junction, Incident] = {}
        self.closed: set[tuple[Junction, str]] = set()
        #: Each rescuer's order, and the step in which it should get there.
        self.orders: dict[str, tuple[Incident, int]] = {}
        #: The trades of which there is news since the last poll.
        self.news: dict[str, None] = {}
        self.polling = False
        self.polled_in = 0

    def heeds(self, message: Message[Any]) -> bool:
        """Take note of a message. False if it is left over from an earlier episode."""
        if self.episode != self.now // EPISODE:
            self.begin_episode(self.now // EPISODE)
        return self.reception.is_current(message, self.now)

    @on("inform")
    def take_alarm(self, alarm: Message[Alarm]) -> None:
        if self.heeds(alarm):
            incident = Incident(*alarm.content.incident)
            self.add(incident)
            self.consider(incident.trade)

    @on("inform")
    def take_report(self, report: Message[Whereabouts]) -> None:
        if self.heeds(report):
            self.close(report)
            self.consider(self.team[report.sender])

    def add(self, incident: Incident) -> None:
        """Put a task on the list, unless it is known to be over."""
        if incident[:2] not in self.closed:
            self.tasks[incident.place] = incident

    def close(self, report: Message[Whereabouts]) -> None:
        """Strike out the tasks that a rescuer knows to be over, and learn from its own."""
        for place, trade in report.content.over:
            self.closed.add((place, trade))
            if place in self.tasks and self.tasks[place].trade == trade:
                del self.tasks[place]
        if (order := self.orders.get(report.sender)) and order[0][:2] in report.content.over:
            incident, due = self.orders.pop(report.sender)
            self.completion.update(incident.trade, incident.crew, min(due - report.step, 0))

    def consider(self, trade: str) -> None:
        """Decide anew for a trade, as soon as the present poll is over."""
        self.news[trade] = None
        if not self.polling:
            self.polling = True
            self.when_quiet(self.poll)

    def poll(self) -> None:
        """Ask the rescuers in range, of the trades that have news and tasks, where they are."""
        wanted = {task.trade for task in self.tasks.values() if task.trade in self.news}
        self.news, self.polled_in = {}, self.now
        self.query(
            [name for name in self.nearby() if self.team.get(name) in wanted],
            within=self.reception.round_trip(self.now),
            then=partial(self.dispatch, self.episode),
        )

    def dispatch(self, episode: int, answers: Answers[Whereabouts]) -> None:
        """Give new orders to those who answered."""
        if not episode == self.episode == self.now // EPISODE:
            return
        for answer in answers:
            self.heeds(answer)
            self.close(answer)
            if answer.content.job:
                self.add(Incident(*answer.content.job))
        self.tasks = {place: task for place, task in self.tasks.items() if task.until > self.now}
        heard = {answer.sender: answer.content for answer in answers}
        for name, task in self.share_out(heard).items():
            job, ordered = heard[name].job, self.orders.get(name)
            if task is None:
                if self.orders.pop(name, None):
                    self.send(name, "inform", Posting(incident=None))
            elif not (job and ordered and job[0] == ordered[0].place == task.place):
                self.orders[name] = task, self.now + blocks_between(heard[name].place, task.place)
                self.send(name, "inform", Posting(incident=task))
        self.polling = bool(self.news)
        if self.news:
            self.after(1, self.poll)
        elif self.tasks:
            self.after(self.tactics.retry, self.look_again, self.polled_in)

    def look_again(self, polled_in: int) -> None:
        """Poll again if there has been no news since, as a report or an order may be lost."""
        if polled_in == self.polled_in and self.episode == self.now // EPISODE:
            for task in self.tasks.values():
                self.consider(task.trade)

    def share_out(self, heard: Mapping[str, Whereabouts]) -> dict[str, Incident | None]:
        """A task or none for each who answered, so that every task gets a whole crew or nobody."""
        # Those who cannot be heard are taken to follow their orders until they are overdue.
        kept = Counter(
            task.place
            for name, (task, due) in self.orders.items()
            if name not in heard and self.now <= due + self.tactics.wait
        )
        tasks = list(self.tasks.values())
        places = {n: t.crew - kept[t.place] for n, t in enumerate(tasks) if t.crew > kept[t.place]}
        values: dict[str, dict[int, float]] = {name: {} for name in heard}
        held: dict[str, Share] = {}
        for name, where in heard.items():
            for n in [n for n in places if tasks[n].trade == self.team[name]]:
                task = tasks[n]
                cost = self.tactics.cost(task, where.place, self.now)
                if where.job and where.job[0] == task.place:
                    if where.place == task.place:
                        held[name], cost = (n,), 0.0
                    if cost is not None:
                        cost -= self.tactics.loyalty
                if cost is not None:
                    values[name][n] = self.completion.value(task.trade, task.crew) - cost

        def worth(name: str, share: Share) -> float:
            return sum(values[name][n] for n in share)

        while True:
            open_to = {name: [n for n in own if n in places] for name, own in values.items()}
            shares = allocate(open_to, places, 1, worth, held)
            given = Counter(n for share in shares.values() for n in share)
            short = [
                (worth(name, share), share[0])
                for name, share in shares.items()
                if share and given[share[0]] < places[share[0]]
            ]
            if not short:
                return {name: tasks[share[0]] if share else None for name, share in shares.items()}
            del places[min(short)[1]]
