"""The distributed stochastic algorithm (DSA), among the rescuers of one trade who are in range."""

from ... import Content, Message, on
from ...environment.rescue.city import Junction, blocks_between
from ...environment.rescue.disaster import WORK, Incident
from ...environment.rescue.world import IncidentRow
from .radio import Alarm, RadioUser


class Intention(Content):
    """A rescuer's chosen task, when it will be there, and the tasks that it knows are over."""

    incident: IncidentRow | None
    arrival: int
    over: tuple[tuple[int, int], ...]


class LocalSearcher(RadioUser):
    """In each step it may switch to its best reply to its neighbours' choices, and tells them."""

    def begin_episode(self) -> None:
        super().begin_episode()
        #: The tasks that are being shared out in this way, and those of them that are over.
        self.shared: set[Junction] = set()
        self.over: list[Junction] = []
        #: Each neighbour's last known choice: the step in which it was sent, a place, an arrival.
        self.intentions: dict[str, tuple[int, Junction | None, int]] = {}
        self.announced: tuple[int, Junction | None, int] = (self.now, None, 0)

    def share(self, incident: Incident) -> None:
        """Tell those of the task's trade who are in range."""
        if incident.trade == self.trade:
            self.shared.add(incident.place)
        if others := self.colleagues(incident.trade):
            self.send(others, "inform", Alarm(incident=incident))
        else:
            self.unplaced[incident.place] = None

    @on("inform")
    def take_alarm(self, alarm: Message[Alarm]) -> None:
        if self.heeds(alarm):
            self.add(Incident(*alarm.content.incident))

    @on("inform")
    def take_intention(self, message: Message[Intention]) -> None:
        last = self.intentions.get(message.sender)
        if not self.heeds(message) or (last and last[0] > message.step):
            return
        row, arrival = message.content.incident, message.content.arrival
        self.intentions[message.sender] = message.step, row[0] if row else None, arrival
        for place in message.content.over:
            task = self.known.get(place) if place in self.shared else None
            if task and task.trade == self.trade and place != self.position:
                self.forget(task)
        if row:
            self.add(Incident(*row))

    def add(self, incident: Incident) -> None:
        """Make a task one of those to choose among."""
        if incident.place not in self.over and self.believe(incident):
            self.shared.add(incident.place)

    def forget(self, incident: Incident) -> None:
        super().forget(incident)
        if incident.place in self.shared and incident.trade == self.trade:
            self.shared.remove(incident.place)
            self.over.append(incident.place)

    def claims(self, place: Junction) -> list[tuple[int, str]]:
        """The arrivals and names of the neighbours who chose a task, unless they are overdue."""
        since = self.now - WORK[self.trade] - self.tactics.wait
        return [
            (arrival, name)
            for name, (_, chosen, arrival) in self.intentions.items()
            if chosen == place and arrival >= since
        ]

    def arrival(self, place: Junction) -> int:
        """When it would be at a task, or when it got there."""
        _, chosen, arrival = self.announced
        if chosen == place == self.position:
            return min(arrival, self.now)
        return self.now + blocks_between(self.position, place)

    def ahead(self, place: Junction) -> int:
        if place not in self.shared:
            return super().ahead(place)
        mine = self.arrival(place), self.name
        return sum(claim < mine for claim in self.claims(place))

    def cost(self, place: Junction) -> float | None:
        cost = super().cost(place)
        if cost is not None and place in self.shared and self.known[place].crew > 1:
            return cost - self.tactics.teaming * bool(self.claims(place))
        return cost

    def choose(self) -> Junction | None:
        best, job = super().choose(), self.job
        free = job is None or (job in self.known and self.cost(job) is not None)
        # If all switched at once, two could swap tasks for ever.
        contested = best != job and (best in self.shared or job in self.shared)
        return job if contested and free and self.rng.random() >= self.tactics.activation else best

    def take_turn(self) -> None:
        super().take_turn()
        step, chosen, _ = self.announced
        place = self.job if self.job in self.shared else None
        if place != chosen or (place and self.now - step >= self.tactics.retry):
            arrival = self.arrival(place) if place else 0
            self.announced = self.now, place, arrival
            row = self.known[place] if place else None
            if others := self.colleagues(self.trade):
                over = tuple(self.over)
                self.send(others, "inform", Intention(incident=row, arrival=arrival, over=over))
